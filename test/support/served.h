/* An SA over a routed map, with a transport that keeps what it sends. Failures fail the test. */
#pragma once

#include "core/map/draft.h"
#include "sa/dispatch.h"
#include "sa/inspect.h"
#include "sa/records/path.h"

/* A secret, and so trusted, key is in force only where the flags give TRUSTING. */
#define TRUSTING "--sa_key", "0x5ec2e7"
enum {
    SA_KEY = 1,
    SECRET_SA_KEY = 0x5ec2e7,
    NO_ANSWER = -1,
    TEST_GUID_CAPACITY = 20,
    TEST_MLID_CAPACITY = 16000
};

struct served {
    struct transport transport;
    struct pipeline *pipeline; /* not started: requests are handled on the caller's thread */
    struct published_map maps;
    struct sa *sa;
    const struct map *map; /* the published one */
    atomic_uint wakes;

    /* What the next requests carry. */
    uint64_t key;
    uint32_t modifier, qp;

    /* The last answer. */
    struct umad_sa_packet *answer;
    size_t length, count;
    struct mad_address answered_to;
    VECTOR(struct mad) reports;

    /* If set, it takes all that is sent instead. */
    void (*divert)(struct served *served, const struct mad_address *to, const void *message,
                   size_t length);
};

/*
 * `partitions` is the text of a partition file and `flags` ends in NULL; either may be NULL.
 * The SM is on host 0.
 */
struct served *served_new(const char *shape, const char *partitions, const char *const *flags);
void served_free(struct served *served);

/* Gives a draft a new policy, and its ports the keys that follow from it. */
void served_apply_policy(struct map *draft, const char *partitions, const char *const *flags);
/* Takes over the draft. */
void served_publish(struct served *served, struct map *draft);

/* Hosts are numbered in the order of their nodes. */
struct port_ref served_host(const struct served *served, unsigned number);
const struct port *served_port(const struct served *served, unsigned host);
void served_gid(const struct served *served, unsigned host, uint8_t *gid);

struct mad served_request(const struct served *served, unsigned host, uint8_t method,
                          uint16_t attribute, uint64_t mask, const void *record, size_t size);
/* These return the answer's status, or NO_ANSWER. */
int served_handle(struct served *served, const struct mad *mad);
int served_ask(struct served *served, unsigned host, uint8_t method, uint16_t attribute,
               uint64_t mask, const void *record, size_t size);
/* How many records a GetTable gives. */
size_t served_count(struct served *served, unsigned host, uint16_t attribute, uint64_t mask,
                    const void *record, size_t size);
/* One record of the last answer. */
uint8_t *served_record(const struct served *served, size_t index);

/* The masks with which Linux joins the broadcast group, creates a group, and leaves one. */
enum { JOIN_MASK = 0x10083, CREATE_MASK = 0x130c7, IPOIB_MASK = 0x173f7, LEAVE_MASK = 0x10003 };

/* A host's record for a group of the default partition; group 0 is its broadcast group. */
struct umad_sa_mcmember_record served_member(const struct served *served, unsigned host,
                                             unsigned group, uint8_t join_state);
int served_join(struct served *served, unsigned host, unsigned group, uint8_t join_state);
int served_leave(struct served *served, unsigned host, unsigned group, uint8_t join_state);
/* To one generic trap from any issuer, or with `subscribe` false no longer. */
void served_inform_info(uint8_t *inform, uint16_t trap, bool subscribe);
int served_subscribe(struct served *served, unsigned host, uint16_t trap, bool subscribe);
/* Registers a service of the default partition, named after its ID. */
int served_register(struct served *served, unsigned host, uint64_t id, uint32_t lease);
/* Sets or deletes one entry of the host's GUID table. */
int served_alias(struct served *served, unsigned host, uint8_t method, unsigned index,
                 uint64_t guid);

/* Lets the reporter send all that it can into `reports`, and acknowledges each Report. */
void served_take_reports(struct served *served);

struct sa_counters served_counters(const struct served *served);
