/*
 * How many SMPs may be in flight, overall or to one device. A window grows only while it is full
 * and nothing is lost, and may fall to 1.
 */
#pragma once

#include <stdbool.h>

/* What NVIDIA's SM keeps to. */
enum { FIRST_OVERALL_WINDOW = 32, FIRST_DEVICE_WINDOW = 2 };

struct window {
    unsigned size;
    unsigned clean_answers; /* in a row, while it was full */
};

/* Tells congestion, which drops many SMPs at once, from a lossy link, which drops one at times. */
struct loss_sample {
    unsigned number; /* of the sample */
    unsigned answers, losses;
};

/* One device's part in a sample. */
struct loss_share {
    unsigned sample, losses;
};

/* For an SMP that was answered at its first attempt, while the window was full. */
void window_note_success(struct window *window, unsigned limit);
void window_halve(struct window *window);
void window_shrink_by_a_quarter(struct window *window);

/* Counts an answered SMP. True when the losses show congestion, which begins a new sample. */
bool loss_sample_add(struct loss_sample *sample, struct loss_share *share, bool was_lost);
