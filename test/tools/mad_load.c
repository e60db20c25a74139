/*
 * mad_load smp|path COUNT WINDOW: keeps WINDOW requests outstanding until COUNT are answered, and
 * prints the rate. "smp" reads NodeInfo from the neighbour; "path" asks the SA for the path to
 * the SM. It uses only libibumad, so it runs unchanged on ibsim and on weftsim.
 */
#include <stdio.h>

#include "core/base/clock.h"
#include "core/wire/field.h"
#include "vendor/umad.h"

static void build(struct mad *mad, bool smp, const struct transport *transport)
{
    mad->header = (struct umad_hdr){.base_version = 1, .method = UMAD_METHOD_GET};
    if (smp) {
        mad->address.lid = PERMISSIVE_LID;
        mad->header.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE;
        mad->header.class_version = 1;
        mad->smp.attr_id = htobe16(UMAD_SM_ATTR_NODE_INFO);
        mad->smp.dr_slid = mad->smp.dr_dlid = PERMISSIVE_LID;
        mad->smp.hop_cnt = 1;
        mad->smp.initial_path[1] = transport->port_number ? transport->port_number : 1;
        return;
    }
    umad_port_t port = {0};
    umad_get_port(NULL, 0, &port);
    mad->address = (struct mad_address){.qp = 1, .lid = port.sm_lid};
    mad->header.mgmt_class = UMAD_CLASS_SUBN_ADM;
    mad->header.class_version = UMAD_SA_CLASS_VERSION;
    mad->header.attr_id = htobe16(UMAD_SA_ATTR_PATH_REC);
    mad->sa.comp_mask = htobe64(0x30); /* DLID and SLID */
    store16(mad->sa.data + 40, port.sm_lid);
    store16(mad->sa.data + 42, port.base_lid);
    umad_release_port(&port);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: mad_load smp|path COUNT WINDOW\n", stderr);
        return 2;
    }
    struct error error;
    struct transport *transport = umad_transport_open(0, &error);
    if (!transport) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    struct mad request = {0}, reply;
    build(&request, strcmp(argv[1], "smp") == 0, transport);
    long count = strtol(argv[2], NULL, 10), window = strtol(argv[3], NULL, 10);
    long sent = 0, answered = 0;
    int64_t start = clock_now();
    for (; answered < count; answered++) {
        for (; sent < count && sent < answered + window; sent++) {
            request.header.tid = htobe64(sent + 1);
            transport->ops->send(transport, &request.address, request.bytes, MAD_SIZE, 10000, 0);
        }
        if (transport->ops->receive(transport, &reply, 20000) || reply.status ||
            (be16toh(reply.header.status) & ~UMAD_SMP_DIRECTION))
            break;
    }
    printf("answered=%ld\nper_second=%.0f\n", answered, answered * 1e9 / (clock_now() - start));
    transport->ops->close(transport);
    return answered != count;
}
