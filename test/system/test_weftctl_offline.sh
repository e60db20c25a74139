#!/bin/bash
# weftctl with no daemon: bad command lines, questions about a FABRIC, diff and the exports.
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"
tree=fattree:4,3

assert_refused 2 'the nearest is "status"' statuss
assert_refused 2 'usage: weftctl path FROM TO' path node00001
assert_refused 2 'unknown option --fast' links --fast
assert_refused 1 'no weftsm is running' status
assert_refused 1 'does not take --fabric' status --fabric $tree
assert_refused 1 'nearest name is "leaf001"' why laef001 $tree
assert_refused 1 'missing.topo' nodes missing.topo
assert_fails 'No space left' bash -c "weftctl dump $tree >/dev/full"

assert_answer 16 length nodes --type ca $tree
assert_answer 48 length links $tree
assert_answer '[6,200,4096]' '[(.hops | length), .rate_gbps, .mtu]' path node00001 node00016 $tree

# One cable is cut, one slowed, and a host is moved to the port that came free.
weftctl dump $tree >before.json
jq '(.nodes | map({key: .description, value: .guid}) | from_entries) as $guid
    | def port(node; number):
        .nodes[] | select(.description == node).ports[] | select(.port == number);
    del(port("spine1-001"; 1), port("leaf001"; 3), port("leaf002"; 1))
    | (port("leaf001"; 4), port("spine1-002"; 1)).rate = "1xQDR"
    | port("node00003 HCA-1"; 1) += {peer: $guid["spine1-001"], peer_port: 1}' \
    before.json >after.json
assert_answer 0 length diff before.json $tree
assert_answer 'missing leaf001 3;moved node00003 HCA-1 1;slowed leaf001 4' \
    'map("\(.change) \(.from.node) \(.from.port)") | sort | join(";")' diff before.json after.json
assert_answer '[["1xQDR","4xHDR"]]' 'map([.rate, .capability])' links --slow after.json

weftctl export ibnetdiscover after.json >after.topo
assert_answer 0 length diff after.json after.topo
weftctl export slurm $tree >slurm.conf
assert_contains slurm.conf '^SwitchName=leaf002 Nodes=node\[00003-00004\]$'
assert_contains slurm.conf '^SwitchName=spine1-001 Switches=leaf001,leaf002$'
assert_lacks slurm.conf ib_fabric
weftctl export slurm torus:3,3,1,1 >slurm.conf
assert_contains slurm.conf '^SwitchName=ib_fabric Switches=([^,]+,){8}[^,]+$'

hostile_dump fattree:4,2 >hostile.json
for command in nodes links dump report 'why 1' 'path 7 8' 'diff fattree:2,2' \
    'export ibnetdiscover' 'export graphviz' 'export slurm'; do
    # shellcheck disable=SC2086
    weftctl $command hostile.json >"out.${command##* }"
done
assert_plain_text out.*
assert_lacks out.report '<img'
assert_equal "$(grep -cvE '^#|^SwitchName=[a-z0-9_]+ (Nodes|Switches)=[a-z0-9_,]+(\[[0-9,-]+\])?$' out.slurm)" 0 \
    "odd lines for Slurm"
assert_answer 0 length diff hostile.json out.ibnetdiscover
if command -v dot >/dev/null; then
    dot -Tjson out.graphviz >drawn.json
    assert_equal "$(jq -r '.objects[0]._ldraw_[] | .text // empty' drawn.json)" \
        "$(jq -r '.nodes[0].description' out.dump)" "the label that Graphviz draws"
fi

weftctl --help | awk '/^  [a-z]/ { print $1 }' >commands.txt
while read -r command; do
    assert_contains "$ROOT/docs/man/weftctl.8" "^\.BR? ${command/-/\\\\-}( |\$)"
done <commands.txt
