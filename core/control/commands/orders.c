/* The commands that change something. Each returns once the change is on the fabric. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/journal.h"
#include "core/base/text.h"
#include "core/control/capacity.h"
#include "core/control/commands/commands.h"
#include "core/control/disabled.h"
#include "core/control/drains.h"
#include "core/control/lookup.h"
#include "core/control/output.h"
#include "core/control/state.h"
#include "core/control/watch/watch.h"
#include "core/ha/replication/replication.h"
#include "core/ha/store/kinds.h"
#include "core/sweep/places.h"

/* Answers with `fields`, and says `done` with the time that it took. */
static int give_order(struct request *request, struct sm_order order, json_t *fields,
                      const char *done, const char *subject, const char *sequel,
                      struct error *error)
{
    int64_t began = clock_now();
    int code = sm_order(request->control->settings.sm, &order, error);
    int64_t duration = clock_now() - began;
    json_object_set_new(fields, "duration_ms", json_real(clock_ms(duration)));
    if (code && code != EHOSTUNREACH) {
        json_decref(fields);
        return code;
    }
    if (code)
        json_object_set_new(fields, "warning", json_text("%s", error->text));
    return reply_fields(request, fields, "%s%s in %s.%s%s%s%s", done, subject,
                        duration_text(duration).text, sequel, code ? " Warning: " : "",
                        code ? error->text : "", code ? "." : "");
}

int command_sweep(struct request *request, struct error *error)
{
    return give_order(request, (struct sm_order){.kind = ORDER_SWEEP}, json_object(),
                      "Swept the fabric", "", "", error);
}

int command_rebalance(struct request *request, struct error *error)
{
    struct sm_order order = {.kind = ORDER_REBALANCE, .force = request_option(request, "force")};
    return give_order(request, order, json_object(), "Rebalanced the routes", "", "", error);
}

int command_reload(struct request *request, struct error *error)
{
    int64_t began = clock_now();
    int code = control_reload(request->control, error);
    return code ? code
                : reply_fields(request,
                               json_pack("{sf}", "duration_ms", clock_ms(clock_now() - began)),
                               "The configuration is reloaded and in force.");
}

/* An order about a link makes it the administrator's, whoever drained it. */
static void forget_auto_drain(const struct request *request)
{
    const struct place *ends[] = {&request->subject, &request->subject_peer};
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
        store_port_order(sm_store(request->control->settings.sm), KIND_AUTO_DRAIN, ends[i]->guid,
                         ends[i]->port, NULL);
}

static int order_about_link(struct request *request, const struct map *map, struct port_ref ref,
                            bool drains, struct error *error)
{
    bool force = request_option(request, "force");
    struct name name = port_name(map, ref);
    json_t *fields = json_pack("{so sb}", "port", json_port(map, ref), "drained", drains);
    char sequel[sizeof(struct sentence) + 32] = "";
    if (drains) {
        struct capacity capacity = capacity_without(map, ref);
        /* With nothing left, --force would not help either, and the SM says why. */
        if (!force && capacity.is_reduced && capacity.share < 0.5 && capacity.share > 0) {
            json_decref(fields);
            return error_set(error, ENOTEMPTY, "cannot drain %s without --force: it would leave %s",
                             name.text, capacity_text(map, &capacity).text);
        }
        json_object_set_new(fields, "capacity_percent", json_figure(100 * capacity.share));
        snprintf(sequel, sizeof sequel, " That leaves %s.", capacity_text(map, &capacity).text);
    }
    struct sm_order order = {.kind = drains ? ORDER_DRAIN : ORDER_UNDRAIN,
                             .guid = request->subject.guid,
                             .port = ref.port,
                             .force = force};
    int code = give_order(request, order, fields, drains ? "Drained " : "Undrained ", name.text,
                          sequel, error);
    if (!code)
        forget_auto_drain(request);
    return code;
}

