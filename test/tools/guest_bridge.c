/*
 * guest_bridge FABRIC SOCKET GUEST_SOCKET NODE...: emulates a fabric, which `weftsim` finds at
 * SOCKET, and makes each NODE an adapter of the guest whose virtio port is at GUEST_SOCKET.
 */
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/wire/field.h"
#include "test/kernel/module/wire.h"
#include "vendor/sim/datagram.h"
#include "vendor/sim/server/call.h"
#include "vendor/sim/simulation.h"

struct guest_adapter {
    struct sim_listener listener;
    struct sim_port *port;
    /* While the adapter's own agent is asked: the TID, and then whether it has replied. */
    const struct umad_smp *local_smp;
    bool has_local_reply;
};

static struct sim *sim;
static struct guest_adapter adapters[WIRE_ADAPTERS];
static size_t adapter_count;
/* For the guest, under the emulator's lock. Its own threads add to it, and ring `doorbell`. */
static VECTOR(uint8_t) outgoing;
static int doorbell;

static void append(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        VECTOR_PUSH(&outgoing, ((const uint8_t *)bytes)[i]);
}

/* The caller appends the body. */
static void begin_record(const struct guest_adapter *adapter, enum wire_kind kind, size_t length)
{
    if (!outgoing.count)
        eventfd_write(doorbell, 1);
    append(&(struct wire_header){kind, adapter - adapters, length}, sizeof(struct wire_header));
}

static unsigned events_for(unsigned changes)
{
    return (changes & SIM_CHANGE_LID ? WIRE_LID_CHANGED : 0) |
           (changes & SIM_CHANGE_SM ? WIRE_SM_CHANGED : 0) |
           (changes & SIM_CHANGE_PKEYS ? WIRE_PKEYS_CHANGED : 0) |
           (changes & SIM_CHANGE_GIDS ? WIRE_GIDS_CHANGED : 0) |
           (changes & SIM_CHANGE_REREGISTER ? WIRE_REREGISTER : 0);
}

static void describe_port(struct sim_listener *listener, unsigned changes)
{
    struct guest_adapter *adapter = SIM_OWNER(listener, struct guest_adapter, listener);
    struct sim_port_status status = sim_port_status(sim, adapter->port);
    if (changes & SIM_CHANGE_REMOVED || !status.present) {
        begin_record(adapter, WIRE_REMOVED, 0);
        return;
    }
    const struct fabric_node *node = sim_node(sim, status.node);
    struct wire_port port = {.node_guid = node->guid,
                             .system_guid = node->system_guid,
                             .guid_count = WIRE_GUIDS,
                             .pkey_count = MIN(status.pkey_capacity, WIRE_PKEYS),
                             .events = events_for(changes)};
    sim_port_info(sim, adapter->port, port.port_info);
    memcpy(port.description, node->description, strnlen(node->description, DESCRIPTION_SIZE));
    for (unsigned i = 0; i < WIRE_PKEYS; i++)
        port.pkeys[i] = sim_port_pkey(sim, adapter->port, i);
    for (unsigned i = 0; i < WIRE_GUIDS; i++)
        port.guids[i] = sim_port_guid(sim, adapter->port, i);
    begin_record(adapter, WIRE_PORT, sizeof port);
    append(&port, sizeof port);
}

static void pass_packet(const struct guest_adapter *adapter, struct wire_packet packet,
                        const struct mad_address *from, const void *payload, size_t length)
{
    packet.source_qp = from->qp;
    packet.lid = from->lid;
    packet.pkey_index = from->pkey_index;
    packet.sl = from->sl;
    packet.path_bits = from->path_bits;
    packet.has_grh = from->has_grh;
    packet.hop_limit = from->hop_limit;
    packet.traffic_class = from->traffic_class;
    packet.flow_label = from->flow_label;
    memcpy(packet.source_gid, from->gid, WIRE_GID_SIZE);
    begin_record(adapter, WIRE_PACKET, sizeof packet + length);
    append(&packet, sizeof packet);
    append(payload, length);
}

/*
 * The emulator deals in SMPs as programs see them. On a link, the sender's kernel has already moved
 * the hop pointer one step, and the receiver's has yet to move it the last one.
 */
