/* Results with several tables, unknown lengths, text and names, and reading them back. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "formats/convert.h"
#include "formats/result_file.h"
#include "tests/support/testing.h"

enum { SIDE = 211, TENSOR = 3 * SIDE * SIDE, NAMES = 20000 };

static const hr_field_spec path = {.name = "path", .type = HR_TEXT};
static const hr_field_spec tensor = {.name = "tensor", .type = HR_F32, .shape = {3, SIDE, SIDE}};
static const hr_field_spec half = {.name = "half", .type = HR_F16, .unit = "m"};
static const hr_field_spec image = {
    .name = "image", .type = HR_I64, .table = "detections", .is_row_number = true};
static const hr_field_spec box = {
    .name = "box", .type = HR_F32, .shape = {4}, .table = "detections"};
static const hr_field_spec event = {.name = "name", .type = HR_TEXT, .table = "events"};

static hr_result_writer *start(const char *file, hr_result_layout layout,
                               const hr_field_spec *const *specs)
{
    hr_error error;
    hr_field_specs fields = {0};
    for (; *specs; specs++)
        HR_PUSH(fields, *specs);
    layout.table = "images";
    layout.fields = &fields;
    hr_result_writer *writer;
    assert_ok(hr_result_create(file, &layout, &writer, &error));
    free((void *)fields.items);
    return writer;
}

#define SPECS(...) ((const hr_field_spec *const[]){__VA_ARGS__, NULL})
#define ALL_SPECS SPECS(&image, &path, &tensor, &box, &half, &event)

static const hr_result_layout growing = {.rows = HR_ROWS_UNKNOWN};

/* Small whole numbers, which float16 holds. */
static float value_at(size_t row, size_t i)
{
    return (float)((row * 7 + i) % 2000);
}

static void write_images(const char *file, hr_result_layout layout, size_t images, size_t boxes,
                         hr_pool *pool)
{
    hr_error error;
    hr_result_writer *writer = start(file, layout, ALL_SPECS);
    float *values = HR_NEW(float, TENSOR);
    for (size_t row = 0; row < images; row++) {
        char *name = hr_format("caf\xe9 %zu", row);
        for (size_t i = 0; i < TENSOR; i++)
            values[i] = value_at(row, i);
        assert_ok(hr_result_append_field(writer, &path, (const void *)&name, 1, pool, &error));
        assert_ok(hr_result_append_field(writer, &tensor, values, 1, pool, &error));
        assert_ok(hr_result_append_field(writer, &half, &(uint16_t){0x3e00}, 1, pool, &error));
        for (size_t i = 0; i < boxes; i++)
            assert_ok(
                hr_result_append_field(writer, &image, &(int64_t){(int64_t)row}, 1, pool, &error));
        assert_ok(hr_result_append_field(writer, &box, values, boxes, pool, &error));
        free(name);
    }
    free(values);
    assert_ok(hr_result_finish(writer, NULL, NULL, 0, &error));
}

/* Rows from `first` of what write_images wrote. */
static void assert_images(const char *file, size_t first, size_t images, size_t boxes)
{
    hr_error error;
    hr_result_reader *reader;
    assert_ok(hr_result_verify(file, &error));
    assert_ok(hr_result_open(file, &reader, &error));
    assert_int_equal(hr_result_find(reader, "events", "name")->rows, 0);
    assert_int_equal(hr_result_find(reader, "images", "tensor")->rows, images);
    assert_int_equal(hr_result_find(reader, "detections", "box")->rows, images * boxes);
    float *values = HR_NEW(float, TENSOR);
    for (size_t row = 0; row < images; row++) {
        const char *name;
        assert_ok(hr_result_read(reader, hr_result_find(reader, "images", "path"), row, 1, HR_TEXT,
                                 (void *)&name, &error));
        char *expected = hr_format("caf\\xe9 %zu", first + row);
        assert_string_equal(name, expected);
        free(expected);
        assert_ok(hr_result_read(reader, hr_result_find(reader, "images", "half"), row, 1, HR_F32,
                                 values, &error));
        assert_true(values[0] == 1.5F);
        assert_ok(hr_result_read(reader, hr_result_find(reader, "images", "tensor"), row, 1, HR_F32,
                                 values, &error));
        for (size_t i = 0; i < TENSOR; i += 97)
            assert_true(values[i] == value_at(first + row, i));
        assert_ok(hr_result_read(reader, hr_result_find(reader, "detections", "box"), row * boxes,
                                 boxes, HR_F32, values, &error));
        for (size_t i = 0; i < 4 * boxes; i += 13)
            assert_true(values[i] == value_at(first + row, i));
    }
    free(values);
    hr_result_close(reader);
}

