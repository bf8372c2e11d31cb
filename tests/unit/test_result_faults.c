/* Disks that fill while a result or an index is written, and files damaged afterwards. */
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/hdf5/file.h"
#include "formats/result_compare.h"
#include "tests/support/sample_result.h"
#include "tests/support/testing.h"

typedef enum { CONTIGUOUS, COMPRESSED, INDEX, COPIED_INDEX, KINDS } file_kind;

static hr_status copy_index(const char *path, hr_error *error)
{
    hr_index_writer *writer = NULL;
    HR_TRY(hr_index_create(path, &writer, error));
    hr_status status = hr_index_copy_pipeline(writer, "earlier.h5", "city", error);
    if (status == HR_OK)
        return hr_index_finish(writer, NULL, error);
    hr_index_abandon(writer);
    return status;
}

/* A copied index needs an earlier.h5. */
static hr_status write_kind(const char *path, file_kind kind, size_t count, hr_error *error)
{
    if (kind == COPIED_INDEX)
        return copy_index(path, error);
    if (kind == INDEX)
        return write_sample_index(path, count, "bad", 1, error);
    hr_table rows = sample_rows(count);
    sample_storage storage = {.deflate = kind == COMPRESSED, .rows_per_call = count / 3};
    hr_status status = write_sample_result(path, &rows, storage, error);
    hr_table_free(&rows);
    return status;
}

static size_t size_of(const char *path)
{
    struct stat about;
    assert_int_equal(stat(path, &about), 0);
    return (size_t)about.st_size;
}

static void assert_nothing_is_left(const char *path)
{
    assert_int_equal(access(path, F_OK), -1);
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE), 0);
}

static hr_status write_limited(file_kind kind, size_t count, size_t limit, hr_error *error)
{
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, before.rlim_max}), 0);
    hr_status status = write_kind("a.h5", kind, count, error);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    return status;
}

/* SIGXFSZ keeps its default action, so raising it would end the test. */
static void a_size_limit_at_any_point_is_reported(void **state)
{
    (void)state;
    enum { COUNT = 600, STEPS = 60 };
    hr_error error;
    assert_ok(write_kind("earlier.h5", INDEX, COUNT, &error));
    for (file_kind kind = 0; kind < KINDS; kind++) {
        assert_ok(write_kind("a.h5", kind, COUNT, &error));
        size_t size = size_of("a.h5");
        for (size_t step = 0; step <= STEPS; step++) {
            assert_fails(write_limited(kind, COUNT, (size - 1) * step / STEPS, &error),
                         HR_OUTPUT_FAILED, "cannot write a.h5: File too large");
            assert_nothing_is_left("a.h5");
        }
        assert_ok(write_limited(kind, COUNT, size, &error));
        assert_ok(hr_result_verify("a.h5", &error));
    }
}

/* Its heaps outgrow HDF5's cache, so they are written, and read again, before the file is closed.
 */
static void a_size_limit_within_a_large_index_is_reported(void **state)
{
    (void)state;
    hr_error error;
    assert_fails(write_limited(INDEX, 100000, 9 << 20, &error), HR_OUTPUT_FAILED, "File too large");
    assert_nothing_is_left("a.h5");
}

static void a_disk_that_fills_at_any_point_is_reported(void **state)
{
    (void)state;
    enum { COUNT = 1500 };
    hr_error error;
    assert_int_equal(mkdir("disk", 0777), 0);
    if (unshare(CLONE_NEWNS) != 0 || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("none", "disk", "tmpfs", 0, "size=512k") != 0)
        skip();
    assert_ok(write_kind("earlier.h5", INDEX, COUNT, &error));
    int ballast = open("disk/ballast", O_WRONLY | O_CREAT, 0666);
    for (file_kind kind = 0; kind < KINDS; kind++) {
        off_t taken = 512 << 10;
        assert_int_equal(posix_fallocate(ballast, 0, taken), 0);
        hr_status status;
        while ((status = write_kind("disk/a.h5", kind, COUNT, &error)) != HR_OK) {
            assert_fails(status, HR_OUTPUT_FAILED, "No space left on device");
            assert_nothing_is_left("disk/a.h5");
            taken -= 4096;
            assert_int_equal(ftruncate(ballast, taken), 0);
        }
        assert_true(taken < 500 << 10);
        assert_ok(hr_result_verify("disk/a.h5", &error));
        assert_int_equal(unlink("disk/a.h5"), 0);
    }
    close(ballast);
    assert_int_equal(umount("disk"), 0);
}

