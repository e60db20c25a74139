/*
 * Discovery reads the devices that it is asked to, and whatever new ones they lead to. A first
 * sweep, a light sweep and the answer to a trap differ only in what is asked, and how urgently.
 * It edits the nodes and links of the draft, and returns what changed.
 *
 * A device is read only after each link on its directed path has been seen to stand. So a cut cable
 * is found from its near end, and no SMP is sent into it to time out. A device leaves the map only
 * when its links are seen to be down. Silence is never taken for absence.
 */
#pragma once

#include "core/sweep/subnet.h"

/* How much to read. Each depth includes the ones before it. */
enum read_depth {
    READ_NOTHING,
    READ_IF_CHANGED,  /* a switch's ports only if it shows PortStateChange */
    READ_BEYOND_INIT, /* every port that was not in Init */
    READ_PORTS,
    READ_ALL, /* the description too, and what is behind each port */
};

struct link_change {
    struct port_ref a, b;
    bool came_up;
};

typedef VECTOR(struct link_change) link_change_list;

/* Any of the ports may have left the map again. */
struct changes {
    port_list read;  /* to be compared with what they should be */
    port_list reset; /* new, or their link may have been down: whatever was begun there is void */
    port_list new_links;     /* between switches, by one end */
    id_list reset_switches;  /* they have lost their tables */
    link_change_list flaps;  /* links between switches that went down, while both switches stay */
    bool has_lost;           /* a link or an endport, and all that follows from that is known */
    bool has_moved_endports; /* some port with a LID hangs off another switch port now */
    bool has_recovered;      /* a device that could not be sent to can be again */
};

void changes_free(struct changes *changes);

struct discovery *discovery_new(struct subnet *subnet);
void discovery_free(struct discovery *discovery);
/* For a draft that came from elsewhere: takes its nodes as read. */
void discovery_trust_draft(struct discovery *discovery);

/* On a switch, any port stands for the whole of it. */
void discovery_read(struct discovery *discovery, struct port_ref ref, enum read_depth depth,
                    enum priority priority);
/* Every switch, and the SM's own port. */
void discovery_read_all(struct discovery *discovery, enum read_depth depth, enum priority priority);
/* One port alone, and what is behind it if its link is not Active or not in the map. */
void discovery_read_link(struct discovery *discovery, struct port_ref ref, enum priority priority);
/* A device that sends traps is alive, so its next retry need not wait. */
void discovery_note_trap(struct discovery *discovery, struct port_ref ref);

/*
 * PortStateChange is left set on a new switch, since that may be how another master learns of us.
 * Left set for good, it would hide later changes. This clears it on the switches found so far, now
 * and from now on. Only a master that may write may call it.
 */
void discovery_claim_switches(struct discovery *discovery);
/* While this is false, no PortStateChange is cleared. */
void discovery_allow_sets(struct discovery *discovery, bool is_allowed);

/* Does what can be done now, and returns when to call again at the latest. */
int64_t discovery_advance(struct discovery *discovery);
/* Whether something has been asked for since the last advance. */
bool discovery_has_new_requests(const struct discovery *discovery);
/* What has changed since the last call, for the caller to free. */
struct changes discovery_take_changes(struct discovery *discovery);

/* Nothing this urgent is left to do, except with devices that are late or sick. */
bool discovery_is_quiet(struct discovery *discovery, enum priority priority);
/* The same, but late devices count until they have answered or been found sick. */
bool discovery_is_done(struct discovery *discovery, enum priority priority);
/* Whether the draft is known to be right about a port. If not, a change will tell when it is. */
bool discovery_is_sure(struct discovery *discovery, struct port_ref ref);

enum local_port {
    LOCAL_UNKNOWN,
    LOCAL_UP,
    LOCAL_DOWN,
    LOCAL_SILENT,
};

enum local_port discovery_local_port(struct discovery *discovery);
