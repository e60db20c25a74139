/* What each stage of a cohort does. */
#pragma once

#include "core/sweep/ports/progress.h"

enum verdict {
    GOES_ON,
    MUST_WAIT, /* for bring_up_resume, or for a change to the port */
    HAS_FAILED,
    HAS_LEFT, /* the stage has taken it out of the cohort itself */
};

struct stage {
    /* If any: runs before the first port. False means that the cohort must wait. */
    bool (*begin)(struct cohort *cohort);
    /* Sends what the port needs. */
    enum verdict (*visit)(struct cohort *cohort, struct port_ref ref);
    /* If any: runs once no query is awaited. False means that the cohort must wait. */
    bool (*end)(struct cohort *cohort);
};

const struct stage *stage_of(enum progress progress);

/* Call when a query that a stage sent has ended. False if that is a failure of its port. */
bool stages_query_done(struct cohort *cohort, const struct query *query);
/* See found_partitions.h. The P_Key tables of the endports must be known. */
void stages_keep_found_partitions(struct subnet *subnet, const port_list *endports);
