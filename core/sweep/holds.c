#include "core/sweep/holds.h"

#include <sys/param.h>

#include "core/base/journal.h"
#include "core/base/random.h"
#include "core/sweep/keys.h"
#include "core/sweep/survey/paths.h"
#include "core/sweep/survey/survey.h"

enum { FLAPS_TO_HOLD = 3 };

#define FIRST_RETRY SECOND
#define LONGEST_RETRY (64 * SECOND)
#define FIRST_HOLD (10 * SECOND)
#define LONGEST_HOLD (640 * SECOND)
#define FLAP_MEMORY (60 * SECOND)
#define ERROR_HOLD (60 * SECOND)

struct hold {
    uint64_t guid;
    uint8_t port;
    unsigned setbacks, flaps;
    int64_t retry_at;   /* or 0 */
    int64_t held_until; /* or 0 */
    int64_t forget_flaps_at;
    bool is_drained;
    uint8_t shown; /* the trouble that holds_apply last gave it */
};

struct holds {
    struct guid_table *by_port;
};

struct holds *holds_new(void)
{
    return NEW(struct holds);
}

static struct hold *next_hold(const struct holds *holds, size_t *cursor)
{
    uint64_t key, hold;
    return guid_table_next(holds->by_port, cursor, &key, &hold) ? (struct hold *)(uintptr_t)hold
                                                                : NULL;
}

void holds_free(struct holds *holds)
{
    if (!holds)
        return;
    struct hold *hold;
    for (size_t cursor = 0; (hold = next_hold(holds, &cursor));)
        free(hold);
    shared_unref(holds->by_port);
    free(holds);
}

static uint64_t key_of(uint64_t guid, uint8_t port)
{
    return hash64(hash64(guid) + port) | 1;
}

static struct hold *hold_of(struct sweep *sweep, struct port_ref ref)
{
    uint64_t guid = map_node(sweep->draft, ref.node)->guid, found;
    if (guid_table_find(sweep->holds->by_port, key_of(guid, ref.port), &found))
        return (struct hold *)(uintptr_t)found;
    struct hold *hold = NEW(struct hold);
    *hold = (struct hold){.guid = guid, .port = ref.port};
    guid_table_put(&sweep->holds->by_port, key_of(guid, ref.port), (uintptr_t)hold);
    return hold;
}

static struct port_ref locate(const struct sweep *sweep, const struct hold *hold)
{
    const struct node *node = map_find_node(sweep->draft, hold->guid);
    return node && hold->port <= node->port_count ? port_ref(node->id, hold->port)
                                                  : port_ref(NO_NODE, 0);
}

static int64_t doubled(int64_t first, unsigned times, int64_t longest)
{
    return MIN(first << MIN(times, 16), longest);
}

static void set_trouble(struct sweep *sweep, struct port_ref ref, enum exclusion trouble)
{
    if (map_port(sweep->draft, ref)->exclusion == trouble)
        return;
    draft_edit_port(sweep->draft, ref)->exclusion = trouble;
    const struct node *node = map_node(sweep->draft, ref.node);
    sweep_touch(sweep, ref.node);
    FOR_EACH_PORT(number, node) {
        if (node->ports[number].peer.node && (number == ref.port || ref.port == 0)) {
            sweep_touch(sweep, node->ports[number].peer.node);
            sweep->topology_changed = true;
        }
    }
}

void holds_set_aside(struct sweep *sweep, struct port_ref ref, enum exclusion trouble,
                     const char *peer_name)
{
    struct hold *hold = hold_of(sweep, ref);
    set_trouble(sweep, ref, trouble);
    hold->retry_at = clock_now() + doubled(FIRST_RETRY, hold->setbacks, LONGEST_RETRY);
    if (hold->setbacks++ == 0)
        journal_add(LEVEL_ERROR, "set-aside", hold->guid, ref.port, "%s is left out: %s%s%s",
                    port_name(sweep->draft, ref).text, exclusion_text(trouble),
                    peer_name ? ": " : "", peer_name ? peer_name : "");
}

