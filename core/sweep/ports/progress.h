/* How far each port has come, shared by the cohorts and their stages. */
#pragma once

#include "core/sweep/ports/bring_up.h"
#include "core/sweep/retries.h"

enum progress {
    PROGRESS_IN_ORDER,
    PROGRESS_QUEUED,     /* for the next cohort */
    PROGRESS_STRAGGLING, /* until its queries have ended */
    PROGRESS_WAITING,    /* for bring_up_resume */
    PROGRESS_RESTING,    /* until its retry */

    /* The stages of a cohort. */
    PROGRESS_READ_PKEYS,
    PROGRESS_ENDPORT_PKEYS,
    PROGRESS_SWITCH_PKEYS,
    PROGRESS_OWN_LID,
    PROGRESS_LID,
    PROGRESS_SWITCH_SETTINGS,
    PROGRESS_ADAPTER_SIZE,
    PROGRESS_ROUTES,
    PROGRESS_READ_QOS,
    PROGRESS_QOS,
    PROGRESS_ARM,
    PROGRESS_LOOK_FOR_RESET,
    PROGRESS_ACTIVATE_BACKBONE,
    PROGRESS_ACTIVATE_HOSTS,
    PROGRESS_REVIEW,
    PROGRESS_END,

    FIRST_STAGE = PROGRESS_READ_PKEYS,
};

/* Cohorts of each kind are formed apart. The first three are the priorities. */
enum { RETRY_COHORT = PRIORITY_COUNT, COHORT_KINDS };

struct port_progress {
    uint32_t cohort;     /* its number, while `progress` is a stage */
    uint32_t checked_by; /* on port 0: the last cohort that looked for a reset of the switch */
    uint16_t queries;    /* those that are out */
    uint8_t progress;    /* enum progress */
    uint8_t kind;        /* of the cohort for which it is queued */
    uint8_t failures;    /* passes in a row that failed */
    bool has_failed : 1; /* in this pass */
    bool has_pkeys : 1;
    bool is_dirty_again : 1; /* it must be reviewed once more after this pass */
    bool was_in_order : 1, is_set_aside : 1;
    bool is_unchecked : 1; /* armed, and its switch has not been looked at since */
    bool is_listed_as_waiting : 1;
    bool is_resetting : 1, distrusts_qos : 1;
};

struct cohort {
    struct bring_up *bring_up;
    uint32_t number;
    unsigned kind;
    struct client client;
    port_list ports;

    enum progress stage;
    bool has_begun_stage, has_hosts_to_activate, has_activated;
    size_t next_port;
    uint64_t routes_ticket;
    uint64_t sets_before; /* subnet->sets at the start of the stage */
    int64_t wait_until;
};

struct bring_up {
    struct subnet *subnet;
    struct discovery *discovery;
    struct tables *tables;
    struct pkeys *pkeys;
    struct port_settings *settings;

    struct port_table progress;
    port_list queued[COHORT_KINDS], waiting, written;
    struct retries retries;
    VECTOR(struct cohort *) cohorts;
    uint32_t last_cohort;
    bool has_assigned_lids;
    bool must_resume; /* the waiting ports may have what they waited for */

    unsigned qos_refusals; /* since the last report */
    struct name qos_refuser;
};

static inline struct port_progress *progress_of(struct bring_up *bring_up, struct port_ref ref)
{
    return port_table_at(&bring_up->progress, bring_up->subnet->draft, ref);
}

/* Whether the port is still in the map and in the cohort. */
static inline bool cohort_has(const struct cohort *cohort, struct port_ref ref)
{
    struct bring_up *bring_up = cohort->bring_up;
    if (!subnet_port(bring_up->subnet, ref))
        return false;
    const struct port_progress *progress = progress_of(bring_up, ref);
    return progress->progress >= FIRST_STAGE && progress->cohort == cohort->number;
}

/* Each takes the port out of its cohort, if it is in one. */
void progress_queue(struct bring_up *bring_up, struct port_ref ref);
void progress_wait(struct bring_up *bring_up, struct port_ref ref);
/* Has the port tried again: at once a few times, and then ever more rarely. */
void progress_fail(struct bring_up *bring_up, struct port_ref ref);
/* Leaves the port out of the subnet for now, and says so once. */
void progress_set_aside(struct bring_up *bring_up, struct port_ref ref, enum exclusion exclusion);
void progress_finish(struct bring_up *bring_up, struct port_ref ref);

void progress_queue_all(struct bring_up *bring_up);
void progress_queue_waiting(struct bring_up *bring_up);
