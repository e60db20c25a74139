# shellcheck shell=bash
# Runs OpenSM on the emulator, and sets the referee's verdict beside that of ibdmchk.
# Source it after lib.sh.
need opensm ibdmchk

# opensm_on_emulator FABRIC SIM_FLAG OPENSM_FLAG...: one sweep. The findings go to findings.txt.
opensm_on_emulator() {
    rm -f guid2lid guid2mkey neighbors
    weftsim run --check-loops ${2:+"$2"} "$1" -- \
        opensm -o -e -f "$WORK/opensm.log" "${@:3}" >opensm.out 2>findings.txt ||
        fail "opensm ${*:3} on $1" findings.txt opensm.log
    assert_contains opensm.log 'SUBNET UP'
    assert_lacks opensm.log ' ERR '
    grep -v '^credit-loop:\|^weftsim: findings' findings.txt >other.txt || true
    [ ! -s other.txt ] || fail "findings against opensm ${*:3} on $1" other.txt
}

# compare_verdicts FABRIC hosts|all OPENSM_FLAG...: sets $LOOP to yes or no, if both judges agree.
compare_verdicts() {
    local sim_flag=--host-traffic-only check_flags=() expected='no credit loops found'
    [ "$2" = hosts ] || sim_flag='' check_flags=(-a)
    opensm_on_emulator "$1" "$sim_flag" -D 0x43 --dump_files_dir "$WORK" "${@:3}"
    export LOOP=no
    if grep -q '^credit-loop:' findings.txt; then
        LOOP=yes expected='credit loops in routing'
    fi
    # It crashes after its verdict.
    (ibdmchk "${check_flags[@]}" -s opensm-subnet.lst -f opensm.fdbs -m opensm.mcfdbs || true) \
        >ibdmchk.txt 2>&1
    assert_contains ibdmchk.txt "$expected"
}
