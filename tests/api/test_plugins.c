/* Plug-ins' steps in whole runs: the example's, and those of steps.c and flawed_steps.c. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tests/run/runs.h"
#include "tests/support/bitmaps.h"
#include "tests/support/stored_values.h"

#define RELIEF API_DIR "/librelief.so"
#define STEPS API_DIR "/libtest_steps.so"
#define BUILD_RELIEF                                                                               \
    C_COMPILER " -shared -fPIC -o libmine.so " HARROW_SOURCE_DIR "/examples/relief.c "
#define HEADERS "-I" HARROW_SOURCE_DIR "/include "

static void write_job(const char *plugins, const char *pipeline)
{
    char *job = hr_format("output: out\nplugins: [%s]\npipelines:\n  p: {%s}\n", plugins, pipeline);
    write_text_file("job.yaml", job);
    free(job);
}

static void assert_column(const char *path, const char *name, const double *expected, size_t count)
{
    double *values = stored_exactly(path, "frames", name, count);
    assert_memory_equal(values, expected, count * sizeof *values);
    free(values);
}

/* The points of both tiles, which are on a grid of centimetres. */
static double *both_tiles(void)
{
    double *xyz = HR_NEW(double, 6 * TILE_POINTS);
    for (size_t i = 0; i < 2; i++) {
        double *tile = grid_points((int)i, 0, 0);
        memcpy(xyz + 3 * i * TILE_POINTS, tile, sizeof(double[TILE_POINTS][3]));
        free(tile);
    }
    return xyz;
}

static void points_see_their_halo(void **state)
{
    (void)state;
    write_grid(2, 1);
    write_job(RELIEF, "lidar: tiles, steps: [relief: {k: 64, radius: 1.995}]");
    assert_exits(0, "harrow run job.yaml");
    double *relief = stored_exactly("out/p/00.las.h5", "points", "relief", TILE_POINTS),
           *xyz = both_tiles();
    int from_halo = 0;
    for (size_t row = 0; row < TILE_POINTS; row++) {
        const double *own = xyz + 3 * row, *lowest = own;
        for (const double *other = xyz; other < xyz + 6 * TILE_POINTS; other += 3)
            if (other[2] < lowest[2] &&
                hypot(hypot(other[0] - own[0], other[1] - own[1]), other[2] - own[2]) <= 1.995)
                lowest = other;
        from_halo += lowest >= xyz + 3 * TILE_POINTS;
        assert_true(fabs(relief[row] - (own[2] - lowest[2])) < 1e-6);
    }
    assert_true(from_halo > 5);
    free(relief);
    free(xyz);
}

static void points_have_no_seams_after_other_steps(void **state)
{
    (void)state;
    write_grid(2, 1);
    double *xyz = both_tiles();
    write_tile("whole/all.las", xyz, 2 * (size_t)TILE_POINTS,
               (tile_style){.offset = {xyz[0], xyz[1]}, .scale = 0.01});
    write_job(STEPS ", " RELIEF ", " STEPS,
              "lidar: tiles, steps: [denoise, features: {radius: 2}, borrow, relief]");
    assert_exits(0, "harrow run job.yaml && harrow run job.yaml --input whole --output one");
    double *whole =
        stored_exactly("one/p/all.las.h5", "points", "borrowed", 2 * (size_t)TILE_POINTS);
    double *east = stored_exactly("out/p/10.las.h5", "points", "borrowed", TILE_POINTS);
    assert_memory_equal(whole + TILE_POINTS, east, TILE_POINTS * sizeof *east);
    assert_true(east[0] != east[1]);
    assert_exits(
        0, "harrow run job.yaml --output ranks --ranks 2 --memory 1M && harrow diff out ranks");
    assert_exits(2, "harrow run job.yaml --set borrow.radius=4 --output far");
    assert_contains(said, "within 4 m, but has declared a reach of 3 m");
    free(xyz);
    free(whole);
    free(east);
}

static void the_cuda_kernel_gives_the_same_bits(void **state)
{
    (void)state;
    write_grid(2, 1);
    write_job(API_DIR "/librelief_sim.so", "lidar: tiles, steps: [relief: {k: 8}]");
    assert_exits(0, "harrow-sim run job.yaml --device cpu");
    assert_exits(0, "harrow-sim run job.yaml --device cuda --output gpu && harrow diff out gpu");
    assert_exits(0, "harrow status gpu --json | grep '\"device\": \"cuda\"'");
    assert_exits(0, "HARROW_SIM_FAIL_ALLOC=4 harrow-sim run job.yaml --device cuda --output short "
                    "&& harrow diff out short");
}

