/* The life of an SA. */
#include <sys/param.h>

#include "core/base/clock.h"
#include "sa/access.h"
#include "sa/configured_groups.h"
#include "sa/dispatch.h"
#include "sa/keep/mirror.h"
#include "sa/keep/saver.h"
#include "sa/reporter.h"

/* How long hosts have, after a takeover or a restart, to join their groups again. */
#define CONFIRMATION_TIME (120 * SECOND)

static void expire_leases(void *context)
{
    struct sa *sa = context;
    int64_t now = clock_now();
    registry_lock(&sa->services.registry);
    int64_t next = services_expire(&sa->services, now);
    registry_unlock(&sa->services.registry);
    /* Queries skip an ended lease themselves, so removing it need not be prompt. */
    if (next != NEVER)
        timer_fire_by(sa->lease_timer, MAX(next, now + SECOND));
}

static void drop_unconfirmed(void *context)
{
    struct sa *sa = context;
    const struct map *map = map_hold(sa->maps);
    if (clock_now() < sa->confirm_by)
        timer_fire_by(sa->confirmation_timer, sa->confirm_by);
    else if (map)
        snapshot_drop_unconfirmed(sa, map);
    shared_unref(map);
}

struct sa *sa_new(struct pipeline *pipeline, struct published_map *maps,
                  void (*wake)(void *context), void *context)
{
    struct sa *sa = NEW(struct sa);
    sa->pipeline = pipeline;
    sa->maps = maps;
    groups_init(&sa->groups, (struct waker){wake, context});
    aliases_init(&sa->aliases, (struct waker){wake, context});
    registry_init(&sa->refusals.registry);
    registry_init(&sa->services.registry);
    registry_init(&sa->subscriptions.registry);
    sa->lease_timer = timer_new(pipeline, expire_leases, sa);
    sa->confirmation_timer = timer_new(pipeline, drop_unconfirmed, sa);
    sa->reporter = reporter_new(sa);
    sa->mirror = mirror_new(pipeline);
    sa_register_records(sa);
    return sa;
}

static void empty_registries(struct sa *sa)
{
    registry_lock(&sa->groups.registry);
    groups_clear(&sa->groups);
    registry_unlock(&sa->groups.registry);
    registry_lock(&sa->aliases.registry);
    aliases_clear(&sa->aliases);
    registry_unlock(&sa->aliases.registry);
    registry_lock(&sa->services.registry);
    services_expire(&sa->services, NEVER);
    registry_unlock(&sa->services.registry);
    registry_lock(&sa->subscriptions.registry);
    subscriptions_clear(&sa->subscriptions);
    registry_unlock(&sa->subscriptions.registry);
    refusals_clear(&sa->refusals);
}

static void wake_nobody(void *context)
{
    (void)context;
}

void sa_free(struct sa *sa)
{
    if (!sa)
        return;
    saver_stop(sa->saver);
    reporter_free(sa->reporter);
    mirror_free(sa->mirror);
    shared_unref(sa->last_served);
    sa->groups.waker.wake = sa->aliases.waker.wake = wake_nobody;
    empty_registries(sa);
    groups_destroy(&sa->groups);
    aliases_destroy(&sa->aliases);
    registry_destroy(&sa->refusals.registry);
    registry_destroy(&sa->services.registry);
    registry_destroy(&sa->subscriptions.registry);
    shared_unref(sa->known_sms);
    free(sa);
}

/* Takes the freshest copy of the registries that there is. */
static void inherit(struct sa *sa, const struct map *map)
{
    struct snapshot *snapshot = mirror_take(sa->mirror);
    if (snapshot)
        shared_unref(sa->last_served);
    else
        snapshot = sa->last_served ? sa->last_served : saver_load(&map->policy->options);
    sa->last_served = NULL;
    if (!snapshot)
        return;
    snapshot_restore(snapshot, sa, map);
    shared_unref(snapshot);
    sa->confirm_by = clock_now() + CONFIRMATION_TIME;
    timer_fire_by(sa->confirmation_timer, sa->confirm_by);
}

void sa_restore_from(struct sa *sa, const struct snapshot *snapshot)
{
    shared_unref(mirror_take(sa->mirror));
    shared_unref(sa->last_served);
    sa->last_served = shared_ref(snapshot);
}

void sa_start_serving(struct sa *sa)
{
    const struct map *map = sa->serving ? NULL : map_hold(sa->maps);
    if (!map)
        return;
    inherit(sa, map);
    sa_configure_groups(sa, map);
    sa->serving = true;
    if (!sa->saver)
        sa->saver = saver_start(sa);
    shared_unref(map);
}

void sa_stop_serving(struct sa *sa)
{
    if (!atomic_exchange(&sa->serving, false))
        return;
    sa->awaits_policy = false;
    sa->terms_ended++;
    sa->last_served = snapshot_take(sa, DEFAULT_GID_PREFIX);
    empty_registries(sa);
}

struct mad_address sa_default_address(const struct map *map, uint16_t lid)
{
    struct mad_address address = {.qp = 1, .lid = lid, .sl = map->policy->options.sm_sl};
    const struct port *local = map_port(map, map->local);
    if (local)
        address.pkey_index = MAX(port_pkey_index(local, DEFAULT_PKEY), 0);
    return address;
}

void sa_mirror_master(struct sa *sa, const struct map *map, uint16_t master_lid)
{
    mirror_follow(sa->mirror, sa_default_address(map, master_lid), map->policy->options.sa_key);
}

static void release_shared(void *block)
{
    shared_unref(block);
}

void sa_set_known_sms(struct sa *sa, const struct sa_known_sm *sms, size_t count)
{
    struct sa_known_sm *copy = shared_new(count * sizeof *sms, NULL);
    for (size_t i = 0; i < count; i++)
        copy[i] = sms[i];
    rcu_retire(atomic_exchange(&sa->known_sms, copy), release_shared);
}

struct endpoint sa_find_endpoint(const struct sa *sa, const struct map *map, uint64_t guid)
{
    struct endpoint endpoint = map_find_endpoint(map, guid);
    if (endpoint.guid)
        return endpoint;
    rcu_enter();
    const struct alias *alias = aliases_find(&sa->aliases, guid);
    if (alias)
        endpoint = endpoint_alias(map_find_endpoint(map, alias->slot.port_guid), guid);
    rcu_leave();
    return endpoint;
}

bool sa_has_alias(struct sa *sa, uint64_t guid)
{
    rcu_enter();
    bool has_it = aliases_find(&sa->aliases, guid);
    rcu_leave();
    return has_it;
}
