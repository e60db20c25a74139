/* weftctl job plan: routes a FABRIC, steers it for the jobs in a file, and compares the two. */
#include <errno.h>

#include "core/base/clock.h"
#include "core/control/commands/job/actions.h"
#include "core/control/commands/job/queue.h"
#include "core/control/output.h"
#include "routing/jobs/sharing.h"
#include "routing/live/change.h"
#include "routing/live/rehearsal.h"

/* With no policy, routing runs on this thread alone. */
static int64_t cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* Trades the map for the one whose switches hold the routes. False if there are none. */
static bool write_routes(const struct map **map, const struct routes *routes)
{
    if (!routes)
        return false;
    const struct map *later = rehearsal_map_holding(*map, routes);
    shared_unref(*map);
    shared_unref(routes);
    *map = later;
    return true;
}

static void print_answer(struct request *request, const json_t *answer)
{
    static const struct heading columns[] = {{"name", "JOB"},
                                             {"flows", "FLOWS"},
                                             {"before_percent", "% WITHOUT"},
                                             {"after_percent", "% WITH"},
                                             {0}};
    print_table(request, columns, json_object_get(answer, "jobs"));
    fprintf(request->out,
            "\nRings run at %.1f%% of line rate without routes for jobs, and at %.1f%% with them.\n"
            "That moves %.0f table entries, and took %.1f ms of CPU time; the cold start's routes "
            "took %.1f ms.\n",
            member_number(answer, "before_percent"), member_number(answer, "after_percent"),
            member_number(answer, "entries_moved"), member_number(answer, "steering_ms"),
            member_number(answer, "routing_ms"));
}

static json_t *compare(const struct map *plain, const struct map *steered, const struct jobs *jobs)
{
    struct sharing before = sharing_measure(plain, jobs), after = sharing_measure(steered, jobs);
    json_t *rows = json_array();
    for (size_t i = 0; i < jobs->count; i++)
        json_array_append_new(rows, json_pack("{ss sI sf sf}", "name", jobs->items[i]->name,
                                              "flows", (json_int_t)jobs->items[i]->flow_count,
                                              "before_percent", 100 * before.shares[i].mean,
                                              "after_percent", 100 * after.shares[i].mean));
    json_t *answer = json_pack("{so sf sf sI}", "jobs", rows, "before_percent", 100 * before.mean,
                               "after_percent", 100 * after.mean, "entries_moved",
                               (json_int_t)change_count_unwritten(plain, steered->routes));
    sharing_destroy(&before);
    sharing_destroy(&after);
    return answer;
}

static int foresee(struct request *request, const struct jobs *jobs, struct error *error)
{
    struct change change;
    int64_t began = cpu_time();
    if (!write_routes(&request->map, routes_update(&(struct reroute_request){.map = request->map},
                                                   &change, error)))
        return EINVAL;
    int64_t routing = cpu_time() - began;
    routes_prepare_for_repair(request->map); /* as a daemon has, by the time that a job comes */

    const struct map *steered = shared_ref(request->map);
    bool is_sound = true;
    began = cpu_time();
    for (change.has_more = true; is_sound && change.has_more;)
        is_sound = write_routes(
            &steered,
            routes_steer(&(struct reroute_request){.map = steered, .jobs = jobs}, &change, error));
    int64_t steering = cpu_time() - began;
    if (is_sound) {
        json_t *answer = compare(request->map, steered, jobs);
        json_object_update_new(answer, json_pack("{sf sf}", "routing_ms", clock_ms(routing),
                                                 "steering_ms", clock_ms(steering)));
        reply(request, answer, print_answer);
    }
    shared_unref(steered);
    return is_sound ? 0 : EINVAL;
}

int job_plan(struct request *request, struct error *error)
{
    const char *path = request_argument(request, 2);
    char *text;
    int code = job_read_file(path, &text, error);
    if (code)
        return code;
    struct host_index index = host_index_new(request->map);
    const struct jobs *jobs;
    code = queue_read(&index, path, text, &jobs, error);
    host_index_destroy(&index);
    free(text);
    code = code ? code : foresee(request, jobs, error);
    shared_unref(jobs);
    return code;
}
