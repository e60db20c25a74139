/* The QoS policy file. */
#include "test/support/fuzz.h"
#include "test/support/fuzz_policy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    shared_unref(fuzz_policy("-Y", data, size));
    return 0;
}
