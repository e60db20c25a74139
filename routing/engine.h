/* What a routing engine is: a function from a graph to tables. The verifier runs after it. */
#pragma once

#include "routing/routes.h"

struct engine_job {
    const struct graph *graph;   /* has at least one switch */
    const struct policy *policy; /* NULL for the defaults */
    unsigned threads;
    const atomic_bool *cancel; /* may be NULL */
    struct routes *routes;     /* from routes_new, for the engine to fill */
    struct warnings *warnings; /* may be NULL */
};

struct engine {
    const char *name;
    /* Returns 0, or an errno with the reason why the engine does not suit this fabric. */
    int (*route)(const struct engine_job *job, struct error *error);
    bool rejects_credit_loops; /* otherwise a credit loop is only reported */
};

/* Shows the watchdog that routing makes progress, and tells whether to give up. */
bool engine_is_cancelled(const struct engine_job *job);

/*
 * Runs one engine, then the verifier, and keeps the turns in use and any credit loop in the
 * result. NULL if the engine refuses, or its tables fail. The request's map is the graph's.
 */
struct routes *engine_run(const struct engine *engine, const struct graph *graph,
                          const struct routes_request *request, struct error *error);

/* The default: any topology, one VL, no credit loop, and a spanning tree reserved. */
extern const struct engine auto_engine;
