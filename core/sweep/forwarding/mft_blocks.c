#include "core/sweep/forwarding/mft_blocks.h"

#include <string.h>
#include <sys/param.h>

#include "core/sweep/retries.h"
#include "core/wire/field.h"
#include "routing/graph.h"
#include "routing/live/group_tree.h"
#include "routing/routes.h"

enum { BLOCKS_AT_ONCE = 4, MOST_FAILURES = 3, MOST_QUERIES = 64 };

/* What has been sent for the blocks that a switch is taking into use. */
enum fetch { FETCH_NONE, FETCH_HIDDEN_CLEARED, FETCH_TOP_SET, FETCH_CONTENT };

/* Pruning and the blocks that are open are urgent; further blocks can wait. */
enum { URGENT, LEISURELY, QUEUE_COUNT };

struct switch_notes {
    uint16_t in_use[MULTICAST_POSITIONS]; /* the ports that any block may hold */
    uint16_t known, target;               /* counts of blocks */
    uint16_t top_sent, queries;
    uint8_t fetch; /* enum fetch */
    uint8_t failures;
    bool is_queued[QUEUE_COUNT];
    bool has_failed, is_resting;
    bool must_prune, has_missed_writes;
    bool is_frozen;        /* routes are being computed around the masks that it has */
    bool is_fixed_in_plan; /* and so were those of the plan, if there is one */
};

struct mft_blocks {
    struct subnet *subnet;
    struct port_table notes;
    struct client prunes, fetches[QUEUE_COUNT], writes;
    id_list queues[QUEUE_COUNT];
    struct retries retries;
    id_list frozen;

    const struct plan *plan;
    const struct routes *routes; /* a reference */
    enum priority plan_priority;
    unsigned used, open;
    bool may_lower_tops;
    struct mft_progress progress;
};

static struct switch_notes *notes_of(struct mft_blocks *blocks, uint32_t id)
{
    return port_table_at(&blocks->notes, blocks->subnet->draft, port_ref(id, 0));
}

static const struct node *node_of(const struct mft_blocks *blocks, uint32_t id)
{
    return map_node(blocks->subnet->draft, id);
}

static unsigned entry_capacity(const struct node *node)
{
    return MIN(field_get(node->switch_info, IB_SW_MCAST_FDB_CAP_F), LAST_MLID - FIRST_MLID + 1);
}

/* How many of the first `count` blocks the switch has. */
static unsigned blocks_within(const struct node *node, unsigned count)
{
    return MIN(howmany(entry_capacity(node), MFT_BLOCK_SIZE), count);
}

static bool lacks_open_blocks(struct mft_blocks *blocks, uint32_t id)
{
    return notes_of(blocks, id)->known <
           blocks_within(node_of(blocks, id), MAX(blocks->open, MIN(blocks->used, 1)));
}

static void enqueue(struct mft_blocks *blocks, uint32_t id)
{
    struct switch_notes *notes = notes_of(blocks, id);
    unsigned queue = notes->must_prune || lacks_open_blocks(blocks, id) ? URGENT : LEISURELY;
    if (!notes->is_queued[queue])
        VECTOR_PUSH(&blocks->queues[queue], id);
    notes->is_queued[queue] = true;
}

static void enqueue_all(struct mft_blocks *blocks)
{
    FOR_EACH_SWITCH(node, blocks->subnet->draft)
        enqueue(blocks, node->id);
}

static void mark_dirty(struct mft_blocks *blocks, unsigned first, unsigned end)
{
    struct mft_progress *progress = &blocks->progress;
    progress->first_dirty = progress->dirty_end ? MIN(progress->first_dirty, first) : first;
    progress->dirty_end = MAX(progress->dirty_end, end);
}

static void query_done(void *context, const struct query *query)
{
    struct mft_blocks *blocks = context;
    struct switch_notes *notes = notes_of(blocks, query->about.node);
    bool is_top = query->receiver == &switch_info_receiver;
    /* Some switches show MulticastFDBTop and then refuse it, and work all the same. */
    if (query->sent.result > (is_top ? RESULT_REFUSED : RESULT_OK)) {
        if (is_top)
            notes->top_sent = 0;
        else
            notes->known = MIN(notes->known, mft_modifier_block(query->smp.modifier));
        notes->fetch = FETCH_NONE;
        notes->has_failed |= !query->is_cancelled;
    }
    if (--notes->queries)
        return;
    if (notes->has_failed && ++notes->failures >= MOST_FAILURES) {
        notes->failures = MOST_FAILURES;
        notes->is_resting = true;
        retries_add(&blocks->retries, query->about, FIRST_RETRY);
        subnet_mark_fault(blocks->subnet, query->about, AGENT_REFUSES_MFT, true);
    } else if (!notes->has_failed && query->smp.is_set && notes->fetch != FETCH_HIDDEN_CLEARED &&
               !is_top) {
        notes->failures = 0;
        subnet_mark_fault(blocks->subnet, query->about, AGENT_REFUSES_MFT, false);
    }
    notes->has_failed = false;
    enqueue(blocks, query->about.node);
}

