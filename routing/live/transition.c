/*
 * Choosing stages. An entry moves once that loses no packet and the guard takes its turns. Whole
 * blocks go first, since a block that is split costs another write. Only when nothing can move
 * are routes ended: those that the new routes lack, then those that are broken anyway, then those
 * in the way that no traffic between hosts depends on, then the others in the way, and in the end
 * all.
 */
#include "routing/live/transition.h"

#include "core/base/thread.h"
#include "routing/live/followers.h"

enum {
    WHOLE_BLOCK_STAGES = 8, /* later stages split blocks rather than wait for them */
    PATIENT_STAGES = 250,   /* after this many, or this much searching, the rest is cleared */
    PATIENT_WORK = 100 * 1000 * 1000,
    HURRYING_WORK = 1000 * 1000, /* after this much, routes between hosts move before all others */
};

static bool is_cancelled(const struct transition *transition)
{
    thread_busy("ordering table writes");
    return transition->cancel && *transition->cancel;
}

static unsigned wanted_port(const struct transition *transition, uint32_t at, unsigned lid)
{
    const struct transition_switch *here = &transition->switches[at];
    return lid < here->wanted_size ? here->wanted[lid] : NO_ROUTE;
}

static bool has_entry(uint64_t mask, unsigned lid)
{
    return mask >> lid % LFT_BLOCK_SIZE & 1;
}

/* What an entry holds as the stage begins. */
static unsigned present_port(const struct transition *transition, uint32_t at, unsigned lid)
{
    const struct edit *edit = transition_edit(transition, at, lid / LFT_BLOCK_SIZE);
    if (!edit || !has_entry(edit->pending, lid))
        return wanted_port(transition, at, lid);
    if (has_entry(edit->cleared, lid))
        return NO_ROUTE;
    return held_block(&transition->switches[at], edit->block)[lid % LFT_BLOCK_SIZE];
}

/* A switch that can be written has its unconfirmed blocks written again before the first stage. */
static bool is_unsure(const struct transition_switch *here)
{
    return here->is_fixed && here->unconfirmed;
}

static unsigned other_port(const struct transition *transition, uint32_t at, unsigned lid)
{
    return unconfirmed_block(&transition->switches[at], lid / LFT_BLOCK_SIZE)[lid % LFT_BLOCK_SIZE];
}

/* The entries of a block that may send on a channel at some time during the stage. */
static uint64_t senders(const struct transition *transition, uint32_t channel, unsigned block)
{
    const struct channel *link = &transition->graph->channels[channel];
    const struct transition_switch *here = &transition->switches[link->from];
    const struct edit *edit = transition_edit(transition, link->from, block);
    uint64_t wanted = block_matches(wanted_block(here, block), link->port);
    if (is_unsure(here))
        return wanted | block_matches(unconfirmed_block(here, block), link->port);
    if (!edit || !edit->pending)
        return wanted;
    return (wanted & (~edit->pending | edit->moving)) |
           (block_matches(held_block(here, block), link->port) & edit->pending & ~edit->cleared);
}

static bool is_live(const struct transition *transition, uint32_t channel)
{
    const struct channel *link = &transition->graph->channels[channel];
    return transition_channel(transition, link->from, link->port) != NO_INDEX;
}

static bool is_used(const void *owner, uint32_t in, uint32_t out)
{
    const struct transition *transition = owner;
    if (!is_live(transition, in) || !is_live(transition, out))
        return false;
    for (unsigned block = 0; block < transition->block_count; block++) {
        uint64_t arriving = senders(transition, in, block);
        if (arriving && arriving & senders(transition, out, block))
            return true;
    }
    return false;
}

/* Adds the turns that these entries of a block make at the next switch, if they hold `out_ports`.
 */
static bool add_onward_turns(struct transition *transition, uint32_t at, unsigned block,
                             const uint8_t *out_ports, uint64_t entries)
{
    while (entries) {
        unsigned entry = mask_pop(&entries), lid = block * LFT_BLOCK_SIZE + entry;
        uint32_t channel = transition_channel(transition, at, out_ports[entry]);
        if (channel == NO_INDEX)
            continue;
        uint32_t next = transition->graph->channels[channel].to;
        const struct edit *edit = transition_edit(transition, next, block);
        if (!guard_add(transition->guard, channel,
                       transition_channel(transition, next, present_port(transition, next, lid))))
            return false;
        if (is_unsure(&transition->switches[next]) &&
            !guard_add(transition->guard, channel,
                       transition_channel(transition, next, other_port(transition, next, lid))))
            return false;
        if (edit && has_entry(edit->moving, lid) &&
            !guard_add(transition->guard, channel,
                       transition_channel(transition, next, wanted_port(transition, next, lid))))
            return false;
    }
    return true;
}

