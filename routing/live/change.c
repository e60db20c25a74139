#include "routing/live/change.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "routing/live/block.h"
#include "routing/live/upkeep.h"

uint32_t change_find_switch(const struct upkeep *upkeep, uint64_t guid)
{
    uint32_t low = 0, high = upkeep->graph->switch_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (upkeep->switches[middle].guid == guid)
            return middle;
        if (upkeep->switches[middle].guid < guid)
            low = middle + 1;
        else
            high = middle;
    }
    return NO_INDEX;
}

uint64_t change_count_entries(const uint8_t *a, const uint8_t *b)
{
    size_t a_size = shared_size(a), b_size = shared_size(b);
    uint64_t count = 0;
    for (unsigned block = 0; a != b && block < MAX(a_size, b_size) / LFT_BLOCK_SIZE; block++) {
        const uint8_t *left = block_of(a, a_size, block), *right = block_of(b, b_size, block);
        if (memcmp(left, right, LFT_BLOCK_SIZE) != 0)
            count += __builtin_popcountll(block_differences(left, right));
    }
    return count;
}

void change_measure(struct change *change, enum change_scope scope, const struct routes *before,
                    const struct routes *after)
{
    const struct upkeep *upkeep = after->upkeep;
    change->entries = 0;
    for (uint32_t at = 0; at < upkeep->graph->switch_count; at++) {
        const struct switch_identity *own = &upkeep->switches[at];
        uint32_t was = before ? change_find_switch(before->upkeep, own->guid) : NO_INDEX;
        change->entries += change_count_entries(
            was == NO_INDEX ? NULL : before->switches[before->upkeep->switches[was].id].lft,
            after->switches[own->id].lft);
    }
    change->scope = change->entries || !before ? scope : CHANGE_NONE;
}

void change_explain(struct change *change, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(change->reason, sizeof change->reason, format, arguments);
    va_end(arguments);
}
