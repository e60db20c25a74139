/* A port's counters, kept as totals that outlast the clearing of the narrow ones on the device. */
#pragma once

#include <jansson.h>

#include "core/map/map.h"

/* In the order of their bits in CounterSelect, which CounterSelect2 continues. */
enum counter {
    COUNTER_SYMBOL_ERRORS,
    COUNTER_LINK_RECOVERIES,
    COUNTER_LINK_DOWNED,
    COUNTER_RECEIVE_ERRORS,
    COUNTER_REMOTE_PHYSICAL_ERRORS,
    COUNTER_RELAY_ERRORS,
    COUNTER_TRANSMIT_DISCARDS,
    COUNTER_TRANSMIT_CONSTRAINT_ERRORS,
    COUNTER_RECEIVE_CONSTRAINT_ERRORS,
    COUNTER_LINK_INTEGRITY_ERRORS,
    COUNTER_BUFFER_OVERRUNS,
    COUNTER_VL15_DROPPED,
    COUNTER_TRANSMIT_WORDS, /* of 4 bytes */
    COUNTER_RECEIVE_WORDS,
    COUNTER_TRANSMIT_PACKETS,
    COUNTER_RECEIVE_PACKETS,
    COUNTER_TRANSMIT_WAIT,
    COUNTER_COUNT,
    ERROR_COUNTER_COUNT = COUNTER_TRANSMIT_WORDS,
    BYTES_PER_WORD = 4,
};

/* So many are a problem, whatever else is known of them. */
enum { MANY_ERRORS = 1000 };

/* What a device's ClassPortInfo says that it counts. */
struct counter_support {
    bool extended, transmit_wait;
};

/* All zeros is a port that has not been read. */
struct port_counters {
    uint64_t guid; /* of the node */
    uint8_t port;
    int64_t read_at, interval; /* the interval is 0 until the second reading */
    uint64_t totals[COUNTER_COUNT];
    uint64_t on_device[COUNTER_COUNT];
    int64_t faulted_at, fault_interval; /* of the last reading that found more faults, or 0 */

    /* In that interval. A counter that is full hides how much there was. */
    uint64_t recent_faults, recent_wait, recent_sent, recent_received;
    uint16_t recent_errors[ERROR_COUNTER_COUNT];
    bool knows_traffic, knows_wait;
};

/* Its node is NO_NODE if the map has no such port. */
struct port_ref counters_port(const struct port_counters *counters, const struct map *map);

/* Such as "symbol_errors". */
const char *counter_name(enum counter counter);
/* The totals, by those names. */
json_t *json_counters(const struct port_counters *counters);

/* The sum of the totals that point to a bad cable or port, and not to traffic or to policy. */
uint64_t counters_faults(const struct port_counters *counters);
/* The same for some counts by enum counter. */
uint64_t errors_faults(const uint64_t *counts);
/* The sum of every kind of error. */
uint64_t counters_all_errors(const struct port_counters *counters);
/* The recent faults, but 0 if they are the few that a link counts as it goes down. */
uint64_t counters_new_faults(const struct port_counters *counters);
/* Between the last two readings. */
double counters_faults_per_minute(const struct port_counters *counters);

/*
 * Adds a reading: PortCounters and, if the device has them, PortCountersExtended. Returns the
 * counters that are nearly full and should be cleared, with a bit for each.
 */
uint32_t counters_record(struct port_counters *counters, struct counter_support support,
                         const uint8_t *basic, const uint8_t *extended, int64_t now);
/* For a port that a pass did not reach. */
void counters_forget_recent(struct port_counters *counters);
/* Notes that the device has acknowledged the clearing of those counters. */
void counters_cleared(struct port_counters *counters, uint32_t which);
