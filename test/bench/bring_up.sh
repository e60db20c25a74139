#!/bin/bash
# Real clusters and every generated shape, whole and with cables cut, brought up on ibsim by each
# SM with its default settings, and judged from the wire. BRING_UP_SHAPES picks other shapes.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"

read -ra shapes <<<"${BRING_UP_SHAPES:-fattree:36,2 fattree:16,3 fattree:8,4 torus:6,6,6,2 \
dragonfly:8,4,4 hyperx:8,8,8 random:128,8,8}"
status=0

# Runs one SM, and prints its time and what the wire shows. False if the fabric is unsound.
bring_up() {
    local code=0
    ibsim_start "${@:2}"
    measure "$1" "$1" -o -e -f "$WORK/$1.log"
    check_wire >wire.txt || code=1
    awk -F= '$1 == "seconds" { seconds = $2 }
        $1 ~ /^(inactive_ports|bad_lids|unreachable)$/ && $2 { faults = faults ", " $0 }
        $1 == "credit_loop" && $2 != "none" { faults = faults ", credit loop (" $2 ")" }
        END { print seconds " | " (faults ? substr(faults, 3) : "sound") }' "$1.txt" wire.txt \
        >"$1.cells"
    return $code
}

bring_up_both() {
    local result=met
    bring_up opensm "$@" || true
    bring_up weftsm "$@" || result='**missed**' status=1
    row "${*##*/}" "$(value_of switches wire.txt)" "$(value_of hosts wire.txt)" \
        "$(<opensm.cells)" "$(<weftsm.cells)" "$result"
}

table "Bring-up on ibsim; sound is all Active, all LIDs reachable, no credit loop on one VL" \
    Fabric Switches Hosts "OpenSM, s" "OpenSM's fabric" "Weft, s" "Weft's fabric" Verdict
for file in "$SHARED"/fabrics/*; do
    [ ! -f "$file" ] || bring_up_both "$file"
done
for shape in "${shapes[@]}"; do
    bring_up_both "$shape"
    bring_up_both "$shape" --cut 5 --shuffle
done
exit $status