/* The entries of a block that leave by one channel. */
struct exit {
    uint32_t channel;
    uint64_t entries;
};

static unsigned list_exits(const struct transition *transition, uint32_t at,
                           const uint8_t *out_ports, uint64_t entries, struct exit *exits)
{
    unsigned count = 0;
    while (entries) {
        uint8_t port = out_ports[__builtin_ctzll(entries)];
        exits[count] = (struct exit){transition_channel(transition, at, port),
                                     entries & block_matches(out_ports, port)};
        entries &= ~exits[count].entries;
        count += exits[count].channel != NO_INDEX;
    }
    return count;
}

/*
 * Likewise, the turns that they make at their own switch. A neighbour's table is seldom in the
 * cache, so it is read only if a turn from it is missing.
 */
static bool add_local_turns(struct transition *transition, uint32_t at, unsigned block,
                            const uint8_t *out_ports, uint64_t entries)
{
    struct exit exits[LFT_BLOCK_SIZE];
    unsigned exit_count = list_exits(transition, at, out_ports, entries, exits);
    FOR_EACH_OUTPUT(back, transition->graph, at) {
        uint32_t in = transition->graph->channels[back].reverse;
        uint64_t fed = 0;
        for (unsigned i = 0; i < exit_count; i++)
            if (!turns_has(transition->guard->turns, in, exits[i].channel))
                fed |= exits[i].entries;
        fed = fed && is_live(transition, in) ? fed & senders(transition, in, block) : 0;
        while (fed)
            if (!guard_add(transition->guard, in,
                           transition_channel(transition, at, out_ports[mask_pop(&fed)])))
                return false;
    }
    return true;
}

static bool add_turns(struct transition *transition, uint32_t at, unsigned block,
                      const uint8_t *out_ports, uint64_t entries)
{
    return add_onward_turns(transition, at, block, out_ports, entries) &&
           add_local_turns(transition, at, block, out_ports, entries);
}

void transition_add_switch(struct transition *transition, uint32_t at)
{
    struct transition_switch *here = &transition->switches[at];
    FOR_EACH_DIFFERENT_BLOCK(block, here->held, here->held_size, here->wanted, here->wanted_size) {
        const uint8_t *held = held_block(here, block), *wanted = wanted_block(here, block);
        if (!here->edits)
            here->edits = NEW_ARRAY(uint32_t, transition->block_count);
        VECTOR_PUSH(
            &transition->edits,
            (struct edit){.at = at, .block = block, .pending = block_differences(held, wanted)});
        here->edits[block] = transition->edits.count;
    }
}

/* The routes bring the turns among entries that stay. This adds those of all other entries. */
static bool add_held_turns(struct transition *transition)
{
    VECTOR_FOR_EACH(index, &transition->unfinished) {
        const struct edit *edit = &transition->edits.items[*index];
        const uint8_t *held = held_block(&transition->switches[edit->at], edit->block);
        if (is_cancelled(transition) ||
            !add_turns(transition, edit->at, edit->block, held, edit->pending))
            return false;
    }
    for (uint32_t at = 0; at < transition->graph->switch_count; at++) {
        const struct transition_switch *here = &transition->switches[at];
        for (unsigned block = 0; !here->is_known_to_routes && block < transition->block_count;
             block++)
            if (!add_turns(transition, at, block, held_block(here, block), UINT64_MAX) ||
                (is_unsure(here) &&
                 !add_turns(transition, at, block, unconfirmed_block(here, block), UINT64_MAX)))
                return false;
    }
    return true;
}

/* Edits of the same LIDs look at the same entries, so they are taken together. */
static void list_unfinished(struct transition *transition)
{
    VECTOR(uint32_t) edited = {0};
    for (uint32_t at = 0; at < transition->graph->switch_count; at++)
        if (transition->switches[at].edits)
            VECTOR_PUSH(&edited, at);
    for (unsigned block = 0; block < transition->block_count; block++)
        VECTOR_FOR_EACH(at, &edited)
            if (transition->switches[*at].edits[block])
                VECTOR_PUSH(&transition->unfinished, transition->switches[*at].edits[block] - 1);
    VECTOR_FREE(&edited);
}

void transition_start(struct transition *transition, const uint32_t *order, bool was_safe)
{
    list_unfinished(transition);
    transition->patience = PATIENT_WORK;
    if (transition->routes->uses_sls)
        return;
    transition->guard =
        guard_new(turns_load(transition->graph, transition->routes), order, is_used, transition);
    if (transition->guard && !add_held_turns(transition)) {
        guard_free(transition->guard);
        transition->guard = NULL;
        transition->must_clear = was_safe;
    }
}

