#!/bin/bash
# A leaf forwards perfectly while its management agent is sick for 6 s. Meanwhile one of its hosts
# reboots and the SM is told to sweep. Links that an SM takes down train for 2 s. The two SMs run
# side by side, since they mostly wait. SICK_PARTS picks among the parts.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"

parts=${SICK_PARTS:-silent unreachable slow deaf refusing unreadable own}
declare -A faults=([silent]='quirk leaf005 silent' [slow]='service leaf005 300ms'
    [unreachable]='quirk leaf005 silent;quirk leaf005 blocks-directed'
    [deaf]='quirk leaf005 ignores-sets' [refusing]='quirk leaf005 refuses-sets'
    [unreadable]='unreadable leaf005[2]' [own]='quirk leaf001 silent')
declare -A titles=([silent]=Silent [unreachable]="Silent, and passes no SMP on"
    [slow]="Takes 300 ms over an SMP" [deaf]="Deaf to Sets" [refusing]="Refuses Sets"
    [unreadable]="Has an unreadable port" [own]="Silent, and the SM's own")

# SM PART RESULT, inside the emulator.
if [ $# = 3 ]; then
    start sm.out "$1" -f "$WORK/sm.log"
    weftsim wait active
    wait_until emulator_is_quiet 0.5
    weftsim query counters >before.txt
    weftsim fault training 2s
    IFS=';' read -ra commands <<<"${faults[$2]}"
    for command in "${commands[@]}"; do weftsim fault "$command"; done
    weftsim fault reboot "node000$([ "$2" = own ] && echo 03 || echo 33) HCA-1"
    kill -HUP "$PID"
    sleep 6
    weftsim fault heal
    weftsim fault service all 1ms
    healed=$(now)
    weftsim wait up --timeout 40 >wait.txt 2>&1 || fail "$1 did not recover" wait.txt sm.log
    {
        echo "recovery=$(calculate "($(now) - $healed) / 1e6" %.1f)"
        echo "links=$(($(counter active_link_bounces) - $(value_of active_link_bounces before.txt)))"
        echo "outage=$(calculate "($(counter outage_ms) - $(value_of outage_ms before.txt)) / 1000" %.1f)"
    } >"$3"
    exit
fi

for part in $parts; do
    [ -n "${faults[$part]:-}" ] || fail "there is no part called $part"
    for sm in opensm weftsm; do
        start "$sm.$part.out" weftsim run --service-time 1ms --count-outages --host-traffic-only \
            fattree:16,2 -- "$ROOT/test/bench/${0##*/}" $sm "$part" "$WORK/$sm.$part.txt"
    done
    sleep 2
done
wait

# both KEY PART
both() {
    echo "$(value_of "$1" "opensm.$2.txt"), $(value_of "$1" "weftsm.$2.txt")"
}

table "A sick leaf in fattree:16,2 with 1 ms devices; each cell gives OpenSM, then Weft" "The leaf" \
    "Working links taken down" "Healthy hosts without a route, s" "Recovery once it is well, s" Verdict
for part in $parts; do
    for sm in opensm weftsm; do
        [ -s "$sm.$part.txt" ] || fail "the part $part failed under $sm" "$sm.$part.out"
    done
    row "${titles[$part]}" "$(both links "$part")" "$(both outage "$part")" "$(both recovery "$part")" \
        "$(verdict "$(value_of links "weftsm.$part.txt") + $(value_of outage "weftsm.$part.txt") == 0")"
done
