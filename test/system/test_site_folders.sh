#!/bin/bash
# OpenSM's files in /etc/opensm and in /etc/rdma, tried on an empty /etc that only this test sees.
if [ -z "${IN_NAMESPACE:-}" ] && unshare -rm true 2>/dev/null; then
    IN_NAMESPACE=1 exec unshare -rm "$0"
fi
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
[ -n "${IN_NAMESPACE:-}" ] || skip "this user cannot have a mount namespace"
mount -t tmpfs tmpfs /etc
mkdir /etc/opensm /etc/rdma

assert_valid() {
    assert_equal "$(weftsm --check-config "${@:2}" 2>&1)" "The configuration is valid: $1." "the check"
}

assert_valid '1 partition, QoS off'
echo 'qos TRUE' >/etc/rdma/opensm.conf
echo 'a=1 : ALL;' >/etc/rdma/partitions.conf
assert_valid '2 partitions, QoS on'
echo nonsense >/etc/rdma/qos-policy.conf
assert_fails '/etc/rdma/qos-policy.conf:1' weftsm --check-config
rm /etc/rdma/qos-policy.conf

cp /etc/rdma/* /etc/opensm
assert_valid '2 partitions, QoS on'
echo 'b=2 : ALL;' >>/etc/opensm/partitions.conf
assert_fails '/etc/opensm/partitions.conf and /etc/rdma/partitions.conf differ' weftsm --check-config
assert_valid '2 partitions, QoS on' -P /etc/rdma/partitions.conf
echo 'partition_config_file /etc/opensm/partitions.conf' >>/etc/opensm/opensm.conf
assert_fails 'opensm.conf differ' weftsm --check-config
rm /etc/rdma/opensm.conf
assert_valid '3 partitions, QoS on'

# An options file that was written on another distribution names that one's default.
rm /etc/opensm/partitions.conf
assert_valid '2 partitions, QoS on'
assert_fails 'No such file' weftsm --check-config -P /etc/opensm/partitions.conf
rm /etc/rdma/partitions.conf
assert_valid '1 partition, QoS on'
echo 'partition_config_file /etc/ofed/partitions.conf' >/etc/opensm/opensm.conf
assert_valid '1 partition, QoS off'
echo 'a=1 : ALL;' >/etc/rdma/partitions.conf
weftsm --check-config >check.txt 2>&1
assert_contains check.txt '/etc/rdma/partitions.conf is not used'
