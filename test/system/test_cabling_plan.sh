#!/bin/bash
# weftctl diff with a cabling plan, and with replaced devices.
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

# changes ARGUMENT...: the answer of diff, in one line.
changes() {
    ask 'def end_: select(.) | .node + (if .port > 0 then ":\(.port)" else "" end);
        map([.change, (.from, .to | end_), (.was | end_ | "was \(.)"), (.line // empty | "@\(.)")] |
            join(" ")) | join("; ")' diff "$@"
}

cat >site.net <<'END'
Switch 8 "MF0;leaf1:MQM8700/U1"
[1] "gpu1 mlx5_0"[1]
[2] "gpu2.example.org mlx5_0"[1]
[3] "store  one"[2]
[5] "spine"[1]
[8] "Mellanox Technologies Aggregation Node"[1]

Switch 8 "leaf2"
[1] "gpu1 mlx5_1"[1]
[2] "gpu2.example.org mlx5_1"[1]
[5] "spine"[2]

Switch 8 "spine"
[1] "MF0;leaf1:MQM8700/U1"[5]
[2] "leaf2"[5]

Hca 1 "gpu1 mlx5_0"
[1] "MF0;leaf1:MQM8700/U1"[1]

Hca 1 "gpu1 mlx5_1"
[1] "leaf2"[1]

Hca 1 "gpu2.example.org mlx5_0"
[1] "MF0;leaf1:MQM8700/U1"[2]

Hca 1 "gpu2.example.org mlx5_1"
[1] "leaf2"[2]

Hca 2 "store  one"
[2] "MF0;leaf1:MQM8700/U1"[3]

Hca 1 "Mellanox Technologies Aggregation Node"
[1] "MF0;leaf1:MQM8700/U1"[8]
END
cat >plan.csv <<'END'
From,From port,To,To port
leaf1,1,gpu1,mlx5_0
leaf1,2,gpu2,mlx5_0
leaf1,3,store one,2
leaf1,5,spine,1
leaf2,1,gpu1,mlx5_1
leaf2,2,gpu2,mlx5_1
leaf2,5,spine,2
END

# as_planned WHAT: the plan on standard input describes the site.
as_planned() {
    assert_equal "$(weftctl diff --check --plan /dev/stdin site.net 2>&1)" 'The cables are as planned.' "$1"
}
as_planned 'the plain form' <plan.csv
weftctl export plan site.net | as_planned 'an exported plan'
tail -n +2 plan.csv | sed 's/,mlx5_./,1/' | as_planned 'no headings, and hosts for adapters'
tail -n +2 plan.csv | sed -E 's/,([0-9]),/:\1\t/; s/,mlx5_.//; s/,/:/' | as_planned 'NODE:PORT'
awk -F, -v OFS=, '{ print $4, $1, $2, $3 }' plan.csv | as_planned 'columns in another order'
{ cat plan.csv && awk -F, -v OFS=, 'NR > 1 { sub(/mlx5_./, ""); print $3, $4, $1, $2 }' plan.csv; } |
    as_planned 'each cable from both ends'
{
    printf '\xef\xbb\xbfHall B;;\r\n\r\nCable;Source rack;SrcName;"Source\r\nport";Dest name;HCA/port;Note\r\n'
    tail -n +2 plan.csv | tr a-z, A-Z\; | sed -E 's/^/7;R1;/; s/;([0-9]);/; P\1 ;/; s/_./&\/1/; s/$/;"a;\r\nb"\r/'
    printf '8;R1;leaf1;4;spare;;\r\n;;Total;7;;;\r\n'
} | as_planned 'as a spreadsheet saves it'

# with EDIT [OPTION]: the differences from the plan after that edit.
with() {
    sed -E "$1" plan.csv >edited.csv
    changes edited.csv site.net "${@:2}"
}
leaf1='MF0;leaf1:MQM8700/U1'
assert_equal "$(with 's/leaf1,1,gpu1,mlx5_0/leaf1,1,gpu1,mlx5_1/; s/leaf2,1,gpu1,mlx5_1/leaf2,1,gpu1,mlx5_0/')" \
    "moved gpu1 mlx5_1:1 leaf2:1 was $leaf1:1 @2; moved gpu1 mlx5_0:1 $leaf1:1 was leaf2:1 @6" 'swapped rails'
assert_equal "$(with 's/spine,2/spine,3/')" 'moved leaf2:5 spine:2 was spine:3 @8' 'a wrong port'
assert_equal "$(with '8d')" 'new leaf2:5 spine:2' 'a cable that is not planned'
assert_equal "$(with '3,8d' --partial)" '' 'part of a plan'
assert_equal "$(with '8s/$/\nleaf2,3,gpu1,/')" 'node-missing gpu1 @9; missing leaf2:3 gpu1:1 @9' 'a third adapter'
assert_equal "$(with 's/leaf2/leaf7/')" 'replaced leaf2 was leaf7 @6' 'a switch with another name'
assert_fails '^weftctl: 1 difference$' weftctl diff --check edited.csv site.net >/dev/null
assert_equal "$(weftctl --json diff --check edited.csv site.net 2>/dev/null | jq -sc 'map(length)')" '[1]' 'one JSON value'

# refused EDIT PATTERN
refused() {
    sed -E "$1" plan.csv >edited.csv
    assert_refused 1 "edited.csv:$2" diff edited.csv site.net
}
refused 's/leaf2,5/leaf2,2/' '8: port 2 of "leaf2" has another cable at line 7'
refused 's/leaf2,5/stranger:300,/' '8: no node has a port 300'
refused 's/leaf2,5/leaf2,01-May/' '8: "01-May" is no port'
refused 's/leaf2,5/leaf2,IB1\/5/' '8: "leaf2" is a switch'
refused 's/leaf2,5/leaf2,9/' '8: "leaf2" has no port 9'
refused 's/leaf2,5/leaf2,/' '8: the switch "leaf2" needs a port'
refused 's/leaf2,5/,5/' '8: a port has no node.*merged'
refused 's/gpu2,mlx5_1/gpu2,2/' '7: .*to choose an adapter'
refused 's/store/"store/' '4: a quotation mark'
refused '1s/$/,Peer port/' '1: these headings do not tell'
refused '2,8d' ' no row names both ends'
assert_refused 1 'save the sheet of cables as CSV' diff plan.xlsx site.net
assert_refused 1 'a plan must come first' diff site.net plan.csv

# No name becomes a formula, and nodes that share a name are told apart.
hostile_dump fattree:4,2 | jq '.nodes[1].description = "=1+1" | .nodes[2].description = "a,\"b" |
    .nodes[3].description = "spare"' >hostile.json
weftctl export plan hostile.json >hostile.csv
assert_lacks hostile.csv '(^|,)"?[=+@<-]'
weftctl diff --check hostile.csv hostile.json >/dev/null

# Two neighbouring switches are replaced, and one cable of theirs is left out.
weftctl dump fattree:8,2 >before.json
sed 's/0x0002c90300000100/0x0002c903000aa100/g; s/0x0002c90300000900/0x0002c903000aa900/g' before.json |
    jq '.nodes[0].description = "Quantum Mellanox Technologies" | del(.nodes[0].ports[8], .nodes[11].ports[1])' >after.json
assert_equal "$(changes before.json after.json)" \
    'replaced Quantum Mellanox Technologies was leaf001; replaced spine001 was spine001; missing spine004:1 leaf001:8' \
    'replaced switches'

# A dump of the first release still opens.
assert_answer 0 length diff "$ROOT/test/fuzz/seeds/topology/dump.json" fattree:2,2
