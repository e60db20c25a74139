/*
 * One SQLite file that may be lost. One thread writes and any thread reads; a damaged file is set
 * aside for a new one.
 */
#pragma once

#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/base/alloc.h"
#include "core/base/error.h"

struct database {
    char *path;
    const char *schema;
    sqlite3 *writer;         /* NULL while the file is not open */
    pthread_rwlock_t in_use; /* readers keep the file from being replaced */
    atomic_bool is_damaged;
    uint64_t replacements; /* of a damaged file */
};

void database_init(struct database *database, const char *folder, const char *name,
                   const char *schema);
void database_destroy(struct database *database);

/* After its first failure it does nothing, so a caller need not check each step. */
struct transaction {
    sqlite3 *connection;
    int code;
};

typedef void transaction_body(struct transaction *transaction, void *context);

/* Opens the file if need be, and commits all that `body` does or none. Returns 0 or an errno. */
int database_update(struct database *database, transaction_body *body, void *context,
                    struct error *error);
/* It never waits for the writer. */
int database_query(struct database *database, transaction_body *body, void *context,
                   struct error *error);

/* The statement is freed when the transaction ends. */
sqlite3_stmt *sql_prepare(struct transaction *transaction, const char *sql);
/* Starts the statement again, with these integers as its first parameters. Returns it. */
#define SQL_BIND(statement, ...)                                                                   \
    sql_bind(statement, (const int64_t[]){__VA_ARGS__},                                            \
             ARRAY_SIZE(((const int64_t[]){__VA_ARGS__})))
sqlite3_stmt *sql_bind(sqlite3_stmt *statement, const int64_t *values, size_t count);
void sql_bind_text(sqlite3_stmt *statement, int parameter, const char *text);
/* True if there is another row. */
bool sql_step(struct transaction *transaction, sqlite3_stmt *statement);
/* Runs a statement with integer parameters. Returns the first value of its answer, or 0. */
#define SQL_RUN(transaction, sql, ...)                                                             \
    sql_first_value(transaction, SQL_BIND(sql_prepare(transaction, sql), __VA_ARGS__))
int64_t sql_first_value(struct transaction *transaction, sqlite3_stmt *statement);
/* Sanitised, since the file may be damaged in ways that SQLite cannot see. */
void sql_copy_text(sqlite3_stmt *statement, int column, char *text, size_t size);

/* The bytes that the content takes. */
int64_t sql_size(struct transaction *transaction);
/* Gives free pages back to the file system. */
void sql_shrink(struct transaction *transaction);
