#!/bin/bash
# osmtest, OpenSM's own test client, against weftsm. With no argument it runs the quick flows;
# test/bench/osmtest.sh names the slow ones too.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
need osmtest
if [ "${1:-}" != inside ]; then
    weftsim run --strict --check-loops fattree:4,2 -- "$ROOT/test/system/${0##*/}" inside "$@"
    exit
fi
shift
[ $# != 0 ] || set -- c v q 'm -M1' 'm -M2'

start weftsm.out weftsm -f "$WORK/weftsm.log" --control "$WORK/control"
wait_for_line weftsm.log 'SUBNET UP'
for flow; do
    # shellcheck disable=SC2086
    SIM_HOST='node00005 HCA-1' osmtest -f $flow >osmtest.out 2>&1 || fail "osmtest -f $flow" osmtest.out
    assert_contains osmtest.out 'TEST .* PASS'
done
stop "$PID"
