/*
 * The tables of weft-counters.db. Each rise of an error counter is a row. Traffic is a row for each
 * switch and reading, and after half a day for each switch and hour.
 */
#pragma once

#include "core/control/history/database.h"
#include "core/control/perfmgr/loads.h"

extern const char counter_schema[];

struct error_rise {
    uint64_t guid;
    uint8_t port, counter;
    uint32_t added;
};

/* What a switch port sent and how long it waited, and the same for the far end. */
struct stored_link {
    uint16_t sent, wait, peer_sent, peer_wait;
};

struct switch_traffic {
    uint64_t guid;
    size_t first_link, port_count;
};

/* One pass of the performance manager. A shared block. */
struct reading {
    int64_t time, span; /* as in times.h. The span ends at the time, and is 0 at a first reading */
    VECTOR(struct error_rise) rises;
    VECTOR(struct switch_traffic) switches;
    VECTOR(struct stored_link) links;
};

struct reading *reading_new(int64_t time, int64_t span);
void reading_add_traffic(struct reading *reading, const struct map *map, const struct loads *loads);

void counters_store(struct transaction *transaction, const struct reading *reading);
/* Makes hours of the readings that are old enough. */
void counters_condense(struct transaction *transaction, int64_t now);
void counters_trim(struct transaction *transaction, int64_t before, int64_t size_limit);

/* When the first reading began; 0 if there is none. */
int64_t counters_oldest(struct transaction *transaction);

struct port_errors {
    uint64_t guid;
    uint8_t port;
    uint64_t counts[ERROR_COUNTER_COUNT];
};

typedef VECTOR(struct port_errors) port_errors_list;

/* Appends the ports that counted errors in that time: those of these nodes, or with NULL all. */
void counters_sum_errors(struct transaction *transaction, const uint64_t *guids, size_t count,
                         int64_t since, int64_t until, port_errors_list *ports);

struct period {
    uint64_t errors[ERROR_COUNTER_COUNT];
    struct load load;             /* the mean */
    double words_span, wait_span; /* for how long each figure was known */
};

/* Period N begins at origin + N * step. */
struct timeline {
    int64_t since, until, origin, step;
    struct period *periods;
};

/* Adds what a port counted. Its traffic is known only if one end of its cable is a switch's. */
void counters_trace(struct transaction *transaction, const struct map *map, struct port_ref port,
                    const struct timeline *timeline);
/* Fills in the reading that covers `time`, and gives when it ended and its span. False for none. */
bool counters_find_loads(struct transaction *transaction, const struct map *map, int64_t *time,
                         int64_t *span, struct loads *loads);
