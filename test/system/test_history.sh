#!/bin/bash
# The history of a daemon: incidents, orders and counters, through restarts and damaged files.
[ -n "${ON_EMULATOR:-}" ] ||
    ON_EMULATOR=1 exec "${BUILD:-build}/bin/weftsim" run fattree:8,2 -- "$0"
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

start_sm() {
    start sm.out weftsm -f sm.log -e
    wait_until answers true .subnet_up status || fail "the subnet did not come up" sm.log
}

start_sm
weftctl errors --now >/dev/null
weftsim fault count 'leaf002[5]' SymbolErrorCounter 70
weftctl errors --now >/dev/null
between=$(date -u +%FT%T.%6NZ)
weftsim fault count 'leaf002[5]' SymbolErrorCounter 5
weftctl errors --now >/dev/null
weftsim fault kill leaf005
weftctl sweep
SUDO_USER=alice weftctl priority 4
assert_refused 1 'is not a switch' drain node00002
user=$(id -un)
((EUID != 0)) || user='alice (sudo)'

check_history() {
    assert_answer '[8,5,8,true]' '[.link_count, .node_count, (.links | length), .warning]' \
        events --kind switch-down
    weftctl events --since 1h --node node00019 >events.txt
    assert_contains events.txt 'switch "leaf005".* left the subnet with 4 hosts \(node\[00017-00020\]\)'
    assert_answer 'switch-down ["node00019 HCA-1"]' '"\(.kind) \([.nodes[].port.node])"' \
        events --node 'node[00009-00010,00019]' --kind link-down
    assert_answer '' . events --node node00002 --kind link-down,link-up
    assert_answer '' . events --until "$between" --kind switch-down,order
    assert_answer "$user" 'select(.text | test("priority 4")).user' events --kind order
    assert_answer 1 'select(.text | test("drain node00002; it failed")) | 1' events --kind order
    assert_answer 4 '[.attention[] | select(.kind == "lost" and .peer.node == "leaf005")] | length' status
    weftctl why node00019 >why.txt
    assert_contains why.txt 'it left the subnet .* ago'
    assert_contains why.txt 'it did not go alone: switch "leaf005"'
    assert_answer '[75,75]' '.[0] | [.errors, ([.periods[].counters.symbol_errors] | add)]' \
        errors leaf002:5 --since 1h
    assert_answer '[["leaf002",70]]' 'map([.port.node, .errors])' errors --until "$between"
    assert_answer '[["leaf002",5]]' 'map([.port.node, .errors])' errors --since "$between"
}

check_history
assert_refused 1 'takes a time such as' events --since 5
assert_refused 1 'comes after --until' events --since 1h --until 2h
assert_refused 1 'no node is called "node99999"' events --node node99999
assert_refused 1 'no reading that covers' congestion --at 3d
stop "$PID"
assert_contains sm.log 'warning: switch "leaf005"'
assert_equal "$(stat -c %a weft-*.db | sort -u)" 600 "the mode of the history"
start_sm
wait_until answers 4 '.attention | length' status || fail "the lost cables were forgotten" sm.log
check_history

# What is a few seconds old outlasts a crash, even while its incident is still open.
weftsim fault cut 'node00030 HCA-1'
wait_until grep -qs node00030 weft-events.db-wal weft-events.db || fail "the cut was not written"
sleep 0.2
stop "$PID" KILL || true
killed=$(date -u +%FT%T.%6NZ)
start_sm
assert_answer link-down .kind events --node node00030 --until "$killed"

# One file is ruined while the SM is stopped, and the other under it.
stop "$PID"
yes | head -c 20000 | dd of=weft-events.db conv=notrunc status=none || true
start_sm
wait_until answers 1 '[.attention[] | select(.kind == "history")] | length' status || fail "no word" sm.log
assert_contains sm.log 'warning: .*weft-events.db was damaged'
assert_answer '' . events --kind switch-down
assert_answer 75 '.[0].errors' errors --since 1h
test -s weft-events.db.damaged
truncate -s 5000 weft-counters.db
weftctl errors --since 1h >/dev/null 2>&1 || true
wait_for_line sm.log 'warning: .*weft-counters.db was damaged'
weftsim fault revive leaf005
weftsim wait up
wait_until answers switch-up .kind events --kind switch-up || fail "no new history" sm.log
stop "$PID"
