#!/bin/bash
# saquery and osmtest read every path of the subnet, 3.4 MB, through the kernel's RMPP at both ends.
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
guest "cd /tmp && osmtest -g $(port_guid 1) -t ${PATIENCE}000 -f c && grep -c DEFINE_PATH osmtest.dat" \
    >osmtest.out || fail osmtest osmtest.out
assert_equal "$(tail -n 1 osmtest.out)" $((endports ** 2)) "paths in osmtest's inventory"
