#!/bin/bash
# A host's name stands for all its adapters; and congestion is traced to where it starts.
[ -n "${ON_EMULATOR:-}" ] ||
    ON_EMULATOR=1 exec "${BUILD:-build}/bin/weftsim" run fattree:8,2 -- "$0"
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

# gpu1 is on port 1 of leaves 2 and 3, gpu2 on that of 4 and 5, and gpu3 on that of 6 and 7.
for adapter in {0..5}; do
    weftsim fault rename "$(printf 'node%05d HCA-1' $((5 + 4 * adapter)))" \
        "gpu$((1 + adapter / 2)) mlx5_$((adapter % 2))"
done
echo 'Default=0x7fff : ALL=full;' >partitions.conf
start sm.out weftsm -f sm.log -P partitions.conf
wait_until answers true .subnet_up status || fail "the subnet did not come up" sm.log

both='["gpu1 mlx5_0","gpu1 mlx5_1"]'
assert_answer "$both" 'map(.port.node)' why gpu1
assert_answer "$both" 'map(.port.node)' errors --now GPU1
assert_answer '["leaf002","leaf003","leaf006","leaf007"]' 'map(.to.node)' links --node 'gpu[1,3]'
assert_answer 16 length links --node 'leaf[002-003]'
assert_answer '[["leaf002",5]]' 'map([.from.node, .from.port])' links --node 'leaf002[5]'
assert_refused 1 'has no port 99' links --node 'leaf002[99]'
assert_refused 1 'no node is called "gpu4"' why 'gpu[1-4]'
assert_answer '["mlx5_0mlx5_0","mlx5_1mlx5_1"]' 'map(.source.node[5:] + .destination.node[5:])' path gpu1 gpu2
assert_answer 4 length path node00002 'gpu[2-3]'

# An adapter that is down is still its host's, so it also leaves a partition with it.
weftctl partition create tenant
assert_answer 4 '.members | length' partition add tenant 'gpu[1-2]' --full
weftsim fault cut 'gpu1 mlx5_1'
weftctl sweep
assert_answer '["Active","Absent"]' 'map(.state)' why gpu1
assert_answer '["Active","Down"]' 'map(.state)' links --node gpu1
assert_answer link-down .kind events --node gpu1 --kind link-down
assert_fails 'no path for 1 of 2' weftctl path gpu1 gpu2 >/dev/null
weftctl partition remove tenant gpu1
assert_answer '["gpu2 mlx5_0","gpu2 mlx5_1"]' 'map(.port.node)' partition list tenant
assert_refused 1 'no host is called "leaf001"' partition add tenant 'leaf[001-002]'

# Three hops wait for the last, which is busy. A port off their routes waits even longer.
mapfile -t hops < <(ask '.hops[].from | "\(.node)[\(.port)]"' path node00002 'gpu2 mlx5_0')
assert_equal "${#hops[@]}" 4 "the hops between two leaves"
weftsim fault slow "${hops[3]}" 1xSDR
weftctl sweep
weftctl errors --now >/dev/null
for hop in 0 1 2; do
    weftsim fault count "${hops[hop]}" PortXmitWait $((3000000 - 1000000 * hop))
done
weftsim fault count "${hops[1]}" SymbolErrorCounter 7
weftsim fault count "${hops[3]}" PortXmitData 4000000000
weftsim fault count 'leaf008[2]' PortXmitWait 9000000
weftctl errors --now >/dev/null
roots='.[:4] | map("\(.root.node)[\(.root.port)]") | join(" ")'
assert_answer "leaf008[2] ${hops[3]} ${hops[3]} ${hops[3]}" "$roots" congestion
assert_answer '[true,true,true,false]' '.hops | map(.wait_per_s > 0)' path node00002 'gpu2 mlx5_0'
assert_answer '[7,100]' '[.hops[1].errors, .hops[3].use_percent]' path node00002 'gpu2 mlx5_0'
weftctl congestion >congestion.txt
assert_contains congestion.txt 'starts at "leaf008".* port 2.*the adapter does not take'
assert_contains congestion.txt 'starts at "leaf004".* port 1.*100% used. Other ports that wait for it: 3'
stop "$PID"
