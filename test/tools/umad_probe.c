/*
 * Tries the corners of the kernel's MAD interface on an Active port with no SM, and prints what
 * happens. Linux and weftsim must print the same. At the end it waits for the adapter's removal.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/alloc.h"
#include "sa/wire.h"
#include "vendor/umad_address.h"

/* In milliseconds: for what must come, and for what must not. */
enum { PATIENCE = 30000, QUIET = 300, LONGEST = 100000 };

struct end {
    int file, agent;
};

static struct end client, server, smi;
static struct mad_address self = {.qp = 1};
static const struct mad_address directed = {.lid = PERMISSIVE_LID};
static ib_user_mad_t *buffer;
static union {
    struct umad_hdr header;
    struct umad_smp smp;
    struct umad_sa_packet sa;
} * message;
static uint32_t last_tid;

static void say(const char *what, int result)
{
    printf("%s: %s\n", what, result < 0 ? strerrorname_np(errno) : "ok");
}

static int enrol(int file, uint8_t mgmt_class, uint8_t version, uint8_t rmpp, uint64_t methods)
{
    long mask[16 / sizeof(long)] = {(long)methods};
    return umad_register(file, mgmt_class, version, rmpp, methods ? mask : NULL);
}

static struct end open_end(uint8_t mgmt_class, uint8_t version, uint8_t rmpp, uint64_t methods)
{
    int file = umad_open_port(NULL, 0);
    return (struct end){file, enrol(file, mgmt_class, version, rmpp, methods)};
}

