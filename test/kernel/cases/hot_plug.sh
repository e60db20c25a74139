#!/bin/bash
# Adapters are removed and added again under a running SM: first a host's, and then the SM's own.
# shellcheck source=test/kernel/guest.sh
source "$(dirname "$0")/../guest.sh"
boot fattree:4,2 1 3 5
start_sm 0
start_ipoib 1 2
await_ping 1 "$(ipv4_of 2)"

remove_adapter() {
    weftsim fault remove "$(node_name $((2 * $1 + 1)))"
    guest_wait "[ ! -e /sys/class/infiniband/weft$1 ]"
}

add_adapter() {
    weftsim fault revive "$(node_name $((2 * $1 + 1)))"
    guest_wait "grep -q ACTIVE /sys/class/infiniband/weft$1/ports/1/state"
}

lid=$(lid_of 2)
remove_adapter 2
add_adapter 2
assert_equal "$(lid_of 2)" "$lid" "the LID of the host"
start_ipoib 2
await_ping 1 "$(ipv4_of 2)"

# OpenSM does not open its port again.
[ "$SM" = weftsm ] || exit 0

# The host goes too, and comes back first, so the SM's adapter returns with another umad number.
# It leaves its groups beforehand, or Linux would spend 16 s on trying to do so with no link.
guest 'ip -n h2 link set ib down'
remove_adapter 0
remove_adapter 2
weftsim fault revive "$(node_name 5)"
guest_wait '[ -e /sys/class/infiniband/weft2 ]'
add_adapter 0
assert_equal "$(guest cat /sys/class/infiniband_mad/umad2/ibdev)" weft0 "the device of umad2"
start_ipoib 2
await_ping 1 "$(ipv4_of 2)"
guest_wait "sminfo -C weft1 | grep -q MASTER"
