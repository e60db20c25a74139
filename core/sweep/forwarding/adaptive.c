#include "core/sweep/forwarding/adaptive.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/journal.h"
#include "core/sweep/dry_run.h"
#include "core/sweep/forwarding/table_digests.h"
#include "core/sweep/state.h"
#include "core/wire/field.h"

#define RECHECK_INTERVAL (30 * SECOND)

enum stage {
    STAGE_UNSEEN,
    STAGE_DONE,
    STAGE_LOOKING,   /* for its table, and for the first ARInfo */
    STAGE_REWRITING, /* the writer has it */
    STAGE_CHECKING,  /* ARInfo again */
    STAGE_STAYS_ON,
};

struct switch_notes {
    uint8_t stage;
    bool awaits_table; /* which is being read, and may be another SM's */
    bool was_running, is_foreign;
    bool must_ask, is_asked, was_on, is_on;
};

struct adaptive {
    struct subnet *subnet;
    struct lft_writer *writer;
    struct port_table notes;
    struct client client;
    id_list switches; /* those that are not done */
    /* Until the tables that the term began with have been judged: the map that we knew, if any. */
    const struct map *last_term;
    bool has_met, has_judged;
    unsigned rewritten, switched; /* since the last report: tables, and switches turned off */
    int64_t recheck_at;
    bool awaits_rewrites;
    struct error concern;
};

static struct switch_notes *notes_of(struct adaptive *adaptive, uint32_t id)
{
    return port_table_at(&adaptive->notes, adaptive->subnet->draft, port_ref(id, 0));
}

/* A refusal means that it has no adaptive routing. Silence leaves what was last seen. */
static void query_done(void *context, const struct query *query)
{
    struct switch_notes *notes = notes_of(context, query->about.node);
    if (!notes->is_asked)
        return;
    notes->is_asked = false;
    notes->must_ask |= query->result == RESULT_ABANDONED;
    if (query->result <= RESULT_REFUSED)
        notes->is_on = query->result == RESULT_OK && ar_info_is_enabled(query->smp.reply);
    notes->was_on |= notes->is_on;
}

struct adaptive *adaptive_new(struct subnet *subnet, struct lft_writer *writer)
{
    struct adaptive *adaptive = NEW(struct adaptive);
    *adaptive =
        (struct adaptive){subnet,
                          writer,
                          {sizeof(struct switch_notes), true, .release = NULL},
                          {query_done, adaptive, .priority = PRIORITY_BRING_UP},
                          .last_term = subnet->draft->routes ? draft_from(subnet->draft)
                                                             : shared_ref(subnet->published)};
    subnet_open_table(subnet, &adaptive->notes);
    client_open(subnet, &adaptive->client);
    return adaptive;
}

void adaptive_free(struct adaptive *adaptive)
{
    client_close(adaptive->subnet, &adaptive->client);
    subnet_close_table(&adaptive->notes);
    shared_unref(adaptive->last_term);
    VECTOR_FREE(&adaptive->switches);
    free(adaptive);
}

void adaptive_meet(struct adaptive *adaptive, const struct node *node)
{
    struct switch_notes *notes = notes_of(adaptive, node->id);
    if (notes->stage != STAGE_UNSEEN || !node->ports[0].lid)
        return;
    adaptive->has_met = true;
    /* No SM has routed a switch whose table is empty. */
    if (!field_get(node->switch_info, IB_SW_LINEAR_FDB_TOP_F)) {
        notes->stage = STAGE_DONE;
        return;
    }
    *notes = (struct switch_notes){
        STAGE_LOOKING, .awaits_table = !node->lft && node_endport_is_live(node, 0),
        .must_ask = field_get(node->info, IB_NODE_VENDORID_F) == VENDOR_MELLANOX};
    notes->was_running = node_endport_is_live(node, 0);
    VECTOR_PUSH(&adaptive->switches, node->id);
}

