#!/bin/bash
# Cold starts of Selene on devices that take 1 ms over each SMP: with no loss, with 2% of all packets
# lost, and with switches that queue the SMPs that they pass on. LOSS_FABRIC picks another fabric.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"

fabric=${LOSS_FABRIC:-$SHARED/fabrics/selene-compute.topo}
[ -n "${LOSS_FABRIC:-}" ] || [ -f "$fabric" ] || skip "there is no $fabric"

# FAULT RESULT, inside the emulator.
if [ $# = 2 ]; then
    weftsim fault "$1"
    began=$(counter now_ms)
    start sm.out weftsm -f "$WORK/sm.log"
    until grep -qs 'SUBNET UP' sm.log && weftsim query active 2>/dev/null; do
        ((SECONDS < 60)) || fail "the subnet did not come up" sm.log
        sleep 0.05
    done
    echo "seconds=$(calculate "($(counter now_ms) - $began) / 1000" %.2f)" >"$2"
    weftsim query counters >>"$2"
    weftsim query up || fail "the subnet is unsound" sm.log
    [ -z "${KEEP_LOG:-}" ] || cp sm.log "$KEEP_LOG.${1%% *}"
    exit
fi

# bring_up TITLE FAULT [LARGEST RATIO]
bring_up() {
    weftsim run --strict --service-time 1ms "$fabric" -- "$ROOT/test/bench/${0##*/}" "$2" "$WORK/result"
    local seconds target=(- -)
    seconds=$(value_of seconds result)
    clean=${clean:-$seconds}
    [ $# = 2 ] || target=("at most $3x" "$(verdict "$seconds <= $3 * $clean")")
    row "$1" "$seconds" $(($(value_of gets result) + $(value_of sets result))) \
        $(($(value_of lost result) + $(value_of vl15_dropped result))) \
        "$(calculate "$seconds / $clean" %.1fx)" "${target[@]}"
}

table "Cold start of ${fabric##*/} with 1 ms devices" Fabric Seconds SMPs "Packets lost" Ratio Target Verdict
bring_up "Loses nothing" heal
bring_up "Loses 2% of all packets" 'loss all 2' 3
bring_up "Passes an SMP on in 10 us, and queues 16" 'transit all 10us 16'