static void step_hop_pointer_back(struct umad_smp *smp)
{
    if (smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
        smp->hop_ptr += be16toh(smp->status) & UMAD_SMP_DIRECTION ? 1 : -1;
}

static bool pass_mad(struct sim_listener *listener, const struct sim_packet *packet)
{
    struct guest_adapter *adapter = SIM_OWNER(listener, struct guest_adapter, listener);
    if (packet->local_qp > 1 || packet->length != MAD_SIZE)
        return false;
    struct umad_smp mad;
    memcpy(&mad, packet->message, MAD_SIZE);
    step_hop_pointer_back(&mad);
    if (adapter->local_smp && mad.tid == adapter->local_smp->tid) {
        adapter->has_local_reply = true;
        begin_record(adapter, WIRE_LOCAL_SMP, MAD_SIZE);
        append(&mad, MAD_SIZE);
        return true;
    }
    struct wire_packet header = {.destination_qp = packet->local_qp};
    store64(header.destination_gid, sim_port_status(sim, adapter->port).gid_prefix);
    store64(header.destination_gid + 8,
            sim_port_guid(sim, adapter->port, packet->address.gid_index));
    pass_packet(adapter, header, &packet->address, &mad, MAD_SIZE);
    return true;
}

static void pass_datagram(void *record, struct sim_port *endport, const struct mad_address *from,
                          uint16_t pkey)
{
    const struct wire_header *header = record;
    const struct wire_packet *sent = (const void *)(header + 1);
    struct wire_packet packet = *sent;
    packet.pkey = pkey;
    for (size_t i = 0; i < adapter_count; i++)
        if (adapters[i].port == endport)
            pass_packet(&adapters[i], packet, from, sent + 1, header->length - sizeof packet);
}

static void send_packet(const struct guest_adapter *adapter, struct wire_header *header)
{
    struct wire_packet *sent = (void *)(header + 1);
    struct sim_packet packet = {.address = {.qp = sent->destination_qp,
                                            .lid = sent->lid,
                                            .pkey_index = sent->pkey_index,
                                            .sl = sent->sl,
                                            .path_bits = sent->path_bits,
                                            .has_grh = sent->has_grh,
                                            .gid_index = sent->gid_index,
                                            .hop_limit = sent->hop_limit,
                                            .traffic_class = sent->traffic_class,
                                            .flow_label = sent->flow_label},
                                .local_qp = sent->source_qp,
                                .message = (const uint8_t *)(sent + 1),
                                .length = header->length - sizeof *sent};
    memcpy(packet.address.gid, sent->destination_gid, WIRE_GID_SIZE);
    if (sent->source_qp && sent->destination_qp > 1) {
        sim_carry_datagram(sim, adapter->port, &packet, pass_datagram, header);
    } else if (!sent->source_qp || sent->qkey == UMAD_QKEY) {
        step_hop_pointer_back((void *)(sent + 1));
        sim_send(sim, adapter->port, &packet);
    }
}

/* The agent replies before sim_send returns, unless the device has been given a service time. */
static void ask_local_agent(struct guest_adapter *adapter, struct umad_smp *smp)
{
    step_hop_pointer_back(smp);
    sim_lock(sim);
    adapter->local_smp = smp;
    adapter->has_local_reply = false;
    sim_send(sim, adapter->port,
             &(struct sim_packet){.address.lid = PERMISSIVE_LID,
                                  .message = (const uint8_t *)smp,
                                  .length = MAD_SIZE});
    sim_unlock(sim);
    sim_lock(sim);
    if (!adapter->has_local_reply)
        begin_record(adapter, WIRE_LOCAL_SMP, 0);
    adapter->local_smp = NULL;
    sim_unlock(sim);
}

static bool obey_guest(int guest)
{
    static _Alignas(8) struct {
        struct wire_header header;
        uint8_t body[WIRE_BODY_LIMIT];
    } record;
    struct wire_header *header = &record.header;
    if (recv(guest, header, sizeof *header, MSG_WAITALL) != sizeof *header ||
        header->length > sizeof record.body || header->adapter >= adapter_count ||
        recv(guest, record.body, header->length, MSG_WAITALL) != header->length)
        return false;
    struct guest_adapter *adapter = &adapters[header->adapter];
    if (header->kind == WIRE_PACKET)
        send_packet(adapter, header);
    else if (header->kind == WIRE_LOCAL_SMP)
        ask_local_agent(adapter, (void *)record.body);
    else if (header->kind == WIRE_IS_SM)
        sim_set_is_sm(sim, adapter->port, record.body[0]);
    return true;
}

/* Never waits, since the guest may itself be waiting to write. Returns whether some is left. */
static bool write_to_guest(int guest)
{
    sim_lock(sim);
    ssize_t done = send(guest, outgoing.items, outgoing.count, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (done > 0) {
        outgoing.count -= done;
        memmove(outgoing.items, outgoing.items + done, outgoing.count);
    }
    bool is_left = outgoing.count;
    sim_unlock(sim);
    return is_left;
}

static void serve(int guest)
{
    struct pollfd waits[] = {{.fd = guest}, {.fd = doorbell, .events = POLLIN}};
    for (;;) {
        eventfd_read(doorbell, &(eventfd_t){0});
        waits[0].events = POLLIN | (write_to_guest(guest) ? POLLOUT : 0);
        poll(waits, ARRAY_SIZE(waits), -1);
        /* All that waits is taken first, so that the guest gets its answers in few interrupts. */
        while (recv(guest, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) >= 0 || errno != EAGAIN)
            if (!obey_guest(guest))
                return;
    }
}

static int attach_adapters(char **nodes, struct error *error)
{
    for (; *nodes; nodes++) {
        if (adapter_count == WIRE_ADAPTERS)
            return error_set(error, E2BIG, "the guest takes %d adapters", WIRE_ADAPTERS);
        struct guest_adapter *adapter = &adapters[adapter_count++];
        adapter->port = sim_find_endport(sim, *nodes, error);
        if (!adapter->port)
            return ENOENT;
        adapter->listener = (struct sim_listener){.receive = pass_mad, .changed = describe_port};
        sim_lock(sim);
        sim_listen(sim, adapter->port, &adapter->listener);
        describe_port(&adapter->listener, 0);
        sim_unlock(sim);
    }
    return 0;
}

static int run(char **argv, struct error *error)
{
    struct simulation *simulation =
        simulation_load(argv[1], NULL, &(struct simulation_settings){.socket = argv[2]}, error);
    if (!simulation)
        return EINVAL;
    sim = simulation->sim;
    doorbell = eventfd(0, EFD_NONBLOCK);
    struct sockaddr_un address;
    socklen_t length = call_address(argv[3], &address);
    int guest = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(guest, (struct sockaddr *)&address, length) < 0)
        return error_set(error, errno, "cannot reach %s: %s", argv[3], strerror(errno));
    if (attach_adapters(argv + 4, error))
        return EINVAL;
    serve(guest);
    return error_set(error, EPIPE, "the guest has gone, or has sent nonsense");
}

int main(int argc, char **argv)
{
    struct error error = {"usage: guest_bridge FABRIC SOCKET GUEST_SOCKET NODE..."};
    if (argc > 4)
        run(argv, &error);
    fprintf(stderr, "guest_bridge: %s\n", error.text);
    return EXIT_FAILURE;
}
