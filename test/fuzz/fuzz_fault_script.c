/* Any script is refused with a message that names it, or runs and leaves every cable whole. */
#include <assert.h>
#include <string.h>

#include "core/base/log.h"
#include "test/support/fuzz.h"
#include "vendor/sim/sim.h"

static void check_cable(struct sim *sim, struct sim_port *port)
{
    struct sim_port_status near = sim_port_status(sim, port);
    if (!near.peer) {
        assert(near.state == PORT_DOWN);
        return;
    }
    struct sim_port_status far = sim_port_status(sim, near.peer);
    assert(far.peer == port && far.state == near.state);
    assert(near.present || near.state == PORT_DOWN);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error = {""};
    struct fabric *fabric = fabric_load("fattree:4,2", NULL, &error);
    struct sim *sim = sim_new(fabric, &(struct sim_settings){.manual_time = true});
    const char *path = fuzz_file(data, size);
    log_set_levels(0);
    clock_freeze(true);
    if (sim_script(sim, path, &error))
        assert(strstr(error.text, path) && sim_run_timers(sim) == NEVER);
    for (unsigned step = 0; step < 60 && sim_run_timers(sim) != NEVER; step++) {
        clock_warp(MILLISECOND);
        for (uint32_t node = 0; node < sim_node_count(sim); node++)
            for (unsigned port = 1; sim_port(sim, node, port); port++)
                check_cable(sim, sim_port(sim, node, port));
    }
    sim_free(sim);
    fabric_free(fabric);
    return 0;
}
