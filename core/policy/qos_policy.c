#include "core/policy/qos_policy.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/text.h"

static void free_rule(struct qos_rule *rule)
{
    VECTOR_FREE(&rule->sources);
    VECTOR_FREE(&rule->destinations);
    VECTOR_FREE(&rule->either_end);
    VECTOR_FREE(&rule->classes);
    VECTOR_FREE(&rule->service_ids);
    VECTOR_FREE(&rule->pkeys);
    VECTOR_FREE(&rule->source_names);
    VECTOR_FREE(&rule->destination_names);
}

static void release(void *block)
{
    struct qos_policy *policy = block;
    VECTOR_FOR_EACH(group, &policy->groups) {
        VECTOR_FREE(&(*group)->guids);
        VECTOR_FREE(&(*group)->pkeys);
        VECTOR_FREE(&(*group)->port_names);
        VECTOR_FREE(&(*group)->partitions);
        free(*group);
    }
    VECTOR_FOR_EACH(level, &policy->levels) {
        VECTOR_FREE(&(*level)->pkeys);
        free(*level);
    }
    VECTOR_FOR_EACH(rule, &policy->rules)
        free_rule(rule);
    VECTOR_FOR_EACH(rule, &policy->ulp_rules)
        free_rule(rule);
    VECTOR_FREE(&policy->groups);
    VECTOR_FREE(&policy->levels);
    VECTOR_FREE(&policy->rules);
    VECTOR_FREE(&policy->ulp_rules);
    text_list_free(&policy->texts);
}

struct qos_policy *qos_policy_new(void)
{
    return shared_new(sizeof(struct qos_policy), release);
}

struct port_group *qos_policy_add_group(struct qos_policy *policy)
{
    VECTOR_PUSH(&policy->groups, NEW(struct port_group));
    return policy->groups.items[policy->groups.count - 1];
}

struct qos_level *qos_policy_add_level(struct qos_policy *policy)
{
    VECTOR_PUSH(&policy->levels, NEW(struct qos_level));
    return policy->levels.items[policy->levels.count - 1];
}

/* The membership bit does not count, so a range that crosses it wraps around. */
static void add_pkey_range(range_list *ranges, struct range range)
{
    if (range.first <= PKEY_BASE)
        VECTOR_PUSH(ranges, (struct range){range.first, MIN(range.last, PKEY_BASE)});
    if (range.last >= PKEY_FULL)
        VECTOR_PUSH(ranges, (struct range){MAX(range.first, PKEY_FULL) & PKEY_BASE,
                                           range.last & PKEY_BASE});
}

bool ranges_parse(range_list *ranges, const char *what, char *text, uint64_t most,
                  const struct source *source)
{
    do {
        char *last = text_cut(&text, ",");
        const char *first = text_cut(&last, "-");
        uint64_t a, b;
        if (!source_number(source, what, first, 0, most, &a) ||
            !source_number(source, what, last ? text_trim(last) : first, 0, most, &b))
            return false;
        struct range range = {MIN(a, b), MAX(a, b)};
        if (most == UINT16_MAX)
            add_pkey_range(ranges, range);
        else
            VECTOR_PUSH(ranges, range);
    } while (text && *text);
    return true;
}

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const struct range *)left)->first, ((const struct range *)right)->first);
}

