#include "core/policy/partition_edits.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/text.h"
#include "core/policy/load.h"
#include "core/policy/partitions.h"
#include "core/policy/state_files.h"

struct edit {
    const char *line, *port;
    size_t partition_length, port_length, order;
};

typedef VECTOR(struct edit) edit_list;

uint64_t edits_revision(const char *edits)
{
    return edits && text_starts_with(edits, EDITS_REVISION)
               ? strtoull(edits + strlen(EDITS_REVISION), NULL, 10)
               : 0;
}

size_t edits_count(const char *edits)
{
    size_t count = 0;
    for (; edits && (edits = strchr(edits, ';')); edits++)
        count++;
    return count;
}

static void drop(edit_list *edits, const char *partition)
{
    size_t kept = 0;
    VECTOR_FOR_EACH(edit, edits)
        if (!text_starts_with(edit->line, partition))
            edits->items[kept++] = *edit;
    edits->count = kept;
}

static void add_lines(edit_list *edits, char *text)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        const char *key = strchr(line, '='), *colon = key ? strchr(key, ':') : NULL;
        if (text_starts_with(line, EDITS_DROP))
            drop(edits, line + strlen(EDITS_DROP));
        else if (colon)
            VECTOR_PUSH(edits,
                        (struct edit){
                            .line = line,
                            .partition_length = key - line + strcspn(key, ", :"),
                            .port = colon,
                            .port_length = strcspn(colon, "=;"),
                            .order = edits->count ? edits->items[edits->count - 1].order + 1 : 0,
                        });
    }
}

static int compare_parts(const char *a, size_t a_length, const char *b, size_t b_length)
{
    int order = memcmp(a, b, MIN(a_length, b_length));
    return order ? order : COMPARE(a_length, b_length);
}

/* A partition's own line, which has no port, comes before those of its members. */
static int compare_subjects(const struct edit *a, const struct edit *b)
{
    int order = compare_parts(a->line, a->partition_length, b->line, b->partition_length);
    return order ? order : compare_parts(a->port, a->port_length, b->port, b->port_length);
}

static int compare_edits(const void *left, const void *right)
{
    const struct edit *a = left, *b = right;
    int order = compare_subjects(a, b);
    return order ? order : COMPARE(a->order, b->order);
}

char *edits_apply(const char *edits, const char *change)
{
    char *both = xasprintf("%s\n%s", edits ? edits : "", change), *result;
    edit_list list = {0};
    add_lines(&list, both);
    VECTOR_SORT(&list, compare_edits);

    size_t length;
    FILE *out = open_memstream(&result, &length);
    fprintf(out, EDITS_REVISION "%" PRIu64 "\n", edits_revision(change));
    for (size_t i = 0; i < list.count; i++)
        if (i + 1 == list.count || compare_subjects(&list.items[i], &list.items[i + 1]))
            fprintf(out, "%s\n", list.items[i].line);
    fclose(out);
    VECTOR_FREE(&list);
    free(both);
    return result;
}

const struct policy *policy_with_edits(const struct policy *policy, const char *edits,
                                       struct error *error)
{
    struct partition_input input = {.text = policy->partitions->text,
                                    .edits = edits,
                                    .previous = policy->partitions,
                                    .options = &policy->options};
    struct findings findings = {0};
    struct policy *edited = policy_copy(policy);
    edited->partitions = partitions_parse(&input, &findings);
    shared_unref(policy->partitions);
    int code = findings.errors.count ? error_set(error, EINVAL, "%s", findings.errors.items[0]) : 0;
    if (!code && edits && strlen(edits) > MAX_EDITS_SIZE)
        code =
            error_set(error, EFBIG, "more than 64 MiB of changes; move them to the partition file");
    findings_free(&findings);
    if (!code)
        return edited;
    shared_unref(edited);
    return NULL;
}

const char *policy_edits(const struct policy *policy)
{
    return policy->partitions->edits;
}

int edits_save(const char *folder, const char *edits, struct error *error)
{
    return state_file_write_sealed(folder, PARTITION_EDITS, edits, error);
}