static void begin(uint8_t mgmt_class, uint8_t method, uint16_t attribute)
{
    memset(buffer, 0, sizeof *buffer + MAD_SIZE);
    message->header =
        request_header(mgmt_class, mgmt_class == UMAD_CLASS_SUBN_ADM ? 2 : 1, method, attribute);
    message->header.tid = htobe64(++last_tid);
    if (mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
        message->smp.dr_slid = message->smp.dr_dlid = PERMISSIVE_LID;
}

static void begin_query(uint8_t method)
{
    begin(UMAD_CLASS_SUBN_ADM, method, UMAD_SA_ATTR_NODE_REC);
}

static void make_rmpp(void)
{
    message->sa.rmpp_hdr = (struct umad_rmpp_hdr){.rmpp_version = UMAD_RMPP_VERSION,
                                                  .rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE};
}

static int put(struct end end, struct mad_address to, int length, int timeout_ms, int retries)
{
    *buffer = (ib_user_mad_t){.addr = address_to_umad(&to)};
    return umad_send(end.file, end.agent, buffer, length, timeout_ms, retries);
}

/* The length, or -1 if nothing came. */
static int take(struct end end, int wait_ms)
{
    int length = LONGEST;
    return umad_recv(end.file, buffer, &length, wait_ms) < 0 ? -1 : length;
}

static void show(const char *what, struct end end, int wait_ms)
{
    int length = take(end, wait_ms);
    struct mad_address from = address_from_umad(&buffer->addr);
    printf("%s: ", what);
    if (length < 0) {
        puts("nothing");
        return;
    }
    printf("length %d, status %u, method 0x%02x, MAD status 0x%04x, TID %s, LID %s, QP %u, SL %u, "
           "GRH %d",
           length, buffer->status, message->header.method, be16toh(message->header.status),
           be64toh(message->header.tid) >> 32 ? "prefixed" : "bare",
           from.lid == self.lid         ? "own"
           : from.lid == PERMISSIVE_LID ? "permissive"
                                        : "other",
           from.qp, from.sl, from.has_grh);
    /* The hop pointer of a local reply is the firmware's affair. */
    if (message->header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE && message->smp.hop_cnt)
        printf(", hop %u of %u", message->smp.hop_ptr, message->smp.hop_cnt);
    if (message->header.mgmt_class == UMAD_CLASS_SUBN_ADM && length >= SA_HEADER_SIZE)
        printf(", RMPP type %u, flags 0x%02x, segment %u, payload %u",
               message->sa.rmpp_hdr.rmpp_type, message->sa.rmpp_hdr.rmpp_rtime_flags,
               be32toh(message->sa.rmpp_hdr.seg_num), be32toh(message->sa.rmpp_hdr.paylen_newwin));
    putchar('\n');
}

/* Leaves the reply to a fresh request in the buffer. */
static void ask(struct end asker, int timeout_ms)
{
    begin_query(UMAD_SA_METHOD_GET_TABLE);
    put(asker, self, MAD_SIZE, timeout_ms, 0);
    take(server, PATIENCE);
    message->header.method |= UMAD_METHOD_RESP_MASK;
}

static void try_registrations(void)
{
    int file = umad_open_port(NULL, 0), count = 0;
    say("a method that has an owner", enrol(file, UMAD_CLASS_SUBN_ADM, 2, 1, BIT(UMAD_METHOD_SET)));
    say("the same at another version",
        enrol(file, UMAD_CLASS_SUBN_ADM, 1, 1, BIT(UMAD_METHOD_SET)));
    say("class version 0x82", enrol(file, UMAD_CLASS_SUBN_ADM, 0x82, 0, 0));
    say("class version 0x83", enrol(file, UMAD_CLASS_SUBN_ADM, 0x83, 0, 0));
    say("RMPP version 2", enrol(file, UMAD_CLASS_SUBN_ADM, 2, 2, 0));
    say("RMPP for a class without it", enrol(file, UMAD_CLASS_PERF_MGMT, 1, 1, 0));
    say("class 0x50", enrol(file, 0x50, 1, 0, 0));
    say("class 0", enrol(file, 0, 1, 1, 0));
    say("unregistering nobody", umad_unregister(file, 31));
    umad_close_port(file);
    file = umad_open_port(NULL, 0);
    while (count < 100 && enrol(file, UMAD_CLASS_PERF_MGMT, 1, 0, 0) >= 0)
        count++;
    printf("agents on one file: %d, then %s\n", count, strerrorname_np(errno));
    umad_close_port(file);
}

static void try_writes(void)
{
    static const int lengths[] = {24, SA_HEADER_SIZE - 1, SA_HEADER_SIZE, MAD_SIZE + 1};
    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        printf("%d bytes, ", lengths[i]);
        begin_query(UMAD_METHOD_SET);
        int result = put(client, self, lengths[i], 0, 0);
        say("written", result);
        show("  received", server, result < 0 ? QUIET : PATIENCE);
    }
    begin_query(UMAD_METHOD_SET);
    say("by no agent", put((struct end){client.file, 9}, self, MAD_SIZE, 0, 0));
    struct mad_address to = self;
    to.has_grh = true;
    to.gid_index = 5;
    say("from a GID that is not set", put(client, to, MAD_SIZE, 0, 0));
    to = (struct mad_address){.qp = 1, .lid = self.lid, .pkey_index = 5};
    say("with an empty P_Key", put(client, to, MAD_SIZE, 0, 0));
    show("  received", server, QUIET);
}

static void try_timeouts(void)
{
    begin_query(UMAD_METHOD_SET);
    put(client, (struct mad_address){.qp = 1, .lid = self.lid, .sl = 3}, MAD_SIZE, 50, 2);
    show("an unanswered request", client, PATIENCE);
    int copies = 0;
    while (take(server, QUIET) >= 0)
        copies++;
    printf("  copies of it: %d\n", copies);
    message->header.method = UMAD_METHOD_GET_RESP;
    say("a late reply", put(server, self, MAD_SIZE, 0, 0));
    show("  received", client, QUIET);

    ask(client, PATIENCE);
    struct umad_sa_packet reply = message->sa;
    last_tid--;
    begin_query(UMAD_SA_METHOD_GET_TABLE);
    say("a TID that is outstanding", put(client, self, MAD_SIZE, PATIENCE, 0));
    say("the same with no timeout", put(client, self, MAD_SIZE, 0, 0));
    message->sa = reply;
    put(server, self, MAD_SIZE, 50, 0);
    show("a reply sent with a timeout", client, PATIENCE);
    show("  and its sender gets", server, PATIENCE);

    ask(client, 0);
    put(server, self, MAD_SIZE, 0, 0);
    show("a reply to a request with no timeout", client, QUIET);
}

