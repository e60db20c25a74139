/*
 * An SA client over libibumad, for tests and benchmarks. It works with any SM.
 *
 *   sa_client paths SECONDS OUTSTANDING TOP_LID
 *       Asks for paths to random LIDs as fast as they are answered, until the time is up or it
 *       gets SIGTERM, and prints KEY=VALUE lines. With OUTSTANDING 1 it pauses 1 ms between them.
 *   sa_client register
 *       Joins the broadcast group, creates a group, and registers a service, a subscription and
 *       an alias GUID.
 *   sa_client groups FIRST COUNT
 *       Joins that many numbered groups, creating those that do not exist.
 *   sa_client subscribe
 *       Subscribes to the notices of ports that come and go.
 */
#include <errno.h>
#include <infiniband/umad.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/random.h"
#include "sa/records/path.h"

enum { PATIENCE_MS = 60000, MOST_OUTSTANDING = 128 };

struct client {
    int port, agent;
    umad_port_t local;
    void *buffer;
    struct umad_sa_packet *packet;
};

static volatile sig_atomic_t stopping;

static void stop(int signal)
{
    stopping = signal;
}

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "sa_client: %s\n", what);
    exit(1);
}

static void open_client(struct client *client)
{
    require(!umad_init() && !umad_get_port(NULL, 0, &client->local), "there is no port");
    client->port = umad_open_port(NULL, 0);
    client->agent =
        umad_register(client->port, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0, NULL);
    require(client->port >= 0 && client->agent >= 0, "cannot register");
    client->buffer = xcalloc(1, umad_size() + MAD_SIZE);
    client->packet = umad_get_mad(client->buffer);
}

/* Returns the record to fill in. */
static uint8_t *begin(struct client *client, uint8_t method, uint16_t attribute, uint64_t mask)
{
    memset(client->buffer, 0, umad_size());
    *client->packet = sa_packet(method, attribute);
    client->packet->comp_mask = htobe64(mask);
    return client->packet->data;
}

static void send_request(struct client *client, uint32_t tid)
{
    client->packet->mad_hdr.tid = htobe64(tid);
    umad_set_addr(client->buffer, client->local.sm_lid, 1, client->local.sm_sl, UMAD_QKEY);
    require(!umad_send(client->port, client->agent, client->buffer, MAD_SIZE, PATIENCE_MS, 0),
            "cannot send");
}

static bool receive(struct client *client)
{
    int length, code;
    do {
        length = MAD_SIZE;
        code = umad_recv(client->port, client->buffer, &length, PATIENCE_MS);
    } while (code < 0 && errno == EINTR);
    return code >= 0 && !umad_status(client->buffer);
}

static void ask_for_path(struct client *client, uint32_t tid, unsigned lid)
{
    uint8_t *record = begin(client, UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC,
                            PATH_BY_SLID | PATH_BY_DLID | PATH_BY_COUNT | PATH_BY_PKEY);
    store16(record + PATH_SLID, client->local.base_lid);
    store16(record + PATH_DLID, lid);
    record[PATH_REVERSIBLE_AND_COUNT] = 1;
    store16(record + PATH_PKEY, 0xffff);
    send_request(client, tid);
}

static void ask_for_paths(struct client *client, double seconds, unsigned window, unsigned top_lid)
{
    require(window && window <= MOST_OUTSTANDING, "bad number of outstanding requests");
    struct {
        int64_t time;
        uint16_t lid;
    } asked[MOST_OUTSTANDING];
    uint64_t seed = 1, sent = 0, answered = 0, refused = 0;
    int64_t start = clock_now(), now = start, worst = 0, total = 0;
    for (unsigned slot = 0; slot < MOST_OUTSTANDING;) {
        if (!stopping && now < start + seconds * SECOND) {
            asked[slot].time = clock_now();
            asked[slot].lid = 1 + random_below(&seed, top_lid);
            ask_for_path(client, ++sent << 8 | slot, asked[slot].lid);
            if (sent < window && ++slot)
                continue;
        }
        if (answered + refused == sent || !receive(client))
            break;
        slot = (uint8_t)be64toh(client->packet->mad_hdr.tid) % MOST_OUTSTANDING;
        now = clock_now();
        worst = MAX(worst, now - asked[slot].time);
        total += now - asked[slot].time;
        bool is_right = !client->packet->mad_hdr.status &&
                        load16(client->packet->data + PATH_DLID) == asked[slot].lid;
        answered += is_right;
        refused += !is_right;
        if (window == 1)
            usleep(1000);
    }
    printf("answered=%" PRIu64 "\nrefused=%" PRIu64 "\nlost=%" PRIu64 "\n", answered, refused,
           sent - answered - refused);
    printf("per_second=%.0f\nworst_wait_ms=%.2f\n", (double)answered * SECOND / (now - start),
           clock_ms(worst));
    printf("mean_wait_ms=%.3f\n", clock_ms(total) / (double)MAX(answered + refused, 1));
}

