/*
 * Nothing answers a Set in a dry run, so the draft keeps showing what the devices hold, and steps
 * may plan one change several times. Each note has a subject, and a later one replaces an earlier.
 */
#include "core/sweep/dry_run.h"

#include <string.h>

#include "core/policy/policy.h"
#include "core/sweep/dry_run/details.h"
#include "core/sweep/dry_run/verdict.h"
#include "core/sweep/dry_run/verdict_text.h"
#include "core/wire/field.h"

enum { TOPIC_BITS = 3 };

static uint64_t subject_of(const struct note *note)
{
    uint64_t port = (uint64_t)note->port.node << 8 | note->port.port;
    return ((port << 16 | note->vport) << TOPIC_BITS | note->topic) << 16 | note->detail;
}

struct dry_run *dry_run_new(void)
{
    return NEW(struct dry_run);
}

static void add(struct dry_run *all, struct note note)
{
    uint64_t index;
    if (note.shown == note.wanted)
        return;
    if (guid_table_find(all->indices, subject_of(&note), &index)) {
        note.wanted += note.topic == COUNTED ? all->notes.items[index].wanted : 0;
        all->notes.items[index] = note;
    } else {
        guid_table_put(&all->indices, subject_of(&note), all->notes.count);
        VECTOR_PUSH(&all->notes, note);
    }
}

static void count(struct dry_run *all, struct port_ref port, enum counted what, unsigned number)
{
    add(all, (struct note){port, COUNTED, what, 0, number, 0});
}

static bool zero_means_no_change(enum MAD_FIELDS field)
{
    return field == IB_PORT_STATE_F || field == IB_PORT_PHYS_STATE_F ||
           field == IB_PORT_LINK_DOWN_DEF_F || field == IB_PORT_OPER_VLS_F ||
           field == IB_PORT_LINK_WIDTH_ENABLED_F || field == IB_PORT_LINK_SPEED_ENABLED_F ||
           field == IB_PORT_LINK_SPEED_EXT_ENABLED_F;
}

static uint64_t port_field(const uint8_t *info, enum MAD_FIELDS field)
{
    bool is_wide = field == IB_PORT_MKEY_F || field == IB_PORT_GID_PREFIX_F;
    return is_wide ? field_get64(info, field) : field_get(info, field);
}

static void note_port_field(struct dry_run *all, const struct map *map, const struct noted_set *set,
                            enum MAD_FIELDS field)
{
    const struct port *port = map_port(map, set->about);
    uint64_t shown = port_field(port->info, field);
    /* A protected port shows no key. */
    if (field == IB_PORT_MKEY_F && !shown && field_get(port->info, IB_PORT_MKEY_PROT_BITS_F))
        shown = port->m_key;
    uint64_t wanted = port_field(set->data, field);
    if (field == IB_PORT_CLIENT_REREG_F && wanted)
        guid_table_put(&all->reregistering, subject_of(&(struct note){.port = set->about}), 1);
    else if (wanted || !zero_means_no_change(field))
        add(all, (struct note){
                     set->about, PORT_FIELD, field, shown,
                     field == IB_PORT_STATE_F && wanted == PORT_ARMED ? PORT_ACTIVE : wanted, 0});
}

static void note_pkeys(struct dry_run *all, const uint16_t *table, const struct noted_set *set,
                       unsigned vport)
{
    size_t first = (size_t)(set->modifier & 0xffff) * PKEY_BLOCK_SIZE;
    for (size_t i = 0; i < PKEY_BLOCK_SIZE; i++) {
        uint16_t held = first + i < shared_size(table) / sizeof *table ? table[first + i] : 0;
        add(all, (struct note){set->about, PKEY, first + i, held & PKEY_BASE ? held : 0,
                               load16(set->data + 2 * i), vport});
    }
}

static void note_vport(struct dry_run *all, const struct node *node, const struct noted_set *set)
{
    unsigned index = vport_modifier_index(set->modifier);
    const struct vport *vport = node_vport(node, set->about.port, index);
    if (!vport)
        return;
    if (set->receiver == &vport_pkey_receiver) {
        note_pkeys(all, vport->pkeys, set, index);
        return;
    }
    add(all, (struct note){set->about, PORT_FIELD, IB_PORT_LID_F, load16(vport->info + VPORT_LID),
                           load16(set->data + VPORT_LID), index});
    if (set->data[VPORT_STATE_AND_FLAGS] >> 4)
        add(all, (struct note){set->about, PORT_FIELD, IB_PORT_STATE_F, vport_state(vport),
                               PORT_ACTIVE, index});
}

