#include "core/pipeline/poller/window.h"

#include <sys/param.h>

enum {
    ANSWERS_PER_WIDENING = 16,
    SAMPLE_SIZE = 64,
    /* A loss of 2% each way reaches this in one sample of 250. */
    CONGESTED_LOSSES = 8,
    /* One lossy device must not slow the others. */
    LOSSES_PER_DEVICE = 2,
};

void window_note_success(struct window *window, unsigned limit)
{
    if (++window->clean_answers % ANSWERS_PER_WIDENING == 0 && window->size < limit)
        window->size++;
}

void window_halve(struct window *window)
{
    *window = (struct window){.size = MAX(window->size / 2, 1)};
}

void window_shrink_by_a_quarter(struct window *window)
{
    *window = (struct window){.size = MAX(window->size * 3 / 4, 1)};
}

bool loss_sample_add(struct loss_sample *sample, struct loss_share *share, bool was_lost)
{
    if (share->sample != sample->number)
        *share = (struct loss_share){.sample = sample->number};
    if (was_lost && share->losses++ < LOSSES_PER_DEVICE)
        sample->losses++;
    bool is_congested = sample->losses == CONGESTED_LOSSES;
    if (is_congested || ++sample->answers == SAMPLE_SIZE)
        *sample = (struct loss_sample){.number = sample->number + 1};
    return is_congested;
}
