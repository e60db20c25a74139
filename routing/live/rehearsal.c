#include "routing/live/rehearsal.h"

#include "core/map/draft.h"
#include "routing/live/request.h"
#include "routing/routes.h"

uint64_t rehearse(const struct reroute_request *request, const struct routes *routes,
                  uint64_t enough)
{
    struct plan *plan = rehearsal_new(request, routes, false);
    while (plan_interrupted(plan) < enough && !request_is_cancelled(request) &&
           plan_next_stage(plan))
        continue;
    uint64_t interrupted = plan_interrupted(plan);
    plan_free(plan);
    return interrupted;
}

struct map *rehearsal_map_holding(const struct map *map, const struct routes *routes)
{
    struct map *later = draft_from(map);
    FOR_EACH_SWITCH(node, map) {
        const uint8_t *lft = routes_lft(routes, node);
        if (!lft || node->lft_is_fixed || (lft == node->lft && !node->unconfirmed_lft))
            continue;
        struct node *written = draft_edit_node(later, node->id);
        shared_unref(written->lft);
        shared_unref(written->unconfirmed_lft);
        written->lft = shared_ref(lft);
        written->unconfirmed_lft = NULL;
    }
    draft_set_routes(later, routes);
    return later;
}