struct mft_blocks *mft_blocks_new(struct subnet *subnet)
{
    struct mft_blocks *blocks = NEW(struct mft_blocks);
    *blocks = (struct mft_blocks){
        .subnet = subnet,
        .notes = {.entry_size = sizeof(struct switch_notes), .is_by_endport = true},
        .prunes = {query_done, blocks, .priority = PRIORITY_REPAIR},
        .fetches = {{query_done, blocks, .priority = PRIORITY_BRING_UP},
                    {query_done, blocks, .priority = PRIORITY_BACKGROUND}},
        .writes = {query_done, blocks, .priority = PRIORITY_BRING_UP},
    };
    subnet_open_table(subnet, &blocks->notes);
    client_open(subnet, &blocks->prunes);
    client_open(subnet, &blocks->fetches[URGENT]);
    client_open(subnet, &blocks->fetches[LEISURELY]);
    client_open(subnet, &blocks->writes);
    return blocks;
}

void mft_blocks_free(struct mft_blocks *blocks)
{
    client_close(blocks->subnet, &blocks->prunes);
    client_close(blocks->subnet, &blocks->writes);
    for (unsigned queue = 0; queue < QUEUE_COUNT; queue++) {
        client_close(blocks->subnet, &blocks->fetches[queue]);
        VECTOR_FREE(&blocks->queues[queue]);
    }
    subnet_close_table(&blocks->notes);
    retries_clear(&blocks->retries);
    VECTOR_FREE(&blocks->frozen);
    shared_unref(blocks->routes);
    free(blocks);
}

static void count_query(struct mft_blocks *blocks, struct query *query)
{
    if (!query)
        return;
    struct switch_notes *notes = notes_of(blocks, query->about.node);
    notes->queries++;
    if (notes->failures >= MOST_FAILURES)
        subnet_mark_retry(blocks->subnet, query);
}

/* The map shows the masks from now on, so that the next Set for the position builds on them. */
static void set_position(struct mft_blocks *blocks, struct client *client, uint32_t id,
                         uint32_t modifier, const uint16_t *masks)
{
    uint8_t data[ATTRIBUTE_SIZE];
    for (size_t i = 0; i < MFT_BLOCK_SIZE; i++) {
        store16(data + 2 * i, masks[i]);
        notes_of(blocks, id)->in_use[mft_modifier_position(modifier)] |= masks[i];
    }
    count_query(blocks, subnet_set(blocks->subnet, client, &mft_receiver, port_ref(id, 0), modifier,
                                   data, sizeof data));
    mft_store(draft_edit_node(blocks->subnet->draft, id), modifier, data);
}

/* Returns the ports that any of them has. */
static uint16_t copy_masks(const struct node *node, unsigned block, unsigned position,
                           uint16_t *masks)
{
    uint16_t all = 0;
    for (size_t i = 0; i < MFT_BLOCK_SIZE; i++)
        all |= masks[i] =
            node->mft[(block * MFT_BLOCK_SIZE + i) * node_mft_positions(node) + position];
    return all;
}

/* Pruning. */

typedef bool port_test(const struct mft_blocks *blocks, const struct node *node, unsigned number);

static bool is_on_written_tree(const struct mft_blocks *blocks, const struct node *node,
                               unsigned number)
{
    struct port_ref peer = node->ports[number].peer;
    const struct switch_routes *near = routes_switch(blocks->routes, node);
    const struct switch_routes *far =
        routes_switch(blocks->routes, map_node(blocks->subnet->draft, peer.node));
    return (near && near->tree_port == number) || (far && far->tree_port == peer.port);
}

static bool may_keep(const struct mft_blocks *blocks, const struct node *node, unsigned number)
{
    return blocks->plan ? plan_keeps_multicast(blocks->plan, port_ref(node->id, number))
                        : is_on_written_tree(blocks, node, number);
}

