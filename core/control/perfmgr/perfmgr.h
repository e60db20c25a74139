/*
 * The performance manager: it reads the counters of every Active port, at intervals with --perfmgr
 * and otherwise only when asked. Only a master reads, and only with --perfmgr does it clear the
 * counters that are nearly full.
 */
#pragma once

#include "core/base/vector.h"
#include "core/control/perfmgr/counters.h"
#include "core/ha/sm.h"

struct perfmgr;

/* Called after each pass and before the next. `span` is the time since the last one, or 0. */
typedef void pass_listener(void *context, struct perfmgr *perfmgr, const struct map *map,
                           int64_t span);

/* The listener may be NULL. */
struct perfmgr *perfmgr_start(struct sm *sm, pass_listener *listener, void *context);
/* Ends the pass that is under way, and any later one, without waiting. */
void perfmgr_cancel(struct perfmgr *perfmgr);
/* Accepts NULL. */
void perfmgr_stop(struct perfmgr *perfmgr);

/* Makes a pass on the calling thread. Returns 0 or an errno. */
int perfmgr_pass(struct perfmgr *perfmgr, struct error *error);
/* Sets every total of errors back to zero, as after a repair. The devices are not touched. */
void perfmgr_forget_errors(struct perfmgr *perfmgr);

/* False if the port has not been read. */
bool perfmgr_read_port(struct perfmgr *perfmgr, uint64_t node_guid, unsigned port,
                       struct port_counters *counters);

/* Calls `visit`, which must not block, for each port that has been read. */
void perfmgr_visit_ports(struct perfmgr *perfmgr,
                         void (*visit)(void *context, const struct port_counters *counters),
                         void *context);

typedef VECTOR(struct port_counters) counters_list;

/* Copies of all the ports, or of those that have counted an error. Free it with VECTOR_FREE. */
counters_list perfmgr_list_ports(struct perfmgr *perfmgr, bool only_with_errors);

struct perfmgr_summary {
    uint64_t passes;
    /* Of the last one. */
    int64_t ended, duration;
    unsigned ports, failed_devices;
    int64_t span; /* since the end of the one before, or 0 */
};

struct perfmgr_summary perfmgr_read_summary(struct perfmgr *perfmgr);
