#define URCU_INLINE_SMALL_FUNCTIONS
#include "core/base/rcu.h"

#include <string.h>
#include <urcu/rculist.h>
#include <urcu/urcu-bp.h>

#include "core/base/alloc.h"
#include "core/base/random.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>

/* liburcu orders its own memory in ways that the sanitizer cannot see. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "called_from_lib:liburcu-bp.so\n"
           "called_from_lib:liburcu-cds.so";
}

/* Its lists are inline, so the stores to their links must be hidden one by one. */
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
#define UNSEEN(call)                                                                               \
    (AnnotateIgnoreWritesBegin(__FILE__, __LINE__), (call),                                        \
     AnnotateIgnoreWritesEnd(__FILE__, __LINE__))
#else
#define UNSEEN(call) (call)
#define __tsan_acquire(address) (void)(address)
#define __tsan_release(address) (void)(address)
#endif

struct retired {
    struct rcu_head head;
    void *object;
    void (*release)(void *object);
};

/* Addresses that stand for "the sections so far have ended" and "the releases so far have run". */
static char sections_ended, releases_done;

void rcu_enter(void)
{
    urcu_bp_read_lock();
}

void rcu_leave(void)
{
    __tsan_release(&sections_ended);
    urcu_bp_read_unlock();
}

static void release_retired(struct rcu_head *head)
{
    __tsan_acquire(head);
    __tsan_acquire(&sections_ended);
    struct retired *retired = caa_container_of(head, struct retired, head);
    retired->release(retired->object);
    free(retired);
    __tsan_release(&releases_done);
}

void rcu_retire(void *object, void (*release)(void *object))
{
    if (!object)
        return;
    struct retired *retired = NEW(struct retired);
    retired->object = object;
    retired->release = release;
    __tsan_release(&retired->head);
    urcu_bp_call_rcu(&retired->head, release_retired);
}

void rcu_drain(void)
{
    urcu_bp_barrier();
    __tsan_acquire(&releases_done);
}

void rcu_list_add(struct cds_list_head *list, struct cds_list_head *link)
{
    __tsan_release(link);
    UNSEEN(cds_list_add_rcu(link, list));
}

void rcu_list_remove(struct cds_list_head *link)
{
    UNSEEN(cds_list_del_rcu(link));
}

void rcu_list_replace(struct cds_list_head *old, struct cds_list_head *link)
{
    __tsan_release(link);
    UNSEEN(cds_list_replace_rcu(old, link));
}

void *rcu_list_next(const struct cds_list_head *list, const struct cds_list_head *link,
                    size_t link_offset)
{
    struct cds_list_head *next = rcu_dereference(link->next);
    if (next == list)
        return NULL;
    __tsan_acquire(next);
    return (char *)next - link_offset;
}

size_t rcu_table_most_buckets = SIZE_MAX;

void rcu_table_init(struct rcu_table *table, size_t key_size, size_t buckets)
{
    /* In a burst of joins liburcu's own resizing costs more than all the joins. */
    table->key_size = key_size;
    buckets = buckets < rcu_table_most_buckets ? buckets : rcu_table_most_buckets;
    table->entries = cds_lfht_new_flavor(buckets, buckets, buckets, 0, &urcu_bp_flavor, NULL);
    if (!table->entries)
        abort();
}

void rcu_table_destroy(struct rcu_table *table)
{
    if (cds_lfht_destroy(table->entries, NULL))
        abort();
}

struct key {
    const uint8_t *bytes;
    size_t size;
};

static unsigned long hash_key(struct key key)
{
    uint64_t hash = 0, word;
    for (size_t at = 0; at < key.size; at += sizeof word) {
        memcpy(&word, key.bytes + at, sizeof word);
        hash = hash64(hash + word);
    }
    return hash;
}

static int has_key(rcu_table_node *node, const void *wanted)
{
    const struct key *key = wanted;
    __tsan_acquire(node);
    return !memcmp(node + 1, key->bytes, key->size);
}

void *rcu_table_find(const struct rcu_table *table, const void *key)
{
    struct key wanted = {key, table->key_size};
    struct cds_lfht_iter found;
    cds_lfht_lookup(table->entries, hash_key(wanted), has_key, &wanted, &found);
    return cds_lfht_iter_get_node(&found);
}

void rcu_table_add(struct rcu_table *table, void *entry)
{
    rcu_table_node *node = entry;
    __tsan_release(node);
    cds_lfht_add(table->entries, hash_key((struct key){(void *)(node + 1), table->key_size}), node);
    table->count++;
}

void rcu_table_remove(struct rcu_table *table, void *entry)
{
    if (cds_lfht_del(table->entries, entry))
        abort();
    table->count--;
}

void *rcu_table_next(const struct rcu_table *table, struct cds_lfht_iter *cursor)
{
    if (cursor->node)
        cds_lfht_next(table->entries, cursor);
    else if (table->count)
        cds_lfht_first(table->entries, cursor);
    if (cursor->node)
        __tsan_acquire(cursor->node);
    return cursor->node;
}
