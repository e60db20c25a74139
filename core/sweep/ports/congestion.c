/* A call on a device asks what it supports, then reads each setting and writes it if it differs. */
#include "core/sweep/ports/congestion.h"

#include <sys/param.h>

#include "core/base/journal.h"
#include "core/wire/field.h"
#include "routing/routes.h"
#include "sa/state.h"

enum { CLASS_VERSION = 2, KEY_OFFSET = 24, DATA_OFFSET = 64, DATA_SIZE = MAD_SIZE - DATA_OFFSET };
enum { INFO = 0x11, SWITCH_SETTING = 0x14, CA_SETTING = 0x16, CONTROL_TABLE = 0x17 };
enum { TABLE_CAPACITY_OFFSET = 2, TABLE_BLOCK_ENTRIES = 64, MAX_SETTINGS = 4, MAX_TIMEOUTS = 3 };

struct setting {
    uint16_t attribute;
    uint8_t block, size;
    uint8_t data[DATA_SIZE];
};

/* A shared block, compared as bytes. */
struct settings {
    uint64_t key;
    struct setting list[MAX_SETTINGS]; /* a size of 0 is one that is not configured */
};

struct call {
    TAILQ_ENTRY(call) link;
    struct congestion *congestion;
    const struct settings *settings;
    struct mad_address address;
    struct port_ref port;
    bool is_switch, is_setting, only_reads;
    int step; /* an index in the settings, or -1 for INFO */
    unsigned timeouts, table_blocks;
};

struct congestion {
    struct identity *identity;
    struct wakeup *wakeup;
    struct timer *starter;
    const struct settings *_Atomic settings; /* only the sweeper changes it, or follows it */

    pthread_mutex_t lock;
    TAILQ_HEAD(call_list, call) waiting, running;
    unsigned running_count, limit;
    unsigned called, failed;
    uint16_t failed_lid;
    VECTOR(struct port_ref) differing; /* in a dry run */
};

static void encode_switch(struct setting *setting, const struct switch_congestion *cc)
{
    *setting = (struct setting){.attribute = SWITCH_SETTING, .size = cc->control_map ? 76 : 0};
    store32(setting->data, cc->control_map);
    memcpy(setting->data + 4, cc->victim_mask, PORT_MASK_SIZE);
    memcpy(setting->data + 36, cc->credit_mask, PORT_MASK_SIZE);
    setting->data[68] = cc->threshold << 4;
    setting->data[69] = cc->packet_size;
    setting->data[70] = cc->credit_starvation_threshold << 4;
    store16(setting->data + 72, cc->credit_starvation_return_delay);
    store16(setting->data + 74, cc->marking_rate);
}

static void encode_ca(struct setting *setting, const struct ca_congestion *cc)
{
    *setting =
        (struct setting){.attribute = CA_SETTING, .size = cc->control_map ? 4 + 8 * SL_COUNT : 0};
    store16(setting->data, cc->port_control);
    store16(setting->data + 2, cc->control_map);
    for (size_t sl = 0; sl < SL_COUNT; sl++) {
        uint8_t *entry = setting->data + 4 + 8 * sl;
        store16(entry, cc->ccti_timer[sl]);
        entry[2] = cc->ccti_increase[sl];
        entry[3] = cc->trigger_threshold[sl];
        entry[4] = cc->ccti_min[sl];
    }
}

static void encode_table(struct setting *setting, const struct delay_list *table, unsigned block)
{
    size_t first = (size_t)block * TABLE_BLOCK_ENTRIES;
    if (first >= table->count)
        return;
    *setting = (struct setting){
        .attribute = CONTROL_TABLE, .block = block, .size = 4 + 2 * TABLE_BLOCK_ENTRIES};
    store16(setting->data, table->count - 1);
    for (size_t i = 0; i < TABLE_BLOCK_ENTRIES; i++)
        store16(setting->data + 4 + 2 * i, table->delays[first + i]);
}

