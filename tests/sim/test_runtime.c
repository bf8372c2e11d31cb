/* The device runtime on the simulator: budget, streams, fields, and each injected failure. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/device/resident.h"
#include "tests/sim/runtime.h"
#include "tests/support/testing.h"

enum { MIB = 1 << 20 };

static hr_error error;
static hr_device *device;
static hr_stream *stream;

static void open_device(int ordinal, double memory_fraction, int streams)
{
    hr_device_settings settings = {memory_fraction, true, streams};
    assert_ok(hr_device_open(ordinal, &settings, &device, &error));
    stream = hr_stream_acquire(device);
}

static int clean_up(void **state)
{
    (void)state;
    static const char *const variables[] = {"HARROW_SIM_MEMORY",      "HARROW_SIM_DEVICES",
                                            "HARROW_SIM_FAIL_ALLOC",  "HARROW_SIM_FAIL_PINNED",
                                            "HARROW_SIM_FAIL_LAUNCH", "HARROW_SIM_FAIL_SOLVER",
                                            "HARROW_SIM_FAIL_DEVICE", "CUDA_VISIBLE_DEVICES"};
    for (size_t i = 0; i < HR_COUNT_OF(variables); i++)
        unsetenv(variables[i]);
    size_t leaked = device ? hr_device_allocated(device) : 0;
    if (device)
        hr_stream_release(stream);
    hr_device_close(device);
    device = NULL;
    return leaked > 0;
}

static void *allocate(size_t bytes)
{
    void *memory = NULL;
    assert_ok(hr_device_alloc(stream, bytes, &memory, &error));
    return memory;
}

static void assert_stream_works(void)
{
    uint32_t values[3] = {1, 2, 3};
    uint32_t *memory = allocate(sizeof values);
    assert_ok(hr_upload(stream, memory, values, sizeof values, &error));
    assert_ok(queue_increment(stream, memory, 3, &error));
    assert_ok(queue_sums(stream, memory, 3, &error));
    assert_ok(hr_download(stream, values, memory, sizeof values, &error));
    assert_memory_equal(values, ((uint32_t[]){2, 5, 9}), sizeof values);
    hr_device_free(stream, memory);
}

static void devices_follow_the_environment(void **state)
{
    (void)state;
    hr_device_info fifth;
    hr_device_info info;
    assert_int_equal(hr_device_count(&error), 8);
    assert_ok(hr_device_describe(5, &fifth, &error));
    setenv("CUDA_VISIBLE_DEVICES", "5,2,9,1", 1);
    assert_int_equal(hr_device_count(&error), 2);
    assert_ok(hr_device_describe(0, &info, &error));
    assert_memory_equal(info.uuid, fifth.uuid, sizeof info.uuid);
    assert_ok(hr_device_describe(1, &info, &error));
    assert_memory_not_equal(info.uuid, fifth.uuid, sizeof info.uuid);
    assert_fails(hr_device_describe(2, &info, &error), HR_DEVICE_FAULT, "invalid device");

    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    assert_int_equal(hr_device_count(&error), 0);
    assert_contains(error.text, "CUDA_VISIBLE_DEVICES is ''");
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("HARROW_SIM_DEVICES", "0", 1);
    assert_int_equal(hr_device_count(&error), 0);
    assert_contains(error.text, "finds no GPU");
}

static void bad_settings_are_refused(void **state)
{
    (void)state;
    assert_fails(hr_device_open(0, &(hr_device_settings){1.5, true, 1}, &device, &error),
                 HR_BAD_USAGE, "memory_fraction");
    assert_fails(hr_device_open(0, &(hr_device_settings){1, true, 0}, &device, &error),
                 HR_BAD_USAGE, "streams");
    assert_fails(hr_device_open(8, &(hr_device_settings){1, true, 1}, &device, &error),
                 HR_DEVICE_FAULT, "invalid device");
    assert_null(device);
}

static void all_streams_share_the_budget(void **state)
{
    (void)state;
    setenv("HARROW_SIM_MEMORY", "8M", 1);
    open_device(0, 0.5, 2);
    assert_int_equal(hr_device_budget(device), 4 * MIB);
    hr_stream *other = hr_stream_acquire(device);
    void *first = allocate(3 * MIB);
    void *second = first;
    assert_fails(hr_device_alloc(other, MIB + 1, &second, &error), HR_DEVICE_NO_MEMORY,
                 "1 MiB is left of the 4 MiB");
    assert_null(second);
    assert_ok(hr_device_alloc(other, MIB, &second, &error));
    assert_int_equal(hr_device_allocated(device), 4 * MIB);
    hr_device_free(stream, first);
    hr_device_free(other, second);
    hr_stream_release(other);
    hr_device_free(stream, allocate(4 * MIB));
}

static void memory_taken_by_others_leaves_the_stream_usable(void **state)
{
    (void)state;
    open_device(0, 1, 1);
    setenv("HARROW_SIM_MEMORY", "1M", 1);
    void *memory = NULL;
    assert_fails(hr_device_alloc(stream, 2 * MIB, &memory, &error), HR_DEVICE_NO_MEMORY,
                 "out of memory");
    assert_stream_works();
}

static void the_chosen_allocations_fail(void **state)
{
    (void)state;
    static const struct {
        const char *which, *on_device, *failures;
    } cases[] = {{"2", "", ".x.."}, {"3+", "", "..xx"}, {"all", "1", "xxxx"}, {"all", "0", "...."}};
    open_device(1, 1, 1);
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        setenv("HARROW_SIM_FAIL_ALLOC", cases[i].which, 1);
        setenv("HARROW_SIM_FAIL_DEVICE", cases[i].on_device, 1);
        for (const char *fails = cases[i].failures; *fails; fails++) {
            void *memory = NULL;
            assert_int_equal(hr_device_alloc(stream, 100, &memory, &error),
                             *fails == 'x' ? HR_DEVICE_NO_MEMORY : HR_OK);
            hr_device_free(stream, memory);
        }
        unsetenv("HARROW_SIM_FAIL_ALLOC");
        assert_stream_works();
    }
}

static void fresh_memory_is_poisoned(void **state)
{
    (void)state;
    open_device(0, 1, 1);
    uint32_t value = 0;
    void *memory = allocate(sizeof value);
    assert_ok(hr_download(stream, &value, memory, sizeof value, &error));
    assert_int_equal(value, 0x7b7b7b7b);
    hr_device_free(stream, memory);
}

/* Whether an upload has to wait for the work queued before it. */
static bool upload_waits(size_t bytes)
{
    bool reached = false;
    bool open = true;
    void *host = HR_NEW(char, bytes);
    void *memory = allocate(bytes);
    queue_gate(stream, &reached, &open);
    assert_ok(hr_upload(stream, memory, host, bytes, &error));
    bool waited = reached;
    hr_device_free(stream, memory);
    assert_ok(hr_stream_wait(stream, &error));
    free(host);
    return waited;
}

