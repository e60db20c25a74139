/* A transport whose far end the test plays by hand. There is one at a time. */
#pragma once

#include "vendor/transport.h"

struct sent_smp {
    struct umad_smp smp;
    unsigned timeout_ms;
    int64_t time;
};

struct transport *played_port_open(void);
void played_port_close(void);
void played_port_deliver(const struct mad *mad);
size_t played_port_sent_count(void);
struct sent_smp played_port_sent(size_t index);
/* Delivers a GetResp that echoes it. */
void played_port_answer(size_t index);
