/*
 * Each device's agent is asked one thing at a time: ClassPortInfo, then for each port its
 * counters, its extended counters, and the clearing of those that are nearly full. Many agents are
 * asked at once, each by a reader. Workers only copy a reply into its reader, and the calling
 * thread does the rest. The readers are a shared block that each request holds, so a late reply is
 * harmless.
 */
#include "core/control/perfmgr/pass.h"

#include <sys/param.h>

#include "core/policy/policy.h"
#include "core/wire/field.h"
#include "routing/routes.h"

enum {
    STATUS_REDIRECT = 0x0002,
    HAS_EXTENDED = 1 << 9 | 1 << 10,
    HAS_TRANSMIT_WAIT = 1 << 12,
};

#define CANCEL_CHECK (50 * MILLISECOND)
#define CANCEL_PATIENCE SECOND

enum step { STEP_IDLE, STEP_CLASS, STEP_COUNTERS, STEP_EXTENDED, STEP_CLEAR };

struct reader {
    struct pass *pass;
    enum step step;
    struct port_ref port;
    struct mad_address address;
    bool redirected, has_failed;
    struct counter_support support;
    uint32_t to_clear;
    uint8_t basic[IB_PC_DATA_SZ];

    atomic_bool answered; /* hands the rest over from the worker */
    bool timed_out;
    uint8_t reply[MAD_SIZE];
};

struct pass {
    struct wakeup wakeup;
    const struct pass_job *job;
    struct port_ref cursor; /* where to look for the next agent */
    unsigned failures;
    struct reader readers[REQUEST_WINDOW];
};

static void release(void *pass)
{
    wakeup_destroy(&((struct pass *)pass)->wakeup);
}

static void take_reply(void *context, const struct mad *mad)
{
    struct reader *reader = context;
    struct pass *pass = reader->pass;
    reader->timed_out = mad->status != 0;
    memcpy(reader->reply, mad->bytes, MAD_SIZE);
    reader->answered = true;
    wakeup_signal(&pass->wakeup);
    shared_unref(pass);
}

static void ask(struct reader *reader, enum step step)
{
    static const uint16_t attributes[] = {
        [STEP_CLASS] = UMAD_ATTR_CLASS_PORT_INFO,
        [STEP_COUNTERS] = IB_GSI_PORT_COUNTERS,
        [STEP_EXTENDED] = IB_GSI_PORT_COUNTERS_EXT,
        [STEP_CLEAR] = IB_GSI_PORT_COUNTERS,
    };
    uint8_t method = step == STEP_CLEAR ? UMAD_METHOD_SET : UMAD_METHOD_GET;
    struct mad request = {.header =
                              request_header(UMAD_CLASS_PERF_MGMT, 1, method, attributes[step])};
    uint8_t *data = request.bytes + IB_PC_DATA_OFFS;
    if (step != STEP_CLASS)
        field_set(data, IB_PC_PORT_SELECT_F, reader->port.port);
    if (step == STEP_CLEAR) {
        field_set(data, IB_PC_COUNTER_SELECT_F, reader->to_clear & 0xffff);
        field_set(data, IB_PC_COUNTER_SELECT2_F, reader->to_clear >> 16);
    }
    reader->step = step;
    shared_ref(reader->pass);
    pipeline_request(reader->pass->job->pipeline, &reader->address, request.bytes, MAD_SIZE,
                     take_reply, reader);
}

/* The first Active port from `from` on, or 0. */
static unsigned next_active_port(const struct node *node, unsigned from)
{
    for (; from <= node->port_count; from++)
        if (node->ports[from].state == PORT_ACTIVE && node->ports[node_endport(node, from)].lid)
            return from;
    return 0;
}

/* Starts on the next agent, if any is left. A switch has one, and an adapter one for each port. */
static void take_next_agent(struct reader *reader)
{
    struct pass *pass = reader->pass;
    const struct map *map = pass->job->map;
    reader->step = STEP_IDLE;
    for (; pass->cursor.node < map->node_limit && !*pass->job->cancel;
         pass->cursor = port_ref(pass->cursor.node + 1, 1)) {
        const struct node *node = map_node(map, pass->cursor.node);
        unsigned number = node ? next_active_port(node, pass->cursor.port) : 0;
        if (!number || (node->type == NODE_CA && map->policy->options.perfmgr_ignore_cas))
            continue;
        pass->cursor.port = node->type == NODE_SWITCH ? MAX_PORTS + 1 : number + 1;
        uint16_t lid = node->ports[node_endport(node, number)].lid;
        reader->port = port_ref(node->id, number);
        reader->redirected = reader->has_failed = false;
        reader->support = (struct counter_support){0};
        reader->address = (struct mad_address){
            .qp = 1,
            .lid = lid,
            .sl = routes_path_sl(map->routes, map, map->local, lid),
            .pkey_index = MAX(port_pkey_index(map_port(map, map->local), DEFAULT_PKEY), 0),
        };
        ask(reader, map->policy->options.perfmgr_query_cpi ? STEP_CLASS : STEP_COUNTERS);
        return;
    }
}

