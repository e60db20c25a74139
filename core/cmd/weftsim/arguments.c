#include "core/cmd/weftsim/arguments.h"

#include <errno.h>
#include <string.h>

#include "core/base/text.h"

enum flag_type { VARIATION, SWITCH, TEXT, COUNT };

#define AT(member) offsetof(struct arguments, member)

static const struct flag {
    const char *name, *value;
    enum flag_group group;
    enum flag_type type;
    size_t offset;
    const char *help;
} flags[] = {
    {"cut", "PERCENT", SHAPE_FLAGS, VARIATION, 0,
     "remove this share of the links between switches"},
    {"shuffle", NULL, SHAPE_FLAGS, VARIATION, 0, "shuffle GUIDs and port numbers"},
    {"seed", "N", SHAPE_FLAGS, VARIATION, 0, "seed of the shape, the cuts and random faults"},
    {"keep-lids", NULL, RUN_FLAGS, SWITCH, AT(settings.sim.recorded_lids),
     "ports start with the LIDs that the file shows"},
    {"service-time", "TIME", RUN_FLAGS, TEXT, AT(service_time),
     "how long a device takes over an SMP, such as 1ms"},
    {"vl15-queue", "N", RUN_FLAGS, COUNT, AT(settings.sim.vl15_queue),
     "SMPs that a busy device holds before it drops them (8)"},
    {"loss", "PERCENT", RUN_FLAGS, TEXT, AT(loss), "lose this share of all packets"},
    {"script", "FILE", RUN_FLAGS, TEXT, AT(script), "run the faults in a file of TIME FAULT lines"},
    {"referee", NULL, RUN_FLAGS, SWITCH, AT(referee), "list illegal and harmful Sets at the end"},
    {"strict", NULL, RUN_FLAGS, SWITCH, AT(strict), "list them, and fail if there are any"},
    {"check-loops", NULL, RUN_FLAGS, SWITCH, AT(settings.sim.check_loops),
     "list them, and look for loops after every Set"},
    {"check-links", NULL, RUN_FLAGS, SWITCH, AT(settings.sim.check_links),
     "list them, and working links that are taken down needlessly"},
    {"count-outages", NULL, RUN_FLAGS, SWITCH, AT(settings.sim.count_outages),
     "count the time for which healthy hosts have no route"},
    {"host-traffic-only", NULL, RUN_FLAGS, SWITCH, AT(settings.sim.host_traffic_only),
     "count only credit loops among the routes between hosts"},
    {"hosts", NULL, RUN_FLAGS, SWITCH, AT(settings.start_hosts),
     "run Linux hosts that join IPoIB once they are Active"},
    {"ipv6", NULL, RUN_FLAGS, SWITCH, AT(settings.hosts.ipv6), "hosts also join the IPv6 groups"},
    {"paths", "N", RUN_FLAGS, COUNT, AT(settings.hosts.paths), "each host resolves N neighbours"},
    {"strangers", "N", RUN_FLAGS, COUNT, AT(settings.hosts.strangers),
     "and asks for N in other partitions"},
    {"socket", "SOCKET", SOCKET_FLAG, TEXT, AT(settings.socket),
     "where the emulator listens: a path or @NAME"},
    {"timeout", "SECONDS", WAIT_FLAGS, COUNT, AT(timeout), "how long to wait (60)"},
};

static int set_flag(const struct flag *flag, const char *value, struct arguments *arguments,
                    struct error *error)
{
    void *place = (char *)arguments + flag->offset;
    uint64_t number;
    switch (flag->type) {
    case VARIATION:
        return fabric_variation_set(&arguments->variation, flag->name, value, error);
    case SWITCH:
        *(bool *)place = true;
        return 0;
    case TEXT:
        *(const char **)place = value;
        return 0;
    case COUNT:
        if (!text_number(value, UINT16_MAX, &number))
            return error_set(error, EINVAL, "--%s takes a number from 0 to %d, not '%s'",
                             flag->name, UINT16_MAX, value);
        *(unsigned *)place = number;
    }
    return 0;
}

static const struct flag *find_flag(const char *name, unsigned groups, struct error *error)
{
    struct suggestion suggestion = {.word = name};
    for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++) {
        if (!(flag->group & groups))
            continue;
        if (strcmp(flag->name, name) == 0)
            return flag;
        suggestion_offer(&suggestion, flag->name);
    }
    error_set(error, EINVAL, "this command has no flag --%s%s%s", name,
              suggestion.best ? "; the nearest is --" : "", suggestion.best ? suggestion.best : "");
    return NULL;
}

int arguments_parse(char **argv, unsigned groups, struct arguments *arguments, struct error *error)
{
    *arguments = (struct arguments){.timeout = 60};
    for (; *argv && strcmp(*argv, "--") != 0; argv++) {
        if (strncmp(*argv, "--", 2) != 0) {
            VECTOR_PUSH(&arguments->words, *argv);
            continue;
        }
        char name[64];
        const char *equals = strchr(*argv, '='), *value = equals ? equals + 1 : NULL;
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*argv + 2, "="), *argv + 2);
        const struct flag *flag = find_flag(name, groups, error);
        if (!flag)
            return EINVAL;
        if (flag->value && !value && argv[1] && strcmp(argv[1], "--") != 0)
            value = *++argv;
        if (!flag->value != !value)
            return error_set(error, EINVAL, "--%s takes %s", name,
                             value ? "no value" : flag->value);
        if (set_flag(flag, value, arguments, error))
            return EINVAL;
    }
    arguments->program = *argv && argv[1] ? argv + 1 : NULL;
    arguments->settings.sim.seed = arguments->variation.seed;
    return 0;
}

void arguments_help(FILE *out)
{
    for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++) {
        char usage[32];
        snprintf(usage, sizeof usage, "--%s %s", flag->name, flag->value ? flag->value : "");
        fprintf(out, "  %-20s %s\n", usage, flag->help);
    }
}
