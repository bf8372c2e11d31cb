/* Runs are killed at seeded random moments and resumed. HARROW_KILLS sets how many; half of them
 * have several ranks, and each third is killed a second time while it resumes. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "cli/process.h"
#include "formats/result_file.h"
#include "tests/run/runs.h"

#define RUN FEATURES "out --set 'steps=[features, stats]' --memory 24M"

/* Returns whether the run was still going. Killing the launcher kills its ranks. */
static bool kill_after(const char *way, double seconds)
{
    char *command = hr_format("exec %s", way);
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    pid_t run = hr_spawn((const char *[]){"sh", "-c", command, NULL},
                         (hr_spawn_options){.streams = {nowhere, nowhere, nowhere}});
    hr_sleep(seconds);
    kill(run, SIGKILL);
    int status;
    hr_reap(run, true, &status);

    close(nowhere);
    free(command);
    return status == 128 + SIGKILL;
}

static void assert_nothing_half_written(void)
{
    glob_t found = {0};
    glob("out/{index.h5,tiles/*}", GLOB_BRACE, NULL, &found);
    hr_error error;
    for (size_t i = 0; i < found.gl_pathc; i++)
        assert_ok(hr_result_verify(found.gl_pathv[i], &error));
    globfree(&found);
}

static double time_unbroken_run(const char *way)
{
    double start = hr_now();
    assert_exits(0, "rm -rf out unbroken; %s && mv out unbroken", way);
    return hr_now() - start;
}

static void killed_runs_end_as_an_unbroken_one(void **state)
{
    (void)state;
    /* Beside the grid, a file big enough to be done in parts, and a header with wrong bounds. */
    enum { BIG_POINTS = 420000 };
    write_grid(5, 5);
    claim_bounds("tiles/22.las", (hr_box){{0, 0}, {1, 1}});
    double *xyz = scatter_points((hr_box){{650200, 6860000}, {650600, 6860200}}, BIG_POINTS, 1);
    write_tile("tiles/big.las", xyz, BIG_POINTS, (tile_style){.scale = 0.01});
    free(xyz);

    const char *ways[] = {RUN, RUN " --ranks 3", "mpirun -n 2 " RUN};
    double seconds[HR_COUNT_OF(ways)];
    for (size_t i = 0; i < HR_COUNT_OF(ways); i++)
        seconds[i] = time_unbroken_run(ways[i]);
    const char *asked = getenv("HARROW_KILLS");
    long runs = asked ? strtol(asked, NULL, 10) : 8, killed = 0;
    for (long seed = 0; killed < runs; seed++) {
        hr_random random = {(uint64_t)seed};
        long way = seed % 4 % 3;
        assert_exits(0, "rm -rf out");
        killed += kill_after(ways[way], hr_random_between(&random, 0, seconds[way]));
        assert_nothing_half_written();
        if (seed % 3 == 2) {
            kill_after(ways[0], hr_random_between(&random, 0, seconds[0] / 2));
            assert_nothing_half_written();
        }
        assert_exits(0,
                     "echo seed %ld; %s && harrow diff unbroken out && "
                     "harrow verify out && rmdir out/.harrow/parts",
                     seed, ways[seed % 8 == 0]);
    }
    printf("%ld killed runs were resumed\n", killed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(killed_runs_end_as_an_unbroken_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
