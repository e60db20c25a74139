/*
 * Multicast forwarding: from the SA's groups to MFT writes.
 *
 * Each MLID's tree is a part of the routes' spanning tree. Every change is made in two stages:
 * first the bits that go are cleared on all switches, and only then are new bits set. So at any
 * instant the masks are a part of the old tree or a part of the new one, and hold no loop. All the
 * joins since the last pass are written together.
 *
 * A block of 32 MLIDs comes into use when one of them first needs a tree. It is then read from
 * every switch, since an earlier SM may have left anything there.
 */
#include <sys/param.h>

#include "core/base/bitset.h"
#include "core/sweep/reconcile/steps.h"
#include "core/wire/field.h"
#include "routing/live/group_tree.h"
#include "routing/routes.h"

typedef VECTOR(struct planned_smp) smp_list;

static unsigned block_capacity(const struct node *node)
{
    return MIN(howmany(field_get(node->switch_info, IB_SW_MCAST_FDB_CAP_F), MFT_BLOCK_SIZE),
               MFT_BLOCK_COUNT);
}

static bool is_known(const struct sweep *sweep, const struct node *node, unsigned block)
{
    return node->mft && bitset_has(node_work(sweep, node->id)->mft_blocks_known, block);
}

static bool is_writable(const struct sweep *sweep, const struct node *node)
{
    return sweep_may_write(sweep, port_ref(node->id, 0));
}

static uint16_t held_mask(const struct node *node, unsigned index, unsigned position)
{
    return node->mft[index * node_mft_positions(node) + position];
}

static bool read_unknown_blocks(struct sweep *sweep)
{
    FOR_EACH_SWITCH(node, sweep->draft) {
        uint64_t *known = node_work(sweep, node->id)->mft_blocks_known;
        if (!node->mft)
            memset(known, 0, sizeof sweep->mft_blocks_used);
        if (!memcmp(known, sweep->mft_blocks_used, sizeof sweep->mft_blocks_used) ||
            !is_writable(sweep, node))
            continue;
        for (unsigned block = 0, end = block_capacity(node); block < end; block++) {
            if (!bitset_has(sweep->mft_blocks_used, block) || bitset_has(known, block))
                continue;
            for (unsigned position = 0; position < node_mft_positions(node); position++)
                sweep_get(sweep, &mft_receiver, port_ref(node->id, 0),
                          mft_modifier(block, position));
            bitset_add(known, block);
            /* What it turns out to hold must be compared with every tree of the block. */
            sweep->stale_mlids.words[block / 2] |= (uint64_t)UINT32_MAX
                                                   << block % 2 * MFT_BLOCK_SIZE;
        }
    }
    return sweep_commit(sweep);
}

/* Plans the writes that turn one position into `wanted`: clearing now, and setting in `growth`. */
static void plan_position(struct sweep *sweep, const struct node *node, unsigned block,
                          unsigned position, const uint16_t *wanted, smp_list *growth)
{
    struct planned_smp grow = {&mft_receiver, port_ref(node->id, 0), mft_modifier(block, position),
                               .is_set = true};
    uint8_t pruned[ATTRIBUTE_SIZE];
    uint16_t going = 0, coming = 0;
    for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++) {
        uint16_t held = held_mask(node, block * MFT_BLOCK_SIZE + i, position);
        going |= held & ~wanted[i];
        coming |= wanted[i] & ~held;
        store16(pruned + 2 * i, held & wanted[i]);
        store16(grow.data + 2 * i, wanted[i]);
    }
    if (going)
        sweep_set(sweep, &mft_receiver, grow.about, grow.modifier, pruned, sizeof pruned);
    if (coming)
        VECTOR_PUSH(growth, grow);
}

/* The ports, among those in use at one position, that must close while the plan runs. */
static uint16_t ports_off_tree(const struct plan *plan, const struct node *node, unsigned position,
                               unsigned in_use)
{
    uint16_t off_tree = 0;
    for (; in_use; in_use &= in_use - 1) {
        unsigned bit = __builtin_ctz(in_use), number = position * MFT_POSITION_PORTS + bit;
        if (!plan_keeps_multicast(plan, port_ref(node->id, number)))
            off_tree |= 1 << bit;
    }
    return off_tree;
}