void ranges_settle(range_list *ranges)
{
    VECTOR_SORT(ranges, compare_ranges);
    size_t kept = 0;
    VECTOR_FOR_EACH(range, ranges) {
        if (kept && range->first <= ranges->items[kept - 1].last)
            ranges->items[kept - 1].last = MAX(ranges->items[kept - 1].last, range->last);
        else
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
}

static int locate(const void *key, const void *element)
{
    uint64_t value = *(const uint64_t *)key;
    const struct range *range = element;
    return value < range->first ? -1 : value > range->last;
}

static bool ranges_hold(const range_list *ranges, uint64_t value)
{
    return ranges->count &&
           bsearch(&value, ranges->items, ranges->count, sizeof(struct range), locate);
}

int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool names_hold(const name_list *names, const char *name)
{
    return names->count && bsearch(&name, names->items, names->count, sizeof name, compare_names);
}

static bool has_port_name(const struct port_group *group, const struct node *node,
                          const struct endpoint *endpoint)
{
    if (!group->port_names.count)
        return false;
    char name[DESCRIPTION_SIZE + 16];
    snprintf(name, sizeof name, "%.*s/P%u", DESCRIPTION_SIZE,
             endpoint->vport ? endpoint->vport->description : (const char *)node->raw_description,
             (unsigned)endpoint->ref.port);
    return names_hold(&group->port_names, name);
}

static bool shares_partition(const struct policy *policy, const struct port_group *group,
                             const struct endpoint *endpoint)
{
    if (!group->pkeys.count && !group->partitions.count)
        return false;
    for (size_t i = 0; i < endpoint_pkey_count(endpoint); i++) {
        const struct partition *partition = policy_find_partition(policy, endpoint->pkeys[i]);
        if (partition && (ranges_hold(&group->pkeys, partition->pkey) ||
                          names_hold(&group->partitions, partition->name)))
            return true;
    }
    return false;
}

static bool is_in_groups(const struct policy *policy, const struct map *map,
                         const group_list *groups, const struct endpoint *endpoint)
{
    if (!endpoint || !endpoint->guid)
        return false;
    const struct node *node = map_node(map, endpoint->ref.node);
    VECTOR_FOR_EACH(entry, groups) {
        const struct port_group *group = *entry;
        if ((group->node_types >> node->type & 1) ||
            (group->has_self && !endpoint->vport && port_ref_equal(endpoint->ref, map->local)) ||
            ranges_hold(&group->guids, endpoint->holder) || has_port_name(group, node, endpoint) ||
            shares_partition(policy, group, endpoint))
            return true;
    }
    return false;
}

static bool meets(const range_list *criterion, bool is_given, uint64_t value)
{
    return !criterion->count || (is_given && ranges_hold(criterion, value));
}

static bool matches(const struct policy *policy, const struct map *map, const struct qos_rule *rule,
                    const struct qos_query *query)
{
    return meets(&rule->classes, query->has_qos_class, query->qos_class) &&
           meets(&rule->service_ids, query->has_service_id, query->service_id) &&
           meets(&rule->pkeys, query->has_pkey, query->pkey & PKEY_BASE) &&
           (!rule->sources.count || is_in_groups(policy, map, &rule->sources, query->source)) &&
           (!rule->destinations.count ||
            is_in_groups(policy, map, &rule->destinations, query->destination)) &&
           (!rule->either_end.count ||
            is_in_groups(policy, map, &rule->either_end, query->source) ||
            is_in_groups(policy, map, &rule->either_end, query->destination));
}

static const struct qos_rule *first_match(const struct policy *policy, const struct map *map,
                                          const struct qos_query *query)
{
    VECTOR_FOR_EACH(rule, &policy->qos_policy->rules)
        if (matches(policy, map, rule, query))
            return rule;
    VECTOR_FOR_EACH(rule, &policy->qos_policy->ulp_rules)
        if (matches(policy, map, rule, query))
            return rule;
    return &policy->qos_policy->fallback;
}

const struct qos_level *policy_qos_level(const struct policy *policy, const struct map *map,
                                         const struct qos_query *query, const char **rule)
{
    if (!policy->qos_policy)
        return NULL;
    const struct qos_rule *match = first_match(policy, map, query);
    if (rule)
        *rule = match->description;
    return match->level;
}

bool qos_level_allows_pkey(const struct qos_level *level, uint16_t pkey)
{
    VECTOR_FOR_EACH(range, &level->pkeys)
        if ((pkey & PKEY_BASE) >= range->first && (pkey & PKEY_BASE) <= range->last)
            return true;
    return !level->pkeys.count;
}

const struct qos_options *policy_port_qos(const struct map *map, const struct node *node,
                                          unsigned port)
{
    enum port_kind on_switch = !port ? KIND_SWITCH_PORT0
                               : map_is_switch(map, node->ports[port].peer.node)
                                   ? KIND_BETWEEN_SWITCHES
                                   : KIND_SWITCH_EXTERNAL;
    enum port_kind elsewhere = node->type == NODE_ROUTER ? KIND_ROUTER : KIND_CA;
    return &map->policy->options.qos_by_kind[node->type == NODE_SWITCH ? on_switch : elsewhere];
}
