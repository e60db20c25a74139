#!/bin/bash
# What the number of worker threads and the SMP windows do, on weftsim. It also draws the results,
# to $TUNING_PLOT or else tuning.svg in the build folder. TUNING_PARTS picks "threads" or "windows".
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

# results KIND: sets $RATE, the sum over its clients, and their $MEAN wait.
results() {
    ! grep -E '^(refused|lost)=[1-9]' "$1".* || fail "the SA failed requests"
    read -r RATE MEAN < <(awk -F = '$1 == "per_second" { rate += $2 }
        $1 == "mean_wait_ms" { mean += $2; count++ }
        END { printf "%.0f %.3f\n", rate, mean / count }' "$1".*)
}

# thread_times: the CPU time so far, in us, of the SM's workers, of its intake and of the emulator.
thread_times() {
    local task
    for task in /proc/{"$sm","$emulator"}/task/*; do
        echo "$(<"$task/comm") $(<"$task/schedstat")"
    done | awk '{ sub(/-.*/, "", $1); spent[$1] += $2 / 1000 }
        END { printf "%d %d %d\n", spent["worker"], spent["intake"], spent["emulator"] }'
}

# run_load KIND COMMAND...: from 4 hosts. Sets what `results` does, and $SPENT as thread_times does.
run_load() {
    local before after part
    read -ra before < <(thread_times)
    start_clients "$1" 4 "${@:2}"
    await_clients
    read -ra after < <(thread_times)
    for part in 0 1 2; do SPENT[part]=$((after[part] - before[part])); done
    results "$1"
}

# try_paths TITLE KIND COMMAND...: leaves the paths a second in $rates, by threads.
try_paths() {
    local threads records part cells
    table "$1" Threads 'Paths/s' 'Mean wait, ms' 'CPU for a path, ns: workers' Intake Emulator
    for threads in 1 2 4 8; do
        weftctl threads $threads >/dev/null
        run_load "${@:2}"
        records=$(sed -n 's/^records=//p' "$2.1") cells=()
        rates[threads]=$((RATE * ${records:-1}))
        for part in "${SPENT[@]}"; do
            cells+=("$(calculate "1000 * $part / $seconds / ${rates[threads]}" %.0f)")
        done
        row $threads "${rates[threads]}" "$MEAN" "${cells[@]}"
        point "Paths a second, in $2" 'worker threads' $threads "${rates[threads]}"
    done
    printf '\nWith 8 threads the rate is %s of that with 2. No collapse, taken as at least 70%%: %s.\n' \
        "$(calculate "100 * ${rates[8]} / ${rates[2]}" %.0f%%)" \
        "$(verdict "${rates[8]} >= 0.7 * ${rates[2]}")"
}

# try_second_worker TITLE LOAD: one pair of runs is too noisy to judge by.
try_second_worker() {
    local pair threads gains=() gain
    for ((pair = 0; pair < 9; pair++)); do
        for threads in 1 2; do
            weftctl threads $threads >/dev/null
            run_load tables sa_timer "$2" 1
            rates[threads]=$RATE
        done
        gains+=("$(calculate "${rates[2]} / ${rates[1]}" %.2f)")
    done
    gain=$(median "${gains[@]}")
    row "$1" "${gain}x" 1.6x "$(verdict "$gain >= 1.6")"
}

try_tables() {
    local threads cells
    table "NodeRecord tables for 4 hosts of $shape, and a cold start" \
        Threads 'Tables/s' 'Mean wait, ms' "Another host's mean wait for a path, ms" 'Cold start, ms'
    for threads in 1 2 4 8; do
        weftctl threads $threads >/dev/null
        start_clients probe 1 sa_client paths "$seconds" 1 "$lids"
        run_load nodes sa_timer tables "$seconds"
        cells=("$RATE" "$MEAN")
        point 'NodeRecord tables a second' 'worker threads' $threads "$RATE"
        results probe
        WEFT_RUN_DIR=$WORK/cold OSM_CACHE_DIR=$WORK/cold$threads \
            cold_start_on "$shape" 0ms --threads $threads
        point 'Cold start, ms' 'worker threads' $threads "$MILLISECONDS"
        row $threads "${cells[@]}" "$MEAN" "$MILLISECONDS"
    done
}

part_threads() {
    start emulator.out weftsim run --socket socket "$shape" -- \
        sh -c 'echo $$ >sm.pid && exec weftsm -f sm.log -s 0'
    emulator=$PID clients=()
    wait_for_line sm.log 'SUBNET UP'
    sm=$(<sm.pid) lids=$(sed -En 's/.*SUBNET UP.* ([0-9]+) LIDs.*/\1/p' sm.log)
    printf '\nThe SM, the emulator and the clients shared %s cores.\n' "$(nproc)"
    try_paths "Single paths for 4 hosts of $shape, with 32 outstanding each" \
        singles sa_client paths "$seconds" 32 "$lids"
    try_paths "4 hosts of $shape each ask for their paths to every port" \
        tables sa_timer path-tables "$seconds"
    table "What the second worker gives for 4 hosts of $shape: medians of 9 pairs of runs" \
        'Each host asks for' Gain Target Verdict
    try_second_worker 'Its paths to every port' path-tables
    try_second_worker 'Those of them that run at 10 Gb/s' slow-paths
    try_tables
    stop "$emulator"
}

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

part_windows() {
    try_windows 'overall SMP window' --max_wire_smps 4 8 32 64 128
    try_windows 'SMP window of a device' --max_wire_smps_per_device 1 2 4 8 16
}

for part in ${TUNING_PARTS:-threads windows}; do "part_$part"; done
awk -F '\t' -f "$ROOT/test/support/bars.awk" points.tsv >"$plot"
echo "The plot is in $plot" >&2
