/*
 * Links that change in the same direction belong together if they meet at a node or a host and
 * follow each other closely. If that still leaves many entries of a kind, as when the power fails,
 * they become one.
 */
#include "core/control/history/incidents.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/disjoint.h"
#include "core/base/text.h"
#include "core/control/history/wording.h"
#include "core/control/times.h"

enum { MOST_OF_A_KIND = 8, REPEATS_TO_FOLD = 3 };

/* A switch that stays has many links, which fail for reasons of their own. */
#define REACH_OF_A_BYSTANDER WALL_SECOND
#define REACH_OF_A_CAUSE (10 * WALL_SECOND)

enum course { COURSE_OTHER, COURSE_DOWN, COURSE_UP, COURSE_REPAIR, COURSE_ORDER };

struct grouping {
    const timed_event_list *events;
    const struct guid_table *switches;
    struct guid_table *left; /* when each node that did so first left */
    uint8_t *courses;
    uint32_t *leaders;
    bool *has_switch; /* by leader: a switch came or went */
};

static const struct journal_entry *event_at(const struct grouping *grouping, size_t index)
{
    return &grouping->events->items[index].item->entry;
}

static enum course course_of(const struct journal_entry *event)
{
    static const struct {
        const char *kind;
        enum course course;
    } courses[] = {{"link-up", COURSE_UP},        {"link-down", COURSE_DOWN},
                   {"link-cut-off", COURSE_DOWN}, {"node-gone", COURSE_DOWN},
                   {"reconciled", COURSE_REPAIR}, {"order", COURSE_ORDER}};
    for (size_t i = 0; i < ARRAY_SIZE(courses); i++)
        if (strcmp(event->kind, courses[i].kind) == 0)
            return courses[i].course;
    return COURSE_OTHER;
}

static bool is_of_links(enum course course)
{
    return course == COURSE_DOWN || course == COURSE_UP;
}

/* Whether the node itself came or went, and not just one of its links. */
static bool has_moved(const struct grouping *grouping, uint32_t index, const struct place *place)
{
    uint64_t left_at;
    if (place->type != PLACE_SWITCH || !guid_table_find(grouping->switches, place->guid, NULL))
        return true;
    /* Its links are seen to be down shortly before it leaves. */
    return guid_table_find(grouping->left, place->guid, &left_at) &&
           grouping->events->items[index].time >=
               (int64_t)left_at -
                   (grouping->courses[index] == COURSE_UP ? 0 : REACH_OF_A_BYSTANDER);
}

static uint64_t link_key(const struct journal_entry *event)
{
    return (place_key(event->at.guid, event->at.port) +
            place_key(event->peer.guid, event->peer.port)) |
           1;
}

static uint64_t mix(uint64_t key, uint64_t more)
{
    return hash64(key + hash64(more + 1)) | 1;
}

/* The earliest event leads its set. */
static void join(struct grouping *grouping, uint32_t a, uint32_t b)
{
    a = disjoint_leader(grouping->leaders, a);
    b = disjoint_leader(grouping->leaders, b);
    grouping->leaders[MAX(a, b)] = MIN(a, b);
}

/* Joins the event to the last one with that key, unless that is too long ago. */
static void join_by_key(struct grouping *grouping, struct guid_table **latest, uint64_t key,
                        uint32_t index, int64_t reach)
{
    const struct timed_event *events = grouping->events->items;
    uint64_t earlier;
    if (guid_table_find(*latest, key, &earlier) &&
        events[index].time - events[earlier].time <= reach)
        join(grouping, earlier, index);
    guid_table_put(latest, key, index);
}

static void join_at_node(struct grouping *grouping, struct guid_table **latest, uint32_t index,
                         const struct place *end)
{
    enum course course = grouping->courses[index];
    uint64_t host = place_host_key(end), node = host ? host : end->guid, same = 0, opposite = 0;
    guid_table_find(*latest, mix(node, course), &same);
    guid_table_find(*latest, mix(node, course == COURSE_UP ? COURSE_DOWN : COURSE_UP), &opposite);
    /* What has come back meanwhile is lost again for another reason. */
    bool is_cause = has_moved(grouping, index, end) && opposite <= same;
    join_by_key(grouping, latest, mix(node, course), index,
                is_cause ? REACH_OF_A_CAUSE : REACH_OF_A_BYSTANDER);
}

