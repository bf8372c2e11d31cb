/* What is written is read back through HDF5's own driver, filters and conversions. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/hdf5/file.h"
#include "harrow/version.h"
#include "tests/support/sample_result.h"
#include "tests/support/testing.h"

static const hr_field_spec class_spec = {"class", HR_U8,  {0},
                                         "1",     "kind", .keeping = HR_KEPT_BY_DEFAULT};

static void assert_field_is_stored(hid_t file, const hr_field *field, size_t rows, bool narrowed)
{
    char *path = hr_format("/points/%s", field->name);
    hid_t dataset = H5Dopen2(file, path, H5P_DEFAULT);
    hid_t type = H5Dget_type(dataset);
    hid_t space = H5Dget_space(dataset);
    assert_int_equal(H5Tget_size(type), narrowed ? 2 : hr_type_size(field->type));
    assert_int_equal(H5Sget_simple_extent_npoints(space), rows * field->width);
    void *read = hr_alloc(rows, hr_field_row_bytes(field));
    assert_true(H5Dread(dataset, hr_h5_type(field->type), H5S_ALL, H5S_ALL, H5P_DEFAULT, read) >=
                0);
    for (size_t i = 0; narrowed && i < rows * field->width; i++)
        assert_true(fabsf(((float *)read)[i] - ((float *)field->host)[i]) <= 0x1p-12F);
    if (!narrowed)
        assert_memory_equal(read, field->host, rows * hr_field_row_bytes(field));
    free(read);
    free(path);
    H5Sclose(space);
    H5Tclose(type);
    H5Dclose(dataset);
}

static void every_storage_reads_back(void **state)
{
    (void)state;
    hr_error error;
    const size_t counts[] = {0, 1, 1000, 32768, 70001};
    for (size_t i = 0; i < 4 * HR_COUNT_OF(counts); i++) {
        hr_table rows = sample_rows(counts[i / 4]);
        sample_storage storage = {.float16 = i & 1, .deflate = i & 2};
        assert_ok(write_sample_result("a.h5", &rows, storage, &error));
        assert_ok(hr_result_verify("a.h5", &error));
        hid_t file = H5Fopen("a.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
        for (size_t j = 0; j < rows.fields.count; j++) {
            const hr_field *field = &rows.fields.items[j];
            assert_field_is_stored(file, field, rows.rows,
                                   storage.float16 && field->type == HR_F32);
        }
        H5Fclose(file);
        hr_table_free(&rows);
    }
}

static void assert_same_bytes(const char *a, const char *b)
{
    size_t sizes[2];
    char *bytes[2] = {read_file(a, &sizes[0]), read_file(b, &sizes[1])};
    assert_int_equal(sizes[0], sizes[1]);
    assert_true(memcmp(bytes[0], bytes[1], sizes[0]) == 0);
    free(bytes[0]);
    free(bytes[1]);
}

static void cuts_and_threads_do_not_change_the_file(void **state)
{
    (void)state;
    hr_error error;
    hr_table rows = sample_rows(200003);
    hr_pool *pool = hr_pool_create(3);
    const size_t cuts[] = {0, 999, 32768, 150000};
    for (int kind = 0; kind < 4; kind++) {
        sample_storage storage = {.float16 = kind & 1, .deflate = kind & 2};
        assert_ok(write_sample_result("whole.h5", &rows, storage, &error));
        storage.pool = pool;
        for (size_t i = 0; i < HR_COUNT_OF(cuts); i++) {
            storage.rows_per_call = cuts[i];
            assert_ok(write_sample_result("cut.h5", &rows, storage, &error));
            assert_same_bytes("whole.h5", "cut.h5");
        }
    }
    hr_pool_destroy(pool);
    hr_table_free(&rows);
}

static void the_time_does_not_change_the_file(void **state)
{
    (void)state;
    hr_error error;
    hr_table rows = sample_rows(10);
    assert_ok(write_sample_result("a.h5", &rows, (sample_storage){0}, &error));
    assert_ok(write_sample_index("a-index.h5", 3, "bad", 1, &error));
    sleep(1);
    assert_ok(write_sample_result("b.h5", &rows, (sample_storage){0}, &error));
    assert_ok(write_sample_index("b-index.h5", 3, "bad", 1, &error));
    assert_same_bytes("a.h5", "b.h5");
    assert_same_bytes("a-index.h5", "b-index.h5");
    hr_table_free(&rows);
}

typedef struct {
    const hr_table *rows;
    hr_pool *pool;
    hr_status statuses[24];
} crowd;

static void write_and_verify(void *context, size_t index)
{
    crowd *all = context;
    hr_error error;
    char *path = hr_format("%zu.h5", index);
    sample_storage storage = {.deflate = index % 2, .pool = all->pool};
    all->statuses[index] = write_sample_result(path, all->rows, storage, &error);
    if (all->statuses[index] == HR_OK)
        all->statuses[index] = hr_result_verify(path, &error);
    free(path);
}

static void threads_write_and_read_at_once(void **state)
{
    (void)state;
    hr_table rows = sample_rows(9000);
    crowd all = {.rows = &rows, .pool = hr_pool_create(4)};
    hr_parallel_for(all.pool, HR_COUNT_OF(all.statuses), write_and_verify, &all);
    for (size_t i = 0; i < HR_COUNT_OF(all.statuses); i++)
        assert_int_equal(all.statuses[i], HR_OK);
    assert_same_bytes("0.h5", "22.h5");
    assert_same_bytes("1.h5", "23.h5");
    hr_pool_destroy(all.pool);
    hr_table_free(&rows);
}

static hr_result_writer *start_classes(const char *path, size_t rows)
{
    hr_error error;
    const hr_field_spec *spec = &class_spec;
    hr_field_specs fields = {&spec, 1, 1};
    hr_result_layout layout = {.table = "points", .fields = &fields, .rows = rows};
    assert_int_equal(hr_result_data_bytes(&layout), rows);
    hr_result_writer *writer = NULL;
    assert_ok(hr_result_create(path, &layout, &writer, &error));
    return writer;
}

static void attributes_and_summaries_come_back_whole(void **state)
{
    (void)state;
    enum { LONG = 300000 };
    hr_error error;
    char *text = HR_NEW(char, LONG + 1);
    memset(text, 'x', LONG);
    hr_attributes given = {0};
    hr_attributes_add(&given, "ledger", text);
    hr_attributes_add(&given, "source", "caf\xe9 and café\n");
    hr_attributes_add(&given, "crs", "");
    const hr_result_summary summaries[] = {{"long", {(unsigned char *)text, LONG, LONG}},
                                           {"empty", {0}}};
    assert_ok(hr_result_finish(start_classes("a.h5", 0), &given, summaries, 2, &error));
    assert_ok(hr_result_verify("a.h5", &error));

    hr_attributes read = {0};
    assert_ok(hr_result_read_attributes("a.h5", &read, &error));
    assert_int_equal(read.count, given.count + 1);
    assert_string_equal(hr_attributes_find(&read, "program_version"), HARROW_VERSION);
    for (size_t i = 0; i < given.count; i++)
        assert_string_equal(hr_attributes_find(&read, given.items[i].name), given.items[i].value);

    hr_bytes summary = {0};
    assert_ok(hr_result_read_summary("a.h5", "long", &summary, &error));
    assert_int_equal(summary.count, LONG);
    assert_memory_equal(summary.items, text, LONG);
    assert_ok(hr_result_read_summary("a.h5", "empty", &summary, &error));
    assert_int_equal(summary.count, 0);
    assert_fails(hr_result_read_summary("a.h5", "other", &summary, &error), HR_BAD_INPUT,
                 "no summary from the step 'other'");
    free(summary.items);
    free(text);
    hr_attributes_free(&given);
    hr_attributes_free(&read);
}

static void rows_that_do_not_match_the_layout_leave_no_file(void **state)
{
    (void)state;
    hr_error error;
    hr_table rows = sample_rows(5);
    hr_result_writer *writer = start_classes("a.h5", 6);
    assert_ok(hr_result_append(writer, &rows, NULL, &error));
    assert_fails(hr_result_finish(writer, NULL, NULL, 0, &error), HR_OUTPUT_FAILED, "fewer rows");
    assert_int_equal(access("a.h5", F_OK), -1);

    writer = start_classes("a.h5", 4);
    assert_fails(hr_result_append(writer, &rows, NULL, &error), HR_OUTPUT_FAILED, "more rows");
    hr_result_abandon(writer);
    assert_int_equal(access("a.h5", F_OK), -1);

    writer = start_classes("a.h5", 5);
    hr_table_find(&rows, "class")->type = HR_I8;
    assert_fails(hr_result_append(writer, &rows, NULL, &error), HR_OUTPUT_FAILED, "'class'");
    hr_result_abandon(writer);
    hr_result_abandon(NULL);
    hr_table_free(&rows);
}

static void set_format_version(const char *path, int version)
{
    hid_t file = H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT);
    hid_t attribute = H5Aopen(file, "format_version", H5P_DEFAULT);
    assert_true(H5Awrite(attribute, H5T_NATIVE_INT, &version) >= 0);
    H5Aclose(attribute);
    H5Fclose(file);
}

static void other_files_are_refused_with_the_cause(void **state)
{
    (void)state;
    hr_error error;
    assert_ok(hr_result_finish(start_classes("newer.h5", 0), NULL, NULL, 0, &error));
    set_format_version("newer.h5", HARROW_FORMAT_VERSION + 1);
    assert_fails(hr_result_verify("newer.h5", &error), HR_BAD_INPUT, "use a newer one");
    H5Fclose(H5Fcreate("foreign.h5", H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT));
    assert_fails(hr_result_verify("foreign.h5", &error), HR_BAD_INPUT, "not written by Harrow");
    write_text_file("text.h5", "not HDF5");
    assert_fails(hr_result_verify("text.h5", &error), HR_BAD_INPUT, "signature");
    assert_fails(hr_result_verify("missing.h5", &error), HR_BAD_INPUT, "No such file");
    assert_int_equal(mkdir("folder.h5", 0777), 0);
    assert_fails(hr_result_verify("folder.h5", &error), HR_BAD_INPUT, "Is a directory");
    assert_int_equal(mkfifo("pipe.h5", 0666), 0);
    assert_int_equal(hr_result_verify("pipe.h5", &error), HR_BAD_INPUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_storage_reads_back),
        scratch_test(cuts_and_threads_do_not_change_the_file),
        scratch_test(the_time_does_not_change_the_file),
        scratch_test(threads_write_and_read_at_once),
        scratch_test(attributes_and_summaries_come_back_whole),
        scratch_test(rows_that_do_not_match_the_layout_leave_no_file),
        scratch_test(other_files_are_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
