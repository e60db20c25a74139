/*
 * await_path: prints "ready", and then, once the port has been told of another SM and that SM has
 * given it a path to the SM that it had before, the time in microseconds since the epoch.
 * With --any-sm the path may come from the same SM.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

#include "core/base/clock.h"
#include "core/wire/field.h"
#include "test/support/asker.h"

enum { TIMEOUT_MS = 20, SMP_TIMEOUT_MS = 1000 };

#define LOOK_INTERVAL (10 * MILLISECOND)

/* By SMP, since each umad_get_port makes the emulator search its nodes for this one. */
static bool has_new_sm(struct asker *asker, uint16_t old_sm)
{
    struct transport *transport = asker->transport;
    struct mad reply;
    struct umad_smp get = {.base_version = UMAD_BASE_VERSION,
                           .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                           .class_version = 1,
                           .method = UMAD_METHOD_GET,
                           .tid = htobe64(++asker->tid),
                           .attr_id = htobe16(UMAD_SM_ATTR_PORT_INFO),
                           .dr_slid = htobe16(PERMISSIVE_LID),
                           .dr_dlid = htobe16(PERMISSIVE_LID)};
    if (asker->sm_lid == old_sm &&
        !transport->ops->send(transport, &(struct mad_address){.lid = PERMISSIVE_LID}, &get,
                              sizeof get, SMP_TIMEOUT_MS, 0) &&
        !transport->ops->receive(transport, &reply, 2 * SMP_TIMEOUT_MS) && !reply.status)
        asker->sm_lid = field_get(reply.smp.data, IB_PORT_SMLID_F);
    return asker->sm_lid != old_sm;
}

static bool gets_path(struct asker *asker, uint16_t destination)
{
    struct umad_sa_packet request =
        sa_request(UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, PATH_BY_SLID | PATH_BY_DLID);
    store16(request.data + PATH_SLID, asker->lid);
    store16(request.data + PATH_DLID, destination);
    struct mad reply;
    bool has_path = !asker_exchange(asker, request, TIMEOUT_MS, &reply) && !reply.header.status;
    free(reply.whole);
    return has_path;
}

int main(int argc, char **argv)
{
    struct error error;
    struct asker asker = {.transport = umad_transport_open(0, &error)};
    if (!asker.transport)
        errx(1, "%s", error.text);
    if (!asker_read_port(&asker))
        errx(1, "the port is not Active");
    uint16_t old_sm = asker.sm_lid;
    puts("ready");
    fflush(stdout);
    bool awaits_new_sm = argc < 2 || strcmp(argv[1], "--any-sm") != 0;
    while ((awaits_new_sm && !has_new_sm(&asker, old_sm)) || !gets_path(&asker, old_sm))
        clock_nap(LOOK_INTERVAL);
    struct timeval now;
    gettimeofday(&now, NULL);
    printf("%ld%06ld\n", now.tv_sec, now.tv_usec);
    return 0;
}
