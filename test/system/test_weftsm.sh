#!/bin/bash
# weftsm as a process: exit statuses, messages, signals, the log and the files that it writes.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
need jq

weftsm --simulate fattree:4,3 -o --threads 3 --dump-json fabric.json >out.txt
assert_contains out.txt 'SUBNET UP: 20 switches, 16 adapters.*48 of 48 links Active.*\(discover [0-9.]+, .*route '
assert_equal "$(jq -c '[.format, (.nodes | length)]' fabric.json)" '[1,36]' "the dump"

assert_fails 'nonsense' weftsm --nonsense
assert_fails 'missing.conf' weftsm -F missing.conf
assert_fails 'cannot open the log' weftsm --simulate fattree:4,2 -o -f missing/sm.log
assert_fails 'cannot write' weftsm --simulate fattree:4,2 -o --dump-json missing/fabric.json >/dev/null
echo 'Switch 4 "cut short' >bad.topo
assert_fails 'bad.topo' weftsm --simulate bad.topo -o -f bad.log
assert_contains bad.log 'error: .*bad.topo'
assert_equal "$(wc -l <stderr.txt)" 1 "lines on stderr"
assert_fails 'bad.topo' weftsm --simulate bad.topo -B -f bad.log

# With no link, -o fails and says why.
assert_fails 'did not come up.*no link' weftsim run fattree:4,2 -- \
    sh -c 'weftsim fault cut leaf001[1] && exec weftsm -o -f stdout' >/dev/null

# A slow first sweep shows progress, and either signal ends it cleanly.
for signal in TERM INT; do
    # shellcheck disable=SC2016
    start run.txt weftsim run fattree:8,3 --service-time 100ms -- \
        sh -c 'echo $$ >sm.pid; exec env --default-signal weftsm -t 5000 -e -f slow.log'
    if [ $signal = TERM ]; then
        wait_for_line slow.log 'first sweep, phase discover: [0-9]+ nodes found'
    else
        wait_for_line slow.log 'Weft .* on '
    fi
    kill -s $signal "$(cat sm.pid)"
    wait "$PID" || fail "SIG$signal gave a failure" run.txt slow.log
    assert_contains slow.log 'stopped$'
    rm slow.log
done

# In the background: the pid file, log rotation, and a full sweep on SIGHUP.
weftsm --simulate fattree:4,2 -B --pidfile sm.pid -f sm.log --control control.sock >/dev/null
daemon=$(cat sm.pid)
trap 'kill "$daemon" 2>/dev/null; clean_up' EXIT
wait_for_line sm.log 'SUBNET UP'
mv sm.log sm.log.1
kill -USR1 "$daemon"
wait_until test -e sm.log || fail "the log was not opened again"
kill -HUP "$daemon"
wait_for_line sm.log 'SUBNET UP.* 0 Sets'
kill "$daemon"
wait_for_line sm.log 'stopped$'
[ ! -e sm.pid ] || fail "the pid file is still there"
trap clean_up EXIT
