/* The simulator can fail: each fault planted in a correct kernel is caught. Every case runs in a
 * process of its own, as most end with an abort. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/sim/planted.h"
#include "tests/support/testing.h"

typedef struct {
    bool succeeded;
    char output[4096];
} outcome;

static bool check_sum(hr_stream *stream, planted_fault fault)
{
    hr_error error;
    uint32_t sum = 0;
    if (sum_squares(stream, fault, &sum, &error) != HR_OK) {
        fputs(error.text, stderr);
        return false;
    }
    uint32_t expected = (PLANTED_COUNT - 1) * PLANTED_COUNT * (2 * PLANTED_COUNT - 1) / 6;
    fprintf(stderr, "the sum is off by %x.", sum - expected);
    return sum == expected;
}

static bool print_order(hr_stream *stream, planted_fault fault)
{
    (void)fault;
    hr_error error;
    uint32_t order[PLANTED_COUNT];
    if (record_order(stream, order, &error) != HR_OK)
        return false;
    for (int i = 0; i < PLANTED_COUNT; i++)
        fprintf(stderr, "%u ", order[i]);
    return true;
}

static outcome run_apart(bool (*body)(hr_stream *, planted_fault), planted_fault fault,
                         const char *seed)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        signal(SIGSEGV, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setenv("HARROW_SIM_SEED", seed, 1);
        hr_error error;
        hr_device *device = NULL;
        hr_status status = hr_device_open(0, &(hr_device_settings){1, true, 1}, &device, &error);
        _exit(status == HR_OK && body(hr_stream_acquire(device), fault) ? 0 : 1);
    }
    close(ends[1]);
    outcome result = {0};
    FILE *output = fdopen(ends[0], "r");
    assert_true(fread(result.output, 1, sizeof result.output - 1, output) > 0);
    fclose(output);
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    result.succeeded = status == 0;
    return result;
}

static const char *const seeds[] = {"1", "2", "3", "4", "5"};

static void assert_caught(planted_fault fault, const char *words)
{
    for (size_t i = 0; i < sizeof seeds / sizeof *seeds; i++) {
        outcome result = run_apart(check_sum, fault, seeds[i]);
        assert_contains(result.output, words);
        assert_false(result.succeeded);
    }
}

static void the_kernel_is_right_without_a_fault(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof seeds / sizeof *seeds; i++) {
        outcome result = run_apart(check_sum, NO_FAULT, seeds[i]);
        assert_string_equal(result.output, "the sum is off by 0.");
        assert_true(result.succeeded);
    }
}

static void a_missing_barrier_is_caught(void **state)
{
    (void)state;
    assert_caught(MISSING_BARRIER, "missing barrier");
    assert_caught(MISSING_WARP_BARRIER, "missing barrier");
    assert_caught(DIVERGENT_BARRIER, "different barriers");
}

static void an_access_out_of_bounds_is_caught(void **state)
{
    (void)state;
    assert_caught(WRITE_OUT_OF_BOUNDS, "writes out of bounds: 4 bytes at offset 4 of 4");
    assert_caught(READ_OUT_OF_BOUNDS, "reads out of bounds: 4 bytes at offset 512 of 512");
    assert_caught(STATIC_SHARED_OUT_OF_BOUNDS, "an array index is out of bounds");
    assert_caught(DYNAMIC_SHARED_OUT_OF_BOUNDS, "out of bounds of its dynamic shared memory");
    assert_caught(MISALIGNED_READ, "misaligned");
    assert_caught(USE_AFTER_FREE, "memory that is freed");
}

static void a_host_read_of_device_memory_is_caught(void **state)
{
    (void)state;
    assert_caught(HOST_READS_DEVICE, "host code touched device memory");
}

static void a_kernel_given_host_memory_is_caught(void **state)
{
    (void)state;
    assert_caught(KERNEL_GIVEN_HOST, "a kernel was given host memory");
    assert_caught(KERNEL_GIVEN_HOST_IN_STRUCT, "a kernel reads host memory");
}

static void a_read_before_the_wait_gets_nothing(void **state)
{
    (void)state;
    assert_caught(READ_BEFORE_WAIT, "the sum is off by fff57540.");
}

static void a_shuffle_with_a_wrong_mask_is_caught(void **state)
{
    (void)state;
    assert_caught(MASK_WITHOUT_CALLER, "which uses it");
    assert_caught(MASK_WITHOUT_SOURCE, "which a shuffle reads");
    assert_caught(MASK_WITH_ABSENT_LANES, "not every lane of ffffffff comes");
}

static void shared_memory_starts_poisoned(void **state)
{
    (void)state;
    assert_caught(SHARED_NOT_INITIALISED, "the sum is off by 7b7b7b7b.");
}

static void launch_limits_are_enforced(void **state)
{
    (void)state;
    assert_caught(TOO_MANY_THREADS, "cannot add squares on the GPU: invalid configuration");
    assert_caught(TOO_MUCH_SHARED, "cannot add squares on the GPU: invalid argument");
}

static void the_seed_decides_the_order_of_threads(void **state)
{
    (void)state;
    outcome first = run_apart(print_order, NO_FAULT, "1");
    outcome again = run_apart(print_order, NO_FAULT, "1");
    outcome other = run_apart(print_order, NO_FAULT, "2");
    assert_true(first.succeeded && other.succeeded);
    assert_string_equal(first.output, again.output);
    assert_string_not_equal(first.output, other.output);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernel_is_right_without_a_fault),
        cmocka_unit_test(a_missing_barrier_is_caught),
        cmocka_unit_test(an_access_out_of_bounds_is_caught),
        cmocka_unit_test(a_host_read_of_device_memory_is_caught),
        cmocka_unit_test(a_kernel_given_host_memory_is_caught),
        cmocka_unit_test(a_read_before_the_wait_gets_nothing),
        cmocka_unit_test(a_shuffle_with_a_wrong_mask_is_caught),
        cmocka_unit_test(shared_memory_starts_poisoned),
        cmocka_unit_test(launch_limits_are_enforced),
        cmocka_unit_test(the_seed_decides_the_order_of_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