/* Until a plan is complete, some switch may still hold the tree of the last one that was. */
static bool may_add(const struct mft_blocks *blocks, const struct node *node, unsigned number)
{
    struct port_ref peer = node->ports[number].peer;
    return may_keep(blocks, node, number) &&
           may_keep(blocks, node_of(blocks, peer.node), peer.port) &&
           is_on_written_tree(blocks, node, number);
}

/*
 * Of the ports at one position of a mask, those that lead to a switch and fail the test, and those
 * with an unknown device behind them, which may be a switch that floods.
 */
static uint16_t closed_ports(const struct mft_blocks *blocks, const struct node *node,
                             unsigned position, unsigned ports, port_test *is_open)
{
    uint16_t off_tree = 0;
    for (; ports; ports &= ports - 1) {
        unsigned bit = __builtin_ctz(ports), number = position * MFT_POSITION_PORTS + bit;
        const struct port *port = number <= node->port_count ? &node->ports[number] : NULL;
        if (port &&
            (map_is_switch(blocks->subnet->draft, port->peer.node) ? !is_open(blocks, node, number)
                                                                   : port_is_silent(port)))
            off_tree |= 1 << bit;
    }
    return off_tree;
}

static bool may_be_off_tree(struct mft_blocks *blocks, const struct node *node)
{
    for (unsigned position = 0; position < node_mft_positions(node); position++)
        if (closed_ports(blocks, node, position, notes_of(blocks, node->id)->in_use[position],
                         may_keep))
            return true;
    return false;
}

/* It is over when a pass finds nothing to send, with every block known and no query out. */
static void prune(struct mft_blocks *blocks, uint32_t id)
{
    struct switch_notes *notes = notes_of(blocks, id);
    const struct node *node = node_of(blocks, id);
    size_t positions = node_mft_positions(node);
    size_t stored = shared_size(node->mft) / sizeof *node->mft / positions / MFT_BLOCK_SIZE;
    uint16_t off_tree[MULTICAST_POSITIONS], masks[MFT_BLOCK_SIZE];
    for (unsigned position = 0; position < positions; position++) {
        off_tree[position] =
            closed_ports(blocks, node_of(blocks, id), position, notes->in_use[position], may_keep);
        for (unsigned block = 0; off_tree[position] && block < notes->known; block++) {
            if (!(copy_masks(node_of(blocks, id), block, position, masks) & off_tree[position]))
                continue;
            for (size_t i = 0; i < MFT_BLOCK_SIZE; i++)
                masks[i] &= ~off_tree[position];
            set_position(blocks, &blocks->prunes, id, mft_modifier(block, position), masks);
        }
    }
    if (notes->queries || notes->known < MIN(stored, blocks->open))
        return;
    for (unsigned position = 0; position < positions; position++)
        notes->in_use[position] &= ~off_tree[position];
    notes->must_prune = false;
    blocks->progress.has_cleaned = true;
}

/* Taking blocks into use. */

static void clear_blocks(struct mft_blocks *blocks, struct client *client, uint32_t id,
                         unsigned first)
{
    static const uint16_t none[MFT_BLOCK_SIZE];
    for (unsigned block = first; block < notes_of(blocks, id)->target; block++)
        for (unsigned position = 0; position < node_mft_positions(node_of(blocks, id)); position++)
            set_position(blocks, client, id, mft_modifier(block, position), none);
}

static bool has_top(const struct mft_blocks *blocks, const struct node *node)
{
    return subnet_options(blocks->subnet)->use_mfttop &&
           node->ports[0].capabilities & CAP_MULTICAST_TOP;
}

/* Some switches ignore or refuse the field, so each value is sent only once. */
static void set_top(struct mft_blocks *blocks, struct client *client, const struct node *node,
                    unsigned block_count)
{
    struct switch_notes *notes = notes_of(blocks, node->id);
    unsigned shown = field_get(node->switch_info, IB_SW_MCAST_FDB_TOP_F);
    unsigned top = FIRST_MLID + MIN(block_count * MFT_BLOCK_SIZE, entry_capacity(node)) - 1;
    /* Groups that the last master had may be in use until ours are known. 0 means no limit. */
    bool may_lower = !node_endport_is_live(node, 0) ||
                     (blocks->may_lower_tops && block_count == blocks_within(node, blocks->used));
    if (!has_top(blocks, node) || top == shown || top == notes->top_sent ||
        blocks->subnet->dry_run || ((!shown || top < shown) && !may_lower))
        return;
    uint8_t data[SWITCH_INFO_SIZE];
    subnet_copy_switch_info(blocks->subnet, node->id, data);
    field_set(data, IB_SW_MCAST_FDB_TOP_F, top);
    notes->top_sent = top;
    count_query(blocks, subnet_set(blocks->subnet, client, &switch_info_receiver,
                                   port_ref(node->id, 0), 0, data, sizeof data));
}

