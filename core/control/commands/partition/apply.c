/*
 * weftctl partition apply: makes the partitions that weftctl owns equal to the wanted ones, by one
 * order that holds only the difference. The partition file's are neither read from it nor changed.
 */
#include <errno.h>
#include <string.h>

#include "core/control/commands/partition/actions.h"
#include "core/control/commands/partition/wanted.h"
#include "core/control/output.h"

enum outcome { UNCHANGED, CREATED, CHANGED, DELETED, OUTCOMES };

static const char *const outcome_names[] = {"unchanged", "created", "changed", "deleted"};

/* What becomes of one partition. */
struct difference {
    const struct partition *old;           /* NULL if it is new */
    const struct wanted_partition *wanted; /* NULL if it goes */
    bool is_made_anew;                     /* its key or its flags change */
    json_t *added, *removed;               /* port GUIDs */
    unsigned absent;
};

struct plan {
    struct partition_change *change;
    struct wanted_partitions wanted;
    VECTOR(struct difference) differences; /* the wanted ones, in order, then those that go */
    uint16_t by_old_key[PKEY_BASE + 1];    /* an index in `differences` plus one, or 0 */
    const char *key_owners[PKEY_BASE + 1]; /* after the change */
};

static void add_difference(struct plan *plan, const struct wanted_partition *wanted)
{
    VECTOR_PUSH(
        &plan->differences,
        (struct difference){.wanted = wanted, .added = json_array(), .removed = json_array()});
}

static int pair_with_old(struct plan *plan)
{
    VECTOR_FOR_EACH(wanted, &plan->wanted.list)
        add_difference(plan, wanted);
    VECTOR_FOR_EACH(old, &plan->change->map->policy->partitions->list) {
        const struct wanted_partition *wanted = wanted_partition_named(&plan->wanted, old->name);
        if (wanted && !old->made_by_edit)
            return error_set(plan->change->error, EPERM,
                             "weftctl did not create '%s', so apply cannot own it; change its "
                             "members with add and remove",
                             old->name);
        if (!old->made_by_edit) {
            plan->key_owners[old->pkey] = old->name;
            continue;
        }
        size_t index =
            wanted ? (size_t)(wanted - plan->wanted.list.items) : plan->differences.count;
        if (!wanted)
            add_difference(plan, NULL);
        plan->differences.items[index].old = old;
        plan->by_old_key[old->pkey] = index + 1;
    }
    return 0;
}

/* A key that this change frees is not chosen again, since queue pairs may still use it. */
static int settle_keys(struct plan *plan)
{
    for (size_t i = 0; i < plan->wanted.list.count; i++) {
        struct partition_design *design = &plan->wanted.list.items[i].design;
        const struct partition *old = plan->differences.items[i].old;
        if (!design->pkey && old)
            design->pkey = old->pkey;
        if (design->pkey && plan->key_owners[design->pkey])
            return error_set(plan->change->error, EEXIST,
                             "P_Key 0x%04x cannot belong to both '%s' and '%s'", design->pkey,
                             plan->key_owners[design->pkey], design->name);
        if (design->pkey)
            plan->key_owners[design->pkey] = design->name;
    }
    uint16_t pkey = DEFAULT_PKEY;
    VECTOR_FOR_EACH(wanted, &plan->wanted.list) {
        if (wanted->design.pkey)
            continue;
        while (pkey && (plan->key_owners[pkey] || plan->by_old_key[pkey]))
            pkey--;
        if (!pkey)
            return error_set(plan->change->error, EXFULL, "no P_Key is left for '%s'",
                             wanted->design.name);
        wanted->design.pkey = pkey--;
    }
    return 0;
}

static void write_partitions(struct plan *plan)
{
    VECTOR_FOR_EACH(difference, &plan->differences) {
        const struct partition *old = difference->old;
        const struct wanted_partition *wanted = difference->wanted;
        difference->is_made_anew = wanted && (!old || !design_matches(&wanted->design, old));
        if (old && (!wanted || wanted->design.pkey != old->pkey))
            change_delete(plan->change, old);
        if (difference->is_made_anew)
            change_create(plan->change, &wanted->design);
    }
}

