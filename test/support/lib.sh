# shellcheck shell=bash
# For system tests and benchmarks. Sourcing it moves to a scratch folder, $WORK, which also serves
# as the SM's cache. On exit, the processes started with `start` are ended and the folder removed.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
BUILD=$(realpath "${BUILD:-$ROOT/build}")
WORK=$(mktemp -d)
export ROOT BUILD WORK SANITIZE=${SANITIZE:-} SHARED=$ROOT/../shared
export OSM_CACHE_DIR=$WORK OSM_TMP_DIR=$WORK PATH=$BUILD/bin:$BUILD/tools:$PATH:/usr/sbin LC_ALL=C
export WEFT_RUN_DIR=$WORK/run
cd "$WORK"

clean_up() {
    local pid
    for pid in $(jobs -p); do
        stop "$pid" KILL || true
    done
    cd / && rm -rf "$WORK"
}
trap clean_up EXIT
trap 'exit 143' TERM INT

# fail MESSAGE [FILE...]: ends the test, showing the end of each file.
fail() {
    echo "FAILED: $1" >&2
    [ $# = 1 ] || tail -v -n 30 "${@:2}" >&2
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# need PROGRAM...: skips the test unless they are all installed.
need() {
    local program
    for program; do
        command -v "$program" >/dev/null || skip "$program is not installed"
    done
}

# assert_equal ACTUAL EXPECTED WHAT
assert_equal() {
    [ "$1" = "$2" ] || fail "$3: got '$1', expected '$2'"
}

# assert_contains FILE PATTERN, and its opposite. Patterns are extended regular expressions.
assert_contains() {
    grep -qE -- "$2" "$1" || fail "no line of $1 matches: $2" "$1"
}

assert_lacks() {
    [ -e "$1" ] || fail "there is no $1"
    ! grep -E -- "$2" "$1" >&2 || fail "a line of $1 matches: $2"
}

# assert_fails PATTERN COMMAND...: the command must fail, and say so on stderr.
assert_fails() {
    if "${@:2}" 2>stderr.txt; then fail "should have failed: ${*:2}"; fi
    assert_contains stderr.txt "$1"
}

# start OUTPUT COMMAND...: runs a program in the background, and sets $PID.
start() {
    # Emptied here, or a wait could match the lines of an earlier run.
    [ ! -f "$1" ] || : >"$1"
    "${@:2}" >"$1" 2>&1 &
    export PID=$!
}

# stop PID [SIGNAL]: ends a program from `start`, and returns its status.
stop() {
    kill -s "${2:-TERM}" "$1" 2>/dev/null || true
    wait "$1" 2>/dev/null
}

# wait_until COMMAND...: repeats it until it succeeds; false after $PATIENCE seconds.
wait_until() {
    local deadline=$((SECONDS + ${PATIENCE:-60}))
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.02
    done
}

has_lines() {
    [ -e "$1" ] && (($(grep -cE -- "$2" "$1") >= $3))
}

# wait_for_line FILE PATTERN [COUNT]: waits until that many lines match, or fails the test.
wait_for_line() {
    wait_until has_lines "$1" "$2" "${3:-1}" || fail "waited in vain for: $2" "$1"
}

# Microseconds since the epoch.
now() {
    echo "${EPOCHREALTIME/./}"
}

# value_of KEY FILE: from lines of the form KEY=VALUE.
value_of() {
    sed -n "s/^$1=//p" "$2"
}
