#!/bin/bash
# A full disk, journald and syslog, each made for the test in a mount namespace of its own.
if [ -z "${ON_EMULATOR:-}" ]; then
    unshare -rm mount -t tmpfs none /run 2>/dev/null || { echo "skipped: no mount namespaces" && exit 77; }
    ON_EMULATOR=1 exec unshare -rm "${BUILD:-build}/bin/weftsim" run fattree:4,2 -- "$0"
fi
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

mount -t tmpfs none /run
mkdir -p /run/systemd/journal /run/state dev
mount -t tmpfs -o size=24m none /run/state
touch dev/{null,zero}
mount --bind /dev/null dev/null
mount --bind /dev/zero dev/zero
ln -s /proc/self/fd dev/fd
mount --rbind dev /dev
trap 'umount -l /dev "$WORK"/dev/{null,zero}; clean_up' EXIT

listen() {
    exec /usr/bin/python3 -uc '
import socket, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
listener.bind(sys.argv[1])
while True:
    print(listener.recv(65536).decode().replace("\n", " | "))' "$1"
}
start journald.txt listen /run/systemd/journal/socket
start syslog.txt listen /dev/log
wait_until test -S /dev/log -a -S /run/systemd/journal/socket

start sm.out weftsm -f syslog --cache_dir /run/state
wait_for_line syslog.txt '^<29>.*weftsm: SUBNET UP'
weftsim fault trap 'leaf002[1]' 129
wait_for_line journald.txt 'MESSAGE=warning: .*trap 129.* PRIORITY=4 .* WEFT_KIND=trap . WEFT_GUID=0x0002c90300000200 . WEFT_PORT=1 '
weftctl priority 3
wait_for_line syslog.txt '^<30>.*ordered: priority 3'
test ! -e syslog

wait_until grep -qs 'priority 3' /run/state/weft-events.db{-wal,} || fail "the order was not written"
! cat /dev/zero >/run/state/filler 2>/dev/null || fail "the disk has no end"
weftsim fault cut 'leaf003[3]'
weftsim wait repaired
wait_for_line journald.txt 'weft-events.db: the disk is full.*WEFT_KIND=history'
assert_answer '["history","lost","traps"]' '[.attention[].kind] - ["state"]' status
weftctl events >events.txt
for line in 'priority 3' 'link down: .*leaf003' '^Warning: .*the disk is full'; do
    assert_contains events.txt "$line"
done
weftctl path node00002 node00005 >/dev/null

# What the disk could not take is written once it can.
rm /run/state/filler
stop "$PID"
start sm.out weftsm -f sm.log --cache_dir /run/state
wait_until answers link-down .kind events --kind link-down || fail "the cut was forgotten" sm.log
assert_answer '[]' '[.attention[] | select(.kind == "history")]' status
stop "$PID"
