#!/bin/bash
# weftctl at 11,664 hosts on ibsim: the dump beside ibnetdiscover, and every other question.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
need jq
shape=${CONTROL_SHAPE:-fattree:36,3}

# median_ms RUNS COMMAND...: its output is left in answer.txt.
median_ms() {
    local run began
    for ((run = 0; run < $1; run++)); do
        began=$(now)
        "${@:2}" >answer.txt || fail "${*:2}"
        echo $(($(now) - began))
    done | sort -n | awk '{ times[NR] = $1 } END { printf "%.1f", times[int((NR + 1) / 2)] / 1000 }'
}

# memory_kb FIELD: of the daemon, from /proc.
memory_kb() {
    awk -v field="$1:" '$1 == field { print $2 }' "/proc/$daemon/status"
}

# probe_sa OUTPUT: one PathRecord query each millisecond, for three seconds.
probe_sa() {
    SIM_HOST=$(ibsim_host 2) on_ibsim sa_client paths 3 1 "$lids" >"$1"
}

ibsim_start "$shape"
start_on_ibsim weftsm.out weftsm -f "$WORK/weftsm.log" -s 0
daemon=$PID
wait_for_line weftsm.log 'SUBNET UP'
lids=$(weftctl --json status | jq .counts.lids)

discover_ms=$(SIM_HOST=$(ibsim_host 2) median_ms 3 on_ibsim ibnetdiscover)
mv answer.txt discovered.topo
echo 5 >"/proc/$daemon/clear_refs" # starts the peak again from the present size
resident=$(memory_kb VmRSS)
dump_ms=$(median_ms 5 weftctl dump)
growth=$(($(memory_kb VmHWM) - resident))
mv answer.txt dump.json
assert_equal "$(weftctl --json diff discovered.topo dump.json | jq length)" 0 \
    "differences between the dump and ibnetdiscover"

probe_sa quiet.txt
start dumping.txt bash -c 'while weftctl dump >/dev/null; do :; done'
probe_sa busy.txt
stop "$PID" || true

table "Reading $shape on ibsim" Measure ibnetdiscover 'weftctl dump' Ratio Target Verdict
compare "Time, ms" "$discover_ms" "$dump_ms" 5

table "What dumps cost the daemon" Measure 'At rest' 'During dumps, back to back'
row "Peak memory, MB" "$(calculate "$resident / 1024" %.1f)" "$(calculate "($resident + $growth) / 1024" %.1f)"
for figure in mean worst; do
    row "Wait for a PathRecord, $figure, ms" \
        "$(value_of ${figure}_wait_ms quiet.txt)" "$(value_of ${figure}_wait_ms busy.txt)"
done

weftctl errors --now >/dev/null
weftctl export plan >plan.csv
read -r first last < <(weftctl --json nodes --type ca |
    jq -r '[first, last] | map(.description | split(" ")[0]) | join(" ")')
table "Other questions" Command 'Time, ms' 'Lines of answer'
for question in status sms groups stats threads events errors metrics "why $last" "path $first $last" \
    "links --node $last" 'links --slow' nodes links 'export slurm' 'export graphviz' \
    'export ibnetdiscover' report 'dump --counters' 'diff dump.json' 'diff plan.csv'; do
    # shellcheck disable=SC2086
    row "\`weftctl $question\`" "$(median_ms 3 weftctl $question)" "$(wc -l <answer.txt)"
done
stop "$daemon"
