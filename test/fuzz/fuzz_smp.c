/*
 * An SM survives any bytes in the SMPs that it receives, and stops when told to. Each four bytes
 * of input spoil one byte of one reply during the first sweeps. The whole input is then sent to
 * the SM as traps and SMInfo requests.
 */
#include <assert.h>
#include <sys/param.h>

#include "core/base/rcu.h"
#include "core/policy/policy.h"
#include "core/wire/field.h"
#include "test/support/fuzz.h"
#include "test/support/testbed.h"

enum { MOST_SPOILED = 8, SPOILED_REPLIES = 160, MOST_SENT = 4 };

unsigned fuzz_brief_runs = 20;

struct spoiler {
    struct transport transport, *real;
    struct transport_ops ops;
    const uint8_t *data;
    size_t size;
    unsigned replies;
};

static struct transport *real_of(struct transport *transport)
{
    return ((struct spoiler *)transport)->real;
}

static int pass_send(struct transport *transport, const struct mad_address *to, const void *message,
                     size_t length, unsigned timeout_ms, unsigned retries)
{
    struct transport *real = real_of(transport);
    return real->ops->send(real, to, message, length, timeout_ms, retries);
}

static int pass_claim(struct transport *transport, struct error *error)
{
    return real_of(transport)->ops->claim(real_of(transport), error);
}

static int spoil(struct transport *transport, struct mad *mad, unsigned timeout_ms)
{
    struct spoiler *spoiler = (struct spoiler *)transport;
    int code = spoiler->real->ops->receive(spoiler->real, mad, timeout_ms);
    if (code || mad->status)
        return code;
    for (size_t at = 0; at + 4 <= MIN(spoiler->size, 4 * MOST_SPOILED); at += 4) {
        const uint8_t *edit = spoiler->data + at;
        if (edit[0] % SPOILED_REPLIES != spoiler->replies)
            continue;
        uint8_t *part = edit[1] < 0xf0 ? mad->smp.data : mad->bytes;
        part[edit[2] % ATTRIBUTE_SIZE] = edit[3];
    }
    spoiler->replies++;
    return 0;
}

static void send_requests(struct testbed *bed, const uint8_t *data, size_t size)
{
    struct sim_port *from = sim_find_endport(bed->sim, "node00003 HCA-1", NULL);
    for (size_t at = 0; at + ATTRIBUTE_SIZE <= MIN(size, MOST_SENT * ATTRIBUTE_SIZE);
         at += ATTRIBUTE_SIZE) {
        static const uint16_t traps[] = {128, 129, 144, 145, 256, 259, 64, 0};
        const uint8_t *bytes = data + at;
        bool is_trap = bytes[63] & 1;
        struct umad_smp smp = {
            .base_version = UMAD_BASE_VERSION,
            .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
            .class_version = 1,
            .method = is_trap ? UMAD_METHOD_TRAP : UMAD_METHOD_GET + (bytes[63] >> 1 & 1),
            .attr_id = htobe16(is_trap ? UMAD_ATTR_NOTICE : UMAD_SM_ATTR_SM_INFO),
            .attr_mod = htobe32(bytes[62] % 8)};
        memcpy(smp.data, bytes, ATTRIBUTE_SIZE);
        if (is_trap)
            store16(smp.data + 4, traps[bytes[62] % ARRAY_SIZE(traps)]);
        else if (bytes[61] & 1)
            store64(smp.data + 8, 1); /* the SM_Key */
        struct mad_address to = {.lid = sim_port_status(bed->sim, from).sm_lid};
        sim_send(bed->sim, from, &(struct sim_packet){to, 0, (uint8_t *)&smp, sizeof smp});
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rcu_table_most_buckets = 4;
    struct testbed *bed = testbed_new("torus:3,1,1,2", NULL);
    struct spoiler spoiler = {.real = simulation_transport(bed->simulation, NULL, NULL),
                              .ops = {.send = pass_send, .receive = spoil, .claim = pass_claim},
                              .data = data,
                              .size = size};
    spoiler.transport = *spoiler.real;
    spoiler.transport.ops = &spoiler.ops;
    const struct policy *policy = policy_from_flags((const char *[]){"--threads", "1", NULL}, NULL);
    struct sm *sm = sm_start(&spoiler.transport, policy, NULL);
    assert(sm);
    testbed_pass(TESTBED_STEP);
    send_requests(bed, data, size);
    testbed_quiesce();
    clock_warp(SECOND);
    testbed_quiesce();

    sm_stop(sm);
    spoiler.real->ops->close(spoiler.real);
    shared_unref(policy);
    /* An SM that is lied to cannot be blamed for what it writes. */
    sim_clear_findings(bed->sim);
    testbed_free(bed);
    return 0;
}
