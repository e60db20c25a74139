#include "core/sweep/forwarding/lft_writer.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/log.h"
#include "core/sweep/forwarding/lft_record.h"
#include "core/sweep/retries.h"
#include "core/wire/field.h"
#include "routing/routes.h"

enum { MOST_FAILURES = 3, MOST_RESENDS = 1 << 14, WRITES_PER_TURN = 2048 };
/* So many stragglers at once point to a stall of the SM or a broken path, which may well pass. */
enum { MANY_STRAGGLERS = 8, PATIENCE_WITH_MANY = 5 };

#define LONGEST_REST (8 * SECOND)

struct switch_notes {
    struct lft_record record;
    uint32_t reset_serial; /* answers to the plans before this one are from before its reset */
    uint16_t queries;
    uint16_t unrewritten;  /* blocks, while a plan rewrites its table */
    uint8_t failures;      /* in a row */
    uint8_t relapses;      /* how often it has been fixed since it last caught up */
    uint8_t accepted_life; /* the LifeTimeValue that it was last given, plus one */
    bool is_in_plan, is_covered, owes_rewrite;
    bool is_fixed, is_resting, has_failed;
};

/* A Set that has yet to succeed. */
struct write {
    uint32_t node;
    uint16_t block;
    bool is_top; /* SwitchInfo, and not a block */
    uint8_t out_ports[LFT_BLOCK_SIZE];
};

enum phase { PHASE_REWRITES, PHASE_TAILS, PHASE_TOPS, PHASE_PRUNING, PHASE_STAGE };

struct lft_writer {
    struct subnet *subnet;
    struct mft_blocks *mft_blocks;
    struct port_table notes;
    struct client client;
    id_list fixed;
    id_list rewrites; /* the switches that may still owe one */
    struct retries retries;
    bool has_recovery;

    /* The plan. Each has a serial, which tags its queries. */
    struct plan *plan;
    const struct routes *routes; /* NULL unless it is running */
    uint32_t serial;
    uint16_t top_lid;
    struct plan_terms terms;
    enum phase phase;
    bool has_sent_all;     /* of the phase */
    bool has_moved_routes; /* a switch has acknowledged a block of a stage */
    size_t next_rewrite;
    VECTOR(struct write) resends;
    int64_t stalled_at; /* or 0 */
};

static struct switch_notes *notes_of(struct lft_writer *writer, uint32_t id)
{
    return port_table_at(&writer->notes, writer->subnet->draft, port_ref(id, 0));
}

static unsigned top_of(const struct node *node)
{
    return field_get(node->switch_info, IB_SW_LINEAR_FDB_TOP_F);
}

static bool is_live(const struct node *node)
{
    return node_endport_is_live(node, 0);
}

static void release(void *notes)
{
    lft_record_destroy(&((struct switch_notes *)notes)->record);
}

static void query_done(void *context, const struct query *set);

struct lft_writer *lft_writer_new(struct subnet *subnet, struct mft_blocks *mft_blocks)
{
    struct lft_writer *writer = NEW(struct lft_writer);
    *writer = (struct lft_writer){subnet,
                                  mft_blocks,
                                  {sizeof(struct switch_notes), true, .release = release},
                                  .client = {query_done, writer, .priority = PRIORITY_BRING_UP}};
    subnet_open_table(subnet, &writer->notes);
    client_open(subnet, &writer->client);
    return writer;
}

void lft_writer_free(struct lft_writer *writer)
{
    client_close(writer->subnet, &writer->client);
    subnet_close_table(&writer->notes);
    plan_free(writer->plan);
    shared_unref(writer->routes);
    VECTOR_FREE(&writer->fixed);
    VECTOR_FREE(&writer->rewrites);
    VECTOR_FREE(&writer->resends);
    retries_clear(&writer->retries);
    free(writer);
}

/* Sending. */

