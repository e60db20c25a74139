#!/bin/bash
# The dry run's verdict on a fabric that OpenSM brought up, held against what a real run then does.
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"
# shellcheck source=test/support/peers.sh
source "$ROOT/test/support/peers.sh"
need ibnetdiscover ibtracert

# assert_verdict VERDICT 'MEMBER=COUNT...' FLAG...: the members that are not named must count 0.
assert_verdict() {
    weftsm --dry-run --json -f log.txt "${@:3}" >verdict.json || fail "the dry run" log.txt
    assert_equal "$(jq -r '[.verdict, (to_entries[] | select(.value.count? > 0) |
        "\(.key)=\(.value.count)")] | join(" ")' verdict.json)" "$1${2:+ $2}" "the verdict on ${*:3}"
    assert_lacks log.txt 'MASTER|SUBNET UP'
}

run_opensm() {
    opensm -o -f "$WORK/opensm.log" "$@" >/dev/null
}

what_would_be_lost() {
    printf 'Default=0x7fff, ipoib : ALL=full;\nred=0x10 : ALL_CAS=full;\n' >both
    head -n 1 both >default
    assert_verdict safe '' -P both
    run_opensm -R ftree -P both
    local sets
    sets=$(weftsim_count sets)
    assert_verdict safe '' -P both
    assert_verdict disruptive keys_removed=8 -P default
    assert_verdict disruptive keys_removed=8 -P <(sed 's/ALL_CAS=full/ALL_CAS=limited/' both)
    assert_verdict review keys_added=8 -P <(cat both && echo 'blue=0x20 : ALL_CAS;')
    assert_verdict safe '' -P <(sed 's/0x10/0x10, indx0/' both)
    assert_verdict disruptive gids_changed=14 -P both --subnet_prefix 0xfe80000000000001
    assert_verdict review m_keys_changed=14 -P both --m_key 0x77
    assert_lacks verdict.json 77
    assert_verdict disruptive links_bounced=16 -P both --max_neighbor_mtu 4
    assert_verdict disruptive links_bounced=8 -P both --max_op_vls_ca 1

    weftsm --dry-run -P both --max_op_vls_ca 1 >plan.txt 2>/dev/null
    assert_contains <(head -n 1 plan.txt) '^Verdict: DISRUPTIVE'
    assert_contains plan.txt '4 VLs -> 1'
    assert_lacks plan.txt 'Active -> Down'
    weftsm --dry-run --details -P both --max_op_vls_ca 1 >plan.txt 2>/dev/null
    assert_equal "$(grep -c 'OperVLs 3 -> 1' plan.txt)" 16 "the ports in the details"
    assert_equal "$(weftsim_count sets)" "$sets" "the Sets after the dry runs"

    sets=$(weftsim_count active_link_bounces)
    weftsm -o -P both --max_op_vls_ca 1 -f sm.log >/dev/null
    assert_equal $(($(weftsim_count active_link_bounces) - sets)) 8 "the links that did bounce"
    assert_verdict no-change '' -P both --max_op_vls_ca 1
    weftsim fault quirk 'node00008 HCA-1' silent
    assert_verdict review ports_left_out=1 -P both -t 10
}

lids() {
    ibnetdiscover -p | awk '{ print $4, $2 }' | sort -u
}

# A line for each pair of hosts, with the switches between them.
paths() {
    local hosts from to
    hosts=$(ibnetdiscover -p | awk '$1 == "CA" { print $4, $2 }' | sort | cut -d' ' -f2)
    for from in $hosts; do
        for to in $hosts; do
            ((from == to)) || ibtracert "$from" "$to" | grep -o '"[^"]*"' | xargs
        done
    done
}

what_would_move() {
    run_opensm -R ftree
    weftsim fault cut 'leaf001[3]'
    # Half of the 24 routes to and from its two hosts are broken, so they cannot be disturbed.
    assert_verdict safe ''
    assert_equal "$(jq '.routes_moved.of' verdict.json)" 44 "the routes that work"
    weftsim fault restore 'leaf001[3]'
    run_opensm -R minhop --scatter-ports 3

    lids >lids.txt
    paths >paths.txt
    weftsm --dry-run --json -r >verdict.json 2>/dev/null
    weftsm -o -r -f sm.log >/dev/null
    assert_equal "$(jq -r '"\(.lids_changed.count) \(.routes_moved.count)"' verdict.json)" \
        "$(lids | grep -cvxFf lids.txt) $(paths | grep -cvxFf paths.txt)" "the LIDs and routes that moved"
}

adaptive_routing() {
    run_opensm -R ftree
    weftsim fault quirk all adaptive-routing
    weftsim fault quirk leaf003 stays-adaptive
    printf 'routing_engine ar_ftree\nsharp_enabled 2\n' >nvidia.conf
    assert_verdict review features_lost=1
    weftsm --dry-run -F nvidia.conf >plan.txt 2>/dev/null
    assert_contains plan.txt 'Features that would be lost +3$'
    assert_contains plan.txt 'adaptive routing, which is on at 6 switches'
    assert_contains plan.txt 'nvidia.conf:2: sharp_enabled'

    start sm.log weftsm -f stdout
    wait_for_line sm.log 'SUBNET UP'
    weftctl status >status.txt || true
    assert_contains status.txt 'adaptive routing is still on at 1 switch.*leaf003'
    assert_answer 'not ruled out, since adaptive routing is on' .routing.credit_loop status
    weftsim fault reboot leaf003
    wait_until answers null .routing.credit_loop status || fail "it is still adaptive" sm.log
    weftsim wait up
}

virtual_ports() {
    printf 'Default=0x7fff : ALL=full;\nvm=0x10 : 0x77=full;\n' >both
    weftsim fault vport 'node00003 HCA-1' add 0x77
    weftsm -o -P both --virt_enabled 2 -f sm.log >/dev/null
    assert_verdict no-change '' -P both --virt_enabled 2
    assert_verdict disruptive keys_removed=1 -P <(head -n 1 both) --virt_enabled 2
    assert_contains verdict.json 'virtual port 1 of .*node00003'
    assert_verdict disruptive 'keys_removed=1 features_lost=1' -P both
}

planes() {
    weftsim fault quirk dual planes
    assert_fails 'fabric has planes' weftsm --dry-run
    assert_fails 'fabric has planes' weftsm -o -f sm.log
    SIM_HOST=dual assert_fails 'share one GUID.*planes' weftsm -o -f sm.log
    assert_equal "$(weftsim_count sets)" 0 "the Sets"
}

if [ $# != 0 ]; then
    "$@"
    exit
fi
script=$ROOT/test/system/${0##*/}
assert_fails 'goes with --dry-run' weftsm --simulate fattree:2,2 --json
side_by_side "$script" fattree:4,2 what_would_be_lost what_would_move adaptive_routing virtual_ports
printf '%s\n' 'Switch 4 "leaf"' '[1] "sm"[1] # 4xXDR' '[2] "dual"[1]' '[3] "dual"[2]' \
    'Hca 1 "sm"' '[1] "leaf"[1]' 'Hca 2 "dual"' '[1](a1) "leaf"[2]' '[2](a2) "leaf"[3]' >xdr.net
side_by_side "$script" xdr.net planes
assert_fails 'share the GUID.*planes' weftctl nodes <(sed s/a2/a1/ xdr.net)
