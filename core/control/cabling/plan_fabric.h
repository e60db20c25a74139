/* Makes from a cabling plan the fabric that it asks for, to compare with the one that exists. */
#pragma once

#include "core/base/guid_table.h"
#include "core/control/cabling/plan_file.h"
#include "core/fabric/fabric.h"

struct planned_fabric {
    /*
     * A node that exists has its GUID and description here too. One that does not has the plan's
     * name for it, and a GUID that planned_guid_is_invented knows. Cables have no rate.
     */
    struct fabric *fabric;
    struct guid_table *lines; /* the plan's line for each end of a cable, by planned_end_key */
};

/* The top 24 bits of a GUID name its maker, and all ones name none. */
#define INVENTED_GUIDS UINT64_C(0xffffff0000000000)

static inline bool planned_guid_is_invented(uint64_t guid)
{
    return guid >= INVENTED_GUIDS;
}

static inline uint64_t planned_end_key(uint32_t node, unsigned port)
{
    return (uint64_t)node << 8 | port;
}

/* Returns 0 or EINVAL. Destroy the result either way. */
int planned_fabric_make(const struct cabling_plan *plan, const struct fabric *actual,
                        struct planned_fabric *planned, struct error *error);
void planned_fabric_destroy(struct planned_fabric *planned);

/*
 * Takes out of the actual fabric the cables that the plan cannot be expected to list: those of
 * aggregation nodes and, if the plan is partial, all that touch no port of it.
 */
void planned_fabric_narrow(const struct planned_fabric *planned, struct fabric *actual,
                           bool is_partial);
