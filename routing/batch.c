/*
 * The backward scan finds the cheapest routes that only go down. In the forward scan a switch goes
 * up if that is cheaper, unless an earlier one comes down into it: it has only one output port for
 * a LID.
 */
#include "routing/batch.h"

#include <string.h>

#include "core/base/alloc.h"

enum { WIDTH = 4, VECTORS = BATCH_SIZE / WIDTH, FAR = 1 << 30 };
typedef int32_t lanes __attribute__((vector_size(WIDTH * sizeof(int32_t))));

struct choice {
    lanes costs[VECTORS], outputs[VECTORS];
};

/* Where a channel leads, for each of the two scans: the spare switch if it is not that scan's. */
struct heading {
    uint32_t up, down;
};

struct batch_work {
    const uint32_t *order;
    struct heading *headings; /* by channel, and for the spare one */
    uint32_t *sorted;         /* each switch's channels: first those that lead up */
    uint32_t *first_down;     /* by switch: a place in `sorted` */

    /* By switch, and for the spare one. */
    struct choice *choices;
    int32_t (*must_go_down)[BATCH_SIZE];
    uint32_t (*sources)[BATCH_SIZE];
};

static void sort_channels(const struct graph *graph, const struct ranking *ranking,
                          struct batch_work *work)
{
    uint32_t spare = graph->switch_count;
    work->headings[graph->channel_count] = (struct heading){spare, spare};
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        uint32_t front = graph->switches[at].first_channel;
        uint32_t back = front + graph->switches[at].channel_count;
        FOR_EACH_OUTPUT(index, graph, at) {
            const struct channel *channel = &graph->channels[index];
            bool leads_up = ranking->ranks[index] < ranking->ranks[channel->reverse];
            work->headings[index] = leads_up ? (struct heading){channel->to, spare}
                                             : (struct heading){spare, channel->to};
            work->sorted[leads_up ? front++ : --back] = index;
        }
        work->first_down[at] = front;
    }
}

struct batch *batch_new(const struct graph *graph, const struct ranking *ranking)
{
    size_t count = graph->switch_count + 1;
    struct batch_work *work = NEW(struct batch_work);
    *work = (struct batch_work){
        .order = ranking->order,
        .headings = NEW_ARRAY(struct heading, graph->channel_count + 1),
        .sorted = NEW_ARRAY(uint32_t, graph->channel_count),
        .first_down = NEW_ARRAY(uint32_t, count),
        .choices = NEW_ARRAY(struct choice, count),
        .must_go_down = xcalloc(count, sizeof *work->must_go_down),
        .sources = xcalloc(count, sizeof *work->sources),
    };
    sort_channels(graph, ranking, work);
    struct batch *batch = NEW(struct batch);
    *batch = (struct batch){graph, NEW_ARRAY(uint32_t, graph->channel_count),
                            xcalloc(count, sizeof *batch->outputs), work};
    return batch;
}

void batch_free(struct batch *batch)
{
    if (!batch)
        return;
    free(batch->work->headings);
    free(batch->work->sorted);
    free(batch->work->first_down);
    free(batch->work->choices);
    free(batch->work->must_go_down);
    free(batch->work->sources);
    free(batch->work);
    free(batch->costs);
    free(batch->outputs);
    free(batch);
}

/*
 * Takes any cheaper route by the channels from `first` to `end` in `sorted`, where it is allowed.
 */
static void improve(const struct batch *batch, uint32_t at, uint32_t first, uint32_t end,
                    const int32_t *is_barred)
{
    const struct batch_work *work = batch->work;
    for (size_t vector = 0; vector < VECTORS; vector++) {
        lanes cost = work->choices[at].costs[vector], output = work->choices[at].outputs[vector],
              barred;
        memcpy(&barred, &is_barred[vector * WIDTH], sizeof barred);
        for (uint32_t place = first; place < end; place++) {
            uint32_t channel = work->sorted[place];
            lanes offer = work->choices[batch->graph->channels[channel].to].costs[vector] +
                          (int32_t)batch->costs[channel];
            lanes is_better = (offer < cost) & ~barred;
            cost ^= (cost ^ offer) & is_better;
            output ^= (output ^ (int32_t)channel) & is_better;
        }
        work->choices[at].costs[vector] = cost;
        work->choices[at].outputs[vector] = output;
    }
}

void batch_search(struct batch *batch, const uint32_t *targets)
{
    const struct graph *graph = batch->graph;
    struct batch_work *work = batch->work;
    struct choice none;
    for (size_t vector = 0; vector < VECTORS; vector++) {
        none.costs[vector] = (lanes){0} + FAR;
        none.outputs[vector] = (lanes){0} + (int32_t)graph->channel_count;
    }
    for (uint32_t at = 0; at < graph->switch_count; at++)
        work->choices[at] = none;
    for (size_t lane = 0; lane < BATCH_SIZE; lane++)
        work->choices[targets[lane]].costs[lane / WIDTH][lane % WIDTH] = 0;
    memset(work->must_go_down, 0, graph->switch_count * sizeof *work->must_go_down);

    for (uint32_t position = graph->switch_count; position-- > 0;) {
        uint32_t at = work->order[position];
        uint32_t end = graph->switches[at].first_channel + graph->switches[at].channel_count;
        improve(batch, at, work->first_down[at], end, work->must_go_down[at]);
    }
    for (uint32_t position = 0; position < graph->switch_count; position++) {
        uint32_t at = work->order[position];
        improve(batch, at, graph->switches[at].first_channel, work->first_down[at],
                work->must_go_down[at]);
        memcpy(batch->outputs[at], work->choices[at].outputs, sizeof *batch->outputs);
        for (size_t lane = 0; lane < BATCH_SIZE; lane++)
            work->must_go_down[work->headings[batch->outputs[at][lane]].down][lane] = -1;
    }
}

/* Once the backward scan has lifted all that goes up, the forward scan brings it down. */
void batch_carry(struct batch *batch, const int *times, uint32_t *loads)
{
    const struct graph *graph = batch->graph;
    const struct heading *headings = batch->work->headings;
    const uint32_t *order = batch->work->order;
    uint32_t(*sources)[BATCH_SIZE] = batch->work->sources;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        for (size_t lane = 0; lane < BATCH_SIZE; lane++)
            sources[at][lane] = graph->switches[at].host_count * times[lane];
    for (uint32_t position = graph->switch_count; position-- > 0;) {
        const uint32_t *outputs = batch->outputs[order[position]], *own = sources[order[position]];
#pragma GCC unroll 8
        for (size_t lane = 0; lane < BATCH_SIZE; lane++)
            sources[headings[outputs[lane]].up][lane] += own[lane];
    }
    for (uint32_t position = 0; position < graph->switch_count; position++) {
        const uint32_t *outputs = batch->outputs[order[position]], *own = sources[order[position]];
#pragma GCC unroll 8
        for (size_t lane = 0; lane < BATCH_SIZE; lane++) {
            uint32_t output = outputs[lane], hosts = own[lane];
            loads[output] += hosts;
            sources[headings[output].down][lane] += hosts;
        }
    }
}
