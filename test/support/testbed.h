/*
 * Whole SMs on an emulated fabric, in this process. The clock is frozen, and moves only while
 * every thread sleeps, so timeouts cost no time and a loaded machine causes none. The referee
 * looks for loops after every Set, and any finding fails the test when the testbed is freed.
 */
#pragma once

#include "core/ha/sm.h"
#include "vendor/sim/simulation.h"

struct test_sm {
    struct sm *sm;
    struct transport *transport;
    const struct policy *policy;
    struct sim_port *port;
};

struct testbed {
    struct simulation *simulation;
    struct sim *sim;
    VECTOR(struct test_sm *) sms;
    uint64_t journal_start;
    void (*prepare)(struct transport *transport); /* if set, it sees each SM's before the SM does */
};

/* `settings` may be NULL. WEFT_TEST_LOG=FLAGS in the environment shows the log. */
struct testbed *testbed_new(const char *source, const struct simulation_settings *settings);
/* Takes over the fabric. */
struct testbed *testbed_of(struct fabric *fabric, const struct simulation_settings *settings);
void testbed_free(struct testbed *bed);

/* On an endport as sim_find_endport names it, with weftsm's flags, which end in NULL. */
struct test_sm *testbed_start_sm(struct testbed *bed, const char *endport, ...)
    __attribute__((sentinel));
/* As the fabric sees it, this is the death of the SM's process. */
void testbed_stop_sm(struct testbed *bed, struct test_sm *sm);

void testbed_fault(struct testbed *bed, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Returns once every thread sleeps. The clock stands still. */
void testbed_quiesce(void);
/* Lets this much time pass. */
void testbed_pass(int64_t duration);
/* Lets time pass until the SM is master and its whole subnet works. Returns how long that took. */
int64_t testbed_await_up(struct testbed *bed, struct test_sm *sm);

#define AWAIT(condition)                                                                           \
    do {                                                                                           \
        testbed_quiesce();                                                                         \
        for (int64_t awaited = 0; !(condition); awaited += TESTBED_STEP) {                         \
            if (awaited > 200 * SECOND)                                                            \
                fail_msg("waited in vain for %s", #condition);                                     \
            testbed_pass(TESTBED_STEP);                                                            \
        }                                                                                          \
    } while (0)

#define TESTBED_STEP (100 * MILLISECOND)

struct sm_status testbed_status(struct test_sm *sm);
/* How many journal entries of a kind, since the testbed was made, hold `text`. */
unsigned testbed_events(const struct testbed *bed, const char *kind, const char *text);
struct sim_port_status testbed_port(struct testbed *bed, const char *node, unsigned number);
void testbed_assert_no_findings(struct testbed *bed);
