/* weftsim: generates fabrics, and runs libibumad programs on emulated ones. */
#include <errno.h>
#include <malloc.h>
#include <string.h>

#include "core/base/text.h"
#include "core/cmd/weftsim/commands.h"
#include "vendor/sim/server/queries.h"

static const struct command {
    const char *name, *usage;
    int (*run)(struct arguments *arguments, struct error *error);
    unsigned flag_groups;
    bool many_words, takes_program;
    const char *help;
} commands[] = {
    {"generate", "FABRIC", command_generate, SHAPE_FLAGS, false, false, "print a topology file"},
    {"run", "FABRIC -- COMMAND...", command_run, SHAPE_FLAGS | RUN_FLAGS | SOCKET_FLAG, false, true,
     "run a program on an emulated fabric"},
    {"attach", "SOCKET -- COMMAND...", command_attach, 0, false, true,
     "run one on an emulator that is already running"},
    {"fault", "FAULT...", command_fault, SOCKET_FLAG, true, false,
     "inject a fault into the enclosing emulator"},
    {"query", "TOPIC", command_query, SOCKET_FLAG, false, false, "ask it something"},
    {"wait", "TOPIC", command_wait, SOCKET_FLAG | WAIT_FLAGS, false, false,
     "wait until a topic is true"},
};

static void print_help(FILE *out)
{
    fputs("Usage: weftsim COMMAND [FLAGS] ...\n\n", out);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        fprintf(out, "  weftsim %-8s %-21s %s\n", commands[i].name, commands[i].usage,
                commands[i].help);
    fputs("\nA FABRIC is the output of ibnetdiscover or iblinkinfo, a .lst file, a Weft JSON dump\n"
          "or a shape: fattree:RADIX,LEVELS, torus:X,Y,Z,HOSTS, dragonfly:A,P,H, hyperx:X,Y,HOSTS\n"
          "or random:SWITCHES,DEGREE,HOSTS.\n"
          "SIM_HOST names the node, or NODE[PORT], that a program runs on.\n\nFlags:\n",
          out);
    arguments_help(out);
    fputs("\nTopics:\n", out);
    queries_help(out);
    fputs("\nFaults:\n", out);
    sim_command_help(out);
}

static int run_command(const struct command *command, char **argv, struct error *error)
{
    struct arguments arguments;
    int status = STATUS_FAILURE;
    if (arguments_parse(argv, command->flag_groups, &arguments, error) == 0) {
        size_t words = arguments.words.count;
        if (words == 0 || (words > 1 && !command->many_words) ||
            command->takes_program != (arguments.program != NULL))
            error_set(error, EINVAL, "usage: weftsim %s [FLAGS] %s", command->name, command->usage);
        else
            status = command->run(&arguments, error);
    }
    VECTOR_FREE(&arguments.words);
    return status;
}

static bool has_flag(char **argv, const char *flag)
{
    for (; *argv && strcmp(*argv, "--") != 0; argv++) {
        if (strcmp(*argv, flag) == 0)
            return true;
    }
    return false;
}

static int dispatch(char **argv, struct error *error)
{
    if (!*argv || has_flag(argv, "--help") || has_flag(argv, "-h") || !strcmp(*argv, "help")) {
        print_help(*argv ? stdout : stderr);
        return *argv ? 0 : STATUS_FAILURE;
    }
    if (has_flag(argv, "--version")) {
        puts("weftsim " WEFT_VERSION);
        return 0;
    }
    struct suggestion suggestion = {.word = *argv};
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (strcmp(*argv, commands[i].name) == 0)
            return run_command(&commands[i], argv + 1, error);
        suggestion_offer(&suggestion, commands[i].name);
    }
    error_set(error, EINVAL, "no command '%s'; the nearest is '%s'", *argv, suggestion.best);
    return STATUS_FAILURE;
}

int main(int argc, char **argv)
{
    /* Faulting in fresh pages for each copy of a large SA table would stall the whole fabric. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    struct error error = {""};
    int status = dispatch(argv + (argc > 0), &error);
    if (fflush(stdout) || ferror(stdout)) {
        error_set(&error, errno, "cannot write the output: %s", strerror(errno));
        status = STATUS_FAILURE;
    }
    if (error.text[0])
        fprintf(stderr, "weftsim: %s\n", error.text);
    return status;
}
