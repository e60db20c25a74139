#include "core/control/cabling/plan_export.h"

#include <csv.h>
#include <ctype.h>
#include <string.h>

#include "core/base/text.h"
#include "core/control/cabling/plan_file.h"
#include "core/control/health.h"
#include "core/control/values.h"
#include "routing/graph.h"

/*
 * A GUID stands in for a name that several nodes share, and for one that a spreadsheet might take
 * for a formula or a number, or the plan's reader for a word such as "spare".
 */
static void write_end(const struct map *map, const struct guid_table *counts, struct port_ref end,
                      FILE *out)
{
    const struct node *node = map_node(map, end.node);
    const char *name = node->description;
    char guid[GUID_TEXT_SIZE];
    uint64_t count = 0;
    guid_table_find(counts, text_hash(name), &count);
    if (count != 1 || !isalpha((unsigned char)*name) || plan_word_means_nothing(name)) {
        format_guid(guid, node->guid);
        name = guid;
    }
    if (strpbrk(name, "\",;"))
        csv_fwrite(out, name, strlen(name));
    else
        fputs(name, out);
    fprintf(out, ",%u", (unsigned)end.port);
}

void plan_export(const struct map *map, FILE *out)
{
    struct guid_table *counts = NULL;
    FOR_EACH_NODE(node, map) {
        uint64_t hash = text_hash(node->description), count = 0;
        guid_table_find(counts, hash, &count);
        guid_table_put(&counts, hash, count + 1);
    }
    fputs("From,From port,To,To port\n", out);
    FOR_EACH_NODE(node, map)
        FOR_EACH_PORT(number, node) {
            struct port_ref end = port_ref(node->id, number), far = node->ports[number].peer;
            if (!link_starts_here(map, end) || node_is_aggregation(map_node(map, far.node)))
                continue;
            write_end(map, counts, end, out);
            putc(',', out);
            write_end(map, counts, far, out);
            putc('\n', out);
        }
    shared_unref(counts);
}
