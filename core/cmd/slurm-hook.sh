#!/bin/bash
# Slurm's PrologSlurmctld and EpilogSlurmctld, installed as slurm-prolog and slurm-epilog. It tells
# weftsm of a job in the background and always succeeds, so it can neither fail nor delay a job.
# What goes wrong is sent to syslog. Settings are in @FLAGSDIR@/weft-slurm; see docs/jobs.md.

exec </dev/null >/dev/null 2>&1
PATH=${PATH:+$PATH:}@PREFIX@/bin:/usr/bin:/bin

# Slurm ends the process group of a script that has exited, so the work goes on in a new session.
if [ "${1:-}" != --detached ]; then
    # shellcheck disable=SC2016
    [[ ${SLURM_JOB_NODELIST:-} != *[,[]* ]] ||
        setsid bash -c 'timeout 60 "$0" --detached &' "$0"
    exit 0
fi

settings=${WEFT_SLURM_SETTINGS:-@FLAGSDIR@/weft-slurm}
# shellcheck source=/dev/null
[ ! -r "$settings" ] || source "$settings"

# The expiry is for a job whose epilog is never heard of.
if [[ $0 = *epilog ]]; then
    order=(job remove "$SLURM_JOB_ID")
else
    order=(job add "$SLURM_JOB_ID" "$SLURM_JOB_NODELIST" --expires "${WEFT_JOB_EXPIRES:-14d}")
fi
[ -z "${WEFT_CONTROL:-}" ] || order=(--control "$WEFT_CONTROL" "${order[@]}")

# Only the master takes the order, so each SM's host is tried in turn.
answers=
for host in ${WEFT_SM_HOSTS:-localhost}; do
    if [ "$host" = localhost ]; then
        answers+=" $(weftctl "${order[@]}" 2>&1)" && exit 0
    else
        # shellcheck disable=SC2029
        answers+=" $(ssh -o BatchMode=yes -o ConnectTimeout=5 "$host" "weftctl ${order[*]@Q}" 2>&1)" && exit 0
    fi
done
logger -t weft-slurm -p daemon.warning -- "job $SLURM_JOB_ID:$answers"
