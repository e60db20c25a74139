/*
 * Judges the rings of jobs. It shares nothing with Weft's map or router.
 *
 *     ring_check TOPOLOGY JOBS TABLES   prints the mean share of line rate, over all hosts and
 * rails ring_check TOPOLOGY JOBS          prints an integer program whose optimum no routing can
 * beat
 *
 * TOPOLOGY is from ibnetdiscover, JOBS has lines of NAME HOST,HOST..., and TABLES is what
 * wire_check --save wrote. A flow gets 1/n, where n is the most flows on a link of its route, and a
 * ring runs at its slowest flow.
 */
#include <err.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/disjoint.h"
#include "core/base/guid_table.h"
#include "core/base/shared.h"
#include "core/base/text.h"
#include "core/fabric/fabric.h"

enum { UNUSABLE = 2, MOST_HOPS = 64 };

struct flow {
    uint32_t from, to, ring; /* the ends are adapters */
};

static const struct fabric_node *nodes;
static uint32_t node_count;
static VECTOR(struct flow) flows;
static VECTOR(uint32_t) ring_sizes;
static uint8_t **tables;

static FILE *open_file(const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        err(UNUSABLE, "%s", path);
    return file;
}

static const struct fabric_port *port_of(uint32_t adapter)
{
    return &nodes[adapter].ports[fabric_first_endport(&nodes[adapter])];
}

static void add_ring(const struct guid_table *adapters, char *hosts, const char *rail)
{
    size_t first = flows.count;
    for (const char *host; (host = strsep(&hosts, ","));) {
        char description[2 * DESCRIPTION_SIZE];
        uint64_t adapter;
        snprintf(description, sizeof description, "%s%s", host, rail);
        if (!guid_table_find(adapters, text_hash(description), &adapter))
            errx(UNUSABLE, "there is no adapter \"%s\"", description);
        VECTOR_PUSH(&flows, (struct flow){.from = adapter, .ring = ring_sizes.count});
    }
    for (size_t i = first; i < flows.count; i++)
        flows.items[i].to = flows.items[i + 1 < flows.count ? i + 1 : first].from;
    VECTOR_PUSH(&ring_sizes, flows.count - first);
}

/* A job's rails are those of its first host. */
static void read_jobs(FILE *in)
{
    struct guid_table *adapters = NULL;
    for (uint32_t node = 0; node < node_count; node++)
        guid_table_put(&adapters, text_hash(nodes[node].description), node);
    for (char *hosts; fscanf(in, "%*s %ms", &hosts) == 1; free(hosts)) {
        size_t length = strcspn(hosts, ",");
        for (const struct fabric_node *node = nodes; node < nodes + node_count; node++)
            if (!strncmp(node->description, hosts, length) && node->description[length] == ' ') {
                char *copy = xstrdup(hosts);
                add_ring(adapters, copy, node->description + length);
                free(copy);
            }
    }
    shared_unref(adapters);
}

static void read_tables(FILE *in)
{
    unsigned size;
    if (fread(&size, sizeof size, 1, in) != 1 || size > UINT16_MAX)
        errx(UNUSABLE, "the tables were not written by wire_check --save");
    tables = NEW_ARRAY(uint8_t *, node_count);
    for (uint64_t guid; fread(&guid, sizeof guid, 1, in);) {
        uint32_t node = 0;
        while (node < node_count && nodes[node].guid != guid)
            node++;
        if (node == node_count || !fread(tables[node] = xcalloc(UINT16_MAX, 1), size, 1, in))
            errx(UNUSABLE, "the tables are of another fabric");
    }
}

/* Adds `more` to the count of each port on the route, and returns the highest count. */
static unsigned follow(const struct flow *flow, uint16_t (*counts)[MAX_PORTS + 1], unsigned more)
{
    unsigned most = 0;
    for (uint32_t at = port_of(flow->from)->peer, hops = 0; at != flow->to; hops++) {
        unsigned port =
            at == FABRIC_NO_NODE || !tables[at] ? 0 : tables[at][port_of(flow->to)->lid];
        if (!port || port > nodes[at].port_count || hops == MOST_HOPS)
            errx(1, "%s does not reach %s", nodes[flow->from].description,
                 nodes[flow->to].description);
        counts[at][port] += more;
        most = MAX(most, counts[at][port]);
        at = nodes[at].ports[port].peer;
    }
    return most;
}

