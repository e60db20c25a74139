#include "core/control/watch/watch.h"

#include <sys/param.h>

#include "core/base/file.h"
#include "core/control/disabled.h"
#include "core/control/history/wording.h"
#include "core/control/ticker.h"
#include "core/control/view.h"
#include "core/control/watch/cables.h"
#include "core/control/watch/unrest.h"
#include "core/ha/store/kinds.h"
#include "core/map/draft.h"
#include "core/policy/policy.h"
#include "core/sweep/places.h"

#define TICK (SECOND / 2)
#define REVIEW_INTERVAL (10 * SECOND)

struct watch {
    struct sm *sm;
    struct history *history;
    struct ticker *ticker;
    int64_t cable_memory;

    pthread_mutex_t lock;
    struct cables cables;
    struct unrest unrest;
    struct maintenance maintenance;
    uint64_t book_edition, map_generation; /* from which the maintenance was worked out */
    uint64_t saved_edition;                /* of the cables */
    int64_t review_at;
};

static const struct map *recall(const struct watch *watch, const struct map *map, int64_t age)
{
    const struct order_book *book = store_hold(sm_store(watch->sm), NULL);
    lost_cable_list disabled = book_disabled_cables(book);
    shared_unref(book);
    if (!watch->cables.lost.count && !disabled.count)
        return shared_ref(map);
    struct map *draft = draft_from(map);
    int64_t since = wall_now() - age;
    /* These come first: a link that is disabled again may go down before its node has a name. */
    VECTOR_FOR_EACH(cable, &disabled)
        draft_recall_cable(draft, cable);
    VECTOR_FOR_EACH(cable, &watch->cables.lost)
        if (cable->time >= since)
            draft_recall_cable(draft, cable);
    VECTOR_FREE(&disabled);
    return draft;
}

const struct map *watch_recall(struct watch *watch, const struct map *map, int64_t age)
{
    if (!watch)
        return shared_ref(map);
    pthread_mutex_lock(&watch->lock);
    const struct map *whole = recall(watch, map, age);
    pthread_mutex_unlock(&watch->lock);
    return whole;
}

static void follow_orders(struct watch *watch, const struct map *map)
{
    uint64_t edition;
    const struct order_book *book = store_hold(sm_store(watch->sm), &edition);
    bool has_any = book_next(book, KIND_DRAIN, NULL) || book_next(book, KIND_DISABLE, NULL);
    if (edition != watch->book_edition || (has_any && map->generation != watch->map_generation)) {
        const struct map *whole = has_any ? recall(watch, map, wall_now()) : shared_ref(map);
        maintenance_update(&watch->maintenance, whole, book);
        journal_set_maintenance(watch->maintenance.ports);
        shared_unref(whole);
    }
    watch->book_edition = edition;
    watch->map_generation = map->generation;
    shared_unref(book);
}

/* Most events name their port by number alone. */
static void complete_places(struct journal_entry *event, const struct map *map)
{
    const struct node *node = map && !event->at.type ? map_find_node(map, event->at.guid) : NULL;
    if (!node || event->at.port > node->port_count)
        return;
    unsigned number =
        event->at.port || node->type == NODE_SWITCH || node->port_count > 1 ? event->at.port : 1;
    event->at = place_of(map, port_ref(node->id, number));
    event->peer = place_of(map, node->ports[number].peer);
}

static bool is_under_maintenance(const struct watch *watch, const struct place *place)
{
    return place->guid && maintenance_covers(&watch->maintenance, place->guid, place->port, NEVER);
}

static void catch_up(struct watch *watch, const struct map *map)
{
    lost_cable_list earlier = {0};
    struct entry_queue events = STAILQ_HEAD_INITIALIZER(events);
    size_t left_out = journal_take_queue(&events);
    struct queued_entry *item;
    STAILQ_FOREACH(item, &events, link) {
        complete_places(&item->entry, map);
        cables_take_event(&watch->cables, &item->entry);
    }
    if (history_take_cables(watch->history, &earlier)) {
        VECTOR_FOR_EACH(cable, &earlier)
            cables_restore(&watch->cables, cable);
        VECTOR_FREE(&earlier);
        watch->saved_edition = watch->book_edition = watch->map_generation = 0;
    }
    if (map)
        follow_orders(watch, map);
    STAILQ_FOREACH(item, &events, link) {
        struct journal_entry *event = &item->entry;
        event->is_maintenance |= !event->is_alarm && (is_under_maintenance(watch, &event->at) ||
                                                      is_under_maintenance(watch, &event->peer));
        unrest_take_event(&watch->unrest, event);
    }
    history_add_events(watch->history, &events);
    if (left_out)
        journal_add(LEVEL_ERROR, "history", 0, 0, "%zu events came too fast to be kept", left_out);
}

