#!/bin/bash
# A cold start of 39,366 hosts, for which OpenSM needs 4 GB. COLD_START_SHAPE picks another fabric.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"

cold_start "${COLD_START_SHAPE:-fattree:54,3}"
figures seconds && compare "Start to exit, s" "${FIGURES[@]}" 5
figures megabytes && compare_to_limit "Peak memory, MB" "${FIGURES[@]}" 500
