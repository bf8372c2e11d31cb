/* What is written is read back through HDF5's own driver and heaps. */
#include <hdf5.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/result_compare.h"
#include "tests/support/sample_result.h"
#include "tests/support/testing.h"

/* `type` is H5I_INVALID_HID for the dataset's own. */
static void read_row(const char *path, const char *name, hsize_t row, hid_t type, void *value)
{
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    hid_t stored = H5Dget_type(dataset);
    hid_t one = H5Screate(H5S_SCALAR);
    hid_t all = H5Dget_space(dataset);
    H5Sselect_elements(all, H5S_SELECT_SET, 1, &row);
    assert_true(H5Dread(dataset, type < 0 ? stored : type, one, all, H5P_DEFAULT, value) >= 0);
    H5Sclose(all);
    H5Sclose(one);
    H5Tclose(stored);
    H5Dclose(dataset);
    H5Fclose(file);
}

static void assert_text(const char *path, const char *name, hsize_t row, const char *expected)
{
    char *text = NULL;
    read_row(path, name, row, H5I_INVALID_HID, (void *)&text);
    assert_string_equal(text, expected);
    H5free_memory(text);
}

static void inputs_and_tables_read_back(void **state)
{
    (void)state;
    hr_error error;
    assert_ok(write_sample_index("index.h5", 20001, "truncated", 2.5, &error));
    assert_ok(hr_result_verify("index.h5", &error));
    assert_text("index.h5", "/city/inputs/path", 0, "t0.laz");
    assert_text("index.h5", "/city/inputs/result", 8192, "city/t8192.laz.h5");
    assert_text("index.h5", "/city/inputs/state", 19999, "done");
    assert_text("index.h5", "/city/inputs/error", 19999, "");
    assert_text("index.h5", "/city/inputs/state", 20000, "failed");
    assert_text("index.h5", "/city/inputs/error", 20000, "truncated");
    double number = 0;
    read_row("index.h5", "/city/inputs/row", 20000, H5T_NATIVE_DOUBLE, &number);
    assert_true(number == -1);
    read_row("index.h5", "/city/stats/z/mean", 0, H5T_NATIVE_DOUBLE, &number);
    assert_true(number == 2.5);

    assert_ok(write_sample_index("index.h5", 0, "", 0, &error));
    assert_ok(hr_result_verify("index.h5", &error));
}

static void only_bytes_that_are_not_utf8_are_escaped(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"é € \xf0\x9f\x8c\x8d \\ \n", "é € \xf0\x9f\x8c\x8d \\ \n"},
        {"caf\xe9.laz", "caf\\xe9.laz"},
        {"cut \xe2\x82", "cut \\xe2\\x82"},
        {"\xc0\xaf", "\\xc0\\xaf"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"},
        {"\xff\x80", "\\xff\\x80"},
    };
    hr_error error;
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        assert_ok(write_sample_index("index.h5", 1, cases[i][0], 0, &error));
        assert_text("index.h5", "/city/inputs/error", 0, cases[i][1]);
    }
}

static void a_pipeline_is_copied_whole_or_not_at_all(void **state)
{
    (void)state;
    hr_error error;
    assert_ok(write_sample_index("earlier.h5", 9000, "truncated", 2.5, &error));
    size_t size;
    char *bytes = read_file("earlier.h5", &size);
    bytes[size / 8] ^= 1;
    write_file("damaged.h5", bytes, size);
    free(bytes);

    hr_index_writer *writer = NULL;
    assert_ok(hr_index_create("index.h5", &writer, &error));
    assert_fails(hr_index_copy_pipeline(writer, "missing.h5", "city", &error), HR_BAD_INPUT,
                 "No such file");
    assert_fails(hr_index_copy_pipeline(writer, "damaged.h5", "city", &error), HR_BAD_INPUT,
                 "damaged");
    assert_fails(hr_index_copy_pipeline(writer, "earlier.h5", "town", &error), HR_BAD_INPUT,
                 "no pipeline 'town'");
    assert_ok(hr_index_copy_pipeline(writer, "earlier.h5", "city", &error));
    assert_ok(hr_index_finish(writer, NULL, &error));

    assert_ok(hr_result_verify("index.h5", &error));
    assert_text("index.h5", "/city/inputs/error", 8999, "truncated");
    hr_strings differences = {0};
    hr_compare_results("earlier.h5", "index.h5", NULL, &differences);
    assert_int_equal(differences.count, 0);
}

static void an_abandoned_index_is_deleted(void **state)
{
    (void)state;
    hr_error error;
    hr_index_writer *writer = NULL;
    assert_ok(hr_index_create("index.h5", &writer, &error));
    hr_index_abandon(writer);
    hr_index_abandon(NULL);
    assert_int_equal(access("index.h5", F_OK), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(inputs_and_tables_read_back),
        scratch_test(only_bytes_that_are_not_utf8_are_escaped),
        scratch_test(a_pipeline_is_copied_whole_or_not_at_all),
        scratch_test(an_abandoned_index_is_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
