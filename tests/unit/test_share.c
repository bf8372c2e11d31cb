/* Who launched a process, what it may use, and how ranks divide that. */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "run/ranks/exchange.h"
#include "run/ranks/launcher.h"
#include "run/ranks/portion.h"
#include "run/ranks/share.h"
#include "tests/support/testing.h"

#define GIB (1ULL << 30)

/* Leaves exactly these variables, given as "NAME=VALUE NAME=VALUE". */
static void set_environment(const char *variables)
{
    clearenv();
    char *copy = hr_copy(variables);
    for (char *rest = copy, *value; (value = strsep(&rest, " ")) && *value;) {
        const char *name = strsep(&value, "=");
        setenv(name, value, 1);
    }
    free(copy);
}

static void put(const char *relative, const char *text)
{
    char *path = hr_path_absolute(NULL, relative);
    write_text_file(path, text);
    free(path);
}

static hr_cores cores(int first, int last)
{
    hr_cores set = {0};
    for (int core = first; core <= last; core++)
        set.bits[core / 64] |= 1ULL << core % 64;
    return set;
}

/* An unbound rank of a host with 64 cores and 100 GiB, under the current folder's fake trees. */
static hr_allowance read_rank(const char *variables)
{
    set_environment(variables);
    put("proc/meminfo", "MemTotal: 209715200 kB\nMemAvailable:   104857600 kB\n");
    hr_allowance allowance = hr_read_allowance(".");
    allowance.bound = allowance.offered = cores(0, 63);
    return allowance;
}

static void assert_portion(const hr_allowance *ranks, size_t count, size_t index, int threads,
                           uint64_t bytes)
{
    hr_portion portion = hr_divide_host(ranks, count, index);
    assert_int_equal(portion.threads, threads);
    assert_int_equal(portion.bytes, bytes);
    assert_int_equal(portion.unused_cores, 0);
}

static void assert_alone(const char *variables, int threads, uint64_t bytes)
{
    hr_allowance rank = read_rank(variables);
    assert_portion(&rank, 1, 0, threads, bytes);
}

static void unbound_ranks_lose_no_core(void **state)
{
    (void)state;
    hr_allowance ranks[70];
    for (size_t i = 0; i < HR_COUNT_OF(ranks); i++)
        ranks[i] = read_rank("");
    const size_t counts[] = {1, 2, 3, 7, 33, 70};
    for (size_t at = 0; at < HR_COUNT_OF(counts); at++) {
        size_t count = counts[at];
        int total = 0;
        for (size_t i = 0; i < count; i++) {
            hr_portion portion = hr_divide_host(ranks, count, i);
            int fair = (int)(64 / count);
            assert_true(portion.threads == HR_MAX(fair, 1) || portion.threads == fair + 1);
            assert_int_equal(portion.bytes, 100 * GIB / count);
            total += portion.threads;
        }
        assert_int_equal(total, HR_MAX(64, count));
    }
}

static void bound_ranks_keep_their_cores(void **state)
{
    (void)state;
    hr_allowance ranks[4] = {read_rank(""), read_rank(""), read_rank(""), read_rank("")};
    ranks[0].bound = ranks[2].bound = cores(0, 30);
    ranks[1].bound = cores(31, 63);
    ranks[3].bound = cores(2000, 2002);
    assert_portion(ranks, 4, 0, 15, 25 * GIB);
    assert_portion(ranks, 4, 1, 33, 25 * GIB);
    assert_portion(ranks, 4, 2, 16, 25 * GIB);
    assert_portion(ranks, 4, 3, 3, 25 * GIB);

    ranks[0].bound = cores(0, 63);
    ranks[1].bound = cores(0, 7);
    assert_portion(ranks, 2, 0, 56, 50 * GIB);
    assert_portion(ranks, 2, 1, 8, 50 * GIB);
}

static void unused_cores_are_those_that_could_be_had(void **state)
{
    (void)state;
    const char *const variables[] = {"", "SLURM_CPUS_ON_NODE=8", "SLURM_CPUS_ON_NODE=2"};
    const int unused[] = {62, 6, 0};
    for (size_t i = 0; i < HR_COUNT_OF(unused); i++) {
        hr_allowance ranks[2] = {read_rank(variables[i]), read_rank(variables[i])};
        ranks[0].bound = cores(0, 0);
        ranks[1].bound = cores(1, 1);
        assert_int_equal(hr_divide_host(ranks, 2, 0).unused_cores, unused[i]);
    }
}

