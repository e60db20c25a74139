#!/bin/bash
# weftctl against weftsm on an emulated fabric, which is asked in turn what really happened.
[ -n "${ON_EMULATOR:-}" ] ||
    ON_EMULATOR=1 exec "${BUILD:-build}/bin/weftsim" run fattree:6,2 -- "$0"
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

keys=(--m_key 0x5ec2e7000000001 --sm_key 0x5ec2e7000000002 --sa_key 0x5ec2e7000000003)
echo 'Default=0x7fff, ipoib : ALL=full;' >partitions.conf
weftsim fault slow 'node00009 HCA-1' 1xSDR
start sm.out weftsm -f sm.log -P partitions.conf -p 3 "${keys[@]}" --metrics-file weft.prom \
    --event_db_dump_file counters.json
daemon=$PID
wait_for_line sm.log 'SUBNET UP'
wait_until answers true .subnet_up status

assert_answer '["master","auto",9,18,36]' \
    '[.state, .routing.engine, .counts.switches, .counts.cas, .counts.active_links]' status
assert_answer '["slow"]' '[.attention[].kind]' status
assert_answer '[["node00009 HCA-1","1xSDR","4xHDR"]]' 'map([.to.node, .rate, .capability])' links --slow
assert_answer '[2.5,4]' '[.rate_gbps, (.hops | length)]' path node00001 node00009
assert_equal "$(weftctl priority) $(weftctl priority 9) $(weftctl log-level verbose)" '3 9 verbose' \
    "settings"
assert_refused 1 'from 0 to 15' priority 16
assert_refused 1 'is not a switch' drain node00002

# The slow host is refused by the broadcast group, and the others are in it.
weftsim query start-hosts
wait_until answers 17 '.[0].members' groups || fail "hosts did not join" sm.log
assert_answer 17 length groups 0xc000
wait_until answers 1 '[.[].findings[] | select(.subject == "multicast")] | length' why node00009
weftctl why node00009 >why.txt
assert_contains why.txt 'refused .*2.5 Gb/s'
assert_answer '["node00009 HCA-1"]' '[.attention[] | select(.kind == "no-ipoib").port.node]' status
assert_contains sm.log 'node00009.* has no IPoIB in partition 0x7fff.*2.5 Gb/s'

start follow.txt weftctl events --follow --last 0
follower=$PID
weftctl dump >before.json
weftsim fault cut 'leaf002[5]'
wait_until answers 1 '[.attention[] | select(.kind == "lost")] | length' status || fail "no cut" sm.log
assert_answer 'missing leaf002 5' '.[] | "\(.change) \(.from.node) \(.from.port)"' diff before.json
for end in leaf002:5 spine002:2; do
    assert_answer 'Down link event' '.[] | [.state, .findings[].subject] | join(" ")' why $end
done
assert_answer '[0,5]' 'map(.port.port)' why leaf002
assert_answer '[0,2]' 'map(.port.port)' why spine002
weftsim fault restore 'leaf002[5]'
wait_until answers 0 length diff before.json || fail "the cable did not return" sm.log
wait_until answers '["no-ipoib","slow"]' '[.attention[].kind]' status || fail "the cable stayed lost" sm.log

weftsim fault cut 'node00012 HCA-1'
wait_until answers 17 .counts.cas status || fail "the host stayed" sm.log
weftctl why node00012 >why.txt
assert_contains why.txt 'it left the subnet'
assert_contains why.txt 'it was cabled to "leaf004".* port 3, which is Down'
weftsim fault restore 'node00012 HCA-1'
wait_until answers 36 .counts.active_links status || fail "the host stayed away" sm.log

# Without --perfmgr nothing is cleared, so a counter stops when it is full.
assert_refused 1 'errors --now' errors
weftsim fault count 'leaf003[4]' SymbolErrorCounter 60000
assert_answer '[["leaf003",4,60000,0]]' \
    'map(select(.counters.symbol_errors > 0) | [.port.node, .port.port, .counters.symbol_errors, .errors_per_minute])' errors --now
weftsim fault count 'leaf003[4]' SymbolErrorCounter 40000
weftsim fault count 'node00004 HCA-1' PortRcvErrors 5
assert_answer '[["leaf003",65535],["node00004 HCA-1",5]]' \
    '.[:2] | map([.port.node, .counters.symbol_errors + .counters.receive_errors])' errors --now
assert_answer '[]' '["leaf003", "node00004 HCA-1"] - [.attention[] | select(.kind == "errors").port.node]' status
assert_equal "$(jq length counters.json)" 72 "ports in the file of counters"

weftsim fault loss 'node00005 HCA-1' 100
weftctl errors --now >errors.txt
assert_contains errors.txt '^71 ports were read.*did not answer: 1'
weftsim fault loss 'node00005 HCA-1' 0

