#include "core/control/perfmgr/loads.h"

#include <math.h>
#include <sys/param.h>

#include "core/base/clock.h"

struct loads loads_new(const struct map *map)
{
    struct loads loads = {.first = NEW_ARRAY(uint32_t, map->node_limit + 1)};
    size_t count = MAX_PORTS + 1; /* for NO_NODE */
    FOR_EACH_NODE(node, map) {
        loads.first[node->id] = count;
        count += node->port_count + 1;
    }
    loads.ports = NEW_ARRAY(struct load, count);
    for (size_t i = 0; i < count; i++)
        loads.ports[i] = (struct load){UNKNOWN_LOAD, UNKNOWN_LOAD};
    return loads;
}

void loads_destroy(struct loads *loads)
{
    free(loads->first);
    free(loads->ports);
}

static float per_second(const struct port_counters *counters, uint64_t amount, bool is_known)
{
    return is_known && counters->interval
               ? (float)((double)amount * SECOND / (double)counters->interval)
               : UNKNOWN_LOAD;
}

struct load counters_load(const struct port_counters *counters)
{
    return (struct load){per_second(counters, counters->recent_sent, counters->knows_traffic),
                         per_second(counters, counters->recent_wait, counters->knows_wait)};
}

struct filling {
    const struct map *map;
    struct loads loads;
};

static void fill_port(void *context, const struct port_counters *counters)
{
    struct filling *filling = context;
    struct port_ref ref = counters_port(counters, filling->map);
    if (!ref.node)
        return;
    struct load *own = loads_edit(&filling->loads, ref), load = counters_load(counters);
    *own = (struct load){load.words < 0 ? own->words : load.words, load.wait};
    /* What a port that is not read has sent, the far end has received. */
    struct port_ref peer = map_port(filling->map, ref)->peer;
    if (peer.node && loads_at(&filling->loads, peer).words < 0)
        loads_edit(&filling->loads, peer)->words =
            per_second(counters, counters->recent_received, counters->knows_traffic);
}

struct loads loads_read(struct perfmgr *perfmgr, const struct map *map)
{
    struct filling filling = {map, loads_new(map)};
    perfmgr_visit_ports(perfmgr, fill_port, &filling);
    return filling.loads;
}

double load_gbps(struct load load)
{
    return load.words < 0 ? UNKNOWN_LOAD : load.words * BYTES_PER_WORD * 8 / 1e9;
}

/* The nominal rates up to FDR include the bits of the encoding. */
double link_data_gbps(struct link_rate rate)
{
    double share = rate.speed <= SPEED_QDR ? 0.8 : rate.speed == SPEED_FDR ? 64.0 / 66 : 1;
    return link_rate_mbps(rate) * share / 1000;
}

double load_percent(struct load load, struct link_rate rate)
{
    return load.words < 0 || !link_rate_mbps(rate)
               ? UNKNOWN_LOAD
               : MIN(100 * load_gbps(load) / link_data_gbps(rate), 100);
}

json_t *json_figure(double figure)
{
    return figure < 0 ? json_null() : json_real(round(figure * 1000) / 1000);
}

json_t *json_whole_figure(double figure)
{
    return figure < 0 ? json_null() : json_integer(llround(MIN(figure, 1e18)));
}
