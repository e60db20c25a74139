#include "core/control/history/database.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/text.h"

enum { FORMAT = 1, BUSY_PATIENCE_MS = 500 };
/* The SM's own state shares the disk, and must still fit. */
enum { RESERVED_SPACE = 16 * MIB };

/* This one maps no file into memory, where a fault of the disk would kill the process. */
#define FILE_LAYER "unix-excl"

void database_init(struct database *database, const char *folder, const char *name,
                   const char *schema)
{
    *database = (struct database){.path = xasprintf("%s/%s", folder, name), .schema = schema};
    pthread_rwlock_init(&database->in_use, NULL);
}

void database_destroy(struct database *database)
{
    sqlite3_close(database->writer);
    pthread_rwlock_destroy(&database->in_use);
    free(database->path);
}

static void execute(struct transaction *transaction, const char *sql)
{
    if (!transaction->code)
        transaction->code = sqlite3_exec(transaction->connection, sql, NULL, NULL, NULL);
}

static void free_statements(sqlite3 *connection)
{
    for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(connection, NULL));)
        sqlite3_finalize(statement);
}

static struct transaction connect_to(const struct database *database, int flags)
{
    struct transaction transaction;
    transaction.code =
        sqlite3_open_v2(database->path, &transaction.connection,
                        flags | SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, FILE_LAYER);
    sqlite3_busy_timeout(transaction.connection, BUSY_PATIENCE_MS);
    execute(&transaction, "PRAGMA temp_store = MEMORY");
    return transaction;
}

static int conclude(struct database *database, struct transaction transaction, const char *verb,
                    struct error *error)
{
    int code = transaction.code, cause = sqlite3_system_errno(transaction.connection);
    /* Our statements are right, so a plain error means that the tables are not ours. */
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR) {
        database->is_damaged = true;
        return error_set(error, EBADMSG, "%s is damaged", database->path);
    }
    bool has_cause = cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN);
    return !code ? 0
                 : error_set(error, EIO, "cannot %s %s: %s", verb, database->path,
                             has_cause ? strerror(cause) : sqlite3_errstr(code));
}

static void move_file(const struct database *database, const char *suffix)
{
    char *from = xasprintf("%s%s", database->path, suffix);
    char *to = xasprintf("%s.damaged%s", database->path, suffix);
    unlink(to);
    rename(from, to);
    free(from);
    free(to);
}