/* Enough rows for the chunk index to grow, with gaps between them and in no order. */
static void a_result_is_built_around_rows_that_lie_in_its_file(void **state)
{
    (void)state;
    enum { ROWS = 70, ROOM = HR_LEAST_ADOPTED_BYTES + HR_RESULT_PAGE, SLOTS = 101 };
    const hr_field_spec grey = {.name = "grey", .type = HR_U8, .shape = {ROOM - 9}};
    static uint8_t row[ROOM], stored[ROOM];
    uint64_t offsets[ROWS];
    FILE *file = fopen("a.h5", "wbe");
    for (int i = 0; i < ROWS; i++) {
        offsets[i] = HR_RESULT_PAGE + (uint64_t)(i * 7 % SLOTS) * ROOM;
        assert_int_equal(fseek(file, (long)offsets[i], SEEK_SET), 0);
        assert_int_equal(fwrite(memset(row, i, ROOM), 1, ROOM, file), ROOM);
    }
    assert_int_equal(fclose(file), 0);

    hr_error error;
    hr_result_layout layout = {.rows = HR_ROWS_UNKNOWN,
                               .adopted_bytes = HR_RESULT_PAGE + SLOTS * ROOM};
    hr_result_abandon(start("a.h5", layout, SPECS(&path, &grey)));
    hr_result_writer *writer = start("a.h5", layout, SPECS(&path, &grey));
    for (int i = 0; i < ROWS; i++) {
        assert_ok(hr_result_append_field(writer, &path, (const char *[]){"a"}, 1, NULL, &error));
        assert_ok(
            hr_result_append_stored(writer, &grey, memset(row, i, ROOM), offsets[i], NULL, &error));
    }
    assert_ok(hr_result_finish(writer, NULL, NULL, 0, &error));

    struct stat about;
    assert_int_equal(stat("a.h5", &about), 0);
    assert_between(about.st_size - (off_t)layout.adopted_bytes, 0, ROOM);
    assert_ok(hr_result_verify("a.h5", &error));
    hr_result_reader *reader;
    assert_ok(hr_result_open("a.h5", &reader, &error));
    for (int i = 0; i < ROWS; i++) {
        assert_ok(hr_result_read(reader, hr_result_find(reader, "images", "grey"), (uint64_t)i, 1,
                                 HR_U8, stored, &error));
        assert_memory_equal(stored, memset(row, i, ROOM), grey.shape[0]);
    }
    hr_result_close(reader);
}

static void every_storage_and_length_reads_back(void **state)
{
    (void)state;
    hr_pool *pool = hr_pool_create(2);
    const size_t sizes[][2] = {{0, 0}, {1, 3}, {2, 8192}, {9, 17001}};
    for (int kind = 0; kind < 10; kind++) {
        for (size_t i = 0; i < HR_COUNT_OF(sizes); i++) {
            hr_result_layout layout = {.rows = kind & 4 ? sizes[i][0] : HR_ROWS_UNKNOWN,
                                       .float16 = kind & 1,
                                       .deflate = kind & 2,
                                       .bypasses_cache = kind & 8};
            write_images("a.h5", layout, sizes[i][0], sizes[i][1], kind == 2 ? NULL : pool);
            assert_images("a.h5", 0, sizes[i][0], sizes[i][1]);
        }
    }
    hr_pool_destroy(pool);
}

