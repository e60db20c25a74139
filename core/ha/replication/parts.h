/* The parts of a master's state. Each travels by itself, so that no order waits behind a map. */
#pragma once

#include "core/ha/replication/frame.h"
#include "core/policy/policy.h"

enum part {
    PART_ORDERS,     /* struct order_book */
    PART_SUMMARY,    /* struct summary */
    PART_REGISTRIES, /* struct snapshot */
    PART_MAP,        /* struct map */
    PART_COUNT
};

const char *part_name(enum part part);

/* A part as one frame left it. All zeros is none. */
struct part_version {
    uint64_t sequence;
    const void *content, *plain; /* shared blocks */
};

void part_version_clear(struct part_version *version);

/* The frame that leads from `base` to `next`, whose sequence and content the caller has set. */
byte_list part_encode(enum part part, const struct part_version *base, struct part_version *next);

struct decoding {
    enum part part;
    const struct part_version *base;
    uint64_t sequence;
    const struct policy *policy;
    size_t budget; /* of memory; 0 allows for the largest subnet */
};

/* Fills in `next` and returns 0; or returns an errno, and a phrase that begins with "it". */
int part_decode(const struct decoding *decoding, const uint8_t *frame, size_t size,
                struct part_version *next, struct error *error);
