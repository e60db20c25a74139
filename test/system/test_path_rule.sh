#!/bin/bash
# weftctl path names the QoS rule that gave a path its SL.
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

cat >qos.conf <<'END'
port-groups
    port-group
        name: Storage
        port-name: node00005 HCA-1/P1
    end-port-group
end-port-groups
qos-levels
    qos-level
        name: DEFAULT
        sl: 1
    end-qos-level
    qos-level
        name: Bulk
        sl: 3
    end-qos-level
end-qos-levels
qos-match-rules
    qos-match-rule
        destination: Storage
        qos-level-name: Bulk
    end-qos-match-rule
end-qos-match-rules
END
start sm.log weftsm --simulate fattree:4,2 -Q -Y qos.conf
wait_for_line sm.log 'SUBNET UP'
weftctl path node00002 node00005 >storage.txt
assert_contains storage.txt 'SL.* 3.*qos.conf:18'
weftctl path node00002 node00006 >other.txt
assert_contains other.txt 'SL.* 1.*DEFAULT'
stop "$PID"
