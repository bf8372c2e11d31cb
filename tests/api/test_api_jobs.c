/* Running jobs from another program, which caller.c stands for. */
#include <stdlib.h>
#include <string.h>

#include "harrow/job.h"
#include "tests/run/runs.h"
#include "tests/support/bitmaps.h"

#define CALLER API_DIR "/caller "
#define TILES CALLER "lidar-features input=tiles output=out "
#define RANKS "OMPI_MCA_pml=ob1 OMPI_MCA_btl=^uct,ofi,openib mpirun -n 2 --bind-to none "

static int times_said(const char *words)
{
    int count = 0;
    for (const char *next = said; (next = strstr(next, words)); next++)
        count++;
    return count;
}

static void assert_state_is_unchanged(void)
{
    const char *before = strstr(said, "state:"),
               *after = before ? strstr(before + 1, "state:") : NULL;
    if (!after || strncmp(before, after, strcspn(before, "\n") + 1) != 0)
        fail_msg("%s", said);
}

static void a_job_runs_and_resumes_in_one_process(void **state)
{
    (void)state;
    write_grid(2, 1);
    assert_exits(0, TILES "run=%d run=0 run=0 output=other features.k=9 run=0", HARROW_DRY_RUN);
    assert_int_equal(times_said("status 0"), 4);
    assert_int_equal(figure("out", "skipped"), 2);
    assert_as_if_fresh("out", "");
    assert_as_if_fresh("other", "--set k=9");
    assert_exits(0, TILES "run=%d", HARROW_FORCE);
    assert_int_equal(figure("out", "processed"), 2);
}

static void failures_come_back_with_their_causes(void **state)
{
    (void)state;
    write_grid(1, 1);
    write_text_file("tiles/bad.las", "no tile");
    assert_exits(0, TILES "run=0 run=64 k=1 run=0");
    assert_contains(said, "status 1: not every input was done");
    assert_contains(said, "status 2: Harrow " HARROW_VERSION " does not know the flags 0x40");
    assert_contains(said, "'k' must be a whole number from 3");
    assert_exits(0, CALLER "lidar-features input=nothing output=out run=0");
    assert_non_null(strstr(strstr(said, "status 2: "), "nothing"));
    assert_exits(0, CALLER "no-such-job run=0");
    assert_contains(said, "status 2: there is no job file");
}

static void the_process_is_left_as_it_was(void **state)
{
    (void)state;
    write_grid(1, 1);
    write_bitmap("pictures/a.bmp", 8, 8, 1, 0);
    const char *watched = "LD_PRELOAD=" API_DIR "/libwatch_mallopt.so ";
    assert_exits(0, "%s" TILES "memory=64M catch state run=0 state", watched);
    assert_state_is_unchanged();
    assert_int_equal(times_said("mallopt"), 0);
    assert_exits(0, "%s" CALLER "image-preprocess input=pictures output=tensors run=0", watched);
    assert_int_equal(times_said("mallopt"), 0);
    assert_exits(0, "%s" TILES "memory=64M catch state run=%d state", watched,
                 HARROW_FORCE | HARROW_OWN_PROCESS);
    assert_state_is_unchanged();
    assert_contains(said, "mallopt");
}

static void a_decimal_comma_changes_nothing(void **state)
{
    (void)state;
    write_text_file(
        "comma.txt",
        "LC_NUMERIC\ndecimal_point \"<U002C>\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n");
    shell("localedef -c -i comma.txt ./comma; LOCPATH=$PWD LC_ALL= LC_NUMERIC=comma " CALLER
          "none locale state");
    if (!strstr(said, "0,5"))
        skip();
    write_grid(1, 1);
    assert_exits(0, "LOCPATH=$PWD LC_ALL= LC_NUMERIC=comma " TILES
                    "radius=1.5 export=csv locale state run=0 state");
    assert_state_is_unchanged();
    assert_as_if_fresh("out", "--set radius=1.5 --set export=csv");
    assert_exits(0, "diff -r -x '.*' out/exports fresh/exports");
}

static void the_program_s_arithmetic_changes_no_result(void **state)
{
    (void)state;
    write_grid(1, 1);
    assert_exits(0, TILES "arithmetic state run=0 state");
    assert_state_is_unchanged();
    assert_as_if_fresh("out", "");
}