static void an_upload_waits_only_for_a_staging_buffer(void **state)
{
    (void)state;
    open_device(0, 1, 1);
    assert_false(upload_waits(4 * MIB));
    assert_true(upload_waits(4 * MIB + 1));
}

static void copies_work_when_pinning_fails(void **state)
{
    (void)state;
    setenv("HARROW_SIM_FAIL_PINNED", "all", 1);
    open_device(0, 1, 2);
    assert_true(upload_waits(1));
    assert_stream_works();
}

static void a_held_stream_holds_up_no_other(void **state)
{
    (void)state;
    open_device(0, 1, 1);
    hr_stream *held = NULL;
    assert_ok(hr_stream_open(device, &held, &error));
    bool reached = false;
    bool open = false;
    bool idle = true;
    queue_gate(held, &reached, &open);
    assert_stream_works();
    assert_false(reached);
    for (int i = 0; i < 3; i++) {
        assert_ok(hr_stream_poll(held, &idle, &error));
        assert_false(idle);
    }
    assert_true(reached);
    assert_stream_works();
    open = true;
    assert_ok(hr_stream_poll(held, &idle, &error));
    assert_true(idle);
    hr_stream_close(held);
}

enum { TASKS = 6, ROUNDS = 20, VALUES = 300 };

/* Takes each value there and back, on whichever stream is free. */
static void *count_up(void *values)
{
    hr_error cause;
    size_t bytes = VALUES * sizeof(uint32_t);
    for (int round = 0; round < ROUNDS; round++) {
        hr_stream *own = hr_stream_acquire(device);
        void *memory = NULL;
        if (hr_device_alloc(own, bytes, &memory, &cause) == HR_OK &&
            hr_upload(own, memory, values, bytes, &cause) == HR_OK &&
            queue_increment(own, memory, VALUES, &cause) == HR_OK)
            hr_download(own, values, memory, bytes, &cause);
        hr_device_free(own, memory);
        hr_stream_release(own);
    }
    return NULL;
}

