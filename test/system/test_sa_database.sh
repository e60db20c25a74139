#!/bin/bash
# Each SM restores the SA database that the other has dumped, and a standby weftsm mirrors OpenSM.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
need opensm saquery
if [ $# = 0 ]; then
    weftsim run fattree:4,2 -- "$ROOT/test/system/${0##*/}" inside
    exit
fi
export WEFT_RUN_DIR=$WORK/run

registries() {
    for type in MCMR SR IIR GIR; do
        SIM_HOST='node00005 HCA-1' saquery -K --smkey 1 $type
    done | sort
}

# run_sm SM NAME OPTION...: with the options in its file, and a state folder of its own.
run_sm() {
    mkdir "$2"
    printf '%s\n' "dump_files_dir $WORK/$2" "${@:3}" >"$2.conf"
    OSM_TMP_DIR=$WORK/$2 OSM_CACHE_DIR=$WORK/$2 start "$2.out" "$1" -F "$WORK/$2.conf" -d2 -f "$WORK/$2.log"
}

assert_same_registries() {
    wait_for_line "$1.log" 'SUBNET UP'
    registries >actual
    diff expected actual >difference || fail "the registries under $1" difference "$1.log"
}

run_sm opensm first 'sa_db_dump TRUE' 'sm_priority 1'
first=$PID
wait_for_line first.log 'SUBNET UP'
SIM_HOST='node00003 HCA-1' sa_client register
registries >expected
assert_contains expected 'a service'
kill -HUP "$first"
wait_for_line first/opensm-sa.dump '^Service Record'

SIM_HOST='node00007 HCA-1' run_sm weftsm heir 'sa_db_dump TRUE' 'log_flags 0x7'
wait_for_line heir.log "copied the master's SA"
stop "$first" KILL || true
assert_same_registries heir
stop "$PID"

run_sm weftsm from-opensm "sa_db_file $WORK/first/opensm-sa.dump"
assert_same_registries from-opensm
stop "$PID"

run_sm opensm from-weft "sa_db_file $WORK/heir/opensm-sa.dump"
assert_same_registries from-weft