static void prune_position(struct sweep *sweep, const struct plan *plan, const struct node *node,
                           unsigned block, unsigned position)
{
    uint16_t masks[MFT_BLOCK_SIZE], in_use = 0;
    for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
        in_use |= masks[i] = held_mask(node, block * MFT_BLOCK_SIZE + i, position);
    uint16_t off_tree = ports_off_tree(plan, node, position, in_use);
    if (!off_tree)
        return;
    for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
        masks[i] &= ~off_tree;
    plan_position(sweep, node, block, position, masks, &(smp_list){0});
}

bool multicast_prune(struct sweep *sweep, const struct plan *plan)
{
    memset(&sweep->stale_mlids, 0xff, sizeof sweep->stale_mlids);
    if (sweep_options(sweep)->disable_multicast)
        return true;
    /* On a fabric that was running, the broadcast groups have trees already. */
    if (sweep->has_adopted)
        bitset_add(sweep->mft_blocks_used, 0);
    if (!read_unknown_blocks(sweep))
        return false;
    for (unsigned block = 0; block < MFT_BLOCK_COUNT; block++) {
        if (!bitset_has(sweep->mft_blocks_used, block))
            continue;
        FOR_EACH_SWITCH(node, sweep->draft)
            if (is_known(sweep, node, block) && is_writable(sweep, node))
                for (unsigned position = 0; position < node_mft_positions(node); position++)
                    prune_position(sweep, plan, node, block, position);
    }
    return sweep_commit(sweep);
}

struct wanted_block {
    uint32_t id;
    uint16_t masks[MFT_BLOCK_SIZE][MULTICAST_POSITIONS];
};

/* Working space for one pass. */
struct pass {
    struct sweep *sweep;
    struct group_tree *trees;
    port_refs members;
    uint32_t *slots;                    /* by node id: from 1, where its masks are in `wanted` */
    VECTOR(struct wanted_block) wanted; /* of the switches on the trees of the block in hand */
    smp_list growth;
};

static uint32_t stale_in_block(const struct sweep *sweep, unsigned block)
{
    return sweep->stale_mlids.words[block / 2] >> block % 2 * MFT_BLOCK_SIZE;
}

/* Finds the trees of a block's stale MLIDs. */
static void find_trees(struct pass *pass, unsigned block)
{
    struct sweep *sweep = pass->sweep;
    VECTOR_FOR_EACH(wanted, &pass->wanted)
        pass->slots[wanted->id] = 0;
    pass->wanted.count = 0;
    for (uint32_t stale = stale_in_block(sweep, block); stale; stale &= stale - 1) {
        unsigned i = __builtin_ctz(stale);
        sa_list_mlid_ports(sweep->sa, sweep->draft, FIRST_MLID + block * MFT_BLOCK_SIZE + i,
                           &pass->members);
        if (pass->members.count < 2)
            continue;
        if (!pass->trees) {
            pass->trees = group_tree_new(sweep->draft, sweep->draft->routes);
            pass->slots = NEW_ARRAY(uint32_t, sweep->draft->node_limit);
        }
        const tree_switches *tree =
            group_tree_join(pass->trees, pass->members.items, pass->members.count);
        VECTOR_FOR_EACH(part, tree) {
            if (!pass->slots[part->node]) {
                VECTOR_PUSH(&pass->wanted, (struct wanted_block){.id = part->node});
                pass->slots[part->node] = pass->wanted.count;
            }
            memcpy(pass->wanted.items[pass->slots[part->node] - 1].masks[i], part->masks,
                   sizeof part->masks);
        }
    }
}

