/*
 * A host's name is the first word of its adapter's description, and the rest names the rail. A host
 * goes under the switch of its first adapter: the one on the chosen rail, or else the first by
 * name.
 *
 * An adapter whose cable is down is not in the map. Its host is known by its other adapters, which
 * share switches with hosts that have the first one, so it goes where those hosts went.
 */
#include "core/control/commands/slurm/hosts.h"

#include <ctype.h>
#include <string.h>

#include "core/control/lookup.h"

/* Slurm reads the numbers of a range as 32 bits. */
enum { MAX_RANGE_DIGITS = 9 };

struct adapter {
    struct host host; /* its home is this adapter's switch */
    const char *rail;
    struct port_ref port;
    bool is_on_chosen_rail;
};

/* The adapters of one host, the first one first. */
struct owner {
    const struct adapter *adapters;
    size_t count;
};

typedef VECTOR(struct adapter) adapter_list;

/* Of the hosts that a switch serves: how many there are, and where those placed so far went. */
struct neighbours {
    unsigned count;
    VECTOR(uint32_t) homes;
};

int plain_name_length(const char *text)
{
    int length = 0;
    while (isalnum((uint8_t)text[length]) ||
           (length && text[length] && strchr("._-", text[length])))
        length++;
    return text[length] && text[length] != ' ' ? 0 : length;
}

/* An adapter has its maker's description until its host sets one, perhaps before it has a name. */
static bool names_no_host(const char *description)
{
    static const char *const makers[] = {"Mellanox Technologies", "QLogic Infiniband", "ConnectX"};
    static const char *const stand_ins[] = {"localhost", "HCA-", "mlx4_", "mlx5_", "qib0"};
    for (size_t i = 0; i < ARRAY_SIZE(makers); i++)
        if (strstr(description, makers[i]))
            return true;
    for (size_t i = 0; i < ARRAY_SIZE(stand_ins); i++)
        if (strncmp(description, stand_ins[i], strlen(stand_ins[i])) == 0 &&
            !isalpha((uint8_t)description[strlen(stand_ins[i])]))
            return true;
    return !plain_name_length(description);
}

static int stem_length(const char *name)
{
    int length = (int)strlen(name), stem = length;
    while (stem && isdigit((uint8_t)name[stem - 1]) && length - stem < MAX_RANGE_DIGITS)
        stem--;
    return stem;
}

static int compare_names(const char *a, const char *b)
{
    int a_stem = stem_length(a), b_stem = stem_length(b);
    int order = strncmp(a, b, a_stem < b_stem ? a_stem : b_stem);
    order = order ? order : COMPARE(a_stem, b_stem);
    order = order ? order : COMPARE(strlen(a), strlen(b));
    return order ? order : strcmp(a, b);
}

static int compare_rails(const struct adapter *a, const struct adapter *b)
{
    if (a->is_on_chosen_rail != b->is_on_chosen_rail)
        return a->is_on_chosen_rail ? -1 : 1;
    int order = strverscmp(a->rail, b->rail);
    return order ? order : COMPARE((unsigned)a->port.port, (unsigned)b->port.port);
}

static int compare_adapters(const void *left, const void *right)
{
    const struct adapter *a = left, *b = right;
    int order = compare_names(a->host.name, b->host.name);
    order = order ? order : compare_rails(a, b);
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
    return a->home != b->home ? COMPARE(a->home, b->home) : compare_names(a->name, b->name);
}

static adapter_list find_adapters(const struct graph *graph, const char *rail, struct hosts *hosts)
{
    adapter_list adapters = {0};
    for (uint32_t i = 0; i < graph->endport_count; i++) {
        const struct endport *endport = &graph->endports[i];
        const struct node *node = map_node(graph->map, endport->ref.node);
        if (endport->kind != ENDPORT_HOST || node->type != NODE_CA || endport->home == NO_INDEX)
            continue;
        if (names_no_host(node->description)) {
            hosts->nameless_adapters++;
            continue;
        }
        int length = plain_name_length(node->description);
        struct adapter adapter = {
            .host.home = endport->home, .rail = node->description + length, .port = endport->ref};
        memcpy(adapter.host.name, node->description, length);
        adapter.is_on_chosen_rail = rail && mentions_name(adapter.rail, rail);
        hosts->adapters_on_rail += adapter.is_on_chosen_rail;
        VECTOR_PUSH(&adapters, adapter);
    }
    VECTOR_SORT(&adapters, compare_adapters);
    return adapters;
}

/* No host has two adapters called HCA-1, so such a name is one that several hosts took. */
static bool is_several_hosts(struct owner owner)
{
    for (size_t i = 1; i < owner.count; i++)
        if (*owner.adapters[i].rail && !compare_rails(&owner.adapters[i - 1], &owner.adapters[i]))
            return true;
    return false;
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
    struct hosts hosts = {0};
    adapter_list adapters = find_adapters(graph, rail, &hosts);
    struct neighbours *by_switch = NEW_ARRAY(struct neighbours, graph->switch_count + 1);
    VECTOR(struct owner) owners = {0};
    for (size_t first = 0, end = 0; first < adapters.count; first = end) {
        while (end < adapters.count &&
               strcmp(adapters.items[first].host.name, adapters.items[end].host.name) == 0)
            end++;
        struct owner owner = {adapters.items + first, end - first};
        if (is_several_hosts(owner)) {
            hosts.nameless_adapters += owner.count;
            continue;
        }
        VECTOR_PUSH(&owners, owner);
        for (size_t i = 0; i < owner.count; i++)
            by_switch[owner.adapters[i].host.home].count++;
    }
    VECTOR_SORT(&owners, compare_owners);
    place(owners.items, owners.count, by_switch, &hosts);
    VECTOR_SORT(&hosts.list, compare_hosts);

    for (uint32_t at = 0; at < graph->switch_count; at++)
        VECTOR_FREE(&by_switch[at].homes);
    free(by_switch);
    VECTOR_FREE(&owners);
    VECTOR_FREE(&adapters);
    return hosts;
}

static bool has_same_stem(const char *a, const char *b)
{
    int stem = stem_length(a);
    return a[stem] && b[stem_length(b)] && stem == stem_length(b) && strncmp(a, b, stem) == 0;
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
        fprintf(out, "%.*s[", stem_length(name), name);
        print_numbers(out, hosts + first, end - first, stem_length(name));
        putc(']', out);
    }
}
