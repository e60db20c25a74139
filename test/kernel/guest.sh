# shellcheck shell=bash
# For the cases in cases/, which run on the host and each boot a guest of their own. The guest works
# in the case's scratch folder, so both sides name files alike. Host N is the adapter weftN, on node
# N + 1 of the fabric unless the case says otherwise, with its IPoIB interface in the namespace hN.
# shellcheck source=test/support/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../support/lib.sh"
export WEFTSIM_SOCKET=$WORK/fabric.socket PATIENCE=${PATIENCE:-120}
SM=${SM:-weftsm}
set -E
trap '[ $BASH_SUBSHELL != 0 ] || fail "line $LINENO: $BASH_COMMAND" ./*.log' ERR

node_name() {
    printf 'node%05d HCA-1' "$1"
}

# boot FABRIC NODE_NUMBER...: boots a guest with an adapter on each of these nodes.
boot() {
    local nodes=() number
    mkfifo shell.in shell.out
    start qemu.out qemu-system-x86_64 -accel tcg -smp 1 -m 1G -nodefaults -nic none -display none \
        -no-reboot -smbios type=1,product=weft-test-guest -serial file:console.log \
        -kernel "$BUILD/guest/vmlinuz" -initrd "$BUILD/guest/initrd" \
        -append "console=ttyS0 quiet panic=-1 oops=panic mitigations=off cryptomgr.notests \
            rdinit=/lib/systemd/systemd systemd.unit=test-shell.service" \
        -virtfs "local,path=$WORK,mount_tag=host,security_model=none" -device virtio-serial \
        -chardev pipe,id=shell,path=shell -device virtserialport,chardev=shell,nr=1 \
        -chardev socket,id=link,path=link.socket,server=on,wait=on \
        -device virtserialport,chardev=link,nr=2
    wait_for_line qemu.out 'waiting for connection'
    for number in "${@:2}"; do
        nodes+=("$(node_name "$number")")
    done
    start bridge.out guest_bridge "$1" "$WEFTSIM_SOCKET" link.socket "${nodes[@]}"
    # QEMU is the only writer of the answers, so a guest that crashes ends the wait for one.
    exec {TO_GUEST}<>shell.in {FROM_GUEST}<shell.out
    guest_wait "[ -e /dev/infiniband/umad$(($# - 2)) ]"
}

# guest COMMAND: runs a line of bash in the guest, and gives its output and its status.
guest() {
    local output status
    printf '%s\0' "$*" >&"$TO_GUEST"
    read -r -d '' -t $((2 * PATIENCE)) -u "$FROM_GUEST" output ||
        fail "the guest did not finish: $*" console.log qemu.out bridge.out
    read -r -u "$FROM_GUEST" status
    [ -z "$output" ] || echo "$output"
    return "$status"
}

# guest_wait COMMAND: repeats it in the guest until it succeeds, or fails the case.
guest_wait() {
    guest "SECONDS=0
        until { $*; } >/run/try 2>&1; do
            ((SECONDS < $PATIENCE)) || { cat /run/try; exit 1; }
            sleep 0.2
        done" >waited.txt ||
        fail "waited in vain for: $*" waited.txt ./*.log
}

port_guid() {
    guest "echo 0x\$(cut -c21- /sys/class/infiniband/weft$1/ports/1/gids/0 | tr -d :)"
}

lid_of() {
    guest "echo \$((\$(</sys/class/infiniband/weft$1/ports/1/lid)))"
}

install_weft() {
    guest '[ -e /usr/bin/weftsm ] || dpkg -i /opt/test/weft.deb' >dpkg.out || fail dpkg dpkg.out
}

# start_sm HOST [FLAG...]: runs $SM on a host, with its log in smHOST.log.
start_sm() {
    local control=
    if [ "$SM" = weftsm ]; then
        install_weft
        control="--control /run/sm$1.socket"
    fi
    rm -f "sm$1.log"
    guest "mkdir -p /var/cache/sm$1
        OSM_CACHE_DIR=/var/cache/sm$1 $SM -g $(port_guid "$1") -f /host/sm$1.log -d2 $control ${*:2} \
            >/dev/null 2>/host/sm$1.err &
        echo \$! >/run/sm$1.pid"
}

# signal_sm HOST SIGNAL
signal_sm() {
    guest "kill -s $2 \$(</run/sm$1.pid)"
}

# stop_sm HOST [SIGNAL]
stop_sm() {
    signal_sm "$1" "${2:-TERM}"
    guest_wait "[ ! -e /proc/\$(</run/sm$1.pid) ]"
}

# ask_sm HOST WORD...
ask_sm() {
    guest "weftctl --control /run/sm$1.socket ${*:2}"
}

await_subnet() {
    wait_for_line "sm$1.log" 'SUBNET UP'
}

# on HOST COMMAND: runs a command in the host's network namespace.
on() {
    guest "ip netns exec h$1 ${*:2}"
}

# The addresses are those for documentation, and the guest has no other network. Each NETWORK, a
# digit, is a subnet of its own.
ipv4_of() {
    echo "192.0.2.$((16 * ${2:-0} + $1 + 1))"
}

ipv6_of() {
    echo "2001:db8:${2:-0}::$(($1 + 1))"
}

# give_addresses HOST INTERFACE NETWORK
give_addresses() {
    guest "ip -n h$1 -batch - <<<'address add $(ipv4_of "$1" "$3")/28 dev $2
        address add $(ipv6_of "$1" "$3")/64 dev $2 nodad
        link set $2 up'"
}

# start_ipoib HOST...: moves each host's interface into its namespace as "ib", on network 0.
start_ipoib() {
    local host
    for host; do
        guest "for path in /sys/class/net/ib*; do
                [[ \$(<\$path/address) != *\$(cut -c21- /sys/class/infiniband/weft$host/ports/1/gids/0 |
                    sed -E 's/(..)(..)(:|\$)/\1:\2\3/g') ]] || name=\${path##*/}
            done
            [ -e /run/netns/h$host ] || ip netns add h$host
            ip link set \$name netns h$host name ib"
        give_addresses "$host" ib 0
    done
}

# await_ping HOST ADDRESS [FLAG...]
await_ping() {
    guest_wait "ip netns exec h$1 ping -c 1 -W 1 ${*:3} $2"
}
