#!/bin/bash
# tshark, an independent decoder, reads a captured bring-up as Weft does.
# shellcheck source=test/kernel/guest.sh
source "$(dirname "$0")/../guest.sh"
[ "$SM" = weftsm ] || skip "only weftsm captures"
boot fattree:4,2 1 3 5
echo 'Default=0x7fff, ipoib: ALL=full; blue=0x0123, ipoib, sl=2: ALL=limited, SELF=full;' >partitions.conf
start_sm 0 -P /host/partitions.conf -Q --capture /host/mads.pcap
start_ipoib 1 2
await_ping 1 "$(ipv4_of 2)"
guest_wait "weftctl --control /run/sm0.socket groups | grep -w ff12:601b:ffff::2"
guest "sminfo -C weft1" >/dev/null
weftsim fault cut 'leaf004[3]'
wait_until eval 'ask_sm 0 status >status.txt; grep -q lost status.txt' || fail "no cut" status.txt
ask_sm 0 bundle /host/bundle.tar.gz >/dev/null
stop_sm 0

tar xf bundle.tar.gz
assert_contains weft-bundle/contents.txt 'weft0/ports/1/state: 4: ACTIVE'

decode_capture <mads.pcap | sort >ours.txt
mapfile -t fields < <(cut -d' ' -f2 ours.txt | sort -u)
tshark -r mads.pcap -T fields -E header=y -e frame.number "${fields[@]/#/-e}" 2>tshark.err |
    awk -F'\t' -f "$ROOT/test/kernel/tshark_fields.awk" | sort >theirs.txt
diff ours.txt theirs.txt >difference.txt || fail "Weft (<) and tshark (>) differ" difference.txt

# Every attribute that tshark can name has been compared, and the capture has all that we expect.
tshark -r mads.pcap -T fields -e _ws.col.Info 2>tshark.err |
    sed -n 's/.*(\([A-Za-z_]*\))$/\L\1/p' | sort -u >named.txt
cut -d. -f2 ours.txt | grep -vx trap | sort -u | diff - named.txt || fail "an attribute was not compared"
assert_equal "$(wc -l <named.txt)" 14 "kinds of attribute"

# So has each of their fields, but for padding, containers and capabilities that Weft ignores.
tshark -r mads.pcap -T pdml 2>tshark.err |
    grep -oE "infiniband\.($(paste -sd'|' named.txt)|trap)\.[a-z0-9_.]+" | sort -u |
    comm -23 - <(printf '%s\n' "${fields[@]}") |
    sed -E '/\.(reserved|datadetails|p_keytableblock)$|\.capabilitymask\./d' >left_out.txt
assert_lacks left_out.txt .

# What tshark reads in the capture is what the kernel was given.
tshark -r mads.pcap -T fields -e infiniband.pathrecord.dgid -e infiniband.pathrecord.dlid \
    -Y 'infiniband.mad.method == 0x81 && infiniband.pathrecord.dlid' 2>tshark.err >paths.txt
assert_contains paths.txt "^fe80::2:c903:0:b01\s$(printf 0x%04x "$(lid_of 2)")$"

# sa_requests CAPTURE: each kind once, whichever host sent it.
sa_requests() {
    tshark -r "$1" -Y 'infiniband.mad.mgmtclass == 3 && infiniband.mad.method <= 2' -T fields \
        -einfiniband.{mad.method,mad.attributeid,sa.componentmask,pathrecord.{numbpath,p_key}} \
        -einfiniband.mcmemberrecord.{mgid,joinstate,scope,q_key,p_key,mtuselector,rateselector} \
        2>tshark.err | sed -E 's/:1:ff[0-9a-f:]+/:solicited/' | sort -u
}

# The emulator's hosts ask the SA for the same things as Linux.
weftsim run --socket emulated.socket --hosts --ipv6 --paths 1 fattree:4,2 -- \
    sh -c 'weftsm -f emulated.log --capture emulated.pcap & weftsim wait joined; kill $!; wait' >/dev/null
diff <(sa_requests mads.pcap) <(sa_requests emulated.pcap) || fail "Linux (<) and weftsim (>) differ"

echo "$(wc -l <ours.txt) values of ${#fields[@]} fields agree"
