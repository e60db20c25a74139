/* The one path walk, behind PathRecord, MultiPathRecord and sa_explain_path. */
#pragma once

#include "core/policy/policy.h"
#include "sa/inspect.h"
#include "sa/selector.h"

/* What is asked of a path. */
struct path_query {
    struct qos_query qos;          /* the ends, and the inputs to the QoS policy, P_Key included */
    const struct endpoint *viewer; /* NULL, or a third one whose partitions the path must keep to */
    bool has_sl, must_reverse;
    uint8_t sl;
    uint8_t mtu, rate, life; /* constraints */
};

enum sl_source { SL_BY_DEFAULT, SL_BY_PARTITION, SL_BY_REQUEST, SL_BY_QOS, SL_BY_ROUTING };

struct path {
    uint16_t pkey;
    uint8_t mtu, rate, life, sl;
    bool reversible;
    enum sl_source sl_source;
    const char *qos_rule;
};

/*
 * Follows the programmed tables between a LID of each end, and applies the policy and the query.
 * Returns NULL, or why there is no such path. `trace`, if any, receives the hops.
 */
const char *path_find(const struct map *map, const struct path_query *query, unsigned source_lid,
                      unsigned destination_lid, struct path *path, struct sa_path *trace);
