#include "core/control/history/entry.h"

#include <string.h>
#include <sys/param.h>

#include "core/control/host_index.h"

static void release(void *block)
{
    struct entry *entry = block;
    VECTOR_FOR_EACH(detail, &entry->details)
        free(detail->text);
    VECTOR_FREE(&entry->details);
}

struct entry *entry_new(void)
{
    return shared_new(sizeof(struct entry), release);
}

void entries_free(entry_list *entries)
{
    VECTOR_FOR_EACH(entry, entries)
        shared_unref(*entry);
    VECTOR_FREE(entries);
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE((*(const struct entry *const *)a)->time,
                   (*(const struct entry *const *)b)->time);
}

void entries_keep_last(entry_list *entries, size_t count)
{
    VECTOR_SORT(entries, compare_times);
    entries_drop_first(entries, entries->count > count ? entries->count - count : 0);
}

struct time_range entries_range(const entry_list *entries)
{
    struct time_range range = {INT64_MAX, 0};
    VECTOR_FOR_EACH(entry, entries)
        range =
            (struct time_range){MIN(range.first, (*entry)->time), MAX(range.last, (*entry)->ended)};
    return range;
}

void entries_drop_first(entry_list *entries, size_t count)
{
    for (size_t i = 0; i < entries->count; i++)
        if (i < count)
            shared_unref(entries->items[i]);
        else
            entries->items[i - count] = entries->items[i];
    entries->count -= count;
}

uint64_t host_key(const char *description)
{
    return description_names_host(description) ? host_short_name_hash(description) : 0;
}

uint64_t place_host_key(const struct place *place)
{
    return place->type == PLACE_HOST ? host_key(place->name) : 0;
}

uint64_t detail_host_key(const struct detail *detail)
{
    return place_host_key(detail->at.type == PLACE_HOST ? &detail->at : &detail->peer);
}

void filter_add_subject(struct entry_filter *filter, struct subject subject)
{
    uint64_t key = place_key(subject.key, subject.port);
    if (!guid_table_find(filter->subject_keys, key, NULL))
        VECTOR_PUSH(&filter->subjects, subject);
    guid_table_put(&filter->subject_keys, key, 0);
}

void filter_destroy(struct entry_filter *filter)
{
    VECTOR_FREE(&filter->kinds);
    VECTOR_FREE(&filter->subjects);
    shared_unref(filter->subject_keys);
}

bool filter_allows_kind(const struct entry_filter *filter, const char *kind)
{
    VECTOR_FOR_EACH(wanted, &filter->kinds)
        if (strcmp(*wanted, kind) == 0)
            return true;
    return !filter->kinds.count;
}

static bool has_subject(const struct entry_filter *filter, uint64_t key, unsigned port)
{
    return key && guid_table_find(filter->subject_keys, place_key(key, port), NULL);
}

static bool allows_place(const struct entry_filter *filter, const struct place *place)
{
    return has_subject(filter, place->guid, 0) || has_subject(filter, place->guid, place->port) ||
           has_subject(filter, place_host_key(place), 0);
}

bool filter_allows_places(const struct entry_filter *filter, const struct place *at,
                          const struct place *peer)
{
    return !filter->subjects.count || allows_place(filter, at) || allows_place(filter, peer);
}

const struct entry *filter_apply(const struct entry_filter *filter, const struct entry *entry)
{
    if (entry->time < filter->since || entry->time > filter->until ||
        !filter_allows_kind(filter, entry->kind))
        return NULL;
    struct entry *copy = entry_new();
    *copy = *entry;
    memset(&copy->details, 0, sizeof copy->details);
    bool fits = !filter->subjects.count;
    VECTOR_FOR_EACH(detail, &entry->details) {
        if (!filter_allows_places(filter, &detail->at, &detail->peer))
            continue;
        fits = true;
        if (copy->details.count == filter->most_details)
            break;
        struct detail own = *detail;
        own.text = own.text ? xstrdup(own.text) : NULL;
        VECTOR_PUSH(&copy->details, own);
    }
    if (fits)
        return copy;
    shared_unref(copy);
    return NULL;
}
