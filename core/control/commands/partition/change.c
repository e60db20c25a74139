#include "core/control/commands/partition/change.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/text.h"
#include "core/control/output.h"
#include "core/control/state.h"
#include "core/control/view.h"
#include "core/ha/store/kinds.h"
#include "core/policy/partition_edits.h"
#include "core/policy/partition_groups.h"
#include "core/policy/pkey_layout.h"

void change_begin(struct partition_change *change, struct request *request, const struct map *map,
                  struct error *error)
{
    *change = (struct partition_change){
        .request = request, .map = map, .error = error, .warnings = json_array()};
    change->hosts = selection_new(request->control, map);
    change->lines = open_memstream(&change->text, &change->length);
}

void change_end(struct partition_change *change)
{
    fclose(change->lines);
    free(change->text);
    json_decref(change->warnings);
    VECTOR_FREE(&change->members);
    name_index_free(change->names);
    selection_destroy(&change->hosts);
}

static bool is_plain_name(const char *text)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-./0123456789";
    return *text && !text[strspn(text, allowed)] && !strchr("0123456789", *text) &&
           strlen(text) < sizeof((struct partition){0}).name;
}

static struct configured_group read_flags(const struct partition_design *design,
                                          struct findings *findings)
{
    const char *const flags[][2] = {
        {"mtu", design->mtu}, {"rate", design->rate}, {"sl", design->sl}};
    struct group_draft draft = group_draft_new();
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
        if (flags[i][1])
            group_draft_set_flag(&draft, flags[i][0], flags[i][1],
                                 &(struct source){.findings = findings});
    return draft.group;
}

static struct configured_group checked_flags(const struct partition_design *design)
{
    struct findings findings = {0};
    struct configured_group group = read_flags(design, &findings);
    findings_free(&findings);
    return group;
}

static void warn_of_idle_flags(struct partition_change *change,
                               const struct partition_design *design)
{
    if (!design->ipoib && (design->mtu || design->rate))
        json_array_append_new(change->warnings,
                              json_text("%s: mtu and rate count only with ipoib", design->name));
    if (checked_flags(design).sl && !change->map->policy->options.qos)
        json_array_append_new(change->warnings,
                              json_text("%s: sl counts only with qos on", design->name));
}

int design_check(struct partition_change *change, struct partition_design *design, const char *pkey)
{
    if (!is_plain_name(design->name))
        return error_set(
            change->error, EINVAL,
            "a name is up to 127 letters, digits and _-./, and does not begin with a digit");
    struct findings findings = {0};
    struct source source = {.findings = &findings};
    uint64_t number = 0;
    if (pkey && source_number(&source, "the P_Key", pkey, 1, UINT16_MAX, &number) &&
        !(number & PKEY_BASE))
        source_error(&source, "'%s' is not a P_Key: its low 15 bits are zero", pkey);
    design->pkey = number & PKEY_BASE;
    read_flags(design, &findings);
    int code = findings.errors.count
                   ? error_set(change->error, EINVAL, "%s", findings.errors.items[0])
                   : 0;
    findings_free(&findings);
    if (!code)
        warn_of_idle_flags(change, design);
    return code;
}

bool design_matches(const struct partition_design *design, const struct partition *partition)
{
    struct configured_group wanted = checked_flags(design);
    const struct configured_group *group = partition->groups.items;
    return partition->made_by_edit && (!design->pkey || design->pkey == partition->pkey) &&
           design->indx0 == partition->is_pinned && wanted.sl == partition->configured_sl &&
           design->ipoib == (partition->groups.count > 0) &&
           (!design->ipoib || (group->mtu == wanted.mtu && group->rate == wanted.rate));
}

int change_find_members(struct partition_change *change, const char *word, struct grant grant,
                        grant_list *members)
{
    struct selection *hosts = &change->hosts;
    selection_clear(hosts);
    int code = selection_add_hosts(hosts, word, change->error);
    if (code == ENOENT &&
        !(code = lookup_member(change->map, &change->names, word, &grant.guid, change->error)))
        VECTOR_PUSH(members, grant);
    VECTOR_FOR_EACH(ref, &hosts->ports)
        FOR_EACH_ENDPORT(number, map_node(hosts->map, ref->node)) {
            grant.guid = map_port(hosts->map, port_ref(ref->node, number))->guid;
            VECTOR_PUSH(members, grant);
        }
    return code;
}

static void drop(struct partition_change *change, const char *name, uint16_t pkey)
{
    fprintf(change->lines, EDITS_DROP "%s=0x%04x\n", name, pkey);
}