static void try_window(void)
{
    struct end asker = open_end(UMAD_CLASS_SUBN_ADM, 2, 1, 0);
    int count = 0;
    do {
        begin_query(UMAD_METHOD_SET);
        put(asker, self, MAD_SIZE, PATIENCE, 0);
    } while (take(server, 10 * QUIET) >= 0 && ++count < 200);
    printf("window: %d\n", count);
    umad_close_port(asker.file);
}

static void try_unowned(void)
{
    begin_query(UMAD_METHOD_GET);
    put(client, self, MAD_SIZE, PATIENCE, 0);
    show("a Get that nobody serves", client, PATIENCE);
    begin_query(UMAD_SA_METHOD_DELETE);
    put(client, self, MAD_SIZE, QUIET, 0);
    show("a Delete that nobody serves", client, PATIENCE);
}

static void try_rmpp(void)
{
    static const int lengths[] = {SA_HEADER_SIZE, 57, MAD_SIZE, MAD_SIZE + 1, 456, LONGEST};
    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        printf("RMPP of %d bytes", lengths[i]);
        ask(client, PATIENCE);
        make_rmpp();
        put(server, self, lengths[i], 0, 0);
        show("", client, PATIENCE);
    }
    ask(client, PATIENCE);
    make_rmpp();
    put(server, self, 1000, 0, 0);
    int length = MAD_SIZE;
    say("a short buffer", umad_recv(client.file, buffer, &length, PATIENCE));
    printf("  it needs %d\n", length);
    show("  a long one", client, PATIENCE);

    struct end plain = open_end(UMAD_CLASS_SUBN_ADM, 2, 0, 0);
    ask(plain, PATIENCE);
    make_rmpp();
    struct umad_sa_packet reply = message->sa;
    put(server, self, 1000, 0, 0);
    message->sa = reply;
    say("a reply that is still in flight", put(server, self, 1000, 0, 0));
    show("an agent without RMPP", plain, PATIENCE);
    show("  and the sender gets", server, PATIENCE);
    umad_close_port(plain.file);

    begin_query(UMAD_SA_METHOD_GET_TABLE);
    make_rmpp();
    put(client, self, 1000, 5 * QUIET, 0);
    show("an RMPP request", server, PATIENCE);
    show("  left unanswered", client, PATIENCE);
}

/* Whatever is sent must have arrived once a sound request that follows it has. */
static void show_arrival(const char *what)
{
    uint64_t tid = last_tid;
    begin_query(UMAD_METHOD_SET);
    put(client, self, MAD_SIZE, 0, 0);
    int length = take(server, PATIENCE);
    if ((uint32_t)be64toh(message->header.tid) != tid) {
        printf("%s: dropped\n", what);
        return;
    }
    struct mad_address from = address_from_umad(&buffer->addr);
    printf("%s: length %d, P_Key index %u, GRH %d", what, length, from.pkey_index, from.has_grh);
    if (from.has_grh)
        printf(", hop limit %u, traffic class %u, flow label 0x%x", from.hop_limit,
               from.traffic_class, from.flow_label);
    putchar('\n');
    take(server, PATIENCE);
}