void adaptive_distrust_tables(struct adaptive *adaptive)
{
    FOR_EACH_SWITCH(node, adaptive->subnet->draft) {
        struct switch_notes *notes = notes_of(adaptive, node->id);
        if (notes->stage == STAGE_DONE && notes->was_running && !notes->was_on &&
            !notes->is_foreign) {
            notes->stage = STAGE_LOOKING;
            VECTOR_PUSH(&adaptive->switches, node->id);
        }
        notes->is_foreign |= notes->was_running;
    }
}

void adaptive_note_reset(struct adaptive *adaptive, uint32_t id)
{
    *notes_of(adaptive, id) = (struct switch_notes){.stage = STAGE_DONE};
}

static bool is_our_table(const struct adaptive *adaptive, const struct node *node)
{
    const struct node *before =
        adaptive->last_term ? map_find_node(adaptive->last_term, node->guid) : NULL;
    uint64_t digest = table_digest(node), saved = 0;
    guid_table_find(adaptive->subnet->state->table_digests, node->guid, &saved);
    return digest == saved || (before && before->lft && digest == table_digest(before));
}

/* Every SM gives a spine the same table, so one that differs speaks for all that the term found. */
static void judge_tables(struct adaptive *adaptive)
{
    const struct map *map = adaptive->subnet->draft;
    bool has_new_foreign = false, awaits_more = false;
    VECTOR_FOR_EACH(id, &adaptive->switches) {
        if (!map_is_switch(map, *id))
            continue;
        struct switch_notes *notes = notes_of(adaptive, *id);
        if (notes->awaits_table && map_node(map, *id)->lft) {
            bool is_foreign = notes->is_foreign || !is_our_table(adaptive, map_node(map, *id));
            has_new_foreign |= is_foreign && !notes->is_foreign;
            notes->is_foreign = is_foreign;
            notes->awaits_table = false;
        }
        awaits_more |= notes->awaits_table;
    }
    if (has_new_foreign && !adaptive->has_judged)
        adaptive_distrust_tables(adaptive);
    if (adaptive->has_met && !awaits_more) {
        shared_unref(adaptive->last_term);
        adaptive->last_term = NULL;
        adaptive->has_judged = true;
    }
}

static enum stage end_looking(struct adaptive *adaptive, const struct node *node,
                              const struct switch_notes *notes)
{
    struct dry_run *dry_run = adaptive->subnet->dry_run;
    if (!notes->is_foreign && !notes->is_on)
        return STAGE_DONE;
    if (dry_run) {
        dry_run_note_rewrite(dry_run, node->id, notes->is_on);
        return STAGE_DONE;
    }
    lft_writer_order_rewrite(adaptive->writer, node->id);
    return STAGE_REWRITING;
}

static void advance_switch(struct adaptive *adaptive, const struct node *node, bool rechecks)
{
    struct subnet *subnet = adaptive->subnet;
    struct switch_notes *notes = notes_of(adaptive, node->id);
    if (notes->stage == STAGE_REWRITING && !lft_writer_owes_rewrite(adaptive->writer, node->id)) {
        notes->stage = STAGE_CHECKING;
        notes->must_ask = field_get(node->info, IB_NODE_VENDORID_F) == VENDOR_MELLANOX;
        adaptive->rewritten++;
    }
    notes->must_ask |= rechecks && notes->stage == STAGE_STAYS_ON && !notes->is_asked;
    if (notes->must_ask && !notes->is_asked && subnet_can_send(subnet, port_ref(node->id, 0))) {
        notes->must_ask = false;
        notes->is_asked = true;
        subnet_get(subnet, &adaptive->client, &ar_info_receiver, port_ref(node->id, 0), 0)
            ->smp.exploring = true;
    }
    /* Another SM's table is written back whatever the answer, so a late one is not waited for. */
    bool goes_ahead = notes->stage == STAGE_LOOKING && notes->is_foreign &&
                      subnet_is_late(subnet, port_ref(node->id, 0));
    if ((notes->must_ask || notes->is_asked) && !goes_ahead)
        return;
    if (notes->stage == STAGE_LOOKING && !notes->awaits_table) {
        notes->stage = end_looking(adaptive, node, notes);
    } else if (notes->stage >= STAGE_CHECKING) {
        notes->stage = notes->is_on ? STAGE_STAYS_ON : STAGE_DONE;
        adaptive->switched += notes->was_on && !notes->is_on;
    }
}

