/*
 * P_Key tables: those of endports, and those of the switch ports that enforce for them. A table is
 * read once, and then only the blocks that differ are written. The step ends the round unless every
 * port shows what it was given, so no port is armed with other keys.
 */
#include "core/sweep/reconcile/partitions.h"

#include <sys/param.h>

#include "core/base/journal.h"
#include "core/sweep/reconcile/steps.h"
#include "core/sweep/state.h"
#include "core/wire/field.h"

/* Room for working out one table after another. */
struct bench {
    struct wanted_pkeys wanted;
    struct pkey_layout layout;
    bool lacks_room; /* some table did */
};

/* The endport whose keys this port should hold, if any. */
static struct port_ref key_source(const struct sweep *sweep, const struct node *node,
                                  unsigned number)
{
    struct port_ref peer = node->ports[number].peer;
    if (node_is_endport(node, number))
        return port_ref(node->id, number);
    bool enforces =
        node->type == NODE_SWITCH && peer.node && !node_work(sweep, peer.node)->is_switch &&
        sweep_options(sweep)->part_enforce != ENFORCE_OFF && node_pkey_capacity(node, number);
    return enforces ? peer : port_ref(NO_NODE, 0);
}

void partitions_plan_read(struct sweep *sweep, struct port_ref ref)
{
    const struct node *node = map_node(sweep->draft, ref.node);
    for (unsigned block = 0; block * PKEY_BLOCK_SIZE < node_pkey_capacity(node, ref.port); block++)
        sweep_get(sweep, &pkey_receiver, ref, pkey_modifier(node, ref.port, block));
}

/* A key with no partition is no key, whatever its membership bit. */
static uint16_t key_at(const uint16_t *table, size_t count, size_t index)
{
    return index < count && (table[index] & PKEY_BASE) ? table[index] : 0;
}

static bool block_differs(const struct port *port, const struct pkey_layout *layout, size_t first)
{
    size_t held = port_pkey_count(port),
           end = MIN(first + PKEY_BLOCK_SIZE, MAX(held, layout->table.count));
    for (size_t index = first; index < end; index++)
        if (key_at(port->pkeys, held, index) !=
            key_at(layout->table.items, layout->table.count, index))
            return true;
    return false;
}

static size_t extent(const struct port *port, const struct pkey_layout *layout)
{
    return MAX(port_pkey_count(port), layout->table.count);
}

bool partitions_port_matches(const struct port *port, const struct pkey_layout *layout)
{
    for (size_t first = 0; first < extent(port, layout); first += PKEY_BLOCK_SIZE)
        if (block_differs(port, layout, first))
            return false;
    return true;
}

static void lay_out(const struct sweep *sweep, struct bench *bench, struct port_ref ref)
{
    const struct node *node = map_node(sweep->draft, ref.node);
    const struct port *port = &node->ports[ref.port];
    struct port_ref source = key_source(sweep, node, ref.port);
    size_t capacity = node_pkey_capacity(node, ref.port);
    policy_wanted_pkeys(sweep->policy, sweep->draft, source, &bench->wanted);
    if (source.node != ref.node) {
        const struct port *host = map_port(sweep->draft, source);
        wanted_pkeys_drop_redundant(&bench->layout, &bench->wanted);
        if (bench->wanted.keys.count > capacity && host->pkeys)
            wanted_pkeys_keep_held(&bench->layout, &bench->wanted, host->pkeys,
                                   port_pkey_count(host));
    }
    pkey_layout_make(&bench->layout, port->pkeys, port_pkey_count(port), capacity, &bench->wanted);
}

/* Higher blocks go first, so that a key displaced from index 0 is never out of the table. */
static void plan_writes(struct sweep *sweep, struct port_ref ref, const struct pkey_layout *layout)
{
    const struct node *node = map_node(sweep->draft, ref.node);
    const struct port *port = &node->ports[ref.port];
    for (size_t block = howmany(extent(port, layout), PKEY_BLOCK_SIZE); block--;) {
        size_t first = block * PKEY_BLOCK_SIZE;
        if (!block_differs(port, layout, first))
            continue;
        uint8_t data[ATTRIBUTE_SIZE];
        for (size_t i = 0; i < PKEY_BLOCK_SIZE; i++)
            store16(data + 2 * i, key_at(layout->table.items, layout->table.count, first + i));
        sweep_set(sweep, &pkey_receiver, ref, pkey_modifier(node, ref.port, block), data,
                  sizeof data);
    }
}