static void take_next_port(struct reader *reader)
{
    const struct pass_job *job = reader->pass->job;
    const struct node *node = map_node(job->map, reader->port.node);
    unsigned number = node->type == NODE_SWITCH ? next_active_port(node, reader->port.port + 1) : 0;
    reader->port.port = number;
    if (number)
        ask(reader, STEP_COUNTERS);
    else
        take_next_agent(reader);
}

/* An agent may send us elsewhere, once. `data` is the ClassPortInfo that says where. */
static bool follow_redirection(struct reader *reader, const uint8_t *data)
{
    const struct map *map = reader->pass->job->map;
    unsigned lid = field_get(data, IB_CPI_REDIRECT_LID_F),
             qp = field_get(data, IB_CPI_REDIRECT_QP_F);
    int pkey_index =
        port_pkey_index(map_port(map, map->local), field_get(data, IB_CPI_REDIRECT_PKEY_F));
    if (reader->redirected || !map->policy->options.perfmgr_redir || !map_find_lid(map, lid).node ||
        !qp || pkey_index < 0)
        return false;
    reader->redirected = true;
    reader->address = (struct mad_address){.qp = qp,
                                           .lid = lid,
                                           .pkey_index = pkey_index,
                                           .sl = field_get(data, IB_CPI_REDIRECT_SL_F)};
    ask(reader, reader->step);
    return true;
}

static void use_answer(struct reader *reader, const uint8_t *data)
{
    const struct pass_job *job = reader->pass->job;
    if (reader->step == STEP_CLASS) {
        unsigned capabilities = field_get(data, IB_CPI_CAPMASK_F);
        reader->support.extended = capabilities & HAS_EXTENDED;
        reader->support.transmit_wait = capabilities & HAS_TRANSMIT_WAIT;
        ask(reader, STEP_COUNTERS);
        return;
    }
    if (reader->step == STEP_CLEAR) {
        job->cleared(job->context, reader->port, reader->to_clear);
        take_next_port(reader);
        return;
    }
    if (reader->step == STEP_COUNTERS)
        memcpy(reader->basic, data, sizeof reader->basic);
    if (reader->step == STEP_COUNTERS && reader->support.extended) {
        ask(reader, STEP_EXTENDED);
        return;
    }
    reader->to_clear =
        job->record(job->context, reader->port, reader->support, reader->basic, data);
    if (reader->to_clear)
        ask(reader, STEP_CLEAR);
    else
        take_next_port(reader);
}

static void advance(struct reader *reader)
{
    uint8_t data[IB_PC_DATA_SZ]; /* the next reply may overwrite the reader's copy */
    memcpy(data, reader->reply + IB_PC_DATA_OFFS, sizeof data);
    unsigned status = load16(reader->reply + offsetof(struct umad_hdr, status));
    bool goes_on = !reader->timed_out && !*reader->pass->job->cancel;
    if (goes_on && !status) {
        use_answer(reader, data);
    } else if (!goes_on || status != STATUS_REDIRECT || !follow_redirection(reader, data)) {
        reader->pass->failures += !reader->has_failed;
        reader->has_failed = true;
        /* A refusal may concern one port alone. */
        if (goes_on && reader->step != STEP_CLASS)
            take_next_port(reader);
        else
            take_next_agent(reader);
    }
}

unsigned pass_run(const struct pass_job *job)
{
    struct pass *pass = shared_new(sizeof *pass, release);
    wakeup_init(&pass->wakeup);
    pass->job = job;
    pass->cursor = port_ref(1, 1);
    unsigned wanted = job->map->policy->options.perfmgr_max_outstanding_queries;
    struct reader *end = pass->readers + MIN(MAX(wanted, 1), REQUEST_WINDOW);
    for (struct reader *reader = pass->readers; reader < end; reader++) {
        reader->pass = pass;
        take_next_agent(reader);
    }
    for (int64_t give_up = NEVER; clock_now() < give_up;) {
        bool is_busy = false;
        for (struct reader *reader = pass->readers; reader < end; reader++) {
            if (atomic_exchange(&reader->answered, false))
                advance(reader);
            is_busy |= reader->step != STEP_IDLE;
        }
        if (!is_busy)
            break;
        if (*job->cancel)
            give_up = MIN(give_up, clock_now() + CANCEL_PATIENCE);
        wakeup_wait(&pass->wakeup, clock_now() + CANCEL_CHECK);
    }
    unsigned failures = pass->failures;
    shared_unref(pass);
    return failures;
}
