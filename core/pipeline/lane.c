#include "core/pipeline/lane.h"

#include <sys/param.h>

#include "core/base/alloc.h"

static const struct lane_rules {
    unsigned strand_count;        /* sources share a strand when they are equal modulo this */
    unsigned limit, strand_limit; /* on the jobs that wait; 0 where our own windows bound them */
} lane_rules[LANE_COUNT] = {
    [LANE_SM_INFO] = {16, 2048, 1024},     [LANE_TRAPS] = {256, 16384, 1024},
    [LANE_REPLIES] = {32, 0, 0},           [LANE_SA] = {65536, 131072, 8192},
    [LANE_SA_LONG] = {4096, 131072, 8192}, [LANE_SA_LONGEST] = {4096, 16384, 256},
};

void lane_init(struct lane_queue *lane, enum lane index)
{
    *lane =
        (struct lane_queue){.rules = &lane_rules[index],
                            .strands = NEW_ARRAY(struct strand, lane_rules[index].strand_count)};
}

void jobs_drop(struct job *job)
{
    for (struct job *next; job; job = next) {
        next = STAILQ_NEXT(job, link);
        job->run(job, true);
    }
}

void lane_destroy(struct lane_queue *lane)
{
    for (struct strand *strand = lane->first_ready; strand; strand = strand->next_ready)
        jobs_drop(strand->first);
    free(lane->strands);
}

struct strand *lane_strand(const struct lane_queue *lane, uint32_t source)
{
    return &lane->strands[source % lane->rules->strand_count];
}

/* A lane that is half full admits only sources that have less than an equal share of that half. */
bool lane_has_room(const struct lane_queue *lane, const struct strand *strand)
{
    const struct lane_rules *rules = lane->rules;
    unsigned half = rules->limit / 2;
    return !rules->limit || (strand->count < rules->strand_limit && lane->queued < rules->limit &&
                             (lane->queued < half || strand->count < half / lane->scheduled));
}

static void make_ready(struct lane_queue *lane, struct strand *strand)
{
    strand->next_ready = NULL;
    *(lane->first_ready ? &lane->last_ready->next_ready : &lane->first_ready) = strand;
    lane->last_ready = strand;
}

bool lane_add(struct lane_queue *lane, struct strand *strand, struct job *job)
{
    STAILQ_NEXT(job, link) = NULL;
    *(strand->first ? &STAILQ_NEXT(strand->last, link) : &strand->first) = job;
    strand->last = job;
    strand->count++;
    lane->queued++;
    if (strand->scheduled)
        return false;
    strand->scheduled = true;
    lane->scheduled++;
    make_ready(lane, strand);
    return true;
}

unsigned lane_claim(struct lane_queue *lane, unsigned most, struct claim *claim)
{
    struct strand *strand = lane->first_ready;
    unsigned taken = MIN(strand->count, most);
    *claim = (struct claim){.strand = strand, .jobs = strand->first};
    if (taken == strand->count) {
        strand->first = NULL;
    } else {
        struct job *last = strand->first;
        for (unsigned i = 1; i < taken; i++)
            last = STAILQ_NEXT(last, link);
        strand->first = STAILQ_NEXT(last, link);
        STAILQ_NEXT(last, link) = NULL;
    }
    strand->count -= taken;
    lane->first_ready = strand->next_ready;
    lane->queued -= taken;
    lane->claimed++;
    return taken;
}

void lane_release(struct lane_queue *lane, struct strand *strand)
{
    lane->claimed--;
    if (strand->first) {
        make_ready(lane, strand);
    } else {
        strand->scheduled = false;
        lane->scheduled--;
    }
}