static void write_additions(struct plan *plan, struct difference *difference)
{
    struct partition_change *change = plan->change;
    const struct partitions *before = change->map->policy->partitions;
    VECTOR_FOR_EACH(wanted, &difference->wanted->members) {
        struct grant member = *wanted;
        member.pkey = difference->wanted->design.pkey;
        bool is_new = !difference->old ||
                      member.membership !=
                          partitions_named_membership(before, member.guid, difference->old->pkey);
        if (is_new)
            json_array_append_new(difference->added, json_guid(member.guid));
        if (is_new || difference->is_made_anew)
            change_set_member(change, difference->wanted->design.name, &member);
        difference->absent += !map_find_endpoint(change->map, member.guid).guid;
        VECTOR_PUSH(&change->members, member);
    }
}

static void write_removals(struct plan *plan)
{
    struct partition_change *change = plan->change;
    VECTOR_FOR_EACH(grant, &change->map->policy->partitions->grants[GRANT_TO_GUID]) {
        size_t position = plan->by_old_key[grant->pkey];
        if (!position || !grant->membership)
            continue;
        struct difference *difference = &plan->differences.items[position - 1];
        if (difference->wanted && wanted_partition_has(difference->wanted, grant->guid))
            continue;
        struct grant member = {.guid = grant->guid, .pkey = grant->pkey};
        json_array_append_new(difference->removed, json_guid(member.guid));
        if (difference->wanted && !difference->is_made_anew)
            change_set_member(change, difference->old->name, &member);
        VECTOR_PUSH(&change->members, member);
    }
}

static enum outcome outcome_of(const struct difference *difference)
{
    if (!difference->old || !difference->wanted)
        return difference->old ? DELETED : CREATED;
    return difference->is_made_anew || json_array_size(difference->added) ||
                   json_array_size(difference->removed)
               ? CHANGED
               : UNCHANGED;
}

static json_t *describe(const struct difference *difference)
{
    const struct wanted_partition *wanted = difference->wanted;
    return json_pack("{ss so ss sO sO si}", "name",
                     wanted ? wanted->design.name : difference->old->name, "pkey",
                     json_pkey(wanted ? wanted->design.pkey : difference->old->pkey), "outcome",
                     outcome_names[outcome_of(difference)], "added", difference->added, "removed",
                     difference->removed, "absent", difference->absent);
}

static void print_difference(FILE *out, const json_t *row)
{
    fprintf(out, "%s %s (%s): %zu added, %zu removed, %.0f absent\n", member_text(row, "outcome"),
            member_text(row, "name"), member_text(row, "pkey"),
            json_array_size(json_object_get(row, "added")),
            json_array_size(json_object_get(row, "removed")), member_number(row, "absent"));
}

static int answer(const struct plan *plan, bool is_dry_run)
{
    const struct request *request = plan->change->request;
    size_t counts[OUTCOMES] = {0};
    json_t *rows = json_array();
    VECTOR_FOR_EACH(difference, &plan->differences) {
        json_t *row = describe(difference);
        counts[outcome_of(difference)]++;
        if (!request->json && outcome_of(difference) != UNCHANGED)
            print_difference(request->out, row);
        json_array_append_new(rows, row);
    }
    return reply_fields(
        plan->change->request,
        change_fields(plan->change, json_pack("{sb sb so}", "changed",
                                              counts[UNCHANGED] < plan->differences.count,
                                              "dry_run", is_dry_run, "partitions", rows)),
        "%s: %zu created, %zu changed, %zu deleted, %zu unchanged.",
        is_dry_run ? "A dry run, with nothing applied" : "Partitions applied", counts[CREATED],
        counts[CHANGED], counts[DELETED], counts[UNCHANGED]);
}

static int carry_out(struct plan *plan)
{
    bool is_dry_run = request_option(plan->change->request, "dry-run");
    int code;
    if ((code = wanted_partitions_read(&plan->wanted, plan->change)) ||
        (code = pair_with_old(plan)) || (code = settle_keys(plan)))
        return code;
    write_partitions(plan);
    VECTOR_FOR_EACH(difference, &plan->differences)
        if (difference->wanted)
            write_additions(plan, difference);
    write_removals(plan);
    code = change_check_room(plan->change);
    if (!code && !is_dry_run)
        code = change_commit(plan->change);
    return code ? code : answer(plan, is_dry_run);
}

int partition_apply(struct partition_change *change)
{
    struct plan *plan = NEW(struct plan);
    plan->change = change;
    int code = carry_out(plan);
    VECTOR_FOR_EACH(difference, &plan->differences) {
        json_decref(difference->added);
        json_decref(difference->removed);
    }
    VECTOR_FREE(&plan->differences);
    wanted_partitions_free(&plan->wanted);
    free(plan);
    return code;
}