static void a_rebuilt_plug_in_redoes_its_results(void **state)
{
    (void)state;
    write_grid(2, 1);
    write_job("libmine.so", "lidar: tiles, steps: [relief]");
    assert_exits(0, BUILD_RELIEF HEADERS "&& harrow run job.yaml");
    assert_exits(
        0, "mkdir moved && mv job.yaml libmine.so tiles out moved && harrow run moved/job.yaml");
    assert_int_equal(figure("moved/out", "skipped"), 2);
    assert_exits(0, "cd moved && " BUILD_RELIEF HEADERS "-O1 && harrow run job.yaml");
    assert_int_equal(figure("moved/out", "processed"), 2);
    assert_exits(0, "harrow run moved/job.yaml --set relief.k=5");
    assert_int_equal(figure("moved/out", "processed"), 2);
    assert_exits(2, "harrow run moved/job.yaml --set k=65");
    assert_contains(said, "'k' must be a whole number from 2 to 64");
}

static void launchers_and_help_know_the_steps(void **state)
{
    (void)state;
    write_grid(2, 1);
    write_job(RELIEF, "lidar: tiles, steps: [relief]");
    assert_exits(0, "mpirun -n 2 harrow run job.yaml");
    assert_int_equal(figure("out", "ranks"), 2);
    assert_exits(0, "harrow export out --to csv --output csv && head -n 1 csv/00* | grep relief");
    assert_exits(0, "harrow submit job.yaml --print");
    assert_exits(2, "harrow submit job.yaml --print --set plugins=");
    assert_contains(said, "unknown step 'relief'");
    assert_exits(0, "harrow steps --plugin " RELIEF " --plugin " STEPS
                    " | grep -c -e relief -e window_sum");
    assert_contains(said, "2");
    assert_exits(0, "harrow steps relief --plugin " RELIEF);
    assert_contains(said, "k: a whole number from 2 to 64; default 16");
    assert_contains(said, "relief: float32; unit: m");
    assert_exits(1,
                 "LD_DEBUG=files harrow steps --plugin " RELIEF " 2>&1 | grep 'init: .*libharrow'");
}

static void pictures_come_with_their_previous_frame(void **state)
{
    (void)state;
    enum { FRAMES = 12, HEIGHT = 6, WIDTH = 10, PIXELS = HEIGHT * WIDTH };
    for (int i = 0; i < FRAMES; i++) {
        char *path = hr_format("walk/%d.bmp", i);
        write_bitmap(path, HEIGHT, WIDTH, 1, i);
        free(path);
    }
    write_job(
        STEPS,
        "frames: walk, frame_rate: 10, segment: 0.5, keep: all, steps: [preprocess: {resize: none, "
        "dtype: uint8}, sample: {moving: true, green: true}]");
    assert_exits(0, "harrow run job.yaml --set batch=2");
    const char *result = "out/p/walk.h5";
    double *tensor = stored_exactly(result, "frames", "tensor", 3 * (size_t)FRAMES * PIXELS);
    double *green = stored_exactly(result, "frames", "green", (size_t)FRAMES * PIXELS);
    double *change = stored_exactly(result, "frames", "change", FRAMES);
    assert_true(isnan(change[0]) && change[1] != 0);
    for (size_t i = 0; i < FRAMES; i++) {
        const double *frame = tensor + 3 * i * PIXELS;
        assert_memory_equal(green + i * PIXELS, frame + PIXELS, PIXELS * sizeof *green);
        assert_true(i == 0 || change[i] == frame[0] - *(frame - 3 * (size_t)PIXELS));
    }
    assert_exits(0, "harrow run job.yaml --output few --set keep=change");
    assert_column("few/p/walk.h5", "change", change, FRAMES);
    assert_exits(0, "harrow-sim run job.yaml --output gpu --device cuda && harrow diff out gpu");
    free(tensor);
    free(green);
    free(change);
}

static void an_earlier_step_s_pixels_can_be_read(void **state)
{
    (void)state;
    enum { FRAMES = 5, HEIGHT = 32, WIDTH = 40, VALUES = HEIGHT * WIDTH * 2 };
    for (int i = 0; i < FRAMES; i++) {
        char *path = hr_format("walk/%d.bmp", i);
        write_bitmap(path, HEIGHT, WIDTH, 1, i);
        free(path);
    }
    write_job(STEPS, "frames: walk, frame_rate: 10, segment: 0.3, keep: all, steps: [flow, peek]");
    assert_exits(0, "harrow run job.yaml --set batch=2");
    double *flow = stored_exactly("out/p/walk.h5", "frames", "flow", (size_t)FRAMES * VALUES);
    double *seen = stored_exactly("out/p/walk.h5", "frames", "seen", 5 * (size_t)FRAMES);
    for (size_t i = 1; i < FRAMES; i++) {
        const double expected[] = {HEIGHT, WIDTH, 2, 1, flow[(i + 1) * VALUES - 1]};
        assert_memory_equal(seen + 5 * i, expected, sizeof expected);
    }
    assert_exits(0, "harrow-sim run job.yaml --output gpu --device cuda --set keep=seen");
    assert_column("gpu/p/walk.h5", "seen", seen, 5 * (size_t)FRAMES);
    free(flow);
    free(seen);
}