/* An agent without RMPP writes these headers as they are, so any host can send them to an SA. */
static void try_malformed_requests(void)
{
    enum { DATA = 1, ACK = 2, ACTIVE = 1, FIRST = 2, LAST = 4, WHOLE = ACTIVE | FIRST | LAST };
    static const struct {
        const char *what;
        uint8_t base_version, rmpp_version, type, flags, status;
        uint32_t segment, payload;
    } requests[] = {
        {"base version 0", 0},
        {"base version 2", 2},
        {"RMPP fields without the Active flag", 1, 7, 7, FIRST | LAST, 7, 7, 7},
        {"one segment", 1, 1, DATA, WHOLE, 0, 1, 100},
        {"one segment with no length", 1, 1, DATA, WHOLE, 0, 1, 0},
        {"one segment that claims too much", 1, 1, DATA, WHOLE, 0, 1, 1000},
        {"a first segment alone", 1, 1, DATA, ACTIVE | FIRST, 0, 1, 1000},
        {"a second segment alone", 1, 1, DATA, ACTIVE | LAST, 0, 2, 100},
        {"segment 1 that is not the first", 1, 1, DATA, ACTIVE | LAST, 0, 1, 100},
        {"a segment with a status", 1, 1, DATA, WHOLE, 1, 1, 100},
        {"a segment of RMPP version 0", 1, 0, DATA, WHOLE, 0, 1, 100},
        {"a stray acknowledgement", 1, 1, ACK, WHOLE, 0, 1, 100},
    };
    struct end plain = open_end(UMAD_CLASS_SUBN_ADM, 2, 0, 0);
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
        begin_query(UMAD_METHOD_SET);
        message->header.base_version = requests[i].base_version;
        message->sa.rmpp_hdr = (struct umad_rmpp_hdr){requests[i].rmpp_version,
                                                      requests[i].type,
                                                      requests[i].flags,
                                                      requests[i].status,
                                                      htobe32(requests[i].segment),
                                                      htobe32(requests[i].payload)};
        put(plain, self, MAD_SIZE, 0, 0);
        show_arrival(requests[i].what);
    }
    umad_close_port(plain.file);
}

static void try_global_routes(const umad_port_t *port)
{
    struct mad_address to = self;
    to.has_grh = true;
    to.hop_limit = 3;
    to.traffic_class = 5;
    to.flow_label = 0x12345;
    memcpy(to.gid, &port->gid_prefix, sizeof port->gid_prefix);
    memcpy(to.gid + sizeof port->gid_prefix, &port->port_guid, sizeof port->port_guid);
    begin_query(UMAD_METHOD_SET);
    put(client, to, MAD_SIZE, 0, 0);
    show_arrival("a request with a GRH");

    for (int has_grh = 0; has_grh < 2; has_grh++) {
        begin_query(UMAD_METHOD_SET);
        put(client, to, MAD_SIZE, has_grh ? PATIENCE : QUIET, 0);
        take(server, PATIENCE);
        message->header.method = UMAD_METHOD_GET_RESP;
        put(server, has_grh ? address_from_umad(&buffer->addr) : self, MAD_SIZE, 0, 0);
        show(has_grh ? "  answered with one" : "  answered with none", client, PATIENCE);
    }
}

