/*
 * Judges a running fabric from what other people's tools read off it. It shares nothing with Weft's
 * map, router or verifier.
 *
 *     dump_fts -n | wire_check [--allow-loops] [--save FILE] [--compare FILE] TOPOLOGY LINKS
 *
 * TOPOLOGY is from ibnetdiscover and LINKS from iblinkinfo -l. It prints KEY=VALUE lines:
 *
 *     switches, hosts, links   aggregation nodes are not hosts
 *     inactive_ports           cabled ports that are not Active
 *     bad_lids                 endports with no LID, or with one that another has
 *     unreachable              pairs of a switch and a LID that its tables do not deliver
 *     credit_loop              on one VL: none, hosts, or switches if it takes traffic to or from a
 *                              switch's own port to close the cycle
 *     worst_load               the most host-to-host routes on one direction of a switch link
 *     bandwidth                the mean share of a link that a flow gets in a random permutation
 *     bandwidth_gbps           the same in Gb/s, with the rate of each link counted
 *     entries_moved            table entries that differ from those that --save wrote
 *
 * The status is 1 if a port is inactive, a LID bad or unreachable, or there is a credit loop.
 */
#include <err.h>
#include <getopt.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/guid_table.h"
#include "core/base/random.h"
#include "core/fabric/fabric.h"

enum { PERMUTATIONS = 200, UNUSABLE = 2 };
#define NONE UINT32_MAX

enum traffic { OF_HOSTS = 1, OF_SWITCHES = 2 };

/* One direction of a cable, or the way into a switch's own port. */
struct channel {
    uint32_t to; /* a switch, or NONE */
    float gbps;
    uint64_t load;
    uint32_t flows;
    uint8_t *waits_for; /* by port of `to`: the kinds of traffic that turn that way */
    enum { UNSEEN, ON_STACK, DONE } mark;
};

struct hub {
    const struct fabric_node *node;
    uint32_t first_channel; /* that of port 0 */
    uint8_t *table;
    uint32_t hosts, adapters;
};

struct endport {
    uint32_t hub; /* NONE if it is cabled to another adapter */
    uint8_t port;
    const struct fabric_port *source;
    bool is_host;
};

static struct fabric *fabric;
static VECTOR(struct hub) hubs;
static VECTOR(struct channel) channels;
static VECTOR(struct endport) endports;
static VECTOR(struct endport) hosts;
static uint32_t *hub_of_node;
static struct guid_table *hub_of_guid;
static unsigned lid_limit = 1;
static long cabled_ports;
static bool host_routes_fail;

static void add_endport(struct endport endport)
{
    lid_limit = MAX(lid_limit, endport.source->lid + (1U << endport.source->lmc));
    VECTOR_PUSH(&endports, endport);
    if (endport.hub == NONE || !endport.port)
        return;
    hubs.items[endport.hub].adapters++;
    hubs.items[endport.hub].hosts += endport.is_host;
    if (endport.is_host)
        VECTOR_PUSH(&hosts, endport);
}

static void index_fabric(void)
{
    hub_of_node = NEW_ARRAY(uint32_t, fabric->nodes.count);
    VECTOR_FOR_EACH(node, &fabric->nodes) {
        hub_of_node[node - fabric->nodes.items] = node->type == NODE_SWITCH ? hubs.count : NONE;
        if (node->type != NODE_SWITCH)
            continue;
        guid_table_put(&hub_of_guid, node->guid, hubs.count);
        VECTOR_PUSH(&hubs, (struct hub){node});
        add_endport((struct endport){hubs.count - 1, 0, node->ports, false});
    }
    VECTOR_FOR_EACH(node, &fabric->nodes) {
        uint32_t hub = hub_of_node[node - fabric->nodes.items];
        if (hub != NONE)
            hubs.items[hub].first_channel = channels.count;
        for (unsigned number = 0; number <= node->port_count; number++) {
            const struct fabric_port *port = &node->ports[number];
            uint32_t far = port->peer == FABRIC_NO_NODE ? NONE : hub_of_node[port->peer];
            cabled_ports += port->peer != FABRIC_NO_NODE;
            if (hub != NONE)
                VECTOR_PUSH(&channels,
                            (struct channel){.to = far,
                                             .gbps = link_rate_mbps(port->rate) / 1000.0,
                                             .waits_for = far == NONE
                                                              ? NULL
                                                              : NEW_ARRAY(uint8_t, MAX_PORTS + 1)});
            else if (port->peer != FABRIC_NO_NODE)
                add_endport((struct endport){far, port->peer_port, port,
                                             !strstr(node->description, "Aggregation Node")});
        }
    }
}

