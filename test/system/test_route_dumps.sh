#!/bin/bash
# Dump files pass between Weft, OpenSM and dump_fts, on ibsim.
# shellcheck source=test/support/ibsim.sh
source "$(dirname "$0")/../support/ibsim.sh"
need opensm

# run SM FOLDER FLAG...: leaves its dump files, and the tables on the wire, in the folder.
run() {
    mkdir "$2"
    on_ibsim "$1" -o -e -D 0x43 -f "$WORK/$2/log" --dump_files_dir "$WORK/$2" "${@:3}" \
        >"$2/out" 2>&1 || fail "$*" "$2/out" "$2/log"
    on_ibsim dump_fts >"$2/wire" 2>/dev/null
}

ibsim_start fattree:4,3
run opensm theirs -R ftree
on_ibsim ibnetdiscover >found.topo 2>/dev/null
for tables in wire opensm-lfts.dump opensm.fdbs; do
    weftctl verify found.topo theirs/$tables --hosts-only >verdict.txt
    assert_fails 'only with traffic to or from switches' weftctl verify found.topo theirs/$tables
done

# Weft keeps every route of OpenSM's, and adds those between spines.
run weftsm ours -R file,no_fallback -U "$WORK/theirs/opensm-lfts.dump"
weftctl verify found.topo ours/wire >verdict.txt
diff theirs/opensm-lfts.dump ours/opensm-lfts.dump >changes.txt || true
assert_lacks changes.txt '^<'
assert_contains changes.txt '^> .* Switch portguid'
diff <(sort theirs/opensm-subnet.lst) <(sort ours/opensm-subnet.lst)

run weftsm balanced -R sssp
run opensm reloaded -R file,no_fallback -U "$WORK/balanced/opensm-lfts.dump"
cmp balanced/wire reloaded/wire
cmp balanced/opensm-lfts.dump reloaded/opensm-lfts.dump
cmp balanced/opensm.fdbs reloaded/opensm.fdbs
cmp balanced/opensm-lid-matrix.dump reloaded/opensm-lid-matrix.dump
