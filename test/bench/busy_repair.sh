#!/bin/bash
# Cuts a cable between a leaf and a spine of fattree:36,3, whose devices take 1 ms over each SMP,
# while the SM is idle and while it is busy. The emulator times each repair, from the cut to the
# table write after which every switch reaches every LID again. A part fails unless it sees the SM's
# other work go on both before and after the cut. BUSY_PARTS picks among the parts.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"

parts=${BUSY_PARTS:-released sweep settling silent groups notices reload disk}
cuts=3

host() {
    printf 'node%05d HCA-1' "$1"
}

# await_rise COUNTER AMOUNT COMMAND...: runs the command, and returns once the counter has risen.
await_rise() {
    local goal=$(($(counter "$1") + $2)) deadline=$((SECONDS + 30))
    "${@:3}"
    until counter_exceeds "$1" $goal; do
        ((SECONDS < deadline)) || fail "the SM did not get busy: $1 has not risen by $2" sm.log
    done
}

# cut_cable [COUNTER AMOUNT]: that counter must rise by more than AMOUNT after the cut.
cut_cable() {
    local goal
    weftsim fault cut "leaf$((100 * round + 11))[$((18 + round))]"
    [ $# = 0 ] || goal=$(($(counter "$1") + $2))
    # Asking costs the emulator time, so leave it alone at first.
    sleep 0.5
    weftsim wait repaired --timeout 40 || fail "the cut was not repaired" sm.log
    weftsim query repaired >repair.txt
    [ $# = 0 ] || PATIENCE=10 wait_until counter_exceeds "$1" "$goal" ||
        fail "the SM was no longer busy at the cut: $1 has not risen by $2" sm.log
    grep ^repair_ms= repair.txt >>"$result"
}

# The same, and an SMP must have reached a device in the last 10 ms.
cut_among_smps() {
    cut_cable "$@"
    [ "$(verdict "$(value_of idle_ms repair.txt) < 10")" = met ] ||
        fail "no SMPs were flowing at the cut" repair.txt sm.log
}

part_idle() {
    cut_cable
    echo "last_write_ms=$(calculate "$(counter last_lft_change_ms) - $(value_of cut_ms repair.txt)" %.1f)" >>"$result"
}

part_released() {
    part_idle
}

part_sweep() {
    await_rise port_info_gets 5000 start sweep.out weftctl sweep
    cut_among_smps port_info_gets 10000
    wait "$PID"
}

# Switches return, and once their links have been held down the routes are spread over them again.
part_settling() {
    local core
    for core in {1..6}; do weftsim fault kill "core$((100 + 20 * round + core))"; done
    wait_until emulator_is_quiet 0.5
    for core in {1..6}; do weftsim fault revive "core$((100 + 20 * round + core))"; done
    weftsim wait active
    wait_until emulator_is_quiet 0.2
    await_rise lft_sets 200 true
    # Between its steps settling computes, and sends nothing.
    cut_cable lft_sets 3000
}

part_silent() {
    weftsim fault quirk "$(host $((round * 1000)))" silent
    await_rise lost 0 weftsim fault flap "$(host $((round * 1000)))"
    cut_cable lost 0
    weftsim fault quirk "$(host $((round * 1000)))" silent off
}

join_groups() {
    SIM_HOST=$(host $((500 + round))) sa_client groups $((round * 4000)) 4000
    SIM_HOST=$(host $((9000 + round))) start groups.out sa_client groups $((round * 4000)) 4000
}

part_groups() {
    await_rise mft_sets 100 join_groups
    cut_among_smps mft_sets 100
    wait "$PID" || fail "a join failed" groups.out
}

# Each of 200 hosts is told that 100 others have gone, and 20 switches send a trap every millisecond.
raise_notices() {
    local number
    for number in {1..200}; do SIM_HOST=$(host $((round * 1000 + number))) sa_client subscribe; done
    for number in {10..29}; do weftsim fault repeat 2000 1ms trap "leaf5${number}[1]" 131; done
    for number in {1..100}; do weftsim fault kill "$(host $((7000 + round * 100 + number)))"; done
}

part_notices() {
    await_rise reports 100 raise_notices
    cut_cable reports 100
}

# write_partitions KEY
write_partitions() {
    printf 'Default=0x7fff, ipoib : ALL=full;\nTenant=%d : ALL_CAS=full;\n' "$1" >partitions.conf
}

part_reload() {
    write_partitions $((round + 1))
    await_rise pkey_sets 500 kill -HUP "$sm"
    cut_among_smps pkey_sets 1000
}

# The preloaded library never returns from fsync, where it waits in pause().
waits_for_disk() {
    grep -qs pause "/proc/$sm"/task/*/wchan
}

part_disk() {
    PATIENCE=15 wait_until waits_for_disk || fail "the SM is not waiting for its disk" sm.log
    cut_cable
    waits_for_disk || fail "the disk did not stay blocked"
}

# PART RESULT, inside the emulator.
if [ $# = 2 ]; then
    result=$2 program=(weftsm)
    [ "$1" != released ] || { program=("$RELEASED") && soften_devices; }
    [ "$1" != disk ] || program=(env "LD_PRELOAD=$BUILD/preload/hang_disk.so:$LD_PRELOAD" weftsm)
    write_partitions 1
    start sm.out "${program[@]}" -f "$WORK/sm.log" -P "$WORK/partitions.conf" -s 3600
    sm=$PID
    PATIENCE=60 wait_for_line sm.log 'SUBNET UP'
    weftsim fault service all 1ms
    for ((round = 1; round <= cuts; round++)); do
        PATIENCE=60 wait_until emulator_is_quiet 0.4 || fail "the SM never rests" sm.log
        "part_$1"
    done
    [ -z "${KEEP_LOG:-}" ] || cp sm.log "$KEEP_LOG.$1"
    exit
fi

# run_part PART: sets $TIMES.
run_part() {
    weftsim run fattree:36,3 -- "$ROOT/test/bench/${0##*/}" "$1" "$WORK/$1.txt"
    mapfile -t TIMES < <(value_of repair_ms "$1.txt")
}

if [[ $parts = *released* ]]; then
    build_released
    export RELEASED
fi
declare -A titles=([released]="Idle, Weft at ef5163e" [sweep]="A full sweep" [settling]=Settling
    [silent]="A silent device" [groups]="4,000 new groups" [notices]="A storm of notices"
    [reload]="A reload that changes every host's P_Keys" [disk]="A blocked disk")
table "A cut in fattree:36,3 with 1 ms devices, $cuts times each: from the cut until all routes work" \
    "The SM" "Median, ms" "Worst, ms" "Worst to idle" Target Verdict
run_part idle
idle=$(median "${TIMES[@]}")
row Idle "$(calculate "$idle" %.1f)" "$(calculate "$(largest "${TIMES[@]}")" %.1f)" - - -
for part in $parts; do
    [ -n "${titles[$part]:-}" ] || fail "there is no part called $part"
    run_part "$part"
    middle=$(median "${TIMES[@]}") worst=$(largest "${TIMES[@]}")
    cells=("$(calculate "$worst / $idle" %.1fx)" "at most 3x" "$(verdict "$worst <= 3 * $idle")")
    [ "$part" != released ] || cells=(- "idle is no slower" "$(verdict "$idle <= $middle")")
    row "${titles[$part]}" "$(calculate "$middle" %.1f)" "$(calculate "$worst" %.1f)" "${cells[@]}"
done
for part in idle released; do
    [ ! -f $part.txt ] || mapfile -t TIMES < <(value_of last_write_ms $part.txt)
    [ ! -f $part.txt ] || printf '\n%s: the last table write comes %s ms after the cut.\n' \
        "${titles[$part]:-Idle}" "$(median "${TIMES[@]}")"
done
