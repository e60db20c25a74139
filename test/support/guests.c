#include "test/support/guests.h"

#include <inttypes.h>
#include <sys/param.h>

#include "test/support/rivals.h"
#include "vendor/sim/datagram.h"

struct sim_port *host_endport(struct testbed *bed, unsigned host)
{
    struct sim_port *port = sim_find_endport(bed->sim, HOST(host), NULL);
    assert_non_null(port);
    return port;
}

void guest_add(struct testbed *bed, unsigned host, uint64_t guid, const char *words)
{
    testbed_fault(bed, "vport '%s' add 0x%" PRIx64 " %s", HOST(host), guid, words);
}

void guest_remove(struct testbed *bed, unsigned host, uint64_t guid)
{
    testbed_fault(bed, "vport '%s' remove 0x%" PRIx64, HOST(host), guid);
}

struct sim_port *guest_port(struct testbed *bed, unsigned host, uint64_t guid)
{
    struct sim_port *physical = host_endport(bed, host), *port;
    for (unsigned index = 1; (port = sim_vport(bed->sim, physical, index)); index++)
        if (sim_port_guid(bed->sim, port, 0) == guid)
            break;
    assert_non_null(port);
    return port;
}

struct sim_port_status guest_status(struct testbed *bed, unsigned host, uint64_t guid)
{
    return sim_port_status(bed->sim, guest_port(bed, host, guid));
}

static int key_index(struct testbed *bed, const struct sim_port *port, uint16_t pkey, uint16_t mask)
{
    for (int index = 0; index < sim_port_status(bed->sim, port).pkey_capacity; index++)
        if (!((sim_port_pkey(bed->sim, port, index) ^ pkey) & mask))
            return index;
    return -1;
}

bool port_holds_key(struct testbed *bed, const struct sim_port *port, uint16_t pkey)
{
    return key_index(bed, port, pkey, UINT16_MAX) >= 0;
}

static struct mad_address address_of_sa(const struct sa_user *user)
{
    struct sim_port_status status = sim_port_status(user->bed->sim, user->port);
    struct mad_address to = {.qp = 1,
                             .lid = status.sm_lid,
                             .pkey_index =
                                 key_index(user->bed, user->port, DEFAULT_PKEY, PKEY_BASE),
                             .has_grh = user->has_grh};
    gid_store(to.gid, status.gid_prefix, WELL_KNOWN_SA_GUID);
    return to;
}

static void send_to_sa(struct sa_user *user, const struct umad_sa_packet *packet)
{
    struct sim_packet sent = {address_of_sa(user), 1, (const uint8_t *)packet, MAD_SIZE};
    assert_int_equal(sim_send(user->bed->sim, user->port, &sent), 0);
}

static bool receive(struct sim_listener *listener, const struct sim_packet *packet)
{
    struct sa_user *user = (struct sa_user *)listener;
    struct umad_sa_packet message = {0};
    memcpy(&message, packet->message, MIN(packet->length, sizeof message));
    if (message.mad_hdr.method == UMAD_METHOD_REPORT) {
        VECTOR_PUSH(&user->reports, message);
        message.mad_hdr.method = UMAD_METHOD_REPORT_RESP;
        send_to_sa(user, &message);
    } else if (be64toh(message.mad_hdr.tid) >> 63) {
        user->answer = message;
        user->length = packet->length;
    } else {
        return false;
    }
    return true;
}

struct sa_user *sa_user_new(struct testbed *bed, struct sim_port *port, bool has_grh)
{
    struct sa_user *user = NEW(struct sa_user);
    *user = (struct sa_user){{receive}, bed, port, has_grh};
    sim_listen(bed->sim, port, &user->listener);
    return user;
}

void sa_user_free(struct sa_user *user)
{
    sim_unlisten(user->bed->sim, &user->listener);
    VECTOR_FREE(&user->reports);
    free(user);
}

int sa_user_ask(struct sa_user *user, uint8_t method, uint16_t attribute, uint64_t mask,
                const void *record, size_t size)
{
    static uint64_t tid = BIT(63);
    struct umad_sa_packet packet = sa_packet(method, attribute);
    packet.mad_hdr.tid = htobe64(++tid);
    packet.comp_mask = htobe64(mask);
    memcpy(packet.data, record, size);
    sim_lock(user->bed->sim);
    user->length = 0;
    send_to_sa(user, &packet);
    sim_unlock(user->bed->sim);
    testbed_quiesce();
    sim_lock(user->bed->sim);
    int status = user->length ? be16toh(user->answer.mad_hdr.status) : NO_REPLY;
    sim_unlock(user->bed->sim);
    return status;
}

int sa_user_ask_path(struct sa_user *user, uint64_t source, uint64_t destination)
{
    uint8_t record[PATH_SIZE] = {0};
    gid_store(record + PATH_SGID, DEFAULT_GID_PREFIX, source);
    gid_store(record + PATH_DGID, DEFAULT_GID_PREFIX, destination);
    return sa_user_ask(user, UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, PATH_BY_SGID | PATH_BY_DGID,
                       record, sizeof record);
}

static void note_arrival(void *context, struct sim_port *endport, const struct mad_address *from,
                         uint16_t pkey)
{
    (void)from, (void)pkey;
    *(struct sim_port **)context = endport;
}

bool sa_user_reaches(struct sa_user *user, const struct sim_port *destination)
{
    const uint8_t *path = user->answer.data;
    struct sim_packet packet = {
        .address = {.qp = 2,
                    .lid = load16(path + PATH_DLID),
                    .pkey_index =
                        key_index(user->bed, user->port, load16(path + PATH_PKEY), PKEY_BASE),
                    .has_grh = path[PATH_FLOW_AND_HOPS + 3] > 1},
        .length = MAD_SIZE};
    memcpy(packet.address.gid, path + PATH_DGID, GID_SIZE);
    struct sim_port *arrival = NULL;
    sim_carry_datagram(user->bed->sim, user->port, &packet, note_arrival, &arrival);
    return arrival == destination;
}
