#!/bin/bash
# Files as sites have them: nothing is dropped without a word, and no hint does harm.
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

# check FLAG LINE...: the findings on a file of those lines go to check.txt.
check() {
    printf '%s\n' "${@:2}" >site.conf
    weftsm --check-config "$1" site.conf >check.txt 2>&1
}

# assert_warns PATTERN FLAG LINE..., and the same for an error.
assert_warns() {
    check "${@:2}" || fail "refused: ${*:3}" check.txt
    assert_contains check.txt "warning: $1"
}

assert_rejects() {
    ! check "${@:2}" || fail "accepted: ${*:3}"
    assert_contains check.txt "error: $1"
}

check -F 'dimn_ports_file (null)' 'reassign_lfts FALSE' 'ucast_dump_file (null)' 'qos FALSE' 'qos FALSE'
assert_lacks check.txt warning
printf 'dimn_ports_file /order\n' >site.conf
weftsm -F site.conf -c written.conf
assert_contains written.conf '^port_search_ordering_file /order'
for key in qos_config_vl_enabled \
    drop_unreachable_event_subscriptions prism_an_lmc reply_lid_smps_in_dr respond_unknown_lid_traps \
    fabric_mode_{profile,policy_file} issu_{mode,pre_upgrade_time,timeout}; do
    assert_warns "site.conf:2: $key .*no effect" -F '# one key' "$key 4"
    check -F "$key 0"
    assert_lacks check.txt 'no effect'
done
check -F 'qos_sw2sw_high_limit -1' 'qos_sw2sw_max_vls 0' 'qos_sw2sw_'{vlarb_high,vlarb_low,sl2vl}' (null)' \
    'max_op_vls_ca 1' 'max_neighbor_mtu 4' 'master_sm_lid 1' 'allowed_sm_guids 0x701, 0x702,'
assert_lacks check.txt warning
for guard in 'm_key_per_port TRUE' {cc,vs,n2n}'_key_enable 2' 'sa_enhanced_trust_model TRUE' \
    'service_name2key_map_file /keys' 'tenants_policy_enabled TRUE'; do
    assert_rejects "site.conf:2: ${guard% *} protects the subnet" -F '# one key' "$guard"
    assert_fails "site.conf:2: ${guard% *}" weftsm --simulate fattree:2,2 -o -F site.conf
    check -F "$(sed -n "s/.*write '\(.*\)'$/\1/p" check.txt)"
done
assert_rejects "site.conf:1: allowed_sm_guids: 'sm1' is not a port GUID" -F 'allowed_sm_guids 0x701,sm1'
assert_rejects 'master_sm_lid 3 is not a multiple of 4' -F 'master_sm_lid 3' 'lmc 2'
assert_warns 'site.conf: set, but with no effect: hm_key1 \(line 1\).*brand_new \(line 21\)' \
    -F hm_key{1..20}' 1' 'brand_new 1'
assert_rejects 'site.conf:1: .*each port needs an instance' -F 'guid 0x701,0x702'
assert_warns 'site.conf:2: guid is also set on line 1.*needs an instance' -F 'guid 0x701' 'guid 0x702'
assert_warns "site.conf:1: 'qos true' counts as TRUE, but OpenSM had it off" -F 'qos true'
assert_contains check.txt 'QoS on'
weftsm --simulate fattree:2,2 --dry-run -F site.conf >plan.txt 2>&1
assert_contains plan.txt 'OpenSM had it off'
assert_warns 'site.conf:1: this line counts, but OpenSM passed over it' -F 'lmc=2'
assert_warns '/roots has no effect.*updn ftree' -F 'root_guid_file /roots'
assert_warns 'site.conf:1: ALL_VCAS means all virtual ports' -P 'guests=0x31 : ALL_VCAS=full;'
weftsm --simulate fattree:2,2 --dry-run --details -P site.conf >plan.txt 2>&1
assert_lacks plan.txt 0x8031
for key in s_key qos_sw_high_limit cache_file; do
    assert_rejects "site.conf:1: unknown key '$key'" -F "$key 1"
    assert_lacks check.txt 'did you mean'
