#!/bin/bash
# Calibration: OpenSM, osmtest and the diagnostics, none of them ours, must all be content with the
# emulator, and the referee with them. The slow osmtest flows are in test/bench/emulator.sh.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
need opensm osmtest ibnetdiscover
if [ $# = 0 ]; then
    weftsim run --strict --ipv6 --paths 2 fattree:4,2 -- "$ROOT/test/system/${0##*/}" inside
    exit
fi

start opensm.out opensm -f "$WORK/opensm.log" -d2
wait_for_line opensm.log 'SUBNET UP'
weftsim query active
timeout 60 opensm -f "$WORK/second.log" -o >/dev/null || true
assert_contains second.log 'ERR.*bind'
export SIM_HOST='node00005 HCA-1'

for flow in c q 'm -M2'; do
    # shellcheck disable=SC2086
    osmtest -f $flow >osmtest.out 2>&1 || fail "osmtest -f $flow" osmtest.out
done
assert_equal "$(ibnetdiscover | grep -cE '^(Switch|Ca)')" 14 "nodes that ibnetdiscover finds"
assert_equal "$(saquery -N | grep -c 'NodeRecord dump')" 14 "records in an RMPP answer"
assert_equal "$(iblinkinfo -l | grep -c Active)" 32 "Active ports"
sminfo | grep -q SMINFO_MASTER || fail "sminfo"
ibstatus >status
assert_contains status "state:.*4: ACTIVE"
perfquery -x 1 | grep -q PortXmitData || fail "perfquery"
SIM_HOST='' start ibping.out ibping -S
wait_until sh -c 'ibping -c 1 -t 100 1 | grep -q Pong' || fail "ibping" ibping.out

weftsim query start-hosts
weftsim wait joined
weftsim query hosts >counts
assert_equal "$(value_of joins counts) $(value_of paths counts)" "48 16" "joins and paths"
assert_equal "$(value_of refused counts)" 0 "requests that OpenSM refused"
assert_equal "$(saquery --smkey 1 MCMR --mgid ff12:401b:ffff::ffff:ffff | grep -c PortGid)" 8 \
    "members of the broadcast group"
