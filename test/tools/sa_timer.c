/*
 * Times SA requests, one at a time, with the default SA key.
 *
 *   sa_timer records SWITCH_LID FAR_LID
 *       For each record, by look-up and by table, prints its name, a tab and its least time in ms.
 *   sa_timer tables SECONDS
 *       Asks for every NodeRecord over and over, and prints KEY=VALUE lines.
 *   sa_timer path-tables SECONDS
 *       The same for the paths from its own port to every other.
 *   sa_timer slow-paths SECONDS
 *       The same for those of them that have fallen to 10 Gb/s, as a check of health might ask.
 */
#include <stdio.h>
#include <sys/param.h>

#include "core/base/clock.h"
#include "test/support/asker.h"

enum { PATIENCE_MS = 60000, MOST_REPEATS = 200, DEFAULT_SA_KEY = 1 };
enum { MULTIPATH_COUNT = 5, MULTIPATH_SOURCES = 15, MULTIPATH_TARGETS = 16, MULTIPATH_GIDS = 24 };

#define TIME_PER_RECORD (50 * MILLISECOND)

/* A look-up selects the first LID of the record, and zeroes in the other fields of its mask. */
static const struct record {
    const char *name;
    uint16_t attribute;
    uint64_t mask;
} records[] = {
    {"Node", UMAD_SA_ATTR_NODE_REC, 0x1},
    {"PortInfo", UMAD_SA_ATTR_PORT_INFO_REC, 0x3},
    {"SwitchInfo", UMAD_SA_ATTR_SWITCH_INFO_REC, 0x1},
    {"Link", UMAD_SA_ATTR_LINK_REC, 0x1},
    {"LFT", UMAD_SA_ATTR_LINEAR_FT_REC, 0x3},
    {"MFT", UMAD_SA_ATTR_MCAST_FT_REC, 0x1},
    {"SMInfo", UMAD_SA_ATTR_SM_INFO_REC, 0x1},
    {"P_KeyTable", UMAD_SA_ATTR_PKEY_TABLE_REC, 0x7},
    {"SL2VL", UMAD_SA_ATTR_SLVL_REC, 0x3},
    {"VLArb", UMAD_SA_ATTR_VL_ARB_REC, 0x1},
    {"GUIDInfo", UMAD_SA_ATTR_GUID_INFO_REC, 0x3},
};

static int64_t time_once(struct asker *asker, struct umad_sa_packet request, struct mad *reply)
{
    store64(request.sm_key, DEFAULT_SA_KEY);
    int64_t start = clock_now();
    int code = asker_exchange(asker, request, PATIENCE_MS, reply);
    int64_t time = clock_now() - start;
    free(reply->whole);
    if (code || reply->header.status) {
        fprintf(stderr, "sa_timer: attribute 0x%04x: %s, status 0x%04x\n",
                be16toh(request.mad_hdr.attr_id), strerror(code), be16toh(reply->header.status));
        exit(1);
    }
    return time;
}

/* Returns the last reply, without any long message. */
static struct mad report(struct asker *asker, const char *name, const char *way,
                         struct umad_sa_packet request)
{
    struct mad reply = {0};
    int64_t least = NEVER, end = clock_now() + TIME_PER_RECORD;
    for (unsigned i = 0; i < 2 || (i < MOST_REPEATS && clock_now() < end); i++) {
        int64_t time = time_once(asker, request, &reply);
        least = MIN(least, time);
    }
    printf("SA %s %s%s\t%.3f\n", name, way, reply.length == SA_HEADER_SIZE ? " (empty)" : "",
           clock_ms(least));
    return reply;
}

static struct umad_sa_packet table_of(uint16_t attribute, uint64_t mask)
{
    return sa_request(UMAD_SA_METHOD_GET_TABLE, attribute, mask);
}

static struct umad_sa_packet own_paths(const struct asker *asker)
{
    struct umad_sa_packet request = table_of(UMAD_SA_ATTR_PATH_REC, PATH_BY_SLID | PATH_BY_COUNT);
    store16(request.data + PATH_SLID, asker->lid);
    request.data[PATH_REVERSIBLE_AND_COUNT] = 1;
    return request;
}

static struct umad_sa_packet own_slow_paths(const struct asker *asker)
{
    enum { RATE_10_GBPS = 3 };
    struct umad_sa_packet request = own_paths(asker);
    request.comp_mask |= htobe64(PATH_BY_RATE_SELECTOR | PATH_BY_RATE);
    request.data[PATH_RATE] = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, RATE_10_GBPS);
    return request;
}

