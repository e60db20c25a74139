/* An entry of the history: one event, or all the events that one cause led to. */
#pragma once

#include "core/base/journal.h"
#include "core/base/shared.h"
#include "core/base/vector.h"

/* The history stores these numbers. */
enum detail_role { DETAIL_NODE, DETAIL_LINK, DETAIL_EVENT, DETAIL_ROLES };

/* A node that left or joined, a link that changed, or an event. Times are as in times.h. */
struct detail {
    enum detail_role role;
    unsigned count; /* of the times that it happened */
    int64_t time;   /* of the first */
    struct place at, peer;
    char *text; /* of an event; NULL if it is the entry's own */
};

/* A shared block. */
struct entry {
    int64_t time, ended; /* no two entries have the same time */
    uint64_t number;     /* that of its last event in the journal */
    uint64_t guid;
    uint8_t port;
    bool is_warning, is_maintenance;
    unsigned counts[DETAIL_ROLES]; /* of all its details, also those that are left out here */
    char kind[32], user[48], text[JOURNAL_TEXT_SIZE];
    VECTOR(struct detail) details;
};

typedef VECTOR(const struct entry *) entry_list;

struct entry *entry_new(void);
void entries_free(entry_list *entries);
/* Sorts by time, and keeps the last `count`. */
void entries_keep_last(entry_list *entries, size_t count);

void entries_drop_first(entry_list *entries, size_t count);

struct time_range {
    int64_t first, last;
};

/* From the start of the first to the end of the last. With no entries, it holds no time. */
struct time_range entries_range(const entry_list *entries);

/* Stands for a host in the history, also after an adapter has been replaced. 0 for no host. */
uint64_t host_key(const char *description);
uint64_t place_host_key(const struct place *place);
uint64_t detail_host_key(const struct detail *detail);

/* A node and one of its ports, or 0 for all; or with `is_host`, a host_key. */
struct subject {
    uint64_t key;
    uint8_t port;
    bool is_host;
};

/* With no kinds or no subjects, any will do. */
struct entry_filter {
    int64_t since, until;
    size_t last, most_details;
    VECTOR(const char *) kinds;
    VECTOR(struct subject) subjects;
    struct guid_table *subject_keys;
};

void filter_add_subject(struct entry_filter *filter, struct subject subject);
void filter_destroy(struct entry_filter *filter);
bool filter_allows_kind(const struct entry_filter *filter, const char *kind);
/* Whether either end is one of the subjects. */
bool filter_allows_places(const struct entry_filter *filter, const struct place *at,
                          const struct place *peer);
/* A copy with the details that the filter asks for, or NULL if it asks for none of the entry. */
const struct entry *filter_apply(const struct entry_filter *filter, const struct entry *entry);
