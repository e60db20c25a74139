#!/bin/bash
# auto beside nue, OpenSM's only engine that suits any fabric on one VL. nue can take minutes, so
# it is stopped once it has taken 25 times as long, or 2 s if that is more.
# shellcheck source=test/support/routing_bench.sh
source "$(dirname "$0")/../support/routing_bench.sh"

table "Routing time on ibsim: the longest pause in an SM's SMPs before its first table" \
    Fabric "OpenSM nue, s" "Weft auto, s" Ratio Target Verdict
for fabric in selene-compute fattree:24,3 'fattree:24,3 --cut 2 --shuffle' torus:8,8,8,4 \
    dragonfly:12,6,6 random:256,12,8; do
    start_fabric "$fabric" || continue
    time_routing weftsm "$PATIENCE"
    ours=$ROUTING_SECONDS
    start_fabric "$fabric"
    time_routing opensm "$(calculate "25 * $ours > 2 ? 25 * $ours : 2")" -R nue
    row "$fabric" "$BOUND$ROUTING_SECONDS" "$ours" \
        "$BOUND$(calculate "$ROUTING_SECONDS / $ours" %.1fx)" 20x \
        "$(verdict "$ROUTING_SECONDS >= 20 * $ours")"
done
