#!/bin/bash
# Runs the commands of the walk in docs/operations.md as they are written there.
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

awk '/^## / { in_walk = /A walk/ } /^```/ { in_code = !in_code; next } in_walk && in_code' \
    "$ROOT/docs/operations.md" >walk.sh
read -ra emulator <walk.sh
# shellcheck disable=SC2016
{ echo 'trap "kill %1; wait" EXIT' && tail -n +2 walk.sh; } >inside.sh
"${emulator[@]}" -e inside.sh >walk.txt 2>&1 || fail "a step failed" walk.txt weftsm.log

for finding in 'Nothing needs attention' '^lost .*leaf003.* port 5' '^missing +leaf003:5 ' \
    '^leaf007:6 .* 1xQDR +4xHDR' '^leaf007:6 .*symbol_errors 900' 'there is no path' \
    'member of Default .*limited' '^Path: .*P_Key 0x8010' '^Drained "spine1-002"' \
    '^WEFT WARNING - .* 6 problems; lost' 'switch-down .*"leaf010".* 4 hosts \(node\[00037-00040\]\)' \
    '  link .*"leaf010".* to "node00038' 'it did not go alone' '^node00050 HCA-1:1, in periods' \
    '^Disabled "leaf013".* port 2' '^node00050 HCA-1:1 .* Down' 'Its link is Active' \
    'ordered: port disable node00050' '^2 +leaf001:2 .* 4096 +0 +0.0 +[1-9]' \
    'starts at "leaf001".* port 2, .*"node00002.*does not take.*: 1\.' 'leaves 50% of the uplink capacity of "leaf003"' \
    'drained for maintenance' 'through it: 0$' '^Undrained'; do
    assert_contains walk.txt "$finding"
done
