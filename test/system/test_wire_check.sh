#!/bin/bash
# The wire check notices each kind of fault, and its figures are those worked out by hand.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

# A ring of four switches with LIDs 1 to 4. On each, port 1 leads to a host whose LID is 4 higher,
# port 2 to the next switch and port 3 to the one before.
for i in 1 2 3 4; do
    printf 'switchguid=%d\nSwitch 3 "s%d" # "" base port 0 lid %d lmc 0\n' $i $i $i
    printf '[1] "h%d"[1]\n[2] "s%d"[3]\n[3] "s%d"[2]\n' $i $((i % 4 + 1)) $(((i + 2) % 4 + 1))
    printf 'Ca 1 "h%d"\n[1] "s%d"[1] # lid %d lmc 0\n' $i $i $((i + 4))
done >ring.topo
for i in {1..16}; do echo ' Active/'; done >links

# judge EXITS...: for each switch, a digit for each of the eight LIDs.
judge() {
    local i lid
    for i in 1 2 3 4; do
        echo "Unicast lids [0x0-0x8] of switch guid 0x$i ():"
        for lid in {1..8}; do echo "0x000$lid 00${!i:lid-1:1}"; done
    done | wire_check ring.topo links >verdict
}

expect_fault() {
    if judge "${@:2}"; then fail "missed $1" verdict; fi
    assert_contains verdict "^$1\$"
}

as_a_line=(02221222 30223122 33023312 33303331)
judge "${as_a_line[@]}" || fail "a sound fabric was refused" verdict
assert_equal "$(value_of worst_load verdict)" 4 "load on the middle link"
# Of the 24 permutations, 4 put two flows on the middle link each way: 1 - 4/24 x 1/2 = 0.917.
assert_contains verdict '^bandwidth=0\.9[0-3]'

expect_fault credit_loop=hosts 02221222 20222122 22022212 22202221
expect_fault credit_loop=switches 02221222 20223122 22023312 22203331
expect_fault unreachable=2 02221222 30223123 33023312 33303331
expect_fault unreachable=4 02221222 30223122 33023312 33303330
sed -i 1s/Active/Armed/ links
expect_fault inactive_ports=1 "${as_a_line[@]}"
sed -i 's/lid 8/lid 7/' ring.topo
expect_fault bad_lids=1 "${as_a_line[@]}"
