#!/bin/bash
# weftsim as outside programs see it: its speed beside ibsim, its memory with every LID in use, both
# SMs on real clusters' topologies, and the osmtest flows that calibrate it.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
need osmtest
status=0

table "NodeInfo Gets a second from one client, test/tools/mad_load.c" \
    Outstanding ibsim weftsim Ratio Target Verdict
ibsim_start fattree:8,2
for window in 1 4 32 128; do
    on_ibsim mad_load smp 100000 $window >ibsim.txt 2>load.log || fail "mad_load on ibsim" load.log
    weftsim run fabric.topo -- mad_load smp 1000000 $window >weftsim.txt
    slow=$(value_of per_second ibsim.txt) fast=$(value_of per_second weftsim.txt)
    row $window "$slow" "$fast" "$(calculate "$fast / $slow" %.1fx)" 3x \
        "$(verdict "$fast >= 3 * $slow")"
done
ibsim_stop

# 2,137 switches with 22 hosts each take all 49,151 LIDs; a table has a byte for each, and for LID 0.
switches=2137
full=random:$switches,8,22
table "Memory of weftsim once weftsm has brought up $full" LIDs "Tables, MB" "Peak, MB" Ratio
# shellcheck disable=SC2016
weftsim run $full -- sh -c 'weftsm -o -f sm.log >/dev/null && weftsim query active &&
    grep VmHWM /proc/$PPID/status' >memory.txt || fail "weftsm on $full" sm.log
peak=$(awk '{ print $2 * 1024 }' memory.txt) tables=$((switches * 49152))
row $((switches * 23)) $((tables >> 20)) $((peak >> 20)) "$(calculate "$peak / $tables" %.2fx)"

# bring_up SM FABRIC [FLAG...]: sets $CELL to its time. OpenSM's default engine does not try to
# avoid credit loops, so only Weft's tables get the full check.
bring_up() {
    local check=up
    [ "$1" = weftsm ] || check=active
    rm -f guid2lid
    if weftsim run --strict "${@:2}" -- sh -c \
        "/usr/bin/time -o seconds -f %e $1 -o -e -f '$WORK/sm.log' && weftsim query $check" \
        >run.out 2>&1 && grep -q 'SUBNET UP' sm.log; then
        CELL=$(<seconds)
    else
        CELL='**failed**' status=1
        tail run.out sm.log >&2
    fi
}

table "Seconds to bring up real clusters on weftsim, with no illegal Set" \
    Fabric OpenSM weftsm "weftsm with 2% loss"
for fabric in "$SHARED"/fabrics/*; do
    [ -f "$fabric" ] || continue
    bring_up opensm "$fabric" && cells=("$CELL")
    bring_up weftsm "$fabric" && cells+=("$CELL")
    bring_up weftsm "$fabric" --loss 2 && cells+=("$CELL")
    row "${fabric##*/}" "${cells[@]}"
done

table "osmtest against OpenSM on weftsim" Flow Verdict
rm -f guid2lid
start emulator.out weftsim run --socket socket fattree:4,2 -- opensm -d2 -f "$WORK/opensm.log"
wait_for_line opensm.log 'SUBNET UP'
for flow in c v s a q 'm -M2'; do
    result=passed
    # shellcheck disable=SC2086
    SIM_HOST='node00005 HCA-1' weftsim attach socket -- osmtest -f $flow >osmtest.out 2>&1 ||
        result='**failed**' status=1
    row "\`-f $flow\`" "$result"
done
stop "$PID" || true
exit $status
