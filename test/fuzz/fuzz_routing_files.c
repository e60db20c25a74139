/*
 * Any text, as any routing file, is refused with a message that names the file, or leads to tables
 * that deliver everything.
 */
#include <assert.h>
#include <string.h>

#include "core/base/log.h"
#include "core/map/from_fabric.h"
#include "core/policy/policy.h"
#include "routing/verify.h"
#include "test/support/fuzz.h"

/* Each input is tried in one use of every three, to keep it quick. */
enum { STRIDE = 3 };

static const char *const uses[][2] = {
    {"file", "-U"}, {"file", "-M"},   {"torus-2QoS", "--torus_config"},
    {"updn", "-a"}, {"ftree", "-a"},  {"minhop", "-w"},
    {"dor", "-O"},  {"minhop", "-X"}, {"minhop", "-i"},
    {"sssp", "-G"}, {"ftree", "-u"},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct map *map;
    static struct graph *graph;
    if (!map) {
        struct fabric *fabric = fabric_load("torus:3,2,1,1", NULL, NULL);
        map = map_from_fabric(fabric, 0);
        graph = graph_build(map);
        fabric_free(fabric);
        log_set_levels(0);
    }
    const char *path = fuzz_file(data, size);
    for (size_t i = size % STRIDE; i < ARRAY_SIZE(uses); i += STRIDE) {
        struct error error;
        const struct policy *policy =
            policy_from_flags((const char *[]){"-R", uses[i][0], uses[i][1], path, NULL}, &error);
        if (!policy) {
            assert(strstr(error.text, path));
            continue;
        }
        struct routes *routes = routes_compute(&(struct routes_request){map, policy}, &error);
        assert(routes);
        struct verdict verdict = verify_routes(&(struct verify_request){graph, routes}, NULL);
        assert(verdict_delivers(&verdict));
        shared_unref(routes);
        shared_unref(policy);
    }
    return 0;
}
