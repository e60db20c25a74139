/*
 * In a fat tree every switch has twins, which are cabled to the same switches as it is. A trunk
 * (all the cables between two switches) is backed if a twin of one end has a trunk to the other end
 * too. The backed trunks show the pattern: which tiers alternate, and which switches form a pod.
 * A trunk that is not backed is wrong if it contradicts them. Losing cables can take the backing
 * from a trunk, which is why the lack of it is not enough.
 */
#include <sys/param.h>

#include "core/base/disjoint.h"
#include "core/control/cabling/patterns.h"
#include "core/control/commands/tiers.h"

/* Two switches with this many neighbours in common are twins. */
enum { SHARED_BY_TWINS = 3, FEWEST_FOR_A_PATTERN = 2 };

struct trunk {
    uint32_t to, channel; /* the last of its channels */
    uint16_t width;
    bool is_backed;
};

struct survey {
    const struct graph *graph;
    uint32_t *tiers;
    struct trunk *trunks;
    uint32_t *starts; /* by switch, and one more: its first trunk */
    /*
     * Disjoint sets with two members for each switch. In `parities` the first is joined to those
     * that are an even number of backed trunks away. In `pods` the first is the switch's lower side
     * and the second its upper side, and backed trunks join the sides that they are plugged into.
     */
    uint32_t *parities, *pods;
    uint16_t *backed_counts; /* by side */
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_TRUNK(trunk_, survey, at)                                                         \
    for (struct trunk *trunk_ = (survey)->trunks + (survey)->starts[at],                           \
                      *trunk_##_end = (survey)->trunks + (survey)->starts[(at) + 1];               \
         trunk_ < trunk_##_end; trunk_++)
/* NOLINTEND(bugprone-macro-parentheses) */

static void find_trunks(struct survey *survey)
{
    const struct graph *graph = survey->graph;
    uint32_t count = 0, *positions = NEW_ARRAY(uint32_t, graph->switch_count); /* plus 1 */
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        FOR_EACH_OUTPUT(index, graph, at) {
            uint32_t to = graph->channels[index].to;
            if (positions[to] <= survey->starts[at])
                positions[to] = ++count;
            struct trunk *trunk = &survey->trunks[positions[to] - 1];
            *trunk = (struct trunk){to, index, trunk->width + 1, false};
        }
        survey->starts[at + 1] = count;
    }
    free(positions);
}

static struct trunk *trunk_back(const struct survey *survey, uint32_t at, const struct trunk *trunk)
{
    struct trunk *back = survey->trunks + survey->starts[trunk->to];
    while (back->to != at)
        back++;
    return back;
}

/* How many neighbours a switch has in common with another, below that one and above it. */
struct shared {
    uint32_t with;
    uint16_t counts[2];
};

/* Twins below a switch say nothing of its trunks upward, so each side is counted by itself. */
static void find_backing(struct survey *survey)
{
    uint32_t count = survey->graph->switch_count;
    struct shared *shared = NEW_ARRAY(struct shared, count);
    for (uint32_t at = 0; at < count; at++) {
        FOR_EACH_TRUNK(trunk, survey, at) {
            bool is_upper = survey->tiers[trunk->to] > survey->tiers[at];
            FOR_EACH_TRUNK(onward, survey, trunk->to) {
                struct shared *with_onward = &shared[onward->to];
                if (with_onward->with != at)
                    *with_onward = (struct shared){.with = at};
                with_onward->counts[is_upper]++;
            }
        }
        FOR_EACH_TRUNK(trunk, survey, at) {
            bool is_upper = survey->tiers[trunk->to] > survey->tiers[at];
            FOR_EACH_TRUNK(onward, survey, trunk->to) {
                if (trunk->is_backed)
                    break;
                if (onward->to != at && shared[onward->to].counts[is_upper] >= SHARED_BY_TWINS)
                    trunk->is_backed = trunk_back(survey, at, trunk)->is_backed = true;
            }
        }
    }
    free(shared);
}

static void unite(uint32_t *sets, uint32_t a, uint32_t b)
{
    sets[disjoint_leader(sets, a)] = disjoint_leader(sets, b);
}

static bool are_united(uint32_t *sets, uint32_t a, uint32_t b)
{
    return disjoint_leader(sets, a) == disjoint_leader(sets, b);
}

static bool leads_up(const struct survey *survey, uint32_t at, const struct trunk *trunk)
{
    return survey->tiers[trunk->to] == survey->tiers[at] + 1;
}

static void find_pattern(struct survey *survey)
{
    for (uint32_t member = 0; member < 2 * survey->graph->switch_count; member++)
        survey->parities[member] = survey->pods[member] = member;
    for (uint32_t at = 0; at < survey->graph->switch_count; at++)
        FOR_EACH_TRUNK(trunk, survey, at) {
            if (!trunk->is_backed)
                continue;
            unite(survey->parities, 2 * at, 2 * trunk->to + 1);
            if (!leads_up(survey, at, trunk))
                continue;
            unite(survey->pods, 2 * at + 1, 2 * trunk->to);
            survey->backed_counts[2 * at + 1]++;
            survey->backed_counts[2 * (size_t)trunk->to]++;
        }
}

/* The width of the widest other trunk on the same side of a switch; 0 if it has too few. */
static unsigned widest_other(const struct survey *survey, uint32_t at, uint32_t neighbour)
{
    unsigned widest = 0, count = 0;
    FOR_EACH_TRUNK(trunk, survey, at)
        if (trunk->to != neighbour && survey->tiers[trunk->to] == survey->tiers[neighbour]) {
            widest = MAX(widest, trunk->width);
            count++;
        }
    return count >= FEWEST_FOR_A_PATTERN ? widest : 0;
}

static bool is_too_wide(const struct survey *survey, uint32_t at, const struct trunk *trunk,
                        unsigned usual)
{
    return usual && trunk->width > usual && widest_other(survey, at, trunk->to) == usual &&
           widest_other(survey, trunk->to, at) == usual;
}

/* For each tier, the width that three quarters of its trunks upward have; else 0. */
static void find_usual_widths(const struct survey *survey, uint32_t top, uint16_t *usual)
{
    for (uint32_t tier = 0; tier < top; tier++) {
        uint32_t counts[MAX_PORTS + 1] = {0}, total = 0;
        for (uint32_t at = 0; at < survey->graph->switch_count; at++)
            if (survey->tiers[at] == tier)
                FOR_EACH_TRUNK(trunk, survey, at)
                    if (leads_up(survey, at, trunk))
                        counts[trunk->width]++, total++;
        for (usual[tier] = MAX_PORTS; usual[tier] && counts[usual[tier]] * 4 < total * 3;)
            usual[tier]--;
    }
}

static bool has_known_pod(const struct survey *survey, uint32_t at)
{
    return !survey->tiers[at] || survey->backed_counts[2 * (size_t)at];
}

/* A leaf that has lost its hosts may pass for a switch above its own pod. */
static bool may_be_leaf_of(const struct survey *survey, uint32_t suspect, uint32_t at)
{
    if (survey->graph->switches[suspect].host_count || !has_known_pod(survey, at))
        return true;
    FOR_EACH_TRUNK(trunk, survey, suspect)
        if (trunk->is_backed && has_known_pod(survey, trunk->to) &&
            !are_united(survey->pods, 2 * trunk->to, 2 * at))
            return false;
    return true;
}

static bool leaves_its_group(const struct survey *survey, uint32_t at, uint32_t to)
{
    uint32_t upper_side = 2 * at + 1, lower_side = 2 * to;
    return !are_united(survey->pods, upper_side, lower_side) &&
           survey->backed_counts[upper_side] >= FEWEST_FOR_A_PATTERN &&
           survey->backed_counts[lower_side] >= FEWEST_FOR_A_PATTERN &&
           !may_be_leaf_of(survey, to, at);
}

static void judge(const struct survey *survey, uint32_t at, const struct trunk *trunk,
                  unsigned usual_width, problem_list *problems)
{
    const struct graph *graph = survey->graph;
    struct port_ref port = port_ref(graph->switches[at].id, graph->channels[trunk->channel].port);
    uint32_t to = trunk->to;
    const struct node *far = graph->switches[to].node;
    bool is_upward = leads_up(survey, at, trunk);
    if (trunk->is_backed) {
        if (is_upward && is_too_wide(survey, at, trunk, usual_width))
            problem_add(problems, PROBLEM_MISCABLED, port,
                        "this is one of %u cables to %s, where the switches beside them have %u",
                        trunk->width, node_name(far).text, usual_width);
    } else if (are_united(survey->parities, 2 * at, 2 * to) &&
               !are_united(survey->parities, 2 * at, 2 * at + 1)) {
        if (survey->tiers[at] != survey->tiers[to] ? survey->tiers[at] < survey->tiers[to]
                                                   : at < to)
            problem_add(problems, PROBLEM_MISCABLED, port,
                        "the cable leads to %s, which is not in the tier above or below",
                        node_name(far).text);
    } else if (is_upward && leaves_its_group(survey, at, to)) {
        problem_add(problems, PROBLEM_MISCABLED, port,
                    "the cable leads to %s, but %u other uplinks lead to another group of switches",
                    node_name(far).text, survey->backed_counts[2 * at + 1]);
    }
}

static void survey_tree(struct survey *survey, uint32_t top, problem_list *problems)
{
    const struct graph *graph = survey->graph;
    survey->trunks = NEW_ARRAY(struct trunk, graph->channel_count);
    survey->starts = NEW_ARRAY(uint32_t, graph->switch_count + 1);
    survey->parities = NEW_ARRAY(uint32_t, 2 * (size_t)graph->switch_count);
    survey->pods = NEW_ARRAY(uint32_t, 2 * (size_t)graph->switch_count);
    survey->backed_counts = NEW_ARRAY(uint16_t, 2 * (size_t)graph->switch_count);
    uint16_t *usual_widths = NEW_ARRAY(uint16_t, top + 1);
    find_trunks(survey);
    find_backing(survey);
    find_pattern(survey);
    find_usual_widths(survey, top, usual_widths);
    size_t first = problems->count;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        FOR_EACH_TRUNK(trunk, survey, at)
            judge(survey, at, trunk, usual_widths[survey->tiers[at]], problems);
    if (!oddities_are_rare(problems->count - first, graph->switch_count))
        problems->count = first;
    free(usual_widths);
    free(survey->backed_counts);
    free(survey->pods);
    free(survey->parities);
    free(survey->starts);
    free(survey->trunks);
}

void find_cables_off_tier(const struct graph *graph, problem_list *problems)
{
    struct survey survey = {graph, .tiers = find_tiers(graph)};
    uint32_t top = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        top = MAX(top, survey.tiers[at]);
    if (top)
        survey_tree(&survey, top, problems);
    free(survey.tiers);
}
