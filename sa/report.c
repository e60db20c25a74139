#include "sa/report.h"

#include "sa/access.h"

enum {
    TYPE_SUBNET_MANAGEMENT = 3,
    PRODUCER_CLASS_MANAGER = 4,
    ANY_TYPE = 0xffff,
    ANY_PRODUCER = 0xffffff,
    FIRST_LINK_ERROR_TRAP = 129,
    LAST_LINK_ERROR_TRAP = 131,
    MAX_REPORTS_IN_FLIGHT = 65536,
};

struct event {
    uint8_t notice[NOTICE_SIZE];
    const struct port *issuer;
    const struct port *subject; /* whom a subscriber must be able to see; NULL for a group */
    uint16_t pkey;              /* of that group */
    bool is_secret;
};

static bool issuer_fits(const uint8_t *inform, const struct event *event)
{
    if (!gid_is_zero(inform + INFORM_GID))
        return gid_guid(inform + INFORM_GID) == event->issuer->guid;
    unsigned first = load16(inform + INFORM_FIRST_LID), last = load16(inform + INFORM_LAST_LID);
    unsigned lid = event->issuer->lid, lid_count = 1U << event->issuer->lmc;
    return first == PERMISSIVE_LID || (first < lid + lid_count && lid <= (last ? last : first));
}

static bool fits(unsigned wanted, unsigned any, unsigned actual)
{
    return wanted == any || wanted == actual;
}

static bool wants(const uint8_t *inform, const struct event *event)
{
    const uint8_t *notice = event->notice;
    return !inform[INFORM_IS_GENERIC] == !(notice[0] & NOTICE_IS_GENERIC) &&
           fits(load16(inform + INFORM_TRAP), ANY_TRAP, load16(notice + NOTICE_TRAP)) &&
           fits(load16(inform + INFORM_TYPE), ANY_TYPE, notice[0] & ~NOTICE_IS_GENERIC) &&
           fits(load32(inform + INFORM_PRODUCER) & ANY_PRODUCER, ANY_PRODUCER,
                load32(notice) & ANY_PRODUCER) &&
           issuer_fits(inform, event);
}

static bool may_know(const struct port *subscriber, const struct event *event)
{
    if (!event->subject)
        return port_partition_key(subscriber, event->pkey);
    return subscriber->guid == event->subject->guid ||
           ports_see_each_other(subscriber, event->subject);
}

static void report_ended(void *context, const struct mad *reply)
{
    struct sa *sa = context;
    sa->reports_in_flight--;
    sa->reports_unanswered += reply->status != 0;
}

static void send_report(struct sa *sa, const struct mad_address *to, const struct event *event)
{
    sa->reports++;
    if (sa->reports_in_flight >= MAX_REPORTS_IN_FLIGHT) {
        sa->reports_unanswered++;
        return;
    }
    struct umad_sa_packet report = sa_packet(UMAD_METHOD_REPORT, UMAD_ATTR_NOTICE);
    memcpy(report.data, event->notice, NOTICE_SIZE);
    sa->reports_in_flight++;
    pipeline_request(sa->pipeline, to, &report, sizeof report, report_ended, sa);
}

static void deliver(struct sa *sa, const struct map *map, struct event *event)
{
    gid_store(event->notice + NOTICE_ISSUER_GID, map->policy->options.subnet_prefix,
              event->issuer->guid);
    VECTOR(struct mad_address) addresses = {0};
    rcu_enter();
    REGISTRY_FOR_EACH(const struct subscription, subscription, &sa->subscriptions.registry) {
        const struct subscriber *subscriber = &subscription->subscriber;
        if (!wants(subscriber->inform, event) || (event->is_secret && !subscriber->trusted))
            continue;
        struct port_ref ref = map_find_port(map, subscriber->port_guid);
        const struct port *port = map_port(map, ref);
        if (!port || !port->lid || !may_know(port, event))
            continue;
        /* The LID that it subscribed from may be another port's by now. */
        struct mad_address address = subscriber->address;
        if (!port_ref_equal(map_find_lid(map, address.lid), ref))
            address.lid = port->lid;
        VECTOR_PUSH(&addresses, address);
    }
    rcu_leave();
    VECTOR_FOR_EACH(address, &addresses)
        send_report(sa, address, event);
    VECTOR_FREE(&addresses);
}

/* The event holds its subject already. */
static void announce(struct sa *sa, const struct map *map, enum sa_trap trap, struct event *event)
{
    event->issuer = map_port(map, map->local);
    if (!event->issuer || !sa->subscriptions.wanting[trap - TRAP_PORT_CAME])
        return;
    store32(event->notice, PRODUCER_CLASS_MANAGER);
    event->notice[0] = NOTICE_IS_GENERIC | TYPE_SUBNET_MANAGEMENT;
    store16(event->notice + NOTICE_TRAP, trap);
    store16(event->notice + NOTICE_ISSUER_LID, event->issuer->lid);
    deliver(sa, map, event);
}

void report_port(struct sa *sa, const struct map *map, enum sa_trap trap, const struct port *port)
{
    struct event event = {.subject = port};
    gid_store(event.notice + NOTICE_SUBJECT_GID, map->policy->options.subnet_prefix, port->guid);
    announce(sa, map, trap, &event);
}

void report_groups_and_unlock(struct sa *sa, const struct map *map)
{
    group_events events = sa->groups.events;
    sa->groups.events = (group_events){0};
    registry_unlock(&sa->groups.registry);
    VECTOR_FOR_EACH(group, &events) {
        struct event event = {.pkey = group->pkey};
        memcpy(event.notice + NOTICE_SUBJECT_GID, group->mgid, GID_SIZE);
        announce(sa, map, group->created ? TRAP_GROUP_CREATED : TRAP_GROUP_DELETED, &event);
    }
    VECTOR_FREE(&events);
}

void sa_forward_trap(struct sa *sa, const uint8_t *notice, uint16_t source_lid)
{
    unsigned trap = notice[0] & NOTICE_IS_GENERIC ? load16(notice + NOTICE_TRAP) : 0;
    /* A device may not speak for the SA, and link errors come in floods. */
    if (!sa->serving || (trap >= TRAP_PORT_CAME && trap <= TRAP_GROUP_DELETED) ||
        (trap >= FIRST_LINK_ERROR_TRAP && trap <= LAST_LINK_ERROR_TRAP))
        return;
    const struct map *map = map_hold(sa->maps);
    const struct port *issuer =
        map ? map_port(map, source_lid ? map_find_lid(map, source_lid) : map->local) : NULL;
    if (issuer) {
        struct event event = {
            .issuer = issuer, .subject = issuer, .is_secret = trap_shows_a_key(trap)};
        memcpy(event.notice, notice, ATTRIBUTE_SIZE);
        deliver(sa, map, &event);
    }
    shared_unref(map);
}
