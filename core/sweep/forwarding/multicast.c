#include "core/sweep/forwarding/multicast.h"

#include <string.h>
#include <sys/param.h>

#include "routing/live/group_tree.h"
#include "sa/inspect.h"

enum { BLOCKS_PER_TURN = 2, BUSY_SA_QUEUE = 256, BUSY_JOINS_A_MS = 50, MOST_BATCHES_PUT_OFF = 10 };

/* A join waits this long, to show whether it is the first of a burst. */
#define FIRST_JOIN_DELAY (2 * MILLISECOND)
/* A burst is gathered for this long at a time. */
#define BATCH_INTERVAL (20 * MILLISECOND)

struct multicast {
    struct subnet *subnet;
    struct mft_blocks *blocks;
    struct mlid_set dirty;
    unsigned used, next_block; /* blocks are taken in turn, so that none waits for ever */
    bool has_joins, has_dirty_trees, has_taken_joins;
    int64_t joins_at, counted_at;
    uint64_t joins_counted;
    unsigned batches_put_off;
};

struct wanted_block {
    uint32_t id;
    uint16_t masks[MFT_BLOCK_SIZE][MULTICAST_POSITIONS];
};

/* Working space for one turn. */
struct pass {
    struct multicast *multicast;
    struct group_tree *trees;
    port_refs members;
    uint32_t *places;                   /* by node id: from 1, where its masks are in `wanted` */
    VECTOR(struct wanted_block) wanted; /* of the switches on the trees of the block in hand */
};

struct multicast *multicast_new(struct subnet *subnet, struct mft_blocks *blocks)
{
    struct multicast *multicast = NEW(struct multicast);
    *multicast = (struct multicast){subnet, blocks, .used = 1, .has_joins = true};
    return multicast;
}

void multicast_free(struct multicast *multicast)
{
    free(multicast);
}

static uint32_t dirty_in(const struct multicast *multicast, unsigned block)
{
    return multicast->dirty.words[block / 2] >> block % 2 * MFT_BLOCK_SIZE;
}

static uint64_t block_bits(unsigned block)
{
    return (uint64_t)UINT32_MAX << block % 2 * MFT_BLOCK_SIZE;
}

void multicast_mark_dirty(struct multicast *multicast, unsigned first, unsigned end)
{
    for (unsigned block = first; block < MIN(end, multicast->used); block++)
        multicast->dirty.words[block / 2] |= block_bits(block);
    multicast->has_dirty_trees |= first < end;
}

static bool list_members(struct multicast *multicast, unsigned index, port_refs *members)
{
    sa_list_mlid_ports(multicast->subnet->sa, multicast->subnet->draft, FIRST_MLID + index,
                       members);
    return members->count >= 2;
}

static void find_trees(struct pass *pass, unsigned block)
{
    const struct map *map = pass->multicast->subnet->draft;
    VECTOR_FOR_EACH(wanted, &pass->wanted)
        pass->places[wanted->id] = 0;
    pass->wanted.count = 0;
    for (uint32_t dirty = dirty_in(pass->multicast, block); dirty; dirty &= dirty - 1) {
        unsigned i = __builtin_ctz(dirty);
        if (!list_members(pass->multicast, block * MFT_BLOCK_SIZE + i, &pass->members))
            continue;
        if (!pass->trees) {
            pass->trees = group_tree_new(map, map->routes);
            pass->places = NEW_ARRAY(uint32_t, map->node_limit);
        }
        const tree_switches *tree =
            group_tree_join(pass->trees, pass->members.items, pass->members.count);
        VECTOR_FOR_EACH(part, tree) {
            if (!pass->places[part->node]) {
                VECTOR_PUSH(&pass->wanted, (struct wanted_block){.id = part->node});
                pass->places[part->node] = pass->wanted.count;
            }
            memcpy(pass->wanted.items[pass->places[part->node] - 1].masks[i], part->masks,
                   sizeof part->masks);
        }
    }
}

static void write_switch(struct pass *pass, uint32_t id, unsigned block)
{
    const struct map *map = pass->multicast->subnet->draft;
    uint32_t dirty = dirty_in(pass->multicast, block), place = pass->places ? pass->places[id] : 0;
    size_t positions = node_mft_positions(map_node(map, id));
    for (unsigned position = 0; position < positions; position++) {
        const uint16_t *held =
            map_node(map, id)->mft + block * positions * MFT_BLOCK_SIZE + position;
        uint16_t masks[MFT_BLOCK_SIZE], differs = 0;
        for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++) {
            masks[i] = held[i * positions];
            if (dirty >> i & 1)
                masks[i] = place ? pass->wanted.items[place - 1].masks[i][position] : 0;
            differs |= masks[i] ^ held[i * positions];
        }
        if (differs)
            mft_blocks_write(pass->multicast->blocks, id, block, position, masks);
    }
}

