#!/bin/bash
# Captures and bundles: whole, bounded, and with none of the keys that the SM and its clients use.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
if [ "${1:-}" != inside ]; then
    weftsim run fattree:4,2 -- "$ROOT/test/system/${0##*/}" inside
    exit
fi
HEADER=24 FRAME=322
KEY=5ec2e75ec2e7 SERVICE_KEY=202122232425262728292a2b2c2d2e2f

assert_no_key_in() {
    od -An -v -tx1 "$1" | tr -d ' \n' >hex.txt
    ! grep -q -e $KEY -e $SERVICE_KEY hex.txt || fail "$1 holds a key"
}

# has_mads FILE CLASS METHOD ATTRIBUTE, in hexadecimal.
has_mads() {
    od -An -v -j $HEADER -w$FRAME -tx1 "$1" | awk -v wanted="$2 $3 $4" \
        '$62 " " $64 " " $77 $78 == wanted { found = 1 } END { exit !found }'
}

cat >sm.conf <<END
m_key 0x${KEY}0001
m_key_protection_level 2
sm_key 0x${KEY}0002
sa_key 0x${KEY}0003
cc_key 0x${KEY}0004
congestion_control TRUE
END
echo 'Default=0x7fff, ipoib: ALL=full;' >partitions.conf
echo 'from before a crash' >all.pcap
start weftsm.out weftsm -F sm.conf -P partitions.conf -f weftsm.log --capture all.pcap --control control
master=$PID
wait_for_line weftsm.log 'SUBNET UP'
assert_contains all.pcap.1 'before a crash'

export WEFT_CONTROL=$WORK/control SIM_HOST='node00005 HCA-1'
weftctl capture >live.pcap 2>live.err &
live=$!
wait_until test -s live.pcap
start standby.out weftsm -F sm.conf -P partitions.conf -f standby.log --control standby.control
standby=$PID
wait_for_line standby.log 'STANDBY'
export SIM_HOST='node00003 HCA-1'
saquery --smkey 0x${KEY}0003 PIR >/dev/null
saquery --smkey 0x${KEY}0003 SMIR >/dev/null
sa_client register
smpquery -t 10 -y 0x${KEY}0005 -D nodeinfo 0,1 >/dev/null 2>&1 && fail "a wrong M_Key was accepted"
wait_until has_mads live.pcap 01 05 0002 || fail "the trap about the wrong M_Key was not captured"

# A refused reload quotes the mistyped key.
sed -i "s/^sm_key.*/&x/" sm.conf
assert_fails $KEY weftctl reload
wait_for_line weftsm.log $KEY
mkdir elsewhere
(cd elsewhere && weftctl bundle ../bundle.tar.gz >/dev/null)
assert_equal "$(stat -c %a bundle.tar.gz all.pcap | uniq)" 600 "the modes"
tar xf bundle.tar.gz
! grep -ri $KEY weft-bundle || fail "the bundle holds a key"
assert_contains weft-bundle/weftsm.log 'SUBNET UP'
assert_contains weft-bundle/contents.txt '"m_key": "secret"'
assert_contains weft-bundle/contents.txt '^/proc/version: Linux'
assert_equal "$(grep -c 'from the daemon$' weft-bundle/contents.txt)" 8 "answers"
cmp partitions.conf weft-bundle/partition_config_file
assert_equal "$(jq '.nodes | length' weft-bundle/fabric.json)" 14 "nodes in the dump"
assert_no_key_in weft-bundle/capture.pcap

weftctl capture --seconds 1 >second.pcap
assert_equal $(($(stat -c %s second.pcap) % FRAME)) $HEADER "the bytes beyond whole frames"
stop "$standby"
stop "$master"
wait "$live" && fail "a capture that was cut short claimed success"
for file in all.pcap live.pcap; do
    assert_no_key_in $file
done
for kind in '81 02 0015' '81 81 0020' '01 05 0002' '03 92 0012' '03 92 0018' '21 01 0011' \
    '03 81 0031'; do
    # shellcheck disable=SC2086
    has_mads all.pcap $kind || fail "no MAD of the kind $kind was captured"
done

assert_fails "weftsm's flags" weftctl bundle dead.tar.gz
weftctl bundle dead.tar.gz -f weftsm.log --capture all.pcap >/dev/null
tar xOf dead.tar.gz weft-bundle/capture.pcap | cmp - all.pcap
assert_fails 'cannot pack' env TMPDIR="$WORK" weftctl bundle missing/dead.tar.gz -f weftsm.log

weftsm --simulate fattree:8,3 -o -f bounded.log --capture bounded.pcap --capture-size 1 >/dev/null
assert_equal "$(stat -c %s bounded.pcap)" $(((2 ** 20 - HEADER) / FRAME * FRAME + HEADER)) "the size"
assert_contains bounded.log 'reached --capture-size'
assert_fails 'cannot write the capture' weftsm --simulate fattree:4,2 -o -f stdout --capture missing/x >/dev/null
