/* Poisson meshes in whole runs. */
#include <math.h>
#include <stdlib.h>

#include "tests/run/runs.h"

#define JOB " run lidar-buildings --input tiles --set 'steps=[buildings, mesh]' --output "

/* A gabled house of 16 m by 12 m on a lawn, across two tiles, with enough points for a GPU. */
static int start_with_cpu_results(void **state)
{
    enum { POINTS = 6000 };
    if (enter_scratch_folder(state) != 0)
        return -1;
    for (int tile = 0; tile < 2; tile++) {
        hr_box box = {{700000 + 12 * tile, 6000000}, {700012 + 12 * tile, 6000020}};
        double *xyz = scatter_points(box, POINTS, (uint64_t)tile);
        uint8_t classes[POINTS];
        for (size_t i = 0; i < POINTS; i++) {
            double *at = xyz + 3 * i, along = fabs(at[0] - 700012), across = fabs(at[1] - 6000010);
            classes[i] = along < 8 && across < 6 ? 6 : 2;
            at[2] = classes[i] == 6 ? 108 - across / 2 : 100;
        }
        write_tile(tile ? "tiles/east.las" : "tiles/west.las", xyz, POINTS,
                   (tile_style){.offset = {700000, 6000000}, .classes = classes});
        free(xyz);
    }
    return shell("harrow" JOB "cpu --device cpu --threads 1 --set simd=plain");
}

static void every_path_gives_the_same_mesh(void **state)
{
    (void)state;
    assert_exits(0, "harrow export cpu --to ply --output ply && test -s ply/*.ply");
    assert_exits(0, "harrow" JOB "ranks --device cpu --ranks 2 && harrow diff cpu ranks");
    assert_exits(0, "harrow" JOB "threads --device cpu --threads 3 && harrow diff cpu threads");
    assert_exits(0, "harrow-sim" JOB "gpu --device cuda && harrow diff cpu gpu");
    assert_int_equal(figure("gpu", "cpu_fallbacks"), 0);
}

static void the_cpu_takes_over_from_a_full_gpu(void **state)
{
    (void)state;
    assert_exits(0,
                 "HARROW_SIM_MEMORY=1M harrow-sim" JOB "gpu --device cuda && harrow diff cpu gpu");
    assert_true(figure("gpu", "cpu_fallbacks") > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_path_gives_the_same_mesh, start_with_cpu_results,
                                        leave_scratch_folder),
        cmocka_unit_test_setup_teardown(the_cpu_takes_over_from_a_full_gpu, start_with_cpu_results,
                                        leave_scratch_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
