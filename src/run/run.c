#include "run/run.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "run/coordinator/coordinator.h"
#include "run/folder/crash_notes.h"

static hr_status check_vector_set(const hr_settings *settings, hr_error *error)
{
    hr_isa isa = (hr_isa)(settings->simd - 1);
    if (settings->simd && !hr_isa_is_supported(isa))
        return HR_FAIL(error, HR_BAD_USAGE, "simd: this processor has no %s", hr_isa_name(isa));
    return HR_OK;
}

hr_run_outcome hr_run(const hr_job *job, const hr_run_options *options, hr_world *world)
{
    double start = hr_now();
    hr_place place = hr_world_place(world);
    hr_error error;
    hr_share share = {0};
    if (hr_world_agree(world, check_vector_set(&job->settings, &error), &error) != HR_OK ||
        hr_take_share(world, &job->settings, &share, &error) != HR_OK) {
        if (place.rank != 0)
            return HR_RUN_COMPLETE;
        hr_log_error("%s", error.text);
        return HR_RUN_REFUSED;
    }
    if (!options->dry_run && !job->settings.is_guest)
        hr_leave_crash_notes(job->settings.output, place.rank);
    hr_exchange *exchange = hr_exchange_open(world, share.device, &job->settings);
    hr_worker *worker = hr_worker_create(job, world, exchange, &share);
    hr_rank_offer own = {share.memory, share.threads, share.device != NULL};
    hr_rank_offer *offers = hr_world_gather(world, &own, sizeof own);

    hr_run_outcome outcome = HR_RUN_COMPLETE;
    if (place.rank == 0)
        outcome = hr_coordinate(&(hr_coordinator){.job = job,
                                                  .options = options,
                                                  .world = world,
                                                  .exchange = exchange,
                                                  .worker = worker,
                                                  .offers = offers,
                                                  .ranks = place.size,
                                                  .start = start});
    else
        hr_worker_serve(worker);

    free(offers);
    hr_worker_destroy(worker);
    hr_end_crash_notes();
    hr_exchange_close(exchange);
    hr_device_close(share.device);
    return outcome;
}