static struct query *send_block(struct lft_writer *writer, uint32_t id, unsigned block,
                                const uint8_t *out_ports)
{
    struct query *set = subnet_set(writer->subnet, &writer->client, &lft_receiver, port_ref(id, 0),
                                   block, out_ports, LFT_BLOCK_SIZE);
    unsigned first = block * LFT_BLOCK_SIZE, end = top_of(map_node(writer->subnet->draft, id)) + 1;
    if (set)
        set->lft_entries = end > first ? MIN(end - first, LFT_BLOCK_SIZE) : 0;
    return set;
}

/* The top is not lowered when ports leave, since that would cost a Set at every switch. */
static unsigned wanted_top(const struct lft_writer *writer, const struct node *node)
{
    unsigned top = top_of(node);
    bool fits = top >= writer->top_lid && top < shared_size(routes_lft(writer->routes, node));
    /* Virtual ports come one by one, and raising the top for each would triple their cost. */
    bool leaves_room = options_enable_vports(subnet_options(writer->subnet)) &&
                       (writer->top_lid | (LFT_BLOCK_SIZE - 1)) <
                           field_get(node->switch_info, IB_SW_LINEAR_FDB_CAP_F);
    return fits ? top : writer->top_lid | (leaves_room ? LFT_BLOCK_SIZE - 1 : 0);
}

static struct query *send_top(struct lft_writer *writer, uint32_t id)
{
    struct subnet *subnet = writer->subnet;
    uint8_t data[SWITCH_INFO_SIZE];
    subnet_copy_switch_info(subnet, id, data);
    field_set(data, IB_SW_LINEAR_FDB_TOP_F, wanted_top(writer, map_node(subnet->draft, id)));
    if (notes_of(writer, id)->accepted_life != subnet_options(subnet)->packet_life_time + 1)
        field_set(data, IB_SW_LIFE_TIME_F, subnet_options(subnet)->packet_life_time);
    return subnet_set(subnet, &writer->client, &switch_info_receiver, port_ref(id, 0), 0, data,
                      sizeof data);
}

static void send_write(struct lft_writer *writer, const struct write *write)
{
    if (!map_is_switch(writer->subnet->draft, write->node))
        return;
    struct switch_notes *notes = notes_of(writer, write->node);
    if (!notes->is_in_plan)
        return;
    if (notes->failures >= MOST_FAILURES || notes->has_failed ||
        !subnet_can_send(writer->subnet, port_ref(write->node, 0))) {
        VECTOR_PUSH(&writer->resends, *write);
        return;
    }
    struct query *set = write->is_top
                            ? send_top(writer, write->node)
                            : send_block(writer, write->node, write->block, write->out_ports);
    writer->subnet->lft_blocks += !write->is_top;
    if (set) {
        set->sent.tag = writer->serial;
        notes->queries++;
    }
}

static void note_failure(struct lft_writer *writer, const struct query *set, bool is_of_plan)
{
    struct switch_notes *notes = notes_of(writer, set->about.node);
    struct write write = {set->about.node, set->smp.modifier, set->receiver != &lft_receiver, {0}};
    memcpy(write.out_ports, set->smp.data, LFT_BLOCK_SIZE);
    if (!write.is_top && set->smp.attempts && set->sent.result != RESULT_REFUSED)
        lft_record_unanswered(&notes->record, write.block, write.out_ports);
    if (is_of_plan)
        VECTOR_PUSH(&writer->resends, write);
    /* Those that were out together count as one. */
    if (!set->is_cancelled && !notes->has_failed && notes->failures < UINT8_MAX)
        notes->failures++;
    notes->has_failed |= !set->is_cancelled;
}

