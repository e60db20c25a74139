# shellcheck shell=bash
# Runs programs on ibsim, and checks the result with the tools of infiniband-diags.
# Source this in place of lib.sh.

# shellcheck source=test/support/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
need ibsim ibnetdiscover iblinkinfo dump_fts
# The libibumad back end meets ThreadSanitizer on weftsim instead.
[ "$SANITIZE" != thread ] || skip "the threads of ibsim's shim race with each other when a port closes"
SHIM=$(dpkg -L libumad2sim0 | grep '\.so$')
IBSIM_RUNS=0

# ibsim_start FABRIC [--cut PERCENT] [--shuffle] [--seed N]: replaces any earlier simulator, and
# empties the SM's cache. The topology is left in fabric.topo. A topology file with no flags is
# loaded as it is; anything else goes through Weft's writer, which puts a host first.
ibsim_start() {
    ibsim_stop
    rm -f console ibsim.log guid2lid guid2mkey neighbors sa_db
    if [ $# = 1 ] && [ -f "$1" ] && grep -qE '^(Switch|Ca|Hca)\s' "$1"; then
        [ "$1" -ef fabric.topo ] || cat "$1" >fabric.topo
    else
        write_fabric "$@" >fabric.new
        mv fabric.new fabric.topo
    fi
    avoid_block_boundary
    local limits
    read -ra limits < <(awk '/^(Switch|Ca|Hca|Rt)[ \t]/ { nodes++; ports += $2 + 1 }
        /^Switch/ { switches++ }
        END { print "-N", nodes + 8, "-S", switches + 8, "-P", ports + 512 }' fabric.topo)
    export IBSIM_SOCKNAME=weft$$-$((++IBSIM_RUNS))
    # ibsim spins if its input is at end of file.
    mkfifo console
    exec 9<>console
    stdbuf -oL ibsim -s "${limits[@]}" -L 49152 fabric.topo <&9 >ibsim.log 2>&1 &
    IBSIM_PID=$!
    wait_until ibsim_has_started
    assert_contains ibsim.log 'Network simulator ready'
}

ibsim_has_started() {
    grep -qs 'Network simulator ready' ibsim.log || ! kill -0 "$IBSIM_PID" 2>/dev/null
}

ibsim_stop() {
    [ -z "${IBSIM_PID:-}" ] || stop "$IBSIM_PID" KILL || true
    IBSIM_PID=
}

# ibsim_command 'Unlink "S-0002c90300000100"[5]'
ibsim_command() {
    echo "$1" >&9
}

# ibsim_host N: the name of the Nth adapter in fabric.topo, for SIM_HOST.
ibsim_host() {
    awk -F'"' -v wanted="$1" '/^(Ca|Hca)[ \t]/ && ++seen == wanted { print $2 }' fabric.topo
}

# Sets $SHIM_ENVIRONMENT, the variables with which PROGRAM talks to ibsim. With $SMP_COUNTS set
# to a file name, the SMPs that it sends are counted there.
shim_environment() {
    local preload="${SMP_COUNTS:+$BUILD/preload/count_smps.so }$SHIM"
    if [[ $SANITIZE = address && $(command -v "$1") = "$BUILD"/* ]]; then
        preload="$("${CC:-cc}" -print-file-name=libasan.so) $preload"
    fi
    SHIM_ENVIRONMENT=("LD_PRELOAD=$preload" "ASAN_OPTIONS=replace_intrin=0:${ASAN_OPTIONS:-}")
}

# on_ibsim COMMAND...: runs a client on the node that $SIM_HOST names, or on the first node.
# Clients wait for ever if ibsim is gone, hence the time limit.
on_ibsim() {
    shim_environment "$1"
    timeout --foreground -k 5 "${PATIENCE:-60}" env "${SHIM_ENVIRONMENT[@]}" "$@"
}

# start_on_ibsim OUTPUT COMMAND...: the same in the background. Sets $PID.
start_on_ibsim() {
    shim_environment "$2"
    start "$1" env "${SHIM_ENVIRONMENT[@]}" "${@:2}"
}

# smp_count FILE sent|sets|lft_sets|last_sent|last_lft_set|longest_pause: reads a $SMP_COUNTS
# file. The last three are in microseconds, as from `now`.
smp_count() {
    local -A slots=([sent]=0 [sets]=1 [lft_sets]=2 [last_sent]=3 [last_lft_set]=4 [longest_pause]=5)
    od -An -td8 -j $((slots[$2] * 8)) -N 8 "$1" | tr -d ' '
}

# check_wire [OPTION...]: reads the fabric back and judges it. It prints KEY=VALUE lines, and is
# false if something is wrong. See test/tools/wire_check.c for both, and for the options.
# shellcheck disable=SC2120
check_wire() {
    on_ibsim ibnetdiscover -o 16 >wire.topo 2>wire.log || fail "ibnetdiscover failed" wire.log
    on_ibsim iblinkinfo -o 16 -l >wire.links 2>wire.log || fail "iblinkinfo failed" wire.log
    on_ibsim dump_fts -n 2>wire.log | wire_check "$@" wire.topo wire.links
}

# dump_fts leaves out the highest LID if that is a multiple of 64, so one host is put above it.
avoid_block_boundary() {
    awk '/^Switch/ { lids++ } /^(Switch|Ca|Hca|Rt)/ { in_switch = /^Switch/ }
        /^\[/ && !in_switch { lids++; split($1, parts, /[()]/) }
        END { guid = "0x" substr("0000000000000000", length(parts[2]) + 1) parts[2]
              if (lids % 64 == 0) printf "%s 0x%04x 0x%04x\n\n", guid, lids + 1, lids + 1 }' \
        fabric.topo >guid2lid
}
