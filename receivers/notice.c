#include "receivers/notice.h"

#include "core/base/journal.h"
#include "core/base/random.h"
#include "core/wire/field.h"

enum { REPEATS_HEEDED = 10, REPEATS_OF_A_BABBLER = 250, COUNTERS = 4096 };
enum { DETAILS = 10 };

#define QUIET_TIME (5 * SECOND)

/* Sources that share a counter take it from each other, which only lets more traps through. */
struct counter {
    uint64_t key;
    int64_t last;
    unsigned repeats;
};

struct traps {
    struct identity *identity;
    trap_forwarder *forward;
    void *context;
    struct log_limit log_limit;
    pthread_mutex_t lock;
    struct counter counters[COUNTERS];
};

static const struct trap_kind {
    uint16_t number;
    enum event_kind event;
    const char *warning;
} trap_kinds[] = {
    {UMAD_SM_LINK_STATE_CHANGED_TRAP, EVENT_PORT_STATE, NULL},
    {UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP, EVENT_LINK_ERRORS, "too many link integrity errors"},
    {UMAD_SM_BUFFER_OVERRUN_THRESHOLD_TRAP, EVENT_LINK_ERRORS, "too many buffer overruns"},
    {UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP, EVENT_LINK_ERRORS, "an expired flow control watchdog"},
    {UMAD_SM_LOCAL_CHANGES_TRAP, EVENT_LOCAL_CHANGE, NULL},
    {UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP, EVENT_SYSTEM_GUID, NULL},
    {UMAD_SM_BAD_MKEY_TRAP, EVENT_LIGHT_SWEEP, "an SMP with a wrong M_Key"},
    {UMAD_SM_BAD_PKEY_TRAP, EVENT_LIGHT_SWEEP, "a packet with a wrong P_Key"},
    {UMAD_SM_BAD_QKEY_TRAP, EVENT_LIGHT_SWEEP, "a packet with a wrong Q_Key"},
    {UMAD_SM_BAD_SWITCH_PKEY_TRAP, EVENT_LIGHT_SWEEP,
     "a packet with a wrong P_Key at a switch port"},
    {TRAP_VPORT_CHANGE, EVENT_VPORT_CHANGE, NULL},
    {TRAP_VPORT_STATE, EVENT_VPORT_STATE, NULL},
    {TRAP_VPORT_BAD_PKEY, EVENT_LIGHT_SWEEP, "a packet with a wrong P_Key at a virtual port"},
    {TRAP_VPORT_BAD_QKEY, EVENT_LIGHT_SWEEP, "a packet with a wrong Q_Key at a virtual port"},
};

static bool is_virtual(const struct trap_kind *kind)
{
    return kind && kind->number >= TRAP_VPORT_CHANGE;
}

/* A trap about virtual ports has its number at the end, and may or may not be marked generic. */
static const struct trap_kind *kind_of(const uint8_t *notice)
{
    for (const struct trap_kind *kind = trap_kinds; kind < trap_kinds + ARRAY_SIZE(trap_kinds);
         kind++)
        if ((field_get(notice, IB_NOTICE_IS_GENERIC_F) &&
             field_get(notice, IB_NOTICE_TRAP_NUMBER_F) == kind->number) ||
            (is_virtual(kind) && load16(notice + VIRTUAL_NOTICE_TRAP) == kind->number))
            return kind;
    return NULL;
}

static unsigned count_repeats(struct traps *traps, uint16_t lid, uint16_t number, uint8_t port)
{
    uint64_t key = (uint64_t)port << 32 | (uint32_t)number << 16 | lid;
    int64_t now = clock_now();
    pthread_mutex_lock(&traps->lock);
    struct counter *counter = &traps->counters[hash64(key) % COUNTERS];
    bool continues = counter->key == key && now - counter->last < QUIET_TIME;
    *counter = (struct counter){key, now, continues ? counter->repeats + 1 : 1};
    unsigned repeats = counter->repeats;
    pthread_mutex_unlock(&traps->lock);
    return repeats;
}

struct source {
    uint16_t lid;
    uint64_t m_key, node_guid;
    struct name name;
};

