#!/bin/bash
# One cable between a leaf and a spine is cut under each SM with its default settings. SMPs and the
# last table write are seen from outside the SM. CUT_CABLE_SHAPE picks another fabric.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"

shape=${CUT_CABLE_SHAPE:-fattree:36,3}

is_quiet() {
    (($(now) - $(smp_count counts last_sent) > 1000000))
}

wait_for_quiet() {
    PATIENCE=120 wait_until is_quiet || fail "the SM never paused for a second"
}

# has_risen COUNT FROM
has_risen() {
    (($(smp_count counts "$1") > $2))
}

# repair SM [OPTION FOR check_wire]
repair() {
    ibsim_start "$shape"
    SMP_COUNTS=counts start_on_ibsim "$1.out" "$1" -d2 -e -f "$WORK/$1.log"
    local sm=$PID cable sent lft_sets cut_at
    wait_for_line "$1.log" 'SUBNET UP'
    check_wire "${@:2}" --save tables >wire.txt || fail "$1 left $shape unsound" wire.txt
    # Cut just after a periodic sweep, so that the next one is not counted as part of the repair.
    PATIENCE=15 wait_until has_risen sent $(($(smp_count counts sent) + $(grep -c ^Switch fabric.topo) / 2)) || true
    wait_for_quiet

    # The last uplink of the last leaf.
    cable=$(awk '/^Switch.*"leaf/ { cable = $3 "[" $2 "]" } END { print cable }' fabric.topo)
    sent=$(smp_count counts sent) lft_sets=$(smp_count counts lft_sets) cut_at=$(now)
    ibsim_command "Unlink $cable"
    # Reading the counts takes CPU time from the SM, so leave it alone at first.
    sleep 1
    wait_until has_risen lft_sets "$lft_sets" || fail "$1 wrote no table" "$1.log"
    wait_for_quiet
    {
        echo "milliseconds=$(calculate "($(smp_count counts last_lft_set) - $cut_at) / 1000" %.1f)"
        echo "smps=$(($(smp_count counts sent) - sent))"
        echo "blocks=$(($(smp_count counts lft_sets) - lft_sets))"
    } >"$1.txt"
    stop "$sm" || true
    check_wire "${@:2}" --compare tables >>"$1.txt" || fail "$1 did not repair $shape" "$1.txt"
}

repair opensm --allow-loops
repair weftsm
comparison "One cut cable in $shape on ibsim"
figures milliseconds && compare "Cut to the last table write, ms" "${FIGURES[@]}" 200
figures smps && compare "SMPs until the SM is quiet" "${FIGURES[@]}" 200
figures blocks && compare "Table blocks written" "${FIGURES[@]}"
figures entries_moved && compare "Table entries moved" "${FIGURES[@]}"
