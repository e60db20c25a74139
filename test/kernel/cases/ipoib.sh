#!/bin/bash
# Linux's IPoIB: unicast within partitions and not across them, and IP multicast.
# shellcheck source=test/kernel/guest.sh
source "$(dirname "$0")/../guest.sh"
boot fattree:4,2 1 3 5 7
cat >partitions.conf <<END
Default=0x7fff, ipoib: ALL=full;
blue=0x0001, ipoib: $(port_guid 0)=full, $(port_guid 1)=limited, $(port_guid 2)=limited;
red=0x0002, ipoib: $(port_guid 2)=full, $(port_guid 3)=full;
END
start_sm 0 -P /host/partitions.conf
start_ipoib 0 1 2 3

# assert_reaches FROM TO NETWORK: with packets that fill the group's MTU.
assert_reaches() {
    await_ping "$1" "$(ipv4_of "$2" "$3")" -M 'do' -s 2016
    await_ping "$1" "$(ipv6_of "$2" "$3")" -M 'do' -s 1996
}

assert_cut_off() {
    guest "for address in $(ipv4_of "$2" "$3") $(ipv6_of "$2" "$3"); do
        ip netns exec h$1 ping -c 5 -i 0.2 -W 1 \$address & done; wait" >ping.txt 2>&1
    assert_equal "$(grep -c ' 0 received' ping.txt)" 2 "pings from $1 to $2 that got no answer"
}

# add_child HOST PKEY NETWORK
add_child() {
    guest "ip -n h$1 link add link ib name ib.$2 type ipoib pkey 0x$2"
    give_addresses "$1" "ib.$2" "$3"
}

for host in 1 2 3; do
    assert_reaches 0 $host 0
done
assert_reaches 3 1 0

for host in 0 1 2; do
    add_child $host 8001 1
done
add_child 2 8002 2
add_child 3 8002 2
assert_reaches 1 0 1
assert_reaches 2 0 1
assert_reaches 3 2 2
assert_cut_off 1 2 1 # two limited members

# A host outside blue gets nowhere, whether it takes blue's addresses or asks for blue's key.
give_addresses 3 ib.8002 1
assert_cut_off 0 3 1
add_child 3 8001 3
give_addresses 0 ib.8001 3
assert_cut_off 0 3 3
assert_equal "$(on 3 cat /sys/class/net/ib.8001/carrier)" 0 "the carrier of an outsider"

# The adapter's own counter shows what the switches sent it, even if no program wanted that.
packets_received() {
    guest "for host in 1 2 3; do perfquery -C weft\$host -P 1; done" | sed -n 's/^PortRcvPkts:\.*//p'
}

BURST=100

# is_received_by GROUP 'HOST...': a burst reaches these hosts' ports, and no others.
is_received_by() {
    local before after host reached=()
    mapfile -t before < <(packets_received)
    on 0 ping -I ib -c $BURST -i 0.002 -W 0.1 -q "$1" >ping.txt || true
    mapfile -t after < <(packets_received)
    for host in 1 2 3; do
        ((after[host - 1] - before[host - 1] < BURST / 2)) || reached+=("$host")
    done
    [ "${reached[*]}" = "$2" ]
}

# echoes_heard HOST: the requests that have reached its IP stack since the last call.
echoes_heard() {
    guest "NSTAT_HISTORY=/run/nstat$1 ip netns exec h$1 nstat -z IcmpInEchos Icmp6InEchos" |
        awk '{ sum += $2 } END { print sum }'
}

for group in 233.252.0.1 ff05::db8:0:1; do
    for host in 1 3; do
        guest "ip -n h$host address add $group dev ib autojoin"
        echoes_heard $host >/dev/null
    done
    wait_until is_received_by $group '1 3' || fail "$group does not reach just its members"
    for host in 1 3; do
        (($(echoes_heard $host) >= BURST / 2)) || fail "host $host has not heard $group"
    done
    guest "ip -n h3 address del $group dev ib" >/dev/null
    wait_until is_received_by $group 1 || fail "$group still reaches a host that has left"
done