static const struct settings *settings_new(const struct options *options)
{
    struct settings *settings = shared_new(sizeof *settings, NULL);
    settings->key = options->cc_key;
    encode_switch(&settings->list[0], &options->cc_sw);
    encode_ca(&settings->list[1], &options->cc_ca);
    encode_table(&settings->list[2], &options->cc_cct, 0);
    encode_table(&settings->list[3], &options->cc_cct, 1);
    return settings;
}

static void take_reply(void *context, const struct mad *reply);

static void send_step(struct call *call)
{
    const struct setting *setting = call->step < 0 ? NULL : &call->settings->list[call->step];
    struct mad request = {.header =
                              request_header(UMAD_CLASS_CONG_MGMT, CLASS_VERSION,
                                             call->is_setting ? UMAD_METHOD_SET : UMAD_METHOD_GET,
                                             setting ? setting->attribute : INFO)};
    request.header.attr_mod = htobe32(setting ? setting->block : 0);
    store64(request.bytes + KEY_OFFSET, call->settings->key);
    if (setting && call->is_setting)
        memcpy(request.bytes + DATA_OFFSET, setting->data, DATA_SIZE);
    pipeline_request(call->congestion->identity->pipeline, &call->address, request.bytes, MAD_SIZE,
                     take_reply, call);
}

static void start_calls(void *context)
{
    struct congestion *congestion = context;
    for (;;) {
        pthread_mutex_lock(&congestion->lock);
        struct call *call = congestion->running_count < congestion->limit
                                ? TAILQ_FIRST(&congestion->waiting)
                                : NULL;
        if (call) {
            TAILQ_REMOVE(&congestion->waiting, call, link);
            TAILQ_INSERT_TAIL(&congestion->running, call, link);
            congestion->running_count++;
        }
        pthread_mutex_unlock(&congestion->lock);
        if (!call)
            return;
        send_step(call);
    }
}

static void free_call(struct call_list *list, struct call *call)
{
    TAILQ_REMOVE(list, call, link);
    shared_unref(call->settings);
    free(call);
}

static void end_call(struct call *call, bool succeeded)
{
    struct congestion *congestion = call->congestion;
    pthread_mutex_lock(&congestion->lock);
    congestion->called++;
    congestion->failed += !succeeded;
    if (!succeeded)
        congestion->failed_lid = call->address.lid;
    if (call->is_setting && call->only_reads)
        VECTOR_PUSH(&congestion->differing, call->port);
    free_call(&congestion->running, call);
    if (--congestion->running_count == 0 && TAILQ_EMPTY(&congestion->waiting)) {
        if (congestion->failed)
            journal_add(
                LEVEL_ERROR, "congestion", 0, 0,
                "%u of %u devices lack congestion control, have too small a table for cc_cct "
                "or need another cc_key, such as the one with LID %u",
                congestion->failed, congestion->called, congestion->failed_lid);
        congestion->called = congestion->failed = 0;
        wakeup_signal(congestion->wakeup);
    }
    pthread_mutex_unlock(&congestion->lock);
    start_calls(congestion);
}

static bool applies(const struct call *call, const struct setting *setting)
{
    return setting->size && call->is_switch == (setting->attribute == SWITCH_SETTING);
}

static void next_step(struct call *call)
{
    const struct setting *list = call->settings->list;
    call->is_setting = false;
    do
        call->step++;
    while (call->step < MAX_SETTINGS && !applies(call, &list[call->step]));
    if (call->step == MAX_SETTINGS)
        end_call(call, true);
    else if (list[call->step].attribute == CONTROL_TABLE &&
             load16(list[call->step].data) >= call->table_blocks * TABLE_BLOCK_ENTRIES)
        end_call(call, false);
    else
        send_step(call);
}

static void take_reply(void *context, const struct mad *reply)
{
    struct call *call = context;
    const uint8_t *data = reply->bytes + DATA_OFFSET;
    /* It must not write over newer settings, or over another master's. */
    if (call->settings != call->congestion->settings ||
        call->congestion->identity->state != SM_MASTER) {
        end_call(call, true);
    } else if (reply->status && ++call->timeouts < MAX_TIMEOUTS) {
        send_step(call);
    } else if (reply->status || reply->header.status) {
        end_call(call, false);
    } else if (call->step < 0) {
        call->table_blocks = data[TABLE_CAPACITY_OFFSET];
        next_step(call);
    } else {
        const struct setting *setting = &call->settings->list[call->step];
        call->is_setting = !call->is_setting && memcmp(data, setting->data, setting->size) != 0;
        if (!call->is_setting)
            next_step(call);
        else if (call->only_reads)
            end_call(call, true);
        else
            send_step(call);
    }
}

