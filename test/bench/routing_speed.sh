#!/bin/bash
# Routing time on ibsim: each engine beside its namesake on about 2,000 hosts, with the bandwidth of
# both from the wire, and auto beside ftree on 11,664. Weft's time includes verifying.
# ROUTING_ENGINES picks among them.
# shellcheck source=test/support/routing_bench.sh
source "$(dirname "$0")/../support/routing_bench.sh"

is_wanted() {
    [[ " ${ROUTING_ENGINES:-$1} " = *" $1 "* ]]
}

# Weft reads a table file as it starts, and OpenSM as it routes: both count.
reading_seconds() {
    local start
    start=$(now)
    weftsm --check-config "$@" >check.out 2>&1 || fail "weftsm refuses $*" check.out
    calculate "($(now) - $start) / 1e6" %.4f
}

# namesakes ENGINE FABRIC [FLAG...]
namesakes() {
    is_wanted "$1" || return 0
    local flags=(-R "$1,no_fallback" "${@:3}") sm times
    for sm in opensm weftsm; do
        start_fabric "$2"
        route_on_wire $sm "${flags[@]}"
    done
    assert_equal "$(value_of engine opensm.txt)" "$1" "OpenSM's engine"
    figures routing_seconds && times=("${FIGURES[@]}")
    [ "$1" != file ] || times[1]=$(calculate "${times[1]} + $(reading_seconds "${flags[@]}")" %.4f)
    figures bandwidth
    row "$1" "$2" "${times[@]}" "$(calculate "${times[0]} / ${times[1]}" %.1fx)" \
        "$(verdict "${times[0]} >= 5 * ${times[1]}")" "${FIGURES[@]}" \
        "$(verdict "${FIGURES[1]} >= 0.99 * ${FIGURES[0]}")"
}

tree=fattree:20,3 torus=torus:6,6,6,10
start_fabric $torus
torus_config 6 6 6 >torus.conf
weftctl route $tree -R ftree --dump_files_dir . >route.out

table "Each engine and its namesake. Time is the longest pause in the SMPs before the first table" \
    Engine Fabric "OpenSM, s" "Weft, s" Ratio "5x" "OpenSM's bandwidth" "Weft's" "Within 1%"
namesakes minhop $tree
namesakes updn $tree
namesakes dnup $tree
namesakes ftree $tree
namesakes file $tree -U "$WORK/opensm-lfts.dump"
namesakes sssp $tree
namesakes dfsssp $tree -Q
namesakes dor $torus
namesakes torus-2QoS $torus -Q --torus_config "$WORK/torus.conf"
namesakes lash random:256,12,8 -Q
namesakes nue torus:8,8,8,4

if is_wanted auto; then
    start_fabric fattree:36,3
    time_routing opensm "$PATIENCE" -R ftree
    theirs=$ROUTING_SECONDS
    start_fabric fattree:36,3
    time_routing weftsm "$PATIENCE"
    comparison "Routing fattree:36,3: OpenSM's ftree, and Weft's auto with its verifier"
    compare "Routing time, s" "$theirs" "$ROUTING_SECONDS" 50
fi
