#!/bin/bash
# weftsm and a site's files, from the command line: checking them, dry runs, and weftctl partition.
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

HOST=0x0002c90300000901

keys_of() {
    port_tables | sed -n "s/^$1 P_Keys //p"
}

on_a_live_fabric() {
    mkdir state
    OSM_CACHE_DIR=$WORK/state
    echo "Default=0x7fff, ipoib : ALL=full; red=1 : SELF=full;" >partitions.conf
    weftsim fault capacity leaf002 enforced-pkeys 3
    weftsm --dry-run --details -P partitions.conf >plan.txt 2>log.txt
    assert_contains plan.txt 'node00001.*: P_Key\[1\] none -> 0x8001'
    assert_contains plan.txt 'node00003.*: Init -> Active'
    weftsim query counters >counters.txt
    assert_equal "$(value_of sets counters.txt) $(ls -A state)" "0 " "what a dry run wrote"

    start sm.log weftsm -P partitions.conf -f stdout
    wait_for_line sm.log 'SUBNET UP'
    SIM_HOST='node00008 HCA-1' weftsm --dry-run --details -P partitions.conf >plan.txt 2>log.txt
    assert_contains plan.txt 'SMLid 1 -> '

    weftctl partition create blue --ipoib --mtu 4096 --rate 100Gb >/dev/null
    weftctl partition add blue node00003 0x0002c9030000ff01 --full >answer.txt
    assert_contains answer.txt 'blue \(0x7ffe\) is programmed.*not in the subnet.*: 1'
    weftctl partition add red "$HOST" >/dev/null
    assert_equal "$(keys_of 'leaf002:1')" '0=ffff 1=fffe 2=0001' "the switch port's keys"
    assert_answer 'blue 1 0 1 weftctl' '.[2] | "\(.name) \(.full) \(.limited) \(.groups) \(.source)"' partition list
    weftctl groups >groups.txt
    assert_contains groups.txt 'ff12:401b:fffe::ffff:ffff'

    weftctl partition create green 0x30 >/dev/null
    assert_refused 1 'saved, but not in effect.*switch port is full' partition add green node00003
    assert_answer 1 'map(select(.problem)) | length' partition list green
    weftctl partition remove blue node00003 >/dev/null
    assert_equal "$(keys_of 'leaf002:1')" '0=ffff 1=0030 2=0001' "the keys once there is room"
    assert_refused 1 "did you mean 'blue'" partition add bleu node00003
    assert_refused 1 "belongs to 'red'" partition create other 0x8001
    assert_refused 1 'a name is' partition create 'x : ALL=full; y'
    assert_refused 1 "'1500' is not an MTU" partition create x --mtu 1500
    assert_refused 1 'comes from the partition file' partition delete red
    assert_refused 1 'default partition' partition remove Default node00003
    weftctl partition delete green >/dev/null

    echo 'red=1 : ALL=full oops' >partitions.conf
    assert_refused 1 "partitions.conf:1: 'full oops'" reload
    rm partitions.conf
    assert_refused 1 'missing or empty' reload
    stop "$PID"
    weftsm --dry-run --details -P partitions.conf >plan.txt 2>log.txt
    assert_contains plan.txt 'would change nothing'
    start sm.log weftsm -P partitions.conf -f stdout
    wait_for_line sm.log 'SUBNET UP'
    assert_contains sm.log 'the last partitions stay in force'
    assert_equal "$(keys_of 'node00003 HCA-1:1')" '0=ffff 2=0001' "the keys after a restart"
    weftctl partition reset --force >/dev/null
    assert_equal "$(keys_of 'node00003 HCA-1:1')" '0=ffff' "the keys after a reset"
}

if [ $# != 0 ]; then
    on_a_live_fabric
    exit
fi

printf 'a=1 : ALL_CA;\nb=0x : ALL;\n' >bad.conf
printf 'lmc 9\nnode_name_map_name %s\n' "$WORK/absent" >opensm.conf
assert_fails 'opensm.conf:1: lmc' weftsm --check-config -F opensm.conf -P bad.conf
assert_equal "$(grep -c error stderr.txt) $(grep -c 'warning.*absent' stderr.txt)" '3 1' "the findings"
assert_fails "bad.conf:.*'0x'" weftsm --simulate fattree:4,2 -o -P bad.conf

# Every flag and key of the installed OpenSM is known.
if command -v opensm >/dev/null; then
    weftsm --help >help.txt
    opensm --help >opensm-help.txt || true
    while read -r flag; do
        [[ $(<help.txt) =~ \ ${flag}[,\ $'\n'] ]] || fail "weftsm --help lacks $flag"
    done < <(grep -E '^--' opensm-help.txt | grep -oE '(^| )--?[A-Za-z][A-Za-z0-9_-]*')
    opensm -c all.conf >/dev/null
    weftsm --check-config -F all.conf >/dev/null 2>warnings.txt
    assert_lacks warnings.txt .
fi

for site in "$SHARED"/configs/*opensm.conf; do
    [ -e "$site" ] || continue
    weftsm --check-config -F "$site" >site.log 2>&1 || fail "--check-config of $site alone" site.log
    flags=(-F "$site" -P "$SHARED/configs/bentwire-partitions.conf")
    weftsm --check-config "${flags[@]}" >site.log 2>&1 || fail "--check-config of $site" site.log
    weftsm --simulate fattree:4,2 -o "${flags[@]}" >site.log 2>&1 || fail "$site" site.log
    assert_contains site.log 'SUBNET UP'
    assert_lacks site.log 'virt_enabled has no effect'
done

weftsim run --strict fattree:4,2 -- "$ROOT/test/system/test_configuration.sh" inside
