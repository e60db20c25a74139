/*
 * A host goes under the switch of its first adapter: the one on the chosen rail, or else the first
 * by name.
 *
 * An adapter whose cable is down is not in the map. Its host is known by its other adapters, which
 * share switches with hosts that have the first one, so it goes where those hosts went.
 */
#include "core/control/commands/slurm/hosts.h"

#include <string.h>

#include "core/control/lookup.h"

struct adapter {
    struct host host; /* its home is this adapter's switch */
    const struct host_adapter *named;
    bool is_on_chosen_rail;
};

/* The adapters of one host, the first one first. */
struct owner {
    const struct adapter *adapters;
    size_t count;
};

/* Of the hosts that a switch serves: how many there are, and where those placed so far went. */
struct neighbours {
    unsigned count;
    VECTOR(uint32_t) homes;
};

static int compare_rails(const struct adapter *a, const struct adapter *b)
{
    if (a->is_on_chosen_rail != b->is_on_chosen_rail)
        return a->is_on_chosen_rail ? -1 : 1;
    return host_rail_compare(a->named, b->named);
}

static int compare_adapters(const void *left, const void *right)
{
    const struct adapter *a = left, *b = right;
    int order = compare_rails(a, b);
    return order ? order : COMPARE(a->host.home, b->host.home);
}

static int compare_owners(const void *left, const void *right)
{
    return compare_rails(((const struct owner *)left)->adapters,
                         ((const struct owner *)right)->adapters);
}

static int compare_hosts(const void *left, const void *right)
{
    const struct host *a = left, *b = right;
    return a->home != b->home ? COMPARE(a->home, b->home) : host_name_compare(a->name, b->name);
}

/* Fills `adapters` with those of a host's that the graph has. */
static struct owner find_owner(const struct graph *graph, struct host_adapters host,
                               const char *rail, struct adapter *adapters)
{
    size_t count = 0;
    for (const struct host_adapter *named = host.items; named < host.items + host.count; named++) {
        const struct endport *endport = graph_owner(graph, map_port(graph->map, named->port)->lid);
        if (!endport || endport->home == NO_INDEX)
            continue;
        adapters[count] = (struct adapter){
            .host.home = endport->home,
            .named = named,
            .is_on_chosen_rail = rail && mentions_name(named->rail.text, rail),
        };
        memcpy(adapters[count++].host.name, named->host.text, sizeof named->host.text);
    }
    qsort(adapters, count, sizeof *adapters, compare_adapters);
    return (struct owner){adapters, count};
}

/* At least half of a switch's hosts must agree, so that one odd host draws nobody after it. */
static uint32_t choose_home(struct owner owner, const struct neighbours *by_switch)
{
    for (size_t i = 0; i < owner.count; i++) {
        const struct neighbours *neighbours = &by_switch[owner.adapters[i].host.home];
        VECTOR_FOR_EACH(home, &neighbours->homes) {
            unsigned votes = 0;
            VECTOR_FOR_EACH(other, &neighbours->homes)
                votes += *other == *home;
            if (2 * votes >= neighbours->count)
                return *home;
        }
    }
    return owner.adapters->host.home;
}

/* Hosts whose first adapters are on the same rail are placed together, rail after rail. */
static void place(const struct owner *owners, size_t count, struct neighbours *by_switch,
                  struct hosts *hosts)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && !compare_owners(&owners[first], &owners[end]); end++) {
            VECTOR_PUSH(&hosts->list, owners[end].adapters->host);
            hosts->list.items[end].home = choose_home(owners[end], by_switch);
        }
        for (size_t i = first; i < end; i++)
            for (size_t j = 0; j < owners[i].count; j++)
                VECTOR_PUSH(&by_switch[owners[i].adapters[j].host.home].homes,
                            hosts->list.items[i].home);
    }
}

struct hosts hosts_place(const struct graph *graph, const char *rail)
{
    struct host_index index = host_index_new(graph->map);
    struct hosts hosts = {.nameless_adapters = index.nameless_adapters};
    struct adapter *adapters = NEW_ARRAY(struct adapter, index.adapters.count + 1);
    struct neighbours *by_switch = NEW_ARRAY(struct neighbours, graph->switch_count + 1);
    VECTOR(struct owner) owners = {0};
    VECTOR_FOR_EACH(host, &index.hosts) {
        struct owner owner =
            find_owner(graph, *host, rail, adapters + (host->items - index.adapters.items));
        if (owner.count)
            VECTOR_PUSH(&owners, owner);
        for (size_t i = 0; i < owner.count; i++) {
            by_switch[owner.adapters[i].host.home].count++;
            hosts.adapters_on_rail += owner.adapters[i].is_on_chosen_rail;
        }
    }
    VECTOR_SORT(&owners, compare_owners);
    place(owners.items, owners.count, by_switch, &hosts);
    VECTOR_SORT(&hosts.list, compare_hosts);

    for (uint32_t at = 0; at < graph->switch_count; at++)
        VECTOR_FREE(&by_switch[at].homes);
    free(by_switch);
    VECTOR_FREE(&owners);
    free(adapters);
    host_index_destroy(&index);
    return hosts;
}

static bool has_same_stem(const char *a, const char *b)
{
    int stem = host_name_stem_length(a);
    return a[stem] && b[host_name_stem_length(b)] && stem == host_name_stem_length(b) &&
           strncmp(a, b, stem) == 0;
}

/* Slurm writes each number of a range at least as wide as the first. */
static bool is_in_range(const char *first, unsigned step, const char *digits)
{
    char expected[2 * MAX_RANGE_DIGITS];
    snprintf(expected, sizeof expected, "%0*lu", (int)strlen(first),
             strtoul(first, NULL, 10) + step);
    return strcmp(expected, digits) == 0;
}

static void print_numbers(FILE *out, const struct host *hosts, size_t count, int stem)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               is_in_range(hosts[first].name + stem, end - first, hosts[end].name + stem))
            end++;
        fprintf(out, "%s%s", first ? "," : "", hosts[first].name + stem);
        if (end - first > 1)
            fprintf(out, "-%s", hosts[end - 1].name + stem);
    }
}

void hosts_print_ranges(FILE *out, const struct host *hosts, size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        const char *name = hosts[first].name;
        for (end++; end < count && has_same_stem(name, hosts[end].name);)
            end++;
        fputs(first ? "," : "", out);
        if (end - first == 1) {
            fputs(name, out);
            continue;
        }
        fprintf(out, "%.*s[", host_name_stem_length(name), name);
        print_numbers(out, hosts + first, end - first, host_name_stem_length(name));
        putc(']', out);
    }
}