static bool top_is_taken(struct lft_writer *writer, const struct query *set)
{
    struct switch_notes *notes = notes_of(writer, set->about.node);
    /* A switch works with any LifeTimeValue, so one that is refused is not sent again. */
    if (set->sent.result <= RESULT_REFUSED)
        notes->accepted_life = subnet_options(writer->subnet)->packet_life_time + 1;
    return set->sent.result <= RESULT_REFUSED &&
           top_of(map_node(writer->subnet->draft, set->about.node)) ==
               field_get(set->smp.data, IB_SW_LINEAR_FDB_TOP_F);
}

static void query_done(void *context, const struct query *set)
{
    struct lft_writer *writer = context;
    struct map *draft = writer->subnet->draft;
    uint32_t id = set->about.node;
    struct switch_notes *notes = notes_of(writer, id);
    bool is_of_plan = writer->routes && set->sent.tag == writer->serial && notes->is_in_plan;
    bool is_block = set->receiver == &lft_receiver;
    if (is_block ? set->sent.result != RESULT_OK : !top_is_taken(writer, set)) {
        note_failure(writer, set, is_of_plan);
    } else if (is_block && set->sent.tag >= notes->reset_serial) {
        lft_record_acknowledged(&notes->record,
                                is_of_plan ? routes_lft(writer->routes, map_node(draft, id)) : NULL,
                                set->smp.modifier, set->smp.data);
        if (!is_of_plan)
            lft_record_store(&notes->record, NULL, draft_edit_node(draft, id));
        if (!notes->has_failed && (!is_of_plan || writer->phase == PHASE_STAGE))
            notes->failures = 0;
        writer->has_moved_routes |= is_of_plan && writer->phase == PHASE_STAGE;
        if (is_of_plan && writer->phase == PHASE_REWRITES && !--notes->unrewritten)
            notes->owes_rewrite = false;
    }
    if (--notes->queries)
        return;
    if (notes->has_failed && notes->is_fixed) {
        notes->is_resting = true;
        retries_add(&writer->retries, set->about, FIRST_RETRY / 2);
    }
    notes->has_failed = false;
}

/* Fixed tables. */

static void fix_table(struct lft_writer *writer, uint32_t id)
{
    struct switch_notes *notes = notes_of(writer, id);
    if (notes->is_fixed)
        return;
    log_verbose("routes are planned around the present table of %s",
                node_name(map_node(writer->subnet->draft, id)).text);
    VECTOR_PUSH(&writer->fixed, id);
    notes->is_fixed = true;
    /* One that passes the test and then fails its plan would have the fabric routed without end. */
    if (notes->failures >= MOST_FAILURES) {
        notes->is_resting = true;
        retries_add(&writer->retries, port_ref(id, 0),
                    backoff(FIRST_RETRY / 2, notes->relapses, LONGEST_REST));
        notes->relapses += notes->relapses < UINT8_MAX;
    }
}

/* Writing back what the switch holds is harmless, and shows whether it takes Sets again. */
static void test_switch(struct lft_writer *writer, const struct node *node)
{
    uint8_t out_ports[LFT_BLOCK_SIZE];
    for (unsigned lid = 0; lid < LFT_BLOCK_SIZE; lid++)
        out_ports[lid] = node_out_port(node, lid);
    struct query *set = send_block(writer, node->id, 0, out_ports);
    set->sent.tag = writer->serial;
    subnet_mark_retry(writer->subnet, set);
    notes_of(writer, node->id)->queries++;
}

/* True if its table need not be fixed any longer. */
static bool tend_fixed_switch(struct lft_writer *writer, const struct node *node)
{
    struct port_ref ref = port_ref(node->id, 0);
    struct switch_notes *notes = notes_of(writer, node->id);
    if (notes->failures)
        subnet_mark_fault(writer->subnet, ref, AGENT_REFUSES_LFT, true);
    node = map_node(writer->subnet->draft, ref.node);
    if (notes->queries || notes->is_resting || !subnet_can_send(writer->subnet, ref) ||
        (!node->lft && is_live(node)) || mft_blocks_is_failing(writer->mft_blocks, ref.node))
        return false;
    if (notes->failures)
        test_switch(writer, node);
    return !notes->failures;
}

