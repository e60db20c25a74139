/* Jobs in the order book. The key is the job's name. */
#pragma once

#include "core/ha/store/book.h"
#include "routing/jobs/jobs.h"

#define KIND_JOB "job"

/* The jobs that have not expired by `now`. Those in `known`, which may be NULL, are not read again.
 */
const struct jobs *book_jobs(const struct order_book *book, const struct jobs *known, time_t now);

/*
 * The book with a job added or replaced, or with `job` NULL removed. `running` are its jobs now;
 * the others have expired, and go too.
 */
const struct order_book *book_with_job(const struct order_book *book, const struct jobs *running,
                                       const char *name, const struct cluster_job *job);
