/*
 * The order book: everything that the administrator has ordered and that must outlive an SM, such
 * as drains and partition edits. It is an immutable shared block, and these are pure functions.
 *
 * Two books merge to the same result in any order. Orders with different keys are both kept. Of two
 * with one key, the one that knows of the later removal wins, and then the later one. So a removal
 * outranks an addition that was made without knowing of it.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "core/base/error.h"
#include "core/base/shared.h"
#include "core/base/vector.h"

/* Keys form a tree: removing "a" also removes "a:b", and removing "" the whole kind. */
#define KEY_SEPARATOR ':'

enum { BOOK_FORMAT = 1 };

struct standing_order {
    const char *kind; /* kinds that this version does not know are kept and passed on */
    const char *key;
    const char *value;   /* NULL for a tombstone */
    uint64_t revision;   /* microseconds of the wall clock, and above all that came before */
    uint64_t removed_at; /* the revision of the last removal that it knows of, or 0 */
};

struct order_book {
    uint64_t revision; /* the highest */
    size_t count;
    struct standing_order orders[]; /* by kind, and then by key */
};

struct amendment {
    const char *kind, *key;
    const char *value; /* NULL removes the key */
    bool is_removal;   /* it has a value, but takes something away */
};

const struct order_book *book_new(void);
/* Takes the amendments in turn, each at a new revision. */
const struct order_book *book_amend(const struct order_book *book,
                                    const struct amendment *amendments, size_t count);
/* A reference to `book` itself if `other` has nothing to add. */
const struct order_book *book_merge(const struct order_book *book, const struct order_book *other);
/* A book of copies of these orders, which may come in any order and repeat. */
const struct order_book *book_from(struct standing_order *orders, size_t count);

/* The value in force, or NULL. */
const char *book_find(const struct order_book *book, const char *kind, const char *key);
/* The order of that kind in force after `after`, or the first for NULL. NULL at the end. */
const struct standing_order *book_next(const struct order_book *book, const char *kind,
                                       const struct standing_order *after);
size_t book_count(const struct order_book *book, const char *kind);
/* The highest revision of a kind, tombstones included; 0 if there are none. */
uint64_t book_kind_revision(const struct order_book *book, const char *kind);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_ORDER(order, book, kind)                                                          \
    for (const struct standing_order *order = book_next(book, kind, NULL); order;                  \
         order = book_next(book, kind, order))
/* NOLINTEND(bugprone-macro-parentheses) */

/* book_text.c: the form on disk and in the stream, which ends in a checksum. */
void book_print(FILE *out, const struct order_book *book);
/* Cuts up the text. Returns 0, EPROTONOSUPPORT for a newer format, or EBADMSG. */
int book_parse(char *text, const struct order_book **book, struct error *error);
