/*
 * The order book as text. The fields of an order are its kind, its key, its revision, the last
 * removal that it knows of, and unless it is a tombstone its value. Tabs part them:
 *
 *     weft-orders 1
 *     drain    0x0002c90300000020:0    1767355200000000    0    spine01
 *     end 5f0c7b1e9a3d2c48
 */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/random.h"
#include "core/base/text.h"
#include "core/ha/store/book.h"

#define HEADING "weft-orders "
#define ENDING "end "

static uint64_t add_text(uint64_t sum, const char *text)
{
    for (; text && *text; text++)
        sum = sum * 1099511628211U + (uint8_t)*text;
    return hash64(sum + (text ? 1 : 2));
}

static uint64_t checksum(const struct standing_order *orders, size_t count)
{
    uint64_t sum = count;
    for (size_t i = 0; i < count; i++) {
        sum = add_text(add_text(add_text(sum, orders[i].kind), orders[i].key), orders[i].value);
        sum = hash64(hash64(sum + orders[i].revision) + orders[i].removed_at);
    }
    return sum;
}

static void print_escaped(FILE *out, const char *text)
{
    for (; *text; text++)
        if ((uint8_t)*text < ' ' || *text == '%')
            fprintf(out, "%%%02x", *text);
        else
            putc_unlocked(*text, out);
}

void book_print(FILE *out, const struct order_book *book)
{
    fprintf(out, HEADING "%d\n", BOOK_FORMAT);
    for (const struct standing_order *order = book->orders; order < book->orders + book->count;
         order++) {
        print_escaped(out, order->kind);
        fputc('\t', out);
        print_escaped(out, order->key);
        fprintf(out, "\t%" PRIu64 "\t%" PRIu64 "%s", order->revision, order->removed_at,
                order->value ? "\t" : "");
        print_escaped(out, order->value ? order->value : "");
        fputc('\n', out);
    }
    fprintf(out, ENDING "%016" PRIx64 "\n", checksum(book->orders, book->count));
}

static const char *unescape(char *text)
{
    for (char *from = text, *to = text; from; from++, to++) {
        *to = *from;
        if (!*from)
            break;
        if (*from == '%' && from[1] && from[2]) {
            *to = (char)strtoul((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        }
    }
    return text;
}

static bool parse_order(char *line, struct standing_order *order)
{
    order->kind = unescape(strsep(&line, "\t"));
    order->key = unescape(strsep(&line, "\t"));
    const char *revision = strsep(&line, "\t"), *removed_at = strsep(&line, "\t");
    order->value = unescape(line);
    return removed_at && text_number(revision, INT64_MAX, &order->revision) &&
           text_number(removed_at, order->revision, &order->removed_at);
}

int book_parse(char *text, const struct order_book **book, struct error *error)
{
    uint64_t format, sum;
    const char *heading = strsep(&text, "\n");
    if (!text_starts_with(heading, HEADING) ||
        !text_number(heading + strlen(HEADING), UINT32_MAX, &format))
        return error_set(error, EBADMSG, "it does not begin as a list of orders does");
    if (format > BOOK_FORMAT)
        return error_set(error, EPROTONOSUPPORT,
                         "a later Weft wrote it, in format %" PRIu64 "; this one reads format %d",
                         format, BOOK_FORMAT);

    VECTOR(struct standing_order) orders = {0};
    char *line;
    for (struct standing_order order;
         (line = strsep(&text, "\n")) && strchr(line, '\t') && parse_order(line, &order);)
        VECTOR_PUSH(&orders, order);
    int code = 0;
    if (!line || !text_starts_with(line, ENDING) || !text_guid(line + strlen(ENDING), &sum))
        code =
            error_set(error, EBADMSG, "it is cut short or damaged at line %zu", orders.count + 2);
    else if (sum != checksum(orders.items, orders.count) || (text && *text_trim(text)))
        code = error_set(error, EBADMSG, "it was changed or damaged: its checksum does not fit");
    else
        *book = book_from(orders.items, orders.count);
    VECTOR_FREE(&orders);
    return code;
}
