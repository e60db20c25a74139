/* weftctl status and weftctl sms. */
#include "core/control/commands/status.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/state_writer.h"
#include "core/control/commands/commands.h"
#include "core/control/concerns.h"
#include "core/control/output.h"
#include "core/control/state.h"
#include "core/control/view.h"
#include "core/control/watch/watch.h"
#include "core/policy/policy.h"
#include "routing/routes.h"
#include "sa/inspect.h"

enum { PROBLEMS_SHOWN = 15, ROOTS_SHOWN = 4 };

static json_t *describe_routing(const struct map *map, bool is_adaptive)
{
    const struct routes *routes = map ? map->routes : NULL;
    if (!routes)
        return json_null();
    json_t *roots = json_array(), *passed_over = json_array();
    for (size_t i = 0; i < shared_size(routes->roots) / sizeof *routes->roots; i++) {
        const struct node *root = map_find_node(map, routes->roots[i]);
        json_array_append_new(roots,
                              json_place(root ? root->description : "", routes->roots[i], 0));
    }
    for (const char *line = routes->passed_over; line && *line; line += strspn(line, "\n")) {
        int length = (int)strcspn(line, "\n");
        json_array_append_new(passed_over, json_text("%.*s", length, line));
        line += length;
    }
    const struct engine_list *wanted = map->policy ? &map->policy->options.routing_engine : NULL;
    const char *reason =
        json_array_size(passed_over) ? "an engine before it was passed over"
        : strcmp(routes->engine, wanted && wanted->count ? wanted->names[0] : "auto")
            ? "the tables that the switches held were kept"
        : wanted && wanted->count ? "the configuration names it"
                                  : "it is the default";
    const char *loop = routes->credit_loop || !is_adaptive
                           ? routes->credit_loop
                           : "not ruled out, since adaptive routing is on";
    return json_pack("{ss ss so so so?}", "engine", routes->engine, "reason", reason, "roots",
                     roots, "passed_over", passed_over, "credit_loop",
                     loop ? json_text("%s", loop) : NULL);
}

static json_t *describe_counts(const struct map *map)
{
    struct map_counts counts = map ? map_count(map) : (struct map_counts){0};
    return json_pack("{si si si si si si si si si}", "switches", counts.switches, "cas", counts.cas,
                     "routers", counts.routers, "endports", counts.endports, "lids", counts.lids,
                     "links", counts.links, "active_links", counts.active_links, "vports",
                     counts.vports, "active_vports", counts.active_vports);
}

static json_t *describe_sweep(const struct sweep_report *sweep)
{
    json_t *phases = json_object();
    for (unsigned phase = 0; phase < PHASE_COUNT; phase++)
        json_object_set_new(phases, sweep_phase_name(phase),
                            json_real(clock_ms(sweep->phases[phase])));
    return json_pack("{so so sf so sI sI sI}", "cause", json_text("%s", sweep->cause), "ended",
                     json_time(sweep->ended), "duration_ms", clock_ms(sweep->duration), "phases_ms",
                     phases, "gets", (json_int_t)sweep->gets, "sets", (json_int_t)sweep->sets,
                     "lft_blocks", (json_int_t)sweep->lft_blocks);
}

static void note_unsaved_state(json_t *list)
{
    unsaved_list unsaved = state_writers_unsaved();
    VECTOR_FOR_EACH(reason, &unsaved)
        add_attention(
            list, "state", NULL,
            json_text("%s; until that succeeds, a restart would find older state", reason->text));
    VECTOR_FREE(&unsaved);
}

static void note_problems(const struct request *request, json_t *list)
{
    problem_list problems = control_find_problems(request->control, request->map);
    VECTOR_FOR_EACH(problem, &problems) {
        add_attention(list, problem_kind_name(problem->kind),
                      json_port(request->map, problem->port), json_text("%s", problem->text));
        json_object_set_new(json_array_get(list, json_array_size(list) - 1), "peer",
                            json_known_place(&problem->peer));
    }
    VECTOR_FREE(&problems);
}

static json_t *describe_attention(const struct request *request, const struct sm_status *status)
{
    json_t *list = list_concerns(request->control, request->view, status);
    note_unsaved_state(list);
    struct error fault;
    if (history_is_failing(watch_history(request->control->watch), &fault))
        add_attention(list, "history", NULL, json_text("%s", fault.text));
    note_problems(request, list);
    return list;
}

