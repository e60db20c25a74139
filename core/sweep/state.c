#include "core/sweep/state.h"

#include <errno.h>
#include <string.h>

#include "core/base/journal.h"
#include "core/base/state_writer.h"
#include "core/sweep/forwarding/table_digests.h"

/* Links matter only at the next start, and come in bursts while a repair needs the CPU. */
#define LINKS_DELAY (2 * SECOND)

struct unsaved_keys {
    struct key_ring ring;
    struct state *state;
};

static void release_keys(void *keys)
{
    key_ring_destroy(&((struct unsaved_keys *)keys)->ring);
}

static int write_keys(const char *folder, const void *content, struct error *error)
{
    const struct unsaved_keys *keys = content;
    int code = key_ring_write(&keys->ring, folder, error);
    keys->state->keys_have_failed = code != 0;
    return code;
}

static void tell_of_keys(void *context)
{
    struct state *state = context;
    wakeup_signal(&state->progress);
    wakeup_signal(state->listener);
}

static int write_lids(const char *folder, const void *lids, struct error *error)
{
    return guid2lid_write(folder, lids, error);
}

static int write_links(const char *folder, const void *content, struct error *error)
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
    int code = neighbors_write(folder, &links, error);
    VECTOR_FREE(&links);
    return code ? code : table_digests_write(folder, map, error);
}

static int write_found(const char *folder, const void *text, struct error *error)
{
    return state_file_write_sealed(folder, FOUND_PARTITIONS, text, error);
}

/* A damaged record costs only the ports that are absent, since the others are surveyed anyway. */
static const char *read_found(const char *folder)
{
    struct error error;
    char *text = NULL, *kept = NULL;
    int code =
        folder ? state_file_read_sealed(folder, FOUND_PARTITIONS, FOUND_HEADING, &text, &error) : 0;
    if (code && code != ENOENT)
        log_warning("%s; the partitions are taken from the fabric alone", error.text);
    if (text)
        kept = memcpy(shared_new(strlen(text) + 1, NULL), text, strlen(text));
    free(text);
    return kept;
}

struct state *state_open(const char *folder, bool read_only, struct wakeup *listener)
{
    struct state *state = NEW(struct state);
    state->lids = guid2lid_read(folder);
    state->keys = key_ring_read(folder);
    state->table_digests = route_digests_read(folder);
    /* Who is behind a port matters only for choosing among keys. */
    if (state->keys.past_count)
        state->neighbors = neighbors_read(folder);
    state->found.text = read_found(folder);

    state->listener = listener;
    wakeup_init(&state->progress);
    if (!folder || read_only)
        return state;
    state->folder = xstrdup(folder);
    state->keys_writer = state_writer_new(&(struct state_writer_settings){
        folder, "guid2mkey", write_keys, .attempted = tell_of_keys, .context = state});
    state->lids_writer =
        state_writer_new(&(struct state_writer_settings){folder, "guid2lid", .write = write_lids});
    state->links_writer = state_writer_new(
        &(struct state_writer_settings){folder, "neighbors", write_links, .delay = LINKS_DELAY});
    state->found_writer = state_writer_new(
        &(struct state_writer_settings){folder, FOUND_PARTITIONS, .write = write_found});
    return state;
}

void state_close(struct state *state)
{
    if (!state)
        return;
    state_writer_free(state->keys_writer);
    state_writer_free(state->lids_writer);
    state_writer_free(state->links_writer);
    state_writer_free(state->found_writer);
    found_partitions_destroy(&state->found);
    wakeup_destroy(&state->progress);
    shared_unref(state->lids);
    shared_unref(state->table_digests);
    key_ring_destroy(&state->keys);
    VECTOR_FREE(&state->neighbors);
    free(state->folder);
    free(state);
}

void state_save_keys_soon(struct state *state)
{
    struct unsaved_keys *keys = shared_new(sizeof *keys, release_keys);
    *keys = (struct unsaved_keys){key_ring_copy(&state->keys), state};
    state->keys_version = state_writer_save(state->keys_writer, keys);
    shared_unref(keys);
}

void state_save_lids_soon(struct state *state)
{
    if (state->lids)
        state_writer_save(state->lids_writer, state->lids);
}

void state_save_links_soon(struct state *state, const struct map *map)
{
    if (map)
        state_writer_save(state->links_writer, map);
}

const struct policy *state_keep_found_partitions(struct state *state, const struct policy *policy,
                                                 const struct map *map,
                                                 const struct endpoint *endpoints, size_t count)
{
    if (found_partitions_survey(&state->found, policy, map, endpoints, count)) {
        state_writer_save(state->found_writer, state->found.text);
        journal_add(LEVEL_ERROR, "partitions-kept", 0, 0,
                    "there is no partition file, so the partitions found on the fabric are kept");
    }
    return found_partitions_apply(&state->found, policy);
}

bool state_keys_are_saved(const struct state *state)
{
    return state_writer_outcome(state->keys_writer, state->keys_version, NULL) == 0;
}
