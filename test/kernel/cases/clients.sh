#!/bin/bash
# Programs that lean on the SA: srp_daemon's subscriptions, ibacm's paths, and the RDMA CM.
# shellcheck source=test/kernel/guest.sh
source "$(dirname "$0")/../guest.sh"
boot fattree:4,2 1 3 5
if [ "$SM" = weftsm ]; then start_sm 0 --capture /host/mads.pcap; else start_sm 0; fi
start_ipoib 1 2
await_ping 1 "$(ipv4_of 2)"

# The kernel's RDMA CM asks the SA for a path, and ib_cm finds the server's queue pair.
guest "ip netns exec h2 stdbuf -oL udaddy -b $(ipv4_of 2) >/host/udaddy.log 2>&1 &"
guest_wait 'ip netns exec h2 rdma resource show cm_id | grep LISTEN'
on 1 udaddy -s "$(ipv4_of 2)" >udaddy.txt
assert_contains udaddy.txt 'data transfers complete'

# srp_daemon logs each packet on its own queue pair: two answers to its subscriptions, then Reports.
packets_to_srp_daemon() {
    grep -c 'get_trap_notices: Got CQE' srp.log
}

weftsim fault kill "$(node_name 8)"
guest_wait "saquery -C weft2 NR >/run/nodes && ! grep node00008 /run/nodes"
guest 'stdbuf -oL srp_daemon -i weft1 -p 1 -R 600 -V >/host/srp.log 2>&1 &'
wait_for_line srp.log 'Advanced SM'
assert_equal "$(guest saquery -C weft2 --smkey 1 IIR | sed -n 's/.*trap_num\.*//p' | sort -n | xargs)" \
    '64 144' "the subscriptions"
before=$(packets_to_srp_daemon)
weftsim fault revive "$(node_name 8)"
wait_for_line srp.log 'Got CQE' $((before + 1))

is_report_answered() {
    tshark -r mads.pcap -Y 'infiniband.mad.method == 0x86' 2>/dev/null | grep . >/dev/null
}
[ "$SM" != weftsm ] || wait_until is_report_answered || fail "no ReportResp came" srp.log

# With -v, ib_acme compares the path that ibacm gives with a fresh one from the SA.
guest "printf 'log_file /host/ibacm.log\nroute_prot sa\nserver_mode unix\n' >/run/ibacm.cfg
    ibacm -P -O /run/ibacm.cfg >/dev/null 2>&1 &"
guest_wait "ib_acme -v -f g -s \$(</sys/class/infiniband/weft1/ports/1/gids/0) \
    -d \$(</sys/class/infiniband/weft2/ports/1/gids/0) | tee /host/path.txt | grep 'verification: success'"
assert_contains path.txt "dlid: $(lid_of 2)$"
