#!/bin/bash
# The emulated devices accept all that OpenSM writes, and the referee sees the credit loops that
# ibdmchk sees. The larger fabrics are in test/bench/emulator_devices.sh.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
# shellcheck source=test/support/calibrate.sh
source "$ROOT/test/support/calibrate.sh"

compare_verdicts torus:5,1,1,1 hosts
assert_equal "$LOOP" yes "a credit loop among shortest paths round a ring"
compare_verdicts fattree:4,3 hosts -R ftree
assert_equal "$LOOP" no "a credit loop in a fat tree"

cat >partitions.conf <<'END'
Default=0x7fff, ipoib: ALL=limited, SELF=full;
storage=0x11, ipoib: ALL=full;
END
cat >opensm.conf <<'END'
qos TRUE
lmc 1
m_key 0x1234
m_key_protection_level 2
m_key_lease_period 60
congestion_control TRUE
cc_sw_cong_setting_control_map 0x1f
cc_ca_cong_setting_control_map 0xffff
cc_cct 0:1,0:2
END
for fabric in fattree:4,2 "$SHARED"/fabrics/{ufm-small,plafrim}.topo; do
    [[ $fabric != *.topo || -e $fabric ]] || continue
    opensm_on_emulator "$fabric" '' -F "$WORK/opensm.conf" -P "$WORK/partitions.conf"
done
