#!/bin/bash
# saquery must print the same records from weftsm as from OpenSM, trusted or not, apart from the
# differences that docs/sa.md lists. weftsm takes its LIDs from OpenSM's guid2lid.
# shellcheck source=test/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
need opensm saquery
types=(CPI NR PIR SL2VL PKTR VLAR IIR LR SR PR MCMR LFTR MFTR GIR SWIR SMIR)

# collect SM FOLDER, inside the emulator.
if [ $# = 2 ]; then
    export OSM_CACHE_DIR=$2 WEFT_RUN_DIR=$WORK/run
    start sm.out "$1" -d2 -f "$WORK/sm.log"
    wait_for_line sm.log 'SUBNET UP'
    SIM_HOST='node00003 HCA-1' sa_client register
    export SIM_HOST='node00002 HCA-1'
    sa_client register
    wait_until sh -c 'saquery MFTR | grep -qE "0xc001\s+0x0*[1-9a-f]"' || fail "no tree" sm.log
    for type in "${types[@]}"; do
        for key in 0 1; do
            saquery -K --smkey $key "$type" >"$2/$1.$type.$key" 2>&1 || true
        done
    done
    stop "$PID"
    exit
fi

for sm in opensm weftsm; do
    weftsim run fattree:4,2 -- "$ROOT/test/system/${0##*/}" $sm "$WORK"
done

# records FILE TYPE: a line for each record, sorted, with the expected differences taken out.
records() {
    tr -s '.\t ' <"$1" | awk '/dump|Info:$/ { print "" } { printf "%s|", $0 }' | sed 's/|*$//' |
        case $2 in
        CPI) sed 's/mask\.0x2602/mask.0x2600/; s/mask 2\.0x0000B5E8/mask 2.0x0002B5E8/' ;;
        SMIR) sed 's/ActCount\.[0-9]*//' ;;
        PIR) sed 's/LocalPort:\.[0-9]*//' ;; # on a switch, the port by which the SMP came
        SWIR) sed 's/MulticastFDBTop.*//' ;;
        LFTR) sed -E 's/(\|\t[0-9]+\t)[1-4]\b/\1some/g' ;;
        MFTR) sed -E 's/(0xc[0-9a-f]{3})\s+0x[0-9a-f]{4}/\1/g; s/LID\.[0-9]+//' | sort -u ;;
        PKTR) grep 'Block\.0' | grep -vE "LID\.($(switch_lids))\|" || true ;;
        *) cat ;;
        esac | sort
}

switch_lids() {
    sed -n 's/^\s*LID\.*//p' opensm.SWIR.0 | paste -sd'|'
}

for type in "${types[@]}"; do
    for key in 0 1; do
        records "opensm.$type.$key" "$type" >expected
        records "weftsm.$type.$key" "$type" >actual
        [ "$type.$key" = PKTR.0 ] || assert_contains expected 'dump|Info:'
        diff expected actual >difference || fail "saquery --smkey $key $type" difference
    done
done
assert_equal "$(<weftsm.PKTR.0)" "$(<opensm.PKTR.0)" "the refusal of an untrusted P_Key query"