static void print_share(void)
{
    uint16_t(*counts)[MAX_PORTS + 1] = xcalloc(node_count, sizeof *counts);
    unsigned *worst = NEW_ARRAY(unsigned, ring_sizes.count);
    double sum = 0;
    VECTOR_FOR_EACH(flow, &flows)
        follow(flow, counts, 1);
    VECTOR_FOR_EACH(flow, &flows)
        worst[flow->ring] = MAX(worst[flow->ring], follow(flow, counts, 0));
    VECTOR_FOR_EACH(flow, &flows)
        sum += 1.0 / worst[flow->ring];
    printf("%.3f\n", sum / (double)flows.count);
    free(counts);
    free(worst);
}

/*
 * Ring r runs at p<r>, which is 1 if f<r> is set, 1/2 if h<r> is, and otherwise at most 1/3. The
 * paces of the flows that leave or enter a part of the fabric add up to no more than its links. If
 * there are more flows than links, one link is shared and so carries none at full pace.
 */
static void print_cut(uint32_t *leaders, uint32_t part, unsigned links, bool is_inward)
{
    unsigned *counts = NEW_ARRAY(unsigned, ring_sizes.count), total = 0;
    VECTOR_FOR_EACH(flow, &flows) {
        uint32_t from = leaders[port_of(flow->from)->peer], to = leaders[port_of(flow->to)->peer];
        bool crosses = from != to && (is_inward ? to : from) == part;
        counts[flow->ring] += crosses;
        total += crosses;
    }
    for (const char *variable = "pf"; total > links && *variable; variable++) {
        for (size_t ring = 0; ring < ring_sizes.count; ring++)
            if (counts[ring])
                printf(" + %u %c%zu", counts[ring], *variable, ring);
        printf(" <= %u\n", links - (*variable == 'f'));
    }
    free(counts);
}

static void print_cuts(uint32_t *leaders)
{
    unsigned *links = NEW_ARRAY(unsigned, node_count);
    for (uint32_t node = 0; node < node_count; node++)
        leaders[node] = disjoint_leader(leaders, node);
    for (uint32_t node = 0; node < node_count; node++)
        for (unsigned port = 1; nodes[node].type == NODE_SWITCH && port <= nodes[node].port_count;
             port++) {
            uint32_t peer = nodes[node].ports[port].peer;
            links[leaders[node]] += peer != FABRIC_NO_NODE && nodes[peer].type == NODE_SWITCH &&
                                    leaders[peer] != leaders[node];
        }
    for (uint32_t part = 0; part < node_count; part++)
        for (int is_inward = 0; links[part] && is_inward <= 1; is_inward++)
            print_cut(leaders, part, links[part], is_inward);
    free(links);
}

/* The parts are the switches, and then the pods: the leaves, joined by the switches next to them.
 */
static void print_program(void)
{
    puts("Minimize");
    for (size_t ring = 0; ring < ring_sizes.count; ring++)
        printf(" - %.9f p%zu\n", (double)ring_sizes.items[ring] / (double)flows.count, ring);
    puts("Subject To");
    for (size_t ring = 0; ring < ring_sizes.count; ring++)
        printf(" f%1$zu + h%1$zu <= 1\n 6 p%1$zu - 4 f%1$zu - h%1$zu <= 2\n 2 p%1$zu - 2 f%1$zu - "
               "h%1$zu >= 0\n",
               ring);
    uint32_t *leaders = NEW_ARRAY(uint32_t, node_count);
    for (uint32_t node = 0; node < node_count; node++)
        leaders[node] = node;
    print_cuts(leaders);
    VECTOR_FOR_EACH(flow, &flows) {
        uint32_t leaf = port_of(flow->from)->peer;
        for (unsigned port = 1; port <= nodes[leaf].port_count; port++) {
            uint32_t peer = nodes[leaf].ports[port].peer;
            if (peer != FABRIC_NO_NODE && nodes[peer].type == NODE_SWITCH)
                leaders[disjoint_leader(leaders, peer)] = disjoint_leader(leaders, leaf);
        }
    }
    print_cuts(leaders);
    puts("Binaries");
    for (size_t ring = 0; ring < ring_sizes.count; ring++)
        printf(" f%1$zu h%1$zu\n", ring);
    puts("End");
    free(leaders);
}

int main(int argc, char **argv)
{
    struct error error = {"usage: ring_check TOPOLOGY JOBS [TABLES]"};
    static struct fabric *fabric;
    if (argc < 3 || argc > 4 || !(fabric = fabric_load(argv[1], NULL, &error)))
        errx(UNUSABLE, "%s", error.text);
    nodes = fabric->nodes.items;
    node_count = fabric->nodes.count;
    read_jobs(open_file(argv[2]));
    if (!flows.count)
        errx(UNUSABLE, "%s has no jobs", argv[2]);
    if (argc == 4) {
        read_tables(open_file(argv[3]));
        print_share();
    } else {
        print_program();
    }
    return 0;
}
