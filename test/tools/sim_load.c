/*
 * sim_load FABRIC: reads every port and fills every switch's table with all 49,151 LIDs, calling
 * the emulator directly. Prints the CPU time of an SMP with its reply, and the memory in use.
 */
#include <malloc.h>
#include <time.h>

#include "core/wire/field.h"
#include "vendor/sim/sim.h"

struct load {
    struct sim *sim;
    struct sim_port *origin;
    struct sim_listener listener;
    uint64_t sent, answered;
};

struct target {
    uint32_t node;
    struct directed_path path;
};

static bool count_reply(struct sim_listener *listener, const struct sim_packet *packet)
{
    const struct umad_hdr *header = (const struct umad_hdr *)packet->message;
    SIM_OWNER(listener, struct load, listener)->answered +=
        be16toh(header->status) == UMAD_SMP_DIRECTION;
    return true;
}

static void send_smp(struct load *load, const struct target *target, uint8_t method,
                     uint16_t attribute, uint32_t modifier, const uint8_t *data)
{
    struct umad_smp smp = {.base_version = 1,
                           .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                           .class_version = 1,
                           .method = method,
                           .hop_cnt = target->path.hops,
                           .attr_id = htobe16(attribute),
                           .attr_mod = htobe32(modifier),
                           .dr_slid = PERMISSIVE_LID,
                           .dr_dlid = PERMISSIVE_LID};
    memcpy(smp.initial_path, target->path.ports, sizeof smp.initial_path);
    memcpy(smp.data, data, sizeof smp.data);
    load->sent++;
    sim_send(load->sim, load->origin,
             &(struct sim_packet){{.lid = PERMISSIVE_LID}, 0, (uint8_t *)&smp, sizeof smp});
}

/* The origin, and then every switch by a shortest path. */
static struct target *find_switches(const struct fabric *fabric, size_t *count)
{
    struct target *targets = NEW_ARRAY(struct target, fabric->nodes.count);
    bool *found = NEW_ARRAY(bool, fabric->nodes.count);
    targets[0].node = fabric->origin;
    found[fabric->origin] = true;
    *count = 1;
    for (size_t i = 0; i < *count; i++) {
        const struct fabric_node *node = &fabric->nodes.items[targets[i].node];
        for (unsigned number = 1; number <= node->port_count; number++) {
            uint32_t peer = node->ports[number].peer;
            if (peer == FABRIC_NO_NODE || found[peer] || targets[i].path.hops == MAX_HOPS ||
                fabric->nodes.items[peer].type != NODE_SWITCH)
                continue;
            found[peer] = true;
            struct target *next = &targets[(*count)++];
            *next = (struct target){peer, targets[i].path};
            next->path.ports[++next->path.hops] = number;
        }
    }
    free(found);
    return targets;
}

static void report_time(const char *key, const struct load *load)
{
    static clock_t before;
    static uint64_t sent_before;
    clock_t now = clock();
    if (load->sent > sent_before)
        printf("%s=%.0f\n", key,
               (double)(now - before) / CLOCKS_PER_SEC * SECOND /
                   (double)(load->sent - sent_before));
    before = now;
    sent_before = load->sent;
}

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

int main(int argc, char **argv)
{
    struct error error = {"usage: sim_load FABRIC"};
    struct fabric *fabric = argc == 2 ? fabric_load(argv[1], NULL, &error) : NULL;
    if (!fabric) {
        fprintf(stderr, "%s\n", error.text);
        return 2;
    }
    size_t count;
    struct target *targets = find_switches(fabric, &count);
    size_t heap_before = heap_in_use();
    struct load load = {.sim = sim_new(fabric, NULL), .listener.receive = count_reply};
    load.origin = sim_find_endport(load.sim, NULL, NULL);
    sim_listen(load.sim, load.origin, &load.listener);

    uint8_t data[ATTRIBUTE_SIZE] = {0};
    report_time("", &load);
    for (size_t i = 1; i < count; i++)
        for (unsigned port = 0; port <= sim_node(load.sim, targets[i].node)->port_count; port++)
            send_smp(&load, &targets[i], UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, port, data);
    report_time("port_get_ns", &load);
    field_set(data, IB_SW_LINEAR_FDB_TOP_F, MAX_UNICAST_LID);
    for (size_t i = 1; i < count; i++)
        send_smp(&load, &targets[i], UMAD_METHOD_SET, UMAD_SM_ATTR_SWITCH_INFO, 0, data);
    memset(data, 1, sizeof data);
    for (unsigned block = 0; block < FIRST_MLID / LFT_BLOCK_SIZE; block++)
        for (size_t i = 1; i < count; i++)
            send_smp(&load, &targets[i], UMAD_METHOD_SET, UMAD_SM_ATTR_LINEAR_FT, block, data);
    report_time("table_set_ns", &load);
    printf("tables_mb=%zu\nemulator_mb=%zu\n", (count - 1) * FIRST_MLID >> 20,
           (heap_in_use() - heap_before) >> 20);

    sim_free(load.sim);
    fabric_free(fabric);
    free(targets);
    return load.answered != load.sent;
}
