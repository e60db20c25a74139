#include "core/control/command.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/text.h"

const struct command *command_find(const struct command *table, const char *name)
{
    for (; table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

static int usage_error(const struct command *command, const char *fault, const char *word,
                       struct error *error)
{
    return error_set(error, EINVAL, "%s%s; usage: weftctl %s%s%s", fault, word, command->name,
                     *command->usage ? " " : "", command->usage);
}

/* Where the option's name ends in the command's list, or NULL. */
static const char *find_option(const struct command *command, const char *name, size_t length)
{
    for (const char *at = command->options; at && *at; at += strspn(at, "= ")) {
        size_t known = strcspn(at, "= ");
        if (known == length && strncmp(at, name, length) == 0)
            return at + known;
        at += known;
    }
    return NULL;
}

/* Takes the option at words[*at], and its value if that is the next word. */
static int parse_option(struct request *request, const char *const *words, size_t count, size_t *at,
                        struct error *error)
{
    const char *word = words[*at], *name = word + 2;
    size_t length = strcspn(name, "=");
    const char *known = find_option(request->command, name, length);
    const char *value = name[length] ? name + length + 1 : NULL;
    if (!known && request->command->flags & TAKES_FLAGS) {
        VECTOR_PUSH(&request->arguments, word);
        return 0;
    }
    if (!known)
        return usage_error(request->command, "unknown option ", word, error);
    if (*known != '=' && value)
        return usage_error(request->command, "no value is allowed in ", word, error);
    if (*known == '=' && !value) {
        if (++*at == count)
            return usage_error(request->command, "a value must follow ", word, error);
        value = words[*at];
    }
    json_object_setn_new(request->options, name, length, json_string_nocheck(value ? value : ""));
    return 0;
}

int request_parse(struct request *request, const char *const *words, size_t count,
                  struct error *error)
{
    const struct command *command = request->command;
    bool options_ended = false;
    request->options = json_object();
    for (size_t at = 0; at < count; at++) {
        if (options_ended || strncmp(words[at], "--", 2) != 0)
            VECTOR_PUSH(&request->arguments, words[at]);
        else if (!words[at][2])
            options_ended = true;
        else if (parse_option(request, words, count, &at, error))
            return EINVAL;
    }
    size_t most = command->most + (command->flags & TAKES_FABRIC && !request->control);
    if (request->arguments.count < command->fewest)
        return usage_error(command, "an argument is missing", "", error);
    if (request->arguments.count > most)
        return usage_error(command, "unexpected argument ", request->arguments.items[most], error);
    return 0;
}

void request_release(struct request *request)
{
    VECTOR_FREE(&request->arguments);
    json_decref(request->options);
    shared_unref(request->map);
    shared_unref(request->name_counts);
}

int request_check_order(struct request *request, struct error *error)
{
    request->is_order = !request->may_only_read;
    return request->may_only_read
               ? error_set(error, EACCES,
                           "you may only read; orders need the group in control_order_group")
               : 0;
}

const char *request_argument(const struct request *request, size_t index)
{
    return index < request->arguments.count ? request->arguments.items[index] : NULL;
}

const char *request_option(const struct request *request, const char *name)
{
    return json_string_value(json_object_get(request->options, name));
}

int parse_number(const char *text, const char *what, uint64_t lowest, uint64_t highest,
                 uint64_t *number, struct error *error)
{
    if (text_number(text, highest, number) && *number >= lowest)
        return 0;
    return error_set(error, EINVAL,
                     "%s must be a number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", what,
                     lowest, highest, text);
}
