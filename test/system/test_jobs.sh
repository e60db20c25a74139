#!/bin/bash
# weftctl job, on a master with a standby: routes, faults, bad input, Slurm's scripts, a restart and
# a failover. The referee looks for loops after every write.
# shellcheck source=test/support/control.sh
source "$(dirname "$0")/../support/control.sh"

if [[ ! ${SIM_HOST:-} ]]; then
    SIM_HOST='node00001 HCA-1' weftsim run --strict --check-loops fattree:6,3 -- \
        bash "$ROOT/test/system/${0##*/}"
    exit
fi

# start_sm NAME HOST FLAG...
start_sm() {
    OSM_CACHE_DIR=$WORK/$1 SIM_HOST="node000$2 HCA-1" start "$1.log" weftsm -f stdout \
        --control "$1.sock" --sminfo_polling_timeout 200 "${@:3}"
}

await() {
    wait_until answers "$@" || fail "never answered $1 to ${*:2}" ./*.log
}

tables() {
    weftctl dump --tables | jq -c '[.nodes[] | {guid, lft}] | sort_by(.guid)' | md5sum
}

lft_sets() {
    weftsim query counters | value_of lft_sets -
}

export WEFT_CONTROL=a.sock
start_sm a 01 -p 9
master=$PID
await true .subnet_up status
# If a device was late, the SM has yet to settle.
weftctl rebalance >/dev/null
plain=$(tables)

# Every flow of these leaves its leaf, and together they need most of the links.
red=$(seq -f 'node%05g' -s, 1 3 54) green=$(shuf --random-source="$ROOT/LICENSE" -e node000{02..54..3} | paste -sd,)
blue=$(shuf --random-source="$ROOT/Makefile" -e node000{03..54..3} | paste -sd,)
printf '%s\n' 'Mon Jan 04 12:00:00 2027' 'JOBID PARTITION NAME USER ST TIME NODES NODELIST(REASON)' \
    '7_[1-9] gpu a u PD 0:00 2 (ReqNodeNotAvail, Reserved)' "1 gpu two words u R 1:00 18 $red" \
    "2_1 gpu b u R 1:00 18 $green" "3+0 gpu c u R 1:00 18 $blue" '4 cpu d u R 1:00 1 elsewhere' |
    sed 's/$/\r/' >squeue.txt
assert_answer '[["1","2_1","3+0"],true,100]' '[[.jobs[].name], .before_percent < 70, .after_percent]' \
    job plan fattree:6,3 squeue.txt
for job in red green blue; do
    assert_answer '[true,18,100]' '[.changed, .flows, .line_rate_percent]' job add $job "${!job}"
done
assert_answer '[100,100,100]' 'map(.line_rate_percent)' job list
[ "$(tables)" != "$plain" ] || fail "no entry was moved"

# Nothing that is repeated or refused changes anything.
sets=$(lft_sets)
assert_answer false .changed job add red "$red"
assert_refused 1 'no host is called "node00055"' job add red 'node[00050-00055]'
assert_refused 1 'at most 50000 hosts' job add red 'node[1-999999999]'
assert_refused 1 'in the list twice' job add red node00001,node00001
assert_refused 1 "a job's name" job add a:b 'node0000[1-2]'
assert_refused 1 'takes a duration' job add red "$red" --expires soon
assert_refused 1 'no job called "pink"' job remove pink
assert_refused 2 'usage: weftctl job add' job add red
printf 'node00001 node00009\nnode00002:HCA-9 node00009\n' >flows.txt
assert_refused 1 'flows.txt:2: node00002 has no adapter "HCA-9"' job add red --flows flows.txt
assert_equal "$(lft_sets) $(ask 'map(.flows)' job list)" "$sets [18,18,18]" "after repeats and refusals"

# A cut leaves a leaf two links for three flows, and only two rings need to share.
weftsim fault cut 'leaf005[4]'
await '[50,50,100]' 'map(.line_rate_percent) | sort' job list
slowed=$(ask 'map(select(.line_rate_percent == 50).name) | sort' job list)
name=$(jq -r '.[0]' <<<"$slowed")
assert_answer "[$slowed]" '[.shared_links[].jobs] | unique' job show "$name"
weftsim fault restore 'leaf005[4]'
await '[100,100,100]' 'map(.line_rate_percent)' job list

weftsim fault slow 'node00004 HCA-1[1]' 1xSDR
weftsim fault count 'node00007 HCA-1[1]' SymbolErrorCounter 9
await '["slow"]' '[.faults[].kind]' job show red
weftctl errors --now >/dev/null
weftsim fault count 'node00010 HCA-1[1]' PortXmitWait 900000
weftctl errors --now >/dev/null
weftctl job show red >show.txt
assert_contains show.txt 'node00007 HCA-1:1 .* errors +9 errors'
assert_contains show.txt 'node00010 HCA-1:1 .* congested'
assert_contains show.txt 'runs at 1xSDR'
assert_answer '[]' .faults job show green

for job in red green blue; do
    weftctl job remove $job >/dev/null
done
weftctl undrain 'leaf005:4' >/dev/null
assert_equal "$(tables)" "$plain" "the tables once the jobs have gone"

# Flows with weights, saved by a spreadsheet. Two senders share the receiver's link.
printf '\xef\xbb\xbffrom,to,weight\r\nnode00020,node00054,3\r\nnode00030:hca-1,node00054,1 # \xe9\r\n' >flows.csv
assert_answer '[2,100]' '[.flows, .line_rate_percent]' job add gather --flows flows.csv --expires 1s
await '[]' . job list

# Slurm's scripts succeed whatever happens.
ln -s "$ROOT/core/cmd/slurm-hook.sh" slurm-prolog
ln -s "$ROOT/core/cmd/slurm-hook.sh" slurm-epilog
SLURM_JOB_ID=41 SLURM_JOB_NODELIST='node000[20-29]' ./slurm-prolog
await '[["41",10,true]]' 'map([.name, .flows, .expires != null])' job list
mkdir stubs
printf '#!/bin/sh\necho "$@" >>%s/syslog\n' "$WORK" >stubs/logger
chmod +x stubs/logger
PATH=$WORK/stubs:$PATH SLURM_JOB_ID=42 SLURM_JOB_NODELIST='nowhere[1-2]' ./slurm-prolog
wait_for_line syslog 'job 42: .*no host is called'
SLURM_JOB_ID=41 SLURM_JOB_NODELIST='node000[20-29]' ./slurm-epilog
await '[]' . job list

# A restart and a failover keep the jobs and write nothing, and the jobs still leave nothing behind.
weftctl job add green "$green" >/dev/null
weftctl job add blue "$blue" >/dev/null
steered=$(tables)
stop "$master"
start_sm a 01 -p 9
master=$PID
await true .subnet_up status
assert_answer false .changed job add green "$green"
assert_equal "$(tables)" "$steered" "the tables after a restart"
start_sm b 54 -p 5
WEFT_CONTROL=b.sock await '[100,100]' 'map(.line_rate_percent)' job list
WEFT_CONTROL=b.sock assert_refused 1 'ask the master' job remove blue
stop "$master" KILL || true
WEFT_CONTROL=b.sock
await '["master",true]' '[.state, .subnet_up]' status
assert_answer false .changed job add green "$green"
assert_equal "$(tables)" "$steered" "the tables after a failover"
weftctl job remove green >/dev/null
weftctl job remove blue >/dev/null
weftctl dump --tables >dump.json
weftctl rebalance >/dev/null
assert_equal "$(weftctl dump --tables | jq -c '[.nodes[].lft]')" "$(jq -c '[.nodes[].lft]' dump.json)" \
    "the tables after a rebalance with no jobs left"
