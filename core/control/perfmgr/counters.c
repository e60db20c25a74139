#include "core/control/perfmgr/counters.h"

#include "core/base/clock.h"
#include "core/wire/field.h"

static const struct {
    const char *name;
    enum MAD_FIELDS field;
    unsigned bits;
    bool is_fault;
    enum MAD_FIELDS extended_field;
} kinds[COUNTER_COUNT] = {
    {"symbol_errors", IB_PC_ERR_SYM_F, 16, true, IB_NO_FIELD},
    {"link_recoveries", IB_PC_LINK_RECOVERS_F, 8, true, IB_NO_FIELD},
    {"link_downed", IB_PC_LINK_DOWNED_F, 8, true, IB_NO_FIELD},
    {"receive_errors", IB_PC_ERR_RCV_F, 16, true, IB_NO_FIELD},
    {"remote_physical_errors", IB_PC_ERR_PHYSRCV_F, 16, false, IB_NO_FIELD},
    {"relay_errors", IB_PC_ERR_SWITCH_REL_F, 16, false, IB_NO_FIELD},
    {"transmit_discards", IB_PC_XMT_DISCARDS_F, 16, true, IB_NO_FIELD},
    {"transmit_constraint_errors", IB_PC_ERR_XMTCONSTR_F, 8, false, IB_NO_FIELD},
    {"receive_constraint_errors", IB_PC_ERR_RCVCONSTR_F, 8, false, IB_NO_FIELD},
    {"link_integrity_errors", IB_PC_ERR_LOCALINTEG_F, 4, true, IB_NO_FIELD},
    {"buffer_overruns", IB_PC_ERR_EXCESS_OVR_F, 4, true, IB_NO_FIELD},
    {"vl15_dropped", IB_PC_VL15_DROPPED_F, 16, false, IB_NO_FIELD},
    {"transmit_words", IB_PC_XMT_BYTES_F, 32, false, IB_PC_EXT_XMT_BYTES_F},
    {"receive_words", IB_PC_RCV_BYTES_F, 32, false, IB_PC_EXT_RCV_BYTES_F},
    {"transmit_packets", IB_PC_XMT_PKTS_F, 32, false, IB_PC_EXT_XMT_PKTS_F},
    {"receive_packets", IB_PC_RCV_PKTS_F, 32, false, IB_PC_EXT_RCV_PKTS_F},
    {"transmit_wait", IB_PC_XMT_WAIT_F, 32, false, IB_NO_FIELD},
};

struct port_ref counters_port(const struct port_counters *counters, const struct map *map)
{
    const struct node *node = map_find_node(map, counters->guid);
    return port_ref(node && counters->port <= node->port_count ? node->id : NO_NODE,
                    counters->port);
}

const char *counter_name(enum counter counter)
{
    return kinds[counter].name;
}

json_t *json_counters(const struct port_counters *counters)
{
    json_t *totals = json_object();
    for (unsigned counter = 0; counter < COUNTER_COUNT; counter++)
        json_object_set_new(totals, kinds[counter].name,
                            json_integer(counters->totals[counter] & INT64_MAX));
    return totals;
}

uint64_t counters_faults(const struct port_counters *counters)
{
    uint64_t sum = 0;
    for (unsigned counter = 0; counter < COUNTER_COUNT; counter++)
        sum += kinds[counter].is_fault ? counters->totals[counter] : 0;
    return sum;
}

uint64_t counters_all_errors(const struct port_counters *counters)
{
    uint64_t sum = 0;
    for (unsigned counter = 0; counter < ERROR_COUNTER_COUNT; counter++)
        sum += counters->totals[counter];
    return sum;
}

double counters_faults_per_minute(const struct port_counters *counters)
{
    if (!counters->interval)
        return 0;
    return (double)counters->recent_faults * 60 * SECOND / (double)counters->interval;
}

uint32_t counters_record(struct port_counters *counters, struct counter_support support,
                         const uint8_t *basic, const uint8_t *extended, int64_t now)
{
    uint64_t faults = counters_faults(counters), wait = counters->totals[COUNTER_TRANSMIT_WAIT];
    uint32_t nearly_full = 0;
    for (unsigned counter = 0; counter < COUNTER_COUNT; counter++) {
        if (counter == COUNTER_TRANSMIT_WAIT && !support.transmit_wait)
            continue;
        bool is_wide = support.extended && kinds[counter].extended_field;
        uint64_t value = is_wide ? field_get64(extended, kinds[counter].extended_field)
                                 : field_get(basic, kinds[counter].field);
        /* Counters stop when they are full, so a lower value means that someone cleared it. */
        uint64_t before = counters->on_device[counter];
        counters->totals[counter] += value >= before ? value - before : value;
        counters->on_device[counter] = value;
        if (!is_wide && value >= UINT64_C(3) << (kinds[counter].bits - 2))
            nearly_full |= 1U << counter;
    }
    /* What the first reading finds may be years old. */
    if (counters->read_at) {
        counters->interval = now - counters->read_at;
        counters->recent_faults = counters_faults(counters) - faults;
        counters->recent_wait = counters->totals[COUNTER_TRANSMIT_WAIT] - wait;
    }
    counters->read_at = now;
    return nearly_full;
}

void counters_cleared(struct port_counters *counters, uint32_t which)
{
    for (unsigned counter = 0; counter < COUNTER_COUNT; counter++)
        if (which >> counter & 1)
            counters->on_device[counter] = 0;
}
