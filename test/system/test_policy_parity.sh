#!/bin/bash
# Under the same files, OpenSM and weftsm leave the same PortInfo, P_Key, SL2VL and arbitration
# contents and congestion settings, and give the same paths and multicast groups.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
need opensm saquery ibccquery weftsim

# Ports 1 of the hosts of fattree:4,2, the first of which runs the SM.
guid() {
    printf '0x0002c9030000%02x01' $(($1 + 6))
}

gid() {
    printf 'fec0::%s:2:c903:0:%02x01' "$PREFIX_END" $(($1 + 6))
}

paths() {
    local from to query
    while read -r from to query; do
        echo "path $from $to $query"
        # shellcheck disable=SC2086
        saquery $query --sgid-to-dgid "$(gid "$from")-$(gid "$to")" |
            grep -E '\s(pkey|sl|mtu|rate|pkt_life)\.' || true
    done <<END
2 3
4 5
2 3 --qos_class 8
3 2 --qos_class 8
5 6 --pkey 0x8102
2 5 --pkey 0x8200
5 6 --service_id 0x10005
END
}

congestion() {
    ibccquery -G SwitchCongestionSetting 0x0002c90300000200
    ibccquery -G CACongestionSetting "$(guid 3)"
    ibccquery -G CongestionControlTable "$(guid 3)"
}

# Inside the emulator. OpenSM fits SL2VL tables to the agreed VLs only in its second sweep.
observe() {
    start "$1.out" "$1" -F "$2/opensm.conf" -d2 -f "$WORK/$1.log"
    wait_for_line "$1.log" 'SUBNET UP'
    kill -HUP "$PID"
    wait_for_line "$1.log" 'SUBNET UP' 2
    port_tables "$(sed -n 's/^m_key //p' "$2/opensm.conf")"
    if grep -q '^congestion_control' "$2/opensm.conf"; then
        wait_until eval 'congestion | grep -q "CCTI_Limit:\.*2$"'
        congestion | grep -v '^#'
    else
        paths
        saquery -g | grep -E 'MGID|Mtu|pkey|Rate|SL' | paste - - - - - | sort
    fi
}

# Each SM finds the ports locked by the other, and its keys in the state folder.
take_turns() {
    local key=16 sm
    for sm in opensm weftsm opensm; do
        printf 'm_key %s\nm_key_protection_level 2\n' $((++key)) >opensm.conf
        "$sm" -o -F opensm.conf -P /dev/null -f "$WORK/turn.log" >/dev/null
        assert_equal "$(port_tables $key | grep -c "Mkey $(printf 0x%x $key)")" 14 "ports with the key of $sm"
    done
}

if [ $# != 0 ]; then
    "$@"
    exit
fi
weftsim run fattree:4,2 -- "$ROOT/test/system/test_policy_parity.sh" take_turns

# compare NAME: takes the options on stdin.
compare() {
    local sm runs=()
    {
        echo "partition_config_file $WORK/partitions.conf"
        echo "qos_policy_file $WORK/qos.conf"
        echo "subnet_prefix 0xfec000000000000$((++PREFIX_END))"
        cat
    } >opensm.conf
    for sm in opensm weftsm; do
        weftsim run fattree:4,2 -- "$ROOT/test/system/test_policy_parity.sh" observe "$sm" "$WORK" \
            >"$sm.txt" 2>"$sm.err" &
        runs+=($!)
    done
    wait "${runs[0]}" || fail "opensm with $1" opensm.err
    wait "${runs[1]}" || fail "weftsm with $1" weftsm.err
    assert_contains weftsm.txt 'node00008.* P_Keys'
    assert_contains weftsm.txt 'pkt_life|CCTI_Limit'
    diff -U1 opensm.txt weftsm.txt >difference.txt || fail "the SMs differ with $1" difference.txt
}
export PREFIX_END=0

cat >partitions.conf <<END
Default=0x7fff, ipoib, mtu=5, rate=7 : ALL=full, $(guid 4)=limited, $(guid 5)=limited;
a=0x0200, sl=2, ipoib : $(guid 2)=full, $(guid 3)=both, SELF=full;
b=0x0101, indx0 : $(guid 3), $(guid 4)=full;
c=0x0003 : ALL_CAS=full;
c=3 : $(guid 2)=limited;
d=0x0102, ipoib, sl=1 :
    mgid=ff12:601b::16
    mgid=ff12::7, mtu=2, scope=5
    ALL=full;
END
compare "partitions and keys" <<END
m_key 0x1234
m_key_protection_level 2
m_key_lease_period 5
part_enforce in
subnet_timeout 16
leaf_head_of_queue_lifetime 12
vl_stall_count 3
END

cat >qos.conf <<END
port-groups
    port-group
        name: Two
        port-guid: $(guid 2)
    end-port-group
    port-group
        name: Tenants
        partition: b
    end-port-group
end-port-groups
qos-levels
    qos-level
        name: Narrow
        sl: 3
        mtu-limit: 3
        rate-limit: 6
        packet-life: 8
    end-qos-level
end-qos-levels
qos-match-rules
    qos-match-rule
        source: Two
        destination: Tenants
        qos-class: 7-9
        qos-level-name: Narrow
    end-qos-match-rule
end-qos-match-rules
qos-ulps
    default : 0
    sdp, port-num 1-9 : 2
    ipoib, pkey 0x102 : 1
end-qos-ulps
END
compare "QoS" <<END
qos TRUE
use_optimized_slvl TRUE
qos_high_limit 6
qos_ca_sl2vl 0,1,2,3,5,5,5,12,15,
qos_ca_vlarb_low 1:64,9:3
qos_swe_vlarb_high 0:255,1:128
qos_swe_high_limit 255
END

echo 'Default=0x7fff : ALL=full; a=1 : ALL=both;' >partitions.conf
compare "congestion control" <<END
allow_both_pkeys TRUE
max_op_vls 2
congestion_control TRUE
cc_sw_cong_setting_control_map 0x1f
cc_sw_cong_setting_victim_mask 0x1e
cc_sw_cong_setting_threshold 0x0f
cc_sw_cong_setting_packet_size 8
cc_sw_cong_setting_credit_starvation_threshold 3
cc_sw_cong_setting_credit_starvation_return_delay 1:20
cc_sw_cong_setting_marking_rate 10
cc_ca_cong_setting_port_control 1
cc_ca_cong_setting_control_map 0x0001
cc_ca_cong_setting_ccti_timer 0 150
cc_ca_cong_setting_ccti_increase 0 1
cc_ca_cong_setting_trigger_threshold 0 2
cc_cct 0:0,1:100,3:200
END