/* One field that a port dislikes makes it refuse the whole Set, and is not worth losing it for. */
static bool spare_tuning(struct sweep *sweep, struct port_ref ref)
{
    struct port_work *work = port_work(sweep, ref);
    bool keeps_refusing = work->was_refused && work->set_strikes;
    work->was_refused = false;
    if (!keeps_refusing || !ref.port || work->refuses_tuning)
        return false;
    work->refuses_tuning = true;
    work->set_strikes = 0;
    if (!hold_of(sweep, ref)->setbacks)
        journal_add(
            LEVEL_ERROR, "ignored-setting", map_node(sweep->draft, ref.node)->guid, ref.port,
            "%s refuses its settings; it keeps its own speeds, widths, lifetimes and thresholds",
            port_name(sweep->draft, ref).text);
    return true;
}

void holds_strike(struct sweep *sweep, struct port_ref ref)
{
    if (spare_tuning(sweep, ref))
        return;
    struct port_work *work = port_work(sweep, ref);
    const struct node *node = map_node(sweep->draft, ref.node);
    /* A lost link explains silence once, so such a round earns the port a further try. */
    work->set_strikes++;
    unsigned strikes = work->set_strikes - (sweep->lost_a_link && work->set_strikes > 1);
    bool tries_again =
        keys_try_next(sweep, port_ref(ref.node, node_endport(node, ref.port)), strikes);
    if (port_ref_equal(ref, sweep->draft->local) || (tries_again && !hold_of(sweep, ref)->setbacks))
        return;
    work->set_strikes = 0;
    holds_set_aside(sweep, ref, EXCLUDED_REFUSES_SETS, NULL);
    draft_set_lid(sweep->draft, ref, 0, 0);
    sweep->paths_are_stale = true;
}

void holds_note_flap(struct sweep *sweep, struct port_ref a, struct port_ref b)
{
    uint64_t a_guid = map_node(sweep->draft, a.node)->guid;
    uint64_t b_guid = map_node(sweep->draft, b.node)->guid;
    struct hold *hold =
        hold_of(sweep, a_guid < b_guid || (a_guid == b_guid && a.port < b.port) ? a : b);
    int64_t now = clock_now(), wait = 0;
    hold->flaps = now < hold->forget_flaps_at ? hold->flaps + 1 : 1;
    if (hold->flaps >= FLAPS_TO_HOLD) {
        wait = doubled(FIRST_HOLD, hold->flaps - FLAPS_TO_HOLD, LONGEST_HOLD);
        hold->held_until = now + wait;
    }
    hold->forget_flaps_at = now + wait + FLAP_MEMORY;
}

void holds_note_errors(struct sweep *sweep, struct port_ref ref)
{
    struct hold *hold = hold_of(sweep, ref);
    hold->held_until = MAX(hold->held_until, clock_now() + ERROR_HOLD);
}

void holds_drain(struct sweep *sweep, struct port_ref ref, bool drained)
{
    struct port_ref peer = map_port(sweep->draft, ref)->peer;
    hold_of(sweep, ref)->is_drained = drained;
    if (peer.node && !drained)
        hold_of(sweep, peer)->is_drained = false;
}

static bool is_hold(enum exclusion trouble)
{
    return trouble == EXCLUDED_FLAPPING || trouble == EXCLUDED_DRAINED;
}

static enum exclusion wanted_trouble(const struct sweep *sweep, const struct hold *hold,
                                     struct port_ref ref)
{
    struct port_ref peer = map_port(sweep->draft, ref)->peer;
    bool joins_switches = peer.node && node_work(sweep, peer.node)->is_switch &&
                          node_work(sweep, ref.node)->is_switch;
    if (hold->is_drained && (joins_switches || ref.port == 0))
        return EXCLUDED_DRAINED;
    return hold->held_until && joins_switches ? EXCLUDED_FLAPPING : NOT_EXCLUDED;
}

static void lift_needed_holds(struct sweep *sweep)
{
    port_list forced = {0};
    paths_rebuild(sweep, &forced);
    VECTOR_FOR_EACH(near, &forced) {
        struct port_ref ends[] = {*near, map_port(sweep->draft, *near)->peer};
        for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
            if (is_hold(map_port(sweep->draft, ends[i])->exclusion))
                draft_edit_port(sweep->draft, ends[i])->exclusion = NOT_EXCLUDED;
    }
    VECTOR_FREE(&forced);
}