void watch_catch_up(struct watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    struct view view = view_hold(watch->sm);
    catch_up(watch, view.map);
    view_release(&view);
    pthread_mutex_unlock(&watch->lock);
}

static void review(struct watch *watch, const struct map *map)
{
    cables_review(&watch->cables, map, wall_now() - watch->cable_memory);
    unrest_review(&watch->unrest, wall_now());
    watch->review_at = clock_now() + REVIEW_INTERVAL;
}

static void save_cables(struct watch *watch)
{
    if (watch->saved_edition == watch->cables.edition)
        return;
    lost_cable_list copy = {0};
    VECTOR_FOR_EACH(cable, &watch->cables.lost)
        VECTOR_PUSH(&copy, *cable);
    history_save_cables(watch->history, copy);
    watch->saved_edition = watch->cables.edition;
}

static void tick(void *context)
{
    struct watch *watch = context;
    pthread_mutex_lock(&watch->lock);
    /* The map comes first, so that the events of all that it shows are taken in. */
    struct view view = view_hold(watch->sm);
    catch_up(watch, view.map);
    history_tick(watch->history, view.map);
    if (view.map && clock_now() >= watch->review_at)
        review(watch, view.map);
    save_cables(watch);
    view_release(&view);
    pthread_mutex_unlock(&watch->lock);
}

struct watch *watch_start(struct sm *sm, const struct options *options)
{
    struct watch *watch = NEW(struct watch);
    watch->sm = sm;
    pthread_mutex_init(&watch->lock, NULL);
    journal_set_queueing(true);
    journal_add(LEVEL_VERBOSE, "start", 0, 0, "weftsm " WEFT_VERSION " has started");
    struct history_limits limits = {options->history_days * WALL_DAY,
                                    (int64_t)options->history_max_size * MIB};
    watch->cable_memory = MAX(limits.age, LOST_CABLE_MEMORY);
    watch->history =
        history_start(limits.age && !options->dry_run ? options->cache_dir : NULL, limits);
    watch->ticker = ticker_start("watch", TICK, tick, watch);
    return watch;
}

void watch_stop(struct watch *watch)
{
    if (!watch)
        return;
    ticker_stop(watch->ticker);
    journal_add(LEVEL_VERBOSE, "stop", 0, 0, "weftsm is stopping");
    journal_set_queueing(false);
    tick(watch);
    history_stop(watch->history);
    journal_set_maintenance(NULL);
    cables_destroy(&watch->cables);
    unrest_destroy(&watch->unrest);
    maintenance_release(&watch->maintenance);
    pthread_mutex_destroy(&watch->lock);
    free(watch);
}

struct history *watch_history(struct watch *watch)
{
    return watch->history;
}

bool watch_find_loss(struct watch *watch, uint64_t guid, unsigned port, struct lost_cable *cable)
{
    pthread_mutex_lock(&watch->lock);
    const struct lost_cable *found = cables_find(&watch->cables, guid, port);
    if (found)
        *cable = *found;
    pthread_mutex_unlock(&watch->lock);
    return found;
}

struct maintenance watch_hold_maintenance(struct watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    struct maintenance maintenance = maintenance_hold(&watch->maintenance);
    pthread_mutex_unlock(&watch->lock);
    return maintenance;
}

/* It is listed at an end that the map shows to be Down, and not at all if either has a link. */
static void note_lost_cable(const struct lost_cable *cable, const struct map *map,
                            problem_list *problems)
{
    struct port_ref near = find_node_port(map, cable->at.guid, cable->at.port),
                    far = find_node_port(map, cable->peer.guid, cable->peer.port);
    struct port_ref ref = near.node ? near : far;
    const struct port *port = map_port(map, ref);
    if (!port || port->state > PORT_DOWN || (far.node && map_port(map, far)->peer.node))
        return;
    const struct place *own = near.node ? &cable->at : &cable->peer,
                       *other = near.node ? &cable->peer : &cable->at;
    problem_add(problems, PROBLEM_LOST, ref, "link down: %s to %s, since %s%s",
                place_name(own).text, place_name(other).text, wall_text(cable->time).text,
                port_is_disabled(port) ? "; the port is disabled"
                : other->type == PLACE_SWITCH && !map_find_node(map, other->guid)
                    ? "; that switch has left the subnet"
                    : "");
    problems->items[problems->count - 1].peer = *other;
}

void watch_find_problems(struct watch *watch, const struct map *map, problem_list *problems)
{
    int64_t now = wall_now();
    pthread_mutex_lock(&watch->lock);
    VECTOR_FOR_EACH(cable, &watch->cables.lost)
        if (now - cable->time <= LOST_CABLE_MEMORY)
            note_lost_cable(cable, map, problems);
    unrest_find_problems(&watch->unrest, map, now, problems);
    pthread_mutex_unlock(&watch->lock);
}