static void cgroup_2_limits_bind_at_every_level(void **state)
{
    (void)state;
    put("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\nrubbish\n - \n"
                               "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
    put("sys/fs/cgroup/job/cpu.max", "650000 100000\n");
    put("sys/fs/cgroup/job/memory.max", "8589934592\n");
    put("sys/fs/cgroup/job/a/cpu.max", "200000 100000\n");
    put("sys/fs/cgroup/job/a/memory.max", "max\n");
    put("sys/fs/cgroup/job/b:c/cpu.max", "max 100000\n");
    put("sys/fs/cgroup/job/b:c/memory.high", "1073741824\n");
    hr_allowance ranks[2];
    put("proc/self/cgroup", "0::/job/a\n");
    ranks[0] = read_rank("");
    put("proc/self/cgroup", "0::/job/b:c\n");
    ranks[1] = read_rank("");
    assert_portion(ranks, 1, 0, 2, 8 * GIB);
    assert_portion(ranks, 2, 0, 2, 4 * GIB);
    assert_portion(ranks, 2, 1, 5, GIB);
    hr_allowance reversed[2] = {ranks[1], ranks[0]};
    assert_portion(reversed, 2, 0, 5, GIB);

    /* In a cgroup namespace the top of the mount is the container's own. */
    put("proc/self/cgroup", "0::/\n");
    assert_alone("", 64, 100 * GIB);
    put("sys/fs/cgroup/cpu.max", "50000 100000\n");
    assert_alone("", 1, 100 * GIB);
}

static void cgroup_1_limits_bind_in_a_container(void **state)
{
    (void)state;
    put("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/box/7\n3:memory:/box/7/in\n0::/\n");
    put("proc/self/mountinfo",
        "31 30 0:27 /box/7 /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
        "32 30 0:28 /box/7 /sys/fs/cgroup/memory ro master:9 - cgroup cgroup rw,memory\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_alone("", 64, 100 * GIB);
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
    put("sys/fs/cgroup/memory/in/memory.limit_in_bytes", "2147483648\n");
    assert_alone("", 3, 2 * GIB);
}

static void slurms_grants_bind(void **state)
{
    (void)state;
    assert_alone("SLURM_CPUS_ON_NODE=8 SLURM_CPUS_PER_TASK=2 SLURM_MEM_PER_NODE=4096", 8, 4 * GIB);
    assert_alone("SLURM_CPUS_ON_NODE=8 SLURM_MEM_PER_CPU=1024", 8, 8 * GIB);
    assert_alone("SLURM_CPUS_ON_NODE=8 SLURM_MEM_PER_GPU=1024 SLURM_GPUS_ON_NODE=2", 8, 2 * GIB);
    assert_alone("SLURM_CPUS_ON_NODE=8 SLURM_MEM_PER_NODE=0", 8, 100 * GIB);
    assert_alone("SLURM_CPUS_ON_NODE=8 SLURM_CPUS_PER_TASK=2 SLURM_STEP_NUM_TASKS=4", 2, 100 * GIB);
    assert_alone("SLURM_JOB_ID=1 SLURM_MEM_PER_NODE=4096", 64, 100 * GIB); /* a login node */
}

static void these_are_worlds_of_one(void **state)
{
    (void)state;
    const char *const cases[] = {
        "", "SLURM_JOB_ID=1 SLURM_NTASKS=8 SLURM_PROCID=0", "SLURM_NTASKS=1 SLURM_STEP_NUM_TASKS=1",
        "SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0", "SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=4000"};
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        set_environment(cases[i]);
        assert_false(hr_world_was_launched());
        hr_world *world;
        hr_error error;
        assert_ok(hr_world_open(&world, &error));
        assert_int_equal(hr_world_place(world).size, 1);
        hr_world_close(world);
    }
}

static void launchers_are_told_apart(void **state)
{
    (void)state;
    set_environment("SLURM_STEP_NUM_TASKS=2 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_SIZE=4");
    hr_launcher launcher = hr_find_launcher();
    assert_true(launcher.kind == HR_MPIRUN && launcher.copies == 8 && !launcher.one_host);
    set_environment("SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=1 PMIX_RANK=1");
    launcher = hr_find_launcher();
    assert_true(launcher.kind == HR_SRUN && launcher.copies == 2 && launcher.one_host);

    set_environment("SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1");
    hr_world *world;
    hr_error error;
    assert_fails(hr_world_open(&world, &error), HR_BAD_USAGE, "srun --mpi=pmix");
}

static void one_rank_talks_to_itself_and_keeps_its_settings(void **state)
{
    (void)state;
    set_environment("");
    hr_world *world;
    hr_error error;
    assert_ok(hr_world_open(&world, &error));
    for (int posted = 0, received = 0; posted < 99;) {
        for (int i = 0; i < 3; i++, posted++) {
            hr_bytes message = {0};
            HR_PUT(&message, posted);
            hr_world_post(world, 0, &message);
        }
        for (int i = 0, from; i < 2; i++, received++) {
            hr_bytes message;
            assert_true(hr_world_receive(world, &from, &message));
            assert_memory_equal(message.items, &received, sizeof received);
            free(message.items);
        }
    }
    hr_settings settings = {.device = HR_DEVICE_CPU, .threads = 37, .memory = 12345};
    hr_share share;
    assert_ok(hr_take_share(world, &settings, &share, &error));
    assert_true(share.threads == 37 && share.memory == 12345 && !share.device);

    set_environment("SLURM_CPUS_ON_NODE=1 SLURM_MEM_PER_NODE=10");
    settings.threads = 0;
    settings.memory = 0;
    assert_ok(hr_take_share(world, &settings, &share, &error));
    assert_int_equal(share.threads, 1);
    assert_int_equal((share.memory + 512) >> 10, 7 << 10);

    hr_exchange *exchange = hr_exchange_open(world, NULL, &settings);
    hr_arrival arrival;
    assert_false(hr_exchange_poll(exchange, &arrival) || hr_exchange_is_busy(exchange));
    hr_exchange_close(exchange);
    hr_world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(unbound_ranks_lose_no_core),
        scratch_test(bound_ranks_keep_their_cores),
        scratch_test(unused_cores_are_those_that_could_be_had),
        scratch_test(cgroup_2_limits_bind_at_every_level),
        scratch_test(cgroup_1_limits_bind_in_a_container),
        scratch_test(slurms_grants_bind),
        cmocka_unit_test(these_are_worlds_of_one),
        cmocka_unit_test(launchers_are_told_apart),
        cmocka_unit_test(one_rank_talks_to_itself_and_keeps_its_settings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
