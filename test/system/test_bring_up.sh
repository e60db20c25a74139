#!/bin/bash
# weftsm brings up small shapes and real clusters on ibsim, as judged from the wire.
# shellcheck source=test/support/ibsim.sh
source "$(dirname "$0")/../support/ibsim.sh"

bring_up() {
    ibsim_start "$@"
    on_ibsim weftsm -o -e -f "$WORK/sm.log" >sm.out 2>&1 || fail "weftsm on $*" sm.out sm.log
    assert_contains sm.log 'SUBNET UP'
    check_wire >wire.txt || fail "$* is unsound" wire.txt sm.log
    assert_equal $((2 * $(value_of links wire.txt))) "$(grep -c '^\[' fabric.topo)" "ports of $*"
}

bring_up fattree:4,3
for shape in fattree:6,3 torus:4,4,2,1 dragonfly:3,2,2 hyperx:4,3,2 random:20,4,2; do
    bring_up $shape --cut 10 --shuffle
done
write_fabric "$ROOT/test/fuzz/seeds/topology/typed.net" >typed.topo
bring_up typed.topo
for name in ufm-small.topo plafrim.topo fdr-8sw.topo avakas.ports; do
    [ ! -f "$SHARED/fabrics/$name" ] || bring_up "$SHARED/fabrics/$name"
done