static unsigned changed_entries(const struct node *node, const struct noted_set *set)
{
    unsigned changed = 0;
    for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
        changed += node_out_port(node, set->modifier * LFT_BLOCK_SIZE + i) != set->data[i];
    return changed;
}

static void keep_old_table(struct dry_run *all, const struct node *node)
{
    while (all->old_tables.count <= node->id)
        VECTOR_PUSH(&all->old_tables, (struct old_table){0});
    if (!all->old_tables.items[node->id].is_replaced)
        all->old_tables.items[node->id] = (struct old_table){true, shared_ref(node->lft)};
}

void dry_run_note(struct dry_run *all, const struct map *map, const struct noted_set *set)
{
    const struct node *node = map_node(map, set->about.node);
    const struct receiver *receiver = set->receiver;
    if (receiver == &port_info_receiver) {
        for (enum MAD_FIELDS field = IB_PORT_FIRST_F; field < IB_PORT_LAST_F; field++)
            note_port_field(all, map, set, field);
        note_port_field(all, map, set, IB_PORT_LINK_SPEED_EXT_ENABLED_F);
        if (set->data[SPEED_EXT2_BYTE] & SPEED_EXT2_ENABLED)
            add(all, (struct note){set->about, XDR, 0, false, true, 0});
    } else if (receiver == &switch_info_receiver) {
        for (enum MAD_FIELDS field = IB_SW_FIRST_F; field < IB_SW_LAST_F; field++)
            if (field != IB_SW_STATE_CHANGE_F)
                add(all, (struct note){set->about, SWITCH_FIELD, field,
                                       field_get(node->switch_info, field),
                                       field_get(set->data, field), 0});
    } else if (receiver == &pkey_receiver) {
        note_pkeys(all, map_port(map, set->about)->pkeys, set, 0);
    } else if (receiver == &vport_pkey_receiver || receiver == &vport_info_receiver) {
        note_vport(all, node, set);
    } else if (receiver == &lft_receiver) {
        keep_old_table(all, node);
        count(all, set->about, LFT_ENTRIES, changed_entries(node, set));
    } else if (receiver == &sl2vl_receiver) {
        count(all, set->about, SL2VL_ROWS,
              set->modifier & SL2VL_ALL_INPUTS ? node->port_count + 1 : 1);
    } else if (receiver == &arbitration_receiver) {
        count(all, set->about, ARBITRATION_BLOCKS, 1);
    } else if (receiver == &mft_receiver) {
        count(all, set->about, MFT_BLOCKS, 1);
    } else {
        count(all, set->about, OTHER_SETS, 1);
    }
}

void dry_run_note_rewrite(struct dry_run *all, uint32_t id, bool is_adaptive)
{
    all->rewritten_tables++;
    count(all, port_ref(id, 0), ADAPTIVE, is_adaptive);
}

void dry_run_note_congestion(struct dry_run *all, struct port_ref endport)
{
    count(all, endport, CONGESTION, 1);
}

/* By GUID, since ids follow the order of discovery. */
static int compare_notes(const void *left, const void *right, void *map)
{
    const struct note *a = left, *b = right;
    int order = COMPARE(map_node(map, a->port.node)->guid, map_node(map, b->port.node)->guid);
    return order ? order : COMPARE(subject_of(a), subject_of(b));
}

/* A node may have left since. */
static void sort_present_notes(struct dry_run *all, const struct map *map)
{
    size_t kept = 0;
    VECTOR_FOR_EACH(note, &all->notes)
        if (map_port(map, note->port))
            all->notes.items[kept++] = *note;
    all->notes.count = kept;
    if (all->notes.count)
        qsort_r(all->notes.items, all->notes.count, sizeof(struct note), compare_notes,
                (void *)map);
}

void dry_run_print(struct dry_run *all, const struct map *map, FILE *out)
{
    const struct options *options = &map->policy->options;
    sort_present_notes(all, map);
    json_t *verdict = dry_run_judge(all, map);
    if (options->details)
        json_object_set_new(verdict, "details", dry_run_details(all, map));
    if (options->json) {
        json_dumpf(verdict, out, JSON_INDENT(2));
        fputc('\n', out);
    } else {
        dry_run_print_verdict(verdict, out);
    }
    json_decref(verdict);
    fflush(out);
}

void dry_run_free(struct dry_run *all)
{
    if (!all)
        return;
    shared_unref(all->indices);
    shared_unref(all->reregistering);
    VECTOR_FOR_EACH(table, &all->old_tables)
        shared_unref(table->lft);
    VECTOR_FREE(&all->old_tables);
    VECTOR_FREE(&all->notes);
    free(all);
}
