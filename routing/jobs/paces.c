/*
 * A ring that is slowed at one cut can share links at all others for nothing, so the choice is a
 * covering problem. Simulated annealing solves it, with a price on each missing link that rises
 * until none is missing.
 */
#include "routing/jobs/paces.h"

#include <math.h>
#include <sys/param.h>

#include "core/base/random.h"
#include "routing/jobs/cuts.h"

enum {
    STEPS_PER_RING = 600,
    MOST_WORK = 1000 * 1000, /* cuts that the steps may look at */
};

/* In units of what it costs to halve the pace of an average ring. */
static const double FIRST_HEAT = 0.3, LAST_HEAT = 0.02, FIRST_PRICE = 0.03, LAST_PRICE = 2;
static const double PROHIBITIVE_PRICE = 1e4;
/* The share of its worth that a running ring is charged for a change of pace, which moves flows. */
static const double CHANGE_COST = 0.02;

/* A ring that crosses a narrow cut. */
struct choice {
    uint32_t ring;
    const struct cut_load *loads, *end;
    unsigned least, first, limit, best;
    double losses[MOST_CUT_LIMIT + 1];
};

struct annealing {
    struct cuts cuts;
    VECTOR(struct choice) choices;
    double loss, shortage, best_score, unit;
    uint64_t random;
};

static unsigned whole_limit(float limit)
{
    return (unsigned)MIN(ceilf(limit - 0.01F), (float)MOST_CUT_LIMIT);
}

/* The root makes two rings at half pace better than one at full pace and one that starves. */
static double loss_at(unsigned limit)
{
    return 1 - 1 / sqrt(limit);
}

static void add_choice(struct annealing *annealing, const struct steered_ring *ring,
                       struct choice choice)
{
    choice.least = whole_limit(ring->least_limit);
    choice.first = choice.limit = choice.best = MAX(whole_limit(ring->limit), choice.least);
    for (unsigned limit = 1; limit <= MOST_CUT_LIMIT; limit++)
        choice.losses[limit] =
            ring->size * (loss_at(limit) + (!ring->is_new && limit != choice.first) * CHANGE_COST);
    for (const struct cut_load *load = choice.loads; load < choice.end; load++)
        annealing->cuts.list.items[load->cut].loads[choice.limit] += load->load;
    annealing->loss += choice.losses[choice.limit];
    annealing->unit += ring->size * loss_at(2);
    VECTOR_PUSH(&annealing->choices, choice);
}

static void set_limit(struct annealing *annealing, struct choice *choice, unsigned limit)
{
    for (const struct cut_load *load = choice->loads; load < choice->end; load++) {
        struct cut *cut = &annealing->cuts.list.items[load->cut];
        annealing->shortage -= cut_shortage(cut);
        cut->loads[choice->limit] -= load->load;
        cut->loads[limit] += load->load;
        annealing->shortage += cut_shortage(cut);
    }
    annealing->loss += choice->losses[limit] - choice->losses[choice->limit];
    choice->limit = limit;
}

static double score(const struct annealing *annealing, double price)
{
    return annealing->loss / annealing->unit + price * annealing->shortage;
}

static void try_limit(struct annealing *annealing, struct choice *choice, unsigned limit,
                      double price, double tolerance)
{
    if (limit < choice->least || limit > MOST_CUT_LIMIT)
        return;
    unsigned old = choice->limit;
    double before = score(annealing, price);
    set_limit(annealing, choice, limit);
    if (score(annealing, PROHIBITIVE_PRICE) < annealing->best_score - LAST_HEAT / 10) {
        annealing->best_score = score(annealing, PROHIBITIVE_PRICE);
        VECTOR_FOR_EACH(each, &annealing->choices)
            each->best = each->limit;
    }
    if (score(annealing, price) >= before + tolerance)
        set_limit(annealing, choice, old);
}

/* Ends what shortage is left, and then speeds up every ring that fits. */
static void polish(struct annealing *annealing)
{
    for (int step = 1; step >= -1; step -= 2)
        for (unsigned round = 0; round < MOST_CUT_LIMIT; round++)
            VECTOR_FOR_EACH(choice, &annealing->choices)
                try_limit(annealing, choice, choice->limit + step, PROHIBITIVE_PRICE,
                          -LAST_HEAT / 10);
}

static void anneal(struct annealing *annealing)
{
    size_t count = annealing->choices.count;
    size_t steps = count * MIN(STEPS_PER_RING, MOST_WORK / annealing->cuts.loads.count + 1);
    annealing->unit /= (double)count;
    VECTOR_FOR_EACH(cut, &annealing->cuts.list)
        annealing->shortage += cut_shortage(cut);
    annealing->best_score = score(annealing, PROHIBITIVE_PRICE);
    polish(annealing);
    double heat = FIRST_HEAT, cooling = pow(LAST_HEAT / FIRST_HEAT, 1 / (double)steps);
    double price = FIRST_PRICE, rise = pow(LAST_PRICE / FIRST_PRICE, 1 / (double)steps);
    for (size_t step = 0; step < steps; step++) {
        struct choice *choice = &annealing->choices.items[random_below(&annealing->random, count)];
        bool is_faster = choice->limit > choice->least && random_below(&annealing->random, 4);
        double chance = (random_below(&annealing->random, UINT32_MAX) + 1.0) / UINT32_MAX;
        try_limit(annealing, choice, is_faster ? choice->limit - 1 : choice->limit + 1,
                  price *= rise, -log(chance) * (heat *= cooling));
    }
    polish(annealing);
}

float *paces_choose(const struct traffic *traffic)
{
    struct annealing annealing = {.cuts = cuts_find(traffic), .random = 1};
    const struct cut_load *loads = annealing.cuts.loads.items;
    for (size_t first = 0, end = 0; first < annealing.cuts.loads.count; first = end) {
        while (end < annealing.cuts.loads.count && loads[end].ring == loads[first].ring)
            end++;
        add_choice(
            &annealing, &traffic->rings.items[loads[first].ring],
            (struct choice){.ring = loads[first].ring, .loads = loads + first, .end = loads + end});
    }
    if (annealing.choices.count)
        anneal(&annealing);
    float *limits = NEW_ARRAY(float, traffic->rings.count);
    for (size_t ring = 0; ring < traffic->rings.count; ring++)
        limits[ring] = traffic->rings.items[ring].least_limit;
    /* Small flows may fit at any limit above the whole one below, which placement finds out. */
    VECTOR_FOR_EACH(choice, &annealing.choices)
        limits[choice->ring] =
            MAX(limits[choice->ring],
                (float)(choice->best - traffic->rings.items[choice->ring].has_small_flows));
    VECTOR_FREE(&annealing.choices);
    cuts_destroy(&annealing.cuts);
    return limits;
}
