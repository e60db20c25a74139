#!/bin/bash
# weftsim as a command: its statuses and messages, what it leaves behind, and bad clients.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
need ibstat smpquery
tree=fattree:4,2

status_of() {
    "$@" >/dev/null 2>&1 && echo 0 || echo $?
}

assert_equal "$(status_of weftsim run $tree -- sh -c 'exit 7')" 7 "the command's status"
assert_equal "$(status_of weftsim run $tree -- sh -c 'kill $$')" 143 "the status after a signal"
assert_equal "$(status_of weftsim run $tree -- no-such-program)" 127 "the status of no program"

assert_fails "the nearest is 'generate'" weftsim generat $tree
assert_fails 'the nearest is --shuffle' weftsim generate $tree --shufle
assert_fails 'usage: weftsim run' weftsim run $tree ibstat
assert_fails 'missing.topo' weftsim run missing.topo -- true
assert_fails 'percentage' weftsim run $tree --loss 200 -- true
assert_fails 'SIM_HOST.*nowhere' env SIM_HOST=nowhere weftsim run $tree -- true
assert_fails 'no emulator' weftsim fault heal
assert_fails 'cannot reach' weftsim attach missing.socket -- true
assert_fails 'cannot write' sh -c "weftsim generate $tree >/dev/full"
echo precious >file
assert_fails 'cannot listen' weftsim run $tree --socket file -- true
assert_contains file precious

weftsim generate $tree --shuffle --seed 3 >a.topo
weftsim generate --seed=3 --shuffle $tree | cmp - a.topo
! weftsim generate $tree --shuffle --seed 4 | cmp -s - a.topo || fail "the seed has no effect"

# Neither files nor processes outlive a run, and an SM never sees the real cache.
mkdir temporary
# shellcheck disable=SC2016
OSM_CACHE_DIR='' WEFT_RUN_DIR='' TMPDIR=$WORK/temporary weftsim run a.topo -- \
    sh -c 'touch "$OSM_CACHE_DIR/guid2lid" "$WEFT_RUN_DIR/socket"; ls temporary/* >cache
        sleep 1000 & echo $! >orphan'
assert_equal "$(xargs <cache)" "guid2lid socket" "the private folder"
assert_equal "$(ls temporary)" "" "files left behind"
! kill -0 "$(<orphan)" 2>/dev/null || fail "a process was left behind"

# Installed, and under a path that LD_PRELOAD cannot hold.
mkdir -p "my prefix/bin" "my prefix/lib"
cp "$BUILD/bin/weftsim" "my prefix/bin"
assert_fails 'cannot open.*libweftsim.so' "my prefix/bin/weftsim" run $tree -- true
cp -r "$BUILD/lib/weft" "my prefix/lib"
assert_equal "$("my prefix/bin/weftsim" run $tree -- ibstat -l)" weft0 "the installed program"

# A Set that hardware refuses is a finding, which only --strict turns into a failure.
illegal='ibportstate -D 0 1 active >/dev/null 2>&1; true'
weftsim run --referee $tree -- sh -c "$illegal" 2>findings
assert_contains findings 'PortInfo'
assert_fails 'findings of the referee' weftsim run --strict $tree -- sh -c "$illegal"

start emulator.out weftsim run $tree --socket socket -- sleep 1000
emulator=$PID
wait_until weftsim query --socket socket counters >/dev/null 2>&1
assert_equal "$(stat -c %a socket)" 600 "the socket's mode"
assert_fails 'cannot listen' weftsim run $tree --socket socket -- true
assert_fails 'nearest is .cut' weftsim fault --socket socket cutt 'leaf001[1]'
assert_fails 'nowhere' weftsim fault --socket socket reboot nowhere
assert_fails 'SIM_HOST' env SIM_HOST=nowhere weftsim attach socket -- true
assert_equal "$(status_of weftsim wait --socket socket --timeout 0 up)" 1 "waiting in vain"

cat >inside.sh <<'END'
set -eu
SIM_HOST='node00002 HCA-1' smpquery -D nodedesc 0 >description
SIM_HOST=leaf002 smpquery -D nodedesc 0 >>description

# Hundreds of programs hold a device at once, and then die with their files open.
mkfifo ready
exec 8<>ready
holders=()
for _ in {1..200}; do
    (exec 3</dev/infiniband/umad0 && echo >&8 && kill -STOP $BASHPID) &
    holders+=($!)
done
(exec 3</dev/infiniband/issm0 && echo >&8 && kill -STOP $BASHPID) &
holders+=($!)
for _ in {0..200}; do read -rt 60 -u 8; done
mad_load smp 1000000000 64 &
holders+=($!)
smpquery -D portinfo 0 >with_sm
kill -KILL "${holders[@]}"
wait
smpquery -D portinfo 0 >without_sm

weftsim fault cut 'node00001 HCA-1[1]'
ibstat >cut
END
weftsim attach socket -- bash inside.sh 2>inside.err || fail "the attached script failed" inside.err
assert_contains description '\.node00002 HCA-1$'
assert_contains description '\.leaf002$'
assert_contains with_sm 'IsSM$'
assert_lacks without_sm 'IsSM$'
assert_contains cut 'State: Down'

stop $emulator || assert_equal $? 143 "the status after SIGTERM"
[ ! -e socket ] || fail "the socket was left behind"
assert_equal "$(<emulator.out)" "" "the emulator's output"