static void a_stop_ends_one_run(void **state)
{
    (void)state;
    write_grid(2, 1);
    assert_exits(0, TILES "stop run=0 run=0");
    assert_non_null(strstr(strstr(said, "status 75: stopped early"), "status 0"));
    assert_int_equal(figure("out", "done"), 2);

    write_grid(6, 4);
    assert_exits(0, TILES "steps steps=own signal=true threads=1 run=%d signal=false run=0",
                 HARROW_OWN_PROCESS);
    assert_non_null(strstr(strstr(said, "status 75"), "status 0"));
    assert_exits(0, TILES "catch steps steps=own signal=true threads=1 run=0");
    assert_contains(said, "status 75");
}

static void a_program_has_steps_of_its_own_and_plug_ins(void **state)
{
    (void)state;
    write_grid(2, 1);
    assert_exits(0, TILES "steps plugins=" API_DIR
                          "/librelief.so steps=own,relief keep=zero,relief run=0 run=0");
    assert_int_equal(times_said("status 0"), 2);
    assert_int_equal(figure("out", "skipped"), 2);
    assert_exits(0, TILES "plugins=" API_DIR "/librelief.so steps=relief keep=relief run=0");
    assert_as_if_fresh("out", "--set plugins=" API_DIR
                              "/librelief.so --set steps=relief --set keep=relief");
}

static void a_plug_in_may_be_rebuilt_between_runs(void **state)
{
    (void)state;
    write_grid(1, 1);
    const char *twice = TILES "plugins=libmine.so steps=relief run=0 replace=new.so run=0";
    const char *build = C_COMPILER " -shared -fPIC -I" HARROW_SOURCE_DIR
                                   "/include " HARROW_SOURCE_DIR "/examples/relief.c";
    assert_exits(0, "%s -o libmine.so && %s -O1 -Wl,-z,nodelete -o new.so && %s", build, build,
                 twice);
    assert_int_equal(times_said("1 processed"), 2);
    /* The second cannot be unloaded, and its results must not pass for another's. */
    assert_exits(0, "cp " API_DIR "/librelief.so new.so && %s", twice);
    assert_contains(said, "it has changed since this process loaded it");
}

static void ranks_share_a_job_whoever_starts_mpi(void **state)
{
    (void)state;
    write_grid(2, 2);
    assert_exits(0, RANKS TILES "run=0 run=%d ranks k=1 run=0", HARROW_FORCE);
    assert_int_equal(times_said("status 0"), 4);
    assert_int_equal(times_said("status 2: "), 2);
    assert_int_equal(times_said("2 ranks\n"), 2);
    assert_int_equal(figure("out", "ranks"), 2);
    assert_as_if_fresh("out", "");

    write_text_file("tiles/bad.las", "no tile");
    assert_exits(0, RANKS TILES "init run=0 ranks run=%d finalize run=0", HARROW_FORCE);
    assert_int_equal(times_said("status 1: not every"), 4);
    assert_int_equal(times_said("status 2: MPI has been ended"), 2);
    assert_int_equal(figure("out", "ranks"), 2);
}

static void each_rank_may_run_a_job_alone(void **state)
{
    (void)state;
    write_grid(1, 1);
    assert_exits(0, RANKS "sh -c '" TILES "output=out$OMPI_COMM_WORLD_RANK init run=%d finalize'",
                 HARROW_ALONE);
    assert_int_equal(figure("out0", "ranks") + figure("out1", "ranks"), 2);
    assert_exits(0, "harrow diff out0 out1");
}

static void a_rank_that_exits_alone_ends_the_others(void **state)
{
    (void)state;
    write_grid(1, 1);
    assert_exits(3, RANKS TILES "run=0 fail run=0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_job_runs_and_resumes_in_one_process),
        scratch_test(failures_come_back_with_their_causes),
        scratch_test(the_process_is_left_as_it_was),
        scratch_test(a_decimal_comma_changes_nothing),
        scratch_test(the_program_s_arithmetic_changes_no_result),
        scratch_test(a_stop_ends_one_run),
        scratch_test(a_program_has_steps_of_its_own_and_plug_ins),
        scratch_test(a_plug_in_may_be_rebuilt_between_runs),
        scratch_test(ranks_share_a_job_whoever_starts_mpi),
        scratch_test(each_rank_may_run_a_job_alone),
        scratch_test(a_rank_that_exits_alone_ends_the_others),
    };
    setenv("UCX_MEM_EVENTS", "no", 1); /* it would slow every start */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