static FILE *open_file(const char *path, const char *mode)
{
    FILE *file = fopen(path, mode);
    if (!file)
        err(UNUSABLE, "%s", path);
    return file;
}

static long count_active_ports(const char *path)
{
    FILE *in = open_file(path, "r");
    long count = 0;
    for (char line[1024]; fgets(line, sizeof line, in);)
        count += strstr(line, " Active/") != NULL;
    fclose(in);
    return count;
}

static long count_bad_lids(void)
{
    bool *taken = NEW_ARRAY(bool, lid_limit);
    long bad = 0;
    taken[0] = true;
    VECTOR_FOR_EACH(endport, &endports) {
        size_t count = 1U << endport->source->lmc;
        bad += endport->source->lid % count || memchr(taken + endport->source->lid, true, count);
        memset(taken + endport->source->lid, true, count);
    }
    free(taken);
    return bad;
}

static void read_tables(FILE *in)
{
    VECTOR_FOR_EACH(hub, &hubs)
        hub->table = memset(xmalloc(lid_limit), NO_ROUTE, lid_limit);
    uint8_t *table = NULL;
    for (char line[1024]; fgets_unlocked(line, sizeof line, in);) {
        if (line[0] == '0' && line[1] == 'x' && table) {
            char *rest;
            unsigned long lid = strtoul(line, &rest, 16);
            if (lid < lid_limit)
                table[lid] = strtoul(rest, NULL, 10);
        } else if (strncmp(line, "Unicast lids", strlen("Unicast lids")) == 0) {
            const char *guid = strstr(line, " guid ");
            uint64_t hub;
            if (!guid ||
                !guid_table_find(hub_of_guid, strtoull(guid + strlen(" guid "), NULL, 16), &hub))
                errx(UNUSABLE, "a table of an unknown switch: %s", line);
            table = hubs.items[hub].table;
        }
    }
}

/* The switch link by which a switch forwards a LID, or NULL. */
static struct channel *output_of(uint32_t hub, unsigned lid)
{
    const struct hub *from = &hubs.items[hub];
    unsigned port = from->table[lid];
    if (port > from->node->port_count)
        return NULL;
    struct channel *channel = &channels.items[from->first_channel + port];
    return channel->to == NONE ? NULL : channel;
}

/* The routes to one LID form a tree. Each switch holds what it and those behind it send. */
struct branch {
    struct channel *output;
    uint32_t children, hosts;
    bool carries_adapters, arrives;
};

