/*
 * This SM as others see it, shared by the sweeper and the receivers of SMInfo requests and traps.
 */
#pragma once

#include "core/map/published.h"
#include "core/pipeline/pipeline.h"
#include "receivers/events.h"

struct identity {
    uint64_t port_guid;
    _Atomic enum sm_state state; /* written by the state machine alone */
    /*
     * While Discovering, it shows as not active. A master gives way to a better SM at first sight,
     * so one that has yet to copy the master's SA must not be seen.
     */
    atomic_bool is_hidden;
    /* The watchdog's findings, which hold until the state machine has acted on them. */
    atomic_bool was_paused, is_stuck;
    atomic_uint priority, activity;
    atomic_uint master_priority;    /* master_sm_priority, or 0 during a handover by order */
    _Atomic uint64_t sm_key, m_key; /* as configured */
    /* What the local port showed when it was last read. */
    _Atomic uint64_t port_key;
    atomic_uint port_protection;

    /* May be NULL. It sees each Get of SMInfo, and may add to the reply's data. */
    void (*answer_greeting)(void *context, const struct umad_smp *request, uint8_t *reply);
    void *greeting_context;

    struct pipeline *pipeline;
    struct published_map *maps;
    struct event_queue *events;
};

/* The state, as far as the SM can be trusted to act on it. */
static inline enum sm_state identity_state(const struct identity *identity)
{
    enum sm_state state = identity->state;
    if (identity->is_stuck)
        return SM_NOT_ACTIVE;
    return state == SM_MASTER && identity->was_paused ? SM_DISCOVERING : state;
}

static inline bool identity_is_master(const struct identity *identity)
{
    return identity_state(identity) == SM_MASTER;
}

/* The priority that it shows. */
static inline unsigned identity_priority(const struct identity *identity)
{
    unsigned own = identity->priority, raised = identity->master_priority;
    return identity->state == SM_MASTER && raised > own ? raised : own;
}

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

/*
 * Answers Gets of SMInfo from now on, and queues the Sets that carry the right keys for the state
 * machine. Call before pipeline_start.
 */
void sm_info_serve(struct identity *identity);
/* Answers a queued Set, once it has taken effect or been refused. */
void sm_info_reply(struct identity *identity, const struct mad *request, bool is_accepted);
