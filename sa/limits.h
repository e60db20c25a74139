/* Past any of these the SA answers "no resources". docs/sa.md states them. */
#pragma once

enum {
    MAX_ANSWER_SIZE = 64 << 20,
    MAX_PORT_MEMBERSHIPS = 4096,
    MAX_PORT_SERVICES = 1024,
    MAX_PORT_SUBSCRIPTIONS = 256,
};

/* So that no host uses up what others need. A trusted request may pass the first two. */
enum {
    FEW_MEMBERSHIPS = 64,    /* a port with more gets none by proxy, and no reserved MLID */
    RESERVED_MLID_SHARE = 8, /* the last eighth of the MLIDs is reserved */
    MAX_PORT_MULTICAST_SERVICES = 64,
};

/* A subscriber that is further behind than this may lose the oldest. */
enum { MAX_QUEUED_NOTICES = 131072 };
