/* weftctl partition: lists the partitions, and changes them through the sweeper. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/text.h"
#include "core/control/commands/commands.h"
#include "core/control/lookup.h"
#include "core/control/output.h"
#include "core/control/state.h"
#include "core/policy/findings.h"
#include "core/policy/partition_edits.h"
#include "core/sweep/sm.h"

/* One run of the command. */
struct job {
    struct request *request;
    const struct map *map;
    struct error *error;
    struct partition partition; /* the one concerned: its name and key */
    FILE *change;
};

static int find_partition(struct job *job)
{
    const struct policy *policy = job->map->policy;
    const char *word = request_argument(job->request, 1);
    struct suggestion nearest = {.word = word};
    const struct partition *found = NULL;
    for (size_t i = 0; i < policy_partition_count(policy); i++) {
        const struct partition *partition = policy_partition(policy, i);
        if (strcmp(partition->name, word) != 0)
            continue;
        if (found)
            return error_set(job->error, EINVAL,
                             "two partitions are named %s; give the P_Key, 0x%04x or 0x%04x", word,
                             found->pkey, partition->pkey);
        found = partition;
    }
    uint64_t pkey;
    if (!found && text_number(word, UINT16_MAX, &pkey))
        found = policy_find_partition(policy, pkey);
    if (found) {
        job->partition = *found;
        return 0;
    }
    for (size_t i = 0; i < policy_partition_count(policy); i++)
        suggestion_offer(&nearest, policy_partition(policy, i)->name);
    return error_set(job->error, ENOENT, "there is no partition '%s'; did you mean '%s'?", word,
                     nearest.best);
}

/* Bit 0 for the limited key, and bit 1 for the full one. */
static unsigned membership_in(const uint16_t *keys, size_t count, uint16_t pkey)
{
    unsigned membership = 0;
    for (size_t i = 0; i < count; i++)
        if ((keys[i] & PKEY_BASE) == pkey)
            membership |= keys[i] & PKEY_FULL ? 2 : 1;
    return membership;
}

static unsigned held_membership(const struct port *port, uint16_t pkey)
{
    return membership_in(port->pkeys, port_pkey_count(port), pkey);
}

/* Why the port does not have the membership that it should, or NULL. */
static const char *shortfall(const struct map *map, struct port_ref ref, uint16_t pkey,
                             unsigned wanted)
{
    const struct port *port = map_port(map, ref), *peer = map_port(map, port->peer);
    if (!port->pkeys || held_membership(port, pkey) != wanted)
        return port->exclusion ? exclusion_text(port->exclusion)
               : port->pkeys   ? "its P_Key table is full"
                               : "its P_Key table has not been read";
    bool is_enforced = peer && map_node(map, port->peer.node)->type == NODE_SWITCH && peer->pkeys &&
                       map->policy->options.part_enforce != ENFORCE_OFF;
    return is_enforced && wanted && !held_membership(peer, pkey)
               ? "the P_Key table of its switch port is full, so the switch blocks this partition"
               : NULL;
}

static int list_members(struct job *job)
{
    static const struct heading columns[] = {{"port", "PORT"},
                                             {"port_guid", "PORT GUID"},
                                             {"membership", "MEMBERSHIP"},
                                             {"problem", "PROBLEM"},
                                             {0}};
    static const char *const names[] = {"none", "limited", "full", "both"};
    struct listing *listing = listing_open(job->request, columns);
    struct wanted_pkeys wanted = {0};
    FOR_EACH_NODE(node, job->map) {
        FOR_EACH_ENDPORT(number, node) {
            struct port_ref ref = port_ref(node->id, number);
            policy_wanted_pkeys(job->map->policy, job->map, ref, &wanted);
            unsigned membership =
                membership_in(wanted.keys.items, wanted.keys.count, job->partition.pkey);
            if (membership)
                listing_add(listing,
                            json_pack("{so so ss ss?}", "port", json_port(job->map, ref),
                                      "port_guid", json_guid(node->ports[number].guid),
                                      "membership", names[membership], "problem",
                                      shortfall(job->map, ref, job->partition.pkey, membership)));
        }
    }
    VECTOR_FREE(&wanted.keys);
    return listing_close(listing, "No member is in the subnet.");
}

