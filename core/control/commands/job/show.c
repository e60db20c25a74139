/* weftctl job list and show: what the tables in the switches mean for the jobs. */
#include <inttypes.h>
#include <string.h>

#include "core/control/commands/job/actions.h"
#include "core/control/output.h"
#include "core/control/perfmgr/perfmgr.h"
#include "core/control/state.h"
#include "core/control/times.h"
#include "core/ha/job_orders.h"
#include "core/policy/policy.h"
#include "routing/jobs/sharing.h"
#include "routing/jobs/traffic.h"

enum { MOST_ROWS = 20, MOST_HOST_TEXT = 60 };

static json_t *describe_hosts(const struct request *request, const struct cluster_job *job)
{
    if (!job->hosts)
        return json_null();
    bool is_cut = !request->json && strlen(job->hosts) > MOST_HOST_TEXT;
    return is_cut ? json_text("%.*s...", MOST_HOST_TEXT, job->hosts) : json_text("%s", job->hosts);
}

static json_t *describe_time(const struct request *request, time_t time)
{
    if (!time)
        return json_null();
    return request->json ? json_time((struct timespec){.tv_sec = time})
                         : json_string(wall_text(time * WALL_SECOND).text);
}

static json_t *describe_job(const struct request *request, const struct cluster_job *job,
                            struct job_share share)
{
    return json_pack(
        "{so so sI sf sf sI sI so so}", "name", json_text("%s", job->name), "hosts",
        describe_hosts(request, job), "flows", (json_int_t)job->flow_count, "line_rate_percent",
        100 * share.mean, "slowest_ring_percent", 100 * share.least, "absent_flows",
        (json_int_t)share.absent_flows, "broken_flows", (json_int_t)share.broken_flows, "added",
        describe_time(request, job->added_at), "expires", describe_time(request, job->expires_at));
}

int job_list(struct request *request, struct error *error)
{
    static const struct heading columns[] = {
        {"name", "JOB"},
        {"flows", "FLOWS"},
        {"line_rate_percent", "% OF LINE RATE"},
        {"added", "ADDED"},
        {"expires", "EXPIRES"},
        {"hosts", "HOSTS"},
        {0},
    };
    (void)error;
    const struct jobs *jobs = job_orders_hold(request->control->settings.sm);
    struct sharing sharing = sharing_measure(request->map, jobs);
    struct listing *listing = listing_open(request, columns);
    for (size_t i = 0; i < jobs_count(jobs); i++)
        listing_add(listing, describe_job(request, jobs->items[i], sharing.shares[i]));
    sharing_destroy(&sharing);
    shared_unref(jobs);
    return listing_close(listing, "There are no jobs.");
}

static json_t *describe_link(const struct map *map, struct port_ref port)
{
    return json_pack("{so so}", "port", json_port(map, port), "peer",
                     json_port(map, map_port(map, port)->peer));
}

/* The crossings are all those of one link. */
static json_t *describe_sharing(const struct map *map, const struct jobs *jobs,
                                const struct crossing *first, const struct crossing *end)
{
    json_t *link = describe_link(map, first->port), *names = json_array();
    for (const struct crossing *crossing = first; crossing < end; crossing++)
        if (crossing == first || crossing->job != crossing[-1].job)
            json_array_append_new(names, json_text("%s", jobs->items[crossing->job]->name));
    json_object_update_new(link,
                           json_pack("{sI sf so}", "flows", (json_int_t)(end - first),
                                     "load_percent", 100.0 * first->utilisation, "jobs", names));
    return link;
}

static void add_fault(json_t *faults, const struct map *map, struct port_ref port, const char *kind,
                      json_t *text)
{
    json_t *link = describe_link(map, port);
    json_object_update_new(link, json_pack("{ss so}", "kind", kind, "text", text));
    json_array_append_new(faults, link);
}

static bool read_counters(const struct request *request, struct port_ref port,
                          struct port_counters *counters)
{
    const struct node *node = map_node(request->map, port.node);
    return node && perfmgr_read_port(request->control->perfmgr, node->guid, port.port, counters);
}

/* Waiting holds up one direction of a cable. The rest is told once for both, as `cables` records.
 */
static void find_faults(const struct request *request, struct port_ref port,
                        struct guid_table **cables, json_t *faults)
{
    const struct map *map = request->map;
    const struct port_ref ends[] = {port, map_port(map, port)->peer};
    struct port_counters counters;
    if (read_counters(request, port, &counters) && map->policy &&
        counters.recent_wait > map->policy->options.perfmgr_xmit_wait_threshold)
        add_fault(faults, map, port, "congested",
                  json_text("%" PRIu64 " ticks of waiting to send in %s", counters.recent_wait,
                            duration_text(counters.interval).text));
    if (guid_table_find(*cables, (uint64_t)ends[1].node << 8 | ends[1].port, NULL))
        return;
    guid_table_put(cables, (uint64_t)port.node << 8 | port.port, 0);
    if (link_is_slow(map, port))
        add_fault(faults, map, port, "slow",
                  json_text("runs at %s, not %s", rate_text(map_port(map, port)->rate).text,
                            rate_text(link_capability(map, port)).text));
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
        if (read_counters(request, ends[i], &counters) && counters_faults(&counters))
            add_fault(faults, map, ends[i], "errors",
                      json_text("%" PRIu64 " errors, %" PRIu64 " of them new at the last reading",
                                counters_faults(&counters), counters.recent_faults));
}

