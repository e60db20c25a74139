/*
 * weftctl: takes its own flags out of the command line, checks the rest against the command's row,
 * and then runs the command here or passes it to the daemon.
 */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "core/base/json_input.h"
#include "core/base/text.h"
#include "core/cmd/weftctl/local.h"
#include "core/control/capture/hex.h"
#include "core/control/client.h"
#include "core/control/commands/commands.h"
#include "core/control/verdict.h"
#include "core/fabric/fabric.h"

enum { EXIT_USAGE = 2 };

/* The commands that never go to the daemon, though they may ask it things. */
/* clang-format off */
static const struct command local_commands[] = {
    {"bundle", "FILE [WEFTSM_FLAG...]", "pack what a bug report needs, with no keys",
     command_bundle, TAKES_FLAGS, 1, UINT_MAX, NULL},
    {"diff", "[--check] [--plan] [--partial] BEFORE|PLAN.csv [AFTER]",
     "compare a FABRIC or a cabling plan with the live fabric, or with another",
     command_diff, 0, 1, 2, "check plan partial"},
    {"route", "FABRIC [-R ENGINE] [WEFTSM_FLAG...]", "route a FABRIC and say how good the routes are",
     command_route, TAKES_FLAGS, 1, UINT_MAX, NULL},
    {"verify", "FABRIC [TABLES] [--hosts-only]", "check forwarding tables for lost routes and loops",
     command_verify, 0, 1, 2, "hosts-only"},
    {0},
};
/* clang-format on */

static const struct command *const tables[] = {control_commands, local_commands};

struct invocation {
    VECTOR(const char *) words; /* the command's name, and what belongs to the command */
    const char *control, *fabric, *origin;
    struct fabric_variation variation;
    bool json, help, version;
    int check_status;  /* of status --check, once it has run */
    bool has_answered; /* as verify does before it fails; stdout holds only one JSON value */
};

static void print_help(void)
{
    puts("Usage: weftctl [--control PATH] [--json] COMMAND [ARGUMENT...]\n"
         "Asks a running weftsm, or works offline on a FABRIC.\n\nCommands:");
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        for (const struct command *command = tables[i]; command->name; command++)
            printf("  %-10s %s\n", command->name, command->summary);
    puts("\nOptions:\n"
         "  --control PATH   the daemon's socket or port GUID, if several run (or WEFT_CONTROL)\n"
         "  --json           answer in JSON\n"
         "  --fabric FABRIC  work offline on an ibnetdiscover file, a JSON dump or a shape such\n"
         "                   as fattree:36,3, changed by --cut PERCENT, --shuffle and --seed N\n"
         "  --origin NODE    of a FABRIC with several subnets, use the one that this node is on\n"
         "  --help           this text, or after a command its usage\n"
         "  --version\n\n"
         "A NODE is a name, a word of one, a GUID or a LID. A PORT is NODE:NUMBER.");
}

/* Whether the word at *at is the flag; its value, NULL if missing, may be the next word. */
static bool take_value(char **argv, int *at, const char *flag, const char **value)
{
    const char *word = argv[*at];
    size_t length = strlen(flag);
    if (strncmp(word, flag, length) != 0 || (word[length] && word[length] != '='))
        return false;
    *value = word[length] ? word + length + 1 : argv[++*at];
    return true;
}

static int read_flags(int argc, char **argv, struct invocation *invocation, struct error *error)
{
    bool flags_ended = false;
    for (int at = 1; at < argc; at++) {
        const char *word = argv[at], *value = "";
        flags_ended |= strcmp(word, "--") == 0;
        int code = 0;
        if (flags_ended)
            VECTOR_PUSH(&invocation->words, word);
        else if (strcmp(word, "--json") == 0)
            invocation->json = true;
        else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 ||
                 (strcmp(word, "help") == 0 && !invocation->words.count))
            invocation->help = true;
        else if (strcmp(word, "--version") == 0)
            invocation->version = true;
        else if (strcmp(word, "--shuffle") == 0)
            invocation->variation.shuffle = true;
        else if (take_value(argv, &at, "--control", &value))
            invocation->control = value;
        else if (take_value(argv, &at, "--fabric", &value))
            invocation->fabric = value;
        else if (take_value(argv, &at, "--origin", &value))
            invocation->origin = value;
        else if (take_value(argv, &at, "--cut", &value))
            code = value ? fabric_variation_set(&invocation->variation, "cut", value, error) : 0;
        else if (take_value(argv, &at, "--seed", &value))
            code = value ? fabric_variation_set(&invocation->variation, "seed", value, error) : 0;
        else
            VECTOR_PUSH(&invocation->words, word);
        if (code || !value)
            return code ? code : error_set(error, EINVAL, "a value must follow %s", word);
    }
    return 0;
}

static const struct command *find_command(const char *name, struct error *error)
{
    struct suggestion nearest = {.word = name};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        for (const struct command *command = tables[i]; command->name; command++) {
            if (strcmp(command->name, name) == 0)
                return command;
            suggestion_offer(&nearest, command->name);
        }
    if (*name == '-')
        error_set(error, EINVAL, "unknown option %s; see weftctl --help", name);
    else if (!suggestion_is_slip(&nearest))
        error_set(error, EINVAL, "unknown command \"%s\"; see weftctl --help", name);
    else
        error_set(error, EINVAL,
                  "unknown command \"%s\"; the nearest is \"%s\"; see weftctl --help", name,
                  nearest.best);
    return NULL;
}

