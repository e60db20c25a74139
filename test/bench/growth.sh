#!/bin/bash
# Every feature through every interface, on two hosts and on a shuffled and cut tree at two sizes.
# Hosts grow tenfold, and forwarding tables (switches times LIDs) about fortyfold.
# shellcheck source=test/support/routing_bench.sh
source "$(dirname "$0")/../support/routing_bench.sh"
need jq
read -r small large <<<"${GROWTH_SHAPES:-fattree:12,3 fattree:26,3}"
read -r small_torus large_torus <<<"${GROWTH_TORI:-3,5,5 9,9,9}"

# note NAME MICROSECONDS
note() {
    printf '%s\t%s\n' "$1" "$(calculate "$2 / 1000" %.1f)" >>"$results"
}

# best_of RUNS NAME COMMAND...: the output is left in answer.txt.
best_of() {
    local run began time least=
    for ((run = 0; run < $1; run++)); do
        began=$(now)
        timeout "$PATIENCE" "${@:3}" >answer.txt 2>error.txt || fail "${*:3}" error.txt
        time=$(($(now) - began))
        ((${least:-$time} < time)) || least=$time
    done
    note "$2" "$least"
}

# time_weftctl RUNS COMMAND...: each is a line of words, in which HOST and SWITCH stand for nodes,
# and HOSTS for a tenth of all hosts.
time_weftctl() {
    local command words
    for command in "${@:2}"; do
        words=${command/HOSTS/$hosts}
        words=${words/HOST/$host}
        read -ra words <<<"${words/SWITCH/$switch}"
        best_of "$1" "\`weftctl $command\`" weftctl "${words[@]}"
    done
}

# start_sm NAME: times a start up to SUBNET UP, by the SM's own count.
start_sm() {
    start sm.out weftsim attach socket -- weftsm -e -f sm.log -s 0 -Q -P partitions.conf
    daemon=$PID
    wait_for_line sm.log 'SUBNET UP'
    note "$1" "$(sed -En 's/.*SUBNET UP.*; ([0-9.]+) ms \(.*/\1 * 1000/p' sm.log | head -n 1)"
}

stop_sm() {
    local began
    began=$(now)
    stop "$daemon"
    rm sm.log
    [ $# = 0 ] || note "$1" $(($(now) - began))
}

time_questions() {
    time_weftctl 3 status sms groups 'groups 0xc000' stats threads priority log-level events metrics \
        'why HOST' 'path 1 HOST' 'links --node HOST' 'links --slow' 'links --problems' nodes links \
        'partition list' 'export slurm' 'export graphviz' 'export ibnetdiscover' 'export plan' \
        options 'metrics --links' 'events --since 1h' 'why HOSTS'
    time_weftctl 2 report 'dump --tables'
    mv answer.txt tables.json
    time_weftctl 2 dump
    mv answer.txt dump.json
    weftctl export plan >plan.csv
    time_weftctl 2 'diff dump.json' 'diff fabric.topo' 'diff plan.csv' 'errors --now' errors \
        'dump --counters' congestion 'errors --since 1h'
    time_weftctl 1 'bundle bundle.tar.gz'
}

time_changes() {
    time_weftctl 2 sweep reload
    echo 'Tenant=5, ipoib : ALL_CAS=full;' >>partitions.conf
    best_of 1 'Reload with a new partition for every host' weftctl reload
    time_weftctl 1 'partition create job' 'partition add job lid:HOST' 'partition delete job'
    weftctl --json nodes --type ca | jq '{partitions: [range(0; length; 8) as $first |
        {name: "t\($first)", full: [.[$first:$first + 8][] | "lid:\(.lids[0])"]}]}' >tenants.json
    time_weftctl 1 'partition apply tenants.json' 'partition reset --force'
    [ -n "$switch" ] || return 0
    time_weftctl 1 'job add ring HOSTS' 'job list' 'job show ring' 'job remove ring' \
        'port disable node00100' 'port enable node00100' 'plan SWITCH' 'drain SWITCH' 'undrain SWITCH' rebalance
}

time_daemon() {
    start emulator.out weftsim run --socket socket --hosts fabric.topo -- sleep infinity
    local emulator=$PID
    wait_until test -S socket
    echo 'Default=0x7fff, ipoib : ALL=full;' >partitions.conf
    start_sm 'Cold start'
    weftsim wait --socket socket joined
    host=$(weftctl --json nodes --type ca | jq -r 'last.lids[0]')
    hosts=$(weftctl --json nodes --type ca |
        jq -r '[.[range(0; length; 10)].description | split(" ")[0]] | join(",")')
    switch=$(weftctl --json nodes --type switch | jq -r 'map(select(.description | test("^leaf") | not))[0].lids[0] // ""')
    if [ -n "$switch" ]; then
        weftsim attach socket -- sa_client register
        weftsim attach socket -- sa_timer records "$switch" "$host" >>"$results"
    fi
    time_questions
    time_changes
    stop_sm 'Stop, saving the state files'
    start_sm 'Restart on the live fabric, with state files'
    stop_sm
    rm -rf "$OSM_CACHE_DIR" && mkdir "$OSM_CACHE_DIR"
    start_sm 'Restart on the live fabric, with none'
    stop_sm
    stop "$emulator" || true
}

# time_size NAME FABRIC [TORUS]: leaves the times in NAME.tsv.
time_size() {
    mkdir -p "$WORK/$1/cache" && cd "$WORK/$1"
    results=$WORK/$1.tsv OSM_CACHE_DIR=$PWD/cache
    weftsim generate "$2" ${3:+--shuffle --cut 2 --seed 9} >fabric.topo
    time_daemon
    time_weftctl 1 'nodes fabric.topo' 'nodes dump.json' 'verify tables.json'
    [ $# = 3 ] || return 0
    echo "ring $hosts" >jobs.txt
    time_weftctl 1 'job plan fabric.topo jobs.txt'
    local engine
    for engine in auto minhop dor updn dnup ftree sssp dfsssp lash nue; do
        time_weftctl 1 "route fabric.topo -R $engine"
    done
    weftsim generate "torus:$3,4" --shuffle >fabric.topo
    torus_config "${3//,/ }" >torus.conf
    time_weftctl 1 'route fabric.topo -R torus-2QoS --torus_config torus.conf'
}

printf 'Ca 1 "a"\n[1] "b"[1]\n\nCa 1 "b"\n[1] "a"[1]\n' >pair.topo
time_size pair "$WORK/pair.topo"
time_size small "$small" "$small_torus"
time_size large "$large" "$large_torus"

table "Growth on weftsim, in ms: shuffled, with 2% of links cut (torus-2QoS: whole tori of $small_torus and $large_torus)" \
    Feature 'Two hosts' "$small" "$large" Factor
cd "$WORK"
awk -F '\t' '{ time[FILENAME, $1] = $2 } FILENAME == "large.tsv" {
    pair = time["pair.tsv", $1]; small = time["small.tsv", $1]
    printf "| %s | %s | %s | %s | %s |\n", $1, pair == "" ? "-" : pair, small, $2,
        (small > 0 ? sprintf("%.1fx", $2 / small) : "-") }' pair.tsv small.tsv large.tsv
