/* The qos-ulps section: lines of the form  ULP[, CRITERION VALUES] : SL */

#include "core/base/text.h"
#include "core/policy/qos_policy.h"

enum criterion { PORT_NUMBER, SERVICE_ID, PKEY, TARGET_GUID, SOURCE_GUID, EITHER_GUID };

static const char *const criteria[] = {
    "port-num",         "service-id",       "pkey",
    "target-port-guid", "source-port-guid", "source-target-port-guid"};

static const struct ulp {
    const char *name;
    unsigned criteria;     /* a bit for each that it takes */
    uint64_t service_base; /* a TCP port is added to this */
    enum criterion implied;
    const char *implied_values; /* what the name means alone, or NULL if it needs a criterion */
} ulps[] = {
    {"default", 0, 0, 0, NULL},
    {"sdp", 1 << PORT_NUMBER, 0x10000, PORT_NUMBER, "0-0xffff"},
    {"rds", 1 << PORT_NUMBER, 0x1060000, PORT_NUMBER, "0x48ca"},
    {"iser", 1 << PORT_NUMBER, 0x1060000, PORT_NUMBER, "0x0cbc"},
    {"ipoib", 1 << PKEY, 0, PKEY, "0x7fff"},
    {"srp", 1 << TARGET_GUID, 0, TARGET_GUID, NULL},
    {"any", ~(1U << PORT_NUMBER), 0, SERVICE_ID, NULL},
};

static void parse_port_numbers(struct qos_rule *rule, const struct ulp *ulp, char *values,
                               const struct source *source)
{
    ranges_parse(&rule->service_ids, criteria[PORT_NUMBER], values, UINT32_MAX, source);
    VECTOR_FOR_EACH(range, &rule->service_ids) {
        if (range->last > UINT16_MAX)
            source_error(source, "port-num: %u is above 65535", (unsigned)range->last);
        range->first += ulp->service_base;
        range->last += ulp->service_base;
    }
}

static void set_criterion(struct qos_policy *policy, struct qos_rule *rule, const struct ulp *ulp,
                          enum criterion criterion, char *values, const struct source *source)
{
    const char *what = criteria[criterion];
    if (criterion == PORT_NUMBER) {
        parse_port_numbers(rule, ulp, values, source);
    } else if (criterion == SERVICE_ID) {
        ranges_parse(&rule->service_ids, what, values, UINT64_MAX, source);
    } else if (criterion == PKEY) {
        ranges_parse(&rule->pkeys, what, values, UINT16_MAX, source);
    } else {
        struct port_group *group = qos_policy_add_group(policy);
        ranges_parse(&group->guids, what, values, UINT64_MAX, source);
        group_list *ends[] = {&rule->destinations, &rule->sources, &rule->either_end};
        VECTOR_PUSH(ends[criterion - TARGET_GUID], group);
    }
}

static void parse_criterion(struct qos_policy *policy, struct qos_rule *rule, const struct ulp *ulp,
                            char *text, const struct source *source)
{
    if (!text && !ulp->implied_values) {
        source_error(source, "'%s' needs a criterion such as %s", ulp->name,
                     criteria[ulp->implied]);
    } else if (!text) {
        char *values = xstrdup(ulp->implied_values);
        set_criterion(policy, rule, ulp, ulp->implied, values, source);
        free(values);
    } else {
        text = text_trim(text);
        int criterion = source_choose(source, "criterion", WORDS(criteria), text_cut(&text, " \t"));
        if (criterion >= 0 && !(ulp->criteria >> criterion & 1))
            source_error(source, "'%s' does not go with '%s'", criteria[criterion], ulp->name);
        else if (criterion >= 0)
            set_criterion(policy, rule, ulp, criterion, text ? text : (char[]){""}, source);
    }
}

void qos_ulp_parse(struct qos_policy *policy, char *line, const struct source *source)
{
    char *subject = text_cut(&line, ":");
    struct qos_rule rule = {.line = source->lines.number,
                            .use = text_list_keep(&policy->texts, subject)};
    int index = source_choose(source, "ULP", WORDS(ulps), text_cut(&subject, ","));
    uint64_t sl;
    if (index < 0 ||
        !source_number(source, "the SL after ':'", text_cut(&line, ""), 0, SL_COUNT - 1, &sl))
        return;
    struct qos_level *level = qos_policy_add_level(policy);
    *level = (struct qos_level){.name = ulps[index].name, .has_sl = true, .sl = sl};
    rule.level = level;
    if (index == 0 && !subject) {
        policy->fallback = rule;
        return;
    }
    parse_criterion(policy, &rule, &ulps[index], subject, source);
    VECTOR_PUSH(&policy->ulp_rules, rule);
}
