#!/bin/bash
# A cold start on devices that take 1 ms over each SMP and drop what their VL15 queue cannot hold.
# OpenSM tries each window, for no longer than its best time so far.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
shape=${SERVICE_SHAPE:-fattree:16,3}
best=${SERVICE_CAP:-20} best_window=none

# bring_up SECONDS COMMAND...: false if the SM is still at work after that long. Sets $CELLS to the
# time until every port was Active, the SMPs and those that were dropped. The emulator stays up.
bring_up() {
    local began status=0
    [ -z "${emulator:-}" ] || stop "$emulator" || true
    rm -f guid2lid socket
    start emulator.out weftsim run --socket socket --service-time 1ms "$shape" -- sleep infinity
    emulator=$PID
    wait_until test -S socket
    began=$(now)
    start sm.out weftsim attach socket -- "${@:2}" -e -f "$WORK/sm.log"
    weftsim wait --socket socket --timeout "$(calculate "$1 + 0.99" %d)" active >wait.txt 2>&1 || status=$?
    CELLS=("$(calculate "($(now) - $began) / 1e6" %.2f)")
    if ((status > 1)) || ! kill -0 "$PID"; then fail "${*:2} did not run" sm.out wait.txt; fi
    weftsim query --socket socket counters >counters.txt
    CELLS+=($(($(value_of gets counters.txt) + $(value_of sets counters.txt))))
    CELLS+=("$(value_of vl15_dropped counters.txt)")
    stop "$PID" KILL 2>/dev/null || true
    return $status
}

table "Cold start of $shape on weftsim, with 1 ms of service time" SM Seconds SMPs "VL15 drops"
bring_up 60 weftsm || fail "weftsm did not bring up $shape" sm.log
weftsim query --socket socket up
weft=${CELLS[0]}
row weftsm "${CELLS[@]}"
for window in 128 512 2048 32 8 4; do
    if bring_up "$best" opensm -R ftree -n $window; then
        row "opensm -R ftree -n $window" "${CELLS[@]}"
        [ "$(calculate "${CELLS[0]} < $best" %d)" = 0 ] || best=${CELLS[0]} best_window=$window
    else
        row "opensm -R ftree -n $window" "stopped at ${CELLS[0]}" "${CELLS[@]:1}"
    fi
done
stop "$emulator" || true

comparison "Weft's defaults against OpenSM's best window ($best_window)"
compare "Seconds$([ $best_window != none ] || echo ", at least")" "$best" "$weft" 3
