/* Whole runs on the simulated GPU, with each of its failures injected. */
#include <string.h>

#include "tests/run/runs.h"

#define STEPS "--set 'steps=[features, stats]' "
#define ON_GPU "harrow-sim run lidar-features --input tiles --output out --device cuda " STEPS
#define SAME_AS_CPU " && harrow diff cpu out"

static int start_with_cpu_results(void **state)
{
    if (enter_scratch_folder(state) != 0)
        return -1;
    write_grid(3, 2);
    return shell(FEATURES "cpu --device cpu " STEPS);
}
#define device_test(test)                                                                          \
    cmocka_unit_test_setup_teardown(test, start_with_cpu_results, leave_scratch_folder)

static void assert_ran_on(const char *device, const char *transport)
{
    assert_exits(0, "harrow status out --json | grep '\"device\": \"%s\", \"transport\": \"%s\"'",
                 device, transport);
}

static void the_gpu_gives_the_cpu_s_bits(void **state)
{
    (void)state;
    const char *settings[] = {"", "--set preset=fast", "--set preset=low-memory", "--set batch=500",
                              "--set streams=1 --set pin_memory=false"};
    for (size_t i = 0; i < HR_COUNT_OF(settings); i++) {
        assert_exits(0, "rm -rf out; " ON_GPU "%s" SAME_AS_CPU, settings[i]);
        assert_int_equal(figure("out", "cpu_fallbacks"), 0);
    }
    assert_ran_on("cuda", "mpi");
    assert_exits(0, FEATURES "out --device cpu " STEPS);
    assert_int_equal(figure("out", "processed"), 0);
}

static void ranks_with_gpus_of_their_own_use_nccl(void **state)
{
    (void)state;
    assert_exits(0, ON_GPU "--gpus 3" SAME_AS_CPU);
    assert_ran_on("cuda", "nccl");
    assert_true(figure("out", "exchanged_bytes") > 0 && figure("out", "lost_borders") == 0);
    assert_exits(0, "rm -r out; HARROW_SIM_DEVICES=1 mpirun -n 2 " ON_GPU SAME_AS_CPU);
    assert_ran_on("cuda", "mpi");
    assert_exits(2, "HARROW_SIM_DEVICES=2 " ON_GPU "--gpus 3");
    assert_exits(2, "HARROW_SIM_DEVICES=0 " ON_GPU "--gpus all");
    assert_exits(2, "HARROW_SIM_DEVICES=0 " ON_GPU);
}

static void running_out_of_memory_halves_the_block(void **state)
{
    (void)state;
    const char *shortages[] = {"HARROW_SIM_FAIL_ALLOC=1",  "HARROW_SIM_FAIL_ALLOC=5",
                               "HARROW_SIM_FAIL_ALLOC=12", "HARROW_SIM_FAIL_ALLOC=23",
                               "HARROW_SIM_MEMORY=400K",   "HARROW_SIM_FAIL_PINNED=all"};
    for (size_t i = 0; i < HR_COUNT_OF(shortages); i++)
        assert_exits(0,
                     "rm -rf out; %s " ON_GPU
                     "--set fallback_to_cpu=false --set batch=100000 --set streams=1" SAME_AS_CPU,
                     shortages[i]);
}

static void in_the_end_the_cpu_takes_over_if_allowed(void **state)
{
    (void)state;
    assert_exits(1, "HARROW_SIM_FAIL_ALLOC=all " ON_GPU "--set fallback_to_cpu=false");
    assert_contains(said, "`fallback_to_cpu` is off");
    assert_int_equal(figure("out", "failed"), 6);
    assert_exits(0, "HARROW_SIM_FAIL_ALLOC=30+ " ON_GPU SAME_AS_CPU);
    assert_contains(said, "fell back to the CPU");
}

static void a_fault_yields_no_result(void **state)
{
    (void)state;
    assert_exits(75, "HARROW_SIM_FAIL_LAUNCH=1 " ON_GPU);
    assert_contains(said, "GPU-73696d2d on "); /* the simulator's UUIDs start with "sim-" */
    assert_int_equal(figure("out", "pending"), 6);
    assert_exits(0, "test ! -e out/tiles");
    assert_exits(75, "HARROW_SIM_FAIL_LAUNCH=30 " ON_GPU);
    assert_exits(0, ON_GPU SAME_AS_CPU);
}

/* Every launch would fault, so finishing shows that there was none. */
static void small_work_stays_on_the_cpu_under_auto(void **state)
{
    (void)state;
    assert_exits(0, "HARROW_SIM_FAIL_LAUNCH=all " ON_GPU "--device auto" SAME_AS_CPU);
}

static void blocks_halved_to_small_work_still_fall_back_openly(void **state)
{
#define FULL_GPU "HARROW_SIM_FAIL_ALLOC=all harrow-sim run town/job.yaml --device auto "
    (void)state;
    assert_exits(0, "harrow sample town --grid 1x1 --tile-size 80 --density 2");
    assert_exits(1, FULL_GPU "--set fallback_to_cpu=false");
    assert_contains(said, "`fallback_to_cpu` is off");
    assert_exits(0, FULL_GPU);
    assert_contains(said, "fell back to the CPU");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        device_test(the_gpu_gives_the_cpu_s_bits),
        device_test(ranks_with_gpus_of_their_own_use_nccl),
        device_test(running_out_of_memory_halves_the_block),
        device_test(in_the_end_the_cpu_takes_over_if_allowed),
        device_test(a_fault_yields_no_result),
        device_test(small_work_stays_on_the_cpu_under_auto),
        scratch_test(blocks_halved_to_small_work_still_fall_back_openly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
