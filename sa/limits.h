/* Past any of these the SA answers "no resources". docs/sa.md states them. */
#pragma once

enum {
    MAX_ANSWER_SIZE = 64 << 20,
    MAX_PORT_MEMBERSHIPS = 4096,
    MAX_PORT_SERVICES = 1024,
    MAX_PORT_SUBSCRIPTIONS = 256,
};
