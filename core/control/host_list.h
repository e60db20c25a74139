/* Lists of hosts as Slurm writes them, such as gpu[001-064,070],login1 or rack[1-2]-n[01-16]. */
#pragma once

#include "core/base/error.h"
#include "core/base/vector.h"
#include "core/wire/ib.h"

enum {
    MOST_LISTED_HOSTS = 50000, /* more than a subnet has LIDs for */
    MAX_RANGE_DIGITS = 9,      /* Slurm reads the numbers of a range as 32 bits */
};

struct host_name {
    char text[DESCRIPTION_SIZE + 1];
};

typedef VECTOR(struct host_name) host_list;

/*
 * Appends the names in the order written, repeats included. Commas or white space part them.
 * Returns 0 or an errno. Either way, the caller frees the list with VECTOR_FREE.
 */
int host_list_expand(const char *text, host_list *list, struct error *error);
