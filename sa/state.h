/* What the parts of one SA share. */
#pragma once

#include "core/policy/policy.h"
#include "sa/registry/aliases.h"
#include "sa/registry/groups.h"
#include "sa/registry/refusals.h"
#include "sa/registry/services.h"
#include "sa/registry/subscriptions.h"
#include "sa/sa.h"

struct sa {
    struct pipeline *pipeline;
    struct published_map *maps;
    atomic_bool serving;
    atomic_bool awaits_policy; /* hosts may have keys of a policy that is not published yet */
    atomic_uint terms_ended;   /* rises before the registries are emptied */
    struct sa_known_sm *_Atomic known_sms; /* a shared block, read under RCU */

    struct groups groups;
    struct refusals refusals;
    struct services services;
    struct subscriptions subscriptions;
    struct aliases aliases;
    struct timer *lease_timer, *confirmation_timer;
    _Atomic int64_t confirm_by;

    struct reporter *reporter;
    struct mirror *mirror;
    struct saver *saver;
    struct snapshot *last_served; /* what the registries held when it last stopped serving */

    _Atomic uint64_t joins, leaves, refused_joins, errors, over_limit, ignored;
};

/* The port, virtual port or alias with this GUID, or none. */
struct endpoint sa_find_endpoint(const struct sa *sa, const struct map *map, uint64_t guid);

/* Whether a GID has the subnet's prefix, or the link-local one that every port also answers to. */
static inline bool gid_is_local(const struct map *map, const uint8_t *gid)
{
    return gid_prefix(gid) == map->policy->options.subnet_prefix ||
           gid_prefix(gid) == DEFAULT_GID_PREFIX;
}

/* QP 1 of a LID, by the SM's SL and the local index of the default partition. */
struct mad_address sa_default_address(const struct map *map, uint16_t lid);

/* Rises with each change to the registries that are saved. */
static inline uint64_t sa_changes(const struct sa *sa)
{
    return sa->groups.registry.changes + sa->services.registry.changes +
           sa->subscriptions.registry.changes + sa->aliases.registry.changes;
}
