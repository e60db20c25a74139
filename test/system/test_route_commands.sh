#!/bin/bash
# weftctl route, verify and plan, and the dump files: read back by Weft, and judged by ibdmchk.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
need jq ibdmchk

# dump FOLDER FABRIC FLAG...
dump() {
    mkdir -p "$1"
    weftctl --json route "${@:2}" --dump_files_dir "$1" >"$1/answer" 2>"$1/log" ||
        fail "route ${*:2}" "$1/log"
}

# ibdmchk crashes after giving its verdict.
assert_ibdmchk_says() {
    (stdbuf -oL ibdmchk -s "$1/opensm-subnet.lst" -f "$1/opensm.fdbs" -m "$1/opensm.mcfdbs" || true) \
        >ibdmchk.txt 2>&1
    assert_contains ibdmchk.txt 'Scanned:[1-9][0-9]* CA to CA paths'
    assert_lacks ibdmchk.txt 'missing paths|Wrong syntax'
    assert_contains ibdmchk.txt "$2"
}

write_fabric torus:5,5,1,2 --shuffle >torus.topo
dump sound torus.topo
weftctl verify torus.topo sound/opensm-lfts.dump >verdict.txt
assert_ibdmchk_says sound 'no credit loops found'

weftctl dump --tables torus.topo >tables.json
weftctl verify tables.json >same.txt
cmp verdict.txt same.txt
assert_fails 'lacks a table' weftctl verify torus.topo

dump looped torus.topo -R ftree,minhop
assert_equal "$(jq -c '[.engine, .passed_over]' looped/answer)" \
    '["minhop",["ftree: the fabric is not a tree"]]' "the chain"
assert_contains looped/log 'minhop have a credit loop.*"switch-.* port [0-9]+ -> '
assert_fails 'have a credit loop$' weftctl verify torus.topo looped/opensm.fdbs --hosts-only
assert_ibdmchk_says looped 'Found credit loop'

# A dump gives the same tables again, and follows the port GUIDs when the LIDs have changed.
tree=('fattree:6,3' --cut 8 --shuffle -l 1)
dump first "${tree[@]}" -R ftree
dump again "${tree[@]}" -R file,no_fallback -U first/opensm-lfts.dump
cmp first/opensm-lfts.dump again/opensm-lfts.dump
assert_equal "$(wc -l <first/opensm-ftree-ca-order.dump)" 54 "hosts in the order"
sed 's/^0x0/0x1/' first/opensm-lfts.dump >moved.dump
dump again "${tree[@]}" -R file,no_fallback -U moved.dump
cmp first/opensm-lfts.dump again/opensm-lfts.dump
dump minhop "${tree[@]}" -R minhop
dump again "${tree[@]}" -R file,no_fallback -M first/opensm-lid-matrix.dump
cmp minhop/opensm-lfts.dump again/opensm-lfts.dump

# assert_misfit SED_SCRIPT PATTERN: tables edited so are refused.
assert_misfit() {
    sed -E "$1" small/opensm-lfts.dump >edited.dump
    assert_fails "$2" weftctl route fattree:4,2 -R file,no_fallback -U edited.dump
}
dump small fattree:4,2
assert_misfit '11s/ 00. / 009 /' 'edited.dump:11: "leaf001" .* has no port 9'
assert_misfit '11s/ 00. / 001 /' 'edited.dump:11: the route .* is lost on port 1 of "leaf001"'
assert_misfit '/^0x000a/s/ 002 / 001 /' 'edited.dump:[0-9]+: the route .* to LID 10'
assert_misfit '1,16d' 'edited.dump does not list "leaf001"'
assert_misfit '3s/^0x/x/' 'edited.dump:3: expected an entry'
assert_misfit '3p' 'edited.dump:4: line 3 already gave LID 0x0002'

printf '# spines\n0x0002c90300000500\n0x1234\nspine002\n' >roots
weftctl route -R ar_updn -a roots fattree:4,2 >route.txt 2>route.log
assert_contains route.txt 'Engine: +updn'
assert_contains route.log 'ar_updn is an engine of NVIDIA'
assert_contains route.log 'roots:3: 0x0000000000001234 is not in the fabric'
assert_contains route.log 'roots:4: "spine002" is not a GUID'

# plan_of TARGET FILTER
plan_of() {
    weftctl --json plan "$1" fattree:4,2 | jq -c "$2"
}
assert_equal "$(plan_of leaf002 '[.cut_off[].node]')" '["node00003 HCA-1","node00004 HCA-1"]' \
    "what hangs off a leaf"
assert_equal "$(plan_of leaf002:3 '[.cut_off, .entries_moved > 0, .writes.blocks > 0,
    .before.worst_load, .after.worst_load]')" '[[],true,true,6,12]' "the loss of an uplink"
assert_fails 'is not a switch' weftctl plan node00003 fattree:4,2

if [ -f "$SHARED/configs/plafrim.ibroute" ]; then
    weftctl --json verify "$SHARED/fabrics/plafrim.topo" "$SHARED/configs/plafrim.ibroute" >real.json
    assert_equal "$(jq -c '[.sound, .quality.worst_load]' real.json)" '[true,2646]' "plafrim's tables"
fi
