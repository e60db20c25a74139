#include "core/policy/found_partitions.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/bitset.h"
#include "core/policy/load.h"
#include "core/policy/partitions.h"
#include "core/wire/field.h"

/* One port's memberships, by partition. */
struct memberships {
    uint8_t of[PKEY_BASE + 1];
    VECTOR(uint16_t) partitions;
    uint16_t at_index_0;
};

struct survey {
    const struct policy *policy;
    const struct map *map;
    bool is_first;
    struct partitions *earlier; /* the text so far, without the edits */
    struct memberships held, enforced, wanted, recorded;
    struct wanted_pkeys keys;
    struct guid_table *shown; /* the ports whose tables count, by GUID */
    grant_list grants;
    bool has_limited_host;
};

static void load(struct memberships *memberships, const uint16_t *keys, size_t count)
{
    VECTOR_FOR_EACH(pkey, &memberships->partitions)
        memberships->of[*pkey] = MEMBER_NONE;
    memberships->partitions.count = 0;
    memberships->at_index_0 = count ? keys[0] & PKEY_BASE : 0;
    for (size_t i = 0; i < count; i++) {
        uint16_t pkey = keys[i] & PKEY_BASE;
        if (pkey && !memberships->of[pkey])
            VECTOR_PUSH(&memberships->partitions, pkey);
        if (pkey)
            memberships->of[pkey] |= keys[i] & PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED;
    }
}

static void load_wanted(struct survey *survey, struct memberships *memberships,
                        const struct partitions *partitions, const struct endpoint *endpoint)
{
    partitions_wanted_pkeys(partitions, survey->map, endpoint, &survey->keys);
    load(memberships, survey->keys.keys.items, survey->keys.keys.count);
}

static bool has_other_than_default(const struct memberships *memberships)
{
    return memberships->partitions.count > (memberships->of[DEFAULT_PKEY] != MEMBER_NONE);
}

static bool has_active_link(const struct node *node, unsigned endport)
{
    FOR_EACH_PORT(number, node)
        if (node_endport(node, number) == endport && node->ports[number].state == PORT_ACTIVE)
            return true;
    return false;
}

/* The switch port that checks this endport's packets, if one does. */
static const struct port *enforcing_port(const struct map *map, const struct port *port)
{
    const struct port *peer = map_port(map, port->peer);
    bool enforces = peer && peer->pkeys && map_node(map, port->peer.node)->type == NODE_SWITCH &&
                    (field_get(peer->info, IB_PORT_PART_EN_INB_F) ||
                     field_get(peer->info, IB_PORT_PART_EN_OUTB_F));
    return enforces ? peer : NULL;
}

/* A host can claim any key, and has only what its switch port lets through. */
static void drop_what_is_blocked(struct memberships *held, const struct memberships *enforced)
{
    VECTOR_FOR_EACH(pkey, &held->partitions)
        if (!(enforced->of[*pkey] & MEMBER_FULL))
            held->of[*pkey] = enforced->of[*pkey];
}

/*
 * Loads `held` with what an earlier SM gave the port. False if there is no sign of that: the tables
 * of a device that has just been reset say nothing. Neither does a link that comes up later, since
 * its host may bring keys from elsewhere, and its switch port may have served another host.
 */
static bool load_held(struct survey *survey, const struct endpoint *endpoint)
{
    const struct node *node = map_node(survey->map, endpoint->ref.node);
    const struct port *enforcer = enforcing_port(survey->map, endpoint->port);
    bool is_live = endpoint->vport ? endpoint->state == PORT_ACTIVE
                                   : has_active_link(node, endpoint->ref.port);
    /* A virtual port that is not up may hold the keys of the last tenant of its function. */
    if (!is_live && (!survey->is_first || endpoint->vport))
        return false;
    load(&survey->held, endpoint->pkeys, endpoint_pkey_count(endpoint));
    if (is_live || has_other_than_default(&survey->held)) {
        if (enforcer) {
            load(&survey->enforced, enforcer->pkeys, port_pkey_count(enforcer));
            drop_what_is_blocked(&survey->held, &survey->enforced);
        }
        return true;
    }
    /* The host was reset while no SM ran. What is known of its GUID outranks its cable. */
    if (!enforcer || guid_table_find(survey->earlier->first_grants, endpoint->guid, NULL) ||
        options_enable_vports(&survey->policy->options)) /* it held its guests' keys too */
        return false;
    load(&survey->held, enforcer->pkeys, port_pkey_count(enforcer));
    return true;
}

