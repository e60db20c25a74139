#!/bin/bash
# The control socket, opened to one group for reading and to another for orders.
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"
need setpriv
setpriv --reuid 60000 --regid 60000 --clear-groups true 2>/dev/null || skip "it takes root to be another user"

READERS=60001 OPERATORS=60002
chmod 755 "$WORK"
cp "$BUILD/bin/weftctl" .

# assert_as GROUP CODE COMMAND...: run by a user whose supplementary group that is.
assert_as() {
    setpriv --reuid 60000 --regid 60000 --groups "$1" ./weftctl --json "${@:3}" >answer.json 2>/dev/null || true
    assert_equal "$(jq -r '.code? // "ok"' answer.json)" "$2" "weftctl ${*:3} in group $1"
}

start sm.log weftsm --simulate fattree:4,2
wait_for_line sm.log 'SUBNET UP'
assert_as $OPERATORS permission-denied --control run/*.sock status
stop "$PID"

start sm.log weftsm --simulate fattree:4,2 --control_read_group $READERS --control_order_group $OPERATORS
wait_for_line sm.log 'SUBNET UP'
assert_as 60003 permission-denied status
for query in status nodes threads priority log-level 'errors --now' 'partition list'; do
    # shellcheck disable=SC2086
    assert_as $READERS ok $query
done
for order in sweep reload rebalance 'drain leaf002:3' 'undrain leaf002:3' 'threads 2' 'priority 3' \
    'log-level info' 'errors --reset' 'partition create x' 'partition reset --force'; do
    # shellcheck disable=SC2086
    assert_as $READERS permission-denied $order
    # shellcheck disable=SC2086
    assert_as $OPERATORS ok $order
done
assert_as $READERS permission-denied handover
stop "$PID"

weftsm --check-config --control_read_group root --control_order_group no-such-group >/dev/null 2>warnings.txt
assert_equal "$(<warnings.txt)" "weftsm: warning: this host has no group 'no-such-group'" "the check"
