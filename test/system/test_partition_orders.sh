#!/bin/bash
# weftctl partition as a tenant service drives it: members, apply, results and errors in JSON.
[ -n "${ON_EMULATOR:-}" ] ||
    ON_EMULATOR=1 exec "${BUILD:-build}/bin/weftsim" run --strict --hosts fattree:4,2 -- "$0"
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

HOST=0x0002c90300000901 ABSENT=0xdeadbeef00000001

keys_of() {
    port_tables | sed -n "s/^$1 HCA-1:1 P_Keys //p"
}

smps_written() {
    weftsim query counters | sed -n 's/^sets=//p'
}

# assert_code CODE COMMAND...
assert_code() {
    if weftctl --json "${@:2}" >error.json 2>stderr.txt; then fail "should have failed: ${*:2}"; fi
    assert_equal "$(jq -r '"\(.ok) \(.code) \(.error | length > 0)"' error.json)" "false $1 true" \
        "the error of weftctl ${*:2}"
}

# want PARTITION...: writes the file for apply.
want() {
    (IFS=, && echo "{\"partitions\": [$*]}") >wanted.json
}

assert_applied() {
    assert_answer "$1" '[.partitions[] | "\(.outcome) \(.name) \(.pkey) +\(.added | length) -\(.removed | length)"] |
        join(", ")' partition apply wanted.json "${@:2}"
}

# assert_not_applied CODE PATTERN PARTITION...: a good partition goes first, and must not appear.
assert_not_applied() {
    want '{"name": "first", "full": ["node00002"]}' "${@:3}"
    assert_code "$1" partition apply wanted.json
    assert_contains stderr.txt "$2"
    assert_answer false 'any(.name == "first")' partition list
}

assert_code no-daemon status
assert_code usage partition --bogus
weftctl partition --help >help.txt
assert_contains help.txt 'create NAME.*--ipoib'
assert_contains help.txt 'apply FILE.*--dry-run'

echo 'Default=0x7fff, ipoib : ALL=full; red=1 : SELF=full;' >partitions.conf
weftsim fault capacity leaf004 enforced-pkeys 2
start sm.log weftsm -P partitions.conf -f stdout
wait_for_line sm.log 'SUBNET UP'
assert_answer false .changed partition reset

result='"\(.pkey) \(.changed)"'
assert_answer '0x0055 true' "$result" partition create ten 0x55 --ipoib --indx0
assert_answer '0x0055 false' "$result" partition create ten --ipoib --indx0 --mtu 2048
assert_code conflict partition create ten 0x55 --ipoib
assert_code conflict partition create ten 0x56 --ipoib --indx0
assert_code invalid partition create zero 0x8000
lid=$(ask '.[0].lids[0]' nodes --match node00003)
for word in "lid:$lid" node00003 $HOST 0002:c903:0000:0901 00:02:c9:03:00:00:09:01 0002c90300000901 \
    0x0002c90300000900:1; do
    assert_answer "$HOST false" '.members[] | "\(.port_guid) \(.absent)"' partition add ten "$word" --full
done
for word in "$lid" "$lid:1" 0x3 123456; do
    assert_code invalid partition add ten "$word"
done
assert_code ambiguous partition add ten HCA-1
assert_code not-found partition add ten node00099
assert_code not-found path node00001 node00099
assert_code not-found plan spine099
assert_code usage partition enlarge ten
assert_code usage port open node00001
assert_lacks stderr.txt node0000
assert_answer '0x0055 false' "$result" partition add ten node00003 --full
assert_equal "$(keys_of node00003)" '0=8055 1=ffff' "the keys with indx0"

assert_answer '0x0055 true' "$result" partition add ten $ABSENT
assert_answer "$ABSENT limited" '.[] | select(.absent) | "\(.port_guid) \(.membership)"' partition list ten
assert_answer 1 '.[] | select(.name == "ten").absent' partition list
assert_answer '0x0055 true' "$result" partition remove ten $ABSENT
assert_answer '0x0055 false' "$result" partition remove ten $ABSENT
assert_answer 1 length partition list ten
assert_answer '0x0055 true' "$result" partition delete ten
assert_answer 'null false' "$result" partition delete ten
assert_equal "$(keys_of node00003)" '0=ffff' "the keys after leaving an indx0 partition"

weftctl partition add red node00005 >/dev/null
blue="{\"name\": \"blue\", \"ipoib\": true, \"mtu\": 4096, \"full\": [\"node00003\", \"$ABSENT\"]}"
want "$blue" '{"name": "green", "pkey": 48, "limited": ["node00003", "node00004", "node00004"]}'
before=$(smps_written)
assert_applied 'created blue 0x7ffe +2 -0, created green 0x0030 +2 -0' --dry-run
assert_equal "$(smps_written) $(keys_of node00003)" "$before 0=ffff" "what a dry run did"
assert_applied 'created blue 0x7ffe +2 -0, created green 0x0030 +2 -0'
assert_equal "$(keys_of node00003)" '0=ffff 1=0030 2=fffe' "the keys after apply"
cp partitions.edits edits.before
assert_answer false .changed partition apply - <wanted.json
cmp partitions.edits edits.before || fail "the same file made a change"

want "$blue" '{"name": "green", "full": ["node00004"]}'
assert_applied 'unchanged blue 0x7ffe +0 -0, changed green 0x0030 +1 -1'
assert_equal "$(keys_of node00003), $(keys_of node00004)" '0=ffff 2=fffe, 0=ffff 1=8030' "the keys"
want '{"name": "green", "indx0": true, "full": ["node00004"]}' '{"name": "grey"}'
assert_applied 'changed green 0x0030 +0 -0, created grey 0x7ffd +0 -0, deleted blue 0x7ffe +0 -2'
assert_equal "$(keys_of node00003), $(keys_of node00004)" '0=ffff, 0=8030 2=ffff' "the keys"
want '{"name": "green", "pkey": "0x7ffd", "full": ["node00004"]}' '{"name": "grey", "pkey": "0x30"}'
assert_applied 'changed green 0x7ffd +0 -0, changed grey 0x0030 +0 -0'
assert_equal "$(keys_of node00004), $(keys_of node00005)" '0=ffff 1=fffd, 0=ffff 1=0001' "the keys"

assert_not_applied not-found 'partition 2, x: no node' '{"name": "x", "full": ["nobody"]}'
assert_not_applied invalid 'unknown key "ful"' '{"name": "x", "ful": []}'
assert_not_applied invalid 'list of strings' '{"name": "x", "full": [3]}'
assert_not_applied invalid 'not an MTU' '{"name": "x", "mtu": 1500}'
assert_not_applied invalid 'a name is' '{"name": "x : ALL=full; y"}'
assert_not_applied invalid 'listed twice' '{"name": "first"}'
assert_not_applied invalid 'allow_both_pkeys' "{\"name\": \"x\", \"full\": [\"$HOST\"], \"limited\": [\"node00003\"]}"
assert_not_applied invalid 'wanted.json:1: not JSON' '{"name": "x", "name": "y"}'
assert_not_applied conflict "both 'red' and 'x'" '{"name": "x", "pkey": 1}'
assert_not_applied not-allowed "did not create 'red'" '{"name": "red"}'
assert_not_applied no-room 'its switch port holds 2' \
    '{"name": "x", "full": ["node00008"]}' '{"name": "y", "full": ["node00008"]}'

assert_code needs-force partition reset
assert_answer true .changed partition reset --force
assert_answer 'Default red' 'map(.name) | join(" ")' partition list