static void end_fetch(struct mft_blocks *blocks, const struct node *node)
{
    struct switch_notes *notes = notes_of(blocks, node->id);
    uint16_t masks[MFT_BLOCK_SIZE];
    for (unsigned block = notes->known; block < notes->target; block++)
        for (unsigned position = 0; position < node_mft_positions(node); position++)
            notes->in_use[position] |= copy_masks(node, block, position, masks);
    mark_dirty(blocks, notes->known, notes->target);
    blocks->progress.has_cleaned |= lacks_open_blocks(blocks, node->id);
    notes->known = notes->target;
    notes->fetch = FETCH_NONE;
    notes->must_prune |= may_be_off_tree(blocks, node);
}

/* Takes the next step. False if there is none. */
static bool fetch(struct mft_blocks *blocks, struct client *client, const struct node *node)
{
    struct switch_notes *notes = notes_of(blocks, node->id);
    unsigned end = blocks_within(node, blocks->used);
    unsigned top = field_get(node->switch_info, IB_SW_MCAST_FDB_TOP_F);
    bool is_live = node_endport_is_live(node, 0);
    switch (notes->fetch++) {
    case FETCH_NONE:
        if (notes->known >= end) {
            notes->fetch = FETCH_NONE;
            set_top(blocks, client, node, end);
            return false;
        }
        notes->target = MIN(end, notes->known + BLOCKS_AT_ONCE);
        if (is_live && has_top(blocks, node) && top && !blocks->subnet->dry_run)
            clear_blocks(
                blocks, client, node->id,
                MAX(notes->known, howmany(MAX(top + 1, FIRST_MLID) - FIRST_MLID, MFT_BLOCK_SIZE)));
        break;
    case FETCH_HIDDEN_CLEARED:
        set_top(blocks, client, node, notes->target);
        break;
    case FETCH_TOP_SET:
        for (unsigned block = notes->known; is_live && block < notes->target; block++)
            for (unsigned position = 0; position < node_mft_positions(node); position++)
                count_query(blocks,
                            subnet_get(blocks->subnet, client, &mft_receiver, port_ref(node->id, 0),
                                       mft_modifier(block, position)));
        if (!is_live)
            clear_blocks(blocks, client, node->id, notes->known);
        break;
    default:
        end_fetch(blocks, node);
    }
    return true;
}

static bool can_send(struct mft_blocks *blocks, uint32_t id)
{
    const struct port *port0 = node_of(blocks, id)->ports;
    return port0->lid && !exclusion_bars_writes(port0->exclusion) &&
           !notes_of(blocks, id)->is_resting && subnet_can_send(blocks->subnet, port_ref(id, 0));
}

static void advance_switch(struct mft_blocks *blocks, uint32_t id)
{
    struct switch_notes *notes = notes_of(blocks, id);
    if (!can_send(blocks, id) || notes->queries)
        return;
    if (notes->has_missed_writes)
        mark_dirty(blocks, 0, notes->known);
    notes->has_missed_writes = false;
    do {
        if (notes->must_prune)
            prune(blocks, id);
    } while (!notes->queries &&
             fetch(blocks, &blocks->fetches[lacks_open_blocks(blocks, id) ? URGENT : LEISURELY],
                   node_of(blocks, id)) &&
             !notes->queries);
}

static void serve_queue(struct mft_blocks *blocks, unsigned queue)
{
    id_list *ids = &blocks->queues[queue];
    const struct client *client = &blocks->fetches[queue];
    size_t next = 0;
    while (next < ids->count &&
           (client_has_room(client) || !client_is_waiting(blocks->subnet, client))) {
        uint32_t id = ids->items[next++];
        if (!map_is_switch(blocks->subnet->draft, id))
            continue;
        notes_of(blocks, id)->is_queued[queue] = false;
        advance_switch(blocks, id);
    }
    ids->count -= next;
    if (ids->count)
        memmove(ids->items, ids->items + next, ids->count * sizeof *ids->items);
}