static void describe_links(const struct request *request, const struct jobs *jobs,
                           const struct sharing *sharing, uint32_t job, json_t *answer)
{
    json_t *shared = json_array(), *faults = json_array();
    struct guid_table *cables = NULL;
    const struct crossing *all = sharing->crossings.items;
    json_int_t links = 0;
    for (size_t first = 0, end = 0; first < sharing->crossings.count; first = end) {
        bool is_used = false;
        while (end < sharing->crossings.count && port_ref_equal(all[end].port, all[first].port))
            is_used |= all[end++].job == job;
        if (!is_used)
            continue;
        links++;
        if (all[first].job != all[end - 1].job || exceeds(all[first].utilisation, 1))
            json_array_append_new(shared,
                                  describe_sharing(request->map, jobs, all + first, all + end));
        find_faults(request, all[first].port, &cables, faults);
    }
    struct perfmgr_summary pass = perfmgr_read_summary(request->control->perfmgr);
    json_object_update_new(
        answer, json_pack("{sI so so so}", "links", links, "shared_links", shared, "faults", faults,
                          "counters_age_s",
                          pass.passes ? json_real(clock_ms(clock_now() - pass.ended) / 1000)
                                      : json_null()));
    shared_unref(cables);
}

static void print_rows(struct request *request, const char *title, const struct heading *columns,
                       const json_t *rows)
{
    size_t count = json_array_size(rows);
    if (!count)
        return;
    json_t *shown = json_array();
    for (size_t i = 0; i < count && i < MOST_ROWS; i++)
        json_array_append(shown, json_array_get(rows, i));
    fprintf(request->out, "\n%s\n", title);
    print_table(request, columns, shown);
    if (count > MOST_ROWS)
        fprintf(request->out, "and %zu more, which --json lists\n", count - MOST_ROWS);
    json_decref(shown);
}

static void print_job(struct request *request, const json_t *job)
{
    static const struct heading shared_columns[] = {{"port", "FROM"},   {"peer", "TO"},
                                                    {"flows", "FLOWS"}, {"load_percent", "LOAD %"},
                                                    {"jobs", "JOBS"},   {0}};
    static const struct heading fault_columns[] = {
        {"port", "PORT"}, {"peer", "FAR END"}, {"kind", "KIND"}, {"text", "DETAIL"}, {0}};
    FILE *out = request->out;
    const json_t *shared = json_object_get(job, "shared_links"),
                 *faults = json_object_get(job, "faults");
    fprintf(out, "Job:       %s, added %s%s%s\n", member_text(job, "name"),
            member_text(job, "added"), *member_text(job, "expires") ? ", expires " : "",
            member_text(job, "expires"));
    if (*member_text(job, "hosts"))
        fprintf(out, "Hosts:     %s\n", member_text(job, "hosts"));
    fprintf(out, "Flows:     %.0f", member_number(job, "flows"));
    if (member_number(job, "absent_flows") + member_number(job, "broken_flows") > 0)
        fprintf(out, ", of which %.0f have an end that is down and %.0f have no route",
                member_number(job, "absent_flows"), member_number(job, "broken_flows"));
    fprintf(out, "\nExpected:  %.0f%% of line rate, and %.0f%% on its slowest ring\n",
            member_number(job, "line_rate_percent"), member_number(job, "slowest_ring_percent"));
    fprintf(out, "Links:     %.0f, of which %zu are shared or overloaded\nFaults:    %zu",
            member_number(job, "links"), json_array_size(shared), json_array_size(faults));
    if (json_is_null(json_object_get(job, "counters_age_s")))
        fputs("; no counters have been read, which weftctl errors --now does\n", out);
    else
        fprintf(out, ", by the counters of %s ago\n",
                duration_text((int64_t)(member_number(job, "counters_age_s") * SECOND)).text);
    print_rows(request, "Shared or overloaded links", shared_columns, shared);
    print_rows(request, "Faults on its routes", fault_columns, faults);
}

int job_show(struct request *request, struct error *error)
{
    const char *name = request_argument(request, 1);
    const struct jobs *jobs = job_orders_hold(request->control->settings.sm);
    size_t index = jobs_position(jobs, name);
    if (index == jobs_count(jobs)) {
        shared_unref(jobs);
        return job_refuse_unknown(name, error);
    }
    struct sharing sharing = sharing_measure(request->map, jobs);
    json_t *answer = describe_job(request, jobs->items[index], sharing.shares[index]);
    describe_links(request, jobs, &sharing, index, answer);
    sharing_destroy(&sharing);
    shared_unref(jobs);
    return reply(request, answer, print_job);
}
