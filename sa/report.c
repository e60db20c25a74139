#include "sa/report.h"

#include "sa/reporter.h"

enum {
    TYPE_SUBNET_MANAGEMENT = 3,
    PRODUCER_CLASS_MANAGER = 4,
    FIRST_LINK_ERROR_TRAP = 129,
    LAST_LINK_ERROR_TRAP = 131,
};

static void issue(struct sa *sa, const struct map *map, const struct port *issuer,
                  struct notice *notice)
{
    gid_store(notice->wire + NOTICE_ISSUER_GID, map->policy->options.subnet_prefix, issuer->guid);
    notice->issuer_lid = issuer->lid;
    notice->issuer_lmc = issuer->lmc;
    reporter_add(sa->reporter, notice);
}

/* The notice holds its subject already. */
static void announce(struct sa *sa, const struct map *map, enum sa_trap trap, struct notice *notice)
{
    const struct port *issuer = map_port(map, map->local);
    if (!issuer || !sa->subscriptions.wanting[trap - TRAP_PORT_CAME])
        return;
    store32(notice->wire, PRODUCER_CLASS_MANAGER);
    notice->wire[0] = NOTICE_IS_GENERIC | TYPE_SUBNET_MANAGEMENT;
    store16(notice->wire + NOTICE_TRAP, trap);
    store16(notice->wire + NOTICE_ISSUER_LID, issuer->lid);
    issue(sa, map, issuer, notice);
}

void report_endpoint(struct sa *sa, const struct map *map, enum sa_trap trap,
                     const struct endpoint *subject)
{
    struct notice notice = {.subject_guid = subject->guid, .subject_pkeys = subject->pkeys};
    gid_store(notice.wire + NOTICE_SUBJECT_GID, map->policy->options.subnet_prefix, subject->guid);
    announce(sa, map, trap, &notice);
}

void report_groups_and_unlock(struct sa *sa, const struct map *map)
{
    /* Under the lock, so that the notices of one group stay in order. */
    VECTOR_FOR_EACH(group, &sa->groups.events) {
        struct notice notice = {.group_pkey = group->pkey};
        memcpy(notice.wire + NOTICE_SUBJECT_GID, group->mgid, GID_SIZE);
        announce(sa, map, group->created ? TRAP_GROUP_CREATED : TRAP_GROUP_DELETED, &notice);
    }
    sa->groups.events.count = 0;
    registry_unlock(&sa->groups.registry);
}

void sa_forward_trap(struct sa *sa, const uint8_t *data, uint16_t source_lid)
{
    unsigned trap = data[0] & NOTICE_IS_GENERIC ? load16(data + NOTICE_TRAP) : 0;
    /* A device may not speak for the SA, and link errors come in floods. */
    if (!sa->serving || !sa->subscriptions.registry.count ||
        (trap >= TRAP_PORT_CAME && trap <= TRAP_GROUP_DELETED) ||
        (trap >= FIRST_LINK_ERROR_TRAP && trap <= LAST_LINK_ERROR_TRAP))
        return;
    const struct map *map = map_hold(sa->maps);
    const struct port *issuer =
        map ? map_port(map, source_lid ? map_find_lid(map, source_lid) : map->local) : NULL;
    if (issuer) {
        struct notice notice = {.subject_guid = issuer->guid,
                                .subject_pkeys = issuer->pkeys,
                                .shows_a_key = trap_shows_a_key(trap)};
        memcpy(notice.wire, data, ATTRIBUTE_SIZE);
        issue(sa, map, issuer, &notice);
    }
    shared_unref(map);
}
