#!/bin/bash
# Writes reports of sick and of oddly shaped fabrics, for report.py to open as files.
[ -n "${ON_EMULATOR:-}" ] ||
    ON_EMULATOR=1 exec "${BUILD:-build}/bin/weftsim" run fattree:8,3 -- "$0" "$@"
HERE=$(realpath "$(dirname "$0")")
# shellcheck source=test/support/control.sh
source "$HERE/../support/control.sh"

# save NAME: the page, and what status says at the same time.
save() {
    weftctl report >"$1.html"
    weftctl --json status >"$1.json"
    assert_lacks "$1.html" '(src|href)="|url\('
}

start sm.out weftsm -f sm.log --lmc 1
wait_for_line sm.log 'SUBNET UP'
wait_until answers true .subnet_up status
weftctl errors --now >/dev/null
save healthy
weftctl dump >dump.json

weftsim fault count 'leaf007[6]' SymbolErrorCounter 1400
weftctl errors --now >/dev/null
weftctl errors --now >/dev/null
save old-errors

weftsim fault cut 'leaf010[6]'
weftsim fault cut 'node00100 HCA-1'
weftsim fault slow 'leaf023[7]' 1xHDR
weftctl sweep >/dev/null
weftctl drain core012 >/dev/null
for end in 'leaf023[7]' 'spine1-023[3]'; do
    weftsim fault count "$end" SymbolErrorCounter 1400
done
weftctl errors --now >/dev/null
save sick

weftsim fault cut 'node00001 HCA-1'
wait_until answers false .subnet_up status || fail "the SM did not notice its own cable" sm.log
save cut-off
stop "$PID"

start ring.out weftsm -f ring.log --simulate torus:5,1,1,1 -R minhop --cache_dir ring
wait_for_line ring.log 'SUBNET UP'
wait_until answers true '.routing.credit_loop != null' status || fail "no credit loop" ring.log
save credit-loop
stop "$PID"

hostile_dump fattree:4,2 | jq '.nodes[1, 2].description = "Quantum Mellanox Technologies" |
    .nodes[3].description = "MF0;leaf1:MQM8700/U1" | .nodes[4].description = "MF0;leaf1-b:MQM8700/U1" |
    .nodes[8].description = "100% full" | .nodes[9].description = "two  spaces" |
    .nodes[10].description = "two spaces" | .nodes[11].description = "a%41&b" |
    .nodes[12].description = "Mellanox Technologies Aggregation Node"' >names.json
weftctl report names.json >names.html
weftctl dump fattree:16,2 | jq '.nodes[].description |=
    sub("^(?<kind>[a-z]+)(?<number>[0-9]+).*"; "site-west-hall-b-\(.kind)-\(.number)-infiniband-compute-fabric")' >long.json
weftctl report long.json >long.html
weftctl report torus:6,5,4,2 --shuffle --cut 3 >torus.html
weftctl report hyperx:6,5,4 --shuffle --cut 3 >hyperx.html
weftctl report dragonfly:6,3,2 --shuffle --cut 3 >dragonfly.html
weftctl report random:20,4,2 >random.html
weftctl report fattree:4,1 >one-switch.html

/usr/bin/python3 -B "$HERE/report.py" "$@"
