#include "core/sweep/forwarding/table_digests.h"

#include "core/base/random.h"
#include "core/policy/state_files.h"
#include "core/wire/field.h"

uint64_t table_digest(const struct node *node)
{
    _Static_assert(NO_ROUTE == UINT8_MAX, "a word of all ones holds no route");
    uint64_t digest = 0;
    for (size_t lid = 0; lid < shared_size(node->lft); lid += sizeof digest) {
        uint64_t out_ports = load64(node->lft + lid);
        if (out_ports != UINT64_MAX)
            digest += hash64(out_ports ^ hash64(lid + 1));
    }
    return digest | 1;
}

int table_digests_write(const char *folder, const struct map *map, struct error *error)
{
    struct guid_table *digests = NULL;
    FOR_EACH_SWITCH(node, map)
        if (node->lft)
            guid_table_put(&digests, node->guid, table_digest(node));
    int code = route_digests_write(folder, digests, error);
    shared_unref(digests);
    return code;
}