static void report_progress(struct adaptive *adaptive)
{
    if (adaptive->rewritten)
        journal_add(
            LEVEL_INFO, "adaptive-routing", 0, 0,
            "tables written back unchanged, in case another SM left adaptive routing on: %u",
            adaptive->rewritten);
    if (adaptive->switched)
        journal_add(LEVEL_INFO, "adaptive-routing", 0, 0,
                    "switches that had adaptive routing on, and now have it off: %u",
                    adaptive->switched);
    adaptive->rewritten = adaptive->switched = 0;
}

static void raise_concern(struct adaptive *adaptive, unsigned count, const struct node *example)
{
    struct error concern = {0};
    if (count)
        error_set(&concern, 0,
                  "adaptive routing is still on at %u switch%s, so credit loops are not ruled out; "
                  "reboot %s%s",
                  count, count == 1 ? "" : "es", count == 1 ? "" : "each, such as ",
                  node_name(example).text);
    if (count && !adaptive->concern.text[0])
        journal_add(LEVEL_ERROR, "adaptive-routing", example->guid, 0, "%s", concern.text);
    adaptive->concern = concern;
}

/* A switch that cannot be written keeps what it has, as one that ignores the rewrite does. */
static bool stays_on(struct adaptive *adaptive, uint32_t id, const struct switch_notes *notes)
{
    return notes->stage == STAGE_STAYS_ON ||
           (notes->is_on && subnet_port(adaptive->subnet, port_ref(id, 0))->agent_faults);
}

int64_t adaptive_advance(struct adaptive *adaptive)
{
    const struct map *map = adaptive->subnet->draft;
    judge_tables(adaptive);
    if (!adaptive->switches.count)
        return NEVER;
    bool rechecks = clock_now() >= adaptive->recheck_at;
    if (rechecks)
        adaptive->recheck_at = clock_now() + RECHECK_INTERVAL;

    size_t kept = 0;
    unsigned staying = 0;
    const struct node *example = NULL;
    VECTOR_FOR_EACH(id, &adaptive->switches) {
        if (!map_is_switch(map, *id) || notes_of(adaptive, *id)->stage <= STAGE_DONE)
            continue;
        advance_switch(adaptive, map_node(map, *id), rechecks);
        if (notes_of(adaptive, *id)->stage == STAGE_DONE)
            continue;
        if (stays_on(adaptive, *id, notes_of(adaptive, *id)) && !staying++)
            example = map_node(map, *id);
        adaptive->switches.items[kept++] = *id;
    }
    adaptive->switches.count = kept;
    adaptive->awaits_rewrites = lft_writer_can_rewrite(adaptive->writer);
    if (adaptive_is_done(adaptive) || adaptive->concern.text[0])
        raise_concern(adaptive, staying, example);
    if (adaptive_is_done(adaptive))
        report_progress(adaptive);
    return staying ? adaptive->recheck_at : NEVER;
}

bool adaptive_awaits_rewrites(const struct adaptive *adaptive)
{
    return adaptive->awaits_rewrites;
}

bool adaptive_is_done(struct adaptive *adaptive)
{
    return !adaptive->awaits_rewrites && !client_is_waiting(adaptive->subnet, &adaptive->client);
}

const char *adaptive_concern(const struct adaptive *adaptive)
{
    return adaptive->concern.text;
}
