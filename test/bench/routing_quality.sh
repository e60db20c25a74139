#!/bin/bash
# The bandwidth and worst load of each SM's tables, read back from the switches. OpenSM's sssp
# stands for dfsssp, which has the same tables but takes far longer. The goal is OpenSM's best
# bandwidth on a tree, and its best on one VL elsewhere; on the torus it is twice that. It comes
# from earlier runs of all its engines, some of which take minutes, and repeats to about 1%. So it is
# met if Weft is within 1% of it and no worse than any unstarred figure of this run.
# shellcheck source=test/support/routing_bench.sh
source "$(dirname "$0")/../support/routing_bench.sh"

# Sets $CELL to the bandwidth, starred if traffic between hosts has a credit loop.
judge() {
    start_fabric "$fabric"
    route_on_wire "$@"
    CELL=$(value_of bandwidth "$1.txt")
    [ "$(value_of credit_loop "$1.txt")" != hosts ] || CELL+=' \*'
    gbps+=("$(value_of bandwidth_gbps "$1.txt")")
}

# compare_on FABRIC GOAL ENGINE: that is OpenSM's engine for such a fabric, or - to save the time.
compare_on() {
    local fabric=$1 cells=() gbps=() engine load best=0
    start_fabric "$fabric" || return 0
    for engine in minhop "$3" sssp; do
        CELL=-
        [ "$engine" = - ] || judge opensm -R "$engine"
        cells+=("$CELL")
        [[ $CELL = *[-*] ]] || best=$(calculate "$CELL > $best ? $CELL : $best")
    done
    judge weftsm
    [ "$(value_of credit_loop weftsm.txt)" = none ] || fail "a credit loop on $1" weftsm.txt
    load=("$(value_of worst_load opensm.txt)" "$(value_of worst_load weftsm.txt)")
    row "$1" "${cells[0]}" "${cells[1]}$([ "$3" = - ] || echo " ($3)")" "${cells[2]}" "$CELL" "$2" \
        "$(verdict "$CELL >= 0.99 * $2 && $CELL >= $best")" "${load[@]}"
    [ "$1" != plafrim ] || row "plafrim, in Gb/s with rates counted" "${gbps[@]}" "the best here" \
        "$(verdict "${gbps[3]} >= $(printf '%s\n' "${gbps[@]:0:3}" | sort -g | tail -n 1)")" - -
}

table "Bandwidth from the tables on the wire; a star marks a credit loop among hosts on one VL" \
    Fabric "OpenSM minhop" "OpenSM, other" "OpenSM sssp" Weft "Goal, to 1%" Verdict \
    "sssp's worst load" "Weft's worst load"
compare_on plafrim 0.319 ftree,updn
compare_on fdr-8sw 0.419 ftree,updn
compare_on avakas 0.698 ftree,updn
compare_on ndr-dgx 0.601 ftree,updn
compare_on selene-compute 0.465 -
compare_on fattree:24,3 0.512 ftree
compare_on 'fattree:24,3 --cut 2 --shuffle' 0.434 -
compare_on torus:8,8,8,4 0.060 nue
compare_on dragonfly:12,6,6 0.364 -
compare_on random:256,12,8 0.304 nue
