#!/bin/bash
# The files of the SM's core may not call each other in a circle, so that each can be read alone.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

mapfile -t objects < <(cd "$ROOT" && find core/ha core/sweep receivers -name '*.c' | sed 's/c$/o/')
(cd "$BUILD/obj" && nm -A -g "${objects[@]}") | awk '
    { file = $1; sub(/:.*/, "", file) }
    $(NF - 1) == "U" { user[++uses] = file; symbol[uses] = $NF; next }
    { home[$NF] = file }
    END { for (i = 1; i <= uses; i++) if (symbol[i] in home) print user[i], home[symbol[i]] }' >calls.txt
assert_contains calls.txt 'core/sweep/sweeper.o core/sweep/term.o'
tsort calls.txt >/dev/null 2>circles.txt || fail "these files call each other in a circle" circles.txt