static void close_writer(struct database *database)
{
    /* What the write-ahead log holds belongs to a file that is gone or damaged. */
    if (database->writer)
        sqlite3_db_config(database->writer, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_close(database->writer);
    database->writer = NULL;
    if (!atomic_exchange(&database->is_damaged, false))
        return;
    move_file(database, "");
    move_file(database, "-wal");
    database->replacements++;
}

static int open_file(struct database *database, struct error *error)
{
    struct transaction transaction = connect_to(database, SQLITE_OPEN_CREATE);
    chmod(database->path, 0600);
    int64_t format = SQL_RUN(&transaction, "PRAGMA user_version", 0);
    if (transaction.connection)
        free_statements(transaction.connection);
    if (!format)
        execute(&transaction, "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL");
    execute(&transaction, "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 4194304");
    if (!format) {
        execute(&transaction, "BEGIN");
        execute(&transaction, database->schema);
        execute(&transaction, "PRAGMA user_version = 1; COMMIT");
    }
    int code = format > FORMAT ? error_set(error, EPROTONOSUPPORT,
                                           "%s is from a later release of Weft", database->path)
                               : conclude(database, transaction, "open", error);
    if (code)
        sqlite3_close(transaction.connection);
    else
        database->writer = transaction.connection;
    return code;
}

static int open_if_needed(struct database *database, struct error *error)
{
    if (database->writer && !database->is_damaged && access(database->path, F_OK) == 0)
        return 0;
    pthread_rwlock_wrlock(&database->in_use);
    close_writer(database);
    int code = open_file(database, error);
    if (code == EBADMSG) {
        close_writer(database);
        code = open_file(database, error);
    }
    pthread_rwlock_unlock(&database->in_use);
    return code;
}

static int check_space(const struct database *database, struct error *error)
{
    struct statvfs disk;
    if (statvfs(database->path, &disk) || !disk.f_blocks ||
        (uint64_t)disk.f_bavail * disk.f_frsize >= RESERVED_SPACE)
        return 0;
    return error_set(error, ENOSPC, "cannot write %s: the disk is full, or has under %d MiB left",
                     database->path, RESERVED_SPACE / MIB);
}

static void run(struct transaction *transaction, transaction_body *body, void *context)
{
    execute(transaction, "BEGIN");
    if (!transaction->code)
        body(transaction, context);
    if (transaction->connection)
        free_statements(transaction->connection);
    execute(transaction, "COMMIT");
}

int database_update(struct database *database, transaction_body *body, void *context,
                    struct error *error)
{
    int code = open_if_needed(database, error);
    if (code || (code = check_space(database, error)))
        return code;
    struct transaction transaction = {.connection = database->writer};
    run(&transaction, body, context);
    code = conclude(database, transaction, "write", error);
    if (code)
        sqlite3_exec(database->writer, "ROLLBACK", NULL, NULL, NULL);
    /* History is appended, so SQLite's cache would only fill with pages that are not read again. */
    sqlite3_db_release_memory(database->writer);
    return code;
}

int database_query(struct database *database, transaction_body *body, void *context,
                   struct error *error)
{
    bool is_locked = pthread_rwlock_tryrdlock(&database->in_use) == 0;
    int code;
    if (is_locked && database->writer) {
        struct transaction transaction = connect_to(database, 0);
        run(&transaction, body, context);
        code = conclude(database, transaction, "read", error);
        sqlite3_close(transaction.connection);
    } else {
        code = error_set(error, EAGAIN, "%s is not open; see weftctl status", database->path);
    }
    if (is_locked)
        pthread_rwlock_unlock(&database->in_use);
    return code;
}

sqlite3_stmt *sql_prepare(struct transaction *transaction, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (!transaction->code)
        transaction->code = sqlite3_prepare_v2(transaction->connection, sql, -1, &statement, NULL);
    return statement;
}

sqlite3_stmt *sql_bind(sqlite3_stmt *statement, const int64_t *values, size_t count)
{
    sqlite3_reset(statement);
    for (int i = 0; i < (int)count && i < sqlite3_bind_parameter_count(statement); i++)
        sqlite3_bind_int64(statement, i + 1, values[i]);
    return statement;
}

void sql_bind_text(sqlite3_stmt *statement, int parameter, const char *text)
{
    sqlite3_bind_text(statement, parameter, text, -1, SQLITE_STATIC);
}

bool sql_step(struct transaction *transaction, sqlite3_stmt *statement)
{
    int code = transaction->code ? transaction->code : sqlite3_step(statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        transaction->code = code;
    return code == SQLITE_ROW;
}

int64_t sql_first_value(struct transaction *transaction, sqlite3_stmt *statement)
{
    int64_t value = sql_step(transaction, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return value;
}

void sql_copy_text(sqlite3_stmt *statement, int column, char *text, size_t size)
{
    const unsigned char *stored = sqlite3_column_text(statement, column);
    text_sanitize(text, stored ? (const void *)stored : "", size - 1);
}

int64_t sql_size(struct transaction *transaction)
{
    return (SQL_RUN(transaction, "PRAGMA page_count", 0) -
            SQL_RUN(transaction, "PRAGMA freelist_count", 0)) *
           SQL_RUN(transaction, "PRAGMA page_size", 0);
}

void sql_shrink(struct transaction *transaction)
{
    execute(transaction, "PRAGMA incremental_vacuum");
}
