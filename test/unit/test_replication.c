/* The stream between two whole SMs: what a standby's copy holds, and who may read or write it. */
#include <errno.h>
#include <inttypes.h>
#include <zstd.h>

#include "core/control/disabled.h"
#include "core/ha/replication/message.h"
#include "core/ha/store/kinds.h"
#include "core/policy/partition_edits.h"
#include "routing/routes.h"
#include "sa/wire.h"
#include "test/support/rivals.h"
#include "test/support/scratch.h"

#define M_KEY "0x5ec2e75ec2e75ec2"

static struct testbed *bed;
static struct test_sm *master, *standby;

static void start(const char *key, const char *value)
{
    bed = testbed_new("fattree:4,3", &(struct simulation_settings){.start_hosts = true});
    master = testbed_start_sm(bed, HOST(1), "-p", "5", "-Q", key, value, NULL);
    testbed_await_up(bed, master);
    standby = testbed_start_sm(bed, HOST(2), "-p", "3", "-Q", key, value, NULL);
    AWAIT(copied_at(standby));
}

static int stop(void **state)
{
    testbed_free(bed);
    return 0;
}

static void assert_same_block(const void *a, const void *b)
{
    assert_true(!a == !b && shared_size(a) == shared_size(b));
    if (a)
        assert_memory_equal(a, b, shared_size(a));
}

/* Byte by byte, so that a field that is added to a port or node and not to the stream shows. */
static void assert_same_node(const struct node *original, const struct node *copied)
{
    struct node *node = xmemdup(copied, shared_size(copied));
#define SAME_BLOCK(field)                                                                          \
    (assert_same_block(original->field, node->field), node->field = original->field)
    SAME_BLOCK(lft);
    SAME_BLOCK(mft);
    SAME_BLOCK(unconfirmed_lft);
    for (unsigned number = 0; number <= node->port_count; number++) {
        SAME_BLOCK(ports[number].pkeys);
        SAME_BLOCK(ports[number].guids);
        SAME_BLOCK(ports[number].sl2vl);
        SAME_BLOCK(ports[number].arbitration);
    }
    assert_int_equal(shared_size(copied), shared_size(original));
    assert_memory_equal(node, original, shared_size(original));
    free(node);
}

static void assert_copy_is_true(void)
{
    const struct map *map = map_hold(sm_maps(master->sm));
    struct master_copy copy = replication_hold_copy(sm_replication(standby->sm));
    assert_int_equal(map_count(copy.map).endports, map_count(map).endports);
    assert_int_equal(copy.map->top_lid, map->top_lid);
    assert_string_equal(copy.map->routes->engine, map->routes->engine);
    FOR_EACH_NODE(node, map) {
        const struct node *copied = map_node(copy.map, node->id);
        assert_same_node(node, copied);
        assert_same_block(routes_lft(map->routes, node), routes_lft(copy.map->routes, copied));
        if (node->lft == routes_lft(map->routes, node))
            assert_ptr_equal(copied->lft, routes_lft(copy.map->routes, copied));
    }
    master_copy_release(&copy);
    shared_unref(map);
}

static bool copy_has_caught_up(void)
{
    const struct map *before = map_hold(sm_maps(master->sm));
    int64_t began = clock_now();
    AWAIT(copied_at(standby) > began);
    const struct map *after = map_hold(sm_maps(master->sm));
    shared_unref(before);
    shared_unref(after);
    return before == after;
}

static void the_copy_follows_the_master_through_faults_and_loss(void **state)
{
    static const char *const faults[] = {
        "cut leaf003[3]",    "kill spine1-001",    "kill leaf004",   "loss all 3",
        "revive spine1-001", "restore leaf003[3]", "revive leaf004", "reboot leaf006"};
    start("--m_key", M_KEY);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        testbed_fault(bed, "%s", faults[i]);
        testbed_await_up(bed, master);
        AWAIT(copy_has_caught_up());
        assert_copy_is_true();
    }
    assert_int_equal(testbed_events(bed, "replication", ""), 0);
}

static const struct part_version none;

