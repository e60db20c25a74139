# shellcheck shell=bash
# For benchmarks that run the last release beside this build. Source it after bench.sh.

RELEASE=ef5163e
RELEASED=${RELEASED:-$BUILD/released/build/bin}

if [ ! -x "$RELEASED/weftsm" ]; then
    git -C "$ROOT" cat-file -e $RELEASE || skip "this checkout lacks the release $RELEASE"
    mkdir -p "$BUILD/released"
    git -C "$ROOT" archive $RELEASE | tar -x -C "$BUILD/released"
    MAKEFLAGS='' MAKELEVEL=0 make -C "$BUILD/released" >released.log 2>&1 ||
        fail "the release does not build" released.log
fi

# start_emulator SHAPE: with hosts that run IPoIB, in a folder of its own.
start_emulator() {
    cd "$(mktemp -d -p "$WORK")" || exit
    start emulator.out weftsim run --socket socket --hosts "$1" -- sleep infinity
    EMULATOR=$PID
    wait_until test -S socket
}

stop_emulator() {
    stop "$EMULATOR" || true
}

# sim COMMAND ARGUMENT...
sim() {
    weftsim "$1" --socket socket "${@:2}"
}

# start_on HOST OUTPUT COMMAND...
start_on() {
    SIM_HOST=$(printf 'node%05d HCA-1' "$1") start "$2" weftsim attach socket -- "${@:3}"
}

# start_sm NAME HOST FOLDER_OF_PROGRAMS FLAG...
start_sm() {
    OSM_CACHE_DIR=$PWD/$1 start_on "$2" "$1.log" "$3/weftsm" -f stdout --control "$1.sock" "${@:4}"
}

# field NAME FILTER COMMAND...: what jq makes of that SM's answer.
field() {
    weftctl --control "$1.sock" --json "${@:3}" | jq -cr "$2"
}

# counter NAME: one of the emulator's.
counter() {
    sim query counters | sed -n "s/^$1=//p"
}