static bool differs_in(const struct survey *survey, uint16_t pkey)
{
    return survey->held.of[pkey] != survey->wanted.of[pkey] &&
           !bitset_has(survey->policy->partitions->ordered_keys, pkey);
}

static bool held_differs(const struct survey *survey)
{
    VECTOR_FOR_EACH(pkey, &survey->held.partitions)
        if (differs_in(survey, *pkey))
            return true;
    VECTOR_FOR_EACH(pkey, &survey->wanted.partitions)
        if (differs_in(survey, *pkey))
            return true;
    return false;
}

/* What the edits explain is not found, or undoing them would leave it in place. */
static void grant(struct survey *survey, const struct endpoint *endpoint, uint16_t pkey,
                  bool is_shown)
{
    bool is_new = is_shown && differs_in(survey, pkey);
    const struct memberships *source = is_new ? &survey->held : &survey->recorded;
    struct grant grant = {
        .guid = endpoint->guid,
        .pkey = pkey,
        .membership = source->of[pkey],
        .pinned = pkey != DEFAULT_PKEY && source->at_index_0 == pkey,
    };
    if (pkey == DEFAULT_PKEY && !grant.membership)
        grant.membership = MEMBER_LIMITED;
    survey->has_limited_host |= pkey == DEFAULT_PKEY && grant.membership == MEMBER_LIMITED &&
                                !map_is_switch(survey->map, endpoint->ref.node);
    if (grant.membership)
        VECTOR_PUSH(&survey->grants, grant);
}

static void grant_all_to(struct survey *survey, const struct endpoint *endpoint, bool is_shown)
{
    load_wanted(survey, &survey->recorded, survey->earlier, endpoint);
    if (is_shown) {
        load_held(survey, endpoint);
        load_wanted(survey, &survey->wanted, survey->policy->partitions, endpoint);
        VECTOR_FOR_EACH(pkey, &survey->held.partitions)
            if (!survey->recorded.of[*pkey])
                grant(survey, endpoint, *pkey, true);
    }
    VECTOR_FOR_EACH(pkey, &survey->recorded.partitions)
        grant(survey, endpoint, *pkey, is_shown);
}

/* Ports that were surveyed before keep what they have, and so do the absent ones. */
static void collect_grants(struct survey *survey, const struct guid_table *surveyed)
{
    struct guid_table *covered = NULL;
    FOR_EACH_NODE(node, survey->map) {
        FOR_EACH_ENDPOINT(each, node) {
            uint64_t guid = each.guid;
            bool is_shown = guid_table_find(survey->shown, guid, NULL);
            if (!is_shown && !guid_table_find(surveyed, guid, NULL))
                continue;
            grant_all_to(survey, &each, is_shown);
            guid_table_put(&covered, guid, 0);
        }
    }
    VECTOR_FOR_EACH(old, &survey->earlier->grants[GRANT_TO_GUID]) {
        if (guid_table_find(covered, old->guid, NULL))
            continue;
        VECTOR_PUSH(&survey->grants, *old);
        survey->has_limited_host |= old->pkey == DEFAULT_PKEY && old->membership == MEMBER_LIMITED;
    }
    shared_unref(covered);
}

static int compare_grants(const void *left, const void *right)
{
    const struct grant *a = left, *b = right;
    if (a->pkey != b->pkey)
        return COMPARE(a->pkey, b->pkey);
    return a->pinned != b->pinned ? COMPARE(a->pinned, b->pinned) : COMPARE(a->guid, b->guid);
}

