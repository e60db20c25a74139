#include "core/sweep/state.h"

#include <sys/param.h>

#include "core/base/log.h"
#include "core/base/thread.h"

/* Links matter only at the next start, and come in bursts while a repair needs the CPU. */
#define LINKS_DELAY (2 * SECOND)
#define RETRY_DELAY (10 * SECOND)

struct unsaved_keys {
    struct key_ring ring;
    uint64_t version;
};

static void release_keys(void *keys)
{
    key_ring_destroy(&((struct unsaved_keys *)keys)->ring);
}

static int write_keys(struct state *state, const void *content, struct error *error)
{
    const struct unsaved_keys *keys = content;
    int code = key_ring_write(&keys->ring, state->folder, error);
    if (!code)
        state->saved_keys_version = keys->version;
    state->keys_have_failed = code != 0;
    wakeup_signal(&state->progress);
    wakeup_signal(state->listener);
    return code;
}

static int write_lids(struct state *state, const void *lids, struct error *error)
{
    return guid2lid_write(state->folder, lids, error);
}

static int write_links(struct state *state, const void *content, struct error *error)
{
    const struct map *map = content;
    neighbor_list links = {0};
    FOR_EACH_NODE(node, map) {
        FOR_EACH_PORT(number, node) {
            struct port_ref far = node->ports[number].peer;
            const struct node *peer = map_node(map, far.node);
            if (peer)
                VECTOR_PUSH(&links,
                            (struct neighbor){node->ports[node_endport(node, number)].guid,
                                              peer->ports[node_endport(peer, far.port)].guid,
                                              number, far.port});
        }
    }
    int code = neighbors_write(state->folder, &links, error);
    VECTOR_FREE(&links);
    return code;
}

static const struct part {
    int (*write)(struct state *state, const void *content, struct error *error);
    int64_t delay;
} parts[PART_COUNT] = {
    [PART_KEYS] = {write_keys, 0},
    [PART_LIDS] = {write_lids, 0},
    [PART_LINKS] = {write_links, LINKS_DELAY},
};

struct errand {
    int64_t due; /* 0 while there is nothing to write */
    bool has_failed;
};

/* What cannot be written is put back, unless there is something newer. */
static void write_part(struct state *state, enum state_part part, struct errand *errand)
{
    const void *content = atomic_exchange(&state->unsaved[part], NULL), *none = NULL;
    struct error error;
    thread_busy("writing the state files");
    bool has_failed = parts[part].write(state, content, &error) != 0;
    if (!has_failed || !atomic_compare_exchange_strong(&state->unsaved[part], &none, content))
        shared_unref(content);
    if (has_failed && !errand->has_failed)
        log_warning("%s; the subnet runs on, and the write will be tried again", error.text);
    *errand = (struct errand){has_failed ? clock_now() + RETRY_DELAY : 0, has_failed};
}

static void run_writer(void *context)
{
    struct state *state = context;
    struct errand errands[PART_COUNT] = {0};
    int64_t next = NEVER;
    for (bool last = false; !last;) {
        thread_idle();
        wakeup_wait(&state->wakeup, next);
        last = state->closing;
        next = NEVER;
        for (enum state_part part = 0; part < PART_COUNT; part++) {
            struct errand *errand = &errands[part];
            if (!errand->due && state->unsaved[part])
                errand->due = clock_now() + parts[part].delay;
            if (errand->due && (last || clock_now() >= errand->due))
                write_part(state, part, errand);
            if (errand->due)
                next = MIN(next, errand->due);
        }
    }
}

struct state *state_open(const char *folder, bool read_only, struct wakeup *listener)
{
    struct state *state = NEW(struct state);
    state->lids = guid2lid_read(folder);
    state->keys = key_ring_read(folder);
    /* Who is behind a port matters only for choosing among keys. */
    if (state->keys.past_count)
        state->neighbors = neighbors_read(folder);

    state->listener = listener;
    wakeup_init(&state->wakeup);
    wakeup_init(&state->progress);
    if (folder && !read_only) {
        state->folder = xstrdup(folder);
        state->writer = thread_start("state", run_writer, state);
    }
    return state;
}

void state_close(struct state *state)
{
    if (!state)
        return;
    state->closing = true;
    wakeup_signal(&state->wakeup);
    thread_join(state->writer);
    wakeup_destroy(&state->wakeup);
    wakeup_destroy(&state->progress);
    for (enum state_part part = 0; part < PART_COUNT; part++)
        shared_unref(state->unsaved[part]);
    shared_unref(state->lids);
    key_ring_destroy(&state->keys);
    VECTOR_FREE(&state->neighbors);
    free(state->folder);
    free(state);
}

static void hand_to_writer(struct state *state, enum state_part part, const void *content)
{
    if (!state->writer || !content)
        return;
    shared_unref(atomic_exchange(&state->unsaved[part], shared_ref(content)));
    wakeup_signal(&state->wakeup);
}

void state_save_keys_soon(struct state *state)
{
    struct unsaved_keys *keys = shared_new(sizeof *keys, release_keys);
    *keys = (struct unsaved_keys){key_ring_copy(&state->keys), ++state->keys_version};
    hand_to_writer(state, PART_KEYS, keys);
    shared_unref(keys);
}

void state_save_lids_soon(struct state *state)
{
    hand_to_writer(state, PART_LIDS, state->lids);
}

void state_save_links_soon(struct state *state, const struct map *map)
{
    hand_to_writer(state, PART_LINKS, map);
}

bool state_keys_are_saved(const struct state *state)
{
    return !state->writer || state->saved_keys_version == state->keys_version;
}
