/* Two adapters, "sm" and "host", on one cable and made Active by hand, with no SM running. */
#pragma once

#include "vendor/sim/simulation.h"

enum { SM_LID = 1, HOST_LID = 2, SECOND_PKEY = 0x8005 };

struct two_hosts {
    struct simulation *simulation;
    struct transport *sm, *host; /* neither is claimed */
};

/* SECOND_PKEY is at index 1 on "sm" and at index 2 on "host". */
void two_hosts_start(struct two_hosts *net, const struct simulation_settings *settings);
void two_hosts_stop(struct two_hosts *net);
/* Moves the clock and runs the timers. */
void two_hosts_advance(struct two_hosts *net, int64_t duration);
/* Claims the port, and represses the trap by which the port says so. */
void claim_quietly(struct transport *transport);
/* Changes one field of the PortInfo of the transport's own port. */
void set_own_port(struct transport *transport, int field, uint32_t value);

/* A PathRecord request addressed to "sm". */
struct mad sa_request(uint8_t method, uint64_t tid);
/* The next MAD, which must come. */
struct mad take_mad(struct transport *transport);
void assert_no_mad(struct transport *transport);
