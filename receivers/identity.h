/*
 * This SM as others see it, shared by the sweeper and the receivers of SMInfo requests and traps.
 */
#pragma once

#include "core/map/published.h"
#include "core/pipeline/pipeline.h"
#include "receivers/inbox.h"

struct identity {
    uint64_t port_guid;
    _Atomic enum sm_state state;
    /*
     * While Discovering, it shows as not active. A master gives way to a better SM at first sight,
     * so one that has yet to copy the master's SA must not be seen.
     */
    atomic_bool is_hidden;
    atomic_uint priority, activity;
    _Atomic uint64_t sm_key, m_key; /* as configured */
    /* What the local port showed when it was last read. */
    _Atomic uint64_t port_key;
    atomic_uint port_protection;

    /* May be NULL. It sees each Get of SMInfo, and may add to the reply's data. */
    void (*answer_greeting)(void *context, const struct umad_smp *request, uint8_t *reply);
    void *greeting_context;

    struct pipeline *pipeline;
    struct published_map *maps;
    struct inbox *inbox;
};

/* The AttributeModifier of a Set of SMInfo. */
enum sm_control {
    CONTROL_HANDOVER = 1,
    CONTROL_ACKNOWLEDGE,
    CONTROL_DISABLE,
    CONTROL_STANDBY,
    CONTROL_DISCOVER,
};

/* Writes our SMInfo. */
void identity_encode(struct identity *identity, uint8_t *sm_info);
/* Answers SMInfo from now on. Call before pipeline_start. */
void sm_info_serve(struct identity *identity);
