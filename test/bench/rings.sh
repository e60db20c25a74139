#!/bin/bash
# The share of line rate at which the rings of jobs run, by the tables read back from weftsim's
# switches. Jobs are added one at a time with weftctl, under a referee that looks for loops after
# every write. OpenSM's figure is the best of its engines for that row, credit loops or not. The
# bound is what a solver proves that no routing can beat. RING_FABRICS picks among the fabrics, and
# RING_CHANGES is the number of arrivals and departures.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
need cbc jq

fabrics=${RING_FABRICS:-tree selene cut oversubscribed unsorted dragonfly torus speed}
changes=${RING_CHANGES:-1000}

# 24-port switches in three levels. A leaf has 16 hosts and 8 links up.
oversubscribed_tree() {
    awk 'function cable(a, i, b, j) {
            ports[a] = ports[a] sprintf("[%d] \"%s\"[%d]|", i, b, j)
            ports[b] = ports[b] sprintf("[%d] \"%s\"[%d]|", j, a, i)
        }
        BEGIN {
            for (pod = 1; pod <= 18; pod++)
                for (leaf = 1; leaf <= 12; leaf++) {
                    for (port = 1; port <= 16; port++)
                        cable("leaf" pod "-" leaf, port, sprintf("node%05d HCA-1", ++hosts), 1)
                    for (spine = 1; spine <= 8; spine++) {
                        cable("leaf" pod "-" leaf, 16 + spine, "spine" pod "-" spine, leaf)
                        cable("spine" pod "-" spine, 12 + leaf, "core" spine "-" leaf, pod)
                    }
                }
            for (node in ports)
                printf "%s \"%s\"|%s\n", node ~ /^node/ ? "Hca 1" : "Switch 24", node, ports[node]
        }' | sort | tr '|' '\n'
}

# read_tables NAME: leaves NAME.topo, NAME.tables and NAME.txt. OpenSM may leave routes to
# switches out; ring_check fails if a ring lacks one.
read_tables() {
    ibnetdiscover -o 16 >"$1.topo"
    [ -e links.txt ] || iblinkinfo -o 16 -l >links.txt
    dump_fts -n | wire_check --save "$1.tables" "${@:2}" "$1.topo" links.txt >"$1.txt" ||
        [[ $1 = opensm* ]] || fail "the tables of $1 are unsound" "$1.txt"
}

# give_orders: takes lines from ring_jobs.
give_orders() {
    local words
    while read -ra words; do
        weftctl job "${words[@]}" >/dev/null
    done
}

# running_jobs: the jobs that lines from ring_jobs leave.
running_jobs() {
    awk '$1 == "add" { hosts[$2] = $3 } $1 == "remove" { delete hosts[$2] }
        END { for (name in hosts) print name, hosts[name] }' | sort
}

# The parts that run inside an emulator.
if [ $# != 0 ]; then
    cp "$2/fabric.topo" .
    avoid_block_boundary
    cd "$2"
fi
if [ "${1:-}" = opensm ]; then
    opensm -o -R "$3" -n 128 -e -f "$PWD/opensm.log" >/dev/null
    read_tables "opensm-$3"
    exit
elif [ "${1:-}" = weftsm ]; then
    start sm.log weftsm -f stdout
    wait_for_line sm.log 'SUBNET UP'
    read_tables plain
    for run in 1 4 16; do
        sed '/^full/,$d' "orders-$run" | give_orders
        read_tables "full-$run"
        sed '1,/^full/d' "orders-$run" | give_orders
        [ ! -e "later-$run.jobs" ] || read_tables "later-$run"
        running_jobs <"orders-$run" | sed 's/^/remove /; s/ [^ ]*$//' | give_orders
    done
    read_tables emptied --compare plain.tables
    assert_equal "$(value_of entries_moved emptied.txt)" 0 "entries left over from jobs"
    assert_lacks sm.log 'not steered'
    exit
fi

# share TABLES JOBS
share() {
    ring_check "$1.topo" "$2.jobs" "$1.tables"
}

# The solver minimises, and may stop early with a bound that is not tight.
bound() {
    ring_check fabric.topo "$1.jobs" >program.lp
    cbc program.lp sec 5 solve | awk '/^(Objective value|Lower bound):/ { bound = -$3 }
        END { if (!bound) exit 1; printf "%.3f", bound }'
}

# judge TITLE RUN STAGE: one row.
judge() {
    local jobs=$3-$2 best=0 best_engine engine figure limit=- target=- result=- kept
    for engine in $engines; do
        figure=$(share "opensm-$engine" "$jobs")
        [ "$(calculate "$figure > $best" %d)" = 0 ] || best=$figure best_engine=$engine
    done
    figure=$(share "$jobs" "$jobs")
    kept=$(calculate "$(value_of bandwidth "$jobs.txt") / $(value_of bandwidth plain.txt)" %.3f)
    case $goal in
    line-rate) target=0.950 ;;
    bound) limit=$(bound "$jobs") && target=$(calculate "0.95 * $limit" %.3f) ;;
    esac
    [ "$target" = - ] || result=$(verdict "$figure >= $target && $kept >= 0.97")
    row "$1" "$2" "$best ($best_engine)" "$(share plain "$jobs")" "$figure" "$limit" \
        "$target" "$kept" "$result"
}

