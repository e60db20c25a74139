/* weftctl options: the value in force of each option, wherever it came from. */
#include "core/control/commands/options.h"

#include <string.h>

#include "core/control/commands/commands.h"
#include "core/control/output.h"
#include "core/control/state.h"
#include "core/policy/option_parse.h"
#include "core/policy/option_table.h"
#include "core/policy/policy.h"

static bool is_key(const struct option_row *row)
{
    const char *last_word = strrchr(row->key, '_');
    return row->type == &guid_type && last_word && strcmp(last_word, "_key") == 0;
}

/* A path is made absolute, since whoever reads it works in another folder. */
static json_t *describe_value(const struct options *options, const struct option_row *row)
{
    char *text = option_text(options, row), *preset = option_text(NULL, row);
    char *path = row->type == &path_type ? realpath(text, NULL) : NULL;
    bool is_secret = is_key(row) && strcmp(text, preset) != 0;
    json_t *value = json_text("%s", is_secret ? "secret" : path ? path : text);
    free(text);
    free(preset);
    free(path);
    return value;
}

json_t *describe_options(const struct options *options)
{
    json_t *values = json_object();
    FOR_EACH_SECTION(section)
        FOR_EACH_ROW(row, section) {
            if (row->traits & NO_EFFECT)
                continue;
            json_object_set_new(values, row->key, describe_value(options, row));
        }
    return values;
}

static void print_options(struct request *request, const json_t *values)
{
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)values, key, value)
        fprintf(request->out, "%s %s\n", key, json_string_value(value));
}

int command_options(struct request *request, struct error *error)
{
    request->is_order = false; /* though readers may not ask it */
    (void)error;
    const struct policy *policy =
        request->map ? request->map->policy : request->control->settings.policy;
    return reply(request, describe_options(&policy->options), print_options);
}
