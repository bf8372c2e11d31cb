/* `harrow supervise`: the body of a batch script. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/process.h"
#include "cli/relaunch.h"
#include "cli/slurm/request.h"
#include "run/ranks/launcher.h"

enum { MAX_REQUEUES = 1000 };

typedef struct {
    HR_LIST(const char *) command;
    int signals;
    bool stopping;
} supervision;

/* One of squeue's fields for our job, for the caller to free; empty if Slurm does not answer. */
static char *ask_slurm(const char *job, const char *field)
{
    const char *command[] = {"env",
                             "SLURM_TIME_FORMAT=%s",
                             "squeue",
                             "--noheader",
                             "--states=all",
                             "--jobs",
                             job,
                             "--format",
                             field,
                             NULL};
    char *answer = NULL;
    hr_capture(command, "", &answer);
    answer[strcspn(answer, "\n")] = '\0';
    return answer;
}

/* Makes up for older versions: Slurm tells a job its end time from 23.02 on, and from 22.05 to
 * 23.02 srun forgets the job's --cpus-per-task. */
static void complete_environment(const char *job)
{
    if (!getenv("SLURM_JOB_END_TIME")) {
        char *end = ask_slurm(job, "%e");
        if (strtol(end, NULL, 10) > 0)
            setenv("SLURM_JOB_END_TIME", end, 1);
        free(end);
    }
    const char *cpus = getenv("SLURM_CPUS_PER_TASK");
    if (cpus)
        setenv("SRUN_CPUS_PER_TASK", cpus, 0);
}

static bool stop_arrived(supervision *state)
{
    bool arrived = false;
    for (int number; (number = hr_next_signal(state->signals));)
        arrived |= number != SIGCHLD;
    state->stopping |= arrived;
    return arrived;
}

/* srun and mpirun both pass SIGUSR1 on. If it comes before the ranks can take it, it ends them or
 * the launcher, which is as good. */
static int launch_once(void *context, hr_error *cause)
{
    supervision *state = context;
    if (stop_arrived(state))
        return HR_EXIT_STOPPED;
    hr_spawn_options options = {.streams = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO},
                                .orphan_signal = SIGTERM};
    pid_t launcher = hr_spawn(state->command.items, options);
    int status = 0;
    do {
        poll(&(struct pollfd){.fd = state->signals, .events = POLLIN}, 1, -1);
        if (stop_arrived(state))
            kill(launcher, SIGUSR1);
    } while (!hr_reap(launcher, false, &status));
    if (state->stopping && status != HR_EXIT_OK)
        return HR_EXIT_STOPPED;
    return hr_is_run_status(status) ? status : hr_crashed(cause, state->command.items[0], status);
}

/* Requeueing would bring a cancelled job back to life. One that ran out of time is ending too. */
static bool is_cancelled(const char *job)
{
    char *state = ask_slurm(job, "%T");
    long end = hr_environment_number("SLURM_JOB_END_TIME");
    bool cancelled = !hr_equal(state, "RUNNING") && (end == 0 || time(NULL) < end);
    free(state);
    return cancelled;
}

static void consider_requeue(const char *job, bool progressed, bool signalled)
{
    long restarts = hr_environment_number("SLURM_RESTART_COUNT");
    /* A signal may have come before the first turn had a chance. */
    if (!progressed && !(signalled && restarts == 0)) {
        hr_log_error("not requeueing job %s, as this turn finished no input", job);
    } else if (restarts >= MAX_REQUEUES) {
        hr_log_error("not requeueing job %s after %ld turns; submit it again", job, restarts);
    } else if (!is_cancelled(job)) {
        hr_log("requeueing job %s to carry on", job);
        char *answer = NULL;
        if (hr_capture((const char *[]){"scontrol", "requeue", job, NULL}, "", &answer) != 0)
            hr_log_error("Slurm would not requeue the job; submit it again to carry on");
        free(answer);
    }
}

static int supervise(const hr_request *request, const char *job, int signals)
{
    supervision state = {.signals = signals};
    char *program = hr_program_path();
    for (char **word = request->rest; *word; word++)
        HR_PUSH(state.command, *word);
    HR_PUSH(state.command, program);
    HR_PUSH(state.command, "run");
    for (size_t i = 0; i < request->run_arguments.count; i++)
        HR_PUSH(state.command, request->run_arguments.items[i]);
    HR_PUSH(state.command, NULL);

    complete_environment(job);
    const char *output = request->job->settings.output;
    long before = hr_progress_mark(output);
    int status = hr_launch_until_done(launch_once, &state, output, hr_progress_mark);
    if (status == HR_EXIT_STOPPED)
        consider_requeue(job, hr_progress_mark(output) != before, state.stopping);
    free(state.command.items);
    free(program);
    return status;
}

static int run(int argc, char **argv)
{
    int signals = hr_watch_signals(0);
    const char *job = getenv("SLURM_JOB_ID");
    hr_request request;
    hr_error error;
    int status = HR_EXIT_USAGE;
    if (hr_request_read(argc, argv, &(hr_own_option){0}, &request, &error) != HR_OK)
        hr_usage_error("supervise", "%s", error.text);
    else if (!request.rest[0])
        hr_usage_error("supervise", "name a launcher after --");
    else if (!job)
        hr_usage_error("supervise", "this command belongs in a script for sbatch");
    else
        status = supervise(&request, job, signals);
    hr_request_free(&request);
    close(signals);
    return status;
}

const hr_command hr_command_supervise = {
    .name = "supervise",
    .summary = "see a run through from inside a Slurm batch script",
    .usage = "usage: harrow supervise JOB [OPTION]... -- LAUNCHER [ARGUMENT]...\n\n"
             "Runs `LAUNCHER ARGUMENT... harrow run JOB OPTION...`, as in\n\n"
             "  exec harrow supervise job.yaml -- srun --mpi=pmix --kill-on-bad-exit\n\n"
             "SIGUSR1 and SIGTERM drain the run. After a crash the ranks are started again. A run\n"
             "that stops early, having made progress, is requeued. The options are --input,\n"
             "--output, --set, --device, --threads, --memory, --time-limit and --prune.\n",
    .run = run,
};
