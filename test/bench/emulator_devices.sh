#!/bin/bash
# The emulator's core: its cost with every LID in use, and OpenSM on real clusters' topologies.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"
# shellcheck source=test/support/calibrate.sh
source "$ROOT/test/support/calibrate.sh"

table "The emulator with 49,151 LIDs in every table, called directly" Fabric \
    "PortInfo Get, ns" "LFT Set, ns" "Tables, MB" "Emulator, MB"
for shape in fattree:24,3 fattree:56,3; do
    sim_load $shape >load.txt || fail "sim_load $shape" load.txt
    row $shape "$(value_of port_get_ns load.txt)" "$(value_of table_set_ns load.txt)" \
        "$(value_of tables_mb load.txt)" "$(value_of emulator_mb load.txt)"
done

[ -d "$SHARED/fabrics" ] || exit 0
table "OpenSM's default engine on the emulator: the referee and ibdmchk agree" Fabric \
    "Credit loop between adapters" "Credit loop, switches included" "Other findings"
for fabric in "$SHARED"/fabrics/*; do
    compare_verdicts "$fabric" hosts
    between_hosts=$LOOP
    compare_verdicts "$fabric" all
    row "${fabric##*/}" "$between_hosts" "$LOOP" "$(wc -l <other.txt)"
done