static void more_threads_than_streams_take_turns(void **state)
{
    (void)state;
    open_device(3, 1, 3);
    static uint32_t values[TASKS][VALUES];
    pthread_t threads[TASKS];
    for (int task = 0; task < TASKS; task++) {
        for (int i = 0; i < VALUES; i++)
            values[task][i] = task * 1000 + i;
        assert_int_equal(pthread_create(&threads[task], NULL, count_up, values[task]), 0);
    }
    for (int task = 0; task < TASKS; task++) {
        pthread_join(threads[task], NULL);
        for (int i = 0; i < VALUES; i++)
            assert_int_equal(values[task][i], task * 1000 + i + ROUNDS);
    }
}

static void fields_are_copied_only_when_needed(void **state)
{
    (void)state;
    open_device(0, 1, 1);
    hr_table table = {.rows = 2};
    const uint32_t given[4] = {1, 2, 3, 4};
    memcpy(hr_table_add(&table, "in", HR_U32, 2, &error), given, sizeof given);
    hr_field *out = hr_table_declare(&table, "out", HR_U32, 2);
    hr_field *in = hr_table_find(&table, "in");

    setenv("HARROW_SIM_FAIL_ALLOC", "all", 1);
    assert_int_equal(hr_field_to_device(stream, in, 2, &error), HR_DEVICE_NO_MEMORY);
    assert_null(in->device);
    unsetenv("HARROW_SIM_FAIL_ALLOC");
    for (int again = 0; again < 2; again++) {
        assert_ok(hr_field_to_device(stream, in, 2, &error));
        assert_ok(hr_field_to_device(stream, out, 2, &error));
        assert_int_equal(hr_device_allocated(device), 2 * sizeof given);
    }
    assert_null(out->host);
    assert_ok(hr_device_copy(stream, out->device, in->device, sizeof given, &error));
    assert_ok(hr_field_to_host(stream, out, 2, &error));
    assert_memory_equal(out->host, given, sizeof given);
    assert_ok(hr_field_to_host(NULL, in, 2, &error));
    hr_table_leave_device(stream, &table);
    assert_null(out->device);
    hr_table_free(&table);
}

static void a_wrong_answer_from_cusolver_is_refused(void **state)
{
    (void)state;
    open_device(0, 1, 1);
    setenv("HARROW_SIM_FAIL_SOLVER", "2", 1);
    assert_ok(solve_one_matrix(stream, &error));
    assert_fails(solve_one_matrix(stream, &error), HR_BAD_INPUT, "did not solve 1 of 1");
}

/* The device is of no use afterwards, so this comes last. */
static void a_fault_is_sticky_and_yields_no_data(void **state)
{
    (void)state;
    open_device(0, 1, 2);
    setenv("HARROW_SIM_FAIL_LAUNCH", "2", 1);
    assert_stream_works();
    hr_field field = {.type = HR_U32, .width = 1};
    assert_ok(hr_field_to_device(stream, &field, 4, &error));
    assert_ok(queue_increment(stream, field.device, 4, &error));
    assert_fails(hr_field_to_host(stream, &field, 4, &error), HR_DEVICE_FAULT, "illegal memory");
    assert_null(field.host);
    hr_device_free(stream, field.device);

    hr_stream *other = hr_stream_acquire(device);
    void *memory = NULL;
    bool idle = false;
    assert_int_equal(hr_device_alloc(other, 4, &memory, &error), HR_DEVICE_FAULT);
    assert_int_equal(hr_stream_poll(other, &idle, &error), HR_DEVICE_FAULT);
    assert_int_equal(hr_stream_wait(other, &error), HR_DEVICE_FAULT);
    hr_stream_release(other);
}

#define device_test(test) cmocka_unit_test_setup_teardown(test, clean_up, clean_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        device_test(devices_follow_the_environment),
        device_test(bad_settings_are_refused),
        device_test(all_streams_share_the_budget),
        device_test(memory_taken_by_others_leaves_the_stream_usable),
        device_test(the_chosen_allocations_fail),
        device_test(fresh_memory_is_poisoned),
        device_test(an_upload_waits_only_for_a_staging_buffer),
        device_test(copies_work_when_pinning_fails),
        device_test(a_held_stream_holds_up_no_other),
        device_test(more_threads_than_streams_take_turns),
        device_test(fields_are_copied_only_when_needed),
        device_test(a_wrong_answer_from_cusolver_is_refused),
        device_test(a_fault_is_sticky_and_yields_no_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