static void a_frame_holds_no_m_key_and_nothing_damaged_or_replayed_passes(void **state)
{
    start("--m_key", M_KEY);
    struct part_version sent = {7, map_hold(sm_maps(master->sm))}, taken;
    byte_list frame = part_encode(PART_MAP, &none, &sent);
    enum { HEADER = 12, ROOM = 1 << 20 };
    uint8_t *plain = xmalloc(ROOM), key[8];
    size_t size = ZSTD_decompress(plain, ROOM, frame.items + HEADER, frame.count - HEADER);
    store64(key, master->policy->options.m_key);
    assert_true(size < ROOM && memmem(plain, size, "leaf001", 7) && !memmem(plain, size, key, 8));
    free(plain);

    struct error error;
    struct decoding decoding = {PART_MAP, &none, 8, master->policy};
    assert_int_equal(part_decode(&decoding, frame.items, frame.count, &taken, &error), ESTALE);
    decoding.sequence = 7;
    for (size_t at = HEADER + 8; at < frame.count; at += 7) {
        assert_int_equal(part_decode(&decoding, frame.items, at, &taken, &error), EBADMSG);
        assert_string_equal(error.text, "it is cut short");
        frame.items[at] ^= 0x55;
        assert_int_not_equal(part_decode(&decoding, frame.items, frame.count, &taken, &error), 0);
        frame.items[at] ^= 0x55;
    }
    assert_int_equal(part_decode(&decoding, frame.items, frame.count, &taken, &error), 0);
    part_version_clear(&taken);
    frame.items[HEADER - 1]++;
    assert_int_equal(part_decode(&decoding, frame.items, frame.count, &taken, &error),
                     EPROTONOSUPPORT);
    part_version_clear(&sent);
    VECTOR_FREE(&frame);
}

/* Sees the stream's MADs on their way into a port. */
static struct tap {
    struct sim_listener listener;
    atomic_uint count, pieces, pieces_to_spoil;
    struct umad_sa_packet last;
} tap;

enum { MESSAGE_TYPE = 16, MESSAGE_DATA = 32 };

static bool watch(struct sim_listener *listener, const struct sim_packet *packet)
{
    struct umad_sa_packet *mad = (struct umad_sa_packet *)packet->message;
    if (be16toh(mad->mad_hdr.attr_id) != STREAM_ATTRIBUTE)
        return false;
    tap.count++;
    tap.last = *mad;
    tap.pieces += mad->data[MESSAGE_TYPE] == MESSAGE_PIECE;
    if (mad->data[MESSAGE_TYPE] == MESSAGE_PIECE && tap.pieces_to_spoil) {
        tap.pieces_to_spoil--;
        mad->data[MESSAGE_DATA + 24] ^= 0x55;
    }
    return false;
}

static void start_tap(struct test_sm *sm, unsigned pieces_to_spoil)
{
    AWAIT(hosts_counters(bed->simulation->hosts).settled == 16 && copy_has_caught_up());
    tap = (struct tap){{watch}, .pieces_to_spoil = pieces_to_spoil};
    sim_listen(bed->sim, sm->port, &tap.listener);
}

static void a_standby_at_rest_costs_ten_mads_a_second(void **state)
{
    start("--sweep", "0");
    testbed_pass(5 * SECOND);
    start_tap(standby, 0);
    testbed_pass(10 * SECOND);
    assert_in_range(tap.count, 10, 100);
    assert_int_equal(tap.pieces, 0);
}

static void a_damaged_frame_is_named_and_fetched_whole(void **state)
{
    start("--sweep", "0");
    start_tap(standby, 1);
    testbed_fault(bed, "cut leaf003[3]");
    AWAIT(copy_has_caught_up());
    assert_copy_is_true();
    assert_int_equal(testbed_events(bed, "replication", "is not used"), 1);
}

static void a_token_is_good_only_from_its_own_lid_and_none_can_be_guessed(void **state)
{
    start("--sweep", "0");
    start_tap(master, 0);
    AWAIT(tap.count);
    struct mad mad = {.address = {.qp = 1, .lid = host_port(bed, 1).lid}};
    sim_lock(bed->sim);
    mad.sa = tap.last;
    sim_unlock(bed->sim);
    mad.sa.data[MESSAGE_TYPE] = MESSAGE_FETCH;
    struct mad request = mad;
    assert_true(host_transact(bed, 2, &request) && !request.header.status);
    request = mad;
    assert_true(host_transact(bed, 4, &request));
    assert_int_equal(be16toh(request.header.status), SA_BAD_ATTRIBUTE);
    for (unsigned byte = 0; byte < TOKEN_SIZE; byte++) {
        request = mad;
        request.sa.data[byte] ^= 1;
        assert_true(host_transact(bed, 2, &request));
        assert_int_equal(be16toh(request.header.status), SA_BAD_ATTRIBUTE);
        assert_memory_equal(request.sa.data, (uint8_t[sizeof mad.sa.data]){0}, sizeof mad.sa.data);
    }
}

