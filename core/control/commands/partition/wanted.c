#include "core/control/commands/partition/wanted.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static int compare_guids(const void *left, const void *right)
{
    return COMPARE(((const struct grant *)left)->guid, ((const struct grant *)right)->guid);
}

static int read_members(struct partition_change *change, const json_t *list,
                        enum membership membership, grant_list *members)
{
    bool is_list = !list || json_is_null(list) || json_is_array(list);
    for (size_t i = 0; is_list && i < json_array_size(list); i++) {
        const char *word = json_string_value(json_array_get(list, i));
        struct grant member = {.membership = membership};
        is_list = word != NULL;
        int code = word ? change_find_members(change, word, member, members) : 0;
        if (code)
            return code;
    }
    return is_list ? 0
                   : error_set(change->error, EINVAL,
                               "\"%s\" must be a list of strings, each a port GUID or a name",
                               membership_names[membership]);
}

static int merge_repeats(struct partition_change *change, grant_list *members)
{
    VECTOR_SORT(members, compare_guids);
    size_t kept = 0;
    VECTOR_FOR_EACH(member, members) {
        if (!kept || members->items[kept - 1].guid != member->guid)
            members->items[kept++] = *member;
        struct grant *merged = &members->items[kept - 1];
        merged->membership |= member->membership;
        if (merged->membership == MEMBER_BOTH && !change->map->policy->options.allow_both_pkeys)
            return error_set(change->error, EINVAL,
                             "0x%016" PRIx64 " is listed as full and as limited, which needs the "
                             "option allow_both_pkeys",
                             member->guid);
    }
    members->count = kept;
    return 0;
}

/* A string or a whole number, as text. NULL where the value is absent or null. */
static int read_scalar(struct wanted_partitions *wanted, const json_t *object, const char *key,
                       const char **text, struct error *error)
{
    const json_t *value = json_object_get(object, key);
    *text = json_string_value(value);
    if (json_is_integer(value)) {
        VECTOR_PUSH(&wanted->numbers,
                    xasprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value)));
        *text = wanted->numbers.items[wanted->numbers.count - 1];
    }
    return *text || !value || json_is_null(value)
               ? 0
               : error_set(error, EINVAL, "\"%s\" must be a string or a whole number", key);
}

static int read_boolean(const json_t *object, const char *key, bool *is_set, struct error *error)
{
    const json_t *value = json_object_get(object, key);
    *is_set = json_is_true(value);
    return !value || json_is_null(value) || json_is_boolean(value)
               ? 0
               : error_set(error, EINVAL, "\"%s\" must be true or false", key);
}

static int check_keys(json_t *object, struct error *error)
{
    static const char *const known[] = {"name", "pkey", "ipoib", "indx0",  "mtu",
                                        "rate", "sl",   "full",  "limited"};
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        int index = words_find(WORDS(known), key);
        if (index < 0 || strcmp(known[index], key) != 0)
            return error_set(error, EINVAL,
                             "unknown key \"%.80s\"; the keys are name, pkey, ipoib, indx0, mtu, "
                             "rate, sl, full and limited",
                             key);
    }
    return 0;
}

static int read_partition(struct wanted_partitions *wanted, struct partition_change *change,
                          json_t *object, struct wanted_partition *partition)
{
    struct partition_design *design = &partition->design;
    struct error *error = change->error;
    const char *pkey;
    design->name = json_string_value(json_object_get(object, "name"));
    if (!design->name)
        return error_set(error, EINVAL, "it must be an object with a \"name\"");
    if (check_keys(object, error) || read_boolean(object, "ipoib", &design->ipoib, error) ||
        read_boolean(object, "indx0", &design->indx0, error) ||
        read_scalar(wanted, object, "pkey", &pkey, error) ||
        read_scalar(wanted, object, "mtu", &design->mtu, error) ||
        read_scalar(wanted, object, "rate", &design->rate, error) ||
        read_scalar(wanted, object, "sl", &design->sl, error) || design_check(change, design, pkey))
        return EINVAL;
    if (json_object_get(wanted->positions, design->name))
        return error_set(error, EINVAL, "it is listed twice");
    int code =
        read_members(change, json_object_get(object, "full"), MEMBER_FULL, &partition->members);
    if (!code)
        code = read_members(change, json_object_get(object, "limited"), MEMBER_LIMITED,
                            &partition->members);
    return code ? code : merge_repeats(change, &partition->members);
}

int wanted_partitions_read(struct wanted_partitions *wanted, struct partition_change *change)
{
    const json_t *input = change->request->input, *list = json_object_get(input, "partitions");
    if (!json_is_array(list) || json_object_size(input) != 1)
        return error_set(change->error, EINVAL,
                         "the input must be an object whose only key is \"partitions\", a list");
    if (json_array_size(list) >= DEFAULT_PKEY)
        return error_set(change->error, EFBIG, "there are only %d P_Keys to give out",
                         DEFAULT_PKEY - 1);
    wanted->positions = json_object();
    for (size_t i = 0; i < json_array_size(list); i++) {
        VECTOR_PUSH(&wanted->list, (struct wanted_partition){0});
        struct wanted_partition *partition = &wanted->list.items[i];
        int code = read_partition(wanted, change, json_array_get(list, i), partition);
        const char *name = partition->design.name;
        if (code) {
            struct error cause = *change->error;
            return error_set(change->error, code, "partition %zu%s%.40s: %s", i + 1,
                             name ? ", " : "", name ? name : "", cause.text);
        }
        json_object_set_new(wanted->positions, name, json_integer((json_int_t)i));
    }
    return 0;
}

void wanted_partitions_free(struct wanted_partitions *wanted)
{
    VECTOR_FOR_EACH(partition, &wanted->list)
        VECTOR_FREE(&partition->members);
    VECTOR_FREE(&wanted->list);
    json_decref(wanted->positions);
    text_list_free(&wanted->numbers);
}

struct wanted_partition *wanted_partition_named(const struct wanted_partitions *wanted,
                                                const char *name)
{
    const json_t *position = json_object_get(wanted->positions, name);
    return position ? &wanted->list.items[json_integer_value(position)] : NULL;
}

bool wanted_partition_has(const struct wanted_partition *partition, uint64_t guid)
{
    return partition->members.count &&
           bsearch(&(struct grant){.guid = guid}, partition->members.items,
                   partition->members.count, sizeof(struct grant), compare_guids);
}
