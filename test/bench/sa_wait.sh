#!/bin/bash
# The worst wait for a PathRecord on ibsim while SIGHUP makes each SM sweep in full. A client asks
# once a millisecond. SA_WAIT_SHAPE picks another fabric.
# shellcheck source=test/support/bench.sh
source "$(dirname "$0")/../support/bench.sh"

shape=${SA_WAIT_SHAPE:-fattree:36,3}

for sm in opensm weftsm; do
    ibsim_start "$shape"
    WEFT_RUN_DIR=$WORK/run start_on_ibsim $sm.out $sm -d2 -e -f "$WORK/$sm.log"
    master=$PID
    wait_for_line $sm.log 'SUBNET UP'
    SIM_HOST=$(ibsim_host 2) start_on_ibsim $sm.txt \
        sa_client paths "$PATIENCE" 1 "$(grep -cE '^(Switch|Ca)' fabric.topo)"
    sleep 1
    kill -HUP "$master"
    # Looking at the log takes CPU time from the SM, so do it seldom.
    until has_lines $sm.log 'SUBNET UP' 2; do
        kill -0 "$master" "$PID" || fail "the sweep of $sm did not end" $sm.log $sm.txt
        sleep 1
    done
    stop "$PID" || fail "the client failed" $sm.txt
    stop "$master" || true
done
assert_equal "$(value_of refused weftsm.txt) $(value_of lost weftsm.txt)" "0 0" "refused and lost"
comparison "PathRecords during a full sweep of $shape on ibsim"
figures worst_wait_ms && compare "Worst wait, ms" "${FIGURES[@]}" 300
figures lost && compare_to_limit "Requests lost" "${FIGURES[@]}" 0
figures refused && compare_to_limit "Requests refused" "${FIGURES[@]}" 0
