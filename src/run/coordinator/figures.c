/* Adding what tasks on images and recordings report to the run's figures. */
#include "run/steps/figures.h"
#include "base/log.h"
#include "run/coordinator/coordinator.h"

double hr_take_work_figures(hr_coordinator *self, uint32_t pipeline, const char *name,
                            hr_cursor *body)
{
    hr_work_figures work;
    HR_TAKE(body, work);
    hr_run_figures *figures = &self->ledger.last_run;
    figures->decodes += work.decodes;
    figures->exchanged_bytes += work.exchanged_bytes;
    if (work.lost_border && !figures->lost_borders)
        hr_log_warning("%s: a frame did not arrive from another rank, so it was decoded again",
                       name);
    figures->lost_borders += work.lost_border;
    if (work.fell_back && !figures->cpu_fallbacks)
        hr_log_warning(
            "%s: out of GPU memory even in the smallest batches, so it fell back to the CPU", name);
    figures->cpu_fallbacks += work.fell_back;

    const hr_pipeline *own = &self->job->pipelines.items[pipeline];
    double total = work.read_seconds + work.write_seconds;
    hr_ledger_add_time(&self->ledger, "read", work.read_seconds);
    for (size_t i = 0; i < own->stages.count; i++) {
        double seconds;
        HR_TAKE(body, seconds);
        hr_ledger_add_time(&self->ledger, own->stages.items[i].step->name, seconds);
        total += seconds;
    }
    hr_ledger_add_time(&self->ledger, "write", work.write_seconds);
    return total;
}