static void an_sm_with_another_sm_key_gets_nothing(void **state)
{
    start("--sm_key", "0x77");
    testbed_stop_sm(bed, standby);
    standby = testbed_start_sm(bed, HOST(2), "--sm_key", "0", NULL);
    AWAIT(state_of(standby) == SM_STANDBY);
    testbed_pass(5 * SECOND);
    struct master_copy copy = replication_hold_copy(sm_replication(standby->sm));
    assert_true(!copy.master_guid && !copy.map && !copy.registries);
}

/* Makes the greetings that reach a port, and the replies to its own, a later release's. */
static bool raise_format(struct sim_listener *listener, const struct sim_packet *packet)
{
    enum { GREETING_MAGIC = 24, GREETING_FORMAT = 28 };
    struct umad_smp *smp = (struct umad_smp *)packet->message;
    if (be16toh(smp->attr_id) == UMAD_SM_ATTR_SM_INFO && smp->data[GREETING_MAGIC])
        store16(smp->data + GREETING_FORMAT, STREAM_FORMAT + 1);
    return false;
}

static void raise_format_at(unsigned host)
{
    static struct sim_listener listeners[3];
    listeners[host] = (struct sim_listener){.receive = raise_format};
    sim_listen(bed->sim, sim_find_endport(bed->sim, HOST(host), NULL), &listeners[host]);
}

static void raise_format_at_standby(struct transport *transport)
{
    raise_format_at(2);
}

static void a_later_stream_is_named_and_not_used(void **state)
{
    start("--sweep", "0");
    testbed_stop_sm(bed, standby);
    raise_format_at(1);
    bed->prepare = raise_format_at_standby;
    standby = testbed_start_sm(bed, HOST(2), "-p", "3", "-Q", NULL);
    testbed_pass(3 * SECOND);
    assert_true(testbed_events(bed, "replication", "another release of Weft") > 0);
    assert_int_equal(copied_at(standby), 0);
    uint64_t digest = fabric_digest(bed);
    testbed_stop_sm(bed, master);
    await_sole_master(bed, standby);
    assert_int_equal(fabric_digest(bed), digest);
}

static void give_drain(struct test_sm *sm, uint64_t guid)
{
    const struct order_book *book = store_hold(sm_store(sm->sm), NULL);
    const struct order_book *later = book_with_drain(book, (struct drain){guid, 0, "spine"});
    store_merge(sm_store(sm->sm), later);
    shared_unref(later);
    shared_unref(book);
}

static bool has_drain(struct test_sm *sm, uint64_t guid)
{
    const struct order_book *book = store_hold(sm_store(sm->sm), NULL);
    bool has = book_has_drain(book, guid, 0);
    shared_unref(book);
    return has;
}

static void a_standby_gives_orders_only_under_a_chosen_key(void **state)
{
    start("--sm_key", "1");
    give_drain(standby, 0x51);
    testbed_pass(3 * SECOND);
    assert_false(has_drain(master, 0x51));
    testbed_free(bed);

    start("--sm_key", "0x77");
    give_drain(standby, 0x51);
    testbed_quiesce();
    assert_true(has_drain(master, 0x51));
}

static void a_master_takes_the_orders_of_an_sm_that_led_while_it_was_away(void **state)
{
    const char *first = scratch_path("first"), *second = scratch_path("second");
    bed = testbed_new("fattree:4,2", NULL);
    master = testbed_start_sm(bed, HOST(1), "-p", "5", "--cache_dir", first, NULL);
    standby = testbed_start_sm(bed, HOST(2), "--cache_dir", second, NULL);
    AWAIT(copied_at(standby));
    testbed_stop_sm(bed, master);
    await_sole_master(bed, standby);
    give_drain(standby, 0x52);
    testbed_stop_sm(bed, standby);

    master = testbed_start_sm(bed, HOST(1), "-p", "5", "--cache_dir", first, NULL);
    testbed_await_up(bed, master);
    testbed_start_sm(bed, HOST(2), "--cache_dir", second, NULL);
    AWAIT(has_drain(master, 0x52));
}

static void start_far_apart(void)
{
    start("--sweep", "10");
    testbed_stop_sm(bed, standby);
    standby = testbed_start_sm(bed, HOST(16), "-p", "3", "-Q", NULL);
    AWAIT(copied_at(standby));
}