/* Whether a packet that leaves a switch by `port` surely arrives, as the stage begins. */
static bool arrives_within(const struct transition *transition, uint32_t at, unsigned port,
                           unsigned lid, uint32_t *hops)
{
    const struct graph *graph = transition->graph;
    const struct endport *owner = routes_destination(transition->routes, graph, lid);
    while (owner && *hops) {
        --*hops;
        uint32_t channel = transition_channel(transition, at, port);
        if (channel == NO_INDEX)
            return owner->home == at && owner->home_port == port;
        at = graph->channels[channel].to;
        port = present_port(transition, at, lid);
        if (is_unsure(&transition->switches[at]) && other_port(transition, at, lid) != port &&
            !arrives_within(transition, at, other_port(transition, at, lid), lid, hops))
            return false;
    }
    return false;
}

static bool arrives(const struct transition *transition, uint32_t at, unsigned port, unsigned lid)
{
    uint32_t hops = transition->graph->channel_count + 1;
    return arrives_within(transition, at, port, lid, &hops);
}

static bool will_arrive(const struct transition *transition, uint32_t at, unsigned lid)
{
    const struct endport *owner = routes_destination(transition->routes, transition->graph, lid);
    for (uint32_t hops = 0; owner && hops < transition->graph->switch_count; hops++) {
        unsigned port = wanted_port(transition, at, lid);
        uint32_t channel = transition_channel(transition, at, port);
        if (channel == NO_INDEX)
            return owner->home == at && owner->home_port == port;
        at = transition->graph->channels[channel].to;
    }
    return false;
}

static bool works(const struct transition *transition, uint32_t at, unsigned lid)
{
    return arrives(transition, at, present_port(transition, at, lid), lid) &&
           (!is_unsure(&transition->switches[at]) ||
            arrives(transition, at, other_port(transition, at, lid), lid));
}

static bool feeds(const struct transition *transition, uint32_t at, unsigned port, unsigned lid)
{
    bool sends = present_port(transition, at, lid) == port;
    if (!is_unsure(&transition->switches[at]))
        return sends;
    return (sends || other_port(transition, at, lid) == port) && works(transition, at, lid);
}

/* For a route that works, so that there is no loop upstream. */
static bool has_hosts_upstream(const struct transition *transition, uint32_t at, unsigned lid)
{
    if (transition->graph->switches[at].host_count)
        return true;
    FOR_EACH_OUTPUT(channel, transition->graph, at) {
        const struct channel *link = &transition->graph->channels[channel];
        if (is_live(transition, channel) && feeds(transition, link->to, link->to_port, lid) &&
            has_hosts_upstream(transition, link->to, lid))
            return true;
    }
    return false;
}

static bool serves_hosts(const struct transition *transition, uint32_t at, unsigned lid)
{
    const struct graph *graph = transition->graph;
    return works(transition, at, lid) &&
           routes_destination(transition->routes, graph, lid)->kind == ENDPORT_HOST &&
           has_hosts_upstream(transition, at, lid);
}

static bool rest_of_route_is_new(const struct transition *transition, uint32_t at, unsigned lid)
{
    for (uint32_t hops = 0; hops < transition->graph->switch_count; hops++) {
        uint32_t channel = transition_channel(transition, at, wanted_port(transition, at, lid));
        if (channel == NO_INDEX)
            break;
        at = transition->graph->channels[channel].to;
        if (present_port(transition, at, lid) != wanted_port(transition, at, lid))
            return false;
    }
    return true;
}

/* With no guard to rule out forwarding loops, routes change from their far end backward. */
static bool is_ready(const struct transition *transition, uint32_t at, unsigned lid)
{
    if (!transition->guard)
        return rest_of_route_is_new(transition, at, lid);
    return arrives(transition, at, wanted_port(transition, at, lid), lid) ||
           !works(transition, at, lid);
}

static bool is_out_of_patience(const struct transition *transition)
{
    if (!transition->guard)
        return transition->must_clear;
    return transition->stage > PATIENT_STAGES || transition->guard->work > transition->patience;
}

static bool mark_moving(struct transition *transition, struct edit *edit, uint64_t entries)
{
    const uint8_t *wanted = wanted_block(&transition->switches[edit->at], edit->block);
    edit->moving |= entries;
    if (!transition->guard || add_turns(transition, edit->at, edit->block, wanted, entries))
        return true;
    edit->moving &= ~entries;
    return false;
}