static void tend_fixed_switches(struct lft_writer *writer)
{
    port_list due = retries_take_due(&writer->retries, writer->subnet->draft);
    VECTOR_FOR_EACH(ref, &due)
        notes_of(writer, ref->node)->is_resting = false;
    VECTOR_FREE(&due);

    size_t kept = 0;
    VECTOR_FOR_EACH(id, &writer->fixed) {
        if (!map_is_switch(writer->subnet->draft, *id) || !notes_of(writer, *id)->is_fixed)
            continue;
        if (tend_fixed_switch(writer, map_node(writer->subnet->draft, *id))) {
            notes_of(writer, *id)->is_fixed = false;
            writer->has_recovery = true;
        } else {
            writer->fixed.items[kept++] = *id;
        }
    }
    writer->fixed.count = kept;
}

void lft_writer_fix_unwritable(struct lft_writer *writer)
{
    FOR_EACH_SWITCH(node, writer->subnet->draft)
        if (notes_of(writer, node->id)->queries ||
            subnet_is_silent(writer->subnet, port_ref(node->id, 0)) ||
            (!node->lft && is_live(node)))
            fix_table(writer, node->id);
}

void lft_writer_mark_snapshot(struct lft_writer *writer, struct map *snapshot)
{
    struct subnet *subnet = writer->subnet;
    FOR_EACH_SWITCH(node, subnet->draft) {
        struct switch_notes *notes = notes_of(writer, node->id);
        notes->is_in_plan = !notes->is_fixed;
        VECTOR_FOR_EACH(block, &notes->record.unconfirmed)
            lft_add_unconfirmed(draft_edit_node(snapshot, node->id), block->number,
                                block->out_ports);
        if (!notes->is_fixed)
            continue;
        struct node *copy = draft_edit_node(snapshot, node->id);
        copy->lft_is_fixed = true;
        mft_blocks_mark_snapshot(writer->mft_blocks, copy);
        /* A switch that carries no traffic yet is simply left out. */
        if (!is_live(node) && !copy->ports[0].exclusion)
            copy->ports[0].exclusion = EXCLUDED_REFUSES_SETS;
    }
    const struct query *set;
    TAILQ_FOREACH(set, &writer->client.queries, sent.link)
        if (set->receiver == &lft_receiver && query_is_current(subnet, set))
            lft_add_unconfirmed(draft_edit_node(snapshot, set->about.node), set->smp.modifier,
                                set->smp.data);
}

/* The plan. */

void lft_writer_start(struct lft_writer *writer, struct plan *plan, const struct routes *routes,
                      uint16_t top_lid, struct plan_terms terms)
{
    mft_blocks_follow_plan(writer->mft_blocks, plan, terms.priority);
    plan_free(writer->plan);
    writer->plan = plan;
    writer->routes = shared_ref(routes);
    writer->serial++;
    writer->top_lid = top_lid;
    writer->terms = terms;
    writer->client.priority = terms.priority;
    writer->phase = terms.rewrites ? PHASE_REWRITES : PHASE_TAILS;
    writer->next_rewrite = 0;
    writer->has_sent_all = writer->has_moved_routes = false;
    writer->stalled_at = 0;
}

static void end_plan(struct lft_writer *writer)
{
    shared_unref(writer->routes);
    writer->routes = NULL;
    writer->client.priority = PRIORITY_BRING_UP;
    VECTOR_FREE(&writer->resends);
}

