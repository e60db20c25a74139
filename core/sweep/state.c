#include "core/sweep/state.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/file.h"
#include "core/base/text.h"
#include "core/base/thread.h"

#define PAST_KEYS_FILE "weft-mkeys"
#define PAST_KEYS_HEADER "weft-mkeys 1"

/* Links matter only at the next start, and come in bursts while a repair needs the CPU. */
#define LINKS_DELAY (2 * SECOND)
#define RETRY_DELAY (10 * SECOND)

static void remember_key(struct state *state, uint64_t key)
{
    if (!key)
        return;
    unsigned at = 0;
    while (at < state->past_key_count && state->past_keys[at] != key)
        at++;
    if (at == state->past_key_count && at < MAX_PAST_KEYS)
        state->past_key_count++;
    memmove(state->past_keys + 1, state->past_keys, MIN(at, MAX_PAST_KEYS - 1) * sizeof key);
    state->past_keys[0] = key;
}

/* The file lists the oldest key first. */
static void read_past_keys(struct state *state, const char *folder)
{
    char *path = xasprintf("%s/" PAST_KEYS_FILE, folder), *text;
    if (file_read_text(path, &text, NULL) == 0) {
        struct lines lines = {.path = path, .rest = text};
        char *line = lines_next(&lines);
        bool is_sound = line && strcmp(line, PAST_KEYS_HEADER) == 0;
        for (uint64_t key; is_sound && (line = lines_next(&lines));)
            if (*line && (is_sound = text_number(line, UINT64_MAX, &key)))
                remember_key(state, key);
        if (!is_sound) {
            char *aside = xasprintf("%s.damaged", path);
            log_warning("%s:%u: damaged, or from a later Weft; kept as %s", path, lines.number,
                        aside);
            rename(path, aside);
            free(aside);
        }
        free(text);
    }
    free(path);
}

static int write_past_keys(const struct state *state, struct error *error)
{
    char text[64 + MAX_PAST_KEYS * 24], *end = stpcpy(text, PAST_KEYS_HEADER "\n");
    for (unsigned i = state->past_key_count; i--;)
        end += sprintf(end, "0x%016" PRIx64 "\n", state->past_keys[i]);
    return state_file_write(state->folder, PAST_KEYS_FILE, text, error);
}

int state_save_keys(struct state *state, const struct guid_table *keys, uint64_t newest,
                    struct error *error)
{
    remember_key(state, newest);
    thread_busy("saving M_Keys");
    int code = write_past_keys(state, error);
    if (!code)
        code = guid2mkey_write(state->folder, keys, error);
    if (!code) {
        shared_unref(state->keys);
        state->keys = shared_ref(keys);
    }
    return code;
}

static int write_links(const char *folder, const struct map *map, struct error *error)
{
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
    return code;
}

/* False if the LIDs are still unsaved. They are then put back, unless there are newer ones. */
static bool save_lids(struct state *state, struct error *error)
{
    const struct guid_table *lids = atomic_exchange(&state->unsaved_lids, NULL), *none = NULL;
    bool saved = !lids || guid2lid_write(state->folder, lids, error) == 0;
    if (saved || !atomic_compare_exchange_strong(&state->unsaved_lids, &none, lids))
        shared_unref(lids);
    return saved;
}

static void run_writer(void *context)
{
    struct state *state = context;
    int64_t links_due = NEVER, retry_due = NEVER;
    for (bool last = false, was_saved = true; !last;) {
        thread_idle();
        bell_wait(&state->bell, MIN(links_due, retry_due));
        last = state->closing;
        thread_busy("writing the state files");
        struct error error;
        bool saved = save_lids(state, &error);
        retry_due = saved ? NEVER : clock_now() + RETRY_DELAY;
        if (state->unsaved_map && links_due == NEVER)
            links_due = clock_now() + LINKS_DELAY;
        if (state->unsaved_map && (last || clock_now() >= links_due)) {
            const struct map *map = atomic_exchange(&state->unsaved_map, NULL);
            saved &= write_links(state->folder, map, &error) == 0;
            shared_unref(map);
            links_due = NEVER;
        }
        if (!saved && was_saved)
            log_warning("%s; the subnet runs on, and its ports keep their LIDs", error.text);
        was_saved = saved;
    }
}

struct state *state_open(const char *folder, bool read_only)
{
    struct state *state = NEW(struct state);
    state->lids = guid2lid_read(folder);
    state->keys = guid2mkey_read(folder);
    uint64_t guid, key;
    for (size_t cursor = 0; guid_table_next(state->keys, &cursor, &guid, &key);)
        remember_key(state, key);
    if (folder)
        read_past_keys(state, folder);
    /* Who is behind a port matters only for choosing among keys. */
    if (state->past_key_count)
        state->neighbors = neighbors_read(folder);

    bell_init(&state->bell);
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
    bell_ring(&state->bell);
    thread_join(state->writer);
    bell_destroy(&state->bell);
    shared_unref(state->unsaved_lids);
    shared_unref(state->lids);
    shared_unref(state->keys);
    VECTOR_FREE(&state->neighbors);
    free(state->folder);
    free(state);
}

void state_save_lids_soon(struct state *state)
{
    if (!state->writer)
        return;
    shared_unref(atomic_exchange(&state->unsaved_lids, shared_ref(state->lids)));
    bell_ring(&state->bell);
}

void state_save_links_soon(struct state *state, const struct map *map)
{
    if (!state->writer)
        return;
    shared_unref(atomic_exchange(&state->unsaved_map, shared_ref(map)));
    bell_ring(&state->bell);
}