/* Notes the loads and turns of all routes to a LID, and returns how many switches fail it. */
static long trace_lid(const struct endport *target, unsigned lid, struct branch *tree,
                      uint32_t *order)
{
    for (uint32_t hub = 0; hub < hubs.count; hub++)
        tree[hub] = (struct branch){.output = output_of(hub, lid),
                                    .hosts = hubs.items[hub].hosts,
                                    .carries_adapters = hubs.items[hub].adapters > 0};
    for (uint32_t hub = 0; hub < hubs.count; hub++)
        if (tree[hub].output)
            tree[tree[hub].output->to].children++;
    uint32_t count = 0;
    for (uint32_t hub = 0; hub < hubs.count; hub++)
        if (!tree[hub].children)
            order[count++] = hub;

    /* From the tips inward. The switches of a forwarding loop are never taken. */
    for (uint32_t i = 0; i < count; i++) {
        const struct branch *branch = &tree[order[i]];
        if (!branch->output)
            continue;
        uint32_t next = branch->output->to;
        if (target->is_host && lid == target->source->lid)
            branch->output->load += branch->hosts;
        if (tree[next].output)
            branch->output->waits_for[hubs.items[next].table[lid]] |=
                target->port && branch->carries_adapters ? OF_HOSTS : OF_SWITCHES;
        tree[next].hosts += branch->hosts;
        tree[next].carries_adapters |= branch->carries_adapters;
        if (--tree[next].children == 0)
            order[count++] = next;
    }
    long failures = hubs.count;
    while (count-- > 0) {
        uint32_t hub = order[count];
        tree[hub].arrives = tree[hub].output
                                ? tree[tree[hub].output->to].arrives
                                : hub == target->hub && hubs.items[hub].table[lid] == target->port;
        failures -= tree[hub].arrives;
    }
    for (uint32_t hub = 0; failures && target->is_host && hub < hubs.count; hub++)
        host_routes_fail |= hubs.items[hub].hosts && !tree[hub].arrives;
    return failures;
}

static long trace_all_lids(void)
{
    struct branch *tree = NEW_ARRAY(struct branch, hubs.count + 1);
    uint32_t *order = NEW_ARRAY(uint32_t, hubs.count + 1);
    long failures = 0;
    VECTOR_FOR_EACH(endport, &endports)
        for (unsigned offset = 0; offset < 1U << endport->source->lmc; offset++)
            failures += trace_lid(endport, endport->source->lid + offset, tree, order);
    free(tree);
    free(order);
    return failures;
}

static bool leads_to_cycle(struct channel *channel, unsigned traffic)
{
    if (channel->to == NONE || channel->mark != UNSEEN)
        return channel->mark == ON_STACK;
    channel->mark = ON_STACK;
    const struct hub *next = &hubs.items[channel->to];
    for (unsigned port = 1; port <= next->node->port_count; port++)
        if (channel->waits_for[port] & traffic &&
            leads_to_cycle(&channels.items[next->first_channel + port], traffic))
            return true;
    channel->mark = DONE;
    return false;
}

static bool has_credit_loop(unsigned traffic)
{
    VECTOR_FOR_EACH(channel, &channels)
        channel->mark = UNSEEN;
    VECTOR_FOR_EACH(channel, &channels)
        if (leads_to_cycle(channel, traffic))
            return true;
    return false;
}

/* Every route between hosts must be known to arrive. */
static void print_bandwidth(void)
{
    uint32_t *order = NEW_ARRAY(uint32_t, hosts.count);
    uint64_t random = 1;
    double shares = 0, gbps = 0;
    for (unsigned round = 0; round < PERMUTATIONS; round++) {
        VECTOR(struct channel *) hops = {0}; /* the routes in turn, each ended by NULL */
        random_permutation(&random, order, hosts.count);
        VECTOR_FOR_EACH(channel, &channels)
            channel->flows = 0;
        for (size_t i = 0; i < hosts.count; i++) {
            unsigned lid = hosts.items[order[i]].source->lid;
            for (struct channel *hop = output_of(hosts.items[i].hub, lid); hop;
                 hop = output_of(hop->to, lid)) {
                hop->flows++;
                VECTOR_PUSH(&hops, hop);
            }
            VECTOR_PUSH(&hops, NULL);
        }
        struct channel **hop = hops.items;
        for (size_t i = 0; i < hosts.count; i++, hop++) {
            uint32_t most = 1;
            double rate = MIN(link_rate_mbps(hosts.items[i].source->rate),
                              link_rate_mbps(hosts.items[order[i]].source->rate)) /
                          1000.0;
            for (; *hop; hop++) {
                most = MAX(most, (*hop)->flows);
                rate = fmin(rate, (*hop)->gbps / (*hop)->flows);
            }
            shares += 1.0 / most;
            gbps += rate;
        }
        VECTOR_FREE(&hops);
    }
    double flows = (double)PERMUTATIONS * hosts.count;
    printf("bandwidth=%.3f\nbandwidth_gbps=%.2f\n", shares / flows, gbps / flows);
    free(order);
}

