#!/bin/bash
# The Debian package and its unit under real systemd, from installation to purge.
# shellcheck source=test/kernel/guest.sh
source "$(dirname "$0")/../guest.sh"
[ "$SM" = weftsm ] || skip "this is about Weft's package"
boot fattree:4,2 1 3
guid=$(port_guid 0)
unit=weftsm@$guid.service log=/var/log/weft/$guid/weftsm.log

property() {
    guest "systemctl show --value --property $1 $unit"
}

await_status() {
    guest_wait "systemctl status --no-pager $unit | tee /dev/stderr | grep -q 'Status: \"$1'"
}

install_weft
guest "! pgrep weftsm" || fail "installing started an SM"
guest "mkdir -p /etc/opensm
    echo 'm_key 0x5ec2e7' >/etc/opensm/opensm.conf
    echo 'Default=0x7fff, ipoib: ALL=full;' >/etc/opensm/partitions.conf"

# Ready means that it can be asked at once.
guest "systemctl --quiet enable --now $unit && weftctl status" >status.txt ||
    fail "the unit did not start" status.txt <(guest journalctl --no-pager -u "$unit")
await_status 'master, subnet up'
pid=$(property MainPID)

# The sandbox is in force, and the SM needs nothing that it forbids.
guest "cat /proc/$pid/status" >process.txt
assert_contains process.txt '^CapEff:\s0+$'
assert_contains process.txt '^NoNewPrivs:\s1'
assert_contains process.txt '^Seccomp:\s2'
guest "nsenter --target $pid --mount touch /etc/intruder" >intruder.txt && fail "/etc can be written"
assert_contains intruder.txt 'Read-only file system'
guest "weftctl capture --seconds 1 >/host/mads.pcap && weftctl bundle /host/bundle.tar.gz" >/dev/null
tar xOf bundle.tar.gz weft-bundle/weftsm.log >bundled.txt
assert_contains bundled.txt 'SUBNET UP'
assert_lacks bundled.txt 'error: '
guest_wait "grep -q 5ec2e7 /var/lib/weft/$guid/guid2mkey"

guest "echo 'blue=0x0123: ALL=full;' >>/etc/opensm/partitions.conf && systemctl reload $unit"
guest_wait "grep -q 0x8123 /sys/class/infiniband/weft1/ports/1/pkeys/[0-9]"
guest "echo 'nonsense' >>/etc/opensm/partitions.conf && ! systemctl reload $unit" >/dev/null ||
    fail "a bad file was reloaded"
guest "sed -i '\$d' /etc/opensm/partitions.conf"

guest "logrotate --force /etc/logrotate.d/weft"
guest "grep -q 'SUBNET UP' $log.1"
guest_wait "weftctl sweep && weftctl reload && [ -s $log ]"
assert_equal "$(property MainPID)" "$pid" "the process after reloads and a rotation"

# It feeds the watchdog by itself. Once it is frozen, systemd replaces it; a shorter limit than the
# unit's minute saves the wait.
fed=$(property WatchdogTimestampMonotonic)
guest_wait "(( \$(systemctl show --value --property WatchdogTimestampMonotonic $unit) > $fed ))"
guest "mkdir /run/systemd/system/$unit.d
    printf '[Service]\nWatchdogSec=8\n' >/run/systemd/system/$unit.d/short.conf
    systemctl daemon-reload && systemctl restart $unit"
await_status 'master, subnet up'
pid=$(property MainPID)
guest "rm -r /run/systemd/system/$unit.d && systemctl daemon-reload && kill -STOP $pid"
guest_wait "[ ! -e /proc/$pid ] && systemctl is-active $unit"
await_status 'master, subnet up'
guest "journalctl --no-pager -u $unit" >journal.txt
assert_contains journal.txt 'Watchdog timeout'
guest "cat $log.1 $log" >whole.log
assert_contains journal.txt 'Entering MASTER'
(($(grep -c 'Entering MASTER' journal.txt) <= $(grep -c 'Entering MASTER' whole.log))) ||
    fail "the journal has lines twice" journal.txt

guest "systemctl stop $unit"
assert_equal "$(property Result) $(property ExecMainStatus)" 'success 0' "the result of a stop"
guest_wait "! smpquery -C weft0 -y 0x5ec2e7 -D portinfo 0 | grep -w IsSM"

guest "systemctl start $unit && dpkg --purge weft" >dpkg.out
guest "! pgrep weftsm" || fail "the SM outlives its package"
guest "ls -d /usr/bin/weft* /lib/systemd/system/weft* /etc/logrotate.d/weft /var/lib/weft/*/guid2mkey \
    /etc/systemd/system/*/weft* 2>/dev/null; true" >left.txt
assert_lacks left.txt .
