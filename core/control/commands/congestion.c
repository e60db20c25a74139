/*
 * weftctl congestion: the ports that wait to send, and where the waiting starts. A port waits
 * because the switch that it feeds cannot pass its packets on. So the cause lies downstream, at
 * the first port on those routes that is full without waiting, or whose host does not keep up.
 */
#include <errno.h>
#include <sys/param.h>

#include "core/control/commands/commands.h"
#include "core/control/commands/window.h"
#include "core/control/output.h"
#include "core/control/selection.h"
#include "core/control/server.h"
#include "core/control/state.h"
#include "core/control/watch/watch.h"

enum { DEFAULT_TOP = 20, PORTS_TRACED = 200, TREES_SHOWN = 3, NOW_INTERVAL_MS = 1000 };

/* A port that waits much less than the one that feeds it does not explain that one. */
#define SHARE_OF_THE_WAIT 0.1
#define BUSY_PERCENT 50

struct survey {
    const struct map *map;
    struct loads loads;
    int64_t time, span;
    bool is_found;
    struct guid_table *causes; /* by place_key of node id and port: the next port, packed */
};

struct rank {
    struct port_ref end, root;
    double wait, percent;
};

static struct rank rank_of(const struct survey *survey, struct port_ref end)
{
    struct load load = loads_at(&survey->loads, end);
    return (struct rank){end, .wait = load.wait,
                         .percent = load_percent(load, map_port(survey->map, end)->rate)};
}

static int compare_worst_first(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    int order = COMPARE(MAX(b->wait, 0), MAX(a->wait, 0));
    order = order ? order : COMPARE(b->percent, a->percent);
    return order ? order
                 : COMPARE(a->end.node * 256 + a->end.port, b->end.node * 256 + b->end.port);
}

/* The ports of the next switch by which the packets from this port may go on. */
static void find_outputs(const struct map *map, struct port_ref end, bool *is_output)
{
    struct port_ref entry = map_port(map, end)->peer;
    const struct node *from = map_node(map, end.node), *next = map_node(map, entry.node);
    for (unsigned lid = 1; lid <= map->top_lid; lid++)
        if (from->type != NODE_SWITCH || node_out_port(from, lid) == end.port)
            is_output[node_out_port(next, lid)] = true;
    is_output[entry.port] = false;
}

/* The port that holds this one back, or the port itself if none does. */
static struct port_ref find_cause(const struct survey *survey, struct port_ref end)
{
    const struct map *map = survey->map;
    const struct node *next = map_node(map, map_port(map, end)->peer.node);
    double wait = loads_at(&survey->loads, end).wait;
    if (wait <= 0 || next->type != NODE_SWITCH)
        return end;
    bool is_output[UINT8_MAX + 1] = {0};
    find_outputs(map, end, is_output);
    struct rank waiting = {end, .wait = wait * SHARE_OF_THE_WAIT},
                busy = {end, .percent = BUSY_PERCENT};
    FOR_EACH_PORT(number, next) {
        if (!is_output[number] || !next->ports[number].peer.node)
            continue;
        struct rank output = rank_of(survey, port_ref(next->id, number));
        waiting = output.wait > waiting.wait ? output : waiting;
        busy = output.percent > busy.percent ? output : busy;
    }
    return port_ref_equal(waiting.end, end) ? busy.end : waiting.end;
}

/* The last step leads to a port that does not wait, or whose own wait has a cause of its own. */
static struct port_ref find_root(struct survey *survey, struct port_ref end)
{
    for (unsigned hops = 0; hops < MAX_HOPS; hops++) {
        uint64_t key = place_key(end.node, end.port), packed;
        if (!guid_table_find(survey->causes, key, &packed)) {
            struct port_ref cause = find_cause(survey, end);
            guid_table_put(&survey->causes, key, packed = (uint64_t)cause.node << 8 | cause.port);
        }
        struct port_ref cause = port_ref(packed >> 8, packed & UINT8_MAX);
        if (loads_at(&survey->loads, cause).wait <=
                loads_at(&survey->loads, end).wait * SHARE_OF_THE_WAIT ||
            port_ref_equal(cause, end))
            return cause;
        end = cause;
    }
    return end;
}

typedef VECTOR(struct rank) rank_list;

static void add_rank(const struct survey *survey, rank_list *ranks, struct port_ref end)
{
    const struct port *port = map_port(survey->map, end);
    if (!port || !port->peer.node)
        return;
    struct rank rank = rank_of(survey, end);
    if (rank.wait > 0 || rank.percent >= 0.05)
        VECTOR_PUSH(ranks, rank);
}

static rank_list rank_ports(const struct survey *survey, const struct selection *selection)
{
    rank_list ranks = {0};
    port_list ends = selection_list_ends(selection);
    VECTOR_FOR_EACH(end, &ends)
        add_rank(survey, &ranks, *end);
    VECTOR_FREE(&ends);
    if (!selection->ports.count)
        FOR_EACH_NODE(node, survey->map)
            FOR_EACH_PORT(number, node)
                add_rank(survey, &ranks, port_ref(node->id, number));
    VECTOR_SORT(&ranks, compare_worst_first);
    return ranks;
}

