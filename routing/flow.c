#include "routing/flow.h"

#include <string.h>

#include "core/base/alloc.h"

struct flow *flow_new(const struct graph *graph)
{
    struct flow *flow = NEW(struct flow);
    *flow = (struct flow){
        .graph = graph,
        .outputs = NEW_ARRAY(uint32_t, graph->switch_count),
        .sources = NEW_ARRAY(uint32_t, graph->switch_count),
        .order = NEW_ARRAY(uint32_t, graph->switch_count + 1),
        .waiting = NEW_ARRAY(uint32_t, graph->switch_count),
    };
    return flow;
}

void flow_free(struct flow *flow)
{
    if (!flow)
        return;
    free(flow->outputs);
    free(flow->sources);
    free(flow->order);
    free(flow->waiting);
    free(flow);
}

/* Each candidate is written to the spare end of `order`, which saves a branch that is hard to
 * predict. */
void flow_sort(struct flow *flow)
{
    const struct channel *channels = flow->graph->channels;
    uint32_t switch_count = flow->graph->switch_count, count = 0;
    uint32_t *waiting = memset(flow->waiting, 0, switch_count * sizeof *waiting);
    for (uint32_t at = 0; at < switch_count; at++)
        if (flow->outputs[at] != NO_INDEX)
            waiting[channels[flow->outputs[at]].to]++;
    for (uint32_t at = 0; at < switch_count; at++) {
        flow->order[count] = at;
        count += !waiting[at];
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t output = flow->outputs[flow->order[i]];
        if (output == NO_INDEX)
            continue;
        flow->order[count] = channels[output].to;
        count += !--waiting[channels[output].to];
    }
    flow->count = count;
}

void flow_sum(struct flow *flow)
{
    const struct graph *graph = flow->graph;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        flow->sources[at] = graph->switches[at].host_count;
    for (uint32_t i = 0; i < flow->count; i++) {
        uint32_t at = flow->order[i];
        if (flow->outputs[at] != NO_INDEX)
            flow->sources[graph->channels[flow->outputs[at]].to] += flow->sources[at];
    }
}