/* The plan itself stays until the next one, since multicast must go on keeping to it. */
void lft_writer_drop_plan(struct lft_writer *writer)
{
    struct map *draft = writer->subnet->draft;
    if (!writer->routes)
        return;
    struct query *set;
    TAILQ_FOREACH(set, &writer->client.queries, sent.link)
        if (!set->sent.is_retry)
            exchange_cancel(set);
    for (uint32_t id = 1; id < draft->node_limit; id++)
        if (map_is_switch(draft, id) && lft_record_has_blocks(&notes_of(writer, id)->record))
            lft_record_store(&notes_of(writer, id)->record,
                             routes_lft(writer->routes, map_node(draft, id)),
                             draft_edit_node(draft, id));
    /* Fitting the new routes around switches that hold the old ones could cost working routes. */
    if (writer->has_moved_routes || !writer->terms.is_optional)
        draft_set_routes(draft, writer->routes);
    end_plan(writer);
}

/* Each switch shares its table with the routes from now on, which also spares the next plan. */
static void complete_plan(struct lft_writer *writer)
{
    struct subnet *subnet = writer->subnet;
    for (uint32_t id = 1; id < subnet->draft->node_limit; id++) {
        if (!map_is_switch(subnet->draft, id) || !notes_of(writer, id)->is_in_plan)
            continue;
        struct switch_notes *notes = notes_of(writer, id);
        const uint8_t *wanted = routes_lft(writer->routes, map_node(subnet->draft, id));
        notes->is_covered = wanted != NULL;
        if (!wanted)
            continue;
        lft_record_destroy(&notes->record);
        notes->failures = notes->relapses = 0;
        subnet_mark_fault(subnet, port_ref(id, 0), AGENT_REFUSES_LFT, false);
        if (map_node(subnet->draft, id)->lft == wanted)
            continue;
        struct node *node = draft_edit_node(subnet->draft, id);
        shared_unref(node->lft);
        node->lft = shared_ref(wanted);
    }
    mft_blocks_follow_routes(writer->mft_blocks, writer->routes);
    plan_free(writer->plan);
    writer->plan = NULL;
    draft_set_routes(subnet->draft, writer->routes);
    end_plan(writer);
}

static void write_back(struct lft_writer *writer, const struct node *node, unsigned first_block,
                       unsigned last_block)
{
    for (unsigned block = first_block; block <= last_block; block++) {
        struct write write = {.node = node->id, .block = block};
        for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
            write.out_ports[i] = node_out_port(node, block * LFT_BLOCK_SIZE + i);
        send_write(writer, &write);
    }
}

/*
 * What lies above a top is unknown, and must not be exposed to traffic. So on a live switch it is
 * cleared first. A device may ignore that, and so the plan writes those blocks again afterwards.
 */
static void clear_tail(struct lft_writer *writer, const struct node *node)
{
    unsigned top = top_of(node), wanted = wanted_top(writer, node);
    if (wanted <= top || !is_live(node) || writer->subnet->dry_run)
        return;
    write_back(writer, node, (top + 1) / LFT_BLOCK_SIZE, wanted / LFT_BLOCK_SIZE);
}

/* False if there are more to send. */
static bool send_rewrites(struct lft_writer *writer)
{
    for (; writer->next_rewrite < writer->rewrites.count; writer->next_rewrite++) {
        uint32_t id = writer->rewrites.items[writer->next_rewrite];
        if (!lft_writer_owes_rewrite(writer, id) || !notes_of(writer, id)->is_covered)
            continue;
        if (writer->client.count >= 2 * WRITES_PER_TURN &&
            client_is_waiting(writer->subnet, &writer->client))
            return false;
        const struct node *node = map_node(writer->subnet->draft, id);
        notes_of(writer, id)->unrewritten = top_of(node) / LFT_BLOCK_SIZE + 1;
        write_back(writer, node, 0, top_of(node) / LFT_BLOCK_SIZE);
    }
    return true;
}

static void write_top(struct lft_writer *writer, const struct node *node)
{
    unsigned life = subnet_options(writer->subnet)->packet_life_time;
    bool life_fits = notes_of(writer, node->id)->accepted_life == life + 1 ||
                     field_get(node->switch_info, IB_SW_LIFE_TIME_F) == life;
    if (wanted_top(writer, node) != top_of(node) || !life_fits)
        send_write(writer, &(struct write){.node = node->id, .is_top = true});
}

