#!/bin/bash
# weftsm on weftsim with all 49,151 LIDs in use, and then with one port more.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
need jq

# 2,137 switches with 22 hosts each take every LID. The extra host hangs on a port of its own.
weftsim generate random:2137,8,22 | awk '
    /^Switch/ && !done { sub(/\t[0-9]+/, "\t" (port = $2 + 1)); name = $3; done = 1
                         print; print "[" port "]\t\"H-00000000feed0000\"[1](feed0001)"; next }
    { print }
    END { print "\ncaguid=0xfeed0000\nCa\t1 \"H-00000000feed0000\"\t# \"extra\""
          print "[1](feed0001)\t" name "[" port "]" }' >full.topo
start emulator.out weftsim run --socket socket full.topo -- sleep infinity
emulator=$PID
wait_until test -S socket
weftsim fault --socket socket cut extra

count() {
    weftctl --json status | jq ".counts.$1"
}

began=$(now)
# shellcheck disable=SC2016
start sm.out weftsim attach socket -- sh -c 'echo $$ >pid && exec weftsm -f sm.log'
wait_for_line sm.log 'SUBNET UP'
seconds=$(calculate "($(now) - $began) / 1e6")
table "weftsm with every LID in use, on weftsim" LIDs Switches Seconds "CPU time, s" "Peak memory, MB"
row "$(count lids)" "$(count switches)" "$seconds" "$(cpu_seconds "$(<pid)")" \
    "$(awk '$1 == "VmHWM:" { print int($2 / 1024) }' "/proc/$(<pid)/status")"
assert_equal "$(count lids)" 49151 "LIDs in use"
weftsim query --socket socket active
links=$(count active_links)

weftsim fault --socket socket restore extra
PATIENCE=60 wait_for_line sm.log 'LID.*extra|extra.*LID'
assert_equal "$(count lids) $(count active_links)" "49151 $links" "LIDs and Active links"
SIM_HOST='node40000 HCA-1' weftsim attach socket -- sa_client paths 1 32 49151 >paths.txt
assert_equal "$(value_of refused paths.txt) $(value_of lost paths.txt)" "0 0" "paths refused and lost"
printf '\nWith one port more, all %s links stay Active, the SA gives %s paths a second, and the log says:\n\n' \
    "$links" "$(value_of per_second paths.txt)"
grep -m 1 -E 'LID.*extra|extra.*LID' sm.log | cut -d ' ' -f 3- | sed 's/^/    /'
stop "$PID"
stop "$emulator" || true
