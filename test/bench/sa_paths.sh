#!/bin/bash
# PathRecords a second on weftsim, from one client with 32 requests outstanding to random LIDs.
# SA_PATHS_SHAPE picks another fabric.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"

shape=${SA_PATHS_SHAPE:-fattree:24,3}

# The processor time of a process, in clock ticks.
ticks() {
    awk '{ print $14 + $15 }' "/proc/$1/stat"
}

# SM RESULT, inside the emulator.
if [ $# = 2 ]; then
    WEFT_RUN_DIR=$WORK/run start sm.out "$1" -d2 -f "$WORK/sm.log"
    wait_for_line sm.log 'SUBNET UP'
    export SIM_HOST='node00005 HCA-1'
    lids=$(saquery -N | grep -c 'NodeRecord dump')
    sa_client paths 1 32 "$lids" >/dev/null
    before=$(ticks "$PID")
    sa_client paths 5 32 "$lids" >result
    spent=$(($(ticks "$PID") - before))
    echo "cpu=$(calculate "$spent * 1e6 / $(getconf CLK_TCK) / $(value_of answered result)")" >>result
    cp result "$2"
    exit
fi

for sm in opensm weftsm; do
    weftsim run "$shape" -- "$ROOT/test/bench/${0##*/}" $sm "$WORK/$sm.txt"
    assert_equal "$(value_of refused $sm.txt) $(value_of lost $sm.txt)" "0 0" "refused and lost by $sm"
done
comparison "PathRecords in $shape on weftsim, 32 outstanding"
figures per_second
row "PathRecords a second" "${FIGURES[@]}" "$(calculate "${FIGURES[1]} / ${FIGURES[0]}" %.1fx)" 3x \
    "$(verdict "${FIGURES[1]} >= 3 * ${FIGURES[0]}")"
figures cpu && compare "CPU time of the SM for each, us" "${FIGURES[@]}"