/* Sums up the ports whose keys do not all fit, and logs that if it is news. */
static void report_shortage(struct sweep *sweep)
{
    struct port_ref example = {0};
    unsigned count = 0;
    FOR_EACH_NODE(node, sweep->draft)
        for (unsigned number = 0; number <= node->port_count; number++)
            if (port_work(sweep, port_ref(node->id, number))->keys_left_out && count++ == 0)
                example = port_ref(node->id, number);

    char text[sizeof sweep->key_shortage] = "";
    const struct node *node = map_node(sweep->draft, example.node);
    if (node)
        snprintf(text, sizeof text,
                 "the P_Key table is too small on %u port%s: %s holds %u keys, so %u more, such as "
                 "0x%04x, are %s there",
                 count, count == 1 ? "" : "s", port_name(sweep->draft, example).text,
                 node_pkey_capacity(node, example.port), port_work(sweep, example)->keys_left_out,
                 port_work(sweep, example)->key_left_out,
                 node_is_endport(node, example.port) ? "missing" : "blocked");
    if (node && strcmp(text, sweep->key_shortage) != 0)
        journal_add(LEVEL_ERROR, "pkeys-left-out", node->guid, example.port, "%s", text);
    memcpy(sweep->key_shortage, text, sizeof text);
}

static bool write_tables(struct sweep *sweep, struct bench *bench, const port_list *ports)
{
    port_list written = {0};
    VECTOR_FOR_EACH(ref, ports) {
        struct port_work *work = port_work(sweep, *ref);
        size_t planned = sweep->plan.count;
        lay_out(sweep, bench, *ref);
        plan_writes(sweep, *ref, &bench->layout);
        if (sweep->plan.count > planned)
            VECTOR_PUSH(&written, *ref);
        bench->lacks_room |= bench->layout.left_out > 0;
        work->keys_left_out = bench->layout.left_out;
        work->key_left_out = bench->layout.first_left_out;
    }

    if (sweep_commit(sweep) && !sweep_options(sweep)->dry_run) {
        VECTOR_FOR_EACH(ref, &written) {
            lay_out(sweep, bench, *ref);
            if (!partitions_port_matches(map_port(sweep->draft, *ref), &bench->layout))
                sweep_blame(sweep, *ref);
        }
    }
    VECTOR_FREE(&written);
    return sweep_commit(sweep);
}

static void find_ports(struct sweep *sweep, port_list *endports, port_list *guards)
{
    FOR_EACH_TOUCHED(node, sweep) {
        for (unsigned number = 0; number <= node->port_count; number++) {
            struct port_ref ref = port_ref(node->id, number), peer = node->ports[number].peer;
            struct port_ref source = key_source(sweep, node, number);
            bool is_guard = source.node && source.node != node->id;
            port_work(sweep, ref)->enforce =
                is_guard ? sweep_options(sweep)->part_enforce : ENFORCE_OFF;
            if (!source.node)
                port_work(sweep, ref)->keys_left_out = 0;
            /* Both ends of a link that is about to be armed must have their keys. */
            if (peer.node && node->ports[number].state != PORT_ACTIVE)
                sweep_touch(sweep, peer.node);
            if (!source.node || !sweep_may_write(sweep, ref))
                continue;
            VECTOR_PUSH(is_guard ? guards : endports, ref);
            if (!node->ports[number].pkeys)
                partitions_plan_read(sweep, ref);
        }
    }
}

static bool keep_found_partitions(struct sweep *sweep, const port_list *endports)
{
    const struct policy *policy = state_keep_found_partitions(
        sweep->state, sweep->policy, sweep->draft, endports->items, endports->count);
    if (policy) {
        shared_unref(sweep->policy);
        sweep->policy = policy;
        draft_set_policy(sweep->draft, policy);
    }
    return true;
}

bool partitions_reconcile(struct sweep *sweep)
{
    struct bench bench = {0};
    port_list endports = {0}, guards = {0};
    find_ports(sweep, &endports, &guards);
    bool is_sound = sweep_commit(sweep) && keep_found_partitions(sweep, &endports) &&
                    write_tables(sweep, &bench, &endports) && write_tables(sweep, &bench, &guards);
    if (is_sound && (bench.lacks_room || sweep->key_shortage[0]))
        report_shortage(sweep);
    VECTOR_FREE(&endports);
    VECTOR_FREE(&guards);
    VECTOR_FREE(&bench.wanted.keys);
    pkey_layout_free(&bench.layout);
    return is_sound;
}

void partitions_touch_changed(struct sweep *sweep, const struct policy *before)
{
    struct wanted_pkeys old = {0}, new = {0};
    FOR_EACH_NODE(node, sweep->draft) {
        FOR_EACH_ENDPORT(number, node) {
            policy_wanted_pkeys(before, sweep->draft, port_ref(node->id, number), &old);
            policy_wanted_pkeys(sweep->policy, sweep->draft, port_ref(node->id, number), &new);
            if (old.first_is_pinned == new.first_is_pinned &&
                old.keys.count ==
                    new.keys.count &&memcmp(old.keys.items, new.keys.items,
                                            old.keys.count * sizeof(uint16_t)) == 0)
                continue;
            sweep_touch(sweep, node->id);
            if (node->ports[number].peer.node)
                sweep_touch(sweep, node->ports[number].peer.node);
        }
    }
    VECTOR_FREE(&old.keys);
    VECTOR_FREE(&new.keys);
}