# compare_on TITLE line-rate|bound|none 'ENGINE...' CHANGES [--unsorted], with the fabric on stdin.
compare_on() {
    local goal=$2 engines=$3 engine run script=$ROOT/test/bench/rings.sh
    cd "$(mktemp -d -p "$WORK")"
    cat >fabric.topo
    for run in 1 4 16; do
        ring_jobs fabric.topo $run "${@:4}" >"orders-$run"
        sed '/^full/,$d' "orders-$run" | running_jobs >"full-$run.jobs"
        [ "$4" = 0 ] || running_jobs <"orders-$run" >"later-$run.jobs"
    done
    for engine in $engines; do
        weftsim run fabric.topo -- bash "$script" opensm "$PWD" "$engine" >run.out 2>&1 ||
            fail "OpenSM's $engine on $1" run.out
    done
    weftsim run --strict --check-loops fabric.topo -- bash "$script" weftsm "$PWD" >run.out 2>&1 ||
        fail "Weft on $1" run.out
    for run in 1 4 16; do judge "$1" $run full; done
    for run in 1 4 16; do [ "$4" = 0 ] || judge "the same after $4 changes" $run later; done
}

# A job of 1,024 hosts in random order, on an idle fabric. Each figure is the median of five.
time_large_job() {
    local steering=() routing=() figures
    echo "large $(seq -f 'node%05g' 11664 | shuf -n 1024 --random-source="$BUILD/bin/weftsm" | paste -sd,)" >large.jobs
    for _ in 1 2 3 4 5; do
        read -ra figures < <(weftctl --json job plan fattree:36,3 large.jobs |
            jq -r '"\(.steering_ms) \(.routing_ms) \(.after_percent) \(.entries_moved)"')
        steering+=("${figures[0]}") routing+=("${figures[1]}")
    done
    figures+=("$(median "${steering[@]}")" "$(median "${routing[@]}")")
    table "A job of 1,024 hosts in fattree:36,3: CPU time, with verifying and with rehearsing the writes" \
        "The job, ms" "A cold routing, ms" "% of line rate" "Entries moved" Verdict
    row "$(calculate "${figures[4]}" %.1f)" "$(calculate "${figures[5]}" %.1f)" "${figures[2]}" "${figures[3]}" \
        "$(verdict "${figures[4]} < ${figures[5]}")"
}

[ "$fabrics" = speed ] || table "Rings as a share of line rate, from the tables on weftsim's switches" \
    Fabric Run OpenSM "Weft without jobs" Weft Bound Target "Bandwidth kept, of 0.97" Verdict
for fabric in $fabrics; do
    case $fabric in
    tree) compare_on fattree:24,3 line-rate 'ftree sssp' "$changes" < <(weftsim generate fattree:24,3) ;;
    selene)
        [ ! -f "$SHARED/fabrics/selene-compute.topo" ] ||
            compare_on Selene line-rate 'minhop sssp' "$changes" <"$SHARED/fabrics/selene-compute.topo"
        ;;
    cut) compare_on 'fattree:24,3, 2% cut' bound 'minhop sssp' 0 < <(weftsim generate fattree:24,3 --cut 2) ;;
    oversubscribed) compare_on 'A tree with 2 hosts to 1 link' bound 'ftree sssp' 0 < <(oversubscribed_tree) ;;
    unsorted) compare_on 'fattree:24,3, hosts in random order' none 'ftree sssp' 0 --unsorted < <(weftsim generate fattree:24,3) ;;
    dragonfly) compare_on dragonfly:12,6,6 none 'minhop sssp' 0 < <(weftsim generate dragonfly:12,6,6) ;;
    torus) compare_on torus:8,8,8,4 none 'dor sssp nue' 0 < <(weftsim generate torus:8,8,8,4) ;;
    speed) time_large_job ;;
    *) fail "there is no fabric called $fabric" ;;
    esac
done