static void images_may_go_through_the_kernels(void **state)
{
    (void)state;
    write_bitmap("photos/a.bmp", 9, 7, 1, 0);
    write_bitmap("photos/b.bmp", 4, 12, 2, 0);
    write_job(STEPS, "images: photos, shard: 64, keep: all, steps: [sample, shrink, preprocess: "
                     "{size: 2, dtype: uint8}]");
    assert_exits(0, "harrow run job.yaml && cp out/p/shard-*.h5 shard.h5");
    double *small = stored_exactly("shard.h5", "images", "small", 24),
           *tensor = stored_exactly("shard.h5", "images", "tensor", 24);
    double *corner = stored_exactly("shard.h5", "images", "corner", 6);
    assert_memory_equal(small, tensor, 24 * sizeof *small);
    assert_true(corner[1] == 9 && corner[2] == 7 && corner[4] == 4 && corner[5] == 12);
    assert_exits(0, "harrow-sim run job.yaml --output gpu --device cuda && harrow diff out gpu");
    assert_exits(2, "harrow run job.yaml --set moving=true");
    assert_contains(said, "the previous frame, which images do not have");
    assert_exits(2, "harrow run job.yaml --set green=true");
    assert_contains(said, "needs `video` or `frames`");
    free(small);
    free(tensor);
    free(corner);
}

static void frames_are_of_one_recording(void **state)
{
    (void)state;
    write_text_file("tables/a.csv", "x,y\n1,0\n2,0\n4,0\n8,0\n");
    write_text_file("tables/b.csv", "x,y\n16,0\n32,0\n");
    write_text_file("weight.txt", "2");
    write_job(
        STEPS,
        "csv: tables, steps: [window_sum: {of: x}, window_sum: {of: sum, as: all, whole: true, "
        "weight: weight.txt}]");
    assert_exits(0, "harrow run job.yaml");
    assert_column("out/p/a.csv.h5", "sum", (double[]){3, 7, 14, 12}, 4);
    assert_column("out/p/b.csv.h5", "sum", (double[]){48, 48}, 2);
    assert_column("out/p/a.csv.h5", "all", (double[]){72, 72, 72, 72}, 4);
    assert_exits(0, "echo 3 > weight.txt; harrow run job.yaml");
    assert_column("out/p/b.csv.h5", "all", (double[]){288, 288}, 2);
    assert_exits(2, "echo none > weight.txt; harrow run job.yaml");
    assert_contains(said, "job.yaml:4: window_sum: the weight is no number");
    assert_exits(2, "rm weight.txt; harrow run job.yaml");
    assert_contains(said, "weight.txt");
}

static void a_failure_costs_one_recording(void **state)
{
    (void)state;
    for (int i = 0; i < 40; i++) {
        char *path = hr_format("tables/%d.csv", i);
        write_text_file(path, i == 7 ? "x,y\n-5,0\n" : "x,y\n1,0\n2,0\n");
        free(path);
    }
    write_job(STEPS, "csv: tables, steps: [window_sum: {of: x}]");
    assert_exits(1, "harrow run job.yaml --threads 1");
    assert_contains(said, "window_sum: -5 is negative");
    assert_int_equal(figure("out", "failed"), 1);
}

static void long_recordings_are_cut_without_seams(void **state)
{
    (void)state;
    enum { ROWS = 150000 };
    write_job(STEPS, "csv: tables, steps: [window_sum: {of: x, rows: 2}]");
    assert_exits(
        0,
        "mkdir tables; (echo x,y; seq -f %%g,0 %d) > tables/a.csv; harrow run job.yaml --threads 1",
        ROWS);
    double *sums = stored_exactly("out/p/a.csv.h5", "frames", "sum", ROWS);
    for (int row = 2; row < ROWS - 2; row++)
        assert_true(sums[row] == 5 * (row + 1));
    free(sums);
}

static void assert_refused(const char *making, const char *words)
{
    assert_exits(2, "rm -f libmine.so; %s && harrow run job.yaml", making);
    assert_contains(said, "job.yaml:2: the plug-in /");
    assert_contains(said, words);
}

