#!/bin/bash
# saquery reads every path of the subnet, 3.4 MB, through the kernel's RMPP at both ends.
# shellcheck source=test/kernel/guest.sh
source "$(dirname "$0")/../guest.sh"
boot fattree:20,2 1 200
start_sm 0
await_subnet 0
endports=230
guest "saquery -C weft1 -t ${PATIENCE}000 NR" >nodes.txt
assert_equal "$(grep -c 'NodeRecord dump' nodes.txt)" $endports "nodes"
guest "saquery -C weft1 -t ${PATIENCE}000 -p >/run/paths && cp /run/paths /host"
assert_equal "$(grep -E '\<[sd]lid\.' paths | paste - - | sort -u | wc -l)" $((endports ** 2)) \
    "pairs of LIDs with a path"
