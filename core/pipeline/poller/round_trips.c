#include "core/pipeline/poller/round_trips.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/vector.h"

/* Three attempts fit before an SMP is late, so that loss alone seldom makes one late. */
#define SOONEST_RESEND (8 * MILLISECOND)
#define SOONEST_LATE (25 * MILLISECOND)
/* A slow Set that changes nothing is quick, so the measured times may promise too much. */
#define SOONEST_SLOW_RESEND (100 * MILLISECOND)

enum { QUORUM = 3, VOTES_PER_COUNT = 128, RESEND_FACTOR = 3, LATE_FACTOR = 10, DEVICE_MEMORY = 8 };

static struct round_trip_votes *votes_of(struct round_trips *trips, const struct smp *smp)
{
    size_t others = ARRAY_SIZE(trips->of_kind) - 1;
    size_t row = (size_t)smp->attribute - UMAD_SM_ATTR_NODE_DESC;
    return &trips->of_kind[MIN(row, others)][smp->is_set][smp->is_slow];
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void count_votes(struct round_trip_votes *votes)
{
    int64_t sorted[ROUND_TRIP_VOTES];
    memcpy(sorted, votes->latest, sizeof sorted);
    qsort(sorted, ROUND_TRIP_VOTES, sizeof *sorted, compare_times);
    votes->median = sorted[ROUND_TRIP_VOTES - 1 - votes->voters / 2];
    votes->longest = sorted[ROUND_TRIP_VOTES - 1];
    votes->since_count = 0;
}

static void vote(struct round_trip_votes *votes, uint32_t device, int64_t round_trip)
{
    int64_t *latest = &votes->latest[device % ROUND_TRIP_VOTES];
    bool is_new_voter = !*latest;
    /* A count is dear, so it waits unless this vote may turn it over. */
    bool is_surprise = RESEND_FACTOR * MAX(round_trip, votes->median) > SOONEST_RESEND &&
                       (round_trip > 2 * votes->median || 2 * round_trip < votes->median);
    *latest = MAX(round_trip, 1);
    votes->voters += is_new_voter;
    votes->longest = MAX(votes->longest, round_trip);
    if (is_new_voter || is_surprise || ++votes->since_count == VOTES_PER_COUNT)
        count_votes(votes);
}

void round_trips_add(struct round_trips *trips, const struct smp *smp, int64_t *device_time,
                     int64_t round_trip)
{
    vote(votes_of(trips, smp), smp->job.source, round_trip);
    if (!smp_is_quick(smp))
        return;
    vote(&trips->of_any_quick_kind, smp->job.source, round_trip);
    *device_time = MAX(round_trip, *device_time - *device_time / DEVICE_MEMORY);
}

struct patience round_trips_patience(struct round_trips *trips, const struct smp *smp,
                                     int64_t device_time, int64_t timeout)
{
    const struct round_trip_votes *votes = votes_of(trips, smp);
    if (smp->is_slow) {
        int64_t resend = MAX(SOONEST_SLOW_RESEND, RESEND_FACTOR * MAX(votes->longest, device_time));
        int64_t late = MAX(2 * SOONEST_SLOW_RESEND, LATE_FACTOR * votes->median);
        return votes->voters ? (struct patience){MIN(resend, timeout), MIN(late, timeout)}
                             : (struct patience){timeout, timeout};
    }
    int64_t usual = (votes->voters >= QUORUM ? votes : &trips->of_any_quick_kind)->median;
    int64_t resend = MAX(SOONEST_RESEND, MAX(RESEND_FACTOR * usual, 2 * device_time));
    return (struct patience){MIN(resend, timeout), MAX(SOONEST_LATE, LATE_FACTOR * usual)};
}
