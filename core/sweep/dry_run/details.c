#include "core/sweep/dry_run/details.h"

#include <inttypes.h>

#include "core/wire/field.h"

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
    if (note->topic == XDR) {
        fputs("XDR disabled -> enabled", out);
    } else if (note->topic == COUNTED && note->detail == ADAPTIVE) {
        fputs("adaptive routing on -> off", out);
    } else if (note->topic == COUNTED) {
        fprintf(out, "%s to change: %" PRIu64, counted[note->detail], note->wanted);
    } else if (note->topic == PKEY) {
        fprintf(out, "P_Key[%u]", note->detail);
        print_pkey(out, " ", note->shown);
        print_pkey(out, " -> ", note->wanted);
    } else if (note->detail == IB_PORT_MKEY_F) {
        fputs(note->wanted ? "a new M_Key" : "the M_Key is removed", out);
    } else if (note->detail == IB_PORT_STATE_F) {
        fprintf(out, "%s -> %s", port_state_name(note->shown), port_state_name(note->wanted));
    } else if (note->detail == IB_PORT_GID_PREFIX_F) {
        fprintf(out, "subnet prefix 0x%016" PRIx64 " -> 0x%016" PRIx64, note->shown, note->wanted);
    } else {
        fprintf(out, "%s %" PRIu64 " -> %" PRIu64, mad_field_name(note->detail), note->shown,
                note->wanted);
    }
}

json_t *note_describe(const struct note *note, const struct map *map)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    fprintf(out, "%s: ",
            (note->vport ? vport_name(map, (struct vport_ref){note->port, note->vport})
                         : port_name(map, note->port))
                .text);
    print_note(out, note);
    fclose(out);
    json_t *line = json_stringn_nocheck(text, length);
    free(text);
    return line;
}

json_t *dry_run_details(const struct dry_run *all, const struct map *map)
{
    json_t *lines = json_array();
    VECTOR_FOR_EACH(note, &all->notes)
        json_array_append_new(lines, note_describe(note, map));
    return lines;
}
