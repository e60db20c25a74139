#include "core/control/perfmgr/counters.h"

#include "core/base/clock.h"
#include "core/control/health.h"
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
    return find_node_port(map, counters->guid, counters->port);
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

uint64_t errors_faults(const uint64_t *counts)
{
    uint64_t sum = 0;
    for (unsigned counter = 0; counter < ERROR_COUNTER_COUNT; counter++)
        sum += kinds[counter].is_fault ? counts[counter] : 0;
    return sum;
}

uint64_t counters_faults(const struct port_counters *counters)
{
    return errors_faults(counters->totals);
}

uint64_t counters_all_errors(const struct port_counters *counters)
{
    uint64_t sum = 0;
    for (unsigned counter = 0; counter < ERROR_COUNTER_COUNT; counter++)
        sum += counters->totals[counter];
    return sum;
}

uint64_t counters_new_faults(const struct port_counters *counters)
{
    return counters->recent_errors[COUNTER_LINK_DOWNED] && counters->recent_faults < MANY_ERRORS
               ? 0
               : counters->recent_faults;
}

double counters_faults_per_minute(const struct port_counters *counters)
{
    if (!counters->interval)
        return 0;
    return (double)counters->recent_faults * 60 * SECOND / (double)counters->interval;
}

static void note_recent(struct port_counters *counters, const uint64_t *rises)
{
    counters->recent_faults = errors_faults(rises);
    counters->recent_wait = rises[COUNTER_TRANSMIT_WAIT];
    counters->recent_sent = rises[COUNTER_TRANSMIT_WORDS];
    counters->recent_received = rises[COUNTER_RECEIVE_WORDS];
    for (unsigned counter = 0; counter < ERROR_COUNTER_COUNT; counter++)
        counters->recent_errors[counter] = rises[counter];
}

void counters_forget_recent(struct port_counters *counters)
{
    note_recent(counters, (const uint64_t[COUNTER_COUNT]){0});
    counters->knows_traffic = counters->knows_wait = false;
}

uint32_t counters_record(struct port_counters *counters, struct counter_support support,
                         const uint8_t *basic, const uint8_t *extended, int64_t now)
{
    uint64_t rises[COUNTER_COUNT] = {0};
    bool wait_was_full = counters->on_device[COUNTER_TRANSMIT_WAIT] == UINT32_MAX;
    uint32_t nearly_full = 0;
    for (unsigned counter = 0; counter < COUNTER_COUNT; counter++) {
        if (counter == COUNTER_TRANSMIT_WAIT && !support.transmit_wait)
            continue;
        bool is_wide = support.extended && kinds[counter].extended_field;
        uint64_t value = is_wide ? field_get64(extended, kinds[counter].extended_field)
                                 : field_get(basic, kinds[counter].field);
        /* Counters stop when they are full, so a lower value means that someone cleared it. */
        uint64_t before = counters->on_device[counter];
        rises[counter] = value >= before ? value - before : value;
        counters->totals[counter] += rises[counter];
        counters->on_device[counter] = value;
        if (!is_wide && value >= UINT64_C(3) << (kinds[counter].bits - 2))
            nearly_full |= 1U << counter;
    }
    /* What the first reading finds may be years old. */
    if (counters->read_at) {
        counters->interval = now - counters->read_at;
        note_recent(counters, rises);
    }
    if (errors_faults(rises)) {
        counters->faulted_at = now;
        counters->fault_interval = counters->interval ? counters->interval : now;
    }
    counters->knows_wait = support.transmit_wait && !wait_was_full;
    counters->knows_traffic =
        support.extended || (counters->on_device[COUNTER_TRANSMIT_WORDS] < UINT32_MAX &&
                             counters->on_device[COUNTER_RECEIVE_WORDS] < UINT32_MAX);
    counters->read_at = now;
    return nearly_full;
}

void counters_cleared(struct port_counters *counters, uint32_t which)
{
    for (unsigned counter = 0; counter < COUNTER_COUNT; counter++)
        if (which >> counter & 1)
            counters->on_device[counter] = 0;
}
