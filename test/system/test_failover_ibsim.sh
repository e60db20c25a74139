#!/bin/bash
# On ibsim, mastership passes between Weft and OpenSM by handover and by takeover, both ways.
# shellcheck source=test/support/ibsim.sh
source "$(dirname "$0")/../support/ibsim.sh"
# shellcheck source=test/support/peers.sh
source "$ROOT/test/support/peers.sh"

ibsim_start fattree:4,2
quick_polls quick.conf 100
SIM_HOST=$(ibsim_host 4)
export SIM_HOST

# assert_master HOST
assert_master() {
    local guid
    guid=$(ibsim_host "$1" | sed 's/^H-0*//; s/0$/1/')
    client sminfo | grep -q "guid 0x$guid.*MASTER" || fail "host $1 is not the master" ./*.log
}

start_sm weft 1 weftsm -p 2
wait_for_line weft.log 'SUBNET UP'
# An OpenSM that stands by for a worse master sends it a trap, and waits for ever for the repress
# that ibsim drops. So this one starts as the worse.
start_sm open 8 opensm -p 1
await_state open STANDBY
weftctl --control weft.sock handover >/dev/null
wait_for_line open.log 'SUBNET UP'
await_state weft STANDBY
assert_master 8

check_wire --allow-loops --save tables >wire.txt || fail "OpenSM left it unsound" wire.txt
stop_sm open
wait_for_line weft.log 'SUBNET UP' 2
assert_master 1
check_wire --compare tables >wire.txt || fail "Weft left it unsound" wire.txt
assert_equal "$(value_of entries_moved wire.txt)" 0 "entries that the takeover moved"

start_sm open 7 opensm -F quick.conf
await_state open STANDBY
stop_sm weft
wait_for_line open.log 'SUBNET UP'
assert_master 7

start_sm weft 2 weftsm -p 2
wait_for_line weft.log 'SUBNET UP'
await_state open STANDBY
assert_master 2
