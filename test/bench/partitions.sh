#!/bin/bash
# One host joins one of 1,000 partitions. OpenSM is given a new file and SIGHUP, and weftsm the
# command weftctl partition add. PARTITIONS_SHAPE picks another fabric.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
export WEFT_RUN_DIR=$WORK/run

shape=${PARTITIONS_SHAPE:-fattree:36,3}

# Deals the hosts out over the partitions, and sets $newcomer to one that is not in the first.
write_partitions() {
    sed -nE 's/^\[[0-9]+\]\(([0-9a-f]+)\).*/0x\1/p' fabric.topo >hosts
    newcomer=$(sed -n 2p hosts)
    awk '{ key = (NR - 1) % 1000 + 1; members[key] = members[key] (NR > 1000 ? ", " : "") $1 }
        END { print "Default=0x7fff, ipoib : ALL=limited, SELF=full;"
              for (key = 1; key <= 1000; key++)
                  printf "p%d=%d, defmember=full : %s;\n", key, key, members[key] }' \
        hosts >partitions.conf
}

has_key() {
    SIM_HOST=$(ibsim_host 2) on_ibsim smpquery -D pkeys 0 2>/dev/null | grep -q 0x8001
}

# begin SM FLAG...: brings the fabric up.
begin() {
    ibsim_start "$shape"
    write_partitions
    SMP_COUNTS=$1.counts start_on_ibsim "$1.out" "$@" -s 0 -d2 -e -f "$WORK/$1.log" -P partitions.conf
    wait_for_line "$1.log" 'SUBNET UP'
    sleep 1
    ! has_key || fail "the host has the key too early"
    sent=$(smp_count "$1.counts" sent) sets=$(smp_count "$1.counts" sets)
}

# end SM MICROSECONDS
end() {
    has_key || fail "$1 did not give the host its key" "$1.log"
    {
        echo "ms=$(calculate "$2 / 1000" %.1f)"
        echo "smps=$(($(smp_count "$1.counts" sent) - sent))"
        echo "sets=$(($(smp_count "$1.counts" sets) - sets))"
    } >>"$1.txt"
    stop "$PID" KILL || true
}

begin opensm -R ftree -n 128 -A
echo "p1=1 : $newcomer=full;" >>partitions.conf
began=$(now)
kill -HUP "$PID"
wait_until has_key
echo "on_port=$(calculate "($(now) - $began) / 1000" %.1f)" >opensm.txt
wait_for_line opensm.log 'SUBNET UP' 2
end opensm $(($(now) - began))

begin weftsm
began=$(now)
weftctl partition add p1 "$newcomer" --full >/dev/null
end weftsm $(($(now) - began))
echo "on_port=$(value_of ms weftsm.txt)" >>weftsm.txt

comparison "Adding one member on $shape with 1,000 partitions, on ibsim (opensm -R ftree -n 128 -A)"
figures ms && compare "Until the SM reports that it is done, ms" "${FIGURES[@]}" 50
figures on_port && compare "Until the key is seen on the port (Weft: at most), ms" "${FIGURES[@]}"
figures smps && compare_to_limit SMPs "${FIGURES[@]}" 2
figures sets && compare_to_limit Sets "${FIGURES[@]}" 2
