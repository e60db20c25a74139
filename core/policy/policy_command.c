/* The flags that need no fabric: --help, --version, -c and --check-config. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "core/base/user_group.h"
#include "core/policy/load.h"

static void print_all(const char *label, const text_list *messages)
{
    VECTOR_FOR_EACH(message, messages)
        fprintf(stderr, "weftsm: %s%s\n", label, *message);
}

static void create_config(const struct options *options, struct findings *findings)
{
    bool holds_secrets =
        options->m_key || options->cc_key || options->sm_key > 1 || options->sa_key > 1;
    int descriptor = open(options->create_config, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                          holds_secrets ? 0600 : 0644);
    FILE *out = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (out)
        options_print_file(out, options);
    if (!out || (ferror(out) | fclose(out)))
        source_error(&(struct source){.findings = findings}, "cannot write %s: %s",
                     options->create_config, strerror(errno));
}

/* Only here, since a start must not wait for a directory server. */
static void check_group(const char *name, struct findings *findings)
{
    gid_t group;
    if (name && !user_group_find(name, &group))
        source_warning(&(struct source){.findings = findings}, "this host has no group '%s'", name);
}

static void check_config(struct loader *loader)
{
    loader_read_options(loader);
    options_finish(&loader->builder);
    loader_read_files(loader);
    struct findings *findings = &loader->origin->findings;
    check_group(loader->policy->options.control_read_group, findings);
    check_group(loader->policy->options.control_order_group, findings);
    size_t count = policy_partition_count(loader->policy);
    print_all("warning: ", &findings->warnings);
    if (!findings->errors.count)
        printf("The configuration is valid: %zu partition%s, QoS %s.\n", count,
               count == 1 ? "" : "s", loader->policy->options.qos ? "on" : "off");
}

static bool run(struct loader *loader)
{
    const struct options *options = &loader->policy->options;
    struct findings *findings = &loader->origin->findings;
    if (findings->errors.count)
        return true;
    if (options->help) {
        options_print_help(stdout);
    } else if (options->version) {
        puts("weftsm " WEFT_VERSION);
    } else if (options->check_config) {
        check_config(loader);
    } else if (options->create_config) {
        loader_read_options(loader);
        if (!findings->errors.count)
            create_config(options, findings);
    } else {
        return false;
    }
    return true;
}

bool policy_run_command(int argc, const char *const *argv, int *status)
{
    struct loader loader = loader_from_flags(argc, argv, false);
    bool done = run(&loader);
    print_all("error: ", &loader.origin->findings.errors);
    *status = loader.origin->findings.errors.count ? EXIT_FAILURE : EXIT_SUCCESS;
    shared_unref(loader.policy);
    return done;
}