static void fields_are_described_in_their_order(void **state)
{
    (void)state;
    hr_error error;
    hr_result_reader *reader;
    write_images("a.h5", growing, 2, 1, NULL);
    assert_ok(hr_result_open("a.h5", &reader, &error));
    size_t count;
    const hr_stored_field *fields = hr_result_fields(reader, &count);
    const char *const order[] = {"path", "tensor", "half", "image", "box", "name"};
    assert_int_equal(count, HR_COUNT_OF(order));
    for (size_t i = 0; i < count; i++) {
        assert_string_equal(fields[i].spec.name, order[i]);
        assert_int_equal(fields[i].spec.is_row_number, i == 3);
    }
    assert_memory_equal(fields[1].spec.shape, tensor.shape, sizeof tensor.shape);
    assert_string_equal(fields[2].spec.unit, "m");
    assert_int_equal(fields[2].spec.type, HR_F16);
    double number;
    assert_fails(hr_result_read(reader, &fields[2], 2, 1, HR_F64, &number, &error), HR_BAD_INPUT,
                 "too few rows");
    assert_fails(hr_result_read(reader, &fields[0], 0, 1, HR_F64, &number, &error), HR_BAD_INPUT,
                 "is text");
    hr_result_close(reader);
}

static void short_fields_of_unknown_length_are_not_padded(void **state)
{
    (void)state;
    write_images("a.h5", growing, 3, 100, NULL);
    struct stat about;
    assert_int_equal(stat("a.h5", &about), 0);
    assert_true(about.st_size < 3 * (4 * TENSOR + 100 * 24) + 16384);
}

static hr_status copy_images(const char *from, hr_result_layout layout, hr_error *error)
{
    hr_result_reader *reader;
    HR_TRY(hr_result_open(from, &reader, error));
    hr_result_writer *writer = start("copy.h5", layout, ALL_SPECS);
    hr_status status = HR_OK;
    for (const hr_field_spec *const *spec = SPECS(&path, &tensor, &half, &image, &box);
         *spec && status == HR_OK; spec++) {
        uint64_t each = (*spec)->table ? 9000 : 1;
        status = hr_result_copy_field(writer, *spec, reader, 2 * each, 5 * each, NULL, error);
    }
    hr_result_close(reader);
    if (status == HR_OK)
        return hr_result_finish(writer, NULL, NULL, 0, error);
    hr_result_abandon(writer);
    return status;
}

static void change_byte_of(const char *file, const void *part, size_t part_size)
{
    size_t size;
    char *bytes = read_file(file, &size);
    char *found = memmem(bytes, size, part, part_size);
    assert_non_null(found);
    found[1] ^= 1;
    write_file(file, bytes, size);
    free(bytes);
}

static void rows_are_copied_unless_unlike_or_damaged(void **state)
{
    (void)state;
    hr_error error;
    for (int kind = 3; kind >= 0; kind--) {
        hr_result_layout layout = {.rows = 8, .float16 = kind & 1, .deflate = kind & 2};
        write_images("a.h5", layout, 8, 9000, NULL);
        layout.rows = HR_ROWS_UNKNOWN;
        layout.deflate = !layout.deflate;
        assert_ok(copy_images("a.h5", layout, &error));
        assert_images("copy.h5", 2, 5, 9000);
    }
    assert_fails(copy_images("a.h5", (hr_result_layout){.rows = 5, .float16 = true}, &error),
                 HR_BAD_INPUT, "same type and shape");
    change_byte_of("a.h5", (float[]){1000, 1001, 1002}, 3 * sizeof(float));
    assert_fails(copy_images("a.h5", growing, &error), HR_BAD_INPUT, "checksum");
}