/* A block opens when every live switch that keeps up has it, and has been pruned. */
static void open_more(struct mft_blocks *blocks)
{
    unsigned open = blocks->used;
    FOR_EACH_SWITCH(node, blocks->subnet->draft) {
        const struct switch_notes *notes = notes_of(blocks, node->id);
        if ((notes->must_prune || notes->known < blocks_within(node, open)) &&
            notes->failures < MOST_FAILURES && can_send(blocks, node->id) &&
            !subnet_is_late(blocks->subnet, port_ref(node->id, 0)) && node_endport_is_live(node, 0))
            open = notes->must_prune ? 0 : notes->known;
        if (open <= blocks->open)
            return;
    }
    blocks->open = MAX(blocks->open, open);
}

struct mft_progress mft_blocks_advance(struct mft_blocks *blocks)
{
    port_list due = retries_take_due(&blocks->retries, blocks->subnet->draft);
    VECTOR_FOR_EACH(ref, &due) {
        notes_of(blocks, ref->node)->is_resting = false;
        if (map_is_switch(blocks->subnet->draft, ref->node))
            enqueue(blocks, ref->node);
    }
    VECTOR_FREE(&due);
    for (unsigned queue = 0; queue < QUEUE_COUNT; queue++)
        serve_queue(blocks, queue);
    if (blocks->open < blocks->used)
        open_more(blocks);

    struct mft_progress progress = blocks->progress;
    blocks->progress = (struct mft_progress){0};
    progress.next = retries_next(&blocks->retries);
    return progress;
}

void mft_blocks_follow_plan(struct mft_blocks *blocks, const struct plan *plan,
                            enum priority priority)
{
    blocks->plan = plan;
    blocks->plan_priority = priority;
    FOR_EACH_SWITCH(node, blocks->subnet->draft) {
        struct switch_notes *notes = notes_of(blocks, node->id);
        bool was_clean = !notes->must_prune;
        notes->is_fixed_in_plan = notes->is_frozen;
        notes->must_prune |= may_be_off_tree(blocks, node);
        /* The pruning comes after the Sets that wait for the switch. */
        if (notes->must_prune && was_clean && notes->queries)
            subnet_promote(blocks->subnet, port_ref(node->id, 0), priority);
        if (notes->must_prune || notes->has_missed_writes ||
            notes->known < blocks_within(node, blocks->used))
            enqueue(blocks, node->id);
    }
}

void mft_blocks_follow_routes(struct mft_blocks *blocks, const struct routes *routes)
{
    shared_unref(blocks->routes);
    blocks->routes = shared_ref(routes);
    blocks->plan = NULL;
    FOR_EACH_SWITCH(node, blocks->subnet->draft)
        if (notes_of(blocks, node->id)->has_missed_writes)
            enqueue(blocks, node->id);
}

void mft_blocks_use(struct mft_blocks *blocks, unsigned count, bool is_all)
{
    if (count <= blocks->used && (!is_all || blocks->may_lower_tops))
        return;
    blocks->used = MAX(blocks->used, count);
    blocks->may_lower_tops |= is_all;
    if (blocks->plan || blocks->routes)
        enqueue_all(blocks);
}

unsigned mft_blocks_open(const struct mft_blocks *blocks)
{
    return blocks->open;
}

bool mft_blocks_is_writable(struct mft_blocks *blocks, uint32_t id, unsigned block)
{
    struct switch_notes *notes = notes_of(blocks, id);
    if (block >= notes->known)
        return false;
    bool is_behind =
        notes->queries > MOST_QUERIES && subnet_is_late(blocks->subnet, port_ref(id, 0));
    bool is_planned_around = notes->is_frozen || (blocks->plan && notes->is_fixed_in_plan);
    bool is_writable =
        can_send(blocks, id) && !is_behind && !notes->must_prune && !is_planned_around;
    notes->has_missed_writes |= !is_writable;
    return is_writable;
}

void mft_blocks_write(struct mft_blocks *blocks, uint32_t id, unsigned block, unsigned position,
                      uint16_t *masks)
{
    const struct node *node = node_of(blocks, id);
    uint16_t held[MFT_BLOCK_SIZE], all = 0;
    for (size_t i = 0; i < MFT_BLOCK_SIZE; i++)
        all |= masks[i];
    uint16_t off_tree = closed_ports(blocks, node, position, all, may_add);
    for (size_t i = 0; i < MFT_BLOCK_SIZE; i++)
        masks[i] &= ~off_tree;
    copy_masks(node, block, position, held);
    if (memcmp(held, masks, sizeof held) != 0)
        set_position(blocks, &blocks->writes, id, mft_modifier(block, position), masks);
}