static void save_tables(const char *path)
{
    FILE *out = open_file(path, "w");
    fwrite(&lid_limit, sizeof lid_limit, 1, out);
    VECTOR_FOR_EACH(hub, &hubs) {
        fwrite(&hub->node->guid, sizeof hub->node->guid, 1, out);
        fwrite(hub->table, 1, lid_limit, out);
    }
    if (fclose(out))
        err(UNUSABLE, "%s", path);
}

/* Over the switches and LIDs that both sets of tables have. */
static long count_moved_entries(const char *path)
{
    FILE *in = open_file(path, "r");
    static uint8_t old[UINT16_MAX];
    unsigned size;
    if (fread(&size, sizeof size, 1, in) != 1 || size > sizeof old)
        errx(UNUSABLE, "%s was not written by --save", path);
    long moved = 0;
    for (uint64_t guid, hub; fread(&guid, sizeof guid, 1, in) && fread(old, size, 1, in);)
        if (guid_table_find(hub_of_guid, guid, &hub))
            for (unsigned lid = 1; lid < MIN(size, lid_limit); lid++)
                moved += old[lid] != hubs.items[hub].table[lid];
    fclose(in);
    return moved;
}

static bool judge(const char *links_path, bool allow_loops)
{
    long inactive = cabled_ports - count_active_ports(links_path);
    long bad_lids = count_bad_lids(), unreachable = trace_all_lids();
    bool has_loop = has_credit_loop(OF_HOSTS | OF_SWITCHES);
    uint64_t worst_load = 0;
    VECTOR_FOR_EACH(channel, &channels)
        worst_load = MAX(worst_load, channel->load);
    printf("switches=%zu\nhosts=%zu\nlinks=%ld\n", hubs.count, hosts.count, cabled_ports / 2);
    printf("inactive_ports=%ld\nbad_lids=%ld\nunreachable=%ld\n", inactive, bad_lids, unreachable);
    printf("credit_loop=%s\n", !has_loop                   ? "none"
                               : has_credit_loop(OF_HOSTS) ? "hosts"
                                                           : "switches");
    printf("worst_load=%llu\n", (unsigned long long)worst_load);
    if (!host_routes_fail && hosts.count > 1)
        print_bandwidth();
    return !inactive && !bad_lids && !unreachable && (allow_loops || !has_loop);
}

int main(int argc, char **argv)
{
    static const struct option flags[] = {{"allow-loops", no_argument, NULL, 'a'},
                                          {"save", required_argument, NULL, 's'},
                                          {"compare", required_argument, NULL, 'c'},
                                          {0}};
    const char *save = NULL, *compare = NULL;
    bool allow_loops = false;
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        if (flag == '?')
            return UNUSABLE;
        allow_loops |= flag == 'a';
        save = flag == 's' ? optarg : save;
        compare = flag == 'c' ? optarg : compare;
    }
    struct error error = {"expected the output files of ibnetdiscover and iblinkinfo -l"};
    if (argc - optind != 2 || !(fabric = fabric_load(argv[optind], NULL, &error)))
        errx(UNUSABLE, "%s", error.text);
    index_fabric();
    read_tables(stdin);
    bool is_sound = judge(argv[optind + 1], allow_loops);
    if (compare)
        printf("entries_moved=%ld\n", count_moved_entries(compare));
    if (save)
        save_tables(save);
    return !is_sound;
}
