#!/bin/bash
# Virtual ports on devices that take 1 ms over each SMP. OpenSM has none, so there is no ratio to it.
# VPORT_PARTS picks among "one", which adds single virtual ports to fattree:36,3, and "many", which
# starts fattree:20,3 with 16 on each host, in 1,000 partitions.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"

rounds=5

start_sm() {
    start sm.out weftsm -f "$WORK/sm.log" -P "$WORK/partitions.conf" -s 3600 "$@"
    PATIENCE=120 wait_for_line sm.log 'SUBNET UP'
}

# The check holds up the emulator for seconds, which a running SM would take for a dead fabric.
stop_and_check() {
    stop "$PID"
    weftsim query up >&2 || fail "the fabric is not sound" sm.log
}

smps() {
    weftsim query counters | awk -F= '/^[gs]ets=/ { sum += $2 } END { print sum }'
}

# add KIND NUMBER [shared-lid]: a new virtual port on a host that has had none.
add() {
    local before guid
    printf -v guid '0x52540000%08x' "$2"
    before=$(smps)
    weftsim fault vport "$(printf 'node%05d HCA-1' $(($2 * 250)))" add "$guid" "${@:3}"
    # Asking costs the emulator time, so leave it alone at first.
    sleep 0.3
    wait_until emulator_is_quiet 0.2
    weftsim query vports | grep -q "^guid=$guid .*state=Active" || fail "$guid is not Active" sm.log
    echo "$1_ms=$(calculate "$(counter last_vport_active_ms) - $(counter last_vport_added_ms)" %.1f)"
    echo "$1_smps=$(($(smps) - before))"
}

part_one() {
    local round
    printf 'Default=0x7fff, ipoib : ALL=full;\nGuests=0x10, ipoib : ALL_VCAS=full;\n' >partitions.conf
    start_sm --virt_enabled 2
    weftsim fault service all 1ms
    for ((round = 1; round <= rounds; round++)); do
        wait_until emulator_is_quiet 0.3
        add own $round
        add shared $((round + 20)) shared-lid
        weftsim fault cut "leaf$((100 * round + 11))[$((18 + round))]"
        sleep 0.3
        weftsim wait repaired --timeout 40 || fail "the cut was not repaired" sm.log
        weftsim query repaired | grep ^repair_ms=
    done
    wait_until emulator_is_quiet 0.3
    stop_and_check
}

part_off() {
    echo 'Default=0x7fff, ipoib : ALL=full;' >partitions.conf
    weftsim fault vport 'node00002 HCA-1' add 0x5254000000000001
    start_sm
    echo "vendor_smps=$(counter vendor_smps)"
}

# Machine N is on host N / 16 + 1 and in partition N % 1000 + 1. What the devices hold must say so.
count_wrong_tables() {
    weftsim query vports | awk '
        function hex(text,    value, i) {
            for (i = 1; i <= length(text); i++)
                value = value * 16 + index("0123456789abcdef", substr(text, i, 1)) - 1
            return value
        }
        {
            machine = hex(substr($1, 16)) - 1
            key = sprintf("0x%04x", 32769 + machine % 1000)
            wrong += $4 != "state=Active" || $6 != "pkeys=" key ",0x7fff" ||
                $7 != "host_pkeys=0xf000,0x7fff" ||
                !index($8, key) || split($8, keys, ",") != 18
        }
        END { print "vports=" NR; print "wrong_tables=" wrong + 0 }'
}

part_many() {
    local began
    awk 'BEGIN {
        print "Default=0x7fff, ipoib : ALL=limited, SELF=full;"
        print "hosts=0x7000, ipoib, indx0 : ALL_CAS=full;"
        for (machine = 0; machine < 32000; machine++)
            printf "tenant%d=%d, ipoib, indx0 : 0x52540000%08x=full;\n", machine % 1000,
                machine % 1000 + 1, machine + 1
    }' >partitions.conf
    began=$(counter now_ms)
    # Everyone may reach the SM's port, so that must not be one of the hosts.
    SIM_HOST=leaf001 start_sm --virt_enabled 2
    weftsim wait joined --timeout 120 || fail "some hosts have not joined" sm.log
    weftsim query hosts >hosts.txt
    echo "active_s=$(calculate "($(counter last_vport_active_ms) - $began) / 1000" %.1f)"
    echo "settled_s=$(calculate "($(value_of last_settled_ms hosts.txt) - $began) / 1000" %.1f)"
    echo "megabytes=$(awk '/^VmHWM/ { printf "%.0f", $2 / 1024 }' "/proc/$PID/status")"
    echo "smps=$(smps)"
    cat hosts.txt
    stop_and_check
    count_wrong_tables
}

# PART, inside the emulator.
if [ $# = 1 ]; then
    "part_$1"
    [ -z "${KEEP_LOG:-}" ] || cp sm.log "$KEEP_LOG.$1"
    exit
fi

# run_part PART FLAGS_OF_WEFTSIM...: a finding of the referee fails it.
run_part() {
    weftsim run --strict "${@:2}" -- "$ROOT/test/bench/${0##*/}" "$1" >"$1.txt"
}

middle() {
    local values
    mapfile -t values < <(value_of "$1" one.txt)
    median "${values[@]}"
}

if [[ ${VPORT_PARTS:-one} = *one* ]]; then
    run_part one fattree:36,3
    run_part off fattree:8,3
    repair=$(middle repair_ms) own=$(middle own_ms)
    table "One new virtual port in fattree:36,3 with 1 ms devices: medians of $rounds" \
        Event "Until Active or repaired, ms" SMPs "To a cut" Target Verdict
    row "A cut cable" "$(calculate "$repair" %.1f)" - - - -
    row "With its own LID" "$own" "$(middle own_smps)" "$(calculate "$own / $repair" %.1fx)" \
        "at most 2x" "$(verdict "$own <= 2 * $repair")"
    row "With a shared LID" "$(middle shared_ms)" "$(middle shared_smps)" - - -
    printf '\nVendor SMPs without virt_enabled: %s.\n' "$(value_of vendor_smps off.txt)"
fi

if [[ ${VPORT_PARTS:-many} = *many* ]]; then
    awk 'BEGIN { for (machine = 0; machine < 32000; machine++)
        printf "0 vport \"node%05d HCA-1\" add 0x52540000%08x\n", machine / 16 + 1, machine + 1 }' >vports.txt
    run_part many --service-time 1ms --script "$WORK/vports.txt" --hosts --paths 1 --strangers 1 fattree:20,3
    assert_equal "$(value_of vports many.txt) $(value_of settled many.txt)" "32000 34000" "virtual ports, and hosts settled"
    assert_equal "$(value_of wrong_tables many.txt)" 0 "virtual ports with wrong P_Keys"
    table "2,000 hosts with 16 virtual ports each in 1,000 partitions, with 1 ms devices" Measure Weft
    row "From the SM's start until all are Active, s" "$(value_of active_s many.txt)"
    row "Until all have joined IPoIB and have a path, s" "$(value_of settled_s many.txt)"
    row "SMPs" "$(value_of smps many.txt)"
    row "Peak memory of the SM, MB" "$(value_of megabytes many.txt)"
    row "SA requests that timed out, or were refused wrongly" "$(value_of timed_out many.txt), $(value_of refused many.txt)"
    row "Paths into another partition: asked for, and given" \
        "$(($(value_of strangers_refused many.txt) + $(value_of strangers_reached many.txt))), $(value_of strangers_reached many.txt)"
    row "Findings of the referee" 0
fi
