/* A program that uses libharrow. Each argument is something to do, in order; `run` prints a line.
 */
#include <dirent.h>
#include <fenv.h>
#include <locale.h>
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harrow/harrow.h"

static harrow_job *job;

static harrow_status interrupt(const harrow_step *step, harrow_call *call)
{
    (void)call;
    if (harrow_step_state(step) != job)
        return harrow_fail(HARROW_BAD_INPUT, "the program's data was lost");
    if (harrow_step_number(step, "signal") == 1)
        raise(SIGTERM);
    return harrow_job_run(job, 0) == HARROW_BAD_USAGE && strstr(harrow_error(), "already")
               ? HARROW_OK
               : harrow_fail(HARROW_BAD_INPUT, "a second run was let in");
}

static void define(harrow_plugin *plugin, void *data)
{
    harrow_step *step = harrow_define_step(plugin, "own", HARROW_POINTS, "zeros", interrupt);
    harrow_step_option(step, "signal", HARROW_FLAG, "false", 0, 0, "raise SIGTERM");
    harrow_step_writes(step, "zero", HARROW_UINT8, 1, "1", "0");
    harrow_step_keep(step, data, NULL);
}

static void on_signal(int number)
{
    (void)number;
    harrow_stop();
}

static int count_entries(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    for (; folder && readdir(folder); count++) {
    }
    if (folder)
        closedir(folder);
    return count;
}

/* What a run must leave as it was, as one line. */
static void print_state(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    printf("state:");
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        printf(" %p/%d", (void *)action.sa_handler, sigismember(&blocked, number));
    }
    printf(" %d %d", fegetround(), fegetexcept());
    size_t environment = 0;
    for (char **variable = environ; *variable; variable++)
        environment += strlen(*variable);
    printf(" %zu %d files %.1f\n", environment, count_entries("/proc/self/fd"), 0.5);
}

static void check_ranks(void)
{
    int one = 1, ranks = 0;
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d ranks\n", ranks);
}

static void start_mpi(void)
{
    MPI_Init(NULL, NULL);
}

static void end_mpi(void)
{
    MPI_Finalize();
}

static void catch_signal(void)
{
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_signal}, NULL);
}

static void add_steps(void)
{
    harrow_job_add_steps(job, define, job);
}

static void take_locale(void)
{
    setlocale(LC_ALL, "");
}

static void change_arithmetic(void)
{
    fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
}

static void fail_on_rank_one(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    if (rank && *rank == '1')
        exit(3);
}

static bool act(char *word)
{
    static const struct {
        const char *word;
        void (*act)(void);
    } actions[] = {{"state", print_state},     {"ranks", check_ranks},
                   {"init", start_mpi},        {"finalize", end_mpi},
                   {"catch", catch_signal},    {"steps", add_steps},
                   {"locale", take_locale},    {"stop", harrow_stop},
                   {"fail", fail_on_rank_one}, {"arithmetic", change_arithmetic}};
    for (size_t i = 0; i < sizeof actions / sizeof actions[0]; i++) {
        if (strcmp(word, actions[i].word) == 0) {
            actions[i].act();
            return true;
        }
    }
    char *value = strchr(word, '=');
    if (!value)
        return false;
    *value++ = '\0';
    if (strcmp(word, "run") == 0) {
        harrow_status status = harrow_job_run(job, (unsigned)strtoul(value, NULL, 10));
        printf("status %d: %s\n", (int)status, status == HARROW_OK ? "done" : harrow_error());
    } else if (strcmp(word, "replace") == 0) {
        return rename(value, "libmine.so") == 0;
    } else if (strcmp(word, "input") == 0) {
        harrow_job_add_input(job, value);
    } else {
        harrow_job_set(job, word, value);
    }
    return true;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    job = harrow_job_create(argv[1]);
    bool understood = true;
    for (int i = 2; i < argc && understood; i++)
        understood = act(argv[i]);
    harrow_job_destroy(job);
    return understood ? 0 : 64;
}
