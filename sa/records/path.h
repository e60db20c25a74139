/* PathRecord's wire form and its builder, which MultiPathRecord shares. */
#pragma once

#include "sa/path.h"
#include "sa/records/records.h"

enum {
    PATH_SERVICE_ID = 0,
    PATH_DGID = 8,
    PATH_SGID = 24,
    PATH_DLID = 40,
    PATH_SLID = 42,
    PATH_FLOW_AND_HOPS = 44,
    PATH_TRAFFIC_CLASS = 48,
    PATH_REVERSIBLE_AND_COUNT = 49,
    PATH_PKEY = 50,
    PATH_CLASS_AND_SL = 52,
    PATH_MTU = 54,
    PATH_RATE = 55,
    PATH_LIFE = 56,
    PATH_PREFERENCE = 57,
    PATH_SIZE = 64,
    PATH_REVERSIBLE = 0x80,
};

enum {
    PATH_BY_SERVICE_ID = BIT(0) | BIT(1),
    PATH_BY_DGID = BIT(2),
    PATH_BY_SGID = BIT(3),
    PATH_BY_DLID = BIT(4),
    PATH_BY_SLID = BIT(5),
    PATH_BY_RAW = BIT(6),
    PATH_BY_FLOW_LABEL = BIT(8),
    PATH_BY_HOP_LIMIT = BIT(9),
    PATH_BY_TRAFFIC_CLASS = BIT(10),
    PATH_BY_REVERSIBLE = BIT(11),
    PATH_BY_COUNT = BIT(12),
    PATH_BY_PKEY = BIT(13),
    PATH_BY_QOS_CLASS = BIT(14),
    PATH_BY_SL = BIT(15),
    PATH_BY_MTU_SELECTOR = BIT(16),
    PATH_BY_MTU = BIT(17),
    PATH_BY_RATE_SELECTOR = BIT(18),
    PATH_BY_RATE = BIT(19),
    PATH_BY_LIFE_SELECTOR = BIT(20),
    PATH_BY_LIFE = BIT(21),
};

/* A request for paths, apart from their ends. */
struct path_order {
    struct path_query query;
    unsigned limit;            /* on the paths between two ports */
    uint8_t echoed[PATH_SIZE]; /* the fields that each answer takes from the request */
};

struct path_end {
    struct endpoint endpoint; /* none if the request names one that does not exist */
    uint64_t prefix, guid;
    unsigned first_lid, lid_count;
    bool is_router; /* it stands for a GID in another subnet */
};

/* Reads a PathRecord under its component mask. */
enum sa_status path_order_read(const uint8_t *record, uint64_t mask, struct path_order *order);
/* The end that a GID names: a port of this subnet, or for a destination the router to another. */
struct path_end path_end_by_gid(const struct request *request, const uint8_t *gid,
                                bool is_destination);
/* Adds the best paths between two ends that the requester may see, up to the order's limit. */
void path_add_between(struct request *request, struct path_order *order,
                      const struct path_end *source, const struct path_end *destination);
