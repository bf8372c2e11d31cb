/* The tum and kitti exporters, on results that are written here. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/result_file.h"
#include "job/exporter.h"
#include "tests/support/testing.h"

extern const hr_exporter hr_exporter_tum, hr_exporter_kitti;

#define NAN_LINE "nan nan nan nan nan nan nan nan nan nan nan nan\n"

/* The start, a lost frame, a detached one, a turn that takes x to y to z, and half a turn. */
enum { ROWS = 5 };
static const int64_t indices[ROWS] = {0, 2, 4, 6, 8};
static const double times[ROWS] = {0, 0.25, 0.5, 0.75, 1.5};
static const int64_t stamps[ROWS] = {-5, 1, 2, 1700000000000000001, 1700000001999999999};
static const uint8_t states[ROWS] = {1, 0, 2, 1, 1};
static const int32_t pieces[ROWS] = {0, -1, 1, 0, 0};
static const double poses[ROWS][16] = {{1, 0, 0, -0.0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1},
                                       {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN},
                                       {1, 0, 0, 7, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1},
                                       {0, 0, 1, 0.1, 1, 0, 0, -2, 0, 1, 0, 3, 0, 0, 0, 1},
                                       {-1, 0, 0, 4, 0, 1, 0, 5, 0, 0, -1, 6, 0, 0, 0, 1}};

enum { WITHOUT_PIECE = 4, OF_A_VIDEO = 5, OF_A_BAG = 6 }; /* counts of fields */
static const hr_field_spec specs[] = {
    {"index", HR_I64, .unit = "1", .meaning = "frame"},
    {"time", HR_F64, .unit = "s", .meaning = "time"},
    {"pose", HR_F64, {4, 4}, .unit = "m", .meaning = "pose"},
    {"tracking", HR_U8, .unit = "1", .meaning = "state",
     .names = (const char *const[]){"lost", "tracked", "detached", NULL}},
    {"piece", HR_I32, .unit = "1", .meaning = "piece"},
    {"stamp", HR_I64, .unit = "ns", .meaning = "stamp"}};

static void write_result(size_t field_count, size_t rows, const int32_t *piece_column)
{
    const void *columns[] = {indices, times, poses, states, piece_column, stamps};
    hr_error error;
    hr_field_specs fields = {0};
    for (size_t i = 0; i < field_count; i++)
        HR_PUSH(fields, &specs[i]);
    hr_result_writer *writer = NULL;
    assert_ok(hr_result_create("a.h5", &(hr_result_layout){"frames", &fields, .rows = rows},
                               &writer, &error));
    for (size_t i = 0; i < field_count; i++)
        assert_ok(hr_result_append_field(writer, &specs[i], columns[i], rows, NULL, &error));
    assert_ok(hr_result_finish(writer, &(hr_attributes){0}, NULL, 0, &error));
    free(fields.items);
}

static const char *name_file(const hr_export_call *call, const char *suffix)
{
    hr_strings *names = call->context;
    HR_PUSH(*names, hr_format("a%s", suffix));
    return names->items[names->count - 1];
}

static hr_status export_result(const hr_exporter *exporter, hr_error *error)
{
    hr_strings names = {0};
    hr_export_call call = {
        .input = {.name = "a.mp4"}, .table = "frames", .file = name_file, .context = &names};
    HR_TRY(hr_result_open("a.h5", &call.result, error));
    hr_status status = exporter->write(&call, error);
    hr_result_close(call.result);
    hr_strings_free(&names);
    return status;
}

static void assert_file_is(const char *path, const char *expected)
{
    char *text = read_file(path, NULL);
    assert_string_equal(text, expected);
    free(text);
}

static void tum_leaves_out_frames_that_have_no_place(void **state)
{
    (void)state;
    hr_error error;
    write_result(OF_A_VIDEO, ROWS, pieces);
    assert_ok(export_result(&hr_exporter_tum, &error));
    assert_file_is("a.tum.txt", "0.0 0.0 0.0 0.0 0.0 0.0 0.0 1.0\n"
                                "0.75 0.1 -2.0 3.0 0.5 0.5 0.5 0.5\n"
                                "1.5 4.0 5.0 6.0 0.0 1.0 0.0 0.0\n");
    assert_file_is("a.from-4.tum.txt", "0.5 7.0 0.0 0.0 0.0 0.0 0.0 1.0\n");
}

static void tum_gives_a_bags_stamps_to_the_nanosecond(void **state)
{
    (void)state;
    hr_error error;
    write_result(OF_A_BAG, ROWS, pieces);
    assert_ok(export_result(&hr_exporter_tum, &error));
    assert_file_is("a.tum.txt", "-0.000000005 0.0 0.0 0.0 0.0 0.0 0.0 1.0\n"
                                "1700000000.000000001 0.1 -2.0 3.0 0.5 0.5 0.5 0.5\n"
                                "1700000001.999999999 4.0 5.0 6.0 0.0 1.0 0.0 0.0\n");
}

static void kitti_keeps_a_line_for_every_frame(void **state)
{
    (void)state;
    hr_error error;
    for (size_t fields = WITHOUT_PIECE; fields <= OF_A_VIDEO; fields++) {
        write_result(fields, ROWS, pieces);
        assert_ok(export_result(&hr_exporter_kitti, &error));
        assert_file_is("a.kitti.txt",
                       "1.0 0.0 0.0 0.0 0.0 1.0 0.0 0.0 0.0 0.0 1.0 0.0\n" NAN_LINE NAN_LINE
                       "0.0 0.0 1.0 0.1 1.0 0.0 0.0 -2.0 0.0 1.0 0.0 3.0\n"
                       "-1.0 0.0 0.0 4.0 0.0 1.0 0.0 5.0 0.0 0.0 -1.0 6.0\n");
        assert_int_equal(access("a.from-4.kitti.txt", F_OK) == 0, fields == OF_A_VIDEO);
    }
    assert_file_is("a.from-4.kitti.txt", "1.0 0.0 0.0 7.0 0.0 1.0 0.0 0.0 0.0 0.0 1.0 0.0\n");
}

static void odd_results_are_empty_or_refused(void **state)
{
    (void)state;
    hr_error error;
    write_result(OF_A_VIDEO, 0, pieces);
    assert_ok(export_result(&hr_exporter_kitti, &error));
    assert_file_is("a.kitti.txt", "");
    write_result(OF_A_VIDEO, ROWS, (const int32_t[ROWS]){0, 1000});
    assert_fails(export_result(&hr_exporter_tum, &error), HR_BAD_INPUT, "damaged");
    write_result(2, ROWS, pieces);
    assert_fails(export_result(&hr_exporter_tum, &error), HR_BAD_INPUT, "pose");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(tum_leaves_out_frames_that_have_no_place),
        scratch_test(tum_gives_a_bags_stamps_to_the_nanosecond),
        scratch_test(kitti_keeps_a_line_for_every_frame),
        scratch_test(odd_results_are_empty_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