static void time_paths(struct asker *asker, unsigned far_lid)
{
    struct umad_sa_packet request = own_paths(asker);
    store16(request.data + PATH_DLID, far_lid);
    report(asker, "Path", "table from one port", request);
    request.comp_mask |= htobe64(PATH_BY_DLID);
    struct mad path = report(asker, "Path", "look-up by LID", request);
    memcpy(request.data, path.sa.data, PATH_DLID);
    request.comp_mask = htobe64(PATH_BY_SGID | PATH_BY_DGID | PATH_BY_COUNT);
    report(asker, "Path", "look-up by GID", request);

    request = sa_request(UMAD_SA_METHOD_GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC,
                         BIT(6) | BIT(19) | BIT(20));
    request.data[MULTIPATH_COUNT] = 1;
    request.data[MULTIPATH_SOURCES] = request.data[MULTIPATH_TARGETS] = 1;
    memcpy(request.data + MULTIPATH_GIDS, path.sa.data + PATH_DGID, 2 * GID_SIZE);
    report(asker, "MultiPath", "look-up", request);
}

/* The port must have registered a service and a subscription, as sa_client does. */
static void time_registries(struct asker *asker)
{
    struct umad_sa_packet request = membership_request(asker, UMAD_METHOD_SET, 1);
    report(asker, "MCMember", "join", request);
    request.mad_hdr.method = UMAD_SA_METHOD_GET_TABLE;
    request.comp_mask = htobe64(0x3);
    report(asker, "MCMember", "look-up", request);
    report(asker, "MCMember", "table", table_of(UMAD_SA_ATTR_MCMEMBER_REC, 0));

    request = table_of(UMAD_SA_ATTR_SERVICE_REC, BIT(1));
    memcpy(request.data + SERVICE_GID, asker->gid, GID_SIZE);
    report(asker, "Service", "look-up", request);
    report(asker, "Service", "table", table_of(UMAD_SA_ATTR_SERVICE_REC, 0));

    request = table_of(UMAD_SA_ATTR_INFORM_INFO_REC, BIT(0));
    memcpy(request.data, asker->gid, GID_SIZE);
    report(asker, "InformInfo", "look-up", request);
    report(asker, "InformInfo", "table", table_of(UMAD_SA_ATTR_INFORM_INFO_REC, 0));
}

static void time_records(struct asker *asker, unsigned switch_lid, unsigned far_lid)
{
    report(asker, "ClassPortInfo", "Get", sa_packet(UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO));
    for (const struct record *record = records; record < records + ARRAY_SIZE(records); record++) {
        struct umad_sa_packet request = table_of(record->attribute, record->mask);
        store16(request.data,
                record->attribute == UMAD_SA_ATTR_SM_INFO_REC ? asker->sm_lid : switch_lid);
        report(asker, record->name, "look-up", request);
        report(asker, record->name, "table", table_of(record->attribute, 0));
    }
    time_paths(asker, far_lid);
    time_registries(asker);
}

static void repeat_table(struct asker *asker, struct umad_sa_packet request, double seconds)
{
    struct mad reply = {0};
    int64_t total = 0, worst = 0;
    unsigned count = 0;
    for (; total < seconds * SECOND; count++) {
        int64_t time = time_once(asker, request, &reply);
        total += time;
        worst = MAX(worst, time);
    }
    printf("per_second=%.1f\nmean_wait_ms=%.3f\nworst_wait_ms=%.2f\n",
           (double)count * SECOND / total, clock_ms(total) / count, clock_ms(worst));
    printf("records=%zu\n",
           (size_t)(reply.length - SA_HEADER_SIZE) / MAX(be16toh(reply.sa.attr_offset) * 8, 1));
}

int main(int argc, char **argv)
{
    bool is_records = argc == 4 && !strcmp(argv[1], "records");
    bool is_paths = argc == 3 && !strcmp(argv[1], "path-tables");
    bool is_slow = argc == 3 && !strcmp(argv[1], "slow-paths");
    bool is_tables = is_paths || is_slow || (argc == 3 && !strcmp(argv[1], "tables"));
    struct error error = {.text = "usage: sa_timer records SWITCH_LID FAR_LID | "
                                  "tables|path-tables|slow-paths SECONDS"};
    struct asker asker = {.transport =
                              is_records || is_tables ? umad_transport_open(0, &error) : NULL};
    if (!asker.transport || !asker_read_port(&asker)) {
        fprintf(stderr, "%s\n", asker.transport ? "the port is not Active" : error.text);
        return 2;
    }
    if (is_records)
        time_records(&asker, atoi(argv[2]), atoi(argv[3]));
    else
        repeat_table(&asker,
                     is_paths  ? own_paths(&asker)
                     : is_slow ? own_slow_paths(&asker)
                               : table_of(UMAD_SA_ATTR_NODE_REC, 0),
                     atof(argv[2]));
    asker.transport->ops->close(asker.transport);
    return 0;
}
