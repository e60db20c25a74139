/*
 * Nothing answers a Set in a dry run, so the draft keeps showing what the devices hold, and steps
 * may plan one change several times. Each note has a subject, and a later one replaces an earlier.
 */
#include "core/sweep/dry_run.h"

#include <inttypes.h>
#include <string.h>

#include "core/wire/field.h"

enum topic { PORT_FIELD, SWITCH_FIELD, PKEY, COUNTED };
enum counted { LFT_ENTRIES, MFT_BLOCKS, SL2VL_ROWS, ARBITRATION_BLOCKS, OTHER_SETS, CONGESTION };

struct note {
    struct port_ref port;
    uint16_t topic, detail; /* a field, a P_Key index or an enum counted */
    uint64_t shown, wanted;
};

struct dry_run {
    struct guid_table *indices; /* by subject */
    VECTOR(struct note) notes;
    struct guid_table *reregistering;
};

static uint64_t subject_of(const struct note *note)
{
    return (uint64_t)note->port.node << 40 | (uint64_t)note->port.port << 32 | note->topic << 16 |
           note->detail;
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
    add(all, (struct note){port, COUNTED, what, 0, number});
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
    uint64_t shown = port_field(map_port(map, set->about)->info, field);
    uint64_t wanted = port_field(set->data, field);
    if (field == IB_PORT_CLIENT_REREG_F && wanted)
        guid_table_put(&all->reregistering, subject_of(&(struct note){.port = set->about}), 1);
    else if (wanted || !zero_means_no_change(field))
        add(all,
            (struct note){set->about, PORT_FIELD, field, shown,
                          field == IB_PORT_STATE_F && wanted == PORT_ARMED ? PORT_ACTIVE : wanted});
}

static void note_pkeys(struct dry_run *all, const struct map *map, const struct noted_set *set)
{
    const struct port *port = map_port(map, set->about);
    size_t first = (size_t)(set->modifier & 0xffff) * PKEY_BLOCK_SIZE;
    for (size_t i = 0; i < PKEY_BLOCK_SIZE; i++) {
        uint16_t held = first + i < port_pkey_count(port) ? port->pkeys[first + i] : 0;
        add(all, (struct note){set->about, PKEY, first + i, held & PKEY_BASE ? held : 0,
                               load16(set->data + 2 * i)});
    }
}

static unsigned changed_entries(const struct node *node, const struct noted_set *set)
{
    unsigned changed = 0;
    for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
        changed += node_out_port(node, set->modifier * LFT_BLOCK_SIZE + i) != set->data[i];
    return changed;
}

void dry_run_note(struct dry_run *all, const struct map *map, const struct noted_set *set)
{
    const struct node *node = map_node(map, set->about.node);
    const struct receiver *receiver = set->receiver;
    if (receiver == &port_info_receiver) {
        for (enum MAD_FIELDS field = IB_PORT_FIRST_F; field < IB_PORT_LAST_F; field++)
            note_port_field(all, map, set, field);
        note_port_field(all, map, set, IB_PORT_LINK_SPEED_EXT_ENABLED_F);
    } else if (receiver == &switch_info_receiver) {
        for (enum MAD_FIELDS field = IB_SW_FIRST_F; field < IB_SW_LAST_F; field++)
            if (field != IB_SW_STATE_CHANGE_F)
                add(all, (struct note){set->about, SWITCH_FIELD, field,
                                       field_get(node->switch_info, field),
                                       field_get(set->data, field)});
    } else if (receiver == &pkey_receiver) {
        note_pkeys(all, map, set);
    } else if (receiver == &lft_receiver) {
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

void dry_run_note_congestion(struct dry_run *all, struct port_ref endport)
{
    count(all, endport, CONGESTION, 1);
}

static void print_pkey(FILE *out, const char *before, uint64_t key)
{
    if (key)
        fprintf(out, "%s0x%04" PRIx64, before, key);
    else
        fprintf(out, "%snone", before);
}

static void print_note(FILE *out, const struct note *note)
{
    static const char *const counted[] = {"unicast routes", "multicast table blocks",
                                          "SL2VL rows",     "VL arbitration blocks",
                                          "other settings", "congestion control settings"};
    if (note->topic == COUNTED) {
        fprintf(out, "%s to change: %" PRIu64, counted[note->detail], note->wanted);
    } else if (note->topic == PKEY) {
        fprintf(out, "P_Key[%u]", note->detail);
        print_pkey(out, " ", note->shown);
        print_pkey(out, " -> ", note->wanted);
    } else if (note->detail == IB_PORT_MKEY_F) {
        fputs("a new M_Key", out);
    } else if (note->detail == IB_PORT_STATE_F) {
        fprintf(out, "%s -> %s", port_state_name(note->shown), port_state_name(note->wanted));
    } else if (note->detail == IB_PORT_GID_PREFIX_F) {
        fprintf(out, "subnet prefix 0x%016" PRIx64 " -> 0x%016" PRIx64, note->shown, note->wanted);
    } else {
        fprintf(out, "%s %" PRIu64 " -> %" PRIu64, mad_field_name(note->detail), note->shown,
                note->wanted);
    }
}

/* By GUID, since ids follow the order of discovery. */
static int compare_notes(const void *left, const void *right, void *map)
{
    const struct note *a = left, *b = right;
    int order = COMPARE(map_node(map, a->port.node)->guid, map_node(map, b->port.node)->guid);
    return order ? order : COMPARE(subject_of(a), subject_of(b));
}

void dry_run_print(struct dry_run *all, const struct map *map, FILE *out)
{
    /* A node may have left since. */
    size_t kept = 0;
    VECTOR_FOR_EACH(note, &all->notes)
        if (map_port(map, note->port))
            all->notes.items[kept++] = *note;
    all->notes.count = kept;
    if (all->notes.count)
        qsort_r(all->notes.items, all->notes.count, sizeof(struct note), compare_notes,
                (void *)map);
    VECTOR_FOR_EACH(note, &all->notes) {
        fprintf(out, "%s: ", port_name(map, note->port).text);
        print_note(out, note);
        fputc('\n', out);
    }
    if (all->notes.count)
        fprintf(out, "weftsm would make %zu change%s.\n", all->notes.count,
                all->notes.count == 1 ? "" : "s");
    else
        fputs("weftsm would change nothing.\n", out);
    if (guid_table_count(all->reregistering))
        fprintf(out,
                "As any new master does, it would ask %zu ports to register with the SA again.\n",
                guid_table_count(all->reregistering));
    fflush(out);
}

void dry_run_free(struct dry_run *all)
{
    if (!all)
        return;
    shared_unref(all->indices);
    shared_unref(all->reregistering);
    VECTOR_FREE(&all->notes);
    free(all);
}