static void print_routing(struct request *request, const json_t *routing)
{
    FILE *out = request->out;
    const json_t *roots = json_object_get(routing, "roots");
    const json_t *passed_over = json_object_get(routing, "passed_over");
    fprintf(out, "Routing:    %s, because %s\n", member_text(routing, "engine"),
            member_text(routing, "reason"));
    for (size_t i = 0; i < json_array_size(passed_over); i++)
        fprintf(out, "            passed over %s\n",
                json_string_value(json_array_get(passed_over, i)));
    if (*member_text(routing, "credit_loop"))
        fprintf(out, "            CREDIT LOOP: %s\n", member_text(routing, "credit_loop"));
    for (size_t i = 0; i < json_array_size(roots) && i < ROOTS_SHOWN; i++) {
        fputs(i ? ", " : "Roots:      ", out);
        print_value(request, out, json_array_get(roots, i));
    }
    if (json_array_size(roots) > ROOTS_SHOWN)
        fprintf(out, " and %zu more", json_array_size(roots) - ROOTS_SHOWN);
    if (json_array_size(roots))
        putc('\n', out);
}

static void print_sweep(FILE *out, const json_t *sweep)
{
    fprintf(out, "Last sweep: ended %s after %.1f ms, with %.0f Gets and %.0f Sets; cause: %s\n",
            member_text(sweep, "ended"), member_number(sweep, "duration_ms"),
            member_number(sweep, "gets"), member_number(sweep, "sets"),
            member_text(sweep, "cause"));
    for (unsigned phase = 0; phase < PHASE_COUNT; phase++)
        fprintf(out, "%s%s %.1f", phase ? ", " : "            ", sweep_phase_name(phase),
                member_number(json_object_get(sweep, "phases_ms"), sweep_phase_name(phase)));
    fputs(" ms\n", out);
}

static void print_attention(struct request *request, const json_t *list, bool has_credit_loop)
{
    static const struct heading columns[] = {
        {"kind", "KIND"}, {"port", "WHERE"}, {"text", "WHAT"}, {0}};
    size_t count = json_array_size(list);
    size_t shown =
        count < PROBLEMS_SHOWN || request_option(request, "all") ? count : PROBLEMS_SHOWN;
    if (count)
        fprintf(request->out, "\nNeeds attention (%zu):\n", count);
    else
        fprintf(request->out, "\nNothing%s needs attention.\n", has_credit_loop ? " else" : "");
    struct listing *listing = listing_open(request, columns);
    for (size_t i = 0; i < shown; i++)
        listing_add(listing, json_incref(json_array_get(list, i)));
    listing_close(listing, NULL);
    if (shown < count)
        fprintf(request->out, "and %zu more; weftctl status --all lists them\n", count - shown);
}

static void print_status(struct request *request, const json_t *status)
{
    FILE *out = request->out;
    const json_t *master = json_object_get(status, "master"),
                 *counts = json_object_get(status, "counts");
    bool is_up = json_is_true(json_object_get(status, "subnet_up"));
    bool is_master = strcmp(member_text(status, "state"), sm_state_name(SM_MASTER)) == 0;
    fprintf(out,
            "State:      %s%s, priority %.0f, running for %s\nPort:       %s, %s\nMaster:     ",
            member_text(status, "state"),
            !is_master ? ""
            : is_up    ? ", subnet up"
                       : ", subnet NOT up",
            member_number(status, "priority"),
            duration_text((int64_t)(member_number(status, "uptime_s") * SECOND)).text,
            member_text(status, "device"), member_text(status, "port_guid"));
    if (json_is_object(master)) {
        print_value(request, out, json_object_get(master, "port"));
        fprintf(out, ", %s: %s\n", is_master ? "this SM" : member_text(master, "port_guid"),
                member_text(master, "reason"));
    } else {
        fputs("none yet\n", out);
    }
    const json_t *view = json_object_get(status, "standby_view");
    if (json_is_object(view))
        fprintf(out, "View:       %s%s\n", member_text(view, "text"),
                json_is_false(json_object_get(view, "subnet_up")) ? "; its subnet is NOT up" : "");
    if (json_is_object(json_object_get(status, "routing")))
        print_routing(request, json_object_get(status, "routing"));
    if (!json_is_null(json_object_get(view, "age_s")))
        fprintf(
            out,
            "Fabric:     %.0f switches, %.0f adapters, %.0f routers; %.0f of %.0f links Active; "
            "%.0f LIDs\n",
            member_number(counts, "switches"), member_number(counts, "cas"),
            member_number(counts, "routers"), member_number(counts, "active_links"),
            member_number(counts, "links"), member_number(counts, "lids"));
    if (member_number(counts, "vports"))
        fprintf(out, "Virtual:    %.0f of %.0f virtual ports Active\n",
                member_number(counts, "active_vports"), member_number(counts, "vports"));
    if (json_is_object(json_object_get(status, "last_sweep")))
        print_sweep(out, json_object_get(status, "last_sweep"));
    print_attention(request, json_object_get(status, "attention"),
                    *member_text(json_object_get(status, "routing"), "credit_loop"));
}