/* A drain outlasts its switch and its cable, so those that have left can be named too. */
static int drain_or_undrain(struct request *request, bool drains, struct error *error)
{
    const char *name = request_argument(request, 0);
    request_begin_acting(request);
    const struct map *recalled =
        watch_recall(request->control->watch, request->map, LOST_CABLE_MEMORY);
    const struct map *map =
        map_with_drained_nodes(recalled, sm_store(request->control->settings.sm));
    struct port_ref ref;
    int code = lookup_port(request->map, name, &ref, error);
    if (code == ENOENT && !drains)
        code = lookup_port(map, name, &ref, error);
    if (!code && !ref.port && !map_is_switch(map, ref.node))
        code = error_set(error, EINVAL, "%s is not a switch; name a switch, or a link as NODE:PORT",
                         node_name(map_node(map, ref.node)).text);
    if (!code) {
        ref = drained_end(map, sm_store(request->control->settings.sm), ref);
        request->subject = place_of(map, ref);
        request->subject_peer = place_of(map, map_port(map, ref)->peer);
        code = order_about_link(request, map, ref, drains, error);
    }
    request_end_acting(request);
    shared_unref(map);
    shared_unref(recalled);
    return code;
}

int command_drain(struct request *request, struct error *error)
{
    return drain_or_undrain(request, true, error);
}

int command_undrain(struct request *request, struct error *error)
{
    return drain_or_undrain(request, false, error);
}

/* OpenSM takes no standing orders, and neither does a Weft that has no stream in common with us. */
static int check_nothing_is_lost(struct sm *sm, struct error *error)
{
    struct sm_status status;
    uint64_t lacking;
    sm_read_status(sm, &status);
    if (status.state != SM_MASTER ||
        !replication_await_orders(sm_replication(sm), clock_now() + SECOND, &lacking))
        return 0;
    const struct order_book *book = store_hold(sm_store(sm), NULL);
    char *orders = book_summarize(book);
    int code = !orders
                   ? 0
                   : error_set(error, ENOTEMPTY,
                               "the standby with port GUID 0x%016" PRIx64 " %s, so while it is "
                               "master these would lapse: %s. Add --force to hand over anyway",
                               lacking,
                               replication_peer_kind(sm_replication(sm), lacking) == PEER_FOREIGN
                                   ? "is OpenSM or another release of Weft, or has another M_Key"
                                   : "has not taken this SM's orders",
                               orders);
    free(orders);
    shared_unref(book);
    return code;
}

int command_handover(struct request *request, struct error *error)
{
    struct sm_order order = {.kind = ORDER_HANDOVER};
    struct port_ref standby;
    if (request->arguments.count) {
        int code = lookup_endport(request->map, request_argument(request, 0), &standby, error);
        if (code)
            return code;
        order.guid = map_port(request->map, standby)->guid;
    }
    if (!request_option(request, "force") &&
        check_nothing_is_lost(request->control->settings.sm, error))
        return ENOTEMPTY;
    return give_order(request, order, json_object(), "Handed the subnet over", "", "", error);
}

int command_priority(struct request *request, struct error *error)
{
    struct sm *sm = request->control->settings.sm;
    uint64_t priority;
    if (request->arguments.count && request_check_order(request, error))
        return EACCES;
    if (request->arguments.count &&
        (parse_number(request_argument(request, 0), "the priority", 0, MAX_SM_PRIORITY, &priority,
                      error) ||
         sm_order(sm, &(struct sm_order){.kind = ORDER_PRIORITY, .priority = priority}, error)))
        return EINVAL;
    struct sm_status status;
    sm_read_status(sm, &status);
    return reply_value(request, "priority", json_integer(status.priority));
}

int command_log_level(struct request *request, struct error *error)
{
    static const struct {
        const char *name;
        unsigned levels;
    } names[] = {
        {"error", LEVEL_ERROR},
        {"info", LEVEL_ERROR | LEVEL_INFO},
        {"verbose", LEVEL_ERROR | LEVEL_INFO | LEVEL_VERBOSE},
        {"debug", LEVEL_ERROR | LEVEL_INFO | LEVEL_VERBOSE | LEVEL_DEBUG},
    };
    const char *wanted = request_argument(request, 0);
    if (wanted && request_check_order(request, error))
        return EACCES;
    uint64_t levels = log_levels();
    bool is_valid = !wanted || text_number(wanted, UINT8_MAX, &levels);
    const char *name = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (is_valid ? levels == names[i].levels : strcasecmp(wanted, names[i].name) == 0) {
            name = names[i].name;
            levels = names[i].levels;
            is_valid = true;
        }
    if (!is_valid)
        return error_set(error, EINVAL,
                         "the level is error, info, verbose, debug or a mask as for -D, not \"%s\"",
                         wanted);
    if (wanted)
        log_set_levels(levels);
    return reply_value(request, "level",
                       name ? json_string(name) : json_text("0x%02x", (unsigned)levels));
}
