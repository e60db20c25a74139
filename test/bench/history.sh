#!/bin/bash
# The questions of a night on call, at 11,664 hosts with the month of history that
# test/tools/fill_history.c describes; and what recording costs a repair and a path.
# HISTORY_FOLDER names a folder with such a history, to copy it from.
shape=fattree:36,3
[ -n "${ON_EMULATOR:-}" ] || ON_EMULATOR=1 exec "${BUILD:-build}/bin/weftsim" run $shape -- bash "$0"
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
need jq

# ask WORD...: a row with the median of five runs.
ask() {
    local began times=()
    for _ in 1 2 3 4 5; do
        began=$(now)
        weftctl "$@" >answer.txt || [ "$*" = 'status --check' ] || fail "weftctl $*"
        times+=($(($(now) - began)))
    done
    row "\`weftctl $*\`" "$(calculate "$(median "${times[@]}") / 1000" %.0f)" \
        "$(wc -l <answer.txt)" "$(verdict "$(median "${times[@]}") < 100000")"
}

# order WORD...: the same for one run.
order() {
    local began took
    began=$(now)
    weftctl "$@" >answer.txt || fail "weftctl $*"
    took=$(($(now) - began))
    row "\`weftctl $*\`" "$(calculate "$took / 1000" %.0f)" 1 "$(verdict "$took < 100000")"
}

start_sm() {
    rm -f sm.log
    start sm.out weftsm -f sm.log "$@"
    daemon=$PID
    wait_for_line sm.log 'SUBNET UP'
    weftctl sweep >/dev/null
}

# disturb NAME: cuts cables and asks for paths. Each run starts from the same cables and routes.
disturb() {
    local leaf repairs=()
    weftctl rebalance --force >/dev/null
    SIM_HOST='node00002 HCA-1' start paths.txt sa_client paths 600 1 13284
    for leaf in {101..421..40}; do
        weftsim fault cut "leaf${leaf}[20]"
        sleep 0.7
        weftsim wait repaired
        repairs+=("$(weftsim query repaired | value_of repair_ms -)")
    done
    stop "$PID" || true
    row "$1" "$(median "${repairs[@]}")" "$(largest "${repairs[@]}")" \
        "$(value_of mean_wait_ms paths.txt)" "$(value_of worst_wait_ms paths.txt)"
    weftsim fault heal
    weftctl sweep >/dev/null
}

if [ -n "${HISTORY_FOLDER:-}" ]; then cp "$HISTORY_FOLDER"/weft-*.db .; else fill_history $shape . 30; fi
sync weft-*.db
sizes=$(du -m weft-{events,counters}.db | awk '{ printf "%s%s of %s MB", (NR > 1 ? " and " : ""), $2, $1 }')
start_sm
weftctl errors --now >/dev/null
weftsim fault kill leaf300
weftsim fault count 'node00002 HCA-1' PortXmitWait 900000
weftctl sweep >/dev/null
weftctl errors --now >/dev/null
[ "$(weftctl --json events --kind switch-down --since 31d | wc -l)" -gt 30 ] || fail "no month of history"

table "On call in $shape on weftsim, with $sizes" Command 'Time, ms' 'Lines of answer' 'Under 100 ms'
ask status --check
ask events
ask events --since 20d --until 19d
ask events --since 30d --kind switch-down
ask --json events --since 30d --kind switch-down
ask events --since 30d --node node07000
ask events --since 30d --node leaf100
ask events --since 30d --node 'node[07001-07512]'
ask errors --since 1h
ask errors --since 30d
ask errors --since 15d --until 5d
ask errors leaf001:1 --since 30d
ask errors node07000 --since 30d
ask errors 'node[07001-07512]' --since 30d
ask why node07000
ask why node05390
ask why 'node[07001-07064]'
ask links --node 'node[07001-07512]'
ask path node00002 node11664
ask congestion
ask congestion --at 20d
order port disable node07000
order port enable node07000
order port disable leaf100:20
order drain core100
weftctl undrain core100 >/dev/null
weftctl port enable leaf100:20 >/dev/null
weftsim fault heal
weftctl sweep >/dev/null
began=$(now)
weftctl metrics --links >metrics.txt
printf '\nThe metrics of all links take %s MB and %s ms.\n' "$(du -m metrics.txt | cut -f1)" $((($(now) - began) / 1000))
stop "$daemon"

table "Nine cuts, with all counters read every second" History 'Median repair, ms' 'Worst repair, ms' \
    'Mean wait for a path, ms' 'Worst wait, ms'
start_sm --perfmgr --perfmgr_sweep_time_s 1 --history_days 0
disturb Off
stop "$daemon"
start_sm --perfmgr --perfmgr_sweep_time_s 1
disturb On
stop "$daemon"
start_sm --perfmgr --perfmgr_sweep_time_s 1 --history_days 0
disturb 'Off again'
stop "$daemon"
LD_PRELOAD="$LD_PRELOAD $BUILD/preload/hang_disk.so" start_sm --perfmgr --perfmgr_sweep_time_s 1
disturb 'On, with a disk that hangs'