static void join_at_nodes(struct grouping *grouping)
{
    struct guid_table *latest = NULL;
    for (uint32_t index = 0; index < grouping->events->count; index++) {
        const struct journal_entry *event = event_at(grouping, index);
        if (is_of_links(grouping->courses[index]))
            join_at_node(grouping, &latest, index, &event->at);
        if (is_of_links(grouping->courses[index]) && event->peer.guid)
            join_at_node(grouping, &latest, index, &event->peer);
    }
    shared_unref(latest);
}

/* A switch's incident must keep its own time, and not be folded into that of a restless link. */
static void mark_switch_incidents(struct grouping *grouping)
{
    for (uint32_t index = 0; index < grouping->events->count; index++) {
        const struct journal_entry *event = event_at(grouping, index);
        if (is_of_links(grouping->courses[index]) &&
            ((event->at.type == PLACE_SWITCH && has_moved(grouping, index, &event->at)) ||
             (event->peer.type == PLACE_SWITCH && has_moved(grouping, index, &event->peer))))
            grouping->has_switch[disjoint_leader(grouping->leaders, index)] = true;
    }
}

typedef uint64_t event_key(const struct grouping *grouping, uint32_t index);

static uint64_t key_of_repeats(const struct grouping *grouping, uint32_t index)
{
    const struct journal_entry *event = event_at(grouping, index);
    return is_of_links(grouping->courses[index]) && event->peer.guid &&
                   !grouping->has_switch[disjoint_leader(grouping->leaders, index)]
               ? mix(link_key(event), grouping->courses[index])
               : 0;
}

static uint64_t key_of_kind(const struct grouping *grouping, uint32_t index)
{
    enum course course = grouping->courses[index];
    const struct journal_entry *event = event_at(grouping, index);
    if (course == COURSE_ORDER || grouping->leaders[index] != index)
        return 0;
    return mix(is_of_links(course) ? course : text_hash(event->kind),
               2 * grouping->has_switch[index] + event->is_maintenance);
}

/* Joins the events that share a key, if there are at least so many. */
static void fold(struct grouping *grouping, event_key *key_of, unsigned fewest)
{
    size_t count = grouping->events->count;
    struct guid_table *counts = NULL, *latest = NULL;
    uint64_t *keys = NEW_ARRAY(uint64_t, count);
    for (uint32_t index = 0; index < count; index++) {
        uint64_t seen = 0;
        if (!(keys[index] = key_of(grouping, index)))
            continue;
        guid_table_find(counts, keys[index], &seen);
        guid_table_put(&counts, keys[index], seen + 1);
    }
    for (uint32_t index = 0; index < count; index++) {
        uint64_t seen;
        if (keys[index] && guid_table_find(counts, keys[index], &seen) && seen >= fewest)
            join_by_key(grouping, &latest, keys[index], index, INT64_MAX);
    }
    free(keys);
    shared_unref(counts);
    shared_unref(latest);
}

struct builder {
    struct entry *entry;
    struct guid_table *positions; /* of its details */
    unsigned events;
    int64_t repaired; /* when the subnet was in order again, or 0 */
};

static void add_detail(struct builder *builder, uint64_t key, struct detail detail,
                       const char *text)
{
    uint64_t position;
    struct entry *entry = builder->entry;
    key = mix(key, detail.role);
    if (guid_table_find(builder->positions, key, &position)) {
        entry->details.items[position].count++;
        return;
    }
    guid_table_put(&builder->positions, key, entry->details.count);
    detail.count = 1;
    detail.text = text ? xstrdup(text) : NULL;
    VECTOR_PUSH(&entry->details, detail);
    entry->counts[detail.role]++;
}

static void add_node(struct builder *builder, int64_t time, struct place place)
{
    if (place.type == PLACE_SWITCH)
        place.port = 0;
    add_detail(builder, place_key(place.guid, place.port),
               (struct detail){DETAIL_NODE, .time = time, .at = place}, NULL);
}

