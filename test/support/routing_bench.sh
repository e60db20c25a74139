# shellcheck shell=bash
# What the routing benchmarks share. Source this in place of bench.sh.

# shellcheck source=test/support/bench.sh
source "$(dirname "${BASH_SOURCE[0]}")/bench.sh"

# start_fabric 'SHAPE [FLAG...]' or NAME, of a real cluster. False if that file is not here.
start_fabric() {
    local words
    read -ra words <<<"$1"
    [[ $1 = *:* ]] || words=("$SHARED/fabrics/$1.topo")
    [[ $1 = *:* || -f ${words[0]} ]] || return 1
    ibsim_start "${words[@]}"
}

# Sets $COMMAND to a cold start by opensm or weftsm, with any further flags.
sm_command() {
    COMMAND=("$1" -o -e -f "$WORK/$1.log" "${@:2}")
    [ "$1" = weftsm ] || COMMAND+=(-n 128)
}

# An SM's routing time is the longest pause in its SMPs before its first forwarding table.
routing_seconds() {
    calculate "$(smp_count "$1.smps" longest_pause) / 1e6" %.4f
}

# route_on_wire SM [FLAG...]: brings up the fabric, and leaves in SM.txt what check_wire finds,
# routing_seconds, and for OpenSM the engine that it ended up with.
route_on_wire() {
    sm_command "$@"
    measure "$1" "${COMMAND[@]}"
    check_wire --allow-loops >>"$1.txt" || [ "$1" = opensm ] ||
        fail "Weft left the fabric unsound" weftsm.txt weftsm.log
    assert_contains "$1.txt" '^bandwidth='
    echo "routing_seconds=$(routing_seconds "$1")" >>"$1.txt"
    sed -En 's/.* ([[:alnum:]-]+) tables configured on all switches.*/engine=\1/p' "$1.log" |
        tail -n 1 >>"$1.txt"
}

# time_routing SM LIMIT [FLAG...]: runs an SM only until it has routed, or has been silent for
# LIMIT seconds. Sets $ROUTING_SECONDS, and $BOUND to "at least " if it was stopped early.
# shellcheck disable=SC2034
time_routing() {
    local limit silence
    limit=$(calculate "$2 * 1e6" %d)
    sm_command "$1" "${@:3}"
    rm -f "$1.smps"
    SMP_COUNTS=$1.smps start_on_ibsim "$1.out" "${COMMAND[@]}"
    wait_until test -s "$1.smps"
    BOUND=
    while sleep 0.2; do
        silence=$(now)
        silence=$((silence - $(smp_count "$1.smps" last_sent)))
        [ "$(smp_count "$1.smps" lft_sets)" = 0 ] || break
        kill -0 "$PID" 2>/dev/null || fail "$1 ended without routing" "$1.out" "$1.log"
        if [ "$silence" -gt "$limit" ] && [ "$(smp_count "$1.smps" sets)" != 0 ]; then
            ROUTING_SECONDS=$(calculate "$silence / 1e6" %.4f) BOUND='at least '
            break
        fi
    done
    [ -n "$BOUND" ] || ROUTING_SECONDS=$(routing_seconds "$1")
    stop "$PID" KILL 2>/dev/null || true
}

# torus_config X Y Z: prints a torus-2QoS.conf for the torus in fabric.topo. No radix may be 4.
torus_config() {
    echo "torus $*"
    awk -F'"' '/^Switch/ { guid[$4] = "0x" substr($2, 3) }
        END { origin = guid["switch-0-0-0"]
              print "xp_link", origin, guid["switch-1-0-0"]
              print "yp_link", origin, guid["switch-0-1-0"]
              print "zp_link", origin, guid["switch-0-0-1"] }' fabric.topo
}