static void print_tree(struct request *request, const struct survey *survey, struct port_ref root,
                       size_t held_back)
{
    const struct map *map = survey->map;
    struct port_ref peer = map_port(map, root)->peer;
    struct rank rank = rank_of(survey, root);
    fprintf(request->out, "Congestion starts at %s, which sends to %s: ", port_name(map, root).text,
            port_name(map, peer).text);
    if (rank.percent >= BUSY_PERCENT)
        fprintf(request->out, "its link is %.0f%% used", rank.percent);
    else if (map_is_switch(map, peer.node))
        fputs("it waits, though no port beyond it is busy", request->out);
    else
        fputs("the adapter does not take what is sent to it", request->out);
    fprintf(request->out, ". Other ports that wait for it: %zu.\n", held_back);
}

/* In the order of the worst port of each. */
static void print_trees(struct request *request, const struct survey *survey,
                        const struct rank *ranks, size_t count)
{
    struct port_ref shown[TREES_SHOWN];
    size_t trees = 0;
    for (size_t i = 0; i < count && trees < TREES_SHOWN; i++) {
        size_t held_back = 0;
        bool is_new = ranks[i].root.node;
        for (size_t j = 0; j < trees; j++)
            is_new &= !port_ref_equal(shown[j], ranks[i].root);
        if (!is_new)
            continue;
        for (size_t j = i; j < count; j++)
            held_back += port_ref_equal(ranks[j].root, ranks[i].root) &&
                         !port_ref_equal(ranks[j].end, ranks[i].root);
        print_tree(request, survey, shown[trees++] = ranks[i].root, held_back);
    }
}

static void print_ranking(struct request *request, struct survey *survey, rank_list ranks,
                          uint64_t top)
{
    static const struct heading columns[] = {{"from", "FROM"},
                                             {"to", "TO"},
                                             {"wait_per_s", "WAIT/s"},
                                             {"use_percent", "USE %"},
                                             {"transmit_gbps", "Gb/s"},
                                             {"root", "STARTS AT"},
                                             {0}};
    const struct map *map = survey->map;
    size_t traced = MIN(ranks.count, MAX(top, PORTS_TRACED));
    struct listing *listing = listing_open(request, columns);
    for (size_t i = 0; i < traced; i++) {
        struct rank *rank = &ranks.items[i];
        rank->root = rank->wait > 0 ? find_root(survey, rank->end) : port_ref(NO_NODE, 0);
        if (i < top)
            listing_add(listing,
                        json_pack("{so so so so so so}", "from", json_port(map, rank->end), "to",
                                  json_port(map, map_port(map, rank->end)->peer), "wait_per_s",
                                  json_whole_figure(rank->wait), "use_percent",
                                  json_figure(rank->percent), "transmit_gbps",
                                  json_figure(load_gbps(loads_at(&survey->loads, rank->end))),
                                  "root", json_port(map, rank->root)));
    }
    listing_close(listing, "No port waited or was in use.");
    if (request->json)
        return;
    print_trees(request, survey, ranks.items, traced);
    fprintf(request->out, "Measured over the %s until %s.\n",
            duration_text(survey->span * MICROSECOND).text, wall_text(survey->time).text);
}

static void find_past_loads(struct transaction *transaction, void *context)
{
    struct survey *survey = context;
    survey->is_found =
        counters_find_loads(transaction, survey->map, &survey->time, &survey->span, &survey->loads);
}

static int read_past(struct request *request, struct survey *survey, struct error *error)
{
    int64_t asked;
    survey->loads = loads_new(survey->map);
    if (parse_time(request_option(request, "at"), "--at", wall_now(), &asked, error))
        return EINVAL;
    survey->time = asked;
    int code = history_read_counters(watch_history(request->control->watch), find_past_loads,
                                     survey, error);
    return code || survey->is_found
               ? code
               : error_set(error, ENODATA, "the history has no reading that covers %s",
                           wall_text(asked).text);
}

static int read_present(struct request *request, struct survey *survey, struct error *error)
{
    struct perfmgr *perfmgr = request->control->perfmgr;
    if (request_option(request, "now")) {
        int code = perfmgr_pass(perfmgr, error);
        if (!code && !server_linger(request, NOW_INTERVAL_MS))
            code = error_set(error, ECANCELED, "the SM is stopping");
        if (code || (code = perfmgr_pass(perfmgr, error)))
            return code;
    }
    struct perfmgr_summary pass = perfmgr_read_summary(perfmgr);
    if (pass.passes < 2)
        return error_set(error, ENODATA,
                         "this needs two readings of the counters; weftctl congestion --now makes "
                         "them, and weftsm --perfmgr does so at intervals");
    survey->loads = loads_read(perfmgr, survey->map);
    survey->time = wall_now() - (clock_now() - pass.ended) / MICROSECOND;
    survey->span = pass.span / MICROSECOND;
    return 0;
}

int command_congestion(struct request *request, struct error *error)
{
    const char *name = request_argument(request, 0), *top_text = request_option(request, "top");
    uint64_t top = DEFAULT_TOP;
    if (top_text && parse_number(top_text, "--top", 1, UINT32_MAX, &top, error))
        return EINVAL;
    if (request_option(request, "at") && request_option(request, "now"))
        return error_set(error, EINVAL, "give --now or --at, but not both");
    struct selection selection = selection_new(request->control, request->map);
    struct survey survey = {.map = request->map};
    int code = name ? selection_add(&selection, name, error) : 0;
    if (!code)
        code = (request_option(request, "at") ? read_past : read_present)(request, &survey, error);
    if (!code) {
        rank_list ranks = rank_ports(&survey, &selection);
        print_ranking(request, &survey, ranks, top);
        VECTOR_FREE(&ranks);
    }
    loads_destroy(&survey.loads);
    shared_unref(survey.causes);
    selection_destroy(&selection);
    return code;
}
