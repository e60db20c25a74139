#!/bin/bash
# A cold start on devices that take 1 ms over each SMP and drop what their VL15 queue cannot hold.
# OpenSM tries each window, for no longer than its best time so far.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
shape=${SERVICE_SHAPE:-fattree:16,3}
best=${SERVICE_CAP:-20} best_window=none

# bring_up SECONDS CHECK COMMAND...: sets $CELLS to its time, its SMPs and those that were dropped.
bring_up() {
    rm -f guid2lid
    # shellcheck disable=SC2016
    CHECK=$2 weftsim run --service-time 1ms "$shape" -- sh -c \
        '/usr/bin/time -o seconds -f %e timeout -s KILL "$@" >/dev/null && weftsim query $CHECK &&
        weftsim query counters' sh "$1" "${@:3}" -o -e -f "$WORK/sm.log" >counters.txt 2>run.log &&
        CELLS=("$(<seconds)" $(($(value_of gets counters.txt) + $(value_of sets counters.txt)))
        "$(value_of vl15_dropped counters.txt)")
}

table "Cold start of $shape on weftsim, with 1 ms of service time" SM Seconds SMPs "VL15 drops"
bring_up 60 up weftsm || fail "weftsm did not bring up $shape" run.log sm.log
weft=${CELLS[0]}
row weftsm "${CELLS[@]}"
for window in 0 2048 512 128 32 8 4; do
    if bring_up "$best" active opensm -R ftree -n $window; then
        row "opensm -R ftree -n $window" "${CELLS[@]}"
        best=${CELLS[0]} best_window=$window
    else
        row "opensm -R ftree -n $window" "not up in $best" - -
    fi
done

comparison "Weft's defaults against OpenSM's best window ($best_window)"
compare "Seconds$([ $best_window != none ] || echo ", at least")" "$best" "$weft" 3
