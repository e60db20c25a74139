#!/bin/bash
# What an administrator sees of a standby, and what becomes of orders when the master changes.
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"
need opensm

if [[ ! ${SIM_HOST:-} ]]; then
    SIM_HOST='node00001 HCA-1' weftsim run --strict --hosts fattree:4,2 -- \
        bash "$ROOT/test/system/${0##*/}"
    exit
fi

# start_sm NAME HOST FLAG...
start_sm() {
    OSM_CACHE_DIR=$WORK/$1 SIM_HOST="node0000$2 HCA-1" \
        start "$1.log" weftsm -f stdout --control "$1.sock" "${@:3}"
}

# on NAME COMMAND...: runs a check against that SM.
on() {
    WEFT_CONTROL=$1.sock "${@:2}"
}

await() {
    wait_until on "$1" answers "${@:2}" || fail "$1 never answered $2 to ${*:3}" ./*.log
}

start_sm a 1 -p 9
start_sm b 8 -p 5
start_sm c 5 -p 1
weftsim wait joined
await b true .standby_view.subnet_up status

# The next in line shows the master's view, and follows it. Any other says that it has none.
for command in nodes links groups 'groups 0xc000'; do
    # shellcheck disable=SC2086
    await b "$(on a ask . $command)" . $command
done
on b weftctl nodes >nodes.txt
assert_contains nodes.txt "view of the master on $(uname -n), as of .* ago"
on b weftctl metrics >metrics.txt
assert_contains metrics.txt '^weft_problems.*not-active"} 0'
assert_contains metrics.txt '^weft_sa_records.*memberships"} [1-9]'
assert_contains metrics.txt '^weft_standby_copy_age_seconds'
weftsim fault cut 'leaf002[1]'
await b 15 .counts.links status
weftsim fault restore 'leaf002[1]'
await c '["standby",null,true]' '[.state, .standby_view.age_s, .master != null]' status
on c assert_refused 1 'standby with no copy.*master is at "node0000' nodes
stop "$PID"

# A drain follows the mastership both ways, and is listed while its switch is off.
drained='any(.attention[]; .kind == "drained" and (.text | test("spine002.*not in the subnet")))'
on b assert_refused 1 "ask the master on $(uname -n) .*sm_key" drain spine002
on a weftctl drain spine002 >/dev/null
weftsim fault kill spine002
on b weftctl priority 12 >/dev/null
await b true .subnet_up status
await b true "$drained" status
on b weftctl priority 5 >/dev/null
await a true .subnet_up status
await a true "$drained" status
weftsim fault revive spine002
on a weftctl undrain spine002 >/dev/null
weftsim wait up

# A handover to OpenSM says what would lapse.
on a assert_answer false '.message | test("Warning")' partition create blue 0x10
await b 1 'map(select(.name == "blue")) | length' partition list
mkdir o
OSM_CACHE_DIR=$WORK/o SIM_HOST='node00005 HCA-1' start o.out opensm -p 7 -f "$WORK/o.log"
await a 2 'map(select(.state == "standby")) | length' sms
on a assert_refused 1 'OpenSM.*would lapse: 1 partition order.*--force' handover
on a weftctl handover --force >/dev/null
await a standby .state status
