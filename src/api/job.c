#include "harrow/job.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "api/plain_numbers.h"
#include "api/plugins.h"
#include "api/ranks.h"
#include "api/status.h"
#include "base/log.h"
#include "report/report.h"
#include "run/run.h"
#include "run/stop_signals.h"

enum { KNOWN_FLAGS = 2 * HARROW_OWN_PROCESS - 1 };

struct harrow_job {
    char *name;
    hr_overrides overrides;
    HR_LIST(hr_definer) definers;
};

/* Requests to stop, MPI and the output folder's lock all belong to the process. */
static atomic_flag is_running = ATOMIC_FLAG_INIT;

harrow_job *harrow_job_create(const char *name)
{
    harrow_job *job = HR_NEW(harrow_job, 1);
    job->name = hr_copy(name ? name : "");
    return job;
}

void harrow_job_add_input(harrow_job *job, const char *pattern)
{
    HR_PUSH(job->overrides.inputs, hr_copy(pattern ? pattern : ""));
}

void harrow_job_set(harrow_job *job, const char *key, const char *value)
{
    HR_PUSH(job->overrides.settings, hr_format("%s=%s", key ? key : "", value ? value : ""));
}

void harrow_job_add_steps(harrow_job *job, void (*define)(harrow_plugin *plugin, void *data),
                          void *data)
{
    if (define)
        HR_PUSH(job->definers, (hr_definer){define, data});
}

void harrow_job_destroy(harrow_job *job)
{
    if (!job)
        return;
    hr_strings_free(&job->overrides.inputs);
    hr_strings_free(&job->overrides.settings);
    free(job->definers.items);
    free(job->name);
    free(job);
}

void harrow_stop(void)
{
    hr_set_stop(true);
}

static hr_status load(const harrow_job *job, hr_job **loaded, hr_error *error)
{
    hr_plugins *plugins = hr_plugins_create();
    for (size_t i = 0; i < job->definers.count; i++) {
        if (hr_plugins_define(plugins, job->definers.items[i], error) != HR_OK) {
            hr_plugins_destroy(plugins);
            return HR_BAD_USAGE;
        }
    }
    return hr_job_load_with_plugins(job->name, &job->overrides, plugins, loaded, error);
}

/* A run logs its causes as it goes, and its outcome says no more than which kind they were. */
static hr_status explain(hr_run_outcome outcome, const hr_job *job, hr_error *error)
{
    *error = hr_take_logged_error();
    if (outcome == HR_RUN_HAD_FAILURES)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "not every input was done; `harrow status` on %s gives each cause",
                       job->settings.output);
    if (outcome == HR_RUN_STOPPED) {
        if (*error->text)
            hr_error_prefix(error, "stopped early");
        else
            hr_error_set(error, "stopped early; running it again carries on");
        return HR_OUTPUT_FAILED;
    }
    return outcome == HR_RUN_COMPLETE ? HR_OK : HR_BAD_USAGE;
}

static hr_status run_in(hr_world *world, const harrow_job *job, unsigned flags, hr_error *error)
{
    hr_job *loaded = NULL;
    hr_status status = hr_world_agree(world, load(job, &loaded, error), error);
    if (status != HR_OK && hr_world_place(world).rank == 0)
        hr_log_error("%s", error->text);
    if (status == HR_OK && loaded) {
        loaded->settings.is_guest = !(flags & HARROW_OWN_PROCESS);
        if (loaded->settings.is_guest)
            loaded->settings.unit_timeout = 0; /* a hang can be ended only with the process */
        hr_run_options options = {.leave_report = hr_leave_report,
                                  .dry_run = flags & HARROW_DRY_RUN,
                                  .force = flags & HARROW_FORCE,
                                  .prune = flags & HARROW_PRUNE};
        (void)hr_take_logged_error();
        status = explain(hr_run(loaded, &options, world), loaded, error);
        status = hr_world_agree(world, status, error);
    }
    hr_job_destroy(loaded);
    return status;
}

static hr_status run(const harrow_job *job, unsigned flags, hr_error *error)
{
    hr_world *world = NULL;
    if (flags & HARROW_ALONE)
        world = hr_world_create(HR_WITHOUT_MPI, 0);
    else
        HR_TRY(hr_join_world(&world, error));
    hr_saved_signals saved;
    if (flags & HARROW_OWN_PROCESS) {
        hr_save_signals(&saved);
        hr_catch_stop_signals();
    }
    hr_status status = run_in(world, job, flags, error);
    hr_world_close(world);
    if (flags & HARROW_OWN_PROCESS)
        hr_restore_signals(&saved);
    return status;
}

harrow_status harrow_job_run(harrow_job *job, unsigned flags)
{
    if (flags & ~(unsigned)KNOWN_FLAGS)
        return harrow_fail(HARROW_BAD_USAGE,
                           "Harrow " HARROW_VERSION " does not know the flags %#x",
                           flags & ~(unsigned)KNOWN_FLAGS);
    if (atomic_flag_test_and_set(&is_running))
        return harrow_fail(HARROW_BAD_USAGE, "this process is running a job already");
    hr_error error;
    hr_callers_numbers former = hr_enter_plain_numbers();
    hr_status status = run(job, flags, &error);
    hr_leave_plain_numbers(&former);
    hr_set_stop(false);
    atomic_flag_clear(&is_running);
    return hr_to_caller(status, &error);
}
