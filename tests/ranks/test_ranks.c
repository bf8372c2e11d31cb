/* The world, the share and the exchange on real MPI ranks, with simulated GPUs. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/process.h"
#include "tests/support/testing.h"

#define UNBOUND "mpirun --bind-to none "
#define CHECKED_NONE_LOST "arrivals checked, 0 lost"

static char *output;

/* Runs a shell command in the folder of the test's programs, and keeps all that it says. */
static int run(const char *command)
{
    char *line = hr_format("exec 2>&1; %s", command);
    free(output);
    int status =
        hr_capture((const char *[]){"timeout", "240", "sh", "-c", line, NULL}, "", &output);
    free(line);
    return status;
}

static void succeed(const char *command, const char *words)
{
    if (run(command) != 0)
        fail_msg("%s failed:\n%s", command, output);
    assert_contains(output, words);
}

static long count_lost(void)
{
    assert_contains(output, "checked, ");
    return strtol(strstr(output, "checked, ") + strlen("checked, "), NULL, 10);
}

static void messages_arrive_in_order(void **state)
{
    (void)state;
    succeed(UNBOUND "-n 5 ./messages", "5 ranks on 1 host");
}

static void chosen_transports_are_left_alone(void **state)
{
    (void)state;
    succeed("OMPI_MCA_btl=vader,self " UNBOUND "-n 2 ./messages", "btl=vader,self\n");
    succeed("echo 'btl = vader,self' >site.conf && "
            "OMPI_MCA_mca_base_param_files=$PWD/site.conf " UNBOUND "-n 2 ./messages",
            "btl=\n");
}

static void schedules_run_over_mpi(void **state)
{
    (void)state;
    succeed(UNBOUND "-n 2 ./schedules --count 150 --abandon --transport mpi", CHECKED_NONE_LOST);
    succeed(UNBOUND "-n 8 ./schedules --count 150 --seed 2 --abandon", CHECKED_NONE_LOST);
}

static void schedules_run_over_nccl(void **state)
{
    (void)state;
    for (int ranks = 2; ranks <= 8; ranks++) {
        char *command = hr_format("HARROW_SIM_SEED=%d " UNBOUND "-n %d ./sim_schedules --count 50 "
                                  "--seed %d --abandon --transport nccl --ending nccl",
                                  ranks, ranks, ranks);
        succeed(command, CHECKED_NONE_LOST);
        free(command);
    }
    assert_contains(output, "rank 7 has GPU sim-7");
    assert_contains(output, "on cuda");
}

static void long_tables_go_in_parts(void **state)
{
    (void)state;
    succeed(UNBOUND "-n 2 ./sim_schedules --rows 5000001 --ending nccl", CHECKED_NONE_LOST);
    succeed("HARROW_SIM_MEMORY=16M " UNBOUND "-n 3 ./sim_schedules --count 20 --ending nccl",
            CHECKED_NONE_LOST);
    succeed(UNBOUND "-n 2 ./sim_schedules --rows 5000001 --mpi --ending mpi", CHECKED_NONE_LOST);
}

static void more_than_2_gib_arrives(void **state)
{
    (void)state;
    if (!getenv("HARROW_TEST_HUGE"))
        skip(); /* it takes 5 GiB of memory */
    succeed(UNBOUND "-n 2 ./schedules --rows 270000000", CHECKED_NONE_LOST);
    succeed(UNBOUND "-n 2 ./messages 2100", "2 ranks");
}

static void cpus_and_shared_and_own_gpus_mix(void **state)
{
#define MIXED " ./sim_schedules --count 100 --abandon --transport nccl+mpi --ending nccl+mpi"
    (void)state;
    succeed("HARROW_SIM_MEMORY=1G " UNBOUND "-n 1 env CUDA_VISIBLE_DEVICES=" MIXED
            " : -n 3 env CUDA_VISIBLE_DEVICES=5,2" MIXED " : -n 1 env CUDA_VISIBLE_DEVICES=7" MIXED,
            CHECKED_NONE_LOST);
    assert_contains(output, "4 on cuda");
    assert_contains(output, "1 on cpu (rank 0 has no GPU: CUDA_VISIBLE_DEVICES is ''");
    assert_contains(output, "rank 1 has GPU sim-5 and 410 MiB");
    assert_contains(output, "rank 2 has GPU sim-2 and 819 MiB");
    assert_contains(output, "rank 3 has GPU sim-5 and 410 MiB");
    assert_contains(output, "rank 4 has GPU sim-7 and 819 MiB");
    succeed("HARROW_SIM_DEVICES=1 " UNBOUND "-n 3 ./sim_schedules --count 30 --transport mpi",
            "shared between ranks");
}

static void cuda_is_refused_on_all_ranks_if_one_has_no_gpu(void **state)
{
    (void)state;
    succeed(UNBOUND "-n 1 ./sim_schedules --cuda : -n 1 env CUDA_VISIBLE_DEVICES= ./sim_schedules "
                    "--cuda | grep -c 'refused: the device is cuda, but rank 1 has no GPU'",
            "2\n");
}

static void unused_cores_are_pointed_out(void **state)
{
    (void)state;
    cpu_set_t cores;
    assert_int_equal(sched_getaffinity(0, sizeof cores, &cores), 0);
    succeed(UNBOUND "-n 2 ./schedules", "2 ranks × ");
    assert_null(strstr(output, "unused"));
    int first = 0;
    while (!CPU_ISSET(first, &cores))
        first++;
    run(UNBOUND "-n 1 ./schedules --count 0");
    if (strstr(output, "× 1 thread"))
        skip(); /* there is no second core to leave unused */
    char *command = hr_format(UNBOUND "-n 1 taskset -c %d ./schedules --count 0", first);
    succeed(command, "rank 0 is bound to 1 core");
    assert_contains(output, "--bind-to none");
    free(command);
}