static void a_table_shares_its_rows_and_rasters_do_not(void **state)
{
    (void)state;
    hr_error error;
    const float values[12] = {0};
    hr_result_writer *writer = start("a.h5", growing, SPECS(&image, &box));
    assert_ok(hr_result_append_field(writer, &box, values, 3, NULL, &error));
    assert_fails(hr_result_finish(writer, NULL, NULL, 0, &error), HR_OUTPUT_FAILED, "'box'");

    hr_field_spec terrain = {.name = "terrain", .type = HR_F32, .shape = {4}, .table = HR_RASTERS};
    hr_field_spec surface = {.name = "surface", .type = HR_F32, .shape = {2}, .table = HR_RASTERS};
    const double transform[6] = {5, 1, 0, 6e6, 0, -1};
    writer = start("a.h5", growing, SPECS(&terrain, &surface));
    hr_result_describe_field(writer, &terrain, "geotransform", transform, 6);
    assert_ok(hr_result_append_field(writer, &terrain, values, 3, NULL, &error));
    assert_ok(hr_result_append_field(writer, &surface, values, 5, NULL, &error));
    assert_ok(hr_result_finish(writer, NULL, NULL, 0, &error));

    hr_result_reader *reader;
    double read[6];
    assert_ok(hr_result_open("a.h5", &reader, &error));
    const hr_stored_field *field = hr_result_find(reader, HR_RASTERS, "terrain");
    assert_ok(hr_result_read_numbers(reader, field, "geotransform", read, 6, &error));
    assert_memory_equal(read, transform, sizeof read);
    assert_fails(hr_result_read_numbers(reader, field, "geotransform", read, 5, &error),
                 HR_BAD_INPUT, "of 5 numbers");
    hr_result_close(reader);
}

static void write_named(size_t count, const hr_result_summary *summary)
{
    hr_error error;
    hr_strings names = {0};
    for (size_t i = 0; i < count; i++)
        HR_PUSH(names, hr_format("class %zu.", i));
    HR_PUSH(names, NULL);
    hr_field_spec label = {.name = "label", .type = HR_I32, .names = (const char **)names.items};
    assert_ok(hr_result_finish(start("a.h5", growing, SPECS(&label)), NULL, summary,
                               summary != NULL, &error));
    assert_ok(hr_result_verify("a.h5", &error));

    hr_result_reader *reader;
    assert_ok(hr_result_open("a.h5", &reader, &error));
    const char *const *stored = hr_result_find(reader, "images", "label")->spec.names;
    for (size_t i = 0; i < count; i++)
        assert_string_equal(stored[i], names.items[i]);
    assert_null(stored[count]);
    hr_result_close(reader);
    hr_strings_free(&names);
}

static void any_number_of_names_is_stored_and_checked(void **state)
{
    (void)state;
    hr_error error;
    write_named(0, NULL);
    write_named(1, NULL);
    write_named(NAMES, NULL);
    change_byte_of("a.h5", "class 12345.", strlen("class 12345."));
    assert_fails(hr_result_verify("a.h5", &error), HR_BAD_INPUT, "'names'");
}

static void a_large_summary_is_stored_and_checked(void **state)
{
    (void)state;
    hr_error error;
    hr_result_summary summary = {.step = "stats"};
    for (uint64_t i = 0; i < 1000000; i++)
        HR_PUT(&summary.bytes, i);
    write_named(2, &summary);
    hr_bytes read = {0};
    assert_ok(hr_result_read_summary("a.h5", "stats", &read, &error));
    assert_int_equal(read.count, summary.bytes.count);
    assert_true(memcmp(read.items, summary.bytes.items, read.count) == 0);
    change_byte_of("a.h5", (uint64_t[]){500000, 500001}, 2 * sizeof(uint64_t));
    assert_fails(hr_result_verify("a.h5", &error), HR_BAD_INPUT, "damaged");
    free(read.items);
    free(summary.bytes.items);
}

