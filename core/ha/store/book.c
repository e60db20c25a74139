#include "core/ha/store/book.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/clock.h"

typedef VECTOR(struct standing_order) order_list;

static int compare_subjects(const struct standing_order *a, const struct standing_order *b)
{
    int order = strcmp(a->kind, b->kind);
    return order ? order : strcmp(a->key, b->key);
}

/* Above 0 if `a` wins. Values settle a tie, so that every SM settles it alike. */
static int compare_rank(const struct standing_order *a, const struct standing_order *b)
{
    if (a->removed_at != b->removed_at)
        return COMPARE(a->removed_at, b->removed_at);
    if (a->revision != b->revision)
        return COMPARE(a->revision, b->revision);
    return a->value && b->value ? strcmp(a->value, b->value) : COMPARE(!a->value, !b->value);
}

static int compare_winners_first(const void *a, const void *b)
{
    int order = compare_subjects(a, b);
    return order ? order : compare_rank(b, a);
}

/* The first of the sorted orders that is not before the key, of which `length` bytes count. */
static size_t position(const struct standing_order *orders, size_t count, const char *kind,
                       const char *key, size_t length)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        int order = strcmp(orders[middle].kind, kind);
        if ((order ? order : strncmp(orders[middle].key, key, length)) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static const struct standing_order *find(const struct standing_order *orders, size_t count,
                                         const char *kind, const char *key, size_t length)
{
    size_t at = position(orders, count, kind, key, length);
    bool is_found = at < count && strcmp(orders[at].kind, kind) == 0 &&
                    strncmp(orders[at].key, key, length) == 0 && !orders[at].key[length];
    return is_found ? &orders[at] : NULL;
}

/* The last removal of the key, or of one above it. */
static uint64_t last_removal(const struct standing_order *orders, size_t count, const char *kind,
                             const char *key)
{
    uint64_t last = 0;
    for (size_t length = 0, end = strlen(key); length <= end; length++) {
        bool is_level = length == 0 || length == end || key[length] == KEY_SEPARATOR;
        const struct standing_order *order =
            is_level ? find(orders, count, kind, key, length) : NULL;
        last = MAX(last, order ? order->removed_at : 0);
    }
    return last;
}

static const char *keep_text(char **end, const char *text)
{
    const char *kept = text ? *end : NULL;
    if (text)
        *end = stpcpy(*end, text) + 1;
    return kept;
}

static const struct order_book *bind(const order_list *list)
{
    size_t size = sizeof(struct order_book);
    VECTOR_FOR_EACH(order, list)
        size += sizeof *order + strlen(order->kind) + 1 + strlen(order->key) + 1 +
                (order->value ? strlen(order->value) + 1 : 0);
    struct order_book *book = shared_new(size, NULL);
    char *end = (char *)&book->orders[list->count];
    VECTOR_FOR_EACH(order, list) {
        struct standing_order *copy = &book->orders[book->count++];
        *copy = *order;
        copy->kind = keep_text(&end, order->kind);
        copy->key = keep_text(&end, order->key);
        copy->value = keep_text(&end, order->value);
        book->revision = MAX(book->revision, order->revision);
    }
    return book;
}

const struct order_book *book_new(void)
{
    return bind(&(order_list){0});
}

/* Keys sort after those above them, so one pass finds all that a removal has ended. */
static void keep_if_in_force(order_list *kept, const struct standing_order *order)
{
    bool is_outranked = kept->count && compare_subjects(&kept->items[kept->count - 1], order) == 0;
    if (!is_outranked &&
        order->removed_at >= last_removal(kept->items, kept->count, order->kind, order->key))
        VECTOR_PUSH(kept, *order);
}

const struct order_book *book_from(struct standing_order *orders, size_t count)
{
    order_list given = {orders, count, count}, kept = {0};
    VECTOR_SORT(&given, compare_winners_first);
    VECTOR_FOR_EACH(order, &given)
        keep_if_in_force(&kept, order);
    const struct order_book *book = bind(&kept);
    VECTOR_FREE(&kept);
    return book;
}

const struct order_book *book_merge(const struct order_book *book, const struct order_book *other)
{
    order_list kept = {0};
    bool has_grown = false;
    for (size_t own = 0, others = 0; own < book->count || others < other->count;) {
        bool is_others = own == book->count ||
                         (others < other->count &&
                          compare_winners_first(&other->orders[others], &book->orders[own]) < 0);
        size_t before = kept.count;
        keep_if_in_force(&kept, is_others ? &other->orders[others++] : &book->orders[own++]);
        has_grown |= is_others && kept.count > before;
    }
    const struct order_book *merged = has_grown ? bind(&kept) : shared_ref(book);
    VECTOR_FREE(&kept);
    return merged;
}

static uint64_t next_revision(const struct order_book *book)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return MAX(book->revision + 1, (uint64_t)(now.tv_sec * SECOND + now.tv_nsec) / MICROSECOND);
}

const struct order_book *book_amend(const struct order_book *book,
                                    const struct amendment *amendments, size_t count)
{
    order_list added = {0}, removals = {0};
    uint64_t revision = next_revision(book);
    for (size_t i = 0; i < count; i++, revision++) {
        const struct amendment *next = &amendments[i];
        bool is_removal = !next->value || next->is_removal;
        struct standing_order order = {next->kind, next->key, next->value, revision,
                                       is_removal ? revision : 0};
        VECTOR_PUSH(is_removal ? &removals : &added, order);
    }
    VECTOR_SORT(&removals, compare_winners_first);
    VECTOR_FOR_EACH(order, &added) {
        uint64_t before = last_removal(book->orders, book->count, order->kind, order->key),
                 here = last_removal(removals.items, removals.count, order->kind, order->key);
        order->removed_at = here < order->revision ? MAX(before, here) : before;
    }
    VECTOR_FOR_EACH(order, &removals)
        VECTOR_PUSH(&added, *order);
    VECTOR_FREE(&removals);
    const struct order_book *change = book_from(added.items, added.count);
    const struct order_book *amended = book_merge(book, change);
    shared_unref(change);
    VECTOR_FREE(&added);
    return amended;
}

const char *book_find(const struct order_book *book, const char *kind, const char *key)
{
    const struct standing_order *order = find(book->orders, book->count, kind, key, strlen(key));
    return order ? order->value : NULL;
}

const struct standing_order *book_next(const struct order_book *book, const char *kind,
                                       const struct standing_order *after)
{
    const struct standing_order *order =
        after ? after + 1 : book->orders + position(book->orders, book->count, kind, "", 0);
    for (; order < book->orders + book->count && strcmp(order->kind, kind) == 0; order++)
        if (order->value)
            return order;
    return NULL;
}

size_t book_count(const struct order_book *book, const char *kind)
{
    size_t count = 0;
    FOR_EACH_ORDER(order, book, kind)
        count++;
    return count;
}

uint64_t book_kind_revision(const struct order_book *book, const char *kind)
{
    uint64_t revision = 0;
    for (size_t i = position(book->orders, book->count, kind, "", 0);
         i < book->count && strcmp(book->orders[i].kind, kind) == 0; i++)
        revision = MAX(revision, book->orders[i].revision);
    return revision;
}