void holds_apply(struct sweep *sweep)
{
    struct hold *hold;
    bool holds_any = false;
    for (size_t cursor = 0; (hold = next_hold(sweep->holds, &cursor));) {
        struct port_ref ref = locate(sweep, hold);
        const struct port *port = map_port(sweep->draft, ref);
        if (!port || (port->exclusion && !is_hold(port->exclusion)))
            continue;
        enum exclusion before = port->exclusion, wanted = wanted_trouble(sweep, hold, ref);
        hold->shown = before;
        holds_any |= wanted != NOT_EXCLUDED;
        if (wanted != before)
            draft_edit_port(sweep->draft, ref)->exclusion = wanted;
    }
    if (holds_any)
        lift_needed_holds(sweep);
    else if (sweep->paths_are_stale)
        paths_rebuild(sweep, NULL);

    for (size_t cursor = 0; (hold = next_hold(sweep->holds, &cursor));) {
        struct port_ref ref = locate(sweep, hold);
        const struct port *port = map_port(sweep->draft, ref);
        if (!port || (port->exclusion && !is_hold(port->exclusion)) ||
            port->exclusion == hold->shown)
            continue;
        enum exclusion now = port->exclusion;
        draft_edit_port(sweep->draft, ref)->exclusion = hold->shown;
        set_trouble(sweep, ref, now);
        if (now || map_port(sweep->draft, ref)->peer.node || ref.port == 0)
            journal_add(now == EXCLUDED_FLAPPING ? LEVEL_ERROR : LEVEL_INFO,
                        now ? "held" : "released", hold->guid, ref.port, "%s: %s",
                        port_name(sweep->draft, ref).text,
                        now ? exclusion_text(now) : "it is back in use");
    }
}

void holds_forgive(struct sweep *sweep)
{
    VECTOR(struct hold *) spent = {0};
    struct hold *hold;
    for (size_t cursor = 0; (hold = next_hold(sweep->holds, &cursor));) {
        struct port_ref ref = locate(sweep, hold);
        const struct port *port = map_port(sweep->draft, ref);
        if (hold->setbacks && port && !port->exclusion && port->state == PORT_ACTIVE) {
            journal_add(LEVEL_INFO, "recovered", hold->guid, ref.port, "%s works again",
                        port_name(sweep->draft, ref).text);
            hold->setbacks = 0;
            hold->retry_at = 0;
        }
        if ((!hold->setbacks || (!port && !hold->retry_at)) && !hold->is_drained &&
            !hold->held_until && clock_now() >= hold->forget_flaps_at)
            VECTOR_PUSH(&spent, hold);
    }
    VECTOR_FOR_EACH(old, &spent) {
        guid_table_remove(&sweep->holds->by_port, key_of((*old)->guid, (*old)->port));
        free(*old);
    }
    VECTOR_FREE(&spent);
}

int64_t holds_next_due(const struct holds *holds)
{
    int64_t next = NEVER;
    struct hold *hold;
    for (size_t cursor = 0; (hold = next_hold(holds, &cursor));) {
        next = MIN(next, hold->retry_at ? hold->retry_at : NEVER);
        next = MIN(next, hold->held_until ? hold->held_until : NEVER);
    }
    return next;
}

static void retry(struct sweep *sweep, struct port_ref ref)
{
    enum exclusion trouble = map_port(sweep->draft, ref)->exclusion;
    if (exclusion_bars_writes(trouble)) {
        set_trouble(sweep, ref, NOT_EXCLUDED);
        survey_doubt(sweep, ref, READ_PORTS);
    } else if (trouble && !is_hold(trouble)) {
        sweep->paths_are_stale |= trouble == EXCLUDED_TOO_FAR;
        survey_doubt_link(sweep, ref);
    }
}

void holds_release_due(struct sweep *sweep)
{
    int64_t now = clock_now();
    struct hold *hold;
    for (size_t cursor = 0; (hold = next_hold(sweep->holds, &cursor));) {
        if (hold->held_until <= now)
            hold->held_until = 0;
        if (!hold->retry_at || hold->retry_at > now)
            continue;
        hold->retry_at = 0;
        struct port_ref ref = locate(sweep, hold);
        if (ref.node)
            retry(sweep, ref);
    }
}
