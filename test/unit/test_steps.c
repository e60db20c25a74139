/* Steps of the sweeper, each driven alone: with no state machine, no term and no other step. */
#include "core/ha/orders.h"
#include "core/sweep/discovery/discovery.h"
#include "core/sweep/forwarding/tables.h"
#include "core/sweep/ports/lids.h"
#include "core/sweep/ports/pkeys.h"
#include "core/sweep/state.h"
#include "routing/routes.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

static struct testbed *bed;
static struct transport *transport;
static struct wakeup wakeup;
static struct identity identity;
static struct subnet subnet;
static struct discovery *discovery;
static port_list endports;

static void exchange_smps(void)
{
    subnet_flush(&subnet);
    testbed_quiesce();
    subnet_take_facts(&subnet);
}

static void finish(struct client *client)
{
    while (client_is_busy(client))
        exchange_smps();
}

static struct changes discover(void)
{
    do {
        discovery_advance(discovery);
        exchange_smps();
    } while (!discovery_is_done(discovery, PRIORITY_BACKGROUND));
    return discovery_take_changes(discovery);
}

static int lay_out(void **state)
{
    bed = testbed_new("fattree:4,2", NULL);
    const struct policy *policy = policy_from_flags((const char *[]){NULL}, NULL);
    transport = simulation_transport(bed->simulation, NULL, NULL);
    wakeup_init(&wakeup);
    struct pipeline_settings settings = orders_pipeline_settings(&policy->options);
    identity =
        (struct identity){transport->port_guid, .pipeline = pipeline_new(transport, &settings)};
    subnet = (struct subnet){.identity = &identity,
                             .exchange = exchange_new(identity.pipeline, all_receivers, &wakeup),
                             .state = state_open(NULL, false, &wakeup)};
    subnet_init(&subnet, policy);
    shared_unref(policy);
    discovery = discovery_new(&subnet);
    pipeline_start(identity.pipeline);
    struct changes changes = discover();
    changes_free(&changes);
    FOR_EACH_NODE(node, subnet.draft)
        FOR_EACH_ENDPORT(number, node)
            VECTOR_PUSH(&endports, port_ref(node->id, number));
    return 0;
}

static int clear_away(void **state)
{
    VECTOR_FREE(&endports);
    discovery_free(discovery);
    pipeline_stop(identity.pipeline);
    pipeline_free(identity.pipeline);
    subnet_destroy(&subnet);
    exchange_free(subnet.exchange);
    state_close(subnet.state);
    transport->ops->close(transport);
    wakeup_destroy(&wakeup);
    testbed_free(bed);
    return 0;
}

static void discovery_returns_what_changed_and_writes_nothing(void **state)
{
    assert_int_equal(endports.count, 6 + 8);
    testbed_fault(bed, "cut spine001[2]");
    discovery_read_all(discovery, READ_IF_CHANGED, PRIORITY_REPAIR);
    struct changes changes = discover();
    assert_true(changes.has_lost);
    assert_int_equal(changes.flaps.count, 1);
    assert_int_equal(changes.new_links.count, 0);
    changes_free(&changes);

    testbed_fault(bed, "restore spine001[2]");
    discovery_read_all(discovery, READ_IF_CHANGED, PRIORITY_REPAIR);
    changes = discover();
    assert_false(changes.has_lost);
    assert_int_equal(changes.new_links.count, 1);
    changes_free(&changes);
    assert_int_equal(sim_counters(bed->sim).sets, 0);
}

static void a_lid_enters_the_map_only_once_it_is_confirmed(void **state)
{
    lids_assign(&subnet, &endports, false);
    VECTOR_FOR_EACH(ref, &endports) {
        uint16_t lid = lids_granted(&subnet, *ref).lid;
        assert_int_not_equal(lid, 0);
        assert_int_equal(map_find_lid(subnet.draft, lid).node, NO_NODE);
        assert_true(lids_confirm(&subnet, *ref));
        assert_true(port_ref_equal(map_find_lid(subnet.draft, lid), *ref));
    }
}

static void pkeys_that_are_in_place_are_not_written(void **state)
{
    struct pkeys *pkeys = pkeys_new(&subnet);
    struct client client = {0};
    client_open(&subnet, &client);
    struct port_ref host = endports.items[endports.count - 1];
    pkeys_read(pkeys, &client, host);
    finish(&client);
    pkeys_write(pkeys, &client, host);
    finish(&client);
    assert_true(pkeys_are_in_place(pkeys, host));
    uint64_t sets = sim_counters(bed->sim).sets;
    pkeys_write(pkeys, &client, host);
    assert_false(client_is_busy(&client));
    assert_int_equal(sim_counters(bed->sim).sets, sets);
    client_close(&subnet, &client);
    pkeys_free(pkeys);
}

static void tables_give_each_switch_its_routes(void **state)
{
    lids_assign(&subnet, &endports, false);
    VECTOR_FOR_EACH(ref, &endports)
        lids_confirm(&subnet, *ref);
    struct routing_jobs abandoned = {0};
    struct mft_blocks *blocks = mft_blocks_new(&subnet);
    struct tables *tables = tables_new(&subnet, blocks, &abandoned, &wakeup);
    while (!tables_advance(tables, true).has_written)
        exchange_smps();

    const struct node *spine = map_find_node(
        subnet.draft, sim_node(bed->sim, testbed_port(bed, "spine001", 0).node)->guid);
    for (unsigned lid = 1; lid <= endports.count; lid++) {
        uint8_t port = sim_lft(bed->sim, testbed_port(bed, "spine001", 0).node, lid);
        assert_int_not_equal(port, NO_ROUTE);
        assert_int_equal(port, routes_lft(subnet.draft->routes, spine)[lid]);
    }
    assert_int_equal(sim_counters(bed->sim).sets_of[UMAD_SM_ATTR_PORT_INFO], 0);

    /* A plan does not prune a fixed switch first, so it must gain no ports while one is made. */
    uint32_t id = spine->id;
    mft_blocks_use(blocks, 1, true);
    while (mft_blocks_advance(blocks), !mft_blocks_is_writable(blocks, id, 0))
        exchange_smps();
    struct map *snapshot = draft_from(subnet.draft);
    mft_blocks_mark_snapshot(blocks, draft_edit_node(snapshot, id));
    assert_false(mft_blocks_is_writable(blocks, id, 0));
    mft_blocks_thaw(blocks);
    assert_int_equal(mft_blocks_advance(blocks).dirty_end, 1);
    assert_true(mft_blocks_is_writable(blocks, id, 0));
    shared_unref(snapshot);

    tables_free(tables);
    mft_blocks_free(blocks);
    routing_jobs_reap(&abandoned, true);
}

#define ALONE(test) cmocka_unit_test_setup_teardown(test, lay_out, clear_away)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ALONE(discovery_returns_what_changed_and_writes_nothing),
        ALONE(a_lid_enters_the_map_only_once_it_is_confirmed),
        ALONE(pkeys_that_are_in_place_are_not_written),
        ALONE(tables_give_each_switch_its_routes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
