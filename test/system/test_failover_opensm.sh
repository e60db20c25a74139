#!/bin/bash
# Weft and OpenSM as each other's master and standby on the emulator. Whatever way mastership goes,
# Weft keeps the tables and all that a host has registered.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
# shellcheck source=test/support/peers.sh
source "$ROOT/test/support/peers.sh"
export SIM_HOST='node00004 HCA-1'
quick_polls quick.conf 100

registries() {
    saquery --smkey 1 MCMR | grep -E 'MGID|PortGid|mlid|qkey|JoinState' | paste - - - - - | sort
    saquery --smkey 1 SR
    saquery --smkey 1 IIR
    saquery GIR "$(smpquery -D portinfo 0 | sed -n 's/^Lid:\.*//p')/0"
}

# register_with NAME: has a host register one of everything with that master.
register_with() {
    wait_for_line "$1.log" 'SUBNET UP'
    # If a device was late, Weft has yet to settle, and those moves are not the heir's.
    [ ! -S "$1.sock" ] || weftctl --control "$1.sock" rebalance >/dev/null
    sa_client register
    registries >registered.txt
    assert_contains registered.txt 'mlid.*0x[cC]001'
    assert_contains registered.txt 'a service'
    assert_contains registered.txt 'trap_num.*145'
    assert_contains registered.txt 'GUID 1\.*0x0202'
    weftsim query counters >before.txt
}

# assert_heir NAME
assert_heir() {
    wait_for_line "$1.log" 'SUBNET UP'
    registries | diff registered.txt - || fail "the registries changed" "$1.log"
    for counter in lft_entries_changed link_bounces; do
        assert_equal "$(weftsim_count $counter)" "$(value_of $counter before.txt)" $counter
    done
    sminfo | grep -q 'guid 0x2c90300000e01.*MASTER' || fail "hosts do not name the new master"
}

# takeover_from PROGRAM
takeover_from() {
    start_sm first 1 "$1" -p 5
    register_with first
    start_sm heir 8 weftsm -p 1
    wait_for_line heir.log "copied the master's"
    stop_sm first
    assert_heir heir
}

# handover_from PROGRAM
handover_from() {
    start_sm first 1 "$1" -p 1
    register_with first
    start_sm heir 8 weftsm -p 5
    assert_heir heir
    await_state first STANDBY
}

opensm_takes_over() {
    start_sm weft 1 weftsm -p 5
    wait_for_line weft.log 'SUBNET UP'
    start_sm open 8 opensm -p 1 -F quick.conf
    await_state open STANDBY
    sleep 0.5
    await_state open STANDBY
    assert_lacks open.log 'Entering MASTER'
    stop_sm weft
    wait_for_line open.log 'SUBNET UP'
    weftsim query active
}

mastership_goes_to_opensm_and_back() {
    start_sm weft 1 weftsm -p 1
    wait_for_line weft.log 'SUBNET UP'
    start_sm open 8 opensm -p 5
    wait_for_line open.log 'SUBNET UP'
    await_state weft STANDBY
    weftctl --control weft.sock priority 9 >/dev/null
    wait_for_line weft.log 'SUBNET UP' 2
    await_state open STANDBY
    weftsim query up
}

# merge WEFT_PRIORITY WINNER LOSER
merge() {
    local links=('leaf001[4]' 'leaf002[4]' 'leaf003[3]' 'leaf004[3]') link
    for link in "${links[@]}"; do weftsim fault cut "$link"; done
    start_sm weft 1 weftsm -p "$1"
    start_sm open 8 opensm -p 5 -R updn
    wait_for_line weft.log 'SUBNET UP'
    wait_for_line open.log 'SUBNET UP'
    weftsim fault restore 'leaf003[3]'
    await_state "$3" STANDBY
    weftsim wait up
    await_state "$2" MASTER
}

single_run_beside_opensm() {
    start_sm open 1 opensm
    wait_for_line open.log 'SUBNET UP'
    assert_fails 'another SM is master' weftsm -o -f "$WORK/weft.log" -D 0x23
    assert_contains weft.log 'SMP Get'
    assert_lacks weft.log 'SMP Set'
}

if [ $# = 0 ]; then
    side_by_side "$ROOT/test/system/${0##*/}" fattree:4,2 {takeover,handover}_from\ {opensm,weftsm} \
        opensm_takes_over mastership_goes_to_opensm_and_back 'merge 9 weft open' \
        'merge 1 open weft' single_run_beside_opensm
else
    "$@"
fi
