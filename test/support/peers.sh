# shellcheck shell=bash
# For tests of SM processes side by side, Weft's and OpenSM's. Source it after lib.sh or ibsim.sh.
# Each SM has a NAME, with its log in NAME.log and its state folder in NAME/.
need opensm sminfo saquery
declare -A RUNNING

# Programs run as they are under weftsim, and with the shim on ibsim.
client() {
    if [ -n "${IBSIM_PID:-}" ]; then on_ibsim "$@" 2>/dev/null; else "$@"; fi
}

# start_sm NAME HOST PROGRAM [FLAG...]: HOST is the number of an adapter.
start_sm() {
    local starter=start host flags=(--control "$WORK/$1.sock")
    printf -v host 'node%05d HCA-1' "$2"
    [ -z "${IBSIM_PID:-}" ] || starter=start_on_ibsim host=$(ibsim_host "$2")
    [ "$3" = weftsm ] || flags=(-d2)
    mkdir -p "$1"
    rm -f "$1.log"
    SIM_HOST=$host OSM_CACHE_DIR=$WORK/$1 $starter "$1.out" "${@:3}" "${flags[@]}" -f "$WORK/$1.log"
    RUNNING[$1]=$PID
}

# stop_sm NAME [SIGNAL]
stop_sm() {
    stop "${RUNNING[$1]}" "${2:-KILL}" || [ "${2:-KILL}" = KILL ]
}

# is_in_state NAME STATE: by the last change of state in its log.
is_in_state() {
    [[ $(grep -so 'Entering .* state' "$1.log" | tail -n 1) = *$2* ]]
}

# await_state NAME STATE
await_state() {
    wait_until is_in_state "$1" "$2" || fail "$1 is not $2" ./*.log
}

# quick_polls FILE MILLISECONDS: a configuration with which a standby waits for two such polls.
quick_polls() {
    printf 'sminfo_polling_timeout %d\npolling_retry_number 2\n' "$2" >"$1"
}

# weftsim_count KEY: one of the emulator's counters.
weftsim_count() {
    weftsim query counters | sed -n "s/^$1=//p"
}

# side_by_side SCRIPT FABRIC SCENARIO...: runs SCRIPT SCENARIO for each, all at once, each on an
# emulator of its own whose referee must find nothing.
side_by_side() {
    local scenario failed=()
    for scenario in "${@:3}"; do
        # shellcheck disable=SC2086
        start "$scenario.txt" weftsim run --strict "$2" -- "$1" $scenario
        RUNNING[$scenario]=$PID
    done
    # Each must run to its end, to stop the SMs that it started.
    for scenario in "${@:3}"; do
        wait "${RUNNING[$scenario]}" || failed+=("$scenario.txt")
    done
    [ ${#failed[@]} = 0 ] || fail "${#failed[@]} of the scenarios" "${failed[@]}"
}