struct congestion *congestion_new(struct identity *identity, struct wakeup *wakeup)
{
    struct congestion *congestion = NEW(struct congestion);
    *congestion = (struct congestion){identity, wakeup, .lock = PTHREAD_MUTEX_INITIALIZER};
    congestion->starter = timer_new(identity->pipeline, start_calls, congestion);
    TAILQ_INIT(&congestion->waiting);
    TAILQ_INIT(&congestion->running);
    return congestion;
}

static void free_calls(struct call_list *list)
{
    while (!TAILQ_EMPTY(list))
        free_call(list, TAILQ_FIRST(list));
}

void congestion_free(struct congestion *congestion)
{
    if (!congestion)
        return;
    free_calls(&congestion->waiting);
    free_calls(&congestion->running);
    shared_unref(congestion->settings);
    VECTOR_FREE(&congestion->differing);
    free(congestion);
}

static void queue_call(struct congestion *congestion, const struct map *map, struct port_ref ref)
{
    const struct port *port = map_port(map, ref);
    if (!port || map->types[ref.node] == NODE_ROUTER || !port->lid || port->state != PORT_ACTIVE)
        return;
    struct call *call = NEW(struct call);
    *call = (struct call){
        .congestion = congestion,
        .settings = shared_ref(congestion->settings),
        .address = sa_default_address(map, port->lid),
        .port = ref,
        .is_switch = map->types[ref.node] == NODE_SWITCH,
        .only_reads = map->policy->options.dry_run,
        .step = -1,
    };
    call->address.sl = routes_path_sl(map->routes, map, map->local, port->lid);
    TAILQ_INSERT_TAIL(&congestion->waiting, call, link);
}

/* True if they changed. */
static bool update_settings(struct congestion *congestion, const struct options *options)
{
    const struct settings *old = congestion->settings;
    const struct settings *new = options->congestion_control ? settings_new(options) : NULL;
    bool is_same = old && new &&memcmp(old, new, sizeof *old) == 0;
    if (!is_same)
        congestion->settings = new;
    shared_unref(is_same ? new : old);
    return !is_same;
}

void congestion_configure(struct congestion *congestion, const struct map *map, bool all,
                          const struct port_ref *endports, size_t count)
{
    const struct options *options = &map->policy->options;
    all |= update_settings(congestion, options);
    pthread_mutex_lock(&congestion->lock);
    congestion->limit = MIN(options->cc_max_outstanding_mads, REQUEST_WINDOW);
    if (all)
        free_calls(&congestion->waiting);
    if (congestion->settings && all) {
        FOR_EACH_NODE(node, map)
            FOR_EACH_ENDPORT(number, node)
                queue_call(congestion, map, port_ref(node->id, number));
    } else if (congestion->settings) {
        for (size_t i = 0; i < count; i++)
            queue_call(congestion, map, endports[i]);
    }
    if (!TAILQ_EMPTY(&congestion->waiting))
        timer_fire_by(congestion->starter, clock_now());
    pthread_mutex_unlock(&congestion->lock);
}

bool congestion_is_busy(struct congestion *congestion)
{
    pthread_mutex_lock(&congestion->lock);
    bool busy = congestion->running_count || !TAILQ_EMPTY(&congestion->waiting);
    pthread_mutex_unlock(&congestion->lock);
    return busy;
}

bool congestion_take_differing(struct congestion *congestion, struct port_ref *endport)
{
    pthread_mutex_lock(&congestion->lock);
    bool found = congestion->differing.count;
    if (found)
        *endport = congestion->differing.items[--congestion->differing.count];
    pthread_mutex_unlock(&congestion->lock);
    return found;
}
