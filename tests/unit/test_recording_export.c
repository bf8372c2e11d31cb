/* The text formats of a recording whose frames were sampled. */
#include <stdlib.h>

#include "formats/result_file.h"
#include "job/registry.h"
#include "tests/support/testing.h"

static const hr_field_spec specs[] = {
    {.name = "index", .type = HR_I64},
    {.name = "time", .type = HR_F64},
    {.name = "=sum", .type = HR_F16},
    {.name = "wide", .type = HR_U8, .shape = {65}},
    {.name = "frame", .type = HR_I64, .table = "detections", .is_row_number = true},
    {.name = "box", .type = HR_F32, .shape = {4}, .table = "detections"},
    {.name = "score", .type = HR_F32, .table = "detections"},
    {.name = "track", .type = HR_I32, .table = "detections"},
    {.name = "name", .type = HR_TEXT, .table = "events"},
};

static void write_recording(void)
{
    const void *values[] = {
        (int64_t[]){0, 6},      (double[]){0, 0.2}, (uint16_t[]){0x7e00, 0xbe00},
        (uint8_t[130]){0},      (int64_t[]){1, 1},  (float[]){1, 2, 4, 8, -1, 0, 0.5F, 1},
        (float[]){0.75F, 0.1F}, (int32_t[]){3, 0},  (const char *[]){"", "dive"}};
    hr_error error;
    hr_field_specs fields = {0};
    for (size_t i = 0; i < HR_COUNT_OF(specs); i++)
        HR_PUSH(fields, &specs[i]);
    hr_result_writer *writer;
    hr_result_layout layout = {.table = "frames", .fields = &fields, .rows = HR_ROWS_UNKNOWN};
    assert_ok(hr_result_create("a.h5", &layout, &writer, &error));
    for (size_t i = 0; i < HR_COUNT_OF(specs); i++)
        assert_ok(hr_result_append_field(writer, &specs[i], values[i], 2, NULL, &error));
    assert_ok(hr_result_finish(writer, NULL, NULL, 0, &error));
    free((void *)fields.items);
}

static const char *name_file(const hr_export_call *call, const char *suffix)
{
    hr_strings *names = call->context;
    HR_PUSH(*names, hr_format("clip%s", suffix));
    return names->items[names->count - 1];
}

static void assert_exports(const char *format, const char *file, const char *expected)
{
    hr_error error;
    hr_strings names = {0};
    hr_export_call call = {.table = "frames", .file = name_file, .context = &names};
    assert_ok(hr_result_open("a.h5", &call.result, &error));
    assert_ok(hr_find_exporter(&hr_built_in, format)->write(&call, &error));
    char *text = read_file(file, NULL);
    assert_string_equal(text, expected);
    free(text);
    hr_result_close(call.result);
    hr_strings_free(&names);
}

static void mot_counts_the_source_s_frames_from_one(void **state)
{
    (void)state;
    write_recording();
    assert_exports("mot", "clip.txt", "7,3,1.0,2.0,3.0,6.0,0.75,-1,-1,-1\n");
}

static void csv_has_a_file_for_each_table(void **state)
{
    (void)state;
    write_recording();
    assert_exports("csv", "clip.csv", "index,time,'=sum\n0,0.0,\n6,0.2,-1.5\n");
    assert_exports("csv", "clip.detections.csv",
                   "frame,frame_index,frame_time,box_x1,box_y1,box_x2,box_y2,score,track\n"
                   "1,6,0.2,1.0,2.0,4.0,8.0,0.75,3\n1,6,0.2,-1.0,0.0,0.5,1.0,0.1,0\n");
    assert_exports("csv", "clip.events.csv", "name\n\"\"\ndive\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(mot_counts_the_source_s_frames_from_one),
        scratch_test(csv_has_a_file_for_each_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
