/* Discovery's state, and the queues of what it has been asked to read. */
#pragma once

#include "core/sweep/discovery/discovery.h"
#include "core/sweep/retries.h"

/*
 * An epoch begins with each outside cause to read something. A link counts as standing for a
 * request if it was read in that request's epoch, or later.
 */
typedef uint64_t epoch_t;

/* What is read as one: a switch, or one port of an adapter. */
struct device {
    uint8_t wanted[PRIORITY_COUNT]; /* enum read_depth; not READ_NOTHING while it is queued */
    uint8_t depth, priority;        /* of the reading in progress; READ_NOTHING if there is none */
    epoch_t epoch;                  /* likewise */
    epoch_t unchanged_in;           /* the last in which PortStateChange showed no change */
    uint16_t port_reads;            /* those of a switch's external ports that are out */
    uint8_t failures;               /* in a row */
    uint8_t failed_clears;          /* of PortStateChange, likewise */
    uint8_t links_lost;             /* since the topology was last settled */
    uint8_t port_timeouts;          /* in the last reading */
    bool is_read, is_claimed, is_clearing;
    bool may_have_changed; /* some of its links may have been down, and they have yet to be read */
    bool is_sick;          /* it is read only as a retry, which nothing waits for */
    bool is_resting;       /* until its next retry */
};

enum probe_state { PROBE_NONE, PROBE_OUT, PROBE_CLAIMED };

/* A port, as one end of a link. */
struct link_end {
    uint64_t seen_guid; /* what its probe found, until that is a link */
    epoch_t read_in;
    uint8_t seen_port;
    uint8_t probe;              /* enum probe_state */
    uint8_t queued, being_read; /* a bit for each priority */
    uint8_t strikes;            /* probes that settled nothing, in a row */
    uint8_t setbacks;           /* how often it has been set aside */
    uint8_t read_failures;
    bool must_probe : 1, is_unreadable : 1, is_unsettled : 1;
    bool has_bounced : 1, may_have_bounced : 1; /* since it was last examined */
    bool is_read_again : 1;                     /* when the read that is out has ended */
    bool is_fresh : 1; /* a probe has just come in by it, so none need be sent back */
};

struct read_request {
    struct port_ref port;
    epoch_t epoch;
    bool is_link; /* for one port of a switch alone */
};

struct discovery {
    struct subnet *subnet;
    struct port_table devices, link_ends;
    struct client reads[PRIORITY_COUNT], probes[PRIORITY_COUNT];
    struct request_queue {
        VECTOR(struct read_request) requests;
        bool is_waiting, is_busy; /* as for a client, at the last look */
    } queues[PRIORITY_COUNT];
    epoch_t epoch;
    bool may_set, has_new_requests;

    struct changes changes;
    link_change_list link_changes; /* not reported yet */
    port_list cut_off;             /* the ends of lost links, which may be out of reach now */
    int64_t settle_by;             /* or NEVER if both are empty */
    port_list unsettled;           /* ports whose probe made no link */
    id_list unclaimed;
    struct retries device_retries, link_retries;

    unsigned local_attempts;
    int64_t local_probe_at;
};

static inline struct device *device_at(struct discovery *discovery, struct port_ref ref)
{
    return port_table_at(&discovery->devices, discovery->subnet->draft, ref);
}

static inline struct link_end *link_end_at(struct discovery *discovery, struct port_ref ref)
{
    return port_table_at(&discovery->link_ends, discovery->subnet->draft, ref);
}

/* An adapter forwards nothing, so only the SM's own can look behind its port. */
static inline bool can_probe(const struct map *map, struct port_ref ref)
{
    return ref.port && (map_is_switch(map, ref.node) || port_ref_equal(ref, map->local));
}

static inline bool exclusion_is_about_peer(enum exclusion exclusion)
{
    return exclusion >= EXCLUDED_SILENT_PEER && exclusion <= EXCLUDED_TOO_FAR;
}

/* Both ask in the present epoch. */
void request_device(struct discovery *discovery, struct port_ref ref, enum read_depth depth,
                    enum priority priority);
void request_link(struct discovery *discovery, struct port_ref ref, enum priority priority);
/* For a device that has just answered a probe, so that its path needs no check. */
void request_device_at_once(struct discovery *discovery, struct port_ref ref,
                            enum priority priority);
/* As request_link, and probes behind the port whatever its state. */
void request_probe(struct discovery *discovery, struct port_ref ref, enum priority priority);
