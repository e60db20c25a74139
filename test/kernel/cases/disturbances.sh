#!/bin/bash
# A ping between two hosts, 50 times a second, while things happen to the fabric and its SMs.
# Prints the packets that were lost in each as KEY=VALUE.
# shellcheck source=test/kernel/guest.sh
source "$(dirname "$0")/../guest.sh"
boot fattree:4,2 1 3 5 7

set_group_mtu() {
    echo "Default=0x7fff, ipoib, mtu=$1: ALL=full;" >partitions.conf
}

# OpenSM has no drain. The nearest thing is a weight on the link, which its default engine heeds.
touch weights
cat >sm.conf <<END
partition_config_file /host/partitions.conf
sminfo_polling_timeout 1000
END
[ "$SM" = weftsm ] || echo 'hop_weights_file /host/weights' >>sm.conf
set_group_mtu 4
start_sm 0 -F /host/sm.conf -p 5
start_ipoib 1 2
await_ping 1 "$(ipv4_of 2)"

await_more_replies() {
    guest_wait "(( \$(grep -c 'bytes from' /run/pings) >= $(guest grep -c "'bytes from'" /run/pings) + $1 ))"
}

# measure DISTURBANCE: sets $LOST to the gaps in the replies, up to the last one.
measure() {
    guest ": >/run/pings; ip netns exec h1 ping -n -i 0.02 $(ipv4_of 2) >>/run/pings 2>&1 &
        echo \$! >/run/ping.pid"
    guest_wait "grep -q 'bytes from' /run/pings"
    "$1"
    await_more_replies 100
    guest "kill \$(</run/ping.pid); cat /run/pings" >pings.txt
    LOST=$(sed -n 's/.*bytes from.*icmp_seq=\([0-9]*\).*/\1/p' pings.txt | sort -nu |
        awk '{ last = $1 } END { print last - NR }')
    echo "$1=$LOST"
}

# Sets the ends of the cable by which the requests climb from their leaf, leaf002.
find_uplink() {
    guest "ibtracert -C weft1 $(lid_of 1) $(lid_of 2)" >route.txt
    read -r UPLINK SPINE SPINE_PORT < <(sed -nE \
        's/^\[([0-9]+)\] -> switch port \{(0x[0-9a-f]+)\}\[([0-9]+)\].*"spine.*/\1 \2 \3/p' route.txt)
}

cut_cable() {
    weftsim fault cut "leaf002[$UPLINK]"
}

uplink_is_unused() {
    guest "ibtracert -C weft1 $(lid_of 1) $(lid_of 2); ibtracert -C weft1 $(lid_of 2) $(lid_of 1)" \
        >route.txt && ! grep -q "$SPINE" route.txt
}

drain_and_cut() {
    if [ "$SM" = weftsm ]; then
        ask_sm 0 drain "leaf002:$UPLINK" >/dev/null
    else
        printf '%s %s 9\n' 0x0002c90300000200 "$UPLINK" "$SPINE" "$SPINE_PORT" >weights
        signal_sm 0 HUP
    fi
    wait_until uplink_is_unused || fail "the routes stay on the drained link" route.txt
    cut_cable
}

restart() {
    stop_sm "$MASTER"
    start_sm "$MASTER" -F /host/sm.conf -p 5
    await_subnet "$MASTER"
}

failover() {
    stop_sm 0 KILL
    MASTER=3
    await_subnet 3
}

# OpenSM leaves a live group as it is, so there the change takes a restart.
change_mtu() {
    set_group_mtu 5
    if [ "$SM" = weftsm ]; then ask_sm $MASTER reload >/dev/null; else restart; fi
    guest_wait "ip -n h1 link show ib | grep -q 'mtu 4092' && ip -n h2 link show ib | grep -q 'mtu 4092'"
}

assert_no_loss() {
    [ "$SM" != weftsm ] || assert_equal "$LOST" 0 "packets lost"
}

MASTER=0
find_uplink
measure cut_cable
weftsim fault restore "leaf002[$UPLINK]"
weftsim wait --timeout "$PATIENCE" active

find_uplink
measure drain_and_cut
assert_no_loss

measure restart

start_sm 3 -F /host/sm.conf -p 1
guest_wait "sminfo -C weft1 $(lid_of 3) | grep -q STANDBY"
measure failover

measure change_mtu
await_ping 1 "$(ipv4_of 2)" -M 'do' -s 4064