static void late_tables_are_lost_and_harm_no_other(void **state)
{
    (void)state;
#define LATE " --count 25 --late --lossy --timeout 0.03 --abandon"
    succeed(UNBOUND "-n 3 ./schedules" LATE, "checked");
    assert_true(count_lost() > 0);
    succeed(UNBOUND "-n 4 ./sim_schedules --seed 5 --transport nccl" LATE, "checked");
    assert_true(count_lost() > 0);
}

static void a_failure_of_nccl_costs_only_the_transfers_under_way(void **state)
{
    (void)state;
    for (int seed = 1; seed <= 6; seed++) {
        int ranks = 2 + seed;
        char *command = hr_format("HARROW_SIM_FAIL_NCCL=%d HARROW_SIM_FAIL_DEVICE=%d " UNBOUND
                                  "-n %d ./sim_schedules --count 20 --seed %d --lossy "
                                  "--transport nccl --ending mpi",
                                  ranks + seed, seed % 3, ranks, seed);
        succeed(command, "abandons NCCL");
        assert_true(count_lost() >= 1 && count_lost() <= ranks);
        free(command);
    }
}

static void a_stall_of_nccl_ends_at_the_deadline(void **state)
{
    (void)state;
    succeed("HARROW_SIM_STALL_NCCL=9 HARROW_SIM_FAIL_DEVICE=1 " UNBOUND "-n 4 ./sim_schedules "
            "--count 30 --timeout 0.5 --lossy --transport nccl --ending mpi",
            "no answer within 0.5 s");
    assert_true(count_lost() > 0);
    /* Meanwhile the stalled ranks fetch tables from their GPUs, for those that share one. */
    succeed("HARROW_SIM_STALL_NCCL=2 HARROW_SIM_DEVICES=2 " UNBOUND "-n 4 ./sim_schedules "
            "--count 30 --timeout 0.5 --lossy --transport nccl+mpi --ending mpi",
            "no answer within 0.5 s");
}

static void mpi_stands_in_when_nccl_cannot_start(void **state)
{
    (void)state;
#define WITHOUT_NCCL UNBOUND "-n 3 ./sim_schedules --count 10 --transport mpi"
    succeed("HARROW_SIM_MISSING_LIBRARY=nccl " WITHOUT_NCCL, "cannot load libnccl.so.2");
    assert_contains(output, CHECKED_NONE_LOST);
    succeed("HARROW_SIM_FAIL_NCCL_START=1 HARROW_SIM_FAIL_DEVICE=1 " WITHOUT_NCCL " --timeout 1000",
            "NCCL cannot start, so transfers go over MPI: rank 1: unhandled system error");
    assert_contains(output, CHECKED_NONE_LOST);
    succeed("HARROW_SIM_FAIL_NCCL=1 HARROW_SIM_FAIL_DEVICE=1 " WITHOUT_NCCL " --timeout 1000",
            "NCCL cannot start, so transfers go over MPI: rank 1: unhandled system error");
    succeed("HARROW_SIM_STALL_NCCL=1 HARROW_SIM_FAIL_DEVICE=2 " WITHOUT_NCCL
            " --timeout 0.1 --lossy",
            "NCCL cannot start");
}

static void a_hung_abort_ends_the_run_for_resuming(void **state)
{
    (void)state;
    assert_int_equal(run("HARROW_SIM_STALL_NCCL_ABORT=1 HARROW_SIM_FAIL_DEVICE=1 " UNBOUND
                         "-n 2 ./sim_schedules --timeout 0.1 --lossy"),
                     75);
    assert_contains(output, "NCCL hangs");
}

static void a_run_over_nccl_equals_one_cpu_rank_even_if_nccl_fails(void **state)
{
    (void)state;
#define SIMULATED_RUN UNBOUND "-n 2 harrow-sim run town/job.yaml --device cuda --output "
    succeed("harrow sample town --grid 4x2 --tile-size 20 --density 2 && "
            "harrow run town/job.yaml --device cpu --output alone",
            "8 done");
    succeed(SIMULATED_RUN "linked && harrow diff alone linked && harrow status linked --json",
            "\"transport\": \"nccl\"");
    assert_null(strstr(output, "\"exchanged_bytes\": 0"));
    succeed("HARROW_SIM_FAIL_NCCL=2 " SIMULATED_RUN "broken && harrow diff alone broken",
            "abandons NCCL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_arrive_in_order),
        cmocka_unit_test(chosen_transports_are_left_alone),
        cmocka_unit_test(schedules_run_over_mpi),
        cmocka_unit_test(schedules_run_over_nccl),
        cmocka_unit_test(long_tables_go_in_parts),
        cmocka_unit_test(more_than_2_gib_arrives),
        cmocka_unit_test(cpus_and_shared_and_own_gpus_mix),
        cmocka_unit_test(cuda_is_refused_on_all_ranks_if_one_has_no_gpu),
        cmocka_unit_test(unused_cores_are_pointed_out),
        cmocka_unit_test(late_tables_are_lost_and_harm_no_other),
        cmocka_unit_test(a_failure_of_nccl_costs_only_the_transfers_under_way),
        cmocka_unit_test(a_stall_of_nccl_ends_at_the_deadline),
        cmocka_unit_test(mpi_stands_in_when_nccl_cannot_start),
        cmocka_unit_test(a_hung_abort_ends_the_run_for_resuming),
        scratch_test(a_run_over_nccl_equals_one_cpu_rank_even_if_nccl_fails),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    free(output);
    return failed;
}