static void transact(struct client *client, const char *failure)
{
    static uint32_t tid;
    send_request(client, ++tid);
    require(receive(client) && !client->packet->mad_hdr.status, failure);
}

static void join(struct client *client, const uint8_t *gid, uint64_t prefix, uint64_t guid,
                 uint64_t mask)
{
    struct umad_sa_mcmember_record record = group_to_record(&(struct group_parameters){
        .qkey = 0x1234, .pkey = 0xffff, .mtu = 4, .rate = 3, .life = 18, .sl = 1, .scope = 2});
    gid_store(record.mgid, prefix, guid);
    memcpy(record.portgid, gid, GID_SIZE);
    record.scope_state |= JOIN_FULL;
    memcpy(begin(client, UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC, mask), &record, sizeof record);
    transact(client, "a join failed");
}

static void join_groups(struct client *client, unsigned first, unsigned count)
{
    uint8_t gid[GID_SIZE];
    gid_store(gid, be64toh(client->local.gid_prefix), be64toh(client->local.port_guid));
    for (unsigned number = first; number < first + count; number++)
        join(client, gid, 0xff124002ffff0000, number, 0x13ff7);
}

static void subscribe(struct client *client, unsigned type, unsigned trap, unsigned producer)
{
    uint8_t *record = begin(client, UMAD_METHOD_SET, UMAD_ATTR_INFORM_INFO, 0);
    store16(record + INFORM_FIRST_LID, PERMISSIVE_LID);
    record[INFORM_IS_GENERIC] = record[INFORM_SUBSCRIBE] = 1;
    store16(record + INFORM_TYPE, type);
    store16(record + INFORM_TRAP, trap);
    store32(record + INFORM_QPN, 1 << 8 | 18);
    store32(record + INFORM_PRODUCER, producer);
    transact(client, "the subscription was refused");
}

static void register_everything(struct client *client)
{
    uint8_t gid[GID_SIZE];
    gid_store(gid, be64toh(client->local.gid_prefix), be64toh(client->local.port_guid));
    join(client, gid, 0xff12401bffff0000, 0xffffffff, 0x10083);
    join(client, gid, 0xff124001ffff0000, 0x77, 0x13ff7);

    uint8_t *record = begin(client, UMAD_METHOD_SET, UMAD_SA_ATTR_SERVICE_REC, 0x1fffffffff);
    store64(record + SERVICE_ID, 0x1000000000000077);
    memcpy(record + SERVICE_GID, gid, GID_SIZE);
    store16(record + SERVICE_PKEY, 0xffff);
    store32(record + SERVICE_LEASE, ENDLESS_LEASE);
    for (unsigned at = SERVICE_KEY; at < SERVICE_SIZE; at++)
        record[at] = at;
    strncpy((char *)record + SERVICE_NAME, "a service", SERVICE_DATA - SERVICE_NAME);
    transact(client, "the service was refused");

    subscribe(client, 4, 145, 1);

    record = begin(client, UMAD_METHOD_SET, UMAD_SA_ATTR_GUID_INFO_REC, 0x3 | BIT(5));
    store16(record, client->local.base_lid);
    store64(record + GUID_RECORD_GUIDS + 8, gid_guid(gid) ^ BIT(57));
    transact(client, "the alias GUID was refused");
}

int main(int argc, char **argv)
{
    signal(SIGTERM, stop);
    struct client client;
    open_client(&client);
    if (argc == 5 && !strcmp(argv[1], "paths")) {
        ask_for_paths(&client, atof(argv[2]), atoi(argv[3]), atoi(argv[4]));
    } else if (argc == 4 && !strcmp(argv[1], "groups")) {
        join_groups(&client, atoi(argv[2]), atoi(argv[3]));
    } else if (argc == 2 && !strcmp(argv[1], "subscribe")) {
        subscribe(&client, 3, UMAD_SM_GID_IN_SERVICE_TRAP, 4);
        subscribe(&client, 3, UMAD_SM_GID_OUT_OF_SERVICE_TRAP, 4);
    } else {
        require(argc == 2 && !strcmp(argv[1], "register"), "bad usage: see test/tools/sa_client.c");
        register_everything(&client);
    }
    umad_close_port(client.port);
    umad_release_port(&client.local);
    free(client.buffer);
    return 0;
}
