#include "core/ha/store/kinds.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/text.h"
#include "core/policy/partition_edits.h"

struct key {
    char text[32];
};

static struct key port_key(uint64_t guid, uint8_t port)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "0x%016" PRIx64 "%c%u", guid, KEY_SEPARATOR, port);
    return key;
}

drain_list book_port_orders(const struct order_book *book, const char *kind)
{
    drain_list drains = {0};
    FOR_EACH_ORDER(order, book, kind) {
        char *end;
        uint64_t guid = strtoull(order->key, &end, 16), port;
        if (*end == KEY_SEPARATOR && text_number(end + 1, MAX_PORTS, &port))
            VECTOR_PUSH(&drains, (struct drain){guid, port, order->value});
    }
    return drains;
}

const char *book_find_port_order(const struct order_book *book, const char *kind, uint64_t guid,
                                 uint8_t port)
{
    return book_find(book, kind, port_key(guid, port).text);
}

const struct order_book *book_with_port_order(const struct order_book *book, const char *kind,
                                              struct drain order)
{
    struct key key = port_key(order.guid, order.port);
    return book_amend(book, &(struct amendment){kind, key.text, order.name, false}, 1);
}

drain_list book_drains(const struct order_book *book)
{
    return book_port_orders(book, KIND_DRAIN);
}

bool book_has_drain(const struct order_book *book, uint64_t guid, uint8_t port)
{
    return book_find_port_order(book, KIND_DRAIN, guid, port);
}

const struct order_book *book_with_drain(const struct order_book *book, struct drain drain)
{
    return book_with_port_order(book, KIND_DRAIN, drain);
}

static struct key sm_key(uint64_t port_guid)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "0x%016" PRIx64, port_guid);
    return key;
}

bool book_knows_sm(const struct order_book *book, uint64_t port_guid)
{
    return book_find(book, KIND_SM, sm_key(port_guid).text);
}

const struct order_book *book_with_sm(const struct order_book *book, uint64_t port_guid)
{
    struct key key = sm_key(port_guid);
    return book_amend(book, &(struct amendment){KIND_SM, key.text, "", false}, 1);
}

/* A partition's key is NAME=PKEY, and those of its members are below it. */
static char *key_of_edit(const char *line)
{
    const char *pkey = strchr(line, '='), *colon = pkey ? strchr(pkey, ':') : NULL;
    if (!colon)
        return NULL;
    const char *member = colon + 1 + strspn(colon + 1, " ");
    int partition_length = (int)(pkey - line + strcspn(pkey, ", :"));
    int member_length = (int)strcspn(member, "=;");
    return member_length ? xasprintf("%.*s%c%.*s", partition_length, line, KEY_SEPARATOR,
                                     member_length, member)
                         : xasprintf("%.*s", partition_length, line);
}

typedef VECTOR(struct amendment) amendment_list;

/* Cuts up the text. */
static amendment_list read_change(char *text)
{
    amendment_list list = {0};
    for (char *line; (line = strsep(&text, "\n"));) {
        bool is_drop = text_starts_with(line, EDITS_DROP);
        char *key = is_drop ? xstrdup(line + strlen(EDITS_DROP)) : key_of_edit(line);
        if (key)
            VECTOR_PUSH(&list, (struct amendment){KIND_PARTITION, key, is_drop ? NULL : line,
                                                  strstr(line, "=none;") != NULL});
    }
    return list;
}

static void free_change(amendment_list *list)
{
    VECTOR_FOR_EACH(amendment, list)
        free((char *)amendment->key);
    VECTOR_FREE(list);
}

const struct order_book *book_with_partition_change(const struct order_book *book,
                                                    const char *change)
{
    char *text = xstrdup(change);
    amendment_list list = read_change(text);
    const struct order_book *amended = book_amend(book, list.items, list.count);
    free_change(&list);
    free(text);
    return amended;
}

const struct order_book *book_from_edits_file(const char *edits)
{
    /* Whatever the file says, there must be room for later revisions. */
    uint64_t revision = MIN(edits_revision(edits), INT64_MAX / 2);
    char *text = xstrdup(edits);
    amendment_list list = read_change(text);
    VECTOR(struct standing_order) orders = {0};
    VECTOR_PUSH(&orders, (struct standing_order){KIND_PARTITION, "", NULL, revision, revision});
    VECTOR_FOR_EACH(line, &list)
        VECTOR_PUSH(&orders, (struct standing_order){KIND_PARTITION, line->key, line->value,
                                                     revision, revision});
    const struct order_book *book = book_from(orders.items, orders.count);
    VECTOR_FREE(&orders);
    free_change(&list);
    free(text);
    return book;
}

char *book_partition_edits(const struct order_book *book)
{
    char *edits = NULL;
    size_t length;
    uint64_t revision = book_kind_revision(book, KIND_PARTITION);
    if (!revision && !book_next(book, KIND_PARTITION, NULL))
        return NULL;
    FILE *out = open_memstream(&edits, &length);
    fprintf(out, EDITS_REVISION "%" PRIu64 "\n", revision);
    FOR_EACH_ORDER(order, book, KIND_PARTITION)
        fprintf(out, "%s\n", order->value);
    for (const struct standing_order *order = book->orders; order < book->orders + book->count;
         order++)
        if (!order->value && *order->key && strcmp(order->kind, KIND_PARTITION) == 0)
            fprintf(out, EDITS_DROP "%s\n", order->key);
    fclose(out);
    return edits;
}

const struct policy *policy_with_book(const struct policy *policy, const struct order_book *book,
                                      struct error *error)
{
    char *edits = book_partition_edits(book);
    const char *old = policy_edits(policy);
    bool is_same = edits && old ? strcmp(edits, old) == 0 : edits == old;
    const struct policy *edited =
        is_same ? shared_ref(policy) : policy_with_edits(policy, edits, error);
    free(edits);
    return edited;
}

const struct policy *policy_with_partition_change(const struct policy *policy, const char *change,
                                                  struct error *error)
{
    const char *edits = policy_edits(policy);
    const struct order_book *book = book_from_edits_file(edits ? edits : "");
    const struct order_book *amended = book_with_partition_change(book, change);
    const struct policy *changed = policy_with_book(policy, amended, error);
    shared_unref(amended);
    shared_unref(book);
    return changed;
}

char *book_summarize(const struct order_book *book)
{
    char *text = NULL;
    for (size_t i = 0; i < book->count; i++) {
        const char *kind = book->orders[i].kind;
        bool is_first = i == 0 || strcmp(kind, book->orders[i - 1].kind) != 0;
        size_t count = is_first && strcmp(kind, KIND_SM) != 0 ? book_count(book, kind) : 0;
        if (!count)
            continue;
        char *longer = xasprintf("%s%s%zu %s order%s", text ? text : "", text ? ", " : "", count,
                                 kind, count == 1 ? "" : "s");
        free(text);
        text = longer;
    }
    return text;
}
