/*
 * One request in hand, with the matcher and the reply builder that every record uses.
 *
 * A record type lists the widths of its fields in component-mask order. From those the request's
 * mask becomes a mask of bytes, once, and a candidate matches if it equals the request under it.
 * A record's own code only builds candidates, and judges the components that need more than that.
 */
#pragma once

#include "sa/access.h"
#include "sa/state.h"
#include "sa/wire.h"

enum { MAX_COMPONENTS = 64, MAX_RECORD_WORDS = SERVICE_SIZE / 8 };

struct request;

/* Adds the answer's records. For Get and GetTable the caller judges how many there are. */
typedef enum sa_status request_handler(struct request *request);
/* Offers the records that appear under the LID of one endport. */
typedef void endport_visitor(struct request *request, const struct node *node, unsigned number);

struct record_type {
    const char *name;
    uint16_t attribute;
    uint16_t size;
    uint16_t answer_size;            /* 0 unless it is answered with records of another type */
    uint16_t widths[MAX_COMPONENTS]; /* in bits */
    uint64_t unmatched;              /* components that are reserved, or that the handler judges */
    bool single;                     /* it has no GetTable */
    request_handler *query, *set, *remove, *get_multi;
    endport_visitor *each_endport; /* in place of a query that would only call visit_endports */
    /* If an endport may have many records: how many. A whole table is then measured first. */
    size_t (*count_records)(const struct node *node, unsigned number);
};

struct request {
    struct sa *sa;
    const struct record_type *type;
    const struct mad *mad;
    /*
     * A quick request reads it in an RCU section, since a reference count is a place where all
     * workers would write. One that pauses takes a reference.
     */
    const struct map *map;
    bool holds_map;
    const struct options *options;
    struct endpoint requester;
    bool gave_key;      /* the SA key, which shows more of its own partitions */
    bool trusted;       /* and that key is a secret */
    bool awaits_policy; /* as it was before the map was taken */
    uint8_t method;
    uint64_t mask;
    const uint8_t *record;
    uint64_t compared[MAX_RECORD_WORDS];
    size_t compared_size; /* in bytes: nothing after these is compared */

    void *scratch; /* for the handler, which passes it to its visitor */

    size_t stride, count, capacity;
    uint8_t *answer; /* the header and the records: `packet` until they outgrow it */
    bool too_large;
    bool abandoned;        /* nothing is sent: it will be handled again, or the SM is stopping */
    size_t work, pause_at; /* in candidates looked at */
    enum effort effort;
    struct umad_sa_packet packet;
};

/* Whether the request gives every one of these components. */
static inline bool request_has(const struct request *request, uint64_t components)
{
    return (request->mask & components) == components;
}

static inline bool request_sees(const struct request *request, const struct endpoint *endpoint)
{
    return endpoint->guid && endpoints_see_each_other(&request->requester, endpoint);
}

static inline bool request_sees_port(const struct request *request, struct port_ref endport)
{
    struct endpoint endpoint = endpoint_at(request->map, endport);
    return request_sees(request, &endpoint);
}

/* Whether a LID has an owner that the requester may not see. */
static inline bool request_is_denied_lid(const struct request *request, unsigned lid)
{
    struct endpoint owner = map_find_lid_owner(request->map, lid);
    return owner.guid && !request_sees(request, &owner);
}

static inline bool request_sees_partition(const struct request *request, uint16_t pkey)
{
    return endpoint_partition_key(&request->requester, pkey);
}

/* Whether it may change what this endpoint has registered. */
static inline bool request_speaks_for(const struct request *request,
                                      const struct endpoint *endpoint)
{
    return request->trusted || request->requester.holder == endpoint->holder;
}

/* Most requests name their sender, which needs no look-up. */
static inline struct endpoint request_find_endpoint(const struct request *request, uint64_t guid)
{
    return guid == request->requester.guid ? request->requester
                                           : sa_find_endpoint(request->sa, request->map, guid);
}

/*
 * Ask under a registry's lock before adding for a port of the request's map. That may be older than
 * the map that lost the port, and what was added then would never be dropped.
 */
static inline bool request_port_is_current(const struct request *request, uint64_t guid)
{
    const struct map *map = map_current(request->sa->maps);
    return request->sa->serving && map &&
           (map == request->map || map_find_endpoint(map, guid).guid);
}

/* For a request that is about to fail. True if it gets no answer now, and will be handled again. */
bool request_hold_if_early(struct request *request);

/* The matcher. */

void match_prepare(struct request *request);
bool match_record(const struct request *request, const void *record);

/* The numbers from `first` up to but not including `end`. */
struct span {
    unsigned first, end;
};

/* What a component that gives `value` leaves of the numbers below `end`. */
struct span match_span(const struct request *request, uint64_t component, unsigned value,
                       unsigned end);

/* The reply builder. */

void answer_begin(struct request *request);
/* Room for one more record, zeroed. */
uint8_t *answer_add(struct request *request);
/* Adds a copy of the record if it matches, and returns the copy; else NULL. */
uint8_t *answer_offer(struct request *request, const void *record);
/* Announces that this many candidates will be looked at, which may abandon the answer for now. */
void answer_expect(struct request *request, size_t work);
/* The same for records that will all be added, so that a large answer is built and copied once. */
void answer_reserve(struct request *request, size_t count);
/* Counts one candidate that was looked at, with the same effect. */
void answer_count_work(struct request *request);
/* False once more records would change nothing. */
bool answer_wants_more(const struct request *request);
/* The same for a long loop outside any RCU section, where it also lets other requests through. */
bool answer_continues(struct request *request);
/* Sends the records, or the error that the status or their number calls for. */
void answer_send(struct request *request, enum sa_status status);

/* Candidates. */

/* The first component of most records is the LID in their first two bytes. */
enum { BY_LID = 1 };

/* Whether the endport exists, has a LID, is the one asked for if any is, and may be seen. */
bool request_selects(const struct request *request, struct port_ref ref);
/* Visits an endport if the request selects it. */
void visit_endport(struct request *request, struct port_ref ref, endport_visitor *visit);
/* Does so for the owner of the request's LID, or else for every endport in LID order. */
enum sa_status visit_endports(struct request *request, endport_visitor *visit);
/* The ports that an endport speaks for: all those of a switch, or else itself. */
struct span endport_span(const struct node *node, unsigned number);
/*
 * Those of them that a component leaves. With the LID of an adapter, port 0 means the port itself.
 */
struct span match_ports(const struct request *request, uint64_t component, unsigned value,
                        const struct node *node, unsigned endport);
