/*
 * Links that work and are kept out of the routes all the same: flapping ones until they have been
 * stable, and what the administrator has drained. Waits double with each relapse. Ports are
 * remembered by GUID, so a hold outlasts its node's absence.
 */
#pragma once

#include "core/sweep/subnet.h"

/* Port 0 stands for the whole switch. */
struct drained_port {
    uint64_t guid;
    uint8_t port;
};

struct link_hold {
    uint64_t guid;
    uint8_t port;
    unsigned flaps;
    int64_t remaining; /* 0 if the link is only being watched */
};

typedef VECTOR(struct link_hold) link_hold_list;

struct holds *holds_new(struct subnet *subnet);
void holds_free(struct holds *holds);

void holds_note_flap(struct holds *holds, struct port_ref a, struct port_ref b);
/* Holds out the link of a port that reports errors without pause. */
void holds_note_errors(struct holds *holds, struct port_ref ref);
/* Replaces all the drains. */
void holds_set_drains(struct holds *holds, const struct drained_port *drains, size_t count);

/* The holds on flapping links, for the caller to free, and the way to give them to another SM. */
link_hold_list holds_list(const struct holds *holds);
void holds_restore(struct holds *holds, const struct link_hold *list, size_t count);

/*
 * Marks the held links in the draft, except those that are the only way to a switch, and appends
 * the ports whose exclusion changed. It costs nothing unless a hold or the topology has changed.
 */
void holds_apply(struct holds *holds, bool topology_has_changed, port_list *changed);
/* When a hold ends. */
int64_t holds_next_due(const struct holds *holds);
