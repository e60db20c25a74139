#!/bin/bash
# weftsim's imitation of the kernel behaves as the real one does, in all that umad_probe tries.
# shellcheck source=test/kernel/guest.sh
source "$(dirname "$0")/../guest.sh"
boot fattree:4,2 1
start emulated.txt weftsim run --socket emulated.socket fattree:4,2 -- \
    sh -c 'weftsm -o -f emulated.log >/dev/null && exec umad_probe'
emulated=$PID

install_weft
cp "$BUILD/tools/umad_probe" .
guest 'weftsm -o -f /host/sm.log >/dev/null && { ./umad_probe >real.txt 2>&1 & }'
wait_for_line real.txt 'waiting for the removal'
weftsim fault remove "$(node_name 1)"
wait_for_line real.txt '^a registration'

wait_for_line emulated.txt 'waiting for the removal'
weftsim fault --socket emulated.socket remove "$(node_name 1)"
wait "$emulated"
diff -I '^window' real.txt emulated.txt || fail "Linux (<) and weftsim (>) differ"

# Only recent kernels hold requests back. The emulator always does, since that is harder on an SM.
assert_contains real.txt "^(window: 200|$(grep '^window' emulated.txt))$"