/* The daemon may have no right to a file, so it gets the content. */
static int read_input(const struct request *request, json_t **input, struct error *error)
{
    if (request->command->run == command_job)
        return job_read_input(request, input, error);
    bool has_file = request->command->run == command_partition && request->arguments.count == 2 &&
                    strcasecmp(request_argument(request, 0), "apply") == 0;
    return has_file ? json_read_file(request_argument(request, 1), MAX_INPUT_SIZE, MAX_INPUT_VALUES,
                                     input, error)
                    : 0;
}

static int ask_daemon(const struct invocation *invocation, const struct request *request,
                      struct error *error)
{
    const struct command *command = request->command;
    bool is_binary = command->flags & IS_BINARY;
    if (is_binary && isatty(STDOUT_FILENO))
        return error_set(error, EINVAL, "the answer is not text: try weftctl %s >FILE",
                         command->name);
    json_t *input = NULL;
    int code = read_input(request, &input, error);
    if (code)
        return code;
    FILE *out = is_binary ? hex_decoder_open(stdout) : stdout;
    code = client_call(invocation->control, invocation->words.items, invocation->words.count, input,
                       invocation->json, out, error);
    if (is_binary)
        fclose(out);
    json_decref(input);
    return code;
}

static int run(const struct invocation *invocation, struct request *request, struct error *error)
{
    const struct command *command = request->command;
    const char *fabric = invocation->fabric;
    if (command->flags & TAKES_FABRIC && request->arguments.count > command->most)
        fabric = request->arguments.items[--request->arguments.count];
    if (command->run == command_job && job_find_fabric(request, &fabric, error))
        return WRONG_USAGE;
    if (fabric && (command->flags & NEEDS_DAEMON || !(command->flags & NEEDS_MAP)))
        return error_set(error, EINVAL, "%s does not take --fabric", command->name);
    if (!fabric && invocation->origin && command_find(control_commands, command->name) == command)
        return error_set(error, EINVAL, "--origin needs a FABRIC; choose an SM with --control");
    if (!fabric && command_find(control_commands, command->name) == command)
        return ask_daemon(invocation, request, error);
    if (fabric && offline_prepare(request, fabric, error))
        return EINVAL;
    return command->run(request, error);
}

static void print_command_help(const struct command *command)
{
    printf("Usage: weftctl %s %s\n  %s\n", command->name, command->usage, command->summary);
    if (command->run == command_partition)
        partition_print_help(stdout);
    if (command->run == command_job)
        job_print_help(stdout);
}

static bool is_check(const struct invocation *invocation)
{
    VECTOR_FOR_EACH(word, &invocation->words)
        if (strcmp(*word, "--check") == 0)
            return strcmp(invocation->words.items[0], "status") == 0;
    return false;
}

/* Returns 0 or an errno, which is WRONG_USAGE for a wrong command line. */
static int invoke(struct invocation *invocation, struct error *error)
{
    if (invocation->version) {
        puts("weftctl " WEFT_VERSION);
        return 0;
    }
    if (!invocation->words.count) {
        if (invocation->help)
            print_help();
        error_set(error, EINVAL, "a command is missing; try weftctl status, or weftctl --help");
        return invocation->help ? 0 : WRONG_USAGE;
    }
    struct request request = {
        .command = find_command(invocation->words.items[0], error),
        .json = invocation->json,
        .out = stdout,
        .control_path = invocation->control,
        .origin = invocation->origin,
        .variation = &invocation->variation,
    };
    int code = 0;
    if (request.command && invocation->help)
        print_command_help(request.command);
    else if (!request.command || request_parse(&request, invocation->words.items + 1,
                                               invocation->words.count - 1, error))
        code = WRONG_USAGE;
    else if (is_check(invocation) && !invocation->fabric && !invocation->origin)
        invocation->check_status = check_status(invocation->control, invocation->json);
    else
        code = run(invocation, &request, error);
    invocation->has_answered = request.has_answered;
    request_release(&request);
    return code;
}

static void report_failure(int code, struct error *error, bool json)
{
    text_sanitize(error->text, error->text, sizeof error->text - 1);
    fprintf(stderr, "weftctl: %s\n", error->text);
    if (!json)
        return;
    json_t *verdict = verdict_write(code, error);
    json_dumpf(verdict, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(verdict);
}

int main(int argc, char **argv)
{
    const char *control = getenv("WEFT_CONTROL");
    struct invocation invocation = {.control = control && *control ? control : NULL};
    struct error error = {""};
    int code =
        read_flags(argc, argv, &invocation, &error) ? WRONG_USAGE : invoke(&invocation, &error);
    if (code && is_check(&invocation)) {
        invocation.check_status = check_refuse(invocation.json, &error);
        code = 0;
    }
    VECTOR_FREE(&invocation.words);
    if ((fflush(stdout) || ferror(stdout)) && !code)
        code = error_set(&error, EIO, "cannot write the answer: %s", strerror(errno));
    if (!code)
        return invocation.check_status;
    report_failure(code, &error, invocation.json && !invocation.has_answered);
    return code == WRONG_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}
