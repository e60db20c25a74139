/*
 * The cuts that are too narrow for all rings at full pace. A cut is the links that leave, or those
 * that enter, a switch or a branch of a tree. No routing can spare a flow its cuts.
 */
#pragma once

#include "routing/jobs/traffic.h"

enum { MOST_CUT_LIMIT = 8 };

/* Loads are in links of the cut's mean rate. */
struct cut {
    float links;
    float loads[MOST_CUT_LIMIT + 1]; /* by the limit of the rings that make them */
};

struct cut_load {
    uint32_t ring, cut;
    float load;
};

struct cuts {
    VECTOR(struct cut) list;       /* with no loads in them yet */
    VECTOR(struct cut_load) loads; /* by ring, each pair once */
};

struct cuts cuts_find(const struct traffic *traffic);
void cuts_destroy(struct cuts *cuts);

/* About how many links the cut lacks. It is 0 only if its loads fit. */
float cut_shortage(const struct cut *cut);
