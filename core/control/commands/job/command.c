/* weftctl job: finds the action, and what weftctl must read for it. */
#include <errno.h>
#include <string.h>

#include "core/base/file.h"
#include "core/control/commands/job/actions.h"
#include "core/policy/findings.h"

/* clang-format off */
static const struct action {
    const char *name, *usage, *summary;
    command_function *run;
    size_t fewest, most;
} actions[] = {
    {"add", "NAME (HOSTS | --flows FILE) [--expires DURATION]",
     "route for a ring on each rail over HOSTS, such as gpu[001-064], or for lines of FROM TO [WEIGHT]",
     job_add, 1, 2},
    {"remove", "NAME", "free a job's links", job_remove, 1, 1},
    {"list", "", "list the jobs, each with its expected share of line rate", job_list, 0, 0},
    {"show", "NAME", "show the shared, slow, erroring and congested links on a job's routes",
     job_show, 1, 1},
    {"plan", "FABRIC FILE", "show offline what the jobs in the output of squeue would gain",
     job_plan, 2, 2},
};
/* clang-format on */

void job_print_help(FILE *out)
{
    for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
        fprintf(out, "\n  weftctl job %s %s\n      %s\n", actions[i].name, actions[i].usage,
                actions[i].summary);
}

static const struct action *find_action(const struct request *request, struct error *error)
{
    int index = words_find(WORDS(actions), request_argument(request, 0));
    if (index < 0) {
        error_set(error, EINVAL, "usage: weftctl job %s", request->command->usage);
        return NULL;
    }
    const struct action *action = &actions[index];
    size_t count = request->arguments.count - 1;
    bool has_flows = request_option(request, "flows");
    if (count >= action->fewest && count <= action->most &&
        (action->run == job_add ? has_flows == (count == 1) : !json_object_size(request->options)))
        return action;
    error_set(error, EINVAL, "usage: weftctl job %s %s", action->name, action->usage);
    return NULL;
}

int job_find_fabric(const struct request *request, const char **fabric, struct error *error)
{
    const struct action *action = find_action(request, error);
    if (action && *fabric)
        return error_set(error, EINVAL,
                         "job does not take --fabric; weftctl job plan FABRIC FILE works offline");
    if (action && action->run == job_plan)
        *fabric = request_argument(request, 1);
    return action ? 0 : EINVAL;
}

int job_read_file(const char *path, char **text, struct error *error)
{
    return file_read_limited(strcmp(path, "-") ? path : "/dev/stdin", MAX_INPUT_SIZE / 2, text,
                             error);
}

int job_read_input(const struct request *request, json_t **input, struct error *error)
{
    const char *path = request_option(request, "flows");
    char *text;
    int code = path ? job_read_file(path, &text, error) : 0;
    if (!path || code)
        return code;
    /* No name has other bytes, and a request must be UTF-8 with few commas. */
    for (char *at = text; *at; at++)
        if (*at == ',' || *at == '\t')
            *at = ' ';
        else if (*at != '\n' && ((uint8_t)*at < ' ' || (uint8_t)*at > '~'))
            *at = '?';
    *input = json_string(text);
    free(text);
    return 0;
}

int job_refuse_unknown(const char *name, struct error *error)
{
    return error_set(error, ENOENT, "there is no job called \"%.80s\"; weftctl job list shows them",
                     name);
}

int command_job(struct request *request, struct error *error)
{
    const struct action *action = find_action(request, error);
    if (!action)
        return WRONG_USAGE;
    if ((action->run == job_plan) != !request->control)
        return error_set(error, EINVAL,
                         "job plan works offline, and the other actions need a daemon");
    return action->run(request, error);
}
