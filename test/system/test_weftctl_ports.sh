#!/bin/bash
# An adapter whose two ports lead to two subnets: one SM for each, and a port that cannot come up.
[ -n "${ON_EMULATOR:-}" ] || ON_EMULATOR=1 exec "${BUILD:-build}/bin/weftsim" run <(
    printf 'Hca 2 "dual"\n[1] "left"[1]\n[2] "right"[1]\n\nHca 1 "other"\n[1] "left"[2]\n\n'
    printf 'Switch 4 "left"\n[1] "dual"[1]\n[2] "other"[1]\n\nSwitch 4 "right"\n[1] "dual"[2]\n'
) -- "$0"
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

weftsim fault quirk other ignores-sets
start first.out weftsm -f first.log -t 10
first=$PID
wait_for_line first.log 'SUBNET UP'
unmanaged='[.attention[] | select(.kind == "unmanaged").text]'
wait_until answers 1 "$unmanaged | length" status || fail "port 2 is not reported" first.log
guid=$(ask "${unmanaged}[0]" status | sed -n 's/.*port 2 .*weftsm -g //p')

weftctl why dual:2 >why.txt
assert_contains why.txt 'not in this subnet'
weftctl why left:2 >why.txt
assert_contains why.txt 'Init and not Active, because the SM has set it aside'
assert_contains why.txt '"other".*does not take Sets'
weftctl why left:3 >why.txt
assert_contains why.txt 'Down, because it hears nothing'

first_guid=$(ask .port_guid status)
start second.out weftsm -f second.log -g "$guid" --cache_dir second
wait_until answers true .subnet_up --control "$guid" status || fail "no second subnet" second.log
assert_refused 1 "several SMs.*$first_guid.*$guid" status
assert_answer '[]' "$unmanaged" --control "$first_guid" status
stop "$PID"
stop "$first"