/* The map is taken after the status, so that it holds all that the status claims. */
static void read_status(struct request *request, struct sm_status *status)
{
    sm_read_status(request->control->settings.sm, status);
    view_release(request->view);
    *request->view = view_hold(request->control->settings.sm);
    shared_unref(request->map);
    request->map = shared_ref(request->view->map);
}

/* A standby with no copy still knows where the SMs are. */
static json_t *locate_sm(const struct request *request, uint64_t port_guid)
{
    const struct map *own = map_hold(sm_maps(request->control->settings.sm));
    const struct map *map = request->map ? request->map : own;
    json_t *place = map ? json_port(map, map_find_port(map, port_guid)) : json_null();
    shared_unref(own);
    return place;
}

static json_t *describe_view(const struct view *view)
{
    char *text = view_describe(view);
    const struct summary *master = view->copy.summary;
    json_t *answer =
        !text ? json_null()
        : master
            ? json_pack("{ss ss sb sf}", "text", text, "master_host", master->host, "subnet_up",
                        master->subnet_up, "age_s", (double)view_age(view) / SECOND)
            : json_pack("{ss sn sn sn}", "text", text, "master_host", "subnet_up", "age_s");
    free(text);
    return answer;
}

static json_t *describe_offline(const struct request *request)
{
    json_t *attention = json_array();
    note_problems(request, attention);
    return json_pack("{so so so}", "routing", describe_routing(request->map, false), "counts",
                     describe_counts(request->map), "attention", attention);
}

json_t *status_describe(struct request *request)
{
    if (!request->control)
        return describe_offline(request);
    const struct control_settings *settings = &request->control->settings;
    struct sm_status status;
    struct pipeline_stats stats;
    read_status(request, &status);
    pipeline_read_stats(sm_pipeline(settings->sm), &stats);
    json_t *master = NULL;
    if (status.master_guid)
        master = json_pack("{so so so}", "port_guid", json_guid(status.master_guid), "port",
                           locate_sm(request, status.master_guid), "reason",
                           json_text("%s", status.master_reason));
    json_t *answer = json_pack(
        "{ss ss sb si sf so so so? so so sI so? so}", "version", WEFT_VERSION, "state",
        sm_state_name(status.state), "subnet_up", status.subnet_up, "priority", status.priority,
        "uptime_s", (double)stats.uptime / SECOND, "device",
        json_text("%s", settings->transport->name), "port_guid", json_guid(status.port_guid),
        "master", master, "routing", describe_routing(request->map, status.routes_adaptively),
        "counts", describe_counts(request->map), "sweeps", (json_int_t)status.sweeps, "last_sweep",
        status.sweeps ? describe_sweep(&status.last_sweep) : NULL, "attention",
        describe_attention(request, &status));
    json_object_set_new(answer, "standby_view", describe_view(request->view));
    return answer;
}

int command_status(struct request *request, struct error *error)
{
    if (request_option(request, "check"))
        return error_set(error, EINVAL, "only weftctl itself takes --check");
    return reply(request, status_describe(request), print_status);
}

static json_t *describe_sm(const struct request *request, const struct peer_sm *sm, bool is_self)
{
    const char *note = is_self           ? "this SM"
                       : sm->is_barred   ? "it is not in allowed_sm_guids"
                       : sm->key_differs ? "it has another SM_Key"
                                         : NULL;
    return json_pack("{so so ss si sb sb ss?}", "port_guid", json_guid(sm->port_guid), "port",
                     locate_sm(request, sm->port_guid), "state", sm_state_name(sm->state),
                     "priority", sm->priority, "self", is_self, "key_differs",
                     sm->key_differs && !sm->is_barred, "note", note);
}

int command_sms(struct request *request, struct error *error)
{
    static const struct heading columns[] = {
        {"port_guid", "PORT GUID"}, {"port", "WHERE"}, {"state", "STATE"},
        {"priority", "PRIORITY"},   {"note", "NOTE"},  {0},
    };
    (void)error;
    struct sm_status status;
    read_status(request, &status);
    struct peer_sm self = {
        .port_guid = status.port_guid, .state = status.state, .priority = status.priority};
    struct listing *listing = listing_open(request, columns);
    listing_add(listing, describe_sm(request, &self, true));
    for (unsigned i = 0; i < status.peer_count; i++)
        listing_add(listing, describe_sm(request, &status.peers[i], false));
    return listing_close(listing, NULL);
}