void change_create(struct partition_change *change, const struct partition_design *design)
{
    struct configured_group group = checked_flags(design);
    /* A partition of the file may once have had this name and key, and members. */
    drop(change, design->name, design->pkey);
    fprintf(change->lines, "%s=0x%04x%s%s", design->name, design->pkey,
            design->ipoib ? ", ipoib" : "", design->indx0 ? ", indx0" : "");
    if (design->mtu)
        fprintf(change->lines, ", mtu=%u", group.mtu);
    if (design->rate)
        fprintf(change->lines, ", rate=%u", group.rate);
    if (design->sl)
        fprintf(change->lines, ", sl=%u", group.sl);
    fputs(" : ;\n", change->lines);
}

void change_delete(struct partition_change *change, const struct partition *partition)
{
    drop(change, partition->name, partition->pkey);
}

void change_set_member(struct partition_change *change, const char *name,
                       const struct grant *member)
{
    fprintf(change->lines, "%s=0x%04x : 0x%016" PRIx64 "=%s;\n", name, member->pkey, member->guid,
            membership_names[member->membership]);
}

void change_undo_all(struct partition_change *change)
{
    fputs(EDITS_DROP "\n", change->lines);
}

static int check_table(struct partition_change *change, const struct endpoint *member,
                       size_t key_count, unsigned capacity, const char *holder)
{
    if (key_count <= capacity)
        return 0;
    return error_set(change->error, EXFULL,
                     "%s would need %zu P_Keys, and %s holds %u; nothing is changed",
                     endpoint_name(change->map, member).text, key_count, holder, capacity);
}

static int check_room_under(struct partition_change *change, const struct policy *after)
{
    const struct map *map = change->map;
    struct wanted_pkeys wanted = {0};
    struct pkey_layout layout = {0};
    int code = 0;
    VECTOR_FOR_EACH(member, &change->members) {
        struct endpoint endpoint = map_find_endpoint(map, member->guid);
        if (code || !endpoint.guid || !member->membership)
            continue;
        policy_endpoint_pkeys(after, map, &endpoint, &wanted);
        code = check_table(change, &endpoint, wanted.keys.count,
                           endpoint_pkey_capacity(map, &endpoint), "it");
        struct port_ref enforcer = enforcing_switch_port(map, endpoint.ref);
        if (code || !enforcer.node)
            continue;
        policy_wanted_pkeys(after, map, endpoint.ref, &wanted);
        wanted_pkeys_drop_redundant(&layout, &wanted);
        wanted_pkeys_add_vports(&layout, &wanted, after, map, endpoint.ref);
        code = check_table(change, &endpoint, wanted.keys.count,
                           node_pkey_capacity(map_node(map, enforcer.node), enforcer.port),
                           "its switch port");
    }
    VECTOR_FREE(&wanted.keys);
    pkey_layout_free(&layout);
    return code;
}

int change_check_room(struct partition_change *change)
{
    const struct policy *before = change->map->policy;
    fflush(change->lines);
    if (!change->length)
        return 0;
    const struct policy *after = policy_with_partition_change(before, change->text, change->error);
    int code = after ? check_room_under(change, after) : EINVAL;
    shared_unref(after);
    return code;
}

static int check_members(struct partition_change *change)
{
    struct view view = view_hold(change->request->control->settings.sm);
    const struct map *map = view.map ? view.map : change->map;
    struct wanted_pkeys scratch = {0};
    int code = 0;
    VECTOR_FOR_EACH(member, &change->members) {
        struct endpoint endpoint = map_find_endpoint(map, member->guid);
        if (code || !endpoint.guid)
            continue;
        const char *reason =
            membership_shortfall(map, &endpoint, member->pkey,
                                 wanted_membership(map, &endpoint, member->pkey, &scratch));
        if (reason)
            code = error_set(change->error, EINPROGRESS,
                             "the change is saved, but not in effect on %s: %s",
                             endpoint_name(map, &endpoint).text, reason);
    }
    VECTOR_FREE(&scratch.keys);
    view_release(&view);
    return code;
}

int change_commit(struct partition_change *change)
{
    fflush(change->lines);
    struct sm_order order = {.kind = ORDER_EDIT_PARTITIONS, .change = change->text};
    int code =
        change->length ? sm_order(change->request->control->settings.sm, &order, change->error) : 0;
    if (code == EHOSTUNREACH)
        json_array_append_new(change->warnings, json_text("%s", change->error->text));
    return code && code != EHOSTUNREACH ? code : check_members(change);
}

json_t *change_fields(const struct partition_change *change, json_t *fields)
{
    json_object_set(fields, "warnings", change->warnings);
    return fields;
}
