#include "core/ha/replication/parts.h"

#include <sys/param.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/ha/replication/map_codec.h"
#include "core/ha/replication/summary.h"
#include "core/ha/store/book.h"
#include "sa/keep/snapshot.h"

#define LARGEST_DECODED ((size_t)2 << 30)
#define LONGEST_HOLD (86400 * SECOND)

enum { COUNT_BYTES = 4 };

/* A count of things of that size, or 0 if there is no room for them. */
static size_t get_count(struct frame_reader *reader, size_t size)
{
    uint64_t count = frame_get_number(reader, COUNT_BYTES);
    return frame_afford(reader, count * size) ? count : 0;
}

static void put_orders(struct frame_writer *writer, const void *book, const void *before)
{
    (void)before;
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    book_print(out, book);
    fclose(out);
    frame_put_number(writer, length, COUNT_BYTES);
    frame_put(writer, text, length);
    free(text);
}

static const void *get_orders(struct frame_reader *reader, const struct decoding *decoding)
{
    (void)decoding;
    const struct order_book *book = NULL;
    struct error error = {0};
    size_t length = get_count(reader, 1);
    char *text = xcalloc(length + 1, 1);
    frame_get(reader, text, length);
    frame_require(reader, !book_parse(text, &book, &error), error.text);
    free(text);
    return book;
}

static const struct member summary_members[] = {
    BYTES_MEMBER(struct summary, host),
    FLAG_MEMBER(struct summary, subnet_up),
    NUMBER_MEMBER(struct summary, table_work.began),
    NUMBER_MEMBER(struct summary, table_work.ended_in),
    NUMBER_MEMBER(struct summary, orders_in_force.revision),
    NUMBER_MEMBER(struct summary, orders_in_force.generation),
    {0},
};

static const struct member hold_members[] = {
    NUMBER_MEMBER(struct copied_hold, guid),
    NUMBER_MEMBER(struct copied_hold, port),
    NUMBER_MEMBER(struct copied_hold, flaps),
    {0},
};

static void put_summary(struct frame_writer *writer, const void *content, const void *before)
{
    (void)before;
    const struct summary *summary = content;
    frame_put_number(writer, summary->hold_count, COUNT_BYTES);
    frame_put_members(writer, summary, summary_members);
    for (size_t i = 0; i < summary->hold_count; i++) {
        int64_t remaining = summary->holds[i].until - clock_now();
        frame_put_members(writer, &summary->holds[i], hold_members);
        frame_put_number(writer, MAX(remaining, 0), sizeof remaining);
    }
}

static const void *get_summary(struct frame_reader *reader, const struct decoding *decoding)
{
    (void)decoding;
    struct summary given;
    size_t count = get_count(reader, sizeof(struct copied_hold));
    struct summary *summary = shared_new(sizeof given + count * sizeof *given.holds, NULL);
    frame_get_members(reader, &given, summary_members);
    text_sanitize(summary->host, given.host, sizeof given.host - 1);
    summary->subnet_up = given.subnet_up;
    summary->table_work = given.table_work;
    summary->orders_in_force = given.orders_in_force;
    while (summary->hold_count < count && frame_is_sound(reader)) {
        struct copied_hold *hold = &summary->holds[summary->hold_count++];
        frame_get_members(reader, hold, hold_members);
        uint64_t remaining = frame_get_number(reader, sizeof remaining);
        hold->until = clock_now() + (int64_t)MIN(remaining, LONGEST_HOLD);
    }
    return summary;
}

static const struct member membership_members[] = {
    {0, MCMEMBER_SIZE, 1, false},
    {0},
};

static const struct member service_members[] = {
    BYTES_MEMBER(struct service_copy, record),
    {0},
};

/* The rest of a subscriber's address depends on the SM's own port. */
static const struct member subscriber_members[] = {
    NUMBER_MEMBER(struct subscriber, port_guid),
    NUMBER_MEMBER(struct subscriber, address.qp),
    BYTES_MEMBER(struct subscriber, inform),
    FLAG_MEMBER(struct subscriber, trusted),
    {0},
};

static const struct member alias_members[] = {
    NUMBER_MEMBER(struct alias_slot, guid),
    NUMBER_MEMBER(struct alias_slot, port_guid),
    NUMBER_MEMBER(struct alias_slot, index),
    {0},
};

