/* The commands that build a fabric: generate and run. */
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "core/cmd/weftsim/commands.h"
#include "core/cmd/weftsim/program.h"
#include "vendor/sim/server/adapter.h"
#include "vendor/sim/server/call.h"
#include "vendor/sim/server/queries.h"

int command_generate(struct arguments *arguments, struct error *error)
{
    struct fabric *fabric = fabric_load(arguments->words.items[0], &arguments->variation, error);
    if (!fabric)
        return STATUS_FAILURE;
    fabric_write(fabric, stdout);
    fabric_free(fabric);
    return 0;
}

/* A mistake in these would otherwise show only when some program opens its device. */
static int check_environment(struct sim *sim, struct error *error)
{
    struct call call;
    struct adapter adapter;
    call_name_adapter(&call);
    return adapter_find(sim, call.host, call.adapter, &adapter, error);
}

static int apply_to_all(struct sim *sim, const char *fault, const char *value, struct error *error)
{
    return value ? sim_command(sim, error, "%s all %s", fault, value) : 0;
}

static int run_on(struct simulation *simulation, const struct arguments *arguments,
                  struct error *error)
{
    struct sim *sim = simulation->sim;
    int status;
    if (check_environment(sim, error) || apply_to_all(sim, "loss", arguments->loss, error) ||
        apply_to_all(sim, "service", arguments->service_time, error) ||
        (arguments->script && sim_script(sim, arguments->script, error)) ||
        program_run(arguments->program, true, &status, error))
        return STATUS_FAILURE;
    const struct sim_settings *settings = &arguments->settings.sim;
    if (!arguments->referee && !arguments->strict && !settings->check_loops &&
        !settings->check_links)
        return status;
    sim_lock(sim);
    bool faulted = queries_answer(simulation, "findings", stderr, error) != 0;
    sim_unlock(sim);
    return status == 0 && faulted && arguments->strict ? STATUS_FALSE : status;
}

int command_run(struct arguments *arguments, struct error *error)
{
    struct simulation_settings settings = arguments->settings;
    char name[32];
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, 0) < 0)
        random = clock_now();
    snprintf(name, sizeof name, "@weftsim-%016" PRIx64, random);
    if (!settings.socket)
        settings.socket = name;
    if (program_prepare(settings.socket, error))
        return STATUS_FAILURE;

    struct simulation *simulation =
        simulation_load(arguments->words.items[0], &arguments->variation, &settings, error);
    int status = simulation ? run_on(simulation, arguments, error) : STATUS_FAILURE;
    simulation_free(simulation);
    return status;
}
