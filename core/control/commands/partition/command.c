/* weftctl partition: finds the action, and runs changes one at a time. */
#include <errno.h>
#include <string.h>

#include "core/control/commands/partition/actions.h"
#include "core/control/state.h"
#include "core/control/view.h"

/* clang-format off */
static const struct action {
    const char *name, *usage, *summary;
    partition_order *order; /* NULL for list */
    size_t fewest, most;
    const char *options;
} actions[] = {
    {"list", "[PARTITION]", "list the partitions, or the members of one", NULL, 0, 1, ""},
    {"create", "NAME [PKEY] [--ipoib] [--indx0] [--mtu BYTES] [--rate RATE] [--sl SL]",
     "make an empty partition", partition_create, 1, 2, "ipoib indx0 mtu rate sl"},
    {"delete", "PARTITION", "delete a partition that weftctl made", partition_delete, 1, 1, ""},
    {"add", "PARTITION PORT... [--full] [--limited]",
     "add members, each a host, a list of hosts, a name, a port GUID or lid:NUMBER", partition_add, 2, SIZE_MAX, "full limited"},
    {"remove", "PARTITION PORT...", "remove members", partition_remove, 2, SIZE_MAX, ""},
    {"apply", "FILE [--dry-run]",
     "make weftctl's partitions equal to those in a JSON file; - is standard input",
     partition_apply, 0, 1, "dry-run"},
    {"reset", "[--force]", "undo every change made with weftctl", partition_reset, 0, 0, "force"},
};
/* clang-format on */

void partition_print_help(FILE *out)
{
    for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
        fprintf(out, "\n  weftctl partition %s %s\n      %s\n", actions[i].name, actions[i].usage,
                actions[i].summary);
}

static bool fits(const struct action *action, const struct request *request)
{
    const char *option;
    json_t *value;
    json_object_foreach(request->options, option, value)
        if (!strstr(action->options, option))
            return false;
    return request->arguments.count - 1 >= action->fewest &&
           request->arguments.count - 1 <= action->most &&
           (action->order == partition_apply) == (request->input != NULL);
}

/* Each change is checked against the outcome of the one before. */
static int run_order(const struct action *action, struct request *request, struct error *error)
{
    struct control *control = request->control;
    struct partition_change change;
    pthread_mutex_lock(&control->reload_lock);
    struct view view = view_hold(control->settings.sm);
    const struct map *map = view.map ? view.map : request->map;
    change_begin(&change, request, map, error);
    /* The answer waits in memory, so that a slow client does not hold the lock. */
    FILE *client = request->out;
    char *answer;
    size_t length;
    request->out = open_memstream(&answer, &length);
    int code = action->order(&change);
    pthread_mutex_unlock(&control->reload_lock);

    fclose(request->out);
    request->out = client;
    fwrite(answer, 1, length, client);
    free(answer);
    change_end(&change);
    view_release(&view);
    return code;
}

int command_partition(struct request *request, struct error *error)
{
    int index = words_find(WORDS(actions), request_argument(request, 0));
    if (index < 0)
        return error_set(error, WRONG_USAGE, "usage: weftctl partition %s",
                         request->command->usage);
    const struct action *action = &actions[index];
    if (!fits(action, request))
        return error_set(error, WRONG_USAGE, "usage: weftctl partition %s %s", action->name,
                         action->usage);
    if (!action->order)
        return partition_list(request, error);
    int code = request_check_order(request, error);
    return code ? code : run_order(action, request, error);
}
