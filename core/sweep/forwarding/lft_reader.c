#include "core/sweep/forwarding/lft_reader.h"

#include <string.h>
#include <sys/param.h>

#include "core/sweep/retries.h"
#include "core/wire/field.h"

enum { MOST_FAILURES = 3, BLOCKS_AT_ONCE = 8 };

struct reading {
    uint8_t *table; /* shared; NULL unless it is being read */
    uint32_t serial;
    uint16_t next_block, queries;
    uint8_t failures;
    bool has_failed, is_resting, is_listed;
};

struct lft_reader {
    struct subnet *subnet;
    struct port_table readings;
    struct client client;
    id_list switches;
    struct retries retries;
    uint32_t last_serial;
    bool has_progressed, is_waiting, is_busy;
};

static struct reading *reading_of(struct lft_reader *reader, uint32_t id)
{
    return port_table_at(&reader->readings, reader->subnet->draft, port_ref(id, 0));
}

static void release(void *reading)
{
    shared_unref(((struct reading *)reading)->table);
}

static void block_done(void *context, const struct query *query)
{
    struct reading *reading = reading_of(context, query->about.node);
    reading->queries--;
    if (!reading->table || query->sent.tag != reading->serial)
        return;
    if (query->sent.result == RESULT_OK) {
        memcpy(reading->table + (size_t)query->smp.modifier * LFT_BLOCK_SIZE, query->smp.reply,
               LFT_BLOCK_SIZE);
        return;
    }
    reading->next_block = MIN(reading->next_block, query->smp.modifier);
    reading->failures +=
        !reading->has_failed && !query->is_cancelled && reading->failures < UINT8_MAX;
    reading->has_failed = true;
}

struct lft_reader *lft_reader_new(struct subnet *subnet)
{
    struct lft_reader *reader = NEW(struct lft_reader);
    *reader = (struct lft_reader){subnet,
                                  {sizeof(struct reading), true, .release = release},
                                  .client = {block_done, reader, .priority = PRIORITY_BRING_UP}};
    subnet_open_table(subnet, &reader->readings);
    client_open(subnet, &reader->client);
    return reader;
}

void lft_reader_free(struct lft_reader *reader)
{
    client_close(reader->subnet, &reader->client);
    subnet_close_table(&reader->readings);
    VECTOR_FREE(&reader->switches);
    retries_clear(&reader->retries);
    free(reader);
}

static unsigned top_of(const struct node *node)
{
    return MIN(field_get(node->switch_info, IB_SW_LINEAR_FDB_TOP_F),
               field_get(node->switch_info, IB_SW_LINEAR_FDB_CAP_F) - 1);
}

void lft_reader_add(struct lft_reader *reader, uint32_t id)
{
    struct reading *reading = reading_of(reader, id);
    if (reading->table)
        return;
    if (!reading->is_listed)
        VECTOR_PUSH(&reader->switches, id);
    size_t size = roundup(top_of(map_node(reader->subnet->draft, id)) + 1, LFT_BLOCK_SIZE);
    *reading = (struct reading){shared_edit(NULL, size, NO_ROUTE), ++reader->last_serial,
                                .queries = reading->queries, .is_listed = true};
    reader->is_waiting = reader->is_busy = true;
}

void lft_reader_drop(struct lft_reader *reader, uint32_t id)
{
    struct reading *reading = reading_of(reader, id);
    shared_unref(reading->table);
    reading->table = NULL;
}

/* The switch drops packets to LIDs above its top, whatever its table holds for them. */
static void finish(struct lft_reader *reader, uint32_t id)
{
    struct reading *reading = reading_of(reader, id);
    struct node *node = draft_edit_node(reader->subnet->draft, id);
    size_t size = shared_size(reading->table), end = MIN(top_of(node) + 1, size);
    memset(reading->table + end, NO_ROUTE, size - end);
    shared_unref(node->lft);
    node->lft = reading->table;
    reading->table = NULL;
    reader->has_progressed = true;
}

static void advance_switch(struct lft_reader *reader, uint32_t id)
{
    struct subnet *subnet = reader->subnet;
    struct reading *reading = reading_of(reader, id);
    struct port_ref ref = port_ref(id, 0);
    size_t blocks = shared_size(reading->table) / LFT_BLOCK_SIZE;
    bool is_sick = reading->failures >= MOST_FAILURES;
    if (reading->has_failed && !reading->queries) {
        reading->has_failed = false;
        reading->is_resting = is_sick;
        if (is_sick)
            retries_add(&reader->retries, ref, FIRST_RETRY);
    }
    if (reading->next_block == blocks && !reading->queries) {
        finish(reader, id);
        return;
    }
    if (reading->is_resting || !subnet_can_send(subnet, ref))
        return;
    reader->is_busy |= !is_sick;
    reader->is_waiting |= !is_sick && !subnet_is_late(subnet, ref);
    while (!reading->has_failed && reading->next_block < blocks &&
           reading->queries < BLOCKS_AT_ONCE &&
           (client_has_room(&reader->client) || !reading->queries)) {
        struct query *query =
            subnet_get(subnet, &reader->client, &lft_receiver, ref, reading->next_block++);
        query->sent.tag = reading->serial;
        reading->queries++;
        if (is_sick)
            subnet_mark_retry(subnet, query);
    }
}

int64_t lft_reader_advance(struct lft_reader *reader)
{
    const struct map *map = reader->subnet->draft;
    port_list due = retries_take_due(&reader->retries, map);
    VECTOR_FOR_EACH(ref, &due)
        reading_of(reader, ref->node)->is_resting = false;
    VECTOR_FREE(&due);

    size_t kept = 0;
    reader->is_waiting = reader->is_busy = false;
    VECTOR_FOR_EACH(id, &reader->switches) {
        if (!map_is_switch(map, *id))
            continue;
        struct reading *reading = reading_of(reader, *id);
        if (reading->table)
            advance_switch(reader, *id);
        reading->is_listed = reading->table != NULL;
        if (reading->is_listed)
            reader->switches.items[kept++] = *id;
    }
    reader->switches.count = kept;
    return retries_next(&reader->retries);
}

bool lft_reader_take_progress(struct lft_reader *reader)
{
    bool has_progressed = reader->has_progressed;
    reader->has_progressed = false;
    return has_progressed;
}

bool lft_reader_is_waiting(struct lft_reader *reader)
{
    return reader->is_waiting;
}

bool lft_reader_is_busy(struct lft_reader *reader)
{
    return reader->is_busy;
}
