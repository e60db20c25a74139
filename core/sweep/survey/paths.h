/* Directed routes. Each switch remembers only its last link, so the paths form one tree. */
#pragma once

#include "core/sweep/sweep.h"

/* The port through which SMPs reach this port's device; none for the SM's own. */
struct port_ref path_last_link(const struct sweep *sweep, struct port_ref ref);
/* The path for SMPs about a port, which must be reachable. */
void path_to(const struct sweep *sweep, struct port_ref ref, struct directed_path *path);

/*
 * Finds shortest paths afresh, over troubled links only where there is no other way, and marks
 * which switches are reachable. It reads only links and troubles, so nodes may be on loan.
 * `forced`, which may be NULL, receives the nearer end of each troubled link that it had to use.
 */
void paths_rebuild(struct sweep *sweep, port_list *forced);
