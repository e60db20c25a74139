# shellcheck shell=bash
# For benchmarks: measuring a run, and Markdown tables. Source this in place of ibsim.sh.
# A missed target is reported in the table; only a wrong result fails the script.

# shellcheck source=test/support/ibsim.sh
source "$(dirname "${BASH_SOURCE[0]}")/ibsim.sh"
need opensm /usr/bin/time
PATIENCE=${PATIENCE:-900}

# row CELL...
row() {
    printf '| %s ' "$@"
    echo '|'
}

# table TITLE COLUMN...
table() {
    printf '\n### %s\n\n' "$1"
    shift
    row "$@"
    row "${@/*/---}"
}

# calculate EXPRESSION [FORMAT]
calculate() {
    awk "BEGIN { printf \"${2:-%.3g}\", ($1) }"
}

# verdict CONDITION
verdict() {
    if [ "$(calculate "$1" %d)" = 1 ]; then echo met; else echo '**missed**'; fi
}

# comparison TITLE: starts a table for `compare`.
comparison() {
    table "$1" Measure OpenSM Weft Ratio Target Verdict
}

# compare MEASURE OPENSM WEFT [RATIO]: a row for a figure of which less is better.
compare() {
    local ratio=- target=- result=-
    [ "$(calculate "$3 > 0" %d)" = 0 ] || ratio=$(calculate "$2 / $3" %.1fx)
    [ $# = 3 ] || target=$4x result=$(verdict "$2 >= $4 * $3")
    row "$1" "$2" "$3" "$ratio" "$target" "$result"
}

# compare_to_limit MEASURE OPENSM WEFT LIMIT: a row whose target is a figure, not a ratio.
compare_to_limit() {
    compare "${@:1:3}" | sed "s/- | - |\$/at most $4 | $(verdict "$3 <= $4") |/"
}

# measure NAME COMMAND...: runs an SM on ibsim to its exit. NAME.txt then holds seconds,
# megabytes (peak resident), cpu_seconds and smps.
measure() {
    SMP_COUNTS=$1.smps shim_environment "$2"
    SMP_COUNTS=$1.smps /usr/bin/time -o "$1.time" -f '%e %M %U %S' \
        timeout "$PATIENCE" env "${SHIM_ENVIRONMENT[@]}" "${@:2}" >"$1.out" 2>&1 ||
        fail "${*:2}" "$1.out"
    awk '{ printf "seconds=%s\nmegabytes=%.0f\ncpu_seconds=%.2f\n", $1, $2 / 1024, $3 + $4 }' \
        "$1.time" >"$1.txt"
    echo "smps=$(smp_count "$1.smps" sent)" >>"$1.txt"
}

# cpu_seconds PID: the CPU time of a running process so far.
cpu_seconds() {
    awk -v ticks="$(getconf CLK_TCK)" '{ printf "%.2f", ($14 + $15) / ticks }' "/proc/$1/stat"
}

# figures KEY: its value in opensm.txt, then in weftsm.txt, in $FIGURES.
figures() {
    FIGURES=("$(value_of "$1" opensm.txt)" "$(value_of "$1" weftsm.txt)")
}

# cold_start SHAPE: measures both SMs, each on a cold fabric, and checks Weft's from the wire.
cold_start() {
    ibsim_start "$1"
    measure opensm opensm -o -R ftree -n 128 -e -f "$WORK/opensm.log"
    assert_contains opensm.log 'SUBNET UP'
    ibsim_start "$1"
    measure weftsm weftsm -o -e -f "$WORK/weftsm.log"
    check_wire >wire.txt || fail "Weft left $1 unsound" wire.txt weftsm.log
    comparison "Cold start of $1 on ibsim: weftsm -o and opensm -o -R ftree -n 128"
    figures smps && compare SMPs "${FIGURES[@]}"
    figures cpu_seconds && compare "CPU time of the SM, s" "${FIGURES[@]}"
}

# Sets $RELEASED to the weftsm of the last release, which it builds once from the history.
build_released() {
    local commit=ef5163e
    local folder=$BUILD/released-$commit
    RELEASED=$folder/build/bin/weftsm
    [ ! -x "$RELEASED" ] || return 0
    mkdir -p "$folder"
    git -C "$ROOT" archive $commit | tar -x -C "$folder"
    env -u MAKEFLAGS -u MAKELEVEL make -C "$folder" BUILD=build SANITIZE= build/bin/weftsm >make.out 2>&1 ||
        fail "cannot build $commit" make.out
}

# The last release cannot bring up devices that are as hard as the emulator's now are.
soften_devices() {
    local quirk
    for quirk in hides-above-top state-set-alone vls-need-reset port0-one-vl; do
        weftsim fault quirk all $quirk off
    done
}

# counter KEY: from the counters of the enclosing weftsim.
counter() {
    weftsim query counters | value_of "$1" -
}

# counter_exceeds KEY NUMBER
counter_exceeds() {
    (($(counter "$1") > $2))
}

# emulator_is_quiet SECONDS: no SMP reaches a device for that long.
emulator_is_quiet() {
    local before
    before=$(weftsim query counters | grep -E '^[gs]ets=')
    sleep "$1"
    [ "$(weftsim query counters | grep -E '^[gs]ets=')" = "$before" ]
}

# median NUMBER..., and largest NUMBER...
median() {
    printf '%s\n' "$@" | sort -g | sed -n "$((($# + 1) / 2))p"
}

largest() {
    printf '%s\n' "$@" | sort -g | tail -n 1
}
