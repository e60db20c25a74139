# shellcheck shell=bash
# For benchmarks that run a master and a standby on weftsim. Source it after bench.sh.

# start_emulator SHAPE: with hosts that run IPoIB, in a folder of its own.
start_emulator() {
    cd "$(mktemp -d -p "$WORK")" || exit
    start emulator.out weftsim run --socket socket --hosts "$1" -- sleep infinity
    EMULATOR=$PID
    wait_until test -S socket
    WEFTSIM_SOCKET=socket soften_devices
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

# start_sm NAME HOST PROGRAM FLAG...
start_sm() {
    OSM_CACHE_DIR=$PWD/$1 start_on "$2" "$1.log" "$3" -f stdout --control "$1.sock" "${@:4}"
}

# field NAME FILTER COMMAND...: what jq makes of that SM's answer.
field() {
    weftctl --control "$1.sock" --json "${@:3}" | jq -cr "$2"
}

# sim_counter NAME: one of the emulator's.
sim_counter() {
    sim query counters | sed -n "s/^$1=//p"
}
