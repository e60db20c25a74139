/* Decides what kind of source a FABRIC is, and hands it to the code that reads that kind. */
#include <unistd.h>

#include "core/fabric/formats.h"

struct fabric *fabric_load(const char *source, const struct fabric_variation *variation,
                           struct error *error)
{
    struct fabric *fabric = shape_generate(source, variation ? variation->seed : 0, error);
    if (fabric && variation)
        fabric_vary(fabric, variation);
    return fabric;
}
