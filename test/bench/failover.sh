#!/bin/bash
# The master is killed while a standby watches it, both with default settings but for the master's
# priority. FAILOVER_SHAPE picks another fabric.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"

shape=${FAILOVER_SHAPE:-fattree:24,3}

# is_standby HOST: as that host's own SM tells it.
is_standby() {
    local lid
    lid=$(SIM_HOST=$1 on_ibsim smpquery -D portinfo 0 2>/dev/null | sed -n 's/^Lid:\.*//p')
    SIM_HOST=$client on_ibsim sminfo "$lid" 2>/dev/null | grep -q STANDBY
}

serves_path() {
    SIM_HOST=$client on_ibsim saquery -t 200 --src-to-dst "$1:$2" 2>/dev/null | grep -q 'dlid'
}

# fail_over SM [OPTION FOR check_wire]
fail_over() {
    ibsim_start "$shape"
    local master standby standby_host lids killed_at up_at path_at
    standby_host=$(ibsim_host "$(grep -c ^Ca fabric.topo)") client=$(ibsim_host 2)
    start_on_ibsim master.out "$1" -p 2 -d2 -e -f "$WORK/$1-master.log"
    master=$PID
    wait_for_line "$1-master.log" 'SUBNET UP'
    # As on another machine, the standby has a cache of its own.
    mkdir "$1-cache"
    OSM_CACHE_DIR=$WORK/$1-cache SIM_HOST=$standby_host SMP_COUNTS=counts \
        start_on_ibsim standby.out "$1" -d2 -e -f "$WORK/$1-standby.log"
    standby=$PID
    wait_until is_standby "$standby_host" || fail "$1 did not stand by" "$1-standby.log"
    check_wire "${@:2}" --save tables >wire.txt || fail "$1 left $shape unsound" wire.txt
    mapfile -t lids < <(awk '/^\[1\]\(/ { print $5 }' wire.topo)

    killed_at=$(now)
    stop "$master" KILL || true
    wait_for_line "$1-standby.log" 'SUBNET UP'
    up_at=$(now)
    wait_until serves_path "${lids[0]}" "${lids[-1]}" || fail "no path" "$1-standby.log"
    path_at=$(now)
    {
        echo "up=$(calculate "($up_at - $killed_at) / 1e6" %.2f)"
        echo "path=$(calculate "($path_at - $killed_at) / 1e6" %.2f)"
        check_wire "${@:2}" --compare tables || fail "$1's standby left $shape unsound"
        echo "blocks=$(smp_count counts lft_sets)"
    } >"$1.txt"
    stop "$standby" || true
}

fail_over opensm --allow-loops
fail_over weftsm
comparison "kill -9 of the master of $shape on ibsim"
figures up && compare_to_limit "Kill to the standby's SUBNET UP, s" "${FIGURES[@]}" 2
figures path && compare_to_limit "Kill to a PathRecord for saquery, s" "${FIGURES[@]}" 2
figures entries_moved && compare_to_limit "Table entries changed" "${FIGURES[@]}" 0
figures blocks && compare "Table blocks written" "${FIGURES[@]}"
