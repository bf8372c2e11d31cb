#include "cli/launch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "cli/bundle.h"
#include "cli/commands.h"
#include "cli/process.h"
#include "cli/relaunch.h"
#include "cli/tether.h"

/* timeout(1) signals us and then our group; no hand presses Ctrl-C twice so fast. */
#define DOUBLED_SIGNAL_SECONDS 0.05

/* How long mpirun gets to tidy up once its ranks have been dropped. */
#define TIDY_SECONDS 5.0

typedef struct {
    int ranks;
    char *const *arguments;
    int launches;
    int signals;
    double stopped_at; /* when a stop was first asked for; 0 if none was */
} run_state;

typedef struct {
    run_state *run;
    pid_t mpirun; /* 0 once it has ended */
    int mpirun_status;
    int listener; /* -1 once all have connected, or none are wanted any more */
    int *tethers; /* -1 once closed */
    int connected, open, ended;
    double dropped_at; /* 0 while the ranks are wanted */
    int status;        /* rank 0's */
    bool crashed;
    hr_rank_end crash; /* the first */
} launch_state;

static pid_t start_mpirun(int ranks, const char *tether_name, int log)
{
    static const char *const settings[][2] = {
        {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
        {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
        /* Stay on this host inside an allocation: Open MPI 4's name, then 5's. */
        {"OMPI_MCA_ras", "^slurm,tm,lsf,gridengine"},
        {"PRTE_MCA_ras", "^slurm,pbs,lsf,gridengine"},
        /* Nor need it find ssh. */
        {"OMPI_MCA_plm", "isolated"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(settings); i++)
        setenv(settings[i][0], settings[i][1], 1);

    char *mpirun = hr_mpirun_path();
    char *program = hr_program_path();
    char *count = hr_format("%d", ranks);
    const char *command[] = {mpirun,  "-n",   count,       "--bind-to", "none", "--oversubscribe",
                             program, "rank", tether_name, NULL};
    int nothing = hr_memory_file("", 0);
    hr_spawn_options options = {
        .streams = {nothing, log, log}, .detached = true, .orphan_signal = SIGTERM};
    pid_t child = hr_spawn(command, options);
    close(nothing);
    free(count);
    free(program);
    free(mpirun);
    return child;
}

static void stop_listening(launch_state *launch)
{
    if (launch->listener >= 0)
        close(launch->listener);
    launch->listener = -1;
}

static void signal_ranks(const launch_state *launch, int number)
{
    for (int i = 0; i < launch->connected && launch->listener < 0; i++)
        send(launch->tethers[i], &number, sizeof number, MSG_NOSIGNAL);
}

/* Hangs up, which kills the ranks and so ends mpirun. */
static void drop_ranks(launch_state *launch)
{
    stop_listening(launch);
    for (int i = 0; i < launch->connected; i++)
        shutdown(launch->tethers[i], SHUT_WR);
    if (launch->dropped_at == 0)
        launch->dropped_at = hr_now();
}

/* What a first launch forced stays marked in the ledger. Forcing again would undo its work. */
static int pack_arguments(const run_state *run)
{
    hr_bytes packed = {0};
    for (char *const *argument = run->arguments; *argument; argument++)
        if (run->launches == 0 || !hr_equal(*argument, "--force"))
            hr_put(&packed, *argument, strlen(*argument) + 1);
    int file = hr_memory_file(packed.items, packed.count);
    free(packed.items);
    return file;
}

/* No rank starts before all are there, so a failure of mpirun until then has run nothing. */
static void admit_rank(launch_state *launch)
{
    int tether = hr_tether_accept(launch->listener);
    if (tether < 0)
        return;
    launch->tethers[launch->connected++] = tether;
    launch->open++;
    if (launch->connected < launch->run->ranks)
        return;
    stop_listening(launch);
    hr_rank_start start = {pack_arguments(launch->run), STDOUT_FILENO, STDERR_FILENO};
    for (int i = 0; i < launch->connected; i++)
        hr_tether_send_start(launch->tethers[i], start);
    close(start.arguments);
    launch->run->launches++;
}

static void hear_rank(launch_state *launch, int *tether)
{
    hr_rank_end end;
    ssize_t size = recv(*tether, &end, sizeof end, 0);
    /* A signal that the other end never read shows as a reset, ahead of its answer. */
    if (size < 0 && errno == ECONNRESET)
        return;
    if (size != sizeof end) {
        close(*tether);
        *tether = -1;
        launch->open--;
        return;
    }
    launch->ended++;
    if (end.rank == 0)
        launch->status = end.status;
    if (!hr_is_run_status(end.status) && launch->dropped_at == 0) {
        launch->crashed = true;
        launch->crash = end;
        drop_ranks(launch);
    }
}

static void stop(launch_state *launch, int number)
{
    run_state *run = launch->run;
    bool again = run->stopped_at != 0;
    if (!again)
        run->stopped_at = hr_now();
    bool insists = number == SIGINT && hr_now() - run->stopped_at > DOUBLED_SIGNAL_SECONDS;
    if (insists || launch->listener >= 0)
        drop_ranks(launch);
    else if (!again)
        signal_ranks(launch, SIGUSR1);
}

static void take_signal(launch_state *launch, int number)
{
    if (number == SIGTSTP) {
        signal_ranks(launch, SIGSTOP);
        raise(SIGSTOP);
        signal_ranks(launch, SIGCONT);
    } else if (number != SIGCHLD) {
        stop(launch, number);
    } else if (launch->mpirun && hr_reap(launch->mpirun, false, &launch->mpirun_status)) {
        launch->mpirun = 0;
        drop_ranks(launch);
    }
}

/* Returns once mpirun and every rank are gone. */
static void attend(launch_state *launch)
{
    struct pollfd *watched = HR_NEW(struct pollfd, (size_t)launch->run->ranks + 2);
    while (launch->mpirun || launch->open > 0) {
        int tethers = launch->connected;
        for (int i = 0; i < tethers; i++)
            watched[i] = (struct pollfd){.fd = launch->tethers[i], .events = POLLIN};
        watched[tethers] = (struct pollfd){.fd = launch->listener, .events = POLLIN};
        watched[tethers + 1] = (struct pollfd){.fd = launch->run->signals, .events = POLLIN};
        poll(watched, (nfds_t)tethers + 2, launch->dropped_at != 0 ? 100 : -1);

        for (int i = 0; i < tethers; i++)
            if (watched[i].revents)
                hear_rank(launch, &launch->tethers[i]);
        for (int number; (number = hr_next_signal(launch->run->signals));)
            take_signal(launch, number);
        if (watched[tethers].revents && launch->listener >= 0)
            admit_rank(launch);
        if (launch->mpirun && launch->dropped_at != 0 &&
            hr_now() - launch->dropped_at > TIDY_SECONDS)
            kill(launch->mpirun, SIGKILL);
    }
    free(watched);
}

/* mpirun's own output is shown only where nothing else explains the failure. */
static int outcome(const launch_state *launch, const char *mpirun_said, hr_error *cause)
{
    const run_state *run = launch->run;
    /* mpirun fails if a rank aborted or left MPI unfinished, whatever status that rank gave. */
    if (!launch->crashed && launch->ended == run->ranks && launch->mpirun_status == 0)
        return launch->status;
    if (run->stopped_at != 0) {
        hr_log("stopped; the same command carries on");
        return HR_EXIT_STOPPED;
    }
    if (launch->crashed) {
        hr_short_text who;
        snprintf(who.text, sizeof who.text, "rank %d", launch->crash.rank);
        return hr_crashed(cause, who.text, launch->crash.status);
    }
    fputs(mpirun_said, stderr);
    if (launch->connected == run->ranks)
        return hr_crashed(cause, "mpirun", launch->mpirun_status);
    hr_log_error("mpirun could not start %d rank%s", run->ranks, hr_plural(run->ranks));
    return HR_EXIT_NO_LAUNCH;
}

static int launch_once(void *context, hr_error *cause)
{
    run_state *run = context;
    hr_short_text name;
    launch_state launch = {.run = run, .listener = hr_tether_listen(&name)};
    if (launch.listener < 0) {
        hr_log_error("cannot listen for the ranks: %s", strerror(errno));
        return HR_EXIT_NO_LAUNCH;
    }
    int log = hr_memory_file("", 0);
    launch.tethers = HR_NEW(int, (size_t)run->ranks);
    launch.mpirun = start_mpirun(run->ranks, name.text, log);
    attend(&launch);
    char *mpirun_said = hr_memory_file_text(log, NULL);
    int status = outcome(&launch, mpirun_said, cause);
    free(mpirun_said);
    free(launch.tethers);
    close(log);
    return status;
}

int hr_launch_ranks(int ranks, char *const *arguments, const char *output,
                    long (*progress)(const char *output))
{
    run_state run = {.ranks = ranks, .arguments = arguments, .signals = hr_watch_signals(SIGTSTP)};
    int status = hr_launch_until_done(launch_once, &run, output, progress);
    close(run.signals);
    return status;
}
