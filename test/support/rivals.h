/* For tests of several SMs on a testbed, or of one SM after another. Failures fail the test. */
#pragma once

#include <string.h>

#include "receivers/identity.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

/* The name of a generated fabric's Nth adapter, from 1. Its GUID rises with N. */
#define HOST(number) (host_name(number).text)

struct name host_name(unsigned number);
struct sim_port_status host_port(struct testbed *bed, unsigned number);

enum sm_state state_of(struct test_sm *sm);
/* When the SM last knew its copy of the master to be whole and current, or 0. */
int64_t copied_at(struct test_sm *sm);
/* Lets time pass until this SM is master of a working subnet. Returns how long that took. */
int64_t await_sole_master(struct testbed *bed, struct test_sm *sm);
/* Lets time pass in long strides, which is cheaper where no timeout matters. */
void pass_seconds(unsigned seconds);
/* sm_order, with the clock running. */
int give_order(struct test_sm *sm, struct sm_order order);

/* Sends a MAD from an adapter, and puts the answer in its place. False if none comes at once. */
bool host_transact(struct testbed *bed, unsigned from, struct mad *mad);

/* An SMInfo request from an adapter that has no SM. */
struct sm_info_request {
    unsigned from; /* the adapter's number */
    uint16_t lid;
    uint64_t m_key, sm_key;
    enum sm_control control; /* 0 for a Get */
    enum sm_state claimed;
};

struct sm_info_reply {
    bool is_answered;
    uint16_t status;
    uint64_t sm_key;
    uint32_t activity;
    enum sm_state state;
};

struct sm_info_reply ask_sm_info(struct testbed *bed, struct sm_info_request request);
/* Whether the master's SA answers an adapter at once. */
bool sa_answers(struct testbed *bed, unsigned from);

/* While it is on, SMInfo requests to the port vanish, as they do into a process that hangs. */
struct gag {
    struct sim_listener listener;
};

void gag_on(struct testbed *bed, struct gag *gag, struct sim_port *port);
void gag_off(struct testbed *bed, struct gag *gag);

/* A digest of all that traffic relies on: LIDs, P_Keys by index, links and unicast tables. */
uint64_t fabric_digest(struct testbed *bed);
