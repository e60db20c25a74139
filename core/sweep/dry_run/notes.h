/* What a dry run has noted. */
#pragma once

#include "core/base/vector.h"
#include "core/map/map.h"

enum topic { PORT_FIELD, XDR, SWITCH_FIELD, PKEY, COUNTED };

enum counted {
    LFT_ENTRIES,
    MFT_BLOCKS,
    SL2VL_ROWS,
    ARBITRATION_BLOCKS,
    OTHER_SETS,
    CONGESTION,
    ADAPTIVE
};

struct note {
    struct port_ref port;
    uint16_t topic, detail; /* a field, a P_Key index or an enum counted */
    uint64_t shown, wanted;
    uint16_t vport; /* the index of a virtual port of `port`, or 0 */
};

struct old_table {
    bool is_replaced;   /* if not, the map's table is the one that the switch holds */
    const uint8_t *lft; /* shared, or NULL */
};

struct dry_run {
    struct guid_table *indices; /* by subject */
    VECTOR(struct note) notes;  /* at the end, those of one port or virtual port are together */
    struct guid_table *reregistering;
    VECTOR(struct old_table) old_tables; /* by node id */
    unsigned rewritten_tables;
};
