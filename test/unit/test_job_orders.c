/* Jobs as they are read from what users write, and as they are stored. */
#include <errno.h>
#include <string.h>

#include "core/control/commands/job/flows.h"
#include "core/ha/store/job_text.h"
#include "core/map/draft.h"
#include "test/support/routed.h"
#include "test/support/unit.h"

static struct error error;
static struct map *map;
static struct host_index hosts;

/* Adapter n has the port GUID 0xn01. Host c names its adapters in another way, and d lacks one. */
static int set_up(void **state)
{
    static const char *const descriptions[] = {"a HCA-1",  "a HCA-2",  "b HCA-1", "b HCA-2",
                                               "c mlx5_0", "c mlx5_1", "d HCA-2"};
    struct fabric *fabric = fabric_new();
    fabric->origin = fabric_add_node(fabric, NODE_SWITCH, 0x10, 8, "leaf");
    for (size_t i = 1; i <= ARRAY_SIZE(descriptions); i++)
        fabric_connect(fabric, fabric->origin, i,
                       fabric_add_node(fabric, NODE_CA, i << 8, 1, descriptions[i - 1]), 1,
                       (struct link_rate){4, 0});
    map = written_map(fabric);
    hosts = host_index_new(map);
    return 0;
}

static int tear_down(void **state)
{
    host_index_destroy(&hosts);
    shared_unref(map);
    return 0;
}

/* Drops the job. */
static void assert_flows(const struct cluster_job *job, const char *expected)
{
    char text[200] = "";
    FOR_EACH_FLOW(flow, job)
        sprintf(text + strlen(text), "%u:%d>%d@%g ", flow->ring, (int)(flow->from >> 8),
                (int)(flow->to >> 8), flow->weight);
    assert_string_equal(text, expected);
    shared_unref(job);
}

static struct cluster_job *ring(const char *name, const char *list)
{
    struct cluster_job *job;
    assert_int_equal(job_from_hosts(&hosts, name, list, &job, &error), 0);
    return job;
}

static void each_rail_has_a_ring(void **state)
{
    assert_flows(ring("x", "b,a,d,c"), "0:3>1@1 0:1>5@1 0:5>3@1 1:4>2@1 1:2>7@1 1:7>6@1 1:6>4@1 ");
    assert_flows(ring("x", "d,a"), "0:7>2@1 0:2>7@1 ");
    assert_flows(ring("x", "a"), "");
}

static void weights_are_shares_of_the_busiest_port(void **state)
{
    char text[] = "a b 30\n\n a:hca-2 ; 0x0000000000000701 ; 10\na a\nb c 0\n",
         bad[] = "a b\nb a -1";
    struct cluster_job *job;
    assert_int_equal(job_from_flows(map, &hosts, "x", "file", text, &job, &error), 0);
    assert_flows(job, "0:1>3@0.75 0:2>4@0.75 0:2>7@0.25 ");
    assert_int_equal(job_from_flows(map, &hosts, "x", "file", bad, &job, &error), EINVAL);
    assert_non_null(strstr(error.text, "file:2: a weight"));
}

static void a_pair_needs_a_route_and_a_partition(void **state)
{
    struct cluster_job *job = ring("x", "a,d");
    struct port_ref port = map_find_port(map, 0x701);
    assert_int_equal(job_check_paths(map, job, &error), 0);

    struct map *changed = draft_from(map);
    struct port *walled = draft_edit_port(changed, port);
    walled->pkeys = shared_edit(walled->pkeys, sizeof *walled->pkeys, 0);
    walled->pkeys[0] = 0x8123;
    assert_int_equal(job_check_paths(changed, job, &error), ENETUNREACH);
    assert_non_null(strstr(error.text, "no partition"));

    struct node *leaf = draft_edit_node(changed, map->local.node);
    leaf->lft = shared_edit(leaf->lft, shared_size(leaf->lft), NO_ROUTE);
    leaf->lft[walled->lid] = NO_ROUTE;
    assert_int_equal(job_check_paths(changed, job, &error), ENETUNREACH);
    assert_non_null(strstr(error.text, "no route"));
    shared_unref(changed);
    shared_unref(job);
}

static void amend(const struct order_book **book, const char *name, struct cluster_job *job,
                  time_t now)
{
    const struct order_book *old = *book;
    const struct jobs *running = book_jobs(old, NULL, now);
    *book = book_with_job(old, running, name, job);
    shared_unref(running);
    shared_unref(old);
    shared_unref(job);
}

/* A standby that was away all along must not bring a job back. */
static void jobs_that_have_ended_do_not_pile_up(void **state)
{
    const struct order_book *book = book_new();
    struct cluster_job *brief = ring("brief", "a,b");
    brief->expires_at = 500;
    amend(&book, "brief", brief, 0);
    amend(&book, "lasting", ring("lasting", "c,a"), 0);
    amend(&book, "0", ring("0", "a,b"), 0);
    const struct order_book *stale = shared_ref(book);
    for (time_t now = 1; now < 1000; now++) {
        char name[24];
        sprintf(name, "%ld", now - 1);
        amend(&book, name, NULL, now);
        assert_int_equal(book_count(book, KIND_JOB), now < 500 ? 2 : 1);
        sprintf(name, "%ld", now);
        amend(&book, name, ring(name, "a,b"), now);
    }
    const struct order_book *merged = book_merge(stale, book);
    const struct jobs *jobs = book_jobs(merged, NULL, 0);
    assert_in_range(merged->count, 2, 300);
    assert_int_equal(jobs->count, 2);
    assert_string_equal(jobs_find(jobs, "lasting")->hosts, "c,a");
    assert_flows(shared_ref(jobs_find(jobs, "999")), "0:1>3@1 0:3>1@1 1:2>4@1 1:4>2@1 ");
    shared_unref(jobs);
    shared_unref(merged);
    shared_unref(stale);
    shared_unref(book);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rail_has_a_ring),
        cmocka_unit_test(weights_are_shares_of_the_busiest_port),
        cmocka_unit_test(a_pair_needs_a_route_and_a_partition),
        cmocka_unit_test(jobs_that_have_ended_do_not_pile_up),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