/* False if there is more to send. */
static bool send_phase(struct lft_writer *writer, int64_t *next)
{
    if (writer->phase == PHASE_REWRITES)
        return send_rewrites(writer);
    if (writer->phase <= PHASE_TOPS) {
        FOR_EACH_SWITCH(node, writer->subnet->draft)
            if (routes_lft(writer->routes, node))
                (writer->phase == PHASE_TAILS ? clear_tail : write_top)(writer, node);
        return true;
    }
    struct lft_write block;
    for (unsigned count = 0; writer->phase == PHASE_STAGE; count++) {
        if (count == WRITES_PER_TURN)
            *next = 0;
        if (count == WRITES_PER_TURN || writer->resends.count >= MOST_RESENDS ||
            (writer->client.count >= 2 * WRITES_PER_TURN &&
             (writer->client.count >= MOST_RESENDS ||
              client_is_waiting(writer->subnet, &writer->client))))
            return false;
        if (!plan_next_write(writer->plan, &block))
            break;
        struct write write = {.node = block.node, .block = block.block};
        memcpy(write.out_ports, block.out_ports, LFT_BLOCK_SIZE);
        send_write(writer, &write);
    }
    return true;
}

static void send_again(struct lft_writer *writer)
{
    __auto_type resends = writer->resends;
    memset(&writer->resends, 0, sizeof writer->resends);
    VECTOR_FOR_EACH(write, &resends)
        send_write(writer, write);
    VECTOR_FREE(&resends);
}

static void add_straggler(struct lft_writer *writer, struct guid_table **stragglers, uint32_t id)
{
    if (map_is_switch(writer->subnet->draft, id) && notes_of(writer, id)->is_in_plan)
        guid_table_put(stragglers, id, 1);
}

/* The switches that the phase still needs, as keys. */
static struct guid_table *find_stragglers(struct lft_writer *writer)
{
    struct guid_table *stragglers = NULL;
    const struct query *set;
    TAILQ_FOREACH(set, &writer->client.queries, sent.link)
        if (set->sent.tag == writer->serial && query_is_current(writer->subnet, set))
            add_straggler(writer, &stragglers, set->about.node);
    VECTOR_FOR_EACH(write, &writer->resends)
        add_straggler(writer, &stragglers, write->node);
    id_list unpruned = {0};
    if (writer->phase == PHASE_PRUNING)
        mft_blocks_list_unpruned(writer->mft_blocks, &unpruned);
    VECTOR_FOR_EACH(id, &unpruned)
        add_straggler(writer, &stragglers, *id);
    VECTOR_FREE(&unpruned);
    return stragglers;
}

static bool has_lost_patience(struct lft_writer *writer, const struct guid_table *stragglers,
                              int64_t *next)
{
    bool any_may_answer = false, any_answers = false;
    uint64_t id, unused;
    for (size_t cursor = 0; guid_table_next(stragglers, &cursor, &id, &unused);) {
        const struct switch_notes *notes = notes_of(writer, id);
        any_may_answer |= notes->failures < MOST_FAILURES;
        any_answers |= !notes->failures && notes->queries;
    }
    if (!writer->stalled_at)
        writer->stalled_at = clock_now();
    if (writer->terms.patience == NEVER && any_answers) {
        writer->stalled_at = 0;
        return false;
    }
    int64_t patience = MIN(writer->terms.patience, 2 * SECOND) *
                       (guid_table_count(stragglers) >= MANY_STRAGGLERS ? PATIENCE_WITH_MANY : 1);
    *next = MIN(*next, writer->stalled_at + patience);
    return !any_may_answer || clock_now() >= writer->stalled_at + patience;
}

