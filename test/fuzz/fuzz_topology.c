/* Any text is refused with a message, or gives a sound fabric that survives writing and mapping. */
#include <assert.h>
#include <string.h>

#include "core/map/from_fabric.h"
#include "test/support/fuzz.h"

static void check_cables(const struct fabric *fabric)
{
    assert(fabric->origin < fabric->nodes.count);
    VECTOR_FOR_EACH(node, &fabric->nodes)
        for (const struct fabric_port *port = node->ports; port <= node->ports + node->port_count;
             port++) {
            if (port->peer == FABRIC_NO_NODE)
                continue;
            const struct fabric_port *far = &fabric->nodes.items[port->peer].ports[port->peer_port];
            assert(far != port && &fabric->nodes.items[far->peer].ports[far->peer_port] == port);
            assert(far->rate.lanes == port->rate.lanes && far->rate.speed == port->rate.speed);
        }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error = {""};
    const char *path = fuzz_file(data, size);
    struct fabric *fabric = fabric_load(path, NULL, &error);
    if (!fabric) {
        assert(strstr(error.text, path) && !strchr(error.text, '\n'));
        return 0;
    }
    check_cables(fabric);
    shared_unref(map_from_fabric(fabric, size % 3));
    fabric_vary(fabric, &(struct fabric_variation){.cut_percent = 30, .shuffle = true});
    check_cables(fabric);

    char *text;
    FILE *out = open_memstream(&text, &size);
    fabric_write(fabric, out);
    fclose(out);
    struct fabric *copy = fabric_load(fuzz_file(text, size), NULL, &error);
    assert(copy && copy->nodes.count == fabric->nodes.count);
    fabric_free(copy);
    fabric_free(fabric);
    free(text);
    return 0;
}
