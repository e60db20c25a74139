/* Makes from a FABRIC the map that a daemon would have published for it. */
#include <errno.h>

#include "core/cmd/weftctl/local.h"
#include "core/map/from_fabric.h"

int offline_prepare(struct request *request, const char *source, struct error *error)
{
    struct fabric *fabric = fabric_load(source, request->variation, error);
    if (!fabric)
        return EINVAL;
    request->map = map_from_fabric(fabric, 0);
    fabric_free(fabric);
    return 0;
}
