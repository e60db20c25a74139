/* Directed routes. Each switch remembers only its last link, so the paths form one tree. */
#pragma once

#include "core/sweep/port_table.h"
#include "core/wire/mad.h"

/* All zeros is an empty one. */
struct paths {
    VECTOR(struct last_link {
        struct port_ref near_end;
        bool is_reachable;
        bool is_transit;              /* paths to other switches pass through it */
    }) switches;                      /* by node id */
    struct guid_table *suspect_links; /* by their nearer ends */
    bool is_stale;                    /* paths_rebuild is needed */
};

void paths_destroy(struct paths *paths);

/* For a switch that has just answered a probe through `near_end`, or is the SM's own. */
void paths_add_switch(struct paths *paths, uint32_t id, struct port_ref near_end);
void paths_remove_switch(struct paths *paths, const struct map *map, uint32_t id);
/* Call before a link leaves the map, or after one enters it. */
void paths_note_link(struct paths *paths, const struct map *map, struct port_ref end);
/* SMPs to the switch get no answer, so it is tried by each of its other links in turn. */
void paths_suspect(struct paths *paths, const struct map *map, uint32_t id);

/* The port through which SMPs reach this port's device; none for the SM's own. */
struct port_ref paths_last_link(const struct paths *paths, const struct map *map,
                                struct port_ref ref);
bool paths_reach(const struct paths *paths, const struct map *map, struct port_ref ref);
/* Whether the path to some other switch leads through this one. */
bool paths_pass_through(const struct paths *paths, uint32_t id);
/* The port must be reachable. */
void paths_find(const struct paths *paths, const struct map *map, struct port_ref ref,
                struct directed_path *path);
/* Whether the first `hops` links of a path are still in the map, and end at this node. */
bool path_leads_to(const struct map *map, const struct directed_path *path, unsigned hops,
                   uint32_t id);

struct path_search {
    /* Whether SMPs should not have to pass through this switch. */
    bool (*avoids)(void *context, uint32_t id);
    void *context;
    port_list *forced; /* if not NULL: receives the nearer end of each excluded link that is used */
};

/* Finds shortest paths afresh, over suspect or excluded links only where there is no other way. */
void paths_rebuild(struct paths *paths, const struct map *map, const struct path_search *search);