done
for member in node7 ALL_HCAS; do
    assert_rejects "site.conf:1: unknown member '$member'; the choices are" -P "a=1 : $member;"
done

rails=$ROOT/test/data/rails.net
for command in route report 'export slurm' nodes; do
    # shellcheck disable=SC2086
    weftctl $command "$rails" >answer.txt 2>stderr.txt
    assert_contains stderr.txt '2 of its 5 nodes, such as "right", .*--origin 0x0002c90300000200'
done
weftctl --origin 0x0002c90300000200 export slurm "$rails" >answer.txt 2>/dev/null
assert_contains answer.txt '^SwitchName=right Nodes=dual,right1$'
weftsm --simulate "$rails" -o >sm.log 2>&1
assert_contains sm.log 'such as "right", .*stay unmanaged; -g 0x0002c90300000200'
weftsm --simulate "$rails" -o -g 0x0002c90300000200 >sm.log 2>&1
assert_contains sm.log 'such as "left"'

sed 's/^Hca 2/[2} "right"[9]\n&/' "$rails" | weftctl diff /dev/stdin "$rails" >/dev/null 2>stderr.txt
assert_contains stderr.txt ':9: text on this line means nothing'
for listing in links lines lst; do
    assert_answer 0 length diff "$ROOT"/test/fuzz/seeds/topology/typed.{net,$listing}
done

weftsim generate fattree:4,2 >whole.topo
for filter in cat expand; do
    $filter whole.topo | fold -w 72 >wrapped.topo
    assert_equal "$(weftctl diff whole.topo wrapped.topo 2>&1)" 'The nodes and cables are the same.' "after $filter"
done

# Slurm: four hosts have an adapter on each of two rails.
weftctl dump fattree:4,2 | jq '(.nodes[] | select(.type == "ca")).description |=
    ["gpu9 mlx5_0", "gpu10 mlx5_0", "gpu11 mlx5_0", "gpu13 mlx5_0",
     "gpu9 mlx5_1", "gpu10 mlx5_1", "gpu11 mlx5_1", "gpu13 mlx5_1"][(.[4:9] | tonumber) - 1]' >gpus.json
hosts_of() {
    weftctl export slurm "$@" | sed -n 's/^[A-Za-z]*Name=\(.*\) Nodes=/\1:/p' | xargs
}
assert_equal "$(hosts_of gpus.json)" 'leaf001:gpu[9-10] leaf002:gpu[11,13]' "the hosts"
assert_equal "$(hosts_of gpus.json --rail mlx5_1)" 'leaf003:gpu[9-10] leaf004:gpu[11,13]' "rail 1"
assert_refused 1 'no adapter.*mlx5_7' export slurm gpus.json --rail mlx5_7
weftctl export slurm gpus.json --block >blocks.conf
assert_equal "$(sed 1d blocks.conf | xargs)" \
    'BlockName=leaf001 Nodes=gpu[9-10] BlockName=leaf002 Nodes=gpu[11,13] BlockSizes=2' "the blocks"
jq '(.nodes[] | select(.description == "gpu13 mlx5_0").guid) as $gone |
    del(.nodes[] | select(.guid == $gone), (.ports[] | select(.peer == $gone)))' gpus.json >cut.json
assert_equal "$(hosts_of cut.json)" "$(hosts_of gpus.json)" "the hosts with a cable down"
sed -E 's/gpu(9|10) mlx5_0/localhost HCA-1/; s/gpu1[13] mlx5_1/clone HCA-1/' gpus.json >unnamed.json
weftctl export slurm unnamed.json >slurm.conf
assert_contains slurm.conf '^# Adapters left out.*: 4$'
assert_lacks slurm.conf 'localhost|clone'
