#!/bin/bash
# Every emulated host brings up IPoIB at the same instant, on a fabric that is already up.
# SA_JOINS_SHAPE picks another fabric.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"

shape=${SA_JOINS_SHAPE:-fattree:36,3}

# No SMP has been a Set for two seconds.
is_quiet() {
    local before
    before=$(counter sets)
    sleep 2
    [ "$(counter sets)" = "$before" ]
}

# SM RESULT, inside the emulator.
if [ $# = 2 ]; then
    WEFT_RUN_DIR=$WORK/run start sm.out "$1" -d2 -f "$WORK/sm.log"
    wait_for_line sm.log 'SUBNET UP'
    wait_until is_quiet
    before=$(counter sets)
    weftsim query start-hosts
    weftsim wait joined --timeout "$PATIENCE"
    while [ "$(counter mft_entries_changed)" = 0 ]; do
        kill -0 "$PID" || fail "$1 has ended" sm.log
        sleep 1
    done
    wait_until is_quiet
    weftsim query hosts >result
    began=$(value_of first_request_ms result)
    {
        echo "joined_ms=$(calculate "$(value_of last_settled_ms result) - $began" %.1f)"
        echo "programmed_ms=$(calculate "$(counter last_set_ms) - $began" %.1f)"
        echo "sets=$(($(counter sets) - before))"
    } | cat result - >"$2"
    exit
fi

for sm in opensm weftsm; do
    weftsim run "$shape" -- "$ROOT/test/bench/${0##*/}" $sm "$WORK/$sm.txt"
done
assert_equal "$(value_of refused weftsm.txt)" 0 "refused requests"
comparison "All $(value_of hosts weftsm.txt) hosts of $shape join IPoIB at once, on weftsim"
figures joined_ms && compare "First request to the last join, ms" "${FIGURES[@]}" 3
figures programmed_ms && compare "First request to the last table write, ms" "${FIGURES[@]}"
figures timed_out && compare_to_limit "Requests that timed out" "${FIGURES[@]}" 0
figures sets && compare Sets "${FIGURES[@]}"
