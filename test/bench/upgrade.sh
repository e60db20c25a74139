#!/bin/bash
# The upgrade that CHANGELOG.md describes, from the last release to this build, and the way back.
# It fails if any step bounces a link, moves a route, or loses a partition or a group member.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
# shellcheck source=test/support/two_sms.sh
source "$ROOT/test/support/two_sms.sh"
PATIENCE=60
MEMBER=0x0002c90300006201

has() {
    [ "$(field "$1" "${@:3}" 2>/dev/null)" = "$2" ]
}

await() {
    wait_until has "$@" || fail "$1 never answered $2 to ${*:3}" a.log b.log
}

harm() {
    echo "$(sim_counter link_bounces) $(sim_counter lft_entries_changed) $(value_of timed_out <(sim query hosts))"
}

# step TITLE MASTER
step() {
    await "$2" true .subnet_up status
    await "$2" '"standby"' 'map(select(.self | not).state)[0] | tojson' sms
    sim wait joined >/dev/null
    await "$2" "$groups" 'map([.mlid, .members])' groups
    await "$2" $MEMBER '.[].port_guid' partition list blue
    local harm_done
    read -ra harm_done < <(echo "$before $(harm)" | awk '{ print $4 - $1, $5 - $2, $6 - $3 }')
    row "$1" "$(field "$2" 'map(.members) | add' groups)" "${harm_done[@]}"
    assert_equal "${harm_done[*]}" "0 0 0" "the harm done"
}

build_released
start_emulator fattree:6,3
echo 'Default=0x7fff, ipoib : ALL=full;' >partitions.conf
start_sm a 1 "$RELEASED" -p 5 -P partitions.conf
a=$PID
start_sm b 54 "$RELEASED" -p 3 -P partitions.conf
b=$PID
sim wait joined >/dev/null
await a '["master","standby"]' 'map(.state)' sms
weftctl --control a.sock partition create blue 0x10 >/dev/null
weftctl --control a.sock partition add blue $MEMBER >/dev/null
wait_until grep -qs $MEMBER b/partitions.edits
groups=$(field a 'map([.mlid, .members])' groups) before=$(harm)

table "From ef5163e to this build and back, on fattree:6,3" \
    Step "Group members" "Links bounced" "Table entries changed" "Requests of hosts that timed out"
stop "$b"
start_sm b 54 weftsm -p 3 -P partitions.conf
await b standby .state status
step "The standby is upgraded" a
weftctl --control a.sock handover >/dev/null
step "The release hands over to it" b
weftctl --control b.sock handover --force >/dev/null
step "It hands back to the release" a
weftctl --control a.sock handover >/dev/null
step "The release hands over again" b
stop "$a"
start_sm a 1 weftsm -p 5 -P partitions.conf
step "The other is upgraded, and takes the subnet back" a
stop_emulator
