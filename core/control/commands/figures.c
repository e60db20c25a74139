#include "core/control/commands/figures.h"

#include "core/control/output.h"
#include "routing/quality.h"

json_t *figures_measure(const struct graph *graph, const struct routes *routes, unsigned threads)
{
    struct quality_request request = {graph, routes, QUALITY_PERMUTATIONS, .threads = threads};
    struct quality quality = quality_measure(&request);
    request.count_rates = true;
    json_t *worst_link = json_null();
    if (quality.worst_channel != NO_INDEX) {
        const struct channel *worst = &graph->channels[quality.worst_channel];
        worst_link =
            json_port(graph->map, port_ref(graph->switches[worst->from].node->id, worst->port));
    }
    return json_pack("{sf sf sI so sf si}", "bandwidth", quality.bandwidth, "bandwidth_with_rates",
                     quality_bandwidth(&request), "worst_load", (json_int_t)quality.worst_load,
                     "worst_link", worst_link, "mean_hops", quality.mean_hops, "most_hops",
                     quality.most_hops);
}

void figures_print(struct request *request, const json_t *figures)
{
    fprintf(request->out, "Bandwidth:    %.3f (%.3f with link rates counted)\n",
            member_number(figures, "bandwidth"), member_number(figures, "bandwidth_with_rates"));
    fprintf(request->out, "Worst load:   %.0f routes, on ", member_number(figures, "worst_load"));
    print_value(request, request->out, json_object_get(figures, "worst_link"));
    fprintf(request->out, "\nHops:         %.2f on average, %.0f at most\n",
            member_number(figures, "mean_hops"), member_number(figures, "most_hops"));
}