static void write_block(struct pass *pass, unsigned block)
{
    struct multicast *multicast = pass->multicast;
    const struct map *map = multicast->subnet->draft;
    find_trees(pass, block);
    for (uint32_t id = 1; id < map->node_limit; id++)
        if (map_is_switch(map, id) && mft_blocks_is_writable(multicast->blocks, id, block))
            write_switch(pass, id, block);
    multicast->dirty.words[block / 2] &= ~block_bits(block);
}

/* True if there is more to do at once. */
static bool write_trees(struct multicast *multicast)
{
    struct pass pass = {.multicast = multicast};
    unsigned written = 0, open = mft_blocks_open(multicast->blocks), first = multicast->next_block;
    bool has_more = multicast->has_dirty_trees = false;
    for (unsigned i = 0; i < multicast->used; i++) {
        unsigned block = (first + i) % multicast->used;
        if (!dirty_in(multicast, block))
            continue;
        bool can_write = block < open && mft_blocks_has_room(multicast->blocks);
        if (can_write && written++ < BLOCKS_PER_TURN) {
            write_block(&pass, block);
            multicast->next_block = block + 1;
        } else {
            multicast->has_dirty_trees = true;
            has_more |= can_write;
        }
    }
    group_tree_free(pass.trees);
    free(pass.places);
    VECTOR_FREE(&pass.members);
    VECTOR_FREE(&pass.wanted);
    return has_more;
}

/* A block comes into use when one of its MLIDs first needs a tree. */
static void take_joins(struct multicast *multicast)
{
    port_refs members = {0};
    sa_take_changed_mlids(multicast->subnet->sa, &multicast->dirty);
    /* The groups that the SA has restored are not changes to it. */
    for (unsigned block = MFT_BLOCK_COUNT; block-- > multicast->used;) {
        uint32_t dirty = multicast->has_taken_joins ? dirty_in(multicast, block) : UINT32_MAX;
        multicast->dirty.words[block / 2] &= ~block_bits(block);
        for (; dirty && block >= multicast->used; dirty &= dirty - 1) {
            unsigned index = block * MFT_BLOCK_SIZE + __builtin_ctz(dirty);
            if (index < MLID_COUNT && list_members(multicast, index, &members))
                multicast->used = block + 1;
        }
    }
    VECTOR_FREE(&members);
    mft_blocks_use(multicast->blocks, multicast->used, true);
    multicast->has_dirty_trees = multicast->has_taken_joins = true;
    multicast->has_joins = false;
    multicast->batches_put_off = 0;
}

/* How many joins a millisecond the SA has granted since the last call. */
static uint64_t measure_joins(struct multicast *multicast)
{
    struct sa_counters counters;
    sa_read_counters(multicast->subnet->sa, &counters);
    uint64_t joins = counters.joins - multicast->joins_counted;
    int64_t elapsed = clock_now() - multicast->counted_at;
    multicast->joins_counted += joins;
    multicast->counted_at += elapsed;
    return joins / MAX(elapsed / MILLISECOND, 1);
}

/* Trees that are written now would be out of date at once, and would delay the answers. */
static bool sa_is_busy(struct multicast *multicast)
{
    struct pipeline_stats stats;
    pipeline_read_stats(multicast->subnet->identity->pipeline, &stats);
    return measure_joins(multicast) > BUSY_JOINS_A_MS || stats.sa_queued > BUSY_SA_QUEUE;
}

int64_t multicast_advance(struct multicast *multicast, bool has_joins)
{
    if (has_joins && !multicast->has_joins && clock_now() >= multicast->joins_at) {
        multicast->joins_at = clock_now() + FIRST_JOIN_DELAY;
        measure_joins(multicast);
    }
    multicast->has_joins |= has_joins;
    bool takes_joins = multicast->has_joins && !mft_blocks_is_writing(multicast->blocks);
    if (takes_joins && clock_now() >= multicast->joins_at) {
        if (!sa_is_busy(multicast) || multicast->batches_put_off++ >= MOST_BATCHES_PUT_OFF)
            take_joins(multicast);
        multicast->joins_at = clock_now() + BATCH_INTERVAL;
        return 0;
    }
    if (multicast->has_dirty_trees && write_trees(multicast))
        return 0;
    return takes_joins ? multicast->joins_at : NEVER;
}

bool multicast_is_done(const struct multicast *multicast)
{
    return !multicast->has_dirty_trees && multicast->has_taken_joins &&
           mft_blocks_is_done(multicast->blocks);
}
