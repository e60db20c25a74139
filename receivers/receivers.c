#include "receivers/receivers.h"

#define RECEIVER_ADDRESS(name) &name##_receiver,
const struct receiver *const all_receivers[] = {RECEIVERS(RECEIVER_ADDRESS) NULL};
