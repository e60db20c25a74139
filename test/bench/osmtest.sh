#!/bin/bash
# Every osmtest flow against weftsm, with those that are too slow for make test.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"

flows=(c v s a q 'm -M1' 'm -M2' 'm -M3' 'm -M4' 'f -s1')
"$ROOT/test/system/test_osmtest.sh" "${flows[@]}" || fail "osmtest"
table "osmtest against weftsm on weftsim" Flows Result
row "$(printf -- '-f %s, ' "${flows[@]}" | sed 's/, $//')" passed
