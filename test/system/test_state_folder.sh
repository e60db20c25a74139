#!/bin/bash
# Two rails that share one cache_dir, the folder of release 0.1.0, and a disk that fills up.
[ -n "${ON_EMULATOR:-}" ] || ON_EMULATOR=1 exec "${BUILD:-build}/bin/weftsim" run \
    "$(dirname "$0")/../data/rails.net" -- "$0"
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

LEFT=0x0002c90300000301 RIGHT=0x0002c90300000302
OSM_CACHE_DIR=$WORK/state
declare -A pids

# start_sm PORT FLAG...
start_sm() {
    start "$1.out" weftsm -g "$1" -e -f "$1.log" "${@:2}"
    pids[$1]=$PID
    wait_for_line "$1.out" 'SUBNET UP'
}

stop_sms() {
    local port
    for port; do stop "${pids[$port]}"; done
}

assert_partitions() {
    assert_answer "$2" 'map("\(.name):\(.full)") | join(" ")' --control "$1" partition list
}

# Release 0.1.0 wrote this on the left rail. Its options and partition files have since been lost.
cp -r "$ROOT/test/data/state-0.1.0" state
: >opensm.conf
start_sm $RIGHT
assert_partitions $RIGHT 'Default:3'
assert_contains $RIGHT.log "are another port's.*write $RIGHT in"
weftctl partition create green >/dev/null
start_sm $LEFT -F opensm.conf -P partitions.conf
assert_partitions $LEFT 'Default:1 red:1 blue:1'
assert_contains $LEFT.log 'restoring the SA database'
assert_fails "another SM is running on port $LEFT" weftsm -g $LEFT -f stdout
stop_sms $LEFT $RIGHT
for name in guid2lid guid2mkey neighbors; do
    cmp "state/$name" "$ROOT/test/data/state-0.1.0/$name" || fail "$name changed"
done
assert_equal "$(cat state/weft-port) $(grep -c 0x state/port-$RIGHT/guid2lid)" "$LEFT 3" "the owner"

# The order of the starts does not matter, and a dry run finds the right folder too.
weftsm -g $RIGHT --dry-run >plan.txt 2>/dev/null
assert_contains plan.txt 'would change nothing'
start_sm $RIGHT
assert_partitions $RIGHT 'Default:3 green:0'
stop_sms $RIGHT

# OpenSM runs on the right rail meanwhile, and leaves its file at the top.
printf '%s 0x0030 0x0030\n\n' $RIGHT >state/guid2lid
start_sm $RIGHT -x
assert_answer '[48]' 'map(select(.description == "dual").lids[0])' nodes
stop_sms $RIGHT

# A folder with nothing of its owner in it is anyone's, with the LIDs that were put there.
mkdir emptied && cp state/weft-port state/guid2lid emptied
weftsm -g $RIGHT --cache_dir emptied -o -f stdout >/dev/null
assert_equal "$(cat emptied/weft-port) $(grep -c 0x0030 emptied/guid2lid)" "$RIGHT 1" "the new owner"

# The record catches up once the disk has room, and until then status and the metrics say so.
echo 'Default=0x7fff : ALL=full;' >partitions.conf
start_sm $LEFT -F opensm.conf -P partitions.conf
wait_until grep -q ALL=full state/partitions.in-force
prlimit --pid "$PID" --fsize=8:unlimited
echo 'Default=0x7fff : ALL=limited; later=5 : ALL;' >partitions.conf
weftctl reload >/dev/null
assert_answer true 'any(.attention[]; .kind == "state" and (.text | test("in-force")))' status
weftctl metrics >metrics.txt
assert_contains metrics.txt '^weft_unsaved_state_files.* [1-9]'
prlimit --pid "$PID" --fsize=unlimited:unlimited
wait_until answers false 'any(.attention[]; .kind == "state")' status || fail "it stays unsaved"
assert_contains state/partitions.in-force later
stop_sms $LEFT
assert_equal "$(find state -name '*unfinished*')" '' "temporary files"

: >state/partitions.edits
start_sm $LEFT -F opensm.conf
wait_until grep -q '^blue=' state/partitions.edits
stop_sms $LEFT
rm state/orders*
: >state/partitions.edits
assert_fails 'partitions.edits is damaged: it is empty' weftsm -g $LEFT -F opensm.conf -f stdout

# With neither file nor record, the fabric stays as it is.
OSM_CACHE_DIR=$WORK/fresh
assert_fails 'absent.conf: No such file' weftsm -g $LEFT -P absent.conf -f stdout
start_sm $LEFT --m_key 0x77 --metrics-file weft.prom
assert_partitions $LEFT 'Default:1 found-0005:0 found-7ffe:1'
assert_answer true 'any(.attention[]; .kind == "partitions")' status
weftctl metrics >metrics.txt
assert_contains metrics.txt '^weft_sm_concerns.* [1-9]'

# A killed SM leaves no metrics that say that the subnet is up.
wait_until test -s weft.prom
kill -KILL "${pids[$LEFT]}"
wait "${pids[$LEFT]}" 2>/dev/null || true
wait_until test ! -e weft.prom
weftsm -g $LEFT --m_key 0x77 -P fresh/partitions.found --dry-run >plan.txt 2>/dev/null
assert_contains plan.txt 'would change nothing'
