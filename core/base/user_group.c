#include "core/base/user_group.h"

#include <grp.h>

#include "core/base/alloc.h"
#include "core/base/text.h"

enum { ENTRY_SIZE = 1 << 20 }; /* it holds the names of all members */

bool user_group_find(const char *name, gid_t *group)
{
    uint64_t number;
    if (text_number(name, UINT32_MAX - 1, &number)) {
        *group = number;
        return true;
    }
    struct group entry, *found = NULL;
    char *room = xmalloc(ENTRY_SIZE);
    getgrnam_r(name, &entry, room, ENTRY_SIZE, &found);
    free(room);
    if (found)
        *group = entry.gr_gid;
    return found != NULL;
}
