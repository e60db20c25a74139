/*
 * The SA load of the soak. Until SIGTERM it asks for paths and tables, and joins and leaves groups,
 * whenever its port is Active. Like Linux, it gives a request four tries of three seconds.
 *
 * A try counts as lost only if the SM's adapter itself answers a packet just before and after it,
 * which shows that the fabric could carry it. Each mishap is a line of "lost", "refused" or
 * "unanswered" (all tries were lost), the microseconds since the epoch, and the kind of request.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#include "core/base/random.h"
#include "test/support/asker.h"

enum { TRIES = 4, TRY_MS = 3000, PROBE_MS = 500, PAUSE_US = 20000, GROUPS = 6, PATHS = 20 };

struct client {
    struct asker asker;
    uint64_t answered;
};

static volatile sig_atomic_t stopping;

static void stop(int signal)
{
    stopping = signal;
}

static int64_t epoch_us(void)
{
    struct timeval now;
    gettimeofday(&now, NULL);
    return now.tv_sec * INT64_C(1000000) + now.tv_usec;
}

static int exchange(struct asker *asker, struct umad_sa_packet request, unsigned timeout_ms,
                    struct mad *reply)
{
    int code = asker_exchange(asker, request, timeout_ms, reply);
    free(reply->whole);
    if (code == ENODEV)
        asker->transport->ops->reopen(asker->transport, NULL);
    return code;
}

/* Performance management takes the route of an SA request, and is answered by the device. */
static bool reaches_sm(struct asker *asker)
{
    struct umad_sa_packet probe = sa_packet(UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO);
    probe.mad_hdr.mgmt_class = UMAD_CLASS_PERF_MGMT;
    probe.mad_hdr.class_version = 1;
    struct mad reply;
    if (!exchange(asker, probe, PROBE_MS, &reply))
        return true;
    if (!asker_read_port(asker))
        usleep(PAUSE_US);
    return false;
}

/* Reading the port is slow, so a new master is noticed only when a request fails. */
static bool asked_the_master(struct asker *asker)
{
    uint16_t asked = asker->sm_lid;
    return asker_read_port(asker) && asker->sm_lid == asked;
}

/* True if it was granted. */
static bool ask(struct client *client, const char *kind, struct umad_sa_packet request)
{
    struct asker *asker = &client->asker;
    int64_t began = epoch_us();
    for (unsigned try = 0; try < TRIES; try++) {
        if (stopping || !reaches_sm(asker))
            return false;
        struct mad reply;
        int64_t sent = epoch_us();
        bool is_answered = !exchange(asker, request, TRY_MS, &reply);
        client->answered += is_answered;
        if (is_answered && !reply.header.status)
            return true;
        if (!asked_the_master(asker) || !reaches_sm(asker))
            return false;
        if (is_answered) {
            printf("refused %" PRId64 " %s 0x%04x\n", began, kind, be16toh(reply.header.status));
            return false;
        }
        printf("lost %" PRId64 " %s\n", sent, kind);
    }
    printf("unanswered %" PRId64 " %s\n", began, kind);
    return false;
}

/* A table of paths may be empty, so any LID makes a valid request. */
static void ask_for_paths(struct client *client, uint8_t method, unsigned lid)
{
    struct umad_sa_packet request =
        sa_request(method, UMAD_SA_ATTR_PATH_REC, PATH_BY_SGID | PATH_BY_DLID | PATH_BY_COUNT);
    memcpy(request.data + PATH_SGID, client->asker.gid, GID_SIZE);
    store16(request.data + PATH_DLID, lid);
    request.data[PATH_REVERSIBLE_AND_COUNT] = 1;
    ask(client, "path", request);
}

static void ask_a_round(struct client *client, uint64_t *seed, unsigned top_lid)
{
    static const uint16_t tables[] = {UMAD_SA_ATTR_NODE_REC, UMAD_SA_ATTR_LINK_REC,
                                      UMAD_SA_ATTR_PORT_INFO_REC, UMAD_SA_ATTR_MCMEMBER_REC,
                                      UMAD_SA_ATTR_LINEAR_FT_REC};
    struct asker *asker = &client->asker;
    unsigned group = 1 + random_below(seed, GROUPS);
    bool joined = ask(client, "join", membership_request(asker, UMAD_METHOD_SET, group));
    ask_for_paths(client, UMAD_METHOD_GET, asker->sm_lid);
    for (unsigned i = 0; i < PATHS; i++)
        ask_for_paths(client, UMAD_SA_METHOD_GET_TABLE, 1 + random_below(seed, top_lid));
    ask(client, "table",
        sa_request(UMAD_SA_METHOD_GET_TABLE, tables[random_below(seed, ARRAY_SIZE(tables))], 0));
    /* A port that went down meanwhile has lost its membership, so it joins again first. */
    if (joined && ask(client, "join", membership_request(asker, UMAD_METHOD_SET, group)))
        ask(client, "leave", membership_request(asker, UMAD_SA_METHOD_DELETE, group));
}

int main(int argc, char **argv)
{
    struct error error = {.text = "usage: soak_client SEED TOP_LID"};
    struct client client = {.asker.transport = argc == 3 ? umad_transport_open(0, &error) : NULL};
    struct transport *transport = client.asker.transport;
    if (!transport) {
        fprintf(stderr, "%s\n", error.text);
        return 2;
    }
    signal(SIGTERM, stop);
    setlinebuf(stdout);
    uint64_t seed = strtoull(argv[1], NULL, 10);
    for (asker_read_port(&client.asker); !stopping; usleep(PAUSE_US))
        ask_a_round(&client, &seed, strtoul(argv[2], NULL, 10));
    printf("answered=%" PRIu64 "\n", client.answered);
    transport->ops->close(transport);
    return 0;
}