static int list(struct job *job)
{
    static const struct heading columns[] = {
        {"name", "NAME"}, {"pkey", "P_KEY"},    {"full", "FULL"},     {"limited", "LIMITED"},
        {"sl", "SL"},     {"groups", "GROUPS"}, {"source", "SOURCE"}, {0}};
    if (request_argument(job->request, 1))
        return find_partition(job) ? ENOENT : list_members(job);

    const struct policy *policy = job->map->policy;
    unsigned *members = NEW_ARRAY(unsigned, UINT16_MAX + 1);
    struct wanted_pkeys wanted = {0};
    FOR_EACH_NODE(node, job->map) {
        FOR_EACH_ENDPORT(number, node) {
            policy_wanted_pkeys(policy, job->map, port_ref(node->id, number), &wanted);
            VECTOR_FOR_EACH(key, &wanted.keys)
                members[*key]++;
        }
    }
    struct listing *listing = listing_open(job->request, columns);
    for (size_t i = 0; i < policy_partition_count(policy); i++) {
        const struct partition *partition = policy_partition(policy, i);
        listing_add(listing, json_pack("{ss so si si si si ss}", "name", partition->name, "pkey",
                                       json_text("0x%04x", partition->pkey), "full",
                                       members[partition->pkey | PKEY_FULL], "limited",
                                       members[partition->pkey], "sl", partition->sl, "groups",
                                       (int)partition->groups.count, "source",
                                       partition->made_by_edit ? "weftctl" : "file"));
    }
    VECTOR_FREE(&wanted.keys);
    free(members);
    return listing_close(listing, "");
}

static bool is_plain_word(const char *text)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
    return *text && !text[strspn(text, allowed)];
}

/* From the top, since the partition file's own choices go up from 1. */
static int choose_key(struct job *job)
{
    const struct policy *policy = job->map->policy;
    const char *text = request_argument(job->request, 2);
    uint64_t pkey = DEFAULT_PKEY;
    if (text && parse_number(text, "the P_Key", 1, UINT16_MAX, &pkey, job->error))
        return EINVAL;
    while (!text && pkey && policy_find_partition(policy, pkey))
        pkey--;
    job->partition.pkey = pkey & PKEY_BASE;
    const struct partition *owner = policy_find_partition(policy, pkey);
    return owner ? error_set(job->error, EEXIST, "P_Key 0x%04x belongs to '%s'", owner->pkey,
                             owner->name)
                 : 0;
}

static int create(struct job *job)
{
    static const char *const flags[] = {"ipoib", "indx0", "mtu", "rate", "sl"};
    const char *name = request_argument(job->request, 1);
    if (!is_plain_word(name) || strlen(name) >= sizeof job->partition.name ||
        strchr("0123456789", *name))
        return error_set(
            job->error, EINVAL,
            "a name is up to 127 letters, digits and _-./, and does not begin with a digit");
    for (size_t i = 0; i < policy_partition_count(job->map->policy); i++)
        if (strcmp(policy_partition(job->map->policy, i)->name, name) == 0)
            return error_set(job->error, EEXIST, "there is a partition '%s' already", name);
    int code = choose_key(job);
    if (code)
        return code;
    snprintf(job->partition.name, sizeof job->partition.name, "%s", name);
    /* A partition of the file may once have had this name and key, and members. */
    fprintf(job->change, EDITS_DROP "%s=0x%04x\n%s=0x%04x", name, job->partition.pkey, name,
            job->partition.pkey);
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
        const char *value = request_option(job->request, flags[i]);
        if (value && *value && !is_plain_word(value))
            return error_set(job->error, EINVAL, "--%s cannot be '%s'", flags[i], value);
        if (value)
            fprintf(job->change, ", %s%s%s", flags[i], *value ? "=" : "", value);
    }
    fputs(" : ;\n", job->change);
    return 0;
}

static int delete_partition(struct job *job)
{
    if (find_partition(job))
        return ENOENT;
    if (!job->partition.made_by_edit)
        return error_set(job->error, EPERM, "'%s' comes from the partition file; remove it there",
                         job->partition.name);
    fprintf(job->change, EDITS_DROP "%s=0x%04x\n", job->partition.name, job->partition.pkey);
    return 0;
}

static int reset(struct job *job)
{
    fputs(EDITS_DROP "\n", job->change);
    return 0;
}

/* A port that is not in the subnet yet can be named by its GUID. */
static int find_member(struct job *job, const char *word, uint64_t *guid)
{
    struct port_ref ref;
    bool is_guid = text_number(word, UINT64_MAX, guid) && *guid > UINT16_MAX;
    if (is_guid && (map_find_port(job->map, *guid).node || !map_find_node(job->map, *guid)))
        return 0;
    int code = lookup_endport(job->map, word, &ref, job->error);
    if (!code)
        *guid = map_port(job->map, ref)->guid;
    return code;
}

static int set_members(struct job *job, const char *membership)
{
    int code = find_partition(job);
    const char *word;
    for (size_t i = 2; !code && (word = request_argument(job->request, i)); i++) {
        uint64_t guid;
        code = find_member(job, word, &guid);
        if (!code)
            fprintf(job->change, "%s=0x%04x : 0x%016" PRIx64 "=%s;\n", job->partition.name,
                    job->partition.pkey, guid, membership);
    }
    return code;
}

static int add(struct job *job)
{
    bool full = request_option(job->request, "full"),
         limited = request_option(job->request, "limited");
    if (full && limited && !job->map->policy->options.allow_both_pkeys)
        return error_set(job->error, EINVAL,
                         "--full with --limited needs the option allow_both_pkeys");
    return set_members(job, !full ? "limited" : limited ? "both" : "full");
}

