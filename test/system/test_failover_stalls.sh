#!/bin/bash
# A master that is paused, and one whose log or disk is blocked.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
# shellcheck source=test/support/peers.sh
source "$ROOT/test/support/peers.sh"
export SIM_HOST='node00004 HCA-1'


# A trap waits for the master when it resumes, by which time its successor is up.
paused_master() {
    quick_polls quick.conf 600
    start_sm first 1 weftsm -p 5 -F quick.conf -D 0x23 --timeout 50
    wait_for_line first.log 'SUBNET UP'
    start_sm second 8 weftsm -p 1 -F quick.conf --timeout 50
    await_state second STANDBY
    local paused_at
    paused_at=$(now)
    kill -STOP "${RUNNING[first]}"
    weftsim fault cut 'leaf002[3]'
    wait_for_line second.log 'Entering MASTER'
    (($(now) - paused_at >= 1200000)) || fail "mere silence did not get the full time" second.log
    wait_for_line second.log 'SUBNET UP'

    local lines_before
    lines_before=$(wc -l <first.log)
    kill -CONT "${RUNNING[first]}"
    wait_for_line first.log 'SUBNET UP' 2
    assert_contains first.log 'was paused for'
    tail -n "+$((lines_before + 1))" first.log | sed -n '0,/Entering STANDBY/p' >resumed.txt
    assert_contains resumed.txt 'Entering STANDBY'
    assert_lacks resumed.txt 'SMP Set'
    await_state second STANDBY
    weftsim wait up
}

# Slow devices keep many Sets waiting in the SM.
paused_while_writing() {
    quick_polls quick.conf 600
    weftsim fault service all 15ms
    start_sm sm 1 weftsm -F quick.conf -D 0x23
    wait_for_line sm.log 'SMP Set attribute 0x0015' 2
    kill -STOP "${RUNNING[sm]}"
    sleep 1.1
    local resumed_at
    resumed_at=$(date '+%F %T.%6N')
    kill -CONT "${RUNNING[sm]}"
    wait_for_line sm.log 'Entering MASTER' 2
    awk -v from="$resumed_at" '$1 " " $2 >= from' sm.log | sed -n '0,/Entering MASTER/p' >resumed.txt
    assert_contains resumed.txt 'was paused for'
    assert_lacks resumed.txt 'SMP Set'
    weftsim wait up
}

assert_serves_and_stops() {
    weftsim wait up
    weftsim fault cut 'leaf002[3]'
    weftsim wait up
    sminfo | grep -q MASTER || fail "no answer to SMInfo"
    sa_client register
    stop_sm sm TERM || fail "the SM did not stop cleanly" sm.out
}

blocked_log() {
    mkfifo pipe
    exec 8<>pipe
    dd if=/dev/zero of=pipe bs=1 count=100000 oflag=nonblock 2>/dev/null || true
    start sm.out env SIM_HOST= weftsm -f pipe -D 0x27 --control sm.sock
    RUNNING[sm]=$PID
    assert_serves_and_stops
}

blocked_disk() {
    LD_PRELOAD="$LD_PRELOAD $BUILD/preload/hang_disk.so" start_sm sm 1 weftsm
    assert_serves_and_stops
    [ ! -e sm/guid2lid ] || fail "the disk was not blocked"
}

if [ $# = 0 ]; then
    side_by_side "$ROOT/test/system/${0##*/}" fattree:4,2 paused_master paused_while_writing \
        blocked_log blocked_disk
else
    "$@"
fi
