#!/bin/bash
# Disabling ports, maintenance, automatic drains, and what monitoring makes of each.
[ -n "${ON_EMULATOR:-}" ] ||
    ON_EMULATOR=1 exec "${BUILD:-build}/bin/weftsim" run --strict fattree:8,2 -- "$0"
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

start_sm() {
    start sm.out weftsm -f sm.log -e "$@"
    wait_until answers true .subnet_up status || fail "the subnet did not come up" sm.log
}

# assert_check STATUS PATTERN [WORD...]
assert_check() {
    local status=0
    weftctl status --check "${@:3}" >check.txt 2>&1 || status=$?
    assert_equal "$status $(wc -l <check.txt)" "$1 1" "the status and lines of $(cat check.txt)"
    assert_contains check.txt "$2"
}

await_kinds() {
    wait_until answers "$1" '[.attention[].kind] | join(" ")' status ||
        fail "status never came to: $1" <(weftctl status) sm.log
}

assert_check 2 '^WEFT CRITICAL - no weftsm'
assert_check 3 '^WEFT UNKNOWN - unknown option' --nonsense
start_sm
assert_check 0 '^WEFT OK - .* \| problems=0 .*active_links=64$'

# Each is disabled at a switch, on the SM's side, and again after a reboot and after a restart.
assert_answer 'leaf003 2' '.port | "\(.node) \(.port)"' port disable node00010
assert_answer 'spine002 4' '.port | "\(.node) \(.port)"' port disable leaf004:6
assert_answer 62 .counts.links status
assert_check 0 'maintenance=2'
stop "$PID"
rm weft-*.db
weftsim fault reboot spine002
start_sm
weftsim fault reboot leaf003
weftctl sweep
wait_until answers '[62,62]' '.counts | [.links, .active_links]' status || fail "a port came back" sm.log
await_kinds 'disabled disabled'
assert_refused 1 'is disabled' port reset node00010
assert_answer Active .state port enable node00010
assert_answer Active .state port enable leaf004:6
await_kinds ''
drops=$(ask '.[0].counters.link_downed' errors --now node00011)
assert_answer Active .state port reset node00011
assert_answer $((drops + 1)) '.[0].counters.link_downed' errors --now node00011

assert_refused 1 'would cut off this SM' port disable node00001
assert_refused 1 'would cut off this SM' port reset leaf001:1
assert_refused 1 'is not one port' port disable leaf002
weftctl port disable leaf006:5
weftctl port disable leaf006:6
assert_refused 1 'would leave 25% of the uplink capacity of "leaf006"' port disable leaf006:7
weftctl port disable leaf006:7 --force
assert_refused 1 'would split the fabric, and cut off 5 ' port disable leaf006:8
weftctl port disable leaf006:8 --force
assert_answer 28 .counts.cas status
for port in 8 7 6 5; do weftctl port enable leaf006:$port; done
weftsim wait up
await_kinds ''
stop "$PID"

# Maintenance raises no alert, and a switch that is off still counts against the capacity.
start_sm
weftctl errors --now >/dev/null
assert_answer 75 .capacity_percent drain spine001
weftsim fault kill spine001
assert_answer 50 .capacity_percent drain spine002
weftsim fault count 'leaf002[6]' SymbolErrorCounter 5000
weftsim fault trap 'leaf002[6]' 129
weftctl sweep
assert_refused 1 'without --force: it would leave 25%' drain spine003
assert_check 0 'maintenance=2'
assert_answer '[true,false]' '[.maintenance, .warning]' events --kind switch-down --last 1
weftctl metrics --links >metrics.txt
assert_equal "$(grep -c '^weft_link_state.*to="spine001".*tier="1-2"} 1$' metrics.txt)" 8 "lost links"
assert_equal "$(grep -c '^weft_link_maintenance' metrics.txt)" 16 "links under maintenance"
assert_contains metrics.txt '^weft_link_rate_bytes_per_second.*to="node00002 HCA-1".*tier="host"} 25000000000$'
weftsim fault revive spine001
wait_until answers 64 .counts.links status || fail "the spine stayed away" sm.log
weftctl undrain spine001
weftctl undrain spine002
weftctl errors --now >/dev/null
await_kinds ''
assert_lacks sm.log 'warning.*(spine001|trap)'

for _ in 1 2 3; do
    weftsim fault cut 'node00020 HCA-1' && weftctl sweep
    weftsim fault restore 'node00020 HCA-1' && weftctl sweep
done >/dev/null
weftsim fault trap 'leaf007[1]' 130
await_kinds 'flapping traps'
assert_check 1 '^WEFT WARNING - .*flapping at leaf005:4'
wait_for_line sm.log 'warning: .*node00020.* is flapping'
stop "$PID"

# The worse of two bad uplinks is drained, the cap saves the other, and a host's link is left alone.
start_sm --perfmgr --perfmgr_sweep_time_s 3600
weftctl errors --now >/dev/null
count_errors() {
    weftsim fault count 'leaf008[5]' SymbolErrorCounter 900
    weftsim fault count 'leaf008[6]' PortRcvErrors 400
    weftsim fault count 'leaf007[5]' SymbolErrorCounter 20
    weftsim fault count 'leaf007[6]' PortXmitDiscards 900
    weftsim fault count 'leaf007[2]' SymbolErrorCounter 900
    weftctl errors --now >/dev/null
}
drained='[.attention[] | select(.kind | test("drained")) | "\(.kind) \(.port.node):\(.port.port)"] | join(",")'
count_errors
assert_answer '' "$drained" status
weftctl errors --now >/dev/null # a question between two readings puts nothing off
count_errors
assert_answer 'auto-drained leaf008:5' "$drained" status
wait_for_line sm.log 'warning: the link of "leaf008".* port 5 .* is drained; 75%'
wait_for_line sm.log 'warning: the link of "leaf008".* port 6 .* stays in use: that would leave 50%'
weftctl metrics --links --traffic >metrics.txt
weftctl drain spine001:8
assert_answer 'drained leaf008:5' "$drained" status
stop "$PID"

# The rules and the dashboard use only series that exist, in queries that Prometheus accepts.
monitoring=$ROOT/core/control/monitoring
grep -ohE 'weft_[a-z_]+' "$monitoring"/* | sort -u | while read -r name; do
    assert_contains metrics.txt "^$name\{"
done
need promtool
promtool check metrics <metrics.txt
promtool test rules "$ROOT/test/support/alerts_test.yml"
jq '{groups: [{name: "panels", rules: [.panels[] | .id as $id | .targets[] |
    {record: "panel\($id)\(.refId)", expr}]}]}' "$monitoring/dashboard.json" >panels.yml
promtool check rules panels.yml
