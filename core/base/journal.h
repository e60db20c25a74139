/* The most recent things that happened to the subnet, numbered, for programs to follow. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>
#include <time.h>

#include "core/base/guid_table.h"
#include "core/base/log.h"
#include "core/base/random.h"

enum { JOURNAL_CAPACITY = 4096, JOURNAL_TEXT_SIZE = 320 };

/* The history stores these numbers. */
enum place_type { PLACE_UNKNOWN, PLACE_SWITCH, PLACE_HOST, PLACE_ROUTER, PLACE_AGGREGATION };

/* A node or a port, with enough to know it by once it has left the map. All zeros is none. */
struct place {
    uint64_t guid, port_guid; /* of the node, and of the port that holds the LID */
    uint8_t port, port_count;
    uint8_t type; /* enum place_type */
    char name[65];
};

/* For tables of ports. Never 0. */
static inline uint64_t place_key(uint64_t node_guid, unsigned port)
{
    return hash64(hash64(node_guid) + port) | 1;
}

struct journal_entry {
    uint64_t number; /* from 1 */
    struct timespec time;
    enum log_level level;
    const char *kind;      /* a constant such as "link-down" */
    struct place at, peer; /* what it concerns, and the far end of that cable */
    uint16_t trap;         /* the number of the trap that told of it, or 0 */
    bool is_maintenance;
    bool is_alarm; /* maintenance does not excuse it */
    char user[48]; /* who gave an order */
    char text[JOURNAL_TEXT_SIZE];
};

/* Keeps the event, and logs its text at `level`; LEVEL_ERROR makes it a warning. */
void journal_add(enum log_level level, const char *kind, uint64_t guid, uint8_t port,
                 const char *format, ...) __attribute__((format(printf, 5, 6)));
/* The same for an entry with more fields. Its time may be left 0. */
void journal_record(struct journal_entry *entry, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Only logs the text, with the entry's fields. */
void journal_log(const struct journal_entry *entry, const char *text);

/* Copies the oldest entries numbered above `after`, and returns how many. */
size_t journal_read(uint64_t after, struct journal_entry *entries, size_t capacity);
uint64_t journal_last_number(void);

/* Events at these ports, by place_key, are no warnings. Takes a reference, and accepts NULL. */
void journal_set_maintenance(const struct guid_table *ports);

/* One reader may have every entry queued for it, since a large fault overruns the ring. */
struct queued_entry {
    STAILQ_ENTRY(queued_entry) link;
    struct journal_entry entry;
};

STAILQ_HEAD(entry_queue, queued_entry);

void journal_set_queueing(bool is_on);
/* Appends the queue, whose items the caller frees. Returns how many had no room in it. */
size_t journal_take_queue(struct entry_queue *taken);
