#!/bin/bash
# Every reader refuses input past its limit, with a cap on its memory and on its CPU time.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

# A sanitizer's own memory would not fit.
capped() (
    [ -n "$SANITIZE" ] || ulimit -v 500000 -t 10
    exec "$@"
)

# repeat HEAD TEXT COUNT
repeat() {
    printf '%b' "$1"
    (yes "$2" || true) | head -n "$3"
}

truncate -s 2G huge
for flag in -F -P '-Q -Y' --prefix_routes_file --node_name_map_name '-R updn -a' \
    '-R torus-2QoS --torus_config'; do
    # shellcheck disable=SC2086
    assert_fails 'huge: larger than the limit of 64 MiB' capped weftsm --check-config $flag huge
    # shellcheck disable=SC2086
    assert_fails 'NUL bytes' capped weftsm --check-config $flag /dev/zero
done
assert_fails 'limit of 64 MiB' capped weftsm --check-config -P <(yes 'a=1 : ALL;')
assert_fails 'limit of 2097152 lines and items' capped weftsm --check-config -P <(repeat 'a=1 :' 1, 1100000)
assert_fails 'limit of 262144 rules' capped weftsm --check-config -P <(repeat '' 'a:;' 300000)
assert_fails 'limit of 16383 multicast' capped weftsm --check-config -P <(repeat 'a=1 :' mgid=ff12::1 20000)
assert_fails 'limit of 10000 settings' capped weftsm --check-config -F <(repeat '' 'x 1' 20000)
assert_fails 'limit of 65536 groups' capped weftsm --check-config -Q -Y <(repeat 'qos-ulps\n' 'rds : 1' 70000)

assert_fails 'limit of 256 MiB' capped weftctl nodes huge
assert_fails 'expected a Weft dump' capped weftctl nodes <(printf [ && yes 0,)
assert_fails 'a member is past the limit' capped weftctl nodes <(printf '{"a": [' && yes 0,)
assert_fails 'nodes\[0\]' capped weftctl nodes <(printf '{"nodes": [' && yes 0,)
assert_fails 'a node is past the limit' capped weftctl nodes <(printf '{"nodes": [{"ports": [' && yes '{},')
assert_fails 'limit of 65536 nodes' capped weftctl nodes <(seq -f 'Ca 1 "%g"' 70000)
assert_fails 'limit of 1048576 ports' capped weftctl nodes <(repeat '' "SW 1 1 0x1 ''" 1100000)
assert_fails 'limit of 8388608 lines' capped weftctl nodes <(repeat '' x 9000000)
echo 'include "loop.net"' >loop.net
assert_fails 'limit of 256 included files' capped weftctl nodes loop.net

assert_fails 'limit of 16 MiB' capped weftctl partition apply huge
assert_fails 'limit of 524288 values' capped weftctl partition apply <(repeat '{"partitions": [' '{},' 300000)