void mft_blocks_note_reset(struct mft_blocks *blocks, uint32_t id)
{
    struct switch_notes *notes = notes_of(blocks, id);
    struct node *node = draft_edit_node(blocks->subnet->draft, id);
    shared_unref(node->mft);
    node->mft = NULL;
    *notes = (struct switch_notes){.queries = notes->queries,
                                   .is_queued = {notes->is_queued[0], notes->is_queued[1]}};
}

void mft_blocks_note_recovery(struct mft_blocks *blocks)
{
    if (blocks->plan || blocks->routes)
        enqueue_all(blocks);
}

bool mft_blocks_is_clean(struct mft_blocks *blocks, uint32_t id)
{
    return !notes_of(blocks, id)->must_prune && !lacks_open_blocks(blocks, id);
}

/* A repair does not wait for switches that carry no traffic, nor for blocks that are only read. */
static bool is_needed(struct mft_blocks *blocks, uint32_t id)
{
    return notes_of(blocks, id)->must_prune ||
           (blocks->plan_priority != PRIORITY_REPAIR && lacks_open_blocks(blocks, id) &&
            can_send(blocks, id) && notes_of(blocks, id)->failures < MOST_FAILURES);
}

bool mft_blocks_is_pruning(struct mft_blocks *blocks)
{
    FOR_EACH_SWITCH(node, blocks->subnet->draft) {
        const struct switch_notes *notes = notes_of(blocks, node->id);
        if (!is_needed(blocks, node->id) || !can_send(blocks, node->id) || notes->failures ||
            subnet_is_late(blocks->subnet, port_ref(node->id, 0)))
            continue;
        /* It may have had no LID, or no path, when it was last its turn. */
        if (!notes->queries)
            enqueue(blocks, node->id);
        return true;
    }
    return false;
}

/* A table that has never been read may hold anything. */
static bool is_unpruned(struct mft_blocks *blocks, const struct node *node)
{
    const struct switch_notes *notes = notes_of(blocks, node->id);
    return notes->must_prune ||
           (!notes->known && notes->fetch && blocks->plan_priority != PRIORITY_REPAIR);
}

void mft_blocks_list_unpruned(struct mft_blocks *blocks, id_list *switches)
{
    FOR_EACH_SWITCH(node, blocks->subnet->draft)
        if (is_unpruned(blocks, node) && node_endport_is_live(node, 0))
            VECTOR_PUSH(switches, node->id);
}

bool mft_blocks_is_failing(struct mft_blocks *blocks, uint32_t id)
{
    const struct switch_notes *notes = notes_of(blocks, id);
    return notes->must_prune && (notes->failures || notes->queries);
}

void mft_blocks_mark_snapshot(struct mft_blocks *blocks, struct node *copy)
{
    struct switch_notes *notes = notes_of(blocks, copy->id);
    notes->is_frozen = true;
    VECTOR_PUSH(&blocks->frozen, copy->id);
    if (!copy->mft)
        return;
    copy->mft = table_edit(copy->mft, 0);
    for (unsigned position = 0; position < node_mft_positions(copy); position++)
        copy->mft[position] |= notes->in_use[position];
}

void mft_blocks_thaw(struct mft_blocks *blocks)
{
    VECTOR_FOR_EACH(id, &blocks->frozen) {
        if (!map_is_switch(blocks->subnet->draft, *id))
            continue;
        notes_of(blocks, *id)->is_frozen = false;
        enqueue(blocks, *id);
    }
    VECTOR_FREE(&blocks->frozen);
}

bool mft_blocks_is_writing(struct mft_blocks *blocks)
{
    return client_is_waiting(blocks->subnet, &blocks->writes);
}

bool mft_blocks_has_room(const struct mft_blocks *blocks)
{
    return client_has_room(&blocks->writes) || !client_is_waiting(blocks->subnet, &blocks->writes);
}

bool mft_blocks_is_done(const struct mft_blocks *blocks)
{
    return !client_is_busy(&blocks->prunes) && !client_is_busy(&blocks->writes) &&
           !client_is_busy(&blocks->fetches[URGENT]) &&
           !client_is_busy(&blocks->fetches[LEISURELY]) && !blocks->queues[URGENT].count &&
           !blocks->queues[LEISURELY].count;
}
