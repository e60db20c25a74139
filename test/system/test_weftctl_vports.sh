#!/bin/bash
# Virtual ports as an administrator sees them: in weftctl, the dump, the metrics and a dry run.
[ -n "${ON_EMULATOR:-}" ] ||
    ON_EMULATOR=1 exec "${BUILD:-build}/bin/weftsim" run fattree:4,2 --hosts -- "$0"
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

one=0x5254000000000001 two=0x5254000000000002 three=0x5254000000000003
echo 'Default=0x7fff, ipoib : ALL=full, ALL_VCAS=limited;' >default.conf
(cat default.conf && echo "red=0x10, defmember=full : $one, $three;") >partitions.conf
weftsim fault vport 'node00003 HCA-1' add $one
weftsim fault vport 'node00003 HCA-1' add $two shared-lid
start sm.out weftsm -f sm.log -P partitions.conf --virt_enabled 2
daemon=$PID
wait_for_line sm.log 'SUBNET UP'
wait_until answers 2 .counts.active_vports status || fail "they stayed down" sm.log
assert_answer '[[1,false],[null,true]]' 'map([.port.vport, .absent])' partition list red

weftsim fault vport 'node00006 HCA-1' add $three
wait_until answers 3 .counts.active_vports status || fail "the third stayed down" sm.log
weftsim fault vport 'node00006 HCA-1' rename $three database
wait_until answers 1 length nodes --type vport --match database || fail "no new name" sm.log
assert_answer '[[1,false],[2,true],[1,false]]' 'sort_by(.guid) | map([.port.vport, .shares_lid])' \
    nodes --type vport
lid=$(ask '.[0].lid' nodes --type vport --match database)
for name in $three database "$lid" "lid:$lid"; do
    assert_answer '["node00006 HCA-1",1,"Active",0]' \
        '.[] | [.port.node, .port.vport, .state, (.findings | map(select(.problem)) | length)]' \
        why "$name"
done
weftctl why database >why.txt
assert_contains why.txt '^node00006 HCA-1:1 vport 1 is Active'
assert_contains why.txt 'member of red'
assert_answer 2 '[.[].findings[] | select(.subject == "virtual")] | length' why node00003
wait_until answers 3 'map(select(.port.vport)) | length' groups 0xc000 || fail "no joins" sm.log

# A member that is given by its LID is the virtual port, and never its host.
assert_answer "[\"0x8010\",$lid]" '[.pkey, .destination.lid]' path $one database
weftctl path $two database >path.txt 2>&1 && fail "two limited members have a path" path.txt
weftctl partition create blue >/dev/null
assert_answer "[[\"$two\",false],[\"$three\",false]]" '.members | map([.port_guid, .absent])' \
    partition add blue $two "lid:$lid" --full
assert_refused 1 'no node is called' partition add blue database
assert_answer 4 '.hops | length' path $two database
assert_answer 2 '.[] | select(.name == "blue") | .full + .limited' partition list

weftsim fault vport 'node00007 HCA-1' add $one
wait_until answers '[["vport","node00007 HCA-1"]]' '.attention | map([.kind, .port.node])' status ||
    fail "the second claim is not listed" sm.log
assert_answer 'node00003 HCA-1' '.[].port.node' why $one
weftctl metrics >metrics.txt
assert_contains metrics.txt '^weft_virtual_ports\{.*\} 4$'
assert_contains metrics.txt '^weft_active_virtual_ports\{.*\} 3$'
weftctl dump --tables >dump.json
assert_schema dump.json
assert_equal "$(jq '[.nodes[].ports[].vports[]?] | length' dump.json)" 4 "virtual ports in the dump"
assert_answer 0 length diff dump.json
weftctl report >report.html
assert_contains report.html "\"$three\",$lid,0,1\\]"
weftsim fault vport 'node00007 HCA-1' remove $one
weftctl partition delete blue >/dev/null
weftsim wait up
stop "$daemon"

weftsm --dry-run --json -P partitions.conf --virt_enabled 2 >same.json 2>dry.log
assert_equal "$(jq -c '[.lids_changed.count, .keys_removed.count]' same.json)" '[0,0]' "no change"
weftsm --dry-run -P default.conf --virt_enabled 2 >verdict.txt 2>dry.log
assert_contains verdict.txt 'virtual port 1 of "node00003 HCA-1".*0x8010 -> none'