/* A full member reaches every limited one, so where there are such, a newcomer must not be full. */
static void print_text(FILE *out, struct survey *survey)
{
    fprintf(
        out,
        FOUND_HEADING
        "\n"
        "# P_Key tables do not show the parameters of IPoIB groups, so those are the defaults.\n"
        "Default=0x7fff, ipoib : ALL=%s, SELF=full",
        membership_names[survey->has_limited_host ? MEMBER_LIMITED : MEMBER_FULL]);
    VECTOR_SORT(&survey->grants, compare_grants);
    const struct grant *last = NULL;
    VECTOR_FOR_EACH(next, &survey->grants) {
        if (last && last->pkey == next->pkey && last->pinned == next->pinned)
            fputc(',', out);
        else if (next->pkey == DEFAULT_PKEY)
            fputs(";\nDefault=0x7fff :", out);
        else
            fprintf(out, ";\nfound-%04x=0x%04x, ipoib%s :", next->pkey, next->pkey,
                    next->pinned ? ", indx0" : "");
        fprintf(out, "\n    0x%016" PRIx64 "=%s", next->guid, membership_names[next->membership]);
        last = next;
    }
    fputs(";\n", out);
}

static void rewrite(struct found_partitions *found, struct survey *survey)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    collect_grants(survey, found->surveyed);
    print_text(out, survey);
    fclose(out);
    shared_unref(found->text);
    found->text = memcpy(shared_new(length + 1, NULL), text, length);
    free(text);
}

static struct partitions *parse(const struct policy *policy, const char *text, const char *edits)
{
    struct findings findings = {0};
    struct partitions *partitions = partitions_parse(
        &(struct partition_input){.found = text, .edits = edits, .options = &policy->options},
        &findings);
    findings_free(&findings);
    return partitions;
}

static void survey_free(struct survey *survey)
{
    VECTOR_FREE(&survey->held.partitions);
    VECTOR_FREE(&survey->enforced.partitions);
    VECTOR_FREE(&survey->wanted.partitions);
    VECTOR_FREE(&survey->recorded.partitions);
    VECTOR_FREE(&survey->keys.keys);
    VECTOR_FREE(&survey->grants);
    shared_unref(survey->earlier);
    shared_unref(survey->shown);
    shared_unref(survey->policy);
    free(survey);
}

/* NULL if no port is new. */
static struct survey *survey_new(const struct found_partitions *found, const struct policy *policy,
                                 const struct map *map, const struct endpoint *endpoints,
                                 size_t count)
{
    size_t known = 0;
    while (known < count && guid_table_find(found->surveyed, endpoints[known].guid, NULL))
        known++;
    if (known == count)
        return NULL;
    struct survey *survey = NEW(struct survey);
    const struct policy *applied = found_partitions_apply(found, policy);
    survey->policy = applied ? applied : shared_ref(policy);
    survey->map = map;
    survey->is_first = !found->surveyed;
    survey->earlier = parse(policy, found->text, NULL);
    return survey;
}

bool found_partitions_survey(struct found_partitions *found, const struct policy *policy,
                             const struct map *map, const struct endpoint *endpoints, size_t count)
{
    struct survey *survey =
        policy_has_partition_file(policy) ? NULL : survey_new(found, policy, map, endpoints, count);
    if (!survey)
        return false;
    bool has_changed = false;
    for (size_t i = 0; i < count; i++) {
        const struct endpoint *port = &endpoints[i];
        if (!port->pkeys || guid_table_find(found->surveyed, port->guid, NULL) ||
            !load_held(survey, port))
            continue;
        guid_table_put(&survey->shown, port->guid, 0);
        load_wanted(survey, &survey->wanted, survey->policy->partitions, port);
        has_changed |= held_differs(survey);
    }
    if (has_changed)
        rewrite(found, survey);
    for (size_t i = 0; i < count; i++)
        if (endpoints[i].pkeys)
            guid_table_put(&found->surveyed, endpoints[i].guid, 0);
    survey_free(survey);
    return has_changed;
}

const struct policy *found_partitions_apply(const struct found_partitions *found,
                                            const struct policy *policy)
{
    if (policy_has_partition_file(policy) || !found->text ||
        policy->partitions->found == found->text)
        return NULL;
    struct policy *applied = policy_copy(policy);
    applied->partitions = parse(policy, found->text, policy->partitions->edits);
    shared_unref(policy->partitions);
    return applied;
}

void found_partitions_survey_again(struct found_partitions *found)
{
    shared_unref(found->surveyed);
    found->surveyed = NULL;
}

void found_partitions_destroy(struct found_partitions *found)
{
    shared_unref(found->surveyed);
    shared_unref(found->text);
}