#define PUT_LIST(writer, list, members)                                                            \
    do {                                                                                           \
        frame_put_number(writer, (list)->count, COUNT_BYTES);                                      \
        VECTOR_FOR_EACH(item, list)                                                                \
            frame_put_members(writer, item, members);                                              \
    } while (0)

#define GET_LIST(reader, list, members)                                                            \
    do {                                                                                           \
        (list)->capacity = get_count(reader, sizeof *(list)->items);                               \
        (list)->items = xcalloc((list)->capacity + 1, sizeof *(list)->items);                      \
        while ((list)->count < (list)->capacity && frame_is_sound(reader))                         \
            frame_get_members(reader, &(list)->items[(list)->count++], members);                   \
    } while (0)

static void put_registries(struct frame_writer *writer, const void *content, const void *before)
{
    (void)before;
    const struct snapshot *snapshot = content;
    PUT_LIST(writer, &snapshot->members, membership_members);
    PUT_LIST(writer, &snapshot->services, service_members);
    PUT_LIST(writer, &snapshot->subscribers, subscriber_members);
    PUT_LIST(writer, &snapshot->aliases, alias_members);
}

static const void *get_registries(struct frame_reader *reader, const struct decoding *decoding)
{
    (void)decoding;
    struct snapshot *snapshot = snapshot_new();
    GET_LIST(reader, &snapshot->members, membership_members);
    GET_LIST(reader, &snapshot->services, service_members);
    GET_LIST(reader, &snapshot->subscribers, subscriber_members);
    GET_LIST(reader, &snapshot->aliases, alias_members);
    VECTOR_FOR_EACH(slot, &snapshot->aliases)
        frame_require(reader, slot->guid && slot->index, "an alias GUID");
    return snapshot;
}

static void put_map(struct frame_writer *writer, const void *map, const void *before)
{
    map_put(writer, map, before);
}

static const void *get_map(struct frame_reader *reader, const struct decoding *decoding)
{
    return map_get(reader, decoding->base->content, decoding->policy);
}

static const struct part_codec {
    const char *name;
    void (*put)(struct frame_writer *writer, const void *content, const void *before);
    const void *(*get)(struct frame_reader *reader, const struct decoding *decoding);
    /* It is always written whole, and zstd finds what the frame before had too. */
    bool quotes_base;
} codecs[PART_COUNT] = {
    [PART_ORDERS] = {"orders", put_orders, get_orders, true},
    [PART_SUMMARY] = {"summary", put_summary, get_summary, false},
    [PART_REGISTRIES] = {"SA registries", put_registries, get_registries, true},
    [PART_MAP] = {"map", put_map, get_map, false},
};

const char *part_name(enum part part)
{
    return codecs[part].name;
}

void part_version_clear(struct part_version *version)
{
    shared_unref(version->content);
    shared_unref(version->plain);
    *version = (struct part_version){0};
}

static const void *hold_similar(enum part part, const struct part_version *base)
{
    return !codecs[part].quotes_base ? NULL
           : base->plain             ? shared_ref(base->plain)
                                     : shared_new(0, NULL);
}

byte_list part_encode(enum part part, const struct part_version *base, struct part_version *next)
{
    const void *similar = hold_similar(part, base);
    struct frame_writer *writer =
        frame_begin((struct frame_label){part, next->sequence, base->sequence}, similar);
    codecs[part].put(writer, next->content, base->content);
    byte_list frame = frame_end(writer, &next->plain);
    shared_unref(similar);
    return frame;
}

int part_decode(const struct decoding *decoding, const uint8_t *frame, size_t size,
                struct part_version *next, struct error *error)
{
    const void *similar = hold_similar(decoding->part, decoding->base);
    struct frame_label label = {decoding->part, decoding->sequence, decoding->base->sequence};
    struct frame_reader *reader = frame_open(frame, size, label, similar,
                                             decoding->budget ? decoding->budget : LARGEST_DECODED);
    *next = (struct part_version){decoding->sequence, codecs[decoding->part].get(reader, decoding),
                                  NULL};
    int code = frame_close(reader, &next->plain, error);
    if (code)
        part_version_clear(next);
    shared_unref(similar);
    return code;
}