static void add_event(const struct grouping *grouping, struct builder *builder, uint32_t index)
{
    const struct journal_entry *event = event_at(grouping, index);
    enum course course = grouping->courses[index];
    struct entry *entry = builder->entry;
    int64_t time = grouping->events->items[index].time;
    if (!builder->events++) {
        entry->time = time;
        entry->guid = event->at.guid;
        entry->port = event->at.port;
        entry->is_maintenance = true;
        snprintf(entry->kind, sizeof entry->kind, "%s", event->kind);
        memcpy(entry->user, event->user, sizeof entry->user);
        memcpy(entry->text, event->text, sizeof entry->text);
    }
    entry->ended = time;
    entry->number = event->number;
    entry->is_warning |= event->level == LEVEL_ERROR;
    entry->is_maintenance &= event->is_maintenance;
    builder->repaired = 0;

    struct detail detail = {.time = time, .at = event->at, .peer = event->peer};
    if (!is_of_links(course)) {
        detail.role = DETAIL_EVENT;
        add_detail(builder, mix(link_key(event), text_hash(event->text)), detail,
                   strcmp(event->text, entry->text) ? event->text : NULL);
    } else if (event->peer.guid) {
        detail.role = DETAIL_LINK;
        add_detail(builder, link_key(event), detail, NULL);
    } else {
        add_node(builder, time, event->at);
    }
    if (course == COURSE_UP && has_moved(grouping, index, &event->at) &&
        event->at.type == PLACE_SWITCH)
        add_node(builder, time, event->at);
    if (course == COURSE_UP && has_moved(grouping, index, &event->peer))
        add_node(builder, time, event->peer);
}

/* Nodes before links and switches before hosts, so that the first few say the most. */
static int compare_details(const void *left, const void *right)
{
    const struct detail *a = left, *b = right;
    int order = COMPARE(a->role, b->role);
    if (!order && a->role == DETAIL_NODE)
        order = COMPARE(a->at.type, b->at.type);
    order = order ? order : COMPARE(a->time, b->time);
    return order ? order : COMPARE(a->at.guid, b->at.guid);
}

static void build(struct grouping *grouping, entry_list *entries)
{
    size_t count = grouping->events->count;
    struct builder *builders = NEW_ARRAY(struct builder, count);
    VECTOR(struct builder *) unrepaired = {0};
    for (uint32_t index = 0; index < count; index++) {
        if (grouping->courses[index] == COURSE_REPAIR && unrepaired.count) {
            VECTOR_FOR_EACH(builder, &unrepaired)
                (*builder)->repaired = grouping->events->items[index].time;
            unrepaired.count = 0;
            continue;
        }
        struct builder *builder = &builders[disjoint_leader(grouping->leaders, index)];
        if (!builder->entry)
            builder->entry = entry_new();
        add_event(grouping, builder, index);
        if (is_of_links(grouping->courses[index]))
            VECTOR_PUSH(&unrepaired, builder);
    }
    for (uint32_t index = 0; index < count; index++) {
        struct builder *builder = &builders[index];
        if (!builder->entry)
            continue;
        VECTOR_SORT(&builder->entry->details, compare_details);
        if (is_of_links(grouping->courses[index]))
            word_incident(builder->entry, grouping->courses[index] == COURSE_UP, builder->repaired);
        else if (builder->events > 1)
            word_repeats(builder->entry, builder->events);
        VECTOR_PUSH(entries, builder->entry);
        shared_unref(builder->positions);
    }
    VECTOR_FREE(&unrepaired);
    free(builders);
}

void incidents_group(const timed_event_list *events, const struct guid_table *switches,
                     entry_list *entries)
{
    if (!events->count)
        return;
    struct grouping grouping = {events, switches, .courses = NEW_ARRAY(uint8_t, events->count),
                                .leaders = NEW_ARRAY(uint32_t, events->count),
                                .has_switch = NEW_ARRAY(bool, events->count)};
    for (uint32_t index = 0; index < events->count; index++) {
        const struct journal_entry *event = event_at(&grouping, index);
        grouping.leaders[index] = index;
        grouping.courses[index] = course_of(event);
        if (grouping.courses[index] == COURSE_DOWN && event->at.guid && !event->peer.guid &&
            !guid_table_find(grouping.left, event->at.guid, NULL))
            guid_table_put(&grouping.left, event->at.guid, events->items[index].time);
    }
    join_at_nodes(&grouping);
    mark_switch_incidents(&grouping);
    fold(&grouping, key_of_repeats, REPEATS_TO_FOLD);
    fold(&grouping, key_of_kind, MOST_OF_A_KIND + 1);
    build(&grouping, entries);
    shared_unref(grouping.left);
    free(grouping.courses);
    free(grouping.leaders);
    free(grouping.has_switch);
}
