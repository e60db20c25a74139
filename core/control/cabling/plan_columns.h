/* Tells from the headings of a cabling plan which column holds what. */
#pragma once

#include <stddef.h>

enum { NO_COLUMN = -1, PLAN_MAX_COLUMNS = 256 };

struct plan_columns {
    struct end_columns {
        int node, adapter, port;
    } ends[2];
};

enum heading_verdict {
    HEADINGS_NONE,    /* the row is something else, such as a title */
    HEADINGS_UNCLEAR, /* it has more columns of nodes or of ports than a cable has ends */
    HEADINGS_FOUND,
};

enum heading_verdict plan_columns_find(char *const *cells, size_t count,
                                       struct plan_columns *columns);
