/* Past any of these the SA answers "no resources". docs/sa.md states them. */
#pragma once

enum {
    MAX_ANSWER_SIZE = 64 << 20,
    MAX_PORT_MEMBERSHIPS = 4096,
    MAX_PORT_SERVICES = 1024,
    MAX_PORT_SUBSCRIPTIONS = 256,
};

/* A subscriber that is further behind than this may lose the oldest. */
enum { MAX_QUEUED_NOTICES = 131072 };
