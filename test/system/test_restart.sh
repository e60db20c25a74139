#!/bin/bash
# Weft takes the place of OpenSM on a live fabric, and OpenSM that of Weft.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
# shellcheck source=test/support/peers.sh
source "$ROOT/test/support/peers.sh"
need dump_fts ibnetdiscover

# Each line is a switch, a host's LID and its exit.
host_routes() {
    dump_fts | awk '/^Unicast/ { name = $NF } /Channel Adapter/ { print name, $1, $2 }' | sort
}

lids() {
    ibnetdiscover -p | awk '{ print $2, $4 }' | sort -u
}

# run_once PROGRAM [FLAG...]: all share one state folder.
run_once() {
    "$@" -o -e -f "$WORK/once.log" >/dev/null || fail "$*" once.log
    assert_contains once.log 'SUBNET UP'
}

# after_opensm ENGINE
after_opensm() {
    printf 'Default=0x7fff, ipoib: ALL=full;\nb=0x20: ALL=full;\na=0x10: ALL=full;\n' >partitions
    run_once opensm -R "$1" -P partitions
    host_routes >routes.txt
    { lids && smpquery pkeys 5; } >ports.txt
    local bounces
    bounces=$(weftsim_count link_bounces)
    start_sm weft 1 weftsm -P partitions
    wait_for_line weft.log 'SUBNET UP'
    weftsim query up
    host_routes | diff routes.txt - || fail "routes between hosts changed" weft.log
    { lids && smpquery pkeys 5; } | diff ports.txt - || fail "LIDs or P_Keys changed"
    assert_equal "$(weftsim_count link_bounces)" "$bounces" "links that were bounced"
}

poor_balance_waits_for_an_order() {
    run_once opensm
    host_routes >routes.txt
    start_sm weft 1 weftsm --link_hold_down 1
    wait_for_line weft.log 'weftctl rebalance'
    weftctl --control weft.sock status >status.txt || true
    assert_contains status.txt 'weftctl rebalance'
    host_routes | diff routes.txt - || fail "routes between hosts changed" weft.log

    weftsim fault cut 'leaf002[5]'
    wait_for_line weft.log 'in order after'
    weftsim wait up
    local all moved
    all=$(wc -l <routes.txt) moved=$(host_routes | comm -13 routes.txt - | wc -l)
    ((moved > 0 && moved * 10 < all)) || fail "a cut moved $moved of $all entries" weft.log

    weftctl --control weft.sock rebalance >/dev/null
    moved=$(host_routes | comm -13 routes.txt - | wc -l)
    ((moved * 10 > all)) || fail "a rebalance moved only $moved of $all entries" weft.log
    weftctl --control weft.sock status >status.txt || true
    assert_lacks status.txt 'weftctl rebalance'
    weftsim query up
}

unsafe_tables_are_mended() {
    run_once opensm
    assert_fails . weftsim query up
    lids >lids.txt
    run_once weftsm
    assert_contains once.log 'credit loop'
    weftsim query up
    lids | diff lids.txt - || fail "LIDs changed"
}

# files_pass FROM TO: the second SM has only the first one's files to go by.
files_pass() {
    printf 'm_key 0x1234\nm_key_protection_level 2\n' >key.conf
    SIM_HOST='node00009 HCA-1' run_once "$1" -F key.conf
    [ -s neighbors ] || fail "$1 wrote no neighbors"
    grep . guid2lid | sort >lids.txt
    weftsim fault lid 'node00004 HCA-1' 0
    weftsim fault reboot leaf002
    run_once "$2"
    assert_lacks once.log 'damaged|ERR '
    weftsim query active
    lids >shown.txt
    awk '{ print $2 }' lids.txt | xargs printf '%d\n' | paste - <(cut -d' ' -f1 lids.txt) |
        tr '\t' ' ' | sort -u | diff - shown.txt || fail "$2 did not give out the LIDs on record"
}

if [ $# = 0 ]; then
    script=$ROOT/test/system/${0##*/}
    side_by_side "$script" fattree:4,3 after_opensm\ {minhop,updn,ftree} \
        'files_pass opensm weftsm' 'files_pass weftsm opensm'
    side_by_side "$script" fattree:8,3 poor_balance_waits_for_an_order
    side_by_side "$script" torus:5,5,1,1 unsafe_tables_are_mended
else
    "$@"
fi
