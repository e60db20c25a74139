/* What the parts of the step know of each host and its virtual ports. */
#pragma once

#include "core/policy/pkey_layout.h"
#include "core/sweep/retries.h"
#include "core/sweep/virtual/virtual_ports.h"

/* A virtual port that has cost this many rounds of refusals or Sets is left until the next poll. */
enum { MOST_ATTEMPTS = 8 };

struct vport_notes {
    uint64_t routes_ticket; /* its LID is routed once the tables have reached this */
    uint16_t ticketed_lid;
    uint8_t attempts;
    bool is_listed : 1; /* VPortState shows it, so a refusal is the adapter's fault */
    bool needs_info : 1, needs_description : 1, needs_pkeys : 1;
    bool is_suspect : 1; /* if it is not Active, another function may have taken its place */
    bool was_activated : 1, was_named : 1, was_asked_for_guids : 1, must_reregister : 1;
};

enum knowledge { UNKNOWN, ABSENT, PRESENT };

/* The others are the routes, the switch port, and whoever has a GUID that it wants. */
enum awaited { AWAITS_PORT, AWAITS_LEAVE_TO_WRITE, AWAITS_OTHERS };

struct host {
    uint32_t serial; /* tags its queries, and changes when they are void */
    uint16_t queries;
    uint8_t failures; /* rounds in a row */
    bool has_failed;  /* in this round */
    bool is_queued, is_waiting, is_resting;
    uint8_t awaited;  /* enum awaited */
    bool is_retrying; /* nothing waits for its present pass */
    bool is_unknown;  /* see virtual_ports_are_unknown */
    bool was_named;

    /* The survey. */
    uint8_t support; /* enum knowledge */
    bool has_general_info, has_info, is_dirty, needs_states;
    uint32_t general_info;
    uint8_t info[VIRTUALIZATION_SIZE];
    uint8_t enables, clears; /* Sets since it was last dirty */
    bool must_reregister, has_reregistered;
    bool distrusts_states;

    /* The settings. */
    uint8_t pkey_index; /* enum knowledge: whether VPortPKeyTable heeds the index */
    bool arms_first, wrote_switch_port;

    VECTOR(struct vport_notes) notes; /* by index */
};

struct virtual_ports {
    struct subnet *subnet;
    struct bring_up *bring_up;
    struct tables *tables;
    const struct policy *policy; /* that the hosts have been compared with */
    bool may_write;
    bool has_asked_for_review; /* of a switch port, which needs another turn */

    struct port_table hosts;
    struct client work, retry_work, polls;
    uint32_t last_serial;
    port_list queue, waiting, unknown, to_poll;
    size_t queue_start;
    struct retries retries;
    uint64_t generation; /* of the draft when the waiting hosts were last looked at */

    /* Room for working out one table after another. */
    struct wanted_pkeys wanted;
    struct pkey_layout layout;
};

/* A host that is being looked at. */
struct visit {
    struct virtual_ports *step;
    struct subnet *subnet;
    struct port_ref ref;
    struct host *host;
};

static inline struct visit visit_of(struct virtual_ports *step, struct port_ref ref)
{
    return (struct visit){step, step->subnet, ref,
                          port_table_at(&step->hosts, step->subnet->draft, ref)};
}

static inline const struct port *visit_port(const struct visit *visit)
{
    return subnet_port(visit->subnet, visit->ref);
}

static inline struct vport_ref visit_vport_ref(const struct visit *visit, unsigned index)
{
    return (struct vport_ref){visit->ref, index};
}

/* NULL if the map lacks it. An edit of any virtual port of the node makes the pointer stale. */
static inline const struct vport *visit_vport(const struct visit *visit, unsigned index)
{
    return map_vport(visit->subnet->draft, visit_vport_ref(visit, index));
}

/* Declares its loop variable: the index of each of the host's virtual ports in the map. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_INDEX(index, visit)                                                               \
    for (unsigned index = host_next_index(visit, 0); index; index = host_next_index(visit, index))
/* NOLINTEND(bugprone-macro-parentheses) */

/* host.c */

unsigned host_next_index(const struct visit *visit, unsigned after);
/* Earlier results go stale. */
struct vport_notes *host_notes(const struct visit *visit, unsigned index);

void host_wake(const struct visit *visit);
/* Has it asked which virtual ports it has. */
void host_mark_dirty(const struct visit *visit);

/* The client by which to send for the host. Add what is sent to its count of queries. */
struct client *host_client(const struct visit *visit);
void host_get(const struct visit *visit, const struct receiver *receiver, uint32_t modifier);
void host_set(const struct visit *visit, const struct receiver *receiver, uint32_t modifier,
              const uint8_t *data);

/* Says once what the adapter did that the sources do not foresee. */
void host_disagrees(const struct visit *visit, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void host_clear_fault(const struct visit *visit);
void host_set_fault(const struct visit *visit, unsigned index, enum vport_fault fault);
/* Counts a round against a virtual port. False, and it is given up for now, after too many. */
bool host_may_attempt(const struct visit *visit, unsigned index, const char *what);

/* survey.c: which virtual ports there are. */

/* Whether it may have any, by what is known without asking. */
bool survey_is_worthwhile(const struct subnet *subnet, struct port_ref ref);

static inline bool step_has_host(const struct virtual_ports *step, struct port_ref ref)
{
    return options_enable_vports(subnet_options(step->subnet)) &&
           survey_is_worthwhile(step->subnet, ref);
}

/* Sends what is needed next, if anything. */
void survey_host(const struct visit *visit);
/* Whether virtual ports are turned on, and all that the adapter shows have been read. */
bool survey_is_whole(const struct visit *visit);
/* Each takes a query that has been answered or refused. */
void survey_take_general_info(const struct visit *visit, const struct query *query);
void survey_take_virtualization(const struct visit *visit, const struct query *query);
void survey_take_states(const struct visit *visit, const struct query *query);
void survey_take_vport_info(const struct visit *visit, const struct query *query);

void survey_poll(const struct visit *visit);
bool survey_poll_shows_change(const struct visit *visit, const struct query *query);

/* admission.c: which of them may have the GUIDs that they show. */

void admit_vports(const struct visit *visit);
/* Whether one that was turned away would now be admitted. */
bool admission_is_open(const struct visit *visit);

/* settings.c: what they are given. */

bool settings_lack_lids(const struct visit *visit);
/* Each sends what is needed, if anything. */
void settings_read(const struct visit *visit);
void settings_write(const struct visit *visit);
void settings_activate(const struct visit *visit);
/* For a host that cannot be managed: a key that its virtual ports have lost is still blocked. */
void settings_guard_switch_port(const struct visit *visit);
void settings_take_reply(const struct visit *visit, const struct query *query);

enum readiness { NONE_LEFT, SOME_WAIT, SOME_ARE_READY };

/* Of the virtual ports that lack only their state. */
enum readiness settings_readiness(const struct visit *visit);

/* visits.c: the order of all that. */

enum { MOST_FAILURES = 3 };

/* Queues the hosts that no longer need to wait. */
void visits_release_waiting(struct virtual_ports *step);
/* One turn. Returns when the next is due. */
int64_t visits_advance(struct virtual_ports *step);