static int remove_members(struct job *job)
{
    int code = set_members(job, "none");
    if (!code && job->partition.pkey == DEFAULT_PKEY)
        return error_set(job->error, EPERM,
                         "every port needs the default partition to reach the SA; add it with "
                         "--limited instead");
    return code;
}

/* Checks the members named in a change against the map that followed it, and counts absent ones. */
static int check_members(struct job *job, const char *change, unsigned *absent)
{
    const struct map *map = map_hold(sm_maps(job->request->control->settings.sm));
    struct wanted_pkeys wanted = {0};
    int code = 0;
    for (const char *at = change; !code && (at = strstr(at, " : 0x")); at++) {
        struct port_ref ref = map_find_port(map, strtoull(at + 3, NULL, 16));
        *absent += !ref.node;
        if (!ref.node)
            continue;
        uint16_t pkey = job->partition.pkey;
        policy_wanted_pkeys(map->policy, map, ref, &wanted);
        const char *reason =
            shortfall(map, ref, pkey, membership_in(wanted.keys.items, wanted.keys.count, pkey));
        if (reason)
            code = error_set(job->error, ENOSPC, "the change is saved, but not in effect on %s: %s",
                             port_name(map, ref).text, reason);
    }
    VECTOR_FREE(&wanted.keys);
    shared_unref(map);
    return code;
}

static int carry_out(struct job *job, const char *change, const char *outcome)
{
    struct sm_order order = {.kind = ORDER_EDIT_PARTITIONS, .change = change};
    struct error problem;
    int code = sm_order(job->request->control->settings.sm, &order, &problem);
    if (code && code != EHOSTUNREACH)
        return error_set(job->error, code, "%s", problem.text);
    unsigned absent = 0;
    if (check_members(job, change, &absent))
        return ENOSPC;
    char subject[sizeof job->partition.name + 32] = "Every change made with weftctl partition",
                                              note[96] = "";
    if (job->partition.pkey)
        snprintf(subject, sizeof subject, "Partition %s (0x%04x)", job->partition.name,
                 job->partition.pkey);
    if (absent)
        snprintf(note, sizeof note,
                 " Ports that are not in the subnet, and will follow on joining: %u.", absent);
    return reply_message(job->request, "%s %s.%s%s%s%s", subject, outcome, note,
                         code ? " Warning: " : "", code ? problem.text : "", code ? "." : "");
}

/* clang-format off */
static const struct action {
    const char *name, *usage;
    int (*run)(struct job *job); /* prints a change to job->change, or with no outcome, an answer */
    size_t fewest, most;
    const char *options, *outcome;
} actions[] = {
    {"list", "[PARTITION]", list, 0, 1, "", NULL},
    {"create", "NAME [PKEY] [--ipoib] [--indx0] [--mtu BYTES] [--rate RATE] [--sl SL]", create, 1, 2,
     "ipoib indx0 mtu rate sl", "is created"},
    {"delete", "PARTITION", delete_partition, 1, 1, "", "is deleted"},
    {"add", "PARTITION PORT... [--full] [--limited]", add, 2, SIZE_MAX, "full limited", "is programmed"},
    {"remove", "PARTITION PORT...", remove_members, 2, SIZE_MAX, "", "is programmed"},
    {"reset", "", reset, 0, 0, "", "is undone"},
};
/* clang-format on */

static bool fits(const struct action *action, const struct request *request)
{
    const char *option;
    json_t *value;
    json_object_foreach(request->options, option, value)
        if (!strstr(action->options, option))
            return false;
    return request->arguments.count - 1 >= action->fewest &&
           request->arguments.count - 1 <= action->most;
}

/* One change at a time, each checked against the outcome of the one before. */
static int run_change(const struct action *action, struct job *job)
{
    struct control *control = job->request->control;
    char *change;
    size_t length;
    pthread_mutex_lock(&control->reload_lock);
    job->map = map_hold(sm_maps(control->settings.sm));
    job->change = open_memstream(&change, &length);
    int code = action->run(job);
    fclose(job->change);
    if (!code)
        code = carry_out(job, change, action->outcome);
    pthread_mutex_unlock(&control->reload_lock);
    shared_unref(job->map);
    free(change);
    return code;
}

int command_partition(struct request *request, struct error *error)
{
    int index = words_find(WORDS(actions), request_argument(request, 0));
    if (index < 0)
        return error_set(error, EINVAL, "usage: weftctl partition %s", request->command->usage);
    const struct action *action = &actions[index];
    if (!fits(action, request))
        return error_set(error, EINVAL, "usage: weftctl partition %s %s", action->name,
                         action->usage);
    struct job job = {.request = request, .map = request->map, .error = error};
    return action->outcome ? run_change(action, &job) : action->run(&job);
}
