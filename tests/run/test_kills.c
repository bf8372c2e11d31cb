/* Runs are killed at seeded random moments and resumed. HARROW_KILLS sets how many; half of them
 * have several ranks, and each third is killed a second time while it resumes. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "cli/process.h"
#include "formats/result_file.h"
#include "tests/run/runs.h"
#include "tests/support/bitmaps.h"

#define RUN FEATURES "out --set 'steps=[features, stats]' --memory 24M"

enum { WAYS = 3 };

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
    glob("out/{index.h5,*/*.h5}", GLOB_BRACE, NULL, &found);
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

static void kill_and_resume(const char *const ways[WAYS])
{
    double seconds[WAYS];
    for (size_t i = 0; i < WAYS; i++)
        seconds[i] = time_unbroken_run(ways[i]);
    const char *asked = getenv("HARROW_KILLS");
    long runs = asked ? strtol(asked, NULL, 10) : 6, killed = 0;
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
                     "harrow verify out && rmdir out/.harrow/parts && "
                     "{ ! test -e unbroken/exports || diff -r {unbroken,out}/exports; }",
                     seed, ways[seed % 8 == 0]);
    }
    printf("%ld killed runs were resumed\n", killed);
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
    kill_and_resume(ways);
}

static void write_track(int number)
{
    hr_bytes text = {0};
    hr_put(&text, "a_x,a_y\n", strlen("a_x,a_y\n"));
    hr_random random = {(uint64_t)number};
    for (int row = 0; row < 500; row++) {
        char line[64];
        hr_put(&text, line,
               (size_t)snprintf(line, sizeof line, "%d,%g\n", row,
                                hr_random_between(&random, 0, 500)));
    }
    char *path = hr_format("tracks/%d.csv", number);
    write_file(path, text.items, text.count);
    free(path);
    free(text.items);
}

static void so_do_those_of_images_recordings_and_their_exports(void **state)
{
    (void)state;
    for (int i = 0; i < 60; i++) {
        char *path = hr_format("pictures/%d.bmp", i);
        write_bitmap(path, 90, 120, 1, i * i / 40.0);
        free(path);
    }
    for (int i = 0; i < 12; i++)
        write_track(i);
    write_text_file("job.yaml",
                    "output: out\npipelines:\n"
                    "  images: {images: pictures, shard: 7, steps: [preprocess: {size: [32, 32]}, "
                    "stats], export: csv}\n"
                    "  clip: {frames: pictures, segment: 0.2, steps: [motion, flow], export: csv}\n"
                    "  tracks: {csv: tracks, steps: [distance: {from: a, to: [0, 0]}, normalize: "
                    "{of: distance}]}\n");
    kill_and_resume((const char *[]){"harrow run job.yaml", "harrow run job.yaml --ranks 3",
                                     "mpirun -n 2 harrow run job.yaml"});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(killed_runs_end_as_an_unbroken_one),
        scratch_test(so_do_those_of_images_recordings_and_their_exports)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
