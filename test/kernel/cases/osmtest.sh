#!/bin/bash
# OpenSM's own test client, through the kernel's MAD layer and its RMPP.
# shellcheck source=test/kernel/guest.sh
source "$(dirname "$0")/../guest.sh"
boot fattree:4,2 1 5
start_sm 0
await_subnet 0
for flow in c v q 'm -M1' 'm -M2'; do
    guest "cd /tmp && osmtest -g $(port_guid 1) -t 1000 -f $flow" >osmtest.out ||
        fail "osmtest -f $flow" osmtest.out
    assert_contains osmtest.out 'TEST .* PASS'
done