static enum plan_state await_stragglers(struct lft_writer *writer, struct guid_table *stragglers,
                                        int64_t *next)
{
    bool is_stuck = has_lost_patience(writer, stragglers, next);
    uint64_t id, unused;
    for (size_t cursor = 0; is_stuck && guid_table_next(stragglers, &cursor, &id, &unused);)
        fix_table(writer, id);
    shared_unref(stragglers);
    if (is_stuck)
        lft_writer_drop_plan(writer);
    return is_stuck ? PLAN_STUCK : PLAN_RUNNING;
}

enum plan_state lft_writer_advance(struct lft_writer *writer, int64_t *next)
{
    tend_fixed_switches(writer);
    *next = MIN(*next, retries_next(&writer->retries));
    while (writer->routes) {
        send_again(writer);
        int64_t more_at = NEVER;
        writer->has_sent_all = writer->has_sent_all || send_phase(writer, &more_at);
        *next = MIN(*next, more_at);
        if (!more_at || client_is_waiting(writer->subnet, &writer->client) ||
            (writer->phase == PHASE_PRUNING && mft_blocks_is_pruning(writer->mft_blocks)))
            return PLAN_RUNNING;
        struct guid_table *stragglers = find_stragglers(writer);
        if (stragglers)
            return await_stragglers(writer, stragglers, next);
        if (!writer->has_sent_all)
            return PLAN_RUNNING;

        writer->stalled_at = 0;
        writer->has_sent_all = false;
        writer->phase = MIN(writer->phase + 1, PHASE_STAGE);
        if (writer->phase == PHASE_STAGE && !plan_next_stage(writer->plan)) {
            complete_plan(writer);
            return PLAN_COMPLETE;
        }
    }
    return PLAN_NONE;
}

bool lft_writer_is_draining(struct lft_writer *writer)
{
    return client_is_waiting(writer->subnet, &writer->client);
}

bool lft_writer_take_recovery(struct lft_writer *writer)
{
    bool has_recovery = writer->has_recovery;
    writer->has_recovery = false;
    return has_recovery;
}

bool lft_writer_awaits_slow_switch(struct lft_writer *writer)
{
    return client_is_busy(&writer->client) || writer->has_recovery;
}

void lft_writer_order_rewrite(struct lft_writer *writer, uint32_t id)
{
    notes_of(writer, id)->owes_rewrite = true;
    VECTOR_FOR_EACH(listed, &writer->rewrites)
        if (*listed == id)
            return;
    VECTOR_PUSH(&writer->rewrites, id);
}

bool lft_writer_owes_rewrite(struct lft_writer *writer, uint32_t id)
{
    return map_is_switch(writer->subnet->draft, id) && notes_of(writer, id)->owes_rewrite;
}

bool lft_writer_can_rewrite(struct lft_writer *writer)
{
    VECTOR_FOR_EACH(id, &writer->rewrites)
        if (lft_writer_owes_rewrite(writer, *id) && notes_of(writer, *id)->is_covered &&
            !notes_of(writer, *id)->is_fixed)
            return true;
    return false;
}

bool lft_writer_covers(struct lft_writer *writer, uint32_t id)
{
    return notes_of(writer, id)->is_covered;
}

bool lft_writer_is_fixed(struct lft_writer *writer, uint32_t id)
{
    return notes_of(writer, id)->is_fixed;
}

bool lft_writer_has_fixed(struct lft_writer *writer, uint32_t id)
{
    return !notes_of(writer, id)->is_in_plan || notes_of(writer, id)->is_fixed;
}

void lft_writer_note_reset(struct lft_writer *writer, uint32_t id)
{
    struct switch_notes *notes = notes_of(writer, id);
    struct node *node = draft_edit_node(writer->subnet->draft, id);
    shared_unref(node->lft);
    node->lft = NULL;
    lft_record_destroy(&notes->record);
    *notes = (struct switch_notes){
        .queries = notes->queries, .is_fixed = notes->is_fixed, .reset_serial = writer->serial + 1};
}
