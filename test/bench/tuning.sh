#!/bin/bash
# What the number of worker threads and the SMP windows do, on weftsim. It also draws the results,
# to $TUNING_PLOT or else tuning.svg in the build folder.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
shape=${TUNING_SHAPE:-fattree:24,3} slow_shape=${TUNING_SLOW_SHAPE:-fattree:12,3}
seconds=${TUNING_SECONDS:-2} plot=${TUNING_PLOT:-$BUILD/tuning.svg}

# point PANEL AXIS X Y: notes a point of the plot.
point() {
    printf '%s\t%s\t%s\t%s\n' "$@" >>points.tsv
}

# cold_start_on FABRIC SERVICE_TIME FLAG...: sets $MILLISECONDS, and leaves counters.txt.
cold_start_on() {
    rm -f guid2lid
    weftsim run --service-time "$2" "$1" -- sh -c \
        'weftsm "$@" >/dev/null && weftsim query active && weftsim query counters' sh \
        -o -e -f "$WORK/cold.log" "${@:3}" >counters.txt || fail "a cold start with ${*:3}" cold.log
    MILLISECONDS=$(sed -En 's/.*SUBNET UP.*; ([0-9]+)[.0-9]* ms \(.*/\1/p' cold.log)
}

# start_clients KIND COUNT COMMAND...: one on each of that many hosts.
start_clients() {
    local number
    for ((number = 1; number <= $2; number++)); do
        SIM_HOST=$(printf 'node%05d HCA-1' $((${#clients[@]} * 3 + 2))) \
            start "$1.$number" weftsim attach socket -- "${@:3}"
        clients+=("$PID")
    done
}

await_clients() {
    local client
    for client in "${clients[@]}"; do
        wait "$client" || fail "a client failed" ./*.[0-9]
    done
    clients=()
}

# results KIND: sets $RATE, the sum over its clients, and their $MEAN and $WORST waits.
results() {
    ! grep -E '^(refused|lost)=[1-9]' "$1".* || fail "the SA failed requests"
    read -r RATE MEAN WORST < <(awk -F = '$1 == "per_second" { rate += $2 }
        $1 == "mean_wait_ms" { mean += $2; count++ } $1 == "worst_wait_ms" && $2 > worst { worst = $2 }
        END { printf "%.0f %.3f %.1f\n", rate, mean / count, worst }' "$1".*)
}

start emulator.out weftsim run --socket socket "$shape" -- weftsm -f sm.log -s 0
emulator=$PID clients=()
wait_for_line sm.log 'SUBNET UP'
lids=$(sed -En 's/.*SUBNET UP.* ([0-9]+) LIDs.*/\1/p' sm.log)

echo
echo "The SM, the emulator and the clients shared $(nproc) cores."
table "Worker threads on $shape: paths from 4 hosts with 32 outstanding each, then NodeRecord tables from 4 hosts" \
    Threads 'Paths/s' 'Mean wait, ms' 'Worst, ms' 'Tables/s' 'Mean wait, ms' \
    "A path's mean wait among tables, ms" 'Cold start, ms'
for threads in 1 2 4 8; do
    weftctl threads $threads >/dev/null
    start_clients paths 4 sa_client paths "$seconds" 32 "$lids"
    await_clients
    results paths && cells=("$RATE" "$MEAN" "$WORST")
    point 'PathRecords a second' 'worker threads' $threads "$RATE"
    point 'Mean wait for a path, ms' 'worker threads' $threads "$MEAN"
    rates[threads]=$RATE

    start_clients tables 4 sa_timer tables "$seconds"
    start_clients probe 1 sa_client paths "$seconds" 1 "$lids"
    await_clients
    results tables && cells+=("$RATE" "$MEAN")
    point 'NodeRecord tables a second' 'worker threads' $threads "$RATE"
    results probe && cells+=("$MEAN")

    WEFT_RUN_DIR=$WORK/cold OSM_CACHE_DIR=$WORK/cold$threads cold_start_on "$shape" 0ms --threads $threads
    point 'Cold start, ms' 'worker threads' $threads "$MILLISECONDS"
    row $threads "${cells[@]}" "$MILLISECONDS"
done
stop "$emulator"
printf '\nWith 8 threads the path rate is %s of that with 2. No collapse, taken as at least 70%%: %s.\n' \
    "$(calculate "100 * ${rates[8]} / ${rates[2]}" %.0f%%)" "$(verdict "${rates[8]} >= 0.7 * ${rates[2]}")"

# try_windows TITLE FLAG SIZE...
try_windows() {
    local size smps
    table "The $1: cold start of $slow_shape with 1 ms of service time" \
        "\`$2\`" 'Time, ms' 'SMPs/s' 'VL15 drops'
    for size in "${@:3}"; do
        cold_start_on "$slow_shape" 1ms "$2" "$size"
        smps=$(($(value_of gets counters.txt) + $(value_of sets counters.txt)))
        row "$size" "$MILLISECONDS" $((smps * 1000 / MILLISECONDS)) "$(value_of vl15_dropped counters.txt)"
        point 'Cold start on slow devices, ms' "$1" "$size" "$MILLISECONDS"
    done
}

try_windows 'overall SMP window' --max_wire_smps 4 8 32 64 128
try_windows 'SMP window of a device' --max_wire_smps_per_device 1 2 4 8 16

awk -F '\t' -f "$ROOT/test/support/bars.awk" points.tsv >"$plot"
echo "The plot is in $plot" >&2