static struct source identify(struct identity *identity, uint16_t lid, uint8_t port)
{
    struct source source = {.lid = lid, .m_key = identity->m_key};
    snprintf(source.name.text, sizeof source.name.text, "LID %u", lid);
    rcu_enter();
    const struct map *map = map_current(identity->maps);
    /* The local port's own traps may come with no source LID. */
    struct port_ref ref = !map ? port_ref(NO_NODE, 0) : lid ? map_find_lid(map, lid) : map->local;
    if (ref.node) {
        source.lid = lid ? lid : map_port(map, ref)->lid;
        source.m_key = map_port(map, ref)->m_key;
        source.node_guid = map_node(map, ref.node)->guid;
        source.name = port_name(map, port ? port_ref(ref.node, port) : ref);
    }
    rcu_leave();
    return source;
}

static void tell_sweeper(struct traps *traps, struct event event, unsigned repeats)
{
    /* A host may well start a hundred virtual machines in a row. */
    event.is_rate_limited =
        repeats > (event.kind == EVENT_VPORT_STATE ? REPEATS_OF_A_BABBLER : REPEATS_HEEDED);
    if (event.kind == EVENT_LINK_ERRORS && repeats == REPEATS_OF_A_BABBLER)
        event.kind = EVENT_BABBLING;
    else if (event.kind == EVENT_LINK_ERRORS && !event.is_rate_limited)
        event.kind = EVENT_LIGHT_SWEEP;
    else if (event.kind == EVENT_LINK_ERRORS
                 ? repeats % REPEATS_HEEDED != 1
                 : event.is_rate_limited && event.kind == EVENT_LIGHT_SWEEP)
        return;
    event_queue_post(traps->identity->events, event);
}

static void receive_trap(void *context, const struct mad *mad)
{
    struct traps *traps = context;
    if (mad->smp.method != UMAD_METHOD_TRAP || !identity_is_master(traps->identity))
        return;
    const uint8_t *notice = mad->smp.data;
    const struct trap_kind *kind = kind_of(notice);
    bool is_link_error = kind && kind->event == EVENT_LINK_ERRORS;
    uint8_t port = is_link_error ? notice[DETAILS + 4] : 0;
    struct source source = identify(traps->identity, mad->address.lid, port);
    if (!source.lid)
        return;

    struct mad repress = *mad;
    repress.address.lid = source.lid;
    repress.smp.method = UMAD_METHOD_TRAP_REPRESS;
    repress.smp.status = 0;
    repress.smp.mkey = htobe64(source.m_key);
    pipeline_reply(traps->identity->pipeline, &repress, &repress.smp, sizeof repress.smp);

    uint16_t number = kind ? kind->number : field_get(notice, IB_NOTICE_TRAP_NUMBER_F);
    unsigned repeats = count_repeats(traps, source.lid, number, port);
    if (kind)
        tell_sweeper(traps,
                     (struct event){kind->event, source.lid, port,
                                    .index = load16(notice + VIRTUAL_NOTICE_INDEX),
                                    .guid = load64(notice + DETAILS + 6)},
                     repeats);
    /* A link that never stops is told of again, or it would seem to have recovered. */
    bool is_worth_logging = repeats == 1 || (is_link_error && repeats % REPEATS_OF_A_BABBLER == 0);
    if (kind && kind->warning && is_worth_logging && log_limit_allows(&traps->log_limit))
        journal_record(&(struct journal_entry){.level = LEVEL_ERROR,
                                               .kind = "trap",
                                               .at = {source.node_guid, .port = port},
                                               .trap = number},
                       "%s reports %s (trap %u)", source.name.text, kind->warning, number);
    if (repeats > REPEATS_HEEDED)
        return;
    log_verbose("trap %u from %s", number, source.name.text);
    /* The partitions of the physical port say nothing of who may hear of its virtual ones. */
    if (!is_link_error && !is_virtual(kind))
        traps->forward(traps->context, notice, source.lid);
}

struct traps *traps_new(struct identity *identity, trap_forwarder *forward, void *context)
{
    struct traps *traps = NEW(struct traps);
    traps->identity = identity;
    traps->forward = forward;
    traps->context = context;
    pthread_mutex_init(&traps->lock, NULL);
    pipeline_handle(identity->pipeline, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_ATTR_NOTICE, "traps",
                    receive_trap, traps);
    return traps;
}

void traps_free(struct traps *traps)
{
    free(traps);
}
