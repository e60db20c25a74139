/*
 * Drives the emulator by hand, on a frozen clock. Switches s0 to s3 form a ring, from port 1 of
 * each to port 2 of the next. Port 3 of each leads to port 1 of a two-port host, h0 to h3.
 * Requests come from h0, and fields are read through libibmad, not the emulator's own layout.
 */
#pragma once

#include "core/wire/field.h"
#include "test/support/unit.h"
#include "vendor/sim/sim.h"

enum { S0, S1, S2, S3, H0, H1, H2, H3, RIG_NODES };
enum { RIG_SWITCHES = 4, RIG_PORTS = 20, NEXT = 1, PREVIOUS = 2, HOST = 3 };
enum { NO_REPLY = -1, REFUSED = 0x1c, UNSUPPORTED = 0x0c };

#define LID_OF(node) ((node) + 1)

/* What has come to one endport. */
struct inbox {
    struct sim_listener listener;
    unsigned packets, traps, changes;
    bool declines;
    struct sim_packet last;
    struct umad_smp mad, trap;
};

struct rig {
    struct sim *sim;
    struct sim_port *endports[RIG_NODES];
    struct inbox inboxes[RIG_NODES];
    uint64_t tid, mkey;
    uint8_t data[UMAD_LEN_DM_DATA]; /* the payload of the next request, and then of its reply */
};

/* Even switches have an enhanced port 0. Loop checks are on. */
struct rig *rig_new(enum speed speed, struct sim_settings settings);
/* The same with every link Active, and routes that never use the link from s3 to s0. */
struct rig *rig_new_active(enum speed speed, struct sim_settings settings);
/* Fails the test if the referee has findings. */
void rig_free(struct rig *rig);

/* These return the status of the reply, or NO_REPLY. SMPs go round the ring by port 1. */
int rig_send(struct rig *rig, struct mad_address to, struct umad_smp *mad);
struct umad_smp rig_directed(struct rig *rig, unsigned node, uint8_t method, uint16_t attribute,
                             uint32_t modifier);
int rig_get(struct rig *rig, unsigned node, uint16_t attribute, uint32_t modifier);
int rig_set(struct rig *rig, unsigned node, uint16_t attribute, uint32_t modifier);
int rig_by_lid(struct rig *rig, struct mad_address to, uint8_t mgmt_class, uint8_t method,
               uint16_t attribute, uint32_t modifier);

/* Reads a port, and leaves in rig->data a Set that changes nothing but to give it its LIDs. */
void rig_prepare(struct rig *rig, unsigned node, uint32_t port);
int rig_set_port(struct rig *rig, unsigned node, uint32_t port, enum MAD_FIELDS field,
                 uint32_t value);
uint32_t rig_port_field(struct rig *rig, unsigned node, uint32_t port, enum MAD_FIELDS field);
int rig_set_switch(struct rig *rig, unsigned node, enum MAD_FIELDS field, uint32_t value);
void rig_route(struct rig *rig, unsigned node, unsigned lid, uint8_t output);
void rig_multicast(struct rig *rig, unsigned node, uint16_t mask); /* of FIRST_MLID */
int rig_set_pkeys(struct rig *rig, unsigned node, unsigned port, uint16_t first, uint16_t second,
                  uint16_t third);
enum port_state rig_state(struct rig *rig, unsigned node, unsigned port);

/* Moves the clock and fires what is then due. */
void rig_wait(struct rig *rig, int64_t duration);
void rig_command(struct rig *rig, const char *command);
/* The rule of the one finding, "none" or "several". The findings are then cleared. */
const char *rig_take_finding(struct rig *rig);
#define assert_finding(rig, rule) assert_string_equal(rig_take_finding(rig), (rule))
#define assert_no_finding(rig) assert_finding(rig, "none")
