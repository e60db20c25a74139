/* Which links a plan takes to carry traffic, while Sets of PortState land at awkward moments. */
#include "core/sweep/forwarding/link_tickets.h"
#include "test/support/routed.h"
#include "test/support/running.h"
#include "test/support/unit.h"

enum { REACHED = 5 };

static struct running *running;
static struct link_tickets tickets;
static struct port_ref near, far;

static int start(void **state)
{
    running = running_start(load_fabric("fattree:4,2", 0, 0), 0, 1);
    tickets = (struct link_tickets){0};
    FOR_EACH_SWITCH(node, running->map)
        FOR_EACH_PORT(number, node)
            if (map_joins_switches(running->map, port_ref(node->id, number)))
                near = port_ref(node->id, number);
    far = map_port(running->map, near)->peer;
    return 0;
}

static int stop(void **state)
{
    link_tickets_destroy(&tickets);
    running_free(running);
    return 0;
}

static bool is_planned_for(enum port_state near_state, enum port_state far_state)
{
    draft_edit_port(running->map, near)->state = near_state;
    draft_edit_port(running->map, far)->state = far_state;
    struct map *snapshot = draft_from(running->map);
    port_list inactive = link_tickets_find_inactive(running->map);
    link_tickets_mark_snapshot(&tickets, snapshot, &inactive, REACHED);
    bool is_live = map_port(snapshot, near)->state >= PORT_ARMED ||
                   map_port(snapshot, far)->state >= PORT_ARMED;
    VECTOR_FREE(&inactive);
    shared_unref(snapshot);
    return is_live;
}

static void give_ticket(uint64_t ticket)
{
    link_tickets_put(&tickets, running->map, near, ticket);
}

static void a_late_set_to_armed_does_not_wake_a_withheld_link(void **state)
{
    assert_true(is_planned_for(PORT_INIT, PORT_INIT));
    give_ticket(LINK_WITHHELD);
    assert_false(is_planned_for(PORT_ARMED, PORT_INIT));
    link_tickets_forget(&tickets, running->map, REACHED);
    assert_false(is_planned_for(PORT_ARMED, PORT_ARMED));
    give_ticket(REACHED + 1);
    assert_false(is_planned_for(PORT_ARMED, PORT_ARMED));
    assert_true(is_planned_for(PORT_ACTIVE, PORT_ARMED));
}

static void a_link_that_may_have_been_sent_active_is_planned_for(void **state)
{
    give_ticket(REACHED + 1);
    assert_false(is_planned_for(PORT_INIT, PORT_INIT));
    link_tickets_forget(&tickets, running->map, REACHED + 1);
    give_ticket(LINK_WITHHELD);
    assert_true(is_planned_for(PORT_ARMED, PORT_ARMED));
}

static void a_link_that_is_found_armed_is_dormant(void **state)
{
    link_tickets_add(&tickets, running->map, near);
    assert_false(is_planned_for(PORT_ARMED, PORT_ARMED));
    give_ticket(REACHED);
    assert_true(is_planned_for(PORT_ARMED, PORT_ARMED));
}

int main(void)
{
#define ON_A_LINK(test) cmocka_unit_test_setup_teardown(test, start, stop)
    const struct CMUnitTest tests[] = {
        ON_A_LINK(a_late_set_to_armed_does_not_wake_a_withheld_link),
        ON_A_LINK(a_link_that_may_have_been_sent_active_is_planned_for),
        ON_A_LINK(a_link_that_is_found_armed_is_dormant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
