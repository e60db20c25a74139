/* The standby's copy of the master: the latest of each part, and when it was the latest. */
#include <sys/param.h>

#include "core/base/log.h"
#include "core/ha/replication/session.h"
#include "core/map/draft.h"

/* Finding that the master is gone takes a few timeouts at the most. */
#define OLDEST_FRESH_COPY (5 * SECOND)

static void forget_copy(struct replication *replication)
{
    for (enum part part = 0; part < PART_COUNT; part++) {
        shared_unref(replication->copy[part].content);
        replication->copy[part] = (struct copied_part){0};
    }
    replication->copied_master = 0;
}

static int64_t copy_current_at(const struct replication *replication)
{
    int64_t oldest = NEVER;
    for (enum part part = 0; part < PART_COUNT; part++)
        oldest = MIN(oldest, replication->copy[part].current_at);
    return oldest;
}

void replication_keep(struct session *session, enum part part, int64_t current_at)
{
    struct replication *replication = session->replication;
    if (replication->role == SM_MASTER || session->sm.state != SM_MASTER)
        return;
    /* An answer may still be on its way when another standby becomes the next in line. */
    if (part != PART_ORDERS && !replication->is_next)
        return;
    if (replication->copied_master != session->sm.port_guid)
        forget_copy(replication);
    replication->copied_master = session->sm.port_guid;
    struct copied_part *copy = &replication->copy[part];
    const void *content = session->pulls[part].held.content;
    if (copy->content != content)
        replication_announce(replication);
    replace_block(&copy->content, shared_ref(content));
    bool was_whole = copy_current_at(replication);
    copy->current_at = current_at;
    if (!was_whole && copy_current_at(replication))
        log_info(
            "copied the master's SA registries, map and orders, and will keep them up to date");
}

struct master_copy replication_hold_copy(struct replication *replication)
{
    pthread_mutex_lock(&replication->lock);
    struct master_copy copy = {
        .master_guid = replication->copied_master,
        .current_at = copy_current_at(replication),
        .map = shared_ref(replication->copy[PART_MAP].content),
        .registries = shared_ref(replication->copy[PART_REGISTRIES].content),
        .summary = shared_ref(replication->copy[PART_SUMMARY].content),
    };
    struct table_work work = copy.current_at ? copy.summary->table_work : (struct table_work){0};
    copy.is_at_rest = work.ended_in && copy.map->generation >= work.ended_in &&
                      work.began >= replication->warned_of;
    const struct policy *policy = shared_ref(replication->policy);
    pthread_mutex_unlock(&replication->lock);
    if (copy.map && copy.map->policy != policy) {
        struct map *draft = draft_from(copy.map);
        draft_set_policy(draft, policy);
        replace_block(&copy.map, draft);
    }
    shared_unref(policy);
    return copy;
}

bool master_copy_is_fresh(const struct master_copy *copy)
{
    return copy->current_at && clock_now() - copy->current_at <= OLDEST_FRESH_COPY;
}

void master_copy_release(struct master_copy *copy)
{
    shared_unref(copy->map);
    shared_unref(copy->registries);
    shared_unref(copy->summary);
    *copy = (struct master_copy){0};
}

void replication_drop_copy(struct replication *replication)
{
    pthread_mutex_lock(&replication->lock);
    forget_copy(replication);
    replication->warned_of = 0;
    pthread_mutex_unlock(&replication->lock);
}
