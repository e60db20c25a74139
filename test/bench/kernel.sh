#!/bin/bash
# Packets that a ping over Linux's own IPoIB loses in each disturbance, under each SM.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
env -u MAKEFLAGS -u MAKELEVEL make -C "$ROOT" kernel-guest >make.out 2>&1 || fail "no guest" make.out

for sm in opensm weftsm; do
    SM=$sm "$ROOT/test/kernel/cases/disturbances.sh" >$sm.txt
done
table "Pings lost on fattree:4,2, of 50 a second" Disturbance OpenSM Weft
while read -r key title; do
    figures "$key"
    row "$title" "${FIGURES[@]}"
done <<END
cut_cable The cable that carries them is cut
drain_and_cut That cable is drained, and then cut
restart The SM is stopped and started
failover The master is killed, and a standby takes over
change_mtu The group's MTU goes from 2048 to 4096
END