/* What only an SM and its subscribers do: SMInfo on its own port, traps and Reports. */
static void try_exchange(const char *what, uint8_t mgmt_class, uint16_t attribute, uint8_t method,
                         uint8_t reply_method)
{
    bool is_smp = mad_class_is_smp(mgmt_class);
    struct end asker = open_end(mgmt_class, is_smp ? 1 : 2, !is_smp, 0);
    struct end answerer = open_end(mgmt_class, is_smp ? 1 : 2, !is_smp, BIT(method));
    struct mad_address to = {.qp = !is_smp, .lid = self.lid};
    begin(mgmt_class, method, attribute);
    put(asker, mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ? directed : to, MAD_SIZE, PATIENCE, 0);
    show(what, answerer, PATIENCE);
    message->header.method = reply_method;
    if (mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
        message->smp.status = htobe16(UMAD_SMP_DIRECTION);
    say("  its answer", put(answerer, address_from_umad(&buffer->addr), MAD_SIZE, 0, 0));
    show("  received", asker, PATIENCE);
    umad_close_port(asker.file);
    umad_close_port(answerer.file);
}

static void try_exchanges(void)
{
    try_exchange("SMInfo by a route of no hops", UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                 UMAD_SM_ATTR_SM_INFO, UMAD_METHOD_GET, UMAD_METHOD_GET_RESP);
    try_exchange("SMInfo by our own LID", UMAD_CLASS_SUBN_LID_ROUTED, UMAD_SM_ATTR_SM_INFO,
                 UMAD_METHOD_GET, UMAD_METHOD_GET_RESP);
    try_exchange("a Report", UMAD_CLASS_SUBN_ADM, UMAD_ATTR_NOTICE, UMAD_METHOD_REPORT,
                 UMAD_METHOD_REPORT_RESP);
}

static void try_reads(void)
{
    int length = MAD_SIZE - 1;
    struct pollfd wait = {.fd = server.file, .events = POLLIN | POLLOUT};
    poll(&wait, 1, 0);
    printf("poll with nothing to read: 0x%x\n", wait.revents);
    begin_query(UMAD_METHOD_SET);
    put(client, self, MAD_SIZE, 0, 0);
    say("a buffer short of one MAD", umad_recv(server.file, buffer, &length, PATIENCE));
    show("  a whole one", server, PATIENCE);
}

static int put_directed(uint8_t method, uint16_t attribute, uint8_t hops, uint8_t first_port,
                        int timeout_ms)
{
    begin(UMAD_CLASS_SUBN_DIRECTED_ROUTE, method, attribute);
    message->smp.hop_cnt = hops;
    message->smp.initial_path[1] = first_port;
    return put(smi, directed, MAD_SIZE, timeout_ms, 0);
}

static void try_directed_routes(void)
{
    put_directed(UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0, 0, PATIENCE);
    show("the local agent", smi, PATIENCE);
    put_directed(UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 1, 1, PATIENCE);
    show("a neighbour", smi, PATIENCE);
    say("by a port that is not ours",
        put_directed(UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 1, 2, 0));
    say("64 hops", put_directed(UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, MAX_HOPS + 1, 1, 0));
    put_directed(UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0, 0, 0);
    show("the local agent, with no timeout", smi, PATIENCE);
    put_directed(UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, 0, 0, QUIET);
    show("a local SMInfo that nobody serves", smi, 5 * QUIET);
}

static void try_issm(void)
{
    char path[PATH_MAX];
    umad_get_issm_path(NULL, 0, path, sizeof path);
    int holder = open(path, O_RDONLY | O_NONBLOCK);
    say("issm", holder);
    say("issm again", open(path, O_RDONLY | O_NONBLOCK));
    close(holder);
}

static void try_removal(void)
{
    puts("waiting for the removal");
    struct pollfd wait = {.fd = client.file, .events = POLLIN};
    poll(&wait, 1, -1);
    printf("poll: 0x%x\n", wait.revents);
    /* The kernel wakes readers before it has finished. */
    usleep(QUIET * 1000);
    say("a read", (int)read(client.file, buffer, sizeof *buffer + MAD_SIZE));
    begin_query(UMAD_METHOD_SET);
    say("a write", put(client, self, MAD_SIZE, 0, 0));
    say("a registration", enrol(client.file, UMAD_CLASS_PERF_MGMT, 1, 0, 0));
}

int main(void)
{
    umad_port_t port;
    setlinebuf(stdout);
    if (umad_get_port(NULL, 0, &port) || port.state != PORT_ACTIVE)
        return EXIT_FAILURE;
    self.lid = port.base_lid;
    buffer = xcalloc(1, sizeof *buffer + LONGEST);
    message = (void *)(buffer + 1);
    client = open_end(UMAD_CLASS_SUBN_ADM, 2, 1, 0);
    server =
        open_end(UMAD_CLASS_SUBN_ADM, 2, 1, BIT(UMAD_METHOD_SET) | BIT(UMAD_SA_METHOD_GET_TABLE));
    smi = open_end(UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, 0);
    try_registrations();
    try_writes();
    try_timeouts();
    try_window();
    try_unowned();
    try_rmpp();
    try_malformed_requests();
    try_global_routes(&port);
    try_reads();
    try_exchanges();
    try_directed_routes();
    try_issm();
    umad_release_port(&port);
    try_removal();
    return EXIT_SUCCESS;
}