static void other_libraries_are_refused(void **state)
{
    (void)state;
    write_job("./libmine.so", "lidar: tiles, steps: [relief]");
    assert_refused("cp -r " HARROW_SOURCE_DIR
                   "/include . && sed -i 's/ABI_VERSION .*/ABI_VERSION 99/' "
                   "include/harrow/version.h && " BUILD_RELIEF "-Iinclude",
                   "built for binary interface 99, not 1; rebuild it");
    assert_refused(BUILD_RELIEF HEADERS "-Dharrow_free=harrow_to_come",
                   "harrow_to_come); rebuild it");
    assert_refused(
        C_COMPILER
        " -shared -xc /dev/null -o other.so -Wl,-soname,libharrow.so.99 && " BUILD_RELIEF HEADERS
        "-Wl,--no-as-needed other.so",
        "another binary interface (libharrow.so.99");
    assert_refused("cp other.so libmine.so", "it has no HARROW_PLUGIN");
    assert_refused("head -c 5000 " RELIEF " > libmine.so", "cut short");
    assert_refused("cp job.yaml libmine.so", "cannot be loaded");
    assert_refused("true", "No such file");
    write_job("{a: b}", "lidar: tiles");
    assert_exits(2, "harrow run job.yaml");
    assert_contains(said, "'plugins' lists shared libraries");
}

static void mistakes_in_a_definition_are_named(void **state)
{
    (void)state;
    static const char *const flaws[][2] = {
        {"empty", "it defines no step"},
        {"name", "cannot name a step"},
        {"rows", "9 is no kind of row"},
        {"function", "no function for the CPU"},
        {"default", "'k' must be a whole number from 1 to 9"},
        {"reach", "its reach must be from 0 to 1000 m"},
        {"option", "its reach names 'radius'"},
        {"mute", "it writes no field"},
        {"field", "'a/b' cannot name a field"},
        {"width", "values a row"},
        {"type", "reads 'intensity' as float32 x 1, but that is uint16 x 1"},
        {"absent", "add the step 'ground'"},
        {"twice", "of that name already"},
        {"kind", "the text option 'k', which it has not declared"},
        {"late", "harrow_step_option belongs where the step is defined"},
    };
    write_grid(1, 1);
    write_job(API_DIR "/libflawed_steps.so", "lidar: tiles, steps: [flawed]");
    for (size_t i = 0; i < HR_COUNT_OF(flaws); i++) {
        assert_exits(2, "FLAW=%s harrow run job.yaml", flaws[i][0]);
        assert_contains(said, flaws[i][1]);
    }
    assert_exits(0, "FLAW=rounding harrow run job.yaml --output rounded");
    assert_exits(2, "FLAW=misspelt harrow run job.yaml");
    assert_contains(said, "flawed: it asks for the numeric option 'kk'");
    assert_exits(1, "FLAW=silent harrow run job.yaml");
    assert_contains(said, "flawed: it returned status 1 without calling harrow_fail");
    write_job(API_DIR "/libflawed_steps.so", "lidar: tiles, steps: [features], keep: zero");
    assert_exits(0, "FLAW=hiding harrow run job.yaml");
    assert_contains(said, "not the built-in one");
}

static void a_step_that_ends_its_rank_is_tried_again_once_changed(void **state)
{
    (void)state;
    static const char *const flaws[][2] = {{"exit", "called exit()"},
                                           {"stack", "crashed (SIGSEGV)"}};
    write_grid(1, 1);
    write_job(API_DIR "/libflawed_steps.so", "lidar: tiles, steps: [flawed]");
    for (size_t i = 0; i < HR_COUNT_OF(flaws); i++) {
        assert_exits(1,
                     "rm -rf out; ulimit -c 0; export FLAW=%s; for i in 1 2 3; do harrow run "
                     "job.yaml --threads 1; done",
                     flaws[i][0]);
        assert_contains(strstr(said, "set aside") ? strstr(said, "set aside") : "", flaws[i][1]);
        assert_exits(1, "harrow run job.yaml");
        assert_exits(0, "harrow run job.yaml --set k=2");
        assert_int_equal(figure("out", "done"), 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(points_see_their_halo),
        scratch_test(points_have_no_seams_after_other_steps),
        scratch_test(the_cuda_kernel_gives_the_same_bits),
        scratch_test(a_rebuilt_plug_in_redoes_its_results),
        scratch_test(launchers_and_help_know_the_steps),
        scratch_test(pictures_come_with_their_previous_frame),
        scratch_test(an_earlier_step_s_pixels_can_be_read),
        scratch_test(images_may_go_through_the_kernels),
        scratch_test(frames_are_of_one_recording),
        scratch_test(a_failure_costs_one_recording),
        scratch_test(long_recordings_are_cut_without_seams),
        scratch_test(other_libraries_are_refused),
        scratch_test(mistakes_in_a_definition_are_named),
        scratch_test(a_step_that_ends_its_rank_is_tried_again_once_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
