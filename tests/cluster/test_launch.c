/* The launcher, on real MPI ranks. They are this program again, acting as its arguments say. */
#include <fcntl.h>
#include <glob.h>
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/launch.h"
#include "cli/process.h"
#include "run/ranks/startup.h"
#include "tests/support/testing.h"

#define ARGUMENTS(...) ((char *[]){"act", __VA_ARGS__, NULL})

static volatile sig_atomic_t draining;

static void drain(int number)
{
    (void)number;
    draining = 1;
}

static void leave_mark(const char *kind)
{
    char *name = hr_format("%s.%d", kind, getpid());
    close(open(name, O_CREAT | O_WRONLY, 0600));
    free(name);
}

/* Counts the marks of a kind, and gives the process that left the first. */
static long find_marks(const char *kind, pid_t *first)
{
    char *pattern = hr_format("%s.*", kind);
    glob_t found;
    long count = glob(pattern, 0, NULL, &found) == 0 ? (long)found.gl_pathc : 0;
    if (count > 0 && first)
        *first = (pid_t)strtol(strchr(found.gl_pathv[0], '.') + 1, NULL, 10);
    globfree(&found);
    free(pattern);
    return count;
}

static long count_marks(const char *kind)
{
    return find_marks(kind, NULL);
}

static int cores_allowed(void)
{
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    return CPU_COUNT(&cores);
}

static int act_as_rank(const char *part, char **arguments)
{
    int rank = 0, number = (int)strtol(arguments[0], NULL, 10);
    signal(SIGUSR1, drain);
    hr_prefer_shared_memory();
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    leave_mark("started");
    if (arguments[1] && hr_equal(arguments[1], "--force"))
        leave_mark("forced");
    MPI_Barrier(MPI_COMM_WORLD);
    if (hr_equal(part, "echo") && rank == 0) {
        for (char **argument = arguments; *argument; argument++)
            printf("[%s]", *argument);
        printf(" on %d cores", cores_allowed());
    } else if (hr_equal(part, "crash") && rank == 1 && count_marks("crashed") < number) {
        leave_mark("crashed");
        abort();
    } else if (hr_equal(part, "abort") && rank == 1) {
        MPI_Abort(MPI_COMM_WORLD, 1);
    } else if (hr_equal(part, "work") || hr_equal(part, "hang")) {
        while (!draining || hr_equal(part, "hang"))
            hr_sleep(0.01);
        leave_mark("drained");
    }
    MPI_Finalize();
    if (rank != 0)
        return 0;
    return draining ? HR_EXIT_STOPPED : hr_equal(part, "exit") ? number : 0;
}

/* Starts a launcher in a group of its own, writing to the file "log". Marks of the kind `progress`
 * stand for settled inputs. */
static pid_t start(int ranks, char *const *arguments, const char *progress)
{
    fflush(NULL);
    sigset_t stops, before;
    sigfillset(&stops);
    sigprocmask(SIG_BLOCK, &stops, &before);
    pid_t launcher = fork();
    if (launcher == 0) {
        int log = open("log", O_CREAT | O_WRONLY | O_TRUNC, 0600);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        setpgid(0, 0);
        _exit(hr_launch_ranks(ranks, arguments, progress, count_marks));
    }
    setpgid(launcher, launcher);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return launcher;
}

static int finish(pid_t launcher)
{
    int status = 0;
    hr_reap(launcher, true, &status);
    return status;
}

static void await_marks(const char *kind, long count)
{
    while (count_marks(kind) < count)
        hr_sleep(0.01);
}

static void assert_log(const char *words, bool whole)
{
    char *log = read_file("log", NULL);
    if (whole)
        assert_string_equal(log, words);
    assert_contains(log, words);
    free(log);
}

/* The process's state as ps shows it, or 'Z' if it is gone. */
static char state_of(pid_t process)
{
    char *path = hr_format("/proc/%d/stat", process), line[256] = "";
    FILE *file = fopen(path, "r");
    free(path);
    const char *name_end = file && fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    if (file)
        fclose(file);
    return name_end ? name_end[2] : 'Z';
}

static void await_state(pid_t process, char state)
{
    for (double deadline = hr_now() + 30; state_of(process) != state; hr_sleep(0.01))
        assert_true(hr_now() < deadline);
}

static void rank_zero_gives_the_status_and_mpirun_says_nothing(void **state)
{
    (void)state;
    char *const statuses[] = {"0", "1", "2", "75"};
    for (size_t i = 0; i < HR_COUNT_OF(statuses); i++) {
        assert_int_equal(finish(start(2, ARGUMENTS("exit", statuses[i]), "none")),
                         strtol(statuses[i], NULL, 10));
        assert_log("", true);
    }
    assert_int_equal(count_marks("started"), 8);
}

static void unbound_ranks_get_odd_arguments_as_they_are(void **state)
{
    (void)state;
    char *const *odd = ARGUMENTS("echo", ":", "", "-mca", "--help", "a\n'b' \"$c\" *", "-n");
    assert_int_equal(finish(start(2, odd, "none")), 0);
    char *expected =
        hr_format("[:][][-mca][--help][a\n'b' \"$c\" *][-n] on %d cores", cores_allowed());
    assert_log(expected, true);
    free(expected);
}

static void there_may_be_more_ranks_than_cores(void **state)
{
    (void)state;
    int ranks = HR_MIN(cores_allowed() + 1, 9);
    assert_int_equal(finish(start(ranks, ARGUMENTS("exit", "0"), "none")), 0);
    assert_int_equal(count_marks("started"), ranks);
}

