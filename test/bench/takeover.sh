#!/bin/bash
# The master is killed on devices that take 1 ms over each SMP, with a switch drained and every host
# in its IPoIB groups; then its successor is restarted. The release runs beside this build, unless
# TAKEOVER_SIDES is "weft".
# TAKEOVER_RADIX picks the three-level fat tree.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
# shellcheck source=test/support/two_sms.sh
source "$ROOT/test/support/two_sms.sh"

radix=${TAKEOVER_RADIX:-36}
hosts=$((radix ** 3 / 4))
REST_SECONDS=10

members() {
    field "$1" 'map(.members) | add' groups
}

# The nanoseconds that all threads of a process have run.
run_time() {
    awk '{ sum += $1 } END { printf "%.0f", sum }' /proc/"$1"/task/*/schedstat
}

# load_at_rest PID: in percent of a core.
load_at_rest() {
    local before
    before=$(run_time "$1")
    sleep $REST_SECONDS
    calculate "($(run_time "$1") - $before) / 1e7 / $REST_SECONDS" %.2f
}

# The sweeper has nothing left to do once a requested sweep is over.
finish_work() {
    wait_until weftctl --control "$1.sock" sweep >/dev/null 2>&1 || fail "$1 never rests" "$1.log"
}

# restart SIDE PROGRAM
restart() {
    local asker started_at
    sim fault service all 1ms
    start_on 2 restart-asker await_path --any-sm
    asker=$PID
    wait_for_line restart-asker ready
    started_at=$(now)
    start_sm standby "$hosts" "$2" -p 1
    wait "$asker"
    echo "restart=$(calculate "($(tail -n 1 restart-asker) - $started_at) / 1e6" %.2f)" >>"$WORK/$1.txt"
    stop "$PID" || true
}

# take_over SIDE PROGRAM
take_over() {
    start_emulator "fattree:$radix,3"
    local master standby askers=() host killed_at gets entries memberships alone=-
    # No light sweeps, so that the master at rest does nothing but serve the standby.
    start_sm master 1 "$2" -p 2 --sweep 0
    wait_for_line master.log 'SUBNET UP'
    sim wait --timeout "$PATIENCE" joined >/dev/null
    master=$(pgrep -P "$PID")
    weftctl --control master.sock drain core009 >/dev/null
    start_sm standby "$hosts" "$2" -p 1
    standby=$PID
    wait_for_line standby.log "copied the master's"
    sim fault service all 1ms
    sleep 3
    [ "$1" != weft ] || alone=$(load_at_rest "$master")
    for host in 2 $((hosts / 2)) $((hosts - 1)); do
        start_on "$host" "asker-$host" await_path
        askers+=("$PID")
        wait_for_line "asker-$host" ready
    done
    memberships=$(members master) gets=$(sim_counter gets) entries=$(sim_counter lft_entries_changed)

    killed_at=$(now)
    kill -KILL "$master"
    wait "${askers[@]}"
    {
        echo "path=$(calculate "($(tail -qn 1 asker-* | sort -n | tail -n 1) - $killed_at) / 1e6" %.2f)"
        echo "gets=$(($(sim_counter gets) - gets))"
        echo "rest=$alone"
        sim fault service all 0ms
        finish_work standby
        sim wait --timeout "$PATIENCE" joined >/dev/null
        echo "entries=$(($(sim_counter lft_entries_changed) - entries))"
        echo "lost=$((memberships - $(members standby)))"
        echo "drains=$((1 - $(field standby '[.attention[] | select(.kind == "drained")] | length' status)))"
    } >"$WORK/$1.txt"
    # Nothing is routed to a switch that is drained.
    weftctl --control standby.sock undrain core009 >/dev/null
    sim query up >/dev/null || fail "$1's standby left the subnet unsound" standby.log
    stop "$standby" || true
    restart "$1" "$2"
    stop_emulator
}

both() {
    FIGURES=("$(value_of "$1" released.txt)" "$(value_of "$1" weft.txt)")
}

printf '%s=0\n' path gets entries lost drains restart >released.txt
[ "${TAKEOVER_SIDES:-}" = weft ] || { build_released && take_over released "$RELEASED"; }
take_over weft weftsm
cd "$WORK"
table "kill -9 of the master of fattree:$radix,3 on weftsim, with 1 ms of service time" \
    Measure ef5163e Weft Ratio Target Verdict
{
    both path && compare "Kill to a path for the last of three hosts, s" "${FIGURES[@]}" 7
    both path && compare_to_limit "The same, s" "${FIGURES[@]}" 3
    both gets && compare "Gets until then" "${FIGURES[@]}"
    both entries && compare_to_limit "Table entries changed" "${FIGURES[@]}" 0
    both lost && compare_to_limit "Group members lost" "${FIGURES[@]}" 0
    both drains && compare_to_limit "Drains lost" "${FIGURES[@]}" 0
    both restart && compare "A restart of the successor to a path, s" "${FIGURES[@]}"
} | if [ "${TAKEOVER_SIDES:-}" = weft ]; then
    awk -F ' [|] ' -v OFS=' | ' 'NR > 1 { sub(/The same/, "Kill to a path", $1); $2 = $4 = "-"; print }'
else
    sed 2d
fi
rest=$(value_of rest weft.txt)
row "The master at rest, % of a core" - "$rest" - "at most 1" "$(verdict "$rest <= 1")"