/* Such a file is laid out without the library, which reads it here and adds a large summary. */
static void a_table_of_plain_numbers_reads_back_in_every_type(void **state)
{
    (void)state;
    static const hr_type types[] = {HR_U8,  HR_I8,  HR_U16, HR_I16, HR_U32, HR_I32,
                                    HR_U64, HR_I64, HR_F16, HR_F32, HR_F64};
    enum { TYPES = HR_COUNT_OF(types), ROWS = 3, LARGE = 70000 };
    static const double numbers[ROWS] = {0, 101, 7};
    hr_error error;
    hr_field_spec specs[TYPES];
    const hr_field_spec *listed[TYPES + 1] = {0};
    for (size_t i = 0; i < TYPES; i++) {
        specs[i] = (hr_field_spec){&"abcdefghij\u00e9"[i], types[i], .unit = i % 2 ? "m" : NULL};
        listed[i] = &specs[i];
    }
    hr_attributes attributes = {0};
    char *text = hr_format("%5000s", "longer than a heap");
    hr_attributes_add(&attributes, "options", text);
    unsigned char *bytes = memset(HR_NEW(unsigned char, LARGE), 9, LARGE);
    for (size_t size = 0; size <= LARGE; size += LARGE / 2) {
        hr_result_writer *writer = start("a.h5", (hr_result_layout){.rows = ROWS}, listed);
        double values[ROWS];
        for (size_t i = 0; i < TYPES; i++) {
            hr_convert(numbers, HR_F64, ROWS, values, types[i]);
            assert_ok(hr_result_append_field(writer, &specs[i], values, ROWS, NULL, &error));
        }
        hr_result_summary summary = {"step", {bytes, size, size}};
        assert_ok(hr_result_finish(writer, &attributes, &summary, 1, &error));
        assert_ok(hr_result_verify("a.h5", &error));
        hr_result_reader *reader;
        assert_ok(hr_result_open("a.h5", &reader, &error));
        assert_string_equal(hr_attributes_find(hr_result_attributes(reader), "options"), text);
        for (size_t i = 0; i < TYPES; i++) {
            const hr_stored_field *field = hr_result_find(reader, "images", specs[i].name);
            assert_int_equal(field->spec.type, types[i]);
            assert_string_equal(field->spec.unit, i % 2 ? "m" : "");
            assert_ok(hr_result_read(reader, field, 0, ROWS, HR_F64, values, &error));
            assert_memory_equal(values, numbers, sizeof numbers);
        }
        hr_result_close(reader);
        hr_bytes stored = {0};
        assert_ok(hr_result_read_summary("a.h5", "step", &stored, &error));
        assert_int_equal(stored.count, size);
        assert_true(size == 0 || memcmp(stored.items, bytes, size) == 0);
        free(stored.items);
    }
    free(bytes);
    free(text);
    hr_attributes_free(&attributes);
}

static void numbers_convert_to_the_nearest_that_fits(void **state)
{
    (void)state;
    uint8_t bytes[4];
    hr_convert((double[]){-3, 2.9, 1e9, NAN}, HR_F64, 4, bytes, HR_U8);
    assert_memory_equal(bytes, ((uint8_t[]){0, 2, 255, 0}), 4);
    int64_t wide[2];
    hr_convert((uint64_t[]){UINT64_MAX, (1ULL << 53) + 1}, HR_U64, 2, wide, HR_I64);
    assert_true(wide[0] == INT64_MAX && wide[1] == (1LL << 53) + 1);
    int16_t narrow[2];
    hr_convert((int32_t[]){-70000, -5}, HR_I32, 2, narrow, HR_I16);
    assert_true(narrow[0] == INT16_MIN && narrow[1] == -5);
    uint16_t halved;
    hr_convert((int8_t[]){-2}, HR_I8, 1, &halved, HR_F16);
    assert_int_equal(halved, 0xc000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_storage_and_length_reads_back),
        scratch_test(a_result_is_built_around_rows_that_lie_in_its_file),
        scratch_test(fields_are_described_in_their_order),
        scratch_test(short_fields_of_unknown_length_are_not_padded),
        scratch_test(rows_are_copied_unless_unlike_or_damaged),
        scratch_test(a_table_shares_its_rows_and_rasters_do_not),
        scratch_test(any_number_of_names_is_stored_and_checked),
        scratch_test(a_large_summary_is_stored_and_checked),
        scratch_test(a_table_of_plain_numbers_reads_back_in_every_type),
        cmocka_unit_test(numbers_convert_to_the_nearest_that_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
