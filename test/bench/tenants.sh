#!/bin/bash
# 1,000 tenants of 8 hosts each arrive at once, and then the same again. OpenSM is given a new file
# and SIGHUP, and weftsm the command weftctl partition apply. TENANTS_SHAPE picks another fabric.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
export WEFT_RUN_DIR=$WORK/run
need jq

shape=${TENANTS_SHAPE:-fattree:36,3}
base='Default=0x7fff, ipoib : ALL=limited, SELF=full;'

write_tenants() {
    sed -nE 's/^\[[0-9]+\]\(([0-9a-f]+)\).*/0x\1/p' fabric.topo | sed -n 1,8000p |
        jq -Rn '[inputs] as $hosts | {partitions: [range(0; $hosts | length; 8) |
            {name: "t\(. / 8 + 1)", pkey: (. / 8 + 1), full: $hosts[.:. + 8]}]}' >tenants.json
    jq -r '.partitions[] | "\(.name)=\(.pkey), defmember=full : \(.full | join(", "));"' \
        tenants.json >tenants.conf
}

has_key() {
    SIM_HOST=$(ibsim_host 2) on_ibsim smpquery -D pkeys 0 2>/dev/null | grep -q 0x8001
}

# begin SM FLAG...: brings the fabric up.
begin() {
    ibsim_start "$shape"
    write_tenants
    echo "$base" >partitions.conf
    SMP_COUNTS=$1.counts start_on_ibsim "$1.out" "$@" -s 0 -d2 -e -f "$WORK/$1.log" -P partitions.conf
    wait_for_line "$1.log" 'SUBNET UP'
    sleep 1
    ! has_key || fail "the host has the key too early"
}

# step SM NAME COMMAND...
step() {
    local sent began
    sent=$(smp_count "$1.counts" sent) began=$(now)
    "${@:3}" >step.out
    echo "$2_ms=$(calculate "($(now) - $began) / 1000" %.1f)" >>"$1.txt"
    echo "$2_smps=$(($(smp_count "$1.counts" sent) - sent))" >>"$1.txt"
    has_key || fail "$1 did not give the host its key" "$1.log"
}

# reload_opensm N: waits for the end of its Nth sweep.
reload_opensm() {
    kill -HUP "$PID"
    wait_for_line opensm.log 'SUBNET UP' "$1"
}

begin opensm -R ftree -n 128 -A
cat tenants.conf >>partitions.conf
step opensm first reload_opensm 2
step opensm again reload_opensm 3
stop "$PID" KILL || true

begin weftsm
step weftsm first weftctl partition apply tenants.json
step weftsm again weftctl partition apply tenants.json
stop "$PID" KILL || true

comparison "Applying $(wc -l <tenants.conf) tenants of 8 hosts on $shape, on ibsim (opensm -R ftree -n 128 -A)"
figures first_ms && compare_to_limit "Until the SM reports that it is done, ms" "${FIGURES[@]}" 1000
figures first_smps && compare SMPs "${FIGURES[@]}"
figures again_ms && compare "The same file again, ms" "${FIGURES[@]}"
figures again_smps && compare_to_limit "The same file again, SMPs" "${FIGURES[@]}" 0
