#include "core/sweep/ports/pkeys.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/journal.h"
#include "core/wire/field.h"

struct table_notes {
    uint16_t left_out, first_left_out; /* how many keys do not fit, and one of them */
    bool is_distrusted, was_written;
};

struct pkeys {
    struct subnet *subnet;
    struct port_table notes;
    bool shortage_has_changed, shortage_is_new;
    char shortage[256];

    /* Room for working out one table after another. */
    struct wanted_pkeys wanted;
    struct pkey_layout layout;
};

struct pkeys *pkeys_new(struct subnet *subnet)
{
    struct pkeys *pkeys = NEW(struct pkeys);
    *pkeys = (struct pkeys){subnet, .notes.entry_size = sizeof(struct table_notes)};
    subnet_open_table(subnet, &pkeys->notes);
    return pkeys;
}

void pkeys_free(struct pkeys *pkeys)
{
    subnet_close_table(&pkeys->notes);
    VECTOR_FREE(&pkeys->wanted.keys);
    pkey_layout_free(&pkeys->layout);
    free(pkeys);
}

static struct table_notes *notes_of(struct pkeys *pkeys, struct port_ref ref)
{
    return port_table_at(&pkeys->notes, pkeys->subnet->draft, ref);
}

bool pkeys_are_enforced(const struct subnet *subnet, struct port_ref ref)
{
    const struct map *map = subnet->draft;
    struct port_ref peer = map_port(map, ref)->peer;
    return map_is_switch(map, ref.node) && peer.node && !map_is_switch(map, peer.node) &&
           subnet_options(subnet)->part_enforce != ENFORCE_OFF &&
           node_pkey_capacity(map_node(map, ref.node), ref.port);
}

static bool has_keys(const struct subnet *subnet, struct port_ref ref)
{
    return subnet_port(subnet, ref)->guid || pkeys_are_enforced(subnet, ref);
}

void pkeys_get_table(struct subnet *subnet, struct client *client, struct port_ref ref)
{
    const struct node *node = map_node(subnet->draft, ref.node);
    for (unsigned block = 0; block * PKEY_BLOCK_SIZE < node_pkey_capacity(node, ref.port); block++)
        subnet_get(subnet, client, &pkey_receiver, ref, pkey_modifier(node, ref.port, block));
}

void pkeys_read(struct pkeys *pkeys, struct client *client, struct port_ref ref)
{
    struct table_notes *notes = notes_of(pkeys, ref);
    if (has_keys(pkeys->subnet, ref) &&
        (notes->is_distrusted || !subnet_port(pkeys->subnet, ref)->pkeys))
        pkeys_get_table(pkeys->subnet, client, ref);
    notes->is_distrusted = false;
}

void pkeys_distrust(struct pkeys *pkeys, struct port_ref ref)
{
    notes_of(pkeys, ref)->is_distrusted = true;
}

/* A key with no partition is no key, whatever its membership bit. */
static uint16_t key_at(const uint16_t *table, size_t count, size_t index)
{
    return index < count && (table[index] & PKEY_BASE) ? table[index] : 0;
}

static size_t extent(const uint16_t *held, const struct pkey_layout *layout)
{
    return MAX(shared_size(held) / sizeof *held, layout->table.count);
}

static bool block_differs(const uint16_t *held, const struct pkey_layout *layout, size_t first)
{
    size_t count = shared_size(held) / sizeof *held;
    size_t end = MIN(first + PKEY_BLOCK_SIZE, extent(held, layout));
    for (size_t index = first; index < end; index++)
        if (key_at(held, count, index) != key_at(layout->table.items, layout->table.count, index))
            return true;
    return false;
}

bool pkey_blocks_match(const uint16_t *held, const struct pkey_layout *layout)
{
    for (size_t first = 0; first < extent(held, layout); first += PKEY_BLOCK_SIZE)
        if (block_differs(held, layout, first))
            return false;
    return true;
}

unsigned pkey_blocks_write(struct subnet *subnet, struct client *client,
                           const struct receiver *receiver, struct port_ref ref, uint32_t modifier,
                           const uint16_t *held, const struct pkey_layout *layout)
{
    unsigned sent = 0;
    /* Higher blocks go first, so that a key displaced from index 0 is never out of the table. */
    for (size_t block = howmany(extent(held, layout), PKEY_BLOCK_SIZE); block--;) {
        size_t first = block * PKEY_BLOCK_SIZE;
        if (!block_differs(held, layout, first))
            continue;
        uint8_t data[ATTRIBUTE_SIZE];
        for (size_t i = 0; i < PKEY_BLOCK_SIZE; i++)
            store16(data + 2 * i, key_at(layout->table.items, layout->table.count, first + i));
        sent +=
            subnet_set(subnet, client, receiver, ref, modifier | block, data, sizeof data) != NULL;
    }
    return sent;
}

static void lay_out(struct pkeys *pkeys, struct port_ref ref)
{
    const struct subnet *subnet = pkeys->subnet;
    const struct node *node = map_node(subnet->draft, ref.node);
    const struct port *port = &node->ports[ref.port];
    size_t capacity = node_pkey_capacity(node, ref.port);
    policy_wanted_pkeys(subnet->policy, subnet->draft, port->guid ? ref : port->peer,
                        &pkeys->wanted);
    if (!port->guid) {
        const struct port *host = subnet_port(subnet, port->peer);
        wanted_pkeys_drop_redundant(&pkeys->layout, &pkeys->wanted);
        if (pkeys->wanted.keys.count > capacity && host->pkeys)
            wanted_pkeys_keep_held(&pkeys->layout, &pkeys->wanted, host->pkeys,
                                   port_pkey_count(host));
        wanted_pkeys_add_vports(&pkeys->layout, &pkeys->wanted, subnet->policy, subnet->draft,
                                port->peer);
    }
    pkey_layout_make(&pkeys->layout, port->pkeys, port_pkey_count(port), capacity, &pkeys->wanted);
}

