/*
 * The survey reads the nodes that are in doubt, and whatever new ones they lead to. Discovery, a
 * light sweep and the answer to a trap differ only in what is put in doubt.
 *
 * A node is read only after each switch on its directed path has been, if only to see that none of
 * its ports changed. So a cut cable is found from its near end, and no SMP is sent into it to time
 * out. Whatever fails or conflicts is tried again in a further wave, which checks the paths anew;
 * only then is a device blamed.
 */
#pragma once

#include "core/sweep/sweep.h"

/* On a switch, any port stands for the whole of it. */
void survey_doubt(struct sweep *sweep, struct port_ref ref, enum read_depth depth);
/* Also looks at what is behind the port. */
void survey_doubt_link(struct sweep *sweep, struct port_ref ref);
/* Every switch, and with no switch the SM's own link. */
void survey_doubt_all(struct sweep *sweep, enum read_depth depth);

/* Returns with no query outstanding, and with only reachable nodes in the draft. */
void survey_doubtful(struct sweep *sweep);

/* For probe.c. */
void survey_visit_now(struct sweep *sweep, struct port_ref ref, enum read_depth depth);
void survey_mark_visited(struct sweep *sweep, uint32_t id);