static void a_missing_folder_is_reported(void **state)
{
    (void)state;
    hr_error error;
    for (file_kind kind = 0; kind < KINDS; kind++)
        assert_fails(write_kind("no/a.h5", kind, 1, &error), HR_OUTPUT_FAILED,
                     "cannot write no/a.h5: No such file");
}

/* Damage may go unnoticed only in bytes that hold nothing. */
static bool damage_is_noticed(file_kind kind)
{
    hr_error error;
    hr_status status = hr_result_verify("a.h5", &error);
    if (status != HR_OK) {
        assert_int_equal(status, HR_BAD_INPUT);
        return true;
    }
    hr_strings differences = {0};
    hr_compare_results("whole.h5", "a.h5", NULL, &differences);
    assert_int_equal(differences.count, 0);
    if (kind == INDEX)
        return false;
    hr_bytes summary = {0};
    assert_ok(hr_result_read_summary("a.h5", "stats", &summary, &error));
    assert_memory_equal(summary.items, "abc", 3);
    free(summary.items);
    return false;
}

/* Zeros are mostly unused space, and are tried more thinly. */
static void damaged_bytes_are_noticed(void **state)
{
    (void)state;
    hr_error error;
    for (file_kind kind = 0; kind <= INDEX; kind++) {
        assert_ok(write_kind("whole.h5", kind, 6, &error));
        size_t size;
        char *bytes = read_file("whole.h5", &size);
        write_file("a.h5", bytes, size);
        int file = open("a.h5", O_WRONLY);
        size_t noticed = 0;
        for (size_t at = 0; at < size; at++) {
            if (at % (bytes[at] ? 3 : 41) != 0)
                continue;
            char damaged = (char)(bytes[at] ^ (1 << (at / 3 % 8)));
            assert_int_equal(pwrite(file, &damaged, 1, (off_t)at), 1);
            noticed += damage_is_noticed(kind);
            assert_int_equal(pwrite(file, &bytes[at], 1, (off_t)at), 1);
        }
        assert_true(noticed > 300);
        for (size_t left = size - 1; left > 0; left = left * 9 / 10) {
            assert_int_equal(ftruncate(file, (off_t)left), 0);
            assert_true(damage_is_noticed(kind));
        }
        close(file);
        free(bytes);
    }
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE), 0);
}

static void a_damaged_text_is_noticed(void **state)
{
    (void)state;
    hr_error error;
    assert_ok(write_kind("a.h5", CONTIGUOUS, 3, &error));
    size_t size;
    char *bytes = read_file("a.h5", &size);
    *(char *)hr_must(memmem(bytes, size, "2154", 4)) = '3';
    write_file("a.h5", bytes, size);
    free(bytes);
    hr_attributes attributes = {0};
    assert_fails(hr_result_read_attributes("a.h5", &attributes, &error), HR_BAD_INPUT,
                 "attributes of / do not match");
    assert_int_equal(attributes.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_size_limit_at_any_point_is_reported),
        scratch_test(a_size_limit_within_a_large_index_is_reported),
        scratch_test(a_disk_that_fills_at_any_point_is_reported),
        scratch_test(a_missing_folder_is_reported),
        scratch_test(damaged_bytes_are_noticed),
        scratch_test(a_damaged_text_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
