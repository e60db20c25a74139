#!/bin/bash
# A running weftsm with a named engine: its status, plan, reload and multicast dump.
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"
need ibdmchk

echo 'routing_engine ftree,minhop' >sm.conf
export WEFT_CONTROL=$WORK/control
start sm.out weftsim run torus:5,5,1,1 --hosts -- weftsm -F sm.conf -f "$WORK/sm.log" -D 0x43 \
    --control "$WEFT_CONTROL" --dump_files_dir "$WORK"
wait_for_line sm.log 'SUBNET UP'
weftctl status >status.txt || true
for file in sm.log status.txt; do
    assert_contains $file 'ftree.*the fabric is not a tree'
    assert_contains $file '(credit loop|CREDIT LOOP).*"switch-.* port [0-9]+ -> '
done

printf '0x0002c90300000100\n0x99\n' >roots
printf 'routing_engine updn\nroot_guid_file %s\n' "$WORK/roots" >sm.conf
weftctl reload >reload.txt
wait_for_line sm.log 'roots:2: 0x0000000000000099 is not in the fabric'
weftctl status >status.txt
assert_contains status.txt 'updn'
assert_lacks status.txt 'CREDIT LOOP|passed over'

weftctl dump --tables | jq '[.nodes[].lft]' >before.json
assert_answer '[[],true]' '[.cut_off, .entries_moved > 0]' plan switch-0-0-0:2
weftctl dump --tables | jq '[.nodes[].lft]' | cmp - before.json

# ibdmchk crashes after giving its verdict.
dumps_are_sound() {
    (stdbuf -oL ibdmchk -s opensm-subnet.lst -f opensm.fdbs -m opensm.mcfdbs -a -M || true) \
        >ibdmchk.txt 2>&1
    grep -q 'Group:0xC000 has:25 switches and:25 HCAs' ibdmchk.txt &&
        grep -q 'no credit loops found' ibdmchk.txt
}
wait_until dumps_are_sound || fail "ibdmchk on the dump files" ibdmchk.txt
