#include "core/pipeline/poller/attempts.h"

#include <string.h>
#include <sys/param.h>

/* Lets the kernel's own report of a timeout come first. */
#define REPORT_SLACK (50 * MILLISECOND)

enum { PLACES_FOR_LATE_SMPS = 56 };

static const unsigned places_for_long_waits[] = {
    [LONG_WAIT_IF_IDLE] = 12, [LONG_WAIT_USEFUL] = 40, [LONG_WAIT_NEEDED] = 80};

void attempts_init(struct attempts *attempts)
{
    TAILQ_INIT(&attempts->free);
    TAILQ_INIT(&attempts->open);
    for (unsigned i = 0; i < MAX_ATTEMPTS; i++) {
        attempts->all[i].tid = i;
        TAILQ_INSERT_TAIL(&attempts->free, &attempts->all[i], link);
    }
}

bool attempts_have_room(const struct attempts *attempts, bool is_for_late_smp)
{
    return attempts->open_count < MAX_ATTEMPTS &&
           (!is_for_late_smp || attempts->late_count < PLACES_FOR_LATE_SMPS);
}

static void encode(struct umad_smp *wire, const struct smp *smp, uint32_t tid)
{
    *wire = (struct umad_smp){
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
        .class_version = 1,
        .method = smp->is_set ? UMAD_METHOD_SET : UMAD_METHOD_GET,
        .hop_cnt = smp->path.hops,
        .tid = htobe64(tid),
        .attr_id = htobe16(smp->attribute),
        .attr_mod = htobe32(smp->modifier),
        .mkey = htobe64(smp->m_key),
        .dr_slid = htobe16(PERMISSIVE_LID),
        .dr_dlid = htobe16(PERMISSIVE_LID),
    };
    memcpy(wire->initial_path + 1, smp->path.ports + 1, smp->path.hops);
    /* A Get of SMInfo may carry a greeting to another SM. */
    if (smp->is_set || smp->attribute == UMAD_SM_ATTR_SM_INFO)
        memcpy(wire->data, smp->data, sizeof wire->data);
}

struct attempt *attempt_open(struct attempts *attempts, const struct smp *smp, struct waits waits,
                             int64_t now, struct umad_smp *wire)
{
    struct attempt *attempt = TAILQ_FIRST(&attempts->free);
    TAILQ_REMOVE(&attempts->free, attempt, link);
    bool waits_long = attempts->long_count < places_for_long_waits[waits.need];
    *attempt = (struct attempt){
        .tid = attempt->tid + MAX_ATTEMPTS,
        .is_open = true,
        .waits_long = waits_long,
        .is_for_late_smp = smp->was_late,
        .sequence = ++attempts->last_sequence,
        .sent_at = now,
        .wait = waits_long ? waits.long_wait : MIN(waits.short_wait, waits.long_wait),
        /* Not sooner for a short wait: ibsim never reports, and deadlocks if it is overfilled. */
        .given_up_at = now + waits.long_wait + REPORT_SLACK,
    };
    TAILQ_INSERT_TAIL(&attempts->open, attempt, link);
    attempts->open_count++;
    attempts->long_count += attempt->waits_long;
    attempts->late_count += attempt->is_for_late_smp;
    encode(wire, smp, attempt->tid);
    return attempt;
}

struct attempt *attempt_find(struct attempts *attempts, const struct mad *mad)
{
    uint32_t tid = be64toh(mad->smp.tid);
    struct attempt *attempt = &attempts->all[tid % MAX_ATTEMPTS];
    return attempt->is_open && attempt->tid == tid ? attempt : NULL;
}

void attempt_disown(struct attempt *attempt)
{
    if (attempt->transaction)
        LIST_REMOVE(attempt, sibling);
    attempt->transaction = NULL;
}

void attempt_close(struct attempts *attempts, struct attempt *attempt)
{
    attempt_disown(attempt);
    attempt->is_open = false;
    attempts->open_count--;
    attempts->long_count -= attempt->waits_long;
    attempts->late_count -= attempt->is_for_late_smp;
    TAILQ_REMOVE(&attempts->open, attempt, link);
    TAILQ_INSERT_HEAD(&attempts->free, attempt, link);
}