static void plan_block(struct pass *pass, const struct node *node, unsigned block)
{
    uint32_t stale = stale_in_block(pass->sweep, block);
    uint32_t slot = pass->slots ? pass->slots[node->id] : 0;
    for (unsigned position = 0; position < node_mft_positions(node); position++) {
        uint16_t masks[MFT_BLOCK_SIZE], differs = 0;
        for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++) {
            uint16_t held = masks[i] = held_mask(node, block * MFT_BLOCK_SIZE + i, position);
            if (stale >> i & 1)
                masks[i] = slot ? pass->wanted.items[slot - 1].masks[i][position] : 0;
            differs |= masks[i] ^ held;
        }
        if (differs)
            plan_position(pass->sweep, node, block, position, masks, &pass->growth);
    }
}

/* Plans the blocks in use. True if others have come into use, which must be read first. */
static bool plan_blocks(struct pass *pass)
{
    struct sweep *sweep = pass->sweep;
    bool has_new_blocks = false;
    for (unsigned block = 0; block < MFT_BLOCK_COUNT; block++) {
        if (!stale_in_block(sweep, block))
            continue;
        find_trees(pass, block);
        if (bitset_has(sweep->mft_blocks_used, block)) {
            FOR_EACH_SWITCH(node, sweep->draft)
                if (is_known(sweep, node, block) && is_writable(sweep, node))
                    plan_block(pass, node, block);
        } else if (pass->wanted.count) {
            bitset_add(sweep->mft_blocks_used, block);
            has_new_blocks = true;
        }
    }
    return has_new_blocks;
}

static bool write_trees(struct sweep *sweep, bool *has_new_blocks)
{
    struct pass pass = {.sweep = sweep};
    *has_new_blocks = plan_blocks(&pass);
    group_tree_free(pass.trees);
    free(pass.slots);
    VECTOR_FREE(&pass.members);
    VECTOR_FREE(&pass.wanted);

    bool is_sound = sweep_commit(sweep);
    if (is_sound) {
        VECTOR_FOR_EACH(smp, &pass.growth)
            sweep_stream(sweep, smp);
        is_sound = sweep_commit(sweep);
    }
    VECTOR_FREE(&pass.growth);
    if (is_sound)
        sweep->stale_mlids = (struct mlid_set){0};
    return is_sound;
}

/* Some switches show the field and then ignore or refuse it, so each value is sent only once. */
static bool write_tops(struct sweep *sweep)
{
    unsigned blocks = MFT_BLOCK_COUNT;
    while (blocks && !bitset_has(sweep->mft_blocks_used, blocks - 1))
        blocks--;
    if (!sweep_options(sweep)->use_mfttop)
        return true;
    FOR_EACH_SWITCH(node, sweep->draft) {
        if (!(node->ports[0].capabilities & CAP_MULTICAST_TOP) || !is_writable(sweep, node))
            continue;
        unsigned capacity = MIN(field_get(node->switch_info, IB_SW_MCAST_FDB_CAP_F), MLID_COUNT);
        unsigned top = FIRST_MLID + MIN(blocks * MFT_BLOCK_SIZE, capacity) - 1;
        if (node_work(sweep, node->id)->mft_top_sent == top ||
            field_get(node->switch_info, IB_SW_MCAST_FDB_TOP_F) == top)
            continue;
        uint8_t data[SWITCH_INFO_SIZE];
        memcpy(data, node->switch_info, sizeof data);
        field_set(data, IB_SW_MCAST_FDB_TOP_F, top);
        field_set(data, IB_SW_STATE_CHANGE_F, 0);
        sweep_set(sweep, &multicast_top_receiver, port_ref(node->id, 0), 0, data, sizeof data);
        node_work(sweep, node->id)->mft_top_sent = top;
    }
    bool is_sound = sweep_commit(sweep);
    VECTOR_FOR_EACH(failed, &sweep->failed_ports)
        node_work(sweep, failed->node)->mft_top_sent = 0;
    return is_sound;
}

bool multicast_reconcile(struct sweep *sweep)
{
    sa_take_changed_mlids(sweep->sa, &sweep->stale_mlids);
    if (sweep_options(sweep)->disable_multicast || !sweep->draft->routes)
        return true;
    for (bool has_new_blocks = true; has_new_blocks;)
        if (!read_unknown_blocks(sweep) || !write_trees(sweep, &has_new_blocks))
            return false;
    return write_tops(sweep);
}
