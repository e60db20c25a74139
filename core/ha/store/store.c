/*
 * The book is on disk twice, so that damage to one file loses nothing. Its partition edits are also
 * written to partitions.edits, for the policy loader, which runs before any SM does.
 */
#include "core/ha/store/store.h"

#include <errno.h>
#include <string.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/state_writer.h"
#include "core/ha/store/kinds.h"
#include "core/policy/partition_edits.h"
#include "core/policy/state_files.h"

static const char *const file_names[] = {ORDER_BOOK, ORDER_BOOK ".spare"};

struct store {
    struct state_writer *writer;
    VECTOR(struct wakeup *) watchers;

    pthread_mutex_t merge_lock; /* so that readers do not wait while a large book is merged */
    pthread_mutex_t lock;
    const struct order_book *book;
    uint64_t edition, writer_version;
};

static void print_book(FILE *out, const void *book)
{
    book_print(out, book);
}

static int write_files(const char *folder, const void *book, struct error *error)
{
    int code = 0;
    for (size_t i = 0; !code && i < ARRAY_SIZE(file_names); i++)
        code = state_file_print(folder, file_names[i], print_book, book, error);
    char *edits = code ? NULL : book_partition_edits(book);
    if (edits)
        code = edits_save(folder, edits, error);
    free(edits);
    return code;
}

static int read_file(const char *path, const struct order_book **book, struct error *error)
{
    char *text;
    struct error problem;
    int code = file_read_text(path, &text, error);
    if (code)
        return code;
    code = book_parse(text, book, &problem);
    free(text);
    return code ? error_set(error, code, "%s: %s", path, problem.text) : 0;
}

static void merge_into(const struct order_book **book, const struct order_book *other)
{
    const struct order_book *merged = book_merge(*book, other);
    shared_unref(*book);
    shared_unref(other);
    *book = merged;
}

/* Returns how many of the files were sound, or -1 if the book is lost or not ours to read. */
static int read_files(const char *folder, const struct order_book **book, struct error *error)
{
    int sound = 0;
    char *damaged = NULL;
    bool is_newer = false;
    struct error problem, damage;
    for (size_t i = 0; !is_newer && i < ARRAY_SIZE(file_names); i++) {
        const struct order_book *found;
        char *path = xasprintf("%s/%s", folder, file_names[i]);
        int code = read_file(path, &found, &problem);
        is_newer = code == EPROTONOSUPPORT;
        sound += !code;
        if (!code)
            merge_into(book, found);
        if (code && code != ENOENT && code != ENOTDIR) {
            free(damaged);
            damaged = xstrdup(path);
            damage = problem;
        }
        free(path);
    }
    if (is_newer || (damaged && !sound)) {
        error_set(error, EINVAL,
                  "%s. Starting without it could undo drains and other orders: restore it, or "
                  "remove %s and %s there to start with the orders of the other SMs",
                  damage.text, file_names[0], file_names[1]);
        sound = -1;
    } else if (damaged) {
        state_file_keep_aside(damaged, damage.text);
    }
    free(damaged);
    return sound;
}

/* A file that is ahead of the book was written by a release that has none. */
static bool take_in_edits_file(const struct order_book **book, const char *edits)
{
    uint64_t known = book_kind_revision(*book, KIND_PARTITION);
    bool is_ahead = edits_revision(edits) > known || (!known && edits_count(edits));
    if (is_ahead)
        merge_into(book, book_from_edits_file(edits));
    return is_ahead;
}

struct store *store_open(const struct policy *policy, struct error *error)
{
    const char *folder = policy->options.cache_dir;
    const struct order_book *book = book_new();
    int sound = folder ? read_files(folder, &book, error) : 0;
    if (sound < 0) {
        shared_unref(book);
        return NULL;
    }
    bool has_grown = take_in_edits_file(&book, policy_edits(policy));

    struct store *store = NEW(struct store);
    *store = (struct store){.merge_lock = PTHREAD_MUTEX_INITIALIZER,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .book = book,
                            .edition = 1};
    store->writer = state_writer_new(
        &(struct state_writer_settings){.folder = policy->options.dry_run ? NULL : folder,
                                        .name = ORDER_BOOK,
                                        .write = write_files});
    bool is_edits_file_behind =
        edits_revision(policy_edits(policy)) < book_kind_revision(book, KIND_PARTITION);
    if (has_grown || is_edits_file_behind || sound == 1)
        store->writer_version = state_writer_save(store->writer, book);
    return store;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    state_writer_free(store->writer);
    shared_unref(store->book);
    VECTOR_FREE(&store->watchers);
    free(store);
}

void store_watch(struct store *store, struct wakeup *wakeup)
{
    VECTOR_PUSH(&store->watchers, wakeup);
}

const struct order_book *store_hold(struct store *store, uint64_t *edition)
{
    pthread_mutex_lock(&store->lock);
    const struct order_book *book = shared_ref(store->book);
    if (edition)
        *edition = store->edition;
    pthread_mutex_unlock(&store->lock);
    return book;
}

uint64_t store_edition(struct store *store)
{
    uint64_t edition;
    shared_unref(store_hold(store, &edition));
    return edition;
}

bool store_merge(struct store *store, const struct order_book *other)
{
    pthread_mutex_lock(&store->merge_lock);
    const struct order_book *old = store->book, *merged = book_merge(old, other);
    bool has_changed = merged != old;
    if (has_changed) {
        uint64_t version = state_writer_save(store->writer, merged);
        pthread_mutex_lock(&store->lock);
        store->book = merged;
        store->edition++;
        store->writer_version = version;
        pthread_mutex_unlock(&store->lock);
        VECTOR_FOR_EACH(watcher, &store->watchers)
            wakeup_signal(*watcher);
    }
    pthread_mutex_unlock(&store->merge_lock);
    shared_unref(old);
    return has_changed;
}

int store_await_disk(struct store *store, int64_t deadline, struct error *error)
{
    pthread_mutex_lock(&store->lock);
    uint64_t version = store->writer_version;
    pthread_mutex_unlock(&store->lock);
    return state_writer_wait(store->writer, version, deadline, error);
}
