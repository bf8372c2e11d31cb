/* A rank's worker: takes the coordinator's orders, runs them on its threads and reports back. All
 * calls come from the world's thread, which on rank 0 is also the coordinator's. */
#pragma once

#include "job/job.h"
#include "run/ranks/exchange.h"
#include "run/ranks/share.h"

typedef struct hr_worker hr_worker;

hr_worker *hr_worker_create(const hr_job *job, hr_world *world, hr_exchange *exchange,
                            const hr_share *share);
void hr_worker_destroy(hr_worker *worker);

/* For ranks other than 0: works until told to stop. */
void hr_worker_serve(hr_worker *worker);

/* For rank 0: works until a report for the coordinator arrives, or returns false having slept for
 * at most a tenth of a second. The caller frees report->items. */
bool hr_worker_await_report(hr_worker *worker, int *from, hr_bytes *report);

hr_pool *hr_worker_pool(const hr_worker *worker);
