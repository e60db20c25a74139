/* Virtual ports on a testbed, and SA requests from them or from any other endport. */
#pragma once

#include "sa/records/path.h"
#include "test/support/testbed.h"

enum { NO_REPLY = -1 };

/* The GUID of a virtual machine. Hosts are numbered from 1, as their names are. */
static inline uint64_t vm(unsigned number)
{
    return UINT64_C(0x5254000000000000) + number;
}

struct sim_port *host_endport(struct testbed *bed, unsigned host);
/* `words` follows the GUID in the command. */
void guest_add(struct testbed *bed, unsigned host, uint64_t guid, const char *words);
void guest_remove(struct testbed *bed, unsigned host, uint64_t guid);
/* The emulator's port for it. */
struct sim_port *guest_port(struct testbed *bed, unsigned host, uint64_t guid);
struct sim_port_status guest_status(struct testbed *bed, unsigned host, uint64_t guid);
bool port_holds_key(struct testbed *bed, const struct sim_port *port, uint16_t pkey);

/* Keeps what the SA sends to a port. */
struct sa_user {
    struct sim_listener listener;
    struct testbed *bed;
    struct sim_port *port;
    bool has_grh;
    struct umad_sa_packet answer;
    size_t length; /* 0 until there is an answer */
    VECTOR(struct umad_sa_packet) reports;
};

struct sa_user *sa_user_new(struct testbed *bed, struct sim_port *port, bool has_grh);
void sa_user_free(struct sa_user *user);
/* Returns the answer's status, or NO_REPLY. */
int sa_user_ask(struct sa_user *user, uint8_t method, uint16_t attribute, uint64_t mask,
                const void *record, size_t size);
/* The same for a path between two GIDs. */
int sa_user_ask_path(struct sa_user *user, uint64_t source, uint64_t destination);
/* Whether a datagram by the path in the last answer reaches that port. */
bool sa_user_reaches(struct sa_user *user, const struct sim_port *destination);
