#!/bin/bash
# weftsm through libibumad on the emulator: every real fabric comes up with no finding of the
# referee, also when packets are lost, and a port that cannot be used gives one clear message.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

bring_up() {
    rm -f guid2lid
    weftsim run --strict "$@" -- \
        sh -c "weftsm -o -e -t $TIMEOUT_MS --retries $RETRIES -f sm.log && weftsim query up" \
        >run.out 2>&1 || fail "weftsm on $*" run.out sm.log
}

# The benchmark covers the largest with loss too. Sanitizers are slow, and get only small ones.
for fabric in fattree:6,3 "$SHARED"/fabrics/*; do
    [[ $fabric = fattree* || -f $fabric ]] || continue
    size=$(stat -c %s "$fabric" 2>/dev/null || echo 0)
    [[ -z $SANITIZE ]] || ((size < 50000)) || continue
    TIMEOUT_MS=2000 RETRIES=3 bring_up "$fabric"
    ((size > 1000000)) || TIMEOUT_MS=2 RETRIES=1000 bring_up --loss 2 "$fabric"
done

# refuses PATTERN ADAPTER [FLAG...]
refuses() {
    SIM_ADAPTER=$2 assert_fails "$1" weftsim run fattree:4,2 -- weftsm -o -f sm.log "${@:3}"
    assert_equal "$(wc -l <stderr.txt)" 1 "lines on stderr"
    assert_contains sm.log "$1"
}

refuses 'modprobe ib_umad' no-module
refuses 'Permission denied; run as root' no-access
refuses 'is an Ethernet port' ethernet
refuses 'no local port has GUID.*weft0 port 1' '' -g 0x1234
assert_fails 'another subnet manager' weftsim run fattree:4,2 -- \
    sh -c 'exec 3</dev/infiniband/issm0; weftsm -o -f sm.log'
SIM_ADAPTER=split TIMEOUT_MS=2000 RETRIES=3 bring_up fattree:4,2

# The SM finds its device again after a reset, and the hosts return.
cat >reset.sh <<'END'
set -eu
weftsm -s 1 -f sm.log &
weftsim wait up
weftsim query start-hosts
weftsim wait joined
weftsim fault reboot 'node00001 HCA-1'
weftsim wait up
weftsim wait joined
END
weftsim run --strict fattree:4,2 -- bash reset.sh >run.out 2>&1 ||
    fail "weftsm did not recover from a reset of its adapter" run.out sm.log

# Outside programs can use the emulator inside weftsm.
start simulate.out weftsm --simulate fattree:4,2 -f stdout
wait_for_line simulate.out 'SUBNET UP'
SIM_HOST='node00005 HCA-1' weftsim attach "@weftsm-$PID" -- saquery -N >nodes
assert_equal "$(grep -c 'NodeRecord dump' nodes)" 14 "node records from weftsm --simulate"
stop "$PID" || fail "weftsm --simulate did not stop cleanly" simulate.out