static void note_shortage(struct pkeys *pkeys, struct table_notes *notes, unsigned left_out)
{
    pkeys->shortage_has_changed |= notes->left_out || left_out;
    pkeys->shortage_is_new |= notes->left_out != left_out;
    notes->left_out = left_out;
    notes->first_left_out = pkeys->layout.first_left_out;
}

void pkeys_write(struct pkeys *pkeys, struct client *client, struct port_ref ref)
{
    struct subnet *subnet = pkeys->subnet;
    struct table_notes *notes = notes_of(pkeys, ref);
    if (!has_keys(subnet, ref) || notes->is_distrusted) {
        note_shortage(pkeys, notes, 0);
        return;
    }
    const struct node *node = map_node(subnet->draft, ref.node);
    const struct port *port = &node->ports[ref.port];
    const struct pkey_layout *layout = &pkeys->layout;
    lay_out(pkeys, ref);
    note_shortage(pkeys, notes, layout->left_out);
    notes->was_written |=
        pkey_blocks_write(subnet, client, &pkey_receiver, ref, pkey_modifier(node, ref.port, 0),
                          port->pkeys, layout) > 0;
}

bool pkeys_are_right(struct pkeys *pkeys, struct port_ref ref)
{
    const uint16_t *held = subnet_port(pkeys->subnet, ref)->pkeys;
    if (!held || notes_of(pkeys, ref)->is_distrusted)
        return false;
    lay_out(pkeys, ref);
    note_shortage(pkeys, notes_of(pkeys, ref), pkeys->layout.left_out);
    return pkey_blocks_match(held, &pkeys->layout);
}

bool pkeys_are_in_place(struct pkeys *pkeys, struct port_ref ref)
{
    struct table_notes *notes = notes_of(pkeys, ref);
    if (notes->was_written && !notes->is_distrusted && has_keys(pkeys->subnet, ref)) {
        lay_out(pkeys, ref);
        notes->is_distrusted =
            !pkey_blocks_match(subnet_port(pkeys->subnet, ref)->pkeys, &pkeys->layout);
    }
    notes->was_written = false;
    return !notes->is_distrusted;
}

void pkeys_report_shortage(struct pkeys *pkeys)
{
    const struct map *map = pkeys->subnet->draft;
    if (!pkeys->shortage_has_changed && !pkeys->shortage[0])
        return;
    pkeys->shortage_has_changed = pkeys->shortage_is_new = false;
    struct port_ref example = {0};
    unsigned count = 0;
    FOR_EACH_NODE(node, map)
        for (unsigned number = 0; number <= node->port_count; number++)
            if (notes_of(pkeys, port_ref(node->id, number))->left_out &&
                has_keys(pkeys->subnet, port_ref(node->id, number)) && count++ == 0)
                example = port_ref(node->id, number);

    char text[sizeof pkeys->shortage] = "";
    const struct node *node = map_node(map, example.node);
    if (node)
        snprintf(text, sizeof text,
                 "the P_Key table is too small on %u port%s: %s holds %u keys, so %u more, such as "
                 "0x%04x, are %s there",
                 count, count == 1 ? "" : "s", port_name(map, example).text,
                 node_pkey_capacity(node, example.port), notes_of(pkeys, example)->left_out,
                 notes_of(pkeys, example)->first_left_out,
                 node_is_endport(node, example.port) ? "missing" : "blocked");
    if (node && strcmp(text, pkeys->shortage) != 0)
        journal_add(LEVEL_ERROR, "pkeys-left-out", node->guid, example.port, "%s", text);
    memcpy(pkeys->shortage, text, sizeof text);
}

void pkeys_report_new_shortage(struct pkeys *pkeys)
{
    if (pkeys->shortage_is_new)
        pkeys_report_shortage(pkeys);
}

const char *pkeys_shortage(const struct pkeys *pkeys)
{
    return pkeys->shortage;
}

static bool are_the_same(const struct wanted_pkeys *a, const struct wanted_pkeys *b)
{
    return a->first_is_pinned == b->first_is_pinned && a->keys.count == b->keys.count &&
           memcmp(a->keys.items, b->keys.items, a->keys.count * sizeof *a->keys.items) == 0;
}

void pkeys_list_changed(const struct subnet *subnet, const struct policy *before, port_list *ports)
{
    struct wanted_pkeys earlier = {0}, now = {0};
    FOR_EACH_NODE(node, subnet->draft) {
        FOR_EACH_ENDPORT(number, node) {
            struct port_ref ref = port_ref(node->id, number);
            policy_wanted_pkeys(before, subnet->draft, ref, &earlier);
            policy_wanted_pkeys(subnet->policy, subnet->draft, ref, &now);
            if (are_the_same(&earlier, &now))
                continue;
            VECTOR_PUSH(ports, ref);
            if (node->ports[number].peer.node)
                VECTOR_PUSH(ports, node->ports[number].peer);
        }
    }
    VECTOR_FREE(&earlier.keys);
    VECTOR_FREE(&now.keys);
}