/*
 * Routes to and from switches make the awkward turns, and each that is refused costs a long search.
 * Most of them fit at once when the old routes between hosts are gone.
 */
static bool is_hurried(const struct transition *transition)
{
    return transition->guard && transition->guard->work > HURRYING_WORK &&
           !transition->has_moved_hosts;
}

static uint64_t entries_between_hosts(const struct transition *transition, const struct edit *edit,
                                      uint64_t entries)
{
    for (uint64_t rest = entries; rest;) {
        unsigned entry = mask_pop(&rest), lid = edit->block * LFT_BLOCK_SIZE + entry;
        const struct endport *owner = graph_owner(transition->graph, lid);
        if (!owner || owner->kind != ENDPORT_HOST || !has_hosts_upstream(transition, edit->at, lid))
            entries &= ~(UINT64_C(1) << entry);
    }
    return entries;
}

static bool try_to_move(struct transition *transition, struct edit *edit, uint64_t entries)
{
    if (is_hurried(transition))
        entries = entries_between_hosts(transition, edit, entries);
    if (!entries || is_out_of_patience(transition))
        return false;
    for (uint64_t rest = entries; rest;)
        if (!is_ready(transition, edit->at, edit->block * LFT_BLOCK_SIZE + mask_pop(&rest)))
            return false;
    return mark_moving(transition, edit, entries);
}

/* Each of these ways to get on marks entries of a block for the stage, and says if it did. */
typedef bool tactic(struct transition *transition, struct edit *edit);

static bool move_block(struct transition *transition, struct edit *edit)
{
    return try_to_move(transition, edit, edit->pending);
}

static bool move_entries(struct transition *transition, struct edit *edit)
{
    for (uint64_t rest = edit->pending & ~edit->moving; rest;)
        try_to_move(transition, edit, UINT64_C(1) << mask_pop(&rest));
    return edit->moving;
}

/* The new route of such an entry is missing, or crosses a link that has yet to be armed. */
static bool move_doomed(struct transition *transition, struct edit *edit, bool even_if_in_use)
{
    for (uint64_t rest = edit->pending; rest;) {
        unsigned entry = mask_pop(&rest), lid = edit->block * LFT_BLOCK_SIZE + entry;
        if (will_arrive(transition, edit->at, lid))
            continue;
        bool is_in_use = serves_hosts(transition, edit->at, lid);
        if ((even_if_in_use || !is_in_use) && mark_moving(transition, edit, UINT64_C(1) << entry))
            transition->interrupted += is_in_use;
    }
    return edit->moving;
}

static bool move_idle_doomed(struct transition *transition, struct edit *edit)
{
    return move_doomed(transition, edit, false);
}

static bool move_any_doomed(struct transition *transition, struct edit *edit)
{
    return move_doomed(transition, edit, true);
}

static bool clear_entries(struct transition *transition, struct edit *edit,
                          bool (*chosen)(const struct transition *, uint32_t at, unsigned lid))
{
    for (uint64_t rest = edit->pending; rest;) {
        unsigned entry = mask_pop(&rest), lid = edit->block * LFT_BLOCK_SIZE + entry;
        unsigned port = present_port(transition, edit->at, lid);
        if (transition_channel(transition, edit->at, port) == NO_INDEX ||
            (chosen && !chosen(transition, edit->at, lid)))
            continue;
        edit->clearing |= UINT64_C(1) << entry;
        transition->interrupted += serves_hosts(transition, edit->at, lid);
    }
    return edit->clearing;
}

static bool is_broken(const struct transition *transition, uint32_t at, unsigned lid)
{
    return !works(transition, at, lid);
}

/* Whether the entry feeds a turn that the new routes do not have, now or when the next moves. */
static bool is_in_the_way(const struct transition *transition, uint32_t at, unsigned lid)
{
    uint32_t in = transition_channel(transition, at, present_port(transition, at, lid));
    uint32_t next = transition->graph->channels[in].to;
    unsigned ports[] = {present_port(transition, next, lid), wanted_port(transition, next, lid)};
    for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
        uint32_t out = transition_channel(transition, next, ports[i]);
        if (out != NO_INDEX && !turns_has(transition->final_turns, in, out))
            return true;
    }
    return false;
}

static bool clear_broken(struct transition *transition, struct edit *edit)
{
    return clear_entries(transition, edit, is_broken);
}

static bool is_idle_obstacle(const struct transition *transition, uint32_t at, unsigned lid)
{
    return is_in_the_way(transition, at, lid) && !serves_hosts(transition, at, lid);
}

