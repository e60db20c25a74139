/*
 * The stream's decoder. A checksum would stop nearly every input, so most are taken as edits to the
 * plain bytes of a true frame, which is then sealed anew.
 */
#include <assert.h>
#include <string.h>
#include <zstd.h>

#include "core/ha/replication/parts.h"
#include "core/ha/replication/summary.h"
#include "core/ha/store/kinds.h"
#include "core/map/draft.h"
#include "core/map/from_fabric.h"
#include "core/wire/field.h"
#include "routing/routes.h"
#include "sa/keep/snapshot.h"
#include "test/support/fuzz.h"

enum { HEADER_SIZE = 12, LABEL_SIZE = 17, ROOM = 1 << 16, BUDGET = 8 << 20, MOST_EDITS = 4 };

static const struct policy *policy;
static const struct part_version none;

static struct sample {
    struct part_version base;
    enum part part;
    size_t size;
    uint8_t plain[ROOM];
} samples[5];

static void add_sample(enum part part, const void *content, const void *before)
{
    static struct sample *next = samples;
    struct sample *sample = next++;
    sample->part = part;
    sample->base = (struct part_version){before != NULL, before};
    struct part_version version = {2, content};
    byte_list frame = part_encode(part, &sample->base, &version);
    sample->size =
        ZSTD_decompress(sample->plain, ROOM, frame.items + HEADER_SIZE, frame.count - HEADER_SIZE);
    assert(sample->size < ROOM);
    part_version_clear(&version);
    VECTOR_FREE(&frame);
}

static void route(struct map *map)
{
    draft_set_policy(map, policy);
    const struct routes *routes = routes_compute(&(struct routes_request){map, policy}, NULL);
    draft_set_routes(map, routes);
    FOR_EACH_SWITCH(node, map) {
        struct node *own = draft_edit_node(map, node->id);
        shared_unref(own->lft);
        own->lft = shared_ref(routes_lft(routes, own));
    }
    shared_unref(routes);
}

static void make_samples(void)
{
    policy = policy_from_flags(NULL, NULL);
    struct fabric *fabric = fabric_load("fattree:4,2", NULL, NULL);
    struct map *whole = map_from_fabric(fabric, 1);
    fabric_free(fabric);
    route(whole);
    struct map *cut = draft_from(whole);
    draft_unlink(cut, port_ref(map_next_switch(cut, NO_NODE)->id, 3));
    route(cut);
    add_sample(PART_MAP, shared_ref(whole), NULL);
    add_sample(PART_MAP, cut, whole);

    const struct order_book *empty = book_new();
    add_sample(PART_ORDERS, book_with_drain(empty, (struct drain){0x20, 1, "leaf"}), NULL);
    shared_unref(empty);
    struct summary *summary = shared_new(sizeof *summary + sizeof *summary->holds, NULL);
    summary->hold_count = 1;
    add_sample(PART_SUMMARY, summary, NULL);
    struct snapshot *snapshot = snapshot_new();
    VECTOR_PUSH(&snapshot->members, (struct umad_sa_mcmember_record){0});
    VECTOR_PUSH(&snapshot->services, (struct service_copy){0});
    VECTOR_PUSH(&snapshot->subscribers, (struct subscriber){0});
    VECTOR_PUSH(&snapshot->aliases, (struct alias_slot){1, 2, 3});
    add_sample(PART_REGISTRIES, snapshot, NULL);
}

static void check_map(const struct map *map)
{
    FOR_EACH_NODE(node, map) {
        assert(map_find_node(map, node->guid) == node);
        for (unsigned number = 0; number <= node->port_count; number++) {
            const struct port *port = &node->ports[number];
            struct port_ref ref = port_ref(node->id, number);
            assert(!port->peer.node || port_ref_equal(map_port(map, port->peer)->peer, ref));
            assert(!port->lid || port_ref_equal(map_find_lid(map, port->lid), ref));
        }
    }
}

/* Whatever is accepted must be sound, and fit to be passed on. */
static void decode(enum part part, const struct part_version *base, const uint8_t *frame,
                   size_t size)
{
    struct part_version taken, again = {2};
    struct error error;
    struct decoding decoding = {part, base, 2, policy, BUDGET};
    if (part_decode(&decoding, frame, size, &taken, &error)) {
        assert(strncmp(error.text, "it ", 3) == 0 || strstr(error.text, "format"));
        return;
    }
    if (part == PART_MAP)
        check_map(taken.content);
    again.content = shared_ref(taken.content);
    byte_list passed_on = part_encode(part, &none, &again);
    part_version_clear(&taken);
    decoding.base = &none;
    decoding.budget = 0;
    assert(part_decode(&decoding, passed_on.items, passed_on.count, &taken, &error) == 0);
    part_version_clear(&taken);
    part_version_clear(&again);
    VECTOR_FREE(&passed_on);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t plain[ROOM];
    if (!policy)
        make_samples();
    if (size < 2)
        return 0;
    const struct sample *sample = &samples[data[0] % ARRAY_SIZE(samples)];
    decode(sample->part, &sample->base, data + 1, size - 1);

    size_t plain_size = sample->size - LABEL_SIZE;
    memcpy(plain, sample->plain + LABEL_SIZE, plain_size);
    size_t edits = 1 + data[1] % MOST_EDITS;
    /* From the end, so that a change to an input's length makes other edits of it. */
    for (const uint8_t *edit = data + size; edits-- && edit >= data + 5; edit -= 3)
        plain[load16(edit - 3) % plain_size] = edit[-1];
    struct frame_writer *writer =
        frame_begin((struct frame_label){sample->part, 2, sample->base.sequence}, NULL);
    frame_put(writer, plain, plain_size);
    const void *unused;
    byte_list frame = frame_end(writer, &unused);
    decode(sample->part, &sample->base, frame.items, frame.count);
    VECTOR_FREE(&frame);
    return 0;
}