static void a_failure_of_mpirun_is_not_a_runs_status(void **state)
{
    (void)state;
    setenv("OMPI_MCA_rmaps_base_mapping_policy", "nonsense", 1);
    setenv("PRTE_MCA_rmaps_default_mapping_policy", "nonsense", 1);
    pid_t launcher = start(2, ARGUMENTS("exit", "0"), "none");
    unsetenv("OMPI_MCA_rmaps_base_mapping_policy");
    unsetenv("PRTE_MCA_rmaps_default_mapping_policy");
    assert_int_equal(finish(launcher), HR_EXIT_NO_LAUNCH);
    assert_log("nonsense", false);
    assert_log("mpirun could not start 2 ranks", false);
}

static void stop_signals_to_the_whole_group_drain_every_rank(void **state)
{
    (void)state;
    const int stops[] = {SIGINT, SIGTERM, SIGUSR1};
    for (long i = 0; i < 3; i++) {
        pid_t launcher = start(2, ARGUMENTS("work", "0"), "none");
        await_marks("started", 2 * (i + 1));
        kill(-launcher, stops[i]);
        assert_int_equal(finish(launcher), HR_EXIT_STOPPED);
        assert_int_equal(count_marks("drained"), 2 * (i + 1));
        assert_log("", true);
    }
}

static void a_stop_at_any_moment_of_the_start_gives_75(void **state)
{
    (void)state;
    const double delays[] = {0, 0.005, 0.02, 0.05, 0.1, 0.2};
    for (size_t i = 0; i < HR_COUNT_OF(delays); i++) {
        pid_t launcher = start(2, ARGUMENTS("work", "0"), "none");
        hr_sleep(delays[i]);
        kill(launcher, SIGTERM);
        assert_int_equal(finish(launcher), HR_EXIT_STOPPED);
    }
}

static void a_second_interrupt_kills(void **state)
{
    (void)state;
    pid_t launcher = start(2, ARGUMENTS("hang", "0"), "none"), rank = 0;
    await_marks("started", 2);
    int status = 0;
    for (; !hr_reap(launcher, false, &status); hr_sleep(0.1))
        kill(launcher, SIGINT);
    assert_int_equal(status, HR_EXIT_STOPPED);
    assert_int_equal(find_marks("started", &rank), 2);
    await_state(rank, 'Z');
}

static void ranks_pause_resume_and_die_with_the_launcher(void **state)
{
    (void)state;
    pid_t launcher = start(2, ARGUMENTS("hang", "0"), "none"), rank = 0;
    await_marks("started", 2);
    find_marks("started", &rank);
    kill(launcher, SIGTSTP);
    await_state(rank, 'T');
    await_state(launcher, 'T');
    kill(launcher, SIGCONT);
    await_state(rank, 'S');
    kill(launcher, SIGKILL);
    assert_int_equal(finish(launcher), 128 + SIGKILL);
    await_state(rank, 'Z');
}

static void a_killed_rank_is_started_again(void **state)
{
    (void)state;
    pid_t launcher = start(2, ARGUMENTS("work", "0"), "none"), rank = 0;
    await_marks("started", 2);
    assert_int_equal(find_marks("started", &rank), 2);
    kill(rank, SIGKILL);
    await_marks("started", 4);
    kill(launcher, SIGUSR1);
    assert_int_equal(finish(launcher), HR_EXIT_STOPPED);
    assert_log("ended on signal 9 (Killed); starting the ranks again", false);
}

static void crashes_are_outlasted_while_there_is_progress(void **state)
{
    (void)state;
    assert_int_equal(finish(start(2, ARGUMENTS("crash", "6", "--force"), "crashed")), 0);
    assert_int_equal(count_marks("started"), 14);
    assert_int_equal(count_marks("forced"), 2);
    assert_log("rank 1 ended on signal 6", false);
}

static void aborts_without_progress_are_given_up_on(void **state)
{
    (void)state;
    assert_int_equal(finish(start(2, ARGUMENTS("abort", "0"), "none")), HR_EXIT_STOPPED);
    assert_int_equal(count_marks("started"), 10);
    assert_log("giving up after 5 launches in a row without progress", false);
}

int main(int argc, char **argv)
{
    if (argc > 1 && hr_equal(argv[1], "rank"))
        return hr_command_rank.run(argc - 1, argv + 1);
    if (argc > 3 && hr_equal(argv[1], "act"))
        return act_as_rank(argv[2], argv + 3);

    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    const struct CMUnitTest tests[] = {
        scratch_test(rank_zero_gives_the_status_and_mpirun_says_nothing),
        scratch_test(unbound_ranks_get_odd_arguments_as_they_are),
        scratch_test(there_may_be_more_ranks_than_cores),
        scratch_test(a_failure_of_mpirun_is_not_a_runs_status),
        scratch_test(stop_signals_to_the_whole_group_drain_every_rank),
        scratch_test(a_stop_at_any_moment_of_the_start_gives_75),
        scratch_test(a_second_interrupt_kills),
        scratch_test(ranks_pause_resume_and_die_with_the_launcher),
        scratch_test(a_killed_rank_is_started_again),
        scratch_test(crashes_are_outlasted_while_there_is_progress),
        scratch_test(aborts_without_progress_are_given_up_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