static bool clear_idle_obstacles(struct transition *transition, struct edit *edit)
{
    return clear_entries(transition, edit, is_idle_obstacle);
}

static bool is_idle(const struct transition *transition, uint32_t at, unsigned lid)
{
    return !serves_hosts(transition, at, lid);
}

static bool clear_idle(struct transition *transition, struct edit *edit)
{
    return clear_entries(transition, edit, is_idle);
}

static bool clear_obstacles(struct transition *transition, struct edit *edit)
{
    return clear_entries(transition, edit, is_in_the_way);
}

static bool clear_all(struct transition *transition, struct edit *edit)
{
    return clear_entries(transition, edit, NULL);
}

/* Once no old entry is left, every mix is a part of the new routes. */
static bool move_all(struct transition *transition, struct edit *edit)
{
    transition->is_unguarded_stage = true;
    edit->moving = edit->pending;
    return true;
}

static bool apply(struct transition *transition, tactic *mark)
{
    bool progress = false;
    if (transition->guard)
        guard_forget(transition->guard);
    VECTOR_FOR_EACH(index, &transition->unfinished) {
        if (is_cancelled(transition))
            break;
        progress |= mark(transition, &transition->edits.items[*index]);
    }
    return progress;
}

static void finish_stage(struct transition *transition)
{
    size_t kept = 0;
    VECTOR_FOR_EACH(index, &transition->unfinished) {
        struct edit *edit = &transition->edits.items[*index];
        edit->pending &= ~edit->moving;
        edit->cleared = (edit->cleared | edit->clearing) & edit->pending;
        edit->moving = edit->clearing = 0;
        if (edit->pending)
            transition->unfinished.items[kept++] = *index;
    }
    transition->unfinished.count = kept;
}

static bool has_pending_hosts(const struct transition *transition)
{
    VECTOR_FOR_EACH(index, &transition->unfinished) {
        const struct edit *edit = &transition->edits.items[*index];
        if (entries_between_hosts(transition, edit, edit->pending))
            return true;
    }
    return false;
}

static bool advance_patiently(struct transition *transition)
{
    if (is_out_of_patience(transition))
        return false;
    bool moved = apply(transition, move_block);
    if (!moved || transition->stage > WHOLE_BLOCK_STAGES)
        moved = apply(transition, move_entries);
    if (!moved && is_hurried(transition)) {
        transition->has_moved_hosts = true;
        /* The rest can pause at no cost to hosts, which is quicker than a long search. */
        if (!transition->only_moves && !has_pending_hosts(transition))
            transition->patience = transition->guard->work + HURRYING_WORK;
        return advance_patiently(transition);
    }
    if (moved || transition->only_moves)
        return moved;
    if (transition->guard && apply(transition, move_idle_doomed))
        return true;
    if (apply(transition, clear_broken))
        return true;
    if (!transition->final_turns)
        transition->final_turns = turns_load(transition->graph, transition->routes);
    return apply(transition, clear_idle_obstacles) || apply(transition, clear_idle) ||
           (transition->guard && apply(transition, move_any_doomed)) ||
           apply(transition, clear_obstacles);
}

static bool ends_a_break(const struct transition *transition, const struct edit *edit)
{
    for (uint64_t rest = edit->moving; rest;) {
        unsigned lid = edit->block * LFT_BLOCK_SIZE + mask_pop(&rest);
        const struct endport *owner =
            routes_destination(transition->routes, transition->graph, lid);
        if (owner && owner->kind == ENDPORT_HOST && !works(transition, edit->at, lid))
            return true;
    }
    return false;
}

void transition_next_stage(struct transition *transition)
{
    finish_stage(transition);
    transition->stage++;
    if (transition->unfinished.count && !advance_patiently(transition) && !transition->only_moves &&
        !apply(transition, clear_all))
        apply(transition, move_all);
    VECTOR_FOR_EACH(index, &transition->unfinished)
        transition->edits.items[*index].is_urgent =
            !is_cancelled(transition) && ends_a_break(transition, &transition->edits.items[*index]);
}

void transition_destroy(struct transition *transition)
{
    for (uint32_t at = 0; at < transition->graph->switch_count; at++) {
        const struct transition_switch *here = &transition->switches[at];
        free(here->edits);
        shared_unref(here->held);
        shared_unref(here->unconfirmed);
    }
    free(transition->switches);
    VECTOR_FREE(&transition->edits);
    VECTOR_FREE(&transition->unfinished);
    guard_free(transition->guard);
    turns_free(transition->final_turns);
    shared_unref(transition->routes);
}