/* The master keeps hosts 1 and 2. */
static void split(void)
{
    testbed_fault(bed, "cut leaf001[3]");
    testbed_fault(bed, "cut leaf001[4]");
    AWAIT(testbed_status(standby).subnet_up && state_of(standby) == SM_MASTER);
}

static void merge(void)
{
    testbed_fault(bed, "restore leaf001[3]");
    await_sole_master(bed, master);
    testbed_pass(3 * SECOND);
}

static void two_masters_that_merge_keep_the_orders_of_both(void **state)
{
    start_far_apart();
    split();
    give_drain(master, 0x53);
    give_drain(standby, 0x54);
    merge();
    AWAIT(has_drain(master, 0x54) && has_drain(standby, 0x53));
}

static void edit_partitions(struct test_sm *sm, const char *change)
{
    assert_int_equal(give_order(sm, (struct sm_order){ORDER_EDIT_PARTITIONS, .change = change}), 0);
}

static void create_partition(struct test_sm *sm, const char *name, unsigned host)
{
    char change[128];
    snprintf(change, sizeof change, "%s=0x0010 : ;\n%s=0x0010 : 0x%016" PRIx64 "=full;\n", name,
             name, host_port(bed, host).guid);
    edit_partitions(sm, change);
}

static bool holds_the_key(unsigned host)
{
    const struct map *map = map_hold(sm_maps(master->sm));
    struct endpoint endpoint = map_find_endpoint(map, host_port(bed, host).guid);
    bool holds = endpoint_partition_key(&endpoint, 0x10);
    shared_unref(map);
    return holds;
}

static void a_partition_that_one_half_deleted_is_not_found_again(void **state)
{
    start_far_apart();
    create_partition(master, "red", 9);
    testbed_pass(SECOND);
    split();
    edit_partitions(master, EDITS_DROP "red=0x0010\n");
    merge();
    assert_false(holds_the_key(9));
}

static void a_partition_that_one_half_created_can_be_deleted(void **state)
{
    start_far_apart();
    split();
    create_partition(standby, "red", 9);
    merge();
    assert_true(holds_the_key(9));
    edit_partitions(master, EDITS_DROP "red=0x0010\n");
    assert_false(holds_the_key(9));
}

static void two_partitions_with_one_key_stay_apart_and_the_loser_is_named(void **state)
{
    start_far_apart();
    split();
    create_partition(master, "blue", 2);
    create_partition(standby, "red", 9);
    merge();
    assert_true(holds_the_key(2) && !holds_the_key(9));
    const struct map *map = map_hold(sm_maps(master->sm));
    assert_string_equal(policy_displaced_partition(map->policy), "red");
    shared_unref(map);
}

static void a_port_is_enabled_when_another_sm_has_ended_its_order(void **state)
{
    start("--sm_key", "0x77");
    uint64_t leaf = sim_node(bed->sim, testbed_port(bed, "leaf004", 0).node)->guid;
    store_port_order(sm_store(master->sm), KIND_DISABLE, leaf, 1, "a cable");
    AWAIT(testbed_port(bed, "leaf004", 1).state == PORT_DOWN);
    testbed_pass(SECOND);
    store_port_order(sm_store(standby->sm), KIND_DISABLE, leaf, 1, NULL);
    AWAIT(testbed_port(bed, "leaf004", 1).state == PORT_ACTIVE);
}

#define TEST(name) cmocka_unit_test_teardown(name, stop)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(the_copy_follows_the_master_through_faults_and_loss),
        TEST(a_frame_holds_no_m_key_and_nothing_damaged_or_replayed_passes),
        TEST(a_standby_at_rest_costs_ten_mads_a_second),
        TEST(a_damaged_frame_is_named_and_fetched_whole),
        TEST(a_token_is_good_only_from_its_own_lid_and_none_can_be_guessed),
        TEST(an_sm_with_another_sm_key_gets_nothing),
        TEST(a_later_stream_is_named_and_not_used),
        TEST(a_standby_gives_orders_only_under_a_chosen_key),
        TEST(a_master_takes_the_orders_of_an_sm_that_led_while_it_was_away),
        TEST(two_masters_that_merge_keep_the_orders_of_both),
        TEST(a_partition_that_one_half_deleted_is_not_found_again),
        TEST(a_partition_that_one_half_created_can_be_deleted),
        TEST(two_partitions_with_one_key_stay_apart_and_the_loser_is_named),
        TEST(a_port_is_enabled_when_another_sm_has_ended_its_order),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