# A drained spine carries nothing, by the tables.
# shellcheck disable=SC2016
uses_of_spine() {
    ask '[.nodes[] | select(.description == "spine003").ports[0].lid] as [$own] |
        [.nodes[] | select(.description | startswith("leaf")).lft | [scan("..")] | del(.[$own])[] |
         select(. == "06")] | length' dump --tables
}
(($(uses_of_spine) > 0)) || fail "spine003 was not in use"
weftctl drain spine003
assert_equal "$(uses_of_spine)" 0 "routes through the drained spine"
assert_answer spine003 '.attention[] | select(.kind == "drained").port.node' status
weftctl dump --counters >drained.json
assert_schema drained.json
assert_equal "$(jq -c '[.drains[].node, (.nodes[] | select(.ports[0].drained) | .description, .tier),
    (.nodes[] | select(.description == "leaf003") | .tier, .ports[4].counters.symbol_errors),
    (.time, .counters_time | now - (.[:19] + "Z" | fromdate) | . >= 0 and . < 600)]' drained.json)" \
    '["spine003","spine003",2,1,65535,true,true]' "the drains, tiers, counters and times of a dump"
assert_answer '[["node00009 HCA-1","4xHDR"]]' 'map([.to.node, .capability])' links --slow drained.json
weftctl undrain spine003
weftctl rebalance
(($(uses_of_spine) > 0)) || fail "spine003 is not in use again"
weftsim query up

# The workers are resized while a client keeps the SA busy.
SIM_HOST='node00002 HCA-1' start load.txt mad_load path 3000 32
for count in 1 5 2 8 3; do
    assert_equal "$(weftctl threads $count)" $count "threads"
done
wait "$PID" || fail "requests were lost" load.txt
assert_answer '[3,true]' '[(.workers | length), ([.receivers[].count] | max >= 3000)]' stats

# A window counts only what happens within it, and names the host that asks.
assert_answer 3000 '.requesters[] | select(.port.node == "node00002 HCA-1").requests / 1000 | floor * 1000' stats
SIM_HOST='node00003 HCA-1' start load.txt sa_client paths 60 1 20
wait_until answers true 'any(.requesters[]; .port.node == "node00003 HCA-1")' stats --interval 0.2s
weftctl --json stats --interval 200ms >window.json
stop "$PID"
assert_equal "$(jq -c '[.seconds >= 0.2, any(.requesters[]; .port.node == "node00002 HCA-1"),
    ([.receivers[].count] | max < 3000), ([.workers[].count] | max < 3000)]' window.json)" \
    '[true,false,true,true]' "a window"
for interval in 10 0s 2h -1s soon; do
    assert_refused 1 'from 100ms to 1h' stats --interval "$interval"
done

echo 'Default=0x7fff : NOBODY;' >partitions.conf
assert_refused 1 'partitions.conf:1' reload
echo 'Default=0x7fff, ipoib : ALL=limited, SELF=full;' >partitions.conf
weftctl reload
assert_fails 'there is no path' weftctl path node00002 node00003

# No output holds a key, and a description stays text in all of them.
weftsim fault rename 'node00004 HCA-1' '"a\b <img> }"'
weftctl sweep
for command in status nodes links groups sms stats events errors 'why 4' report 'dump --tables' \
    'metrics --traffic'; do
    # shellcheck disable=SC2086
    weftctl $command >"text.${command%% *}"
done
assert_contains text.errors '<img>'
assert_plain_text text.*
! grep -il 5ec2e7 text.* || fail "a key was shown"
assert_schema before.json text.dump
assert_contains text.metrics '^weft_port_errors_total.*node="leaf003".*symbol_errors"} 65535$'
if command -v promtool >/dev/null; then
    promtool check metrics <text.metrics
    promtool check metrics <weft.prom
fi

weftctl errors --reset
assert_answer 0 length errors

SIM_HOST='node00018 HCA-1' start standby.out weftsm -f standby.log -P partitions.conf "${keys[@]}" \
    --control standby.sock --cache_dir standby -p 1
wait_until answers '["master","standby"]' 'map(.state)' sms || fail "no standby" standby.log
wait_until answers 'node00001 HCA-1' .master.port.node --control standby.sock status
weftctl handover node00018
wait_until answers master .state --control standby.sock status || fail "no handover" standby.log

stop "$PID"
stop "$daemon"
! wait "$follower" || fail "the follower did not notice that the SM stopped"
assert_equal "$(grep '^{' follow.txt | jq -r 'select(.kind == "link-up").kind' | head -1)" link-up "events"
assert_equal "$(ls run weft.prom 2>/dev/null)" run: "what the daemon left behind"
