#!/bin/bash
# A cold start of 11,664 hosts. COLD_START_SHAPE picks another fabric.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"

cold_start "${COLD_START_SHAPE:-fattree:36,3}"
figures seconds && compare "Start to exit, s" "${FIGURES[@]}" 3
figures megabytes && compare "Peak memory, MB" "${FIGURES[@]}" 8
