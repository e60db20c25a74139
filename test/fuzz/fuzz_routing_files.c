/*
 * Any text, as any routing file, is refused with a message that names the file, makes its engine
 * give up, or leads to tables that deliver everything.
 */
#include <assert.h>
#include <string.h>

#include "core/base/log.h"
#include "core/map/from_fabric.h"
#include "core/policy/policy.h"
#include "routing/verify.h"
#include "test/support/fuzz.h"

/* An input's length chooses its use. No engine falls back to auto, which reads no file. */
static const char *const uses[][2] = {
    {"file,no_fallback", "-U"},
    {"file,no_fallback", "-M"},
    {"torus-2QoS,no_fallback", "--torus_config"},
    {"updn,no_fallback", "-a"},
    {"ftree,no_fallback", "-a"},
    {"minhop,no_fallback", "-w"},
    {"dor,no_fallback", "-O"},
    {"minhop,no_fallback", "-X"},
    {"minhop,no_fallback", "-i"},
    {"sssp,no_fallback", "-G"},
    {"ftree,no_fallback", "-u"},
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
    const char *const *use = uses[size % ARRAY_SIZE(uses)];
    struct error error;
    const struct policy *policy =
        policy_from_flags((const char *[]){"-R", use[0], use[1], path, NULL}, &error);
    if (!policy) {
        assert(strstr(error.text, path));
        return 0;
    }
    struct routes *routes = routes_compute(&(struct routes_request){map, policy}, &error);
    if (routes) {
        struct verdict verdict = verify_routes(&(struct verify_request){graph, routes}, NULL);
        assert(verdict_delivers(&verdict));
    } else {
        assert(strstr(error.text, "no engine can route"));
    }
    shared_unref(routes);
    shared_unref(policy);
    return 0;
}
