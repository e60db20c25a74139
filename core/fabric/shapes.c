/*
 * Generated topologies. Each shape first measures itself, so that one past the limits is refused
 * before anything is built, then adds and cables its switches. Hosts take the lowest ports of the
 * first switches, and follow all the switches in the list of nodes.
 */
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "core/base/random.h"
#include "core/base/text.h"
#include "core/fabric/formats.h"

enum { MAX_ARGUMENTS = 4, MAX_LEVELS = 8 };

/* In floating point, so that absurd arguments cannot overflow. */
struct size {
    double switches, ports;
    double leaves, hosts_per_leaf;
    const char *fault; /* why the arguments describe no fabric */
};

struct builder {
    struct fabric *fabric;
    const unsigned *arguments;
    unsigned switches, ports, hosts_per_leaf;
    uint64_t random;
};

__attribute__((format(printf, 2, 3))) static void add_switch(struct builder *builder,
                                                             const char *format, ...)
{
    char description[DESCRIPTION_SIZE + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(description, sizeof description, format, arguments);
    va_end(arguments);
    struct fabric *fabric = builder->fabric;
    fabric_add_node(fabric, NODE_SWITCH, invented_guid(fabric->nodes.count), builder->ports,
                    description);
}

/* Ports count from 0 here, starting after the first `skip`. */
static void join(struct builder *builder, unsigned skip, uint32_t a, unsigned a_port, uint32_t b,
                 unsigned b_port)
{
    fabric_connect(builder->fabric, a, skip + a_port + 1, b, skip + b_port + 1, DEFAULT_RATE);
}

/* Cables every pair of `count` switches, `stride` apart, on the ports after the first `skip`. */
static void join_all(struct builder *builder, unsigned skip, uint32_t first, unsigned stride,
                     unsigned count)
{
    for (unsigned a = 0; a < count; a++)
        for (unsigned b = a + 1; b < count; b++)
            join(builder, skip, first + a * stride, b - 1, first + b * stride, a);
}

static struct size flat_size(double switches, double degree, double hosts)
{
    return (struct size){switches, degree + hosts, switches, hosts, NULL};
}

static struct size measure_fattree(const unsigned *arguments)
{
    unsigned radix = arguments[0], levels = arguments[1];
    if (radix < 2 || radix % 2)
        return (struct size){.fault = "RADIX must be even and at least 2"};
    if (levels < 1 || levels > MAX_LEVELS)
        return (struct size){.fault = "LEVELS must be from 1 to 8"};
    if (levels == 1)
        return flat_size(1, 0, radix);
    double top = pow(radix / 2.0, levels - 1);
    return (struct size){top * (2 * levels - 1), radix, 2 * top, radix / 2.0, NULL};
}

/*
 * A switch's place in its level is a number in base RADIX / 2, and going up from level n changes
 * only digit n. The two halves of each lower level meet at the top, which is half as wide.
 */
static void build_fattree(struct builder *builder)
{
    unsigned half = builder->arguments[0] / 2, top_level = builder->arguments[1] - 1;
    unsigned top = builder->switches / (2 * top_level + 1), width = 2 * top;
    for (unsigned index = 0; index < builder->switches; index++) {
        unsigned level = index / width, place = index % width + 1;
        if (level == 0)
            add_switch(builder, "leaf%03u", place);
        else if (level == top_level)
            add_switch(builder, "%s%03u", level == 1 ? "spine" : "core", place);
        else
            add_switch(builder, "spine%u-%03u", level, place);
    }
    for (unsigned level = 0, unit = 1; level < top_level; level++, unit *= half)
        for (unsigned place = 0; place < width; place++)
            for (unsigned up = 0; up < half; up++) {
                unsigned digit = place / unit % half;
                unsigned parent = place - digit * unit + up * unit;
                bool folds = level + 1 == top_level && parent >= top;
                join(builder, 0, level * width + place, half + up,
                     (level + 1) * width + parent - folds * top, folds * half + digit);
            }
}

static struct size measure_torus(const unsigned *arguments)
{
    unsigned rings = (arguments[0] > 1) + (arguments[1] > 1) + (arguments[2] > 1);
    return flat_size((double)arguments[0] * arguments[1] * arguments[2], 2 * rings, arguments[3]);
}

static void build_torus(struct builder *builder)
{
    const unsigned *length = builder->arguments;
    for (unsigned index = 0; index < builder->switches; index++)
        add_switch(builder, "switch-%u-%u-%u", index % length[0], index / length[0] % length[1],
                   index / length[0] / length[1]);
    unsigned skip = builder->hosts_per_leaf;
    for (unsigned axis = 0, stride = 1; axis < 3; stride *= length[axis++]) {
        if (length[axis] == 1)
            continue;
        for (unsigned index = 0; index < builder->switches; index++) {
            unsigned place = index / stride % length[axis];
            unsigned next = index - place * stride + (place + 1) % length[axis] * stride;
            join(builder, skip, index, 0, next, 1);
        }
        skip += 2;
    }
}

static struct size measure_dragonfly(const unsigned *arguments)
{
    double group_size = arguments[0], globals = arguments[2];
    return flat_size(group_size * (group_size * globals + 1), group_size - 1 + globals,
                     arguments[1]);
}

/* A group numbers its global links by the group at the far end, skipping itself. */
static void build_dragonfly(struct builder *builder)
{
    unsigned size = builder->arguments[0], globals = builder->arguments[2];
    unsigned groups = builder->switches / size, hosts = builder->hosts_per_leaf;
    for (unsigned index = 0; index < builder->switches; index++)
        add_switch(builder, "group%02u-switch%02u", index / size + 1, index % size + 1);
    for (unsigned a = 0; a < groups; a++) {
        join_all(builder, hosts, a * size, 1, size);
        for (unsigned b = a + 1; b < groups; b++)
            join(builder, hosts + size - 1, a * size + (b - 1) / globals, (b - 1) % globals,
                 b * size + a / globals, a % globals);
    }
}

static struct size measure_hyperx(const unsigned *arguments)
{
    double x = arguments[0], y = arguments[1];
    return flat_size(x * y, x + y - 2, arguments[2]);
}

static void build_hyperx(struct builder *builder)
{
    unsigned columns = builder->arguments[0], rows = builder->arguments[1];
    for (unsigned index = 0; index < builder->switches; index++)
        add_switch(builder, "switch-%u-%u", index % columns, index / columns);
    for (unsigned row = 0; row < rows; row++)
        join_all(builder, builder->hosts_per_leaf, row * columns, 1, columns);
    for (unsigned column = 0; column < columns; column++)
        join_all(builder, builder->hosts_per_leaf + columns - 1, column, columns, rows);
}

static struct size measure_random(const unsigned *arguments)
{
    if (arguments[0] < 2 || arguments[1] < 2)
        return (struct size){.fault = "SWITCHES and DEGREE must be at least 2"};
    return flat_size(arguments[0], arguments[1], arguments[2]);
}

static bool are_neighbours(const struct fabric *fabric, uint32_t a, uint32_t b)
{
    const struct fabric_node *node = &fabric->nodes.items[a];
    for (unsigned number = 1; number <= node->port_count; number++)
        if (node->ports[number].peer == b)
            return true;
    return false;
}

/*
 * A ring keeps the fabric in one piece, and the other ports are paired at random. A port looks a
 * short way for a switch that is not yet a neighbour, then settles for a parallel link.
 */
static void build_random(struct builder *builder)
{
    enum { TRIES = 32 };
    unsigned switches = builder->switches, skip = builder->hosts_per_leaf;
    for (unsigned index = 0; index < switches; index++)
        add_switch(builder, "switch%03u", index + 1);
    for (unsigned index = 0; index < switches; index++)
        join(builder, skip, index, 0, (index + 1) % switches, 1);

    uint32_t count = switches * (builder->arguments[1] - 2);
    uint32_t *ends = NEW_ARRAY(uint32_t, count + 1);
    random_permutation(&builder->random, ends, count);
    while (count >= 2) {
        uint32_t end = ends[--count], near = end % switches, choice = UINT32_MAX;
        for (unsigned tries = 0; tries < TRIES && tries < count; tries++) {
            uint32_t candidate = count - 1 - tries, far = ends[candidate] % switches;
            if (far == near)
                continue;
            choice = candidate;
            if (!are_neighbours(builder->fabric, near, far))
                break;
        }
        if (choice == UINT32_MAX)
            continue;
        join(builder, skip + 2, near, end / switches, ends[choice] % switches,
             ends[choice] / switches);
        ends[choice] = ends[--count];
    }
    free(ends);
}

static const struct shape {
    const char *name, *usage;
    unsigned argument_count;
    struct size (*measure)(const unsigned *arguments);
    void (*build)(struct builder *builder);
} shapes[] = {
    {"fattree", "RADIX,LEVELS", 2, measure_fattree, build_fattree},
    {"torus", "X,Y,Z,HOSTS", 4, measure_torus, build_torus},
    {"dragonfly", "A,P,H", 3, measure_dragonfly, build_dragonfly},
    {"hyperx", "X,Y,HOSTS", 3, measure_hyperx, build_hyperx},
    {"random", "SWITCHES,DEGREE,HOSTS", 3, measure_random, build_random},
};

bool shape_is_named(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_");
    return length && text[length] == ':' && !strchr(text, '/');
}

static const struct shape *find_shape(const char *name, struct error *error)
{
    char known[256];
    size_t length = 0;
    for (const struct shape *shape = shapes; shape < shapes + ARRAY_SIZE(shapes); shape++) {
        if (strcasecmp(shape->name, name) == 0)
            return shape;
        length +=
            snprintf(known + length, sizeof known - length, " %s:%s", shape->name, shape->usage);
    }
    error_set(error, EINVAL, "there is no shape named \"%s\"; the shapes are%s", name, known);
    return NULL;
}

static bool parse_arguments(const struct shape *shape, char *list, unsigned *arguments)
{
    for (unsigned i = 0; i < shape->argument_count; i++) {
        uint64_t number;
        if (!list || !text_number(text_trim(strsep(&list, ",")), UINT32_MAX, &number))
            return false;
        arguments[i] = number;
    }
    return !list;
}

static int check_size(const char *text, struct size size, struct error *error)
{
    if (size.fault)
        return error_set(error, EINVAL, "%s: %s", text, size.fault);
    if (size.switches < 1 || size.ports < 1)
        return error_set(error, EINVAL, "%s: that leaves no switches or no ports", text);
    const struct {
        double count;
        unsigned limit;
        const char *what;
    } limits[] = {
        {size.ports, MAX_PORTS, "ports on a switch"},
        {size.switches, FABRIC_MAX_SWITCHES, "switches"},
        {size.switches + size.leaves * size.hosts_per_leaf, FABRIC_MAX_NODES, "nodes"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
        if (limits[i].count > limits[i].limit)
            return error_set(error, E2BIG, "%s: needs %.0f %s, and the limit is %u", text,
                             limits[i].count, limits[i].what, limits[i].limit);
    return 0;
}

static void add_hosts(struct builder *builder, unsigned leaves)
{
    struct fabric *fabric = builder->fabric;
    for (unsigned host = 0; host < leaves * builder->hosts_per_leaf; host++) {
        char description[DESCRIPTION_SIZE];
        snprintf(description, sizeof description, "node%05u HCA-1", host + 1);
        uint32_t index =
            fabric_add_node(fabric, NODE_CA, invented_guid(fabric->nodes.count), 1, description);
        join(builder, 0, index, 0, host / builder->hosts_per_leaf, host % builder->hosts_per_leaf);
        if (host == 0)
            fabric->origin = index;
    }
}

struct fabric *shape_generate(const char *text, uint64_t seed, struct error *error)
{
    char copy[128], *list = copy;
    text_sanitize(copy, text, sizeof copy - 1);
    const struct shape *shape = find_shape(strsep(&list, ":"), error);
    if (!shape)
        return NULL;
    unsigned arguments[MAX_ARGUMENTS];
    if (strlen(text) >= sizeof copy || !parse_arguments(shape, list, arguments)) {
        error_set(error, EINVAL, "%s: expected %s:%s, in whole numbers", text, shape->name,
                  shape->usage);
        return NULL;
    }
    struct size size = shape->measure(arguments);
    if (check_size(text, size, error))
        return NULL;

    struct builder builder = {fabric_new(), arguments,           size.switches,
                              size.ports,   size.hosts_per_leaf, seed};
    shape->build(&builder);
    add_hosts(&builder, size.leaves);
    return builder.fabric;
}
