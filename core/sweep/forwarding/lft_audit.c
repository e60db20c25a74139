#include "core/sweep/forwarding/lft_audit.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/journal.h"
#include "core/wire/field.h"

struct block_ref {
    uint32_t node, block;
};

struct lft_audit {
    struct subnet *subnet;
    struct tables *tables;
    struct client client;
    struct block_ref next; /* block by block across all switches, so that they work side by side */
    VECTOR(struct block_ref) again;
    uint64_t differing;
};

static bool is_being_changed(const struct lft_audit *audit)
{
    struct tables_status status = tables_status(audit->tables);
    return status.is_routing || status.is_writing;
}

/* How many of the block's entries are in force: a switch ignores those above its top. */
static size_t entries_in(const struct node *node, size_t block)
{
    size_t end = MIN(field_get(node->switch_info, IB_SW_LINEAR_FDB_TOP_F) + 1U,
                     shared_size(node->lft)),
           start = block * LFT_BLOCK_SIZE;
    return end > start ? MIN(end - start, LFT_BLOCK_SIZE) : 0;
}

static void block_done(void *context, const struct query *query)
{
    struct lft_audit *audit = context;
    struct map *draft = audit->subnet->draft;
    struct block_ref ref = {query->about.node, query->smp.modifier};
    const struct node *node = map_node(draft, ref.node);
    size_t start = (size_t)ref.block * LFT_BLOCK_SIZE, count = entries_in(node, ref.block);
    if (query->sent.result == RESULT_ABANDONED)
        VECTOR_PUSH(&audit->again, ref);
    if (query->sent.result != RESULT_OK || !count ||
        memcmp(node->lft + start, query->smp.reply, count) == 0)
        return;
    /* It may be one of our own writes that the reply shows, or lacks. */
    if (query->sent.tag != audit->subnet->lft_blocks || is_being_changed(audit)) {
        VECTOR_PUSH(&audit->again, ref);
        return;
    }
    struct node *own = draft_edit_node(draft, ref.node);
    own->lft = shared_edit(own->lft, shared_size(own->lft), NO_ROUTE);
    memcpy(own->lft + start, query->smp.reply, count);
    audit->differing++;
}

struct lft_audit *lft_audit_new(struct subnet *subnet, struct tables *tables)
{
    struct lft_audit *audit = NEW(struct lft_audit);
    *audit = (struct lft_audit){subnet, tables,
                                .client = {block_done, audit, .priority = PRIORITY_BACKGROUND}};
    client_open(subnet, &audit->client);
    return audit;
}

void lft_audit_free(struct lft_audit *audit)
{
    if (!audit)
        return;
    client_close(audit->subnet, &audit->client);
    VECTOR_FREE(&audit->again);
    free(audit);
}

/* False if none is left. */
static bool take_next(struct lft_audit *audit, struct block_ref *ref)
{
    const struct map *map = audit->subnet->draft;
    if (audit->again.count) {
        *ref = audit->again.items[--audit->again.count];
        return true;
    }
    while (audit->next.block <= map->top_lid / LFT_BLOCK_SIZE) {
        const struct node *node = map_next_switch(map, audit->next.node);
        audit->next.node = node ? node->id : NO_NODE;
        audit->next.block += !node;
        *ref = audit->next;
        if (node)
            return true;
    }
    return false;
}

bool lft_audit_advance(struct lft_audit *audit)
{
    struct subnet *subnet = audit->subnet;
    if (!tables_are_current(audit->tables) || is_being_changed(audit))
        return false;
    struct block_ref ref;
    while ((client_has_room(&audit->client) || !client_is_waiting(subnet, &audit->client)) &&
           take_next(audit, &ref)) {
        struct port_ref port0 = port_ref(ref.node, 0);
        if (map_is_switch(subnet->draft, ref.node) &&
            entries_in(map_node(subnet->draft, ref.node), ref.block) &&
            subnet_can_send(subnet, port0))
            subnet_get(subnet, &audit->client, &lft_receiver, port0, ref.block)->sent.tag =
                subnet->lft_blocks;
    }
    if (audit->client.count)
        return false;
    if (audit->differing) {
        journal_add(LEVEL_ERROR, "tables-differ", 0, 0,
                    "%" PRIu64 " blocks of the switches' tables were not as the last master's map "
                    "had them, and are written again",
                    audit->differing);
        tables_note_growth(audit->tables);
        tables_note_other_sm(audit->tables);
    }
    return true;
}
