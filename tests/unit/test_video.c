/* The sources of pictures in time, through the interface that the runner uses. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/hash.h"
#include "formats/mjpeg_write.h"
#include "formats/video/video.h"
#include "job/options.h"
#include "job/source.h"
#include "tests/support/testing.h"
#include "video/sampling.h"

#define CLIP(name) HARROW_SOURCE_DIR "/tests/clips/" name

extern const hr_source hr_source_video, hr_source_frames;

static const char *const clips[] = {CLIP("h264_closed.mp4"),  CLIP("h264_open.ts"),
                                    CLIP("h264_fields.h264"), CLIP("hevc_open.mp4"),
                                    CLIP("hevc_radl.mkv"),    CLIP("h264_refresh.h264")};

typedef struct {
    hr_sampling sampling;
    double frame_rate; /* of `frames`; 0 asks for `video` */
    int threads;
    bool last_row_only, no_pictures;
} request;

typedef struct {
    int64_t index;
    double time;
    uint64_t picture; /* its hash */
} row;

typedef struct {
    row rows[128];
    size_t count, segments;
    char damage[256];
} reading;

static void note_damage(reading *got, const char *damage)
{
    if (damage && !*got->damage)
        strncpy(got->damage, damage, sizeof got->damage - 1);
}

static void read_segment(const hr_sequence_source *source, const hr_sequence_call *call,
                         reading *got)
{
    hr_error error;
    void *reader = NULL;
    hr_pictures pictures = {0};
    assert_ok(source->open(call, &reader, &error));
    for (size_t rows = 1; rows > 0;) {
        hr_table table = {0};
        assert_ok(hr_pictures_restart(&pictures, false, &error));
        assert_ok(source->read(reader, 5, &table, call->pictures ? &pictures : NULL, &error));
        rows = table.rows;
        assert_int_equal(pictures.list.count, call->pictures ? rows : 0);
        for (size_t i = 0; i < rows; i++) {
            assert_true(got->count < HR_COUNT_OF(got->rows));
            row *next = &got->rows[got->count++];
            next->index = ((const int64_t *)hr_table_find(&table, "index")->host)[i];
            next->time = ((const double *)hr_table_find(&table, "time")->host)[i];
            if (i < pictures.list.count)
                next->picture = hr_hash(pictures.pixels + pictures.list.items[i].offset,
                                        hr_picture_bytes(pictures.list.items[i]), 0);
        }
        hr_table_free(&table);
    }
    note_damage(got, source->damage(reader));
    source->close(reader);
    hr_pictures_free(&pictures);
}

static void *options_for(const hr_source *source, request asked)
{
    hr_error error;
    void *options = hr_alloc(1, source->options_size);
    assert_ok(hr_options_start(source->options, options, &error));
    *(hr_sampling *)options = asked.sampling;
    if (asked.frame_rate > 0)
        memcpy((char *)options + hr_option_find(source->options, "frame_rate")->offset,
               &asked.frame_rate, sizeof asked.frame_rate);
    return options;
}

static hr_status try_reading(const char *path, request asked, reading *got, hr_error *error)
{
    const hr_source *source = asked.frame_rate > 0 ? &hr_source_frames : &hr_source_video;
    const hr_field_spec *specs[] = {&hr_frame_fields[0], &hr_frame_fields[1]};
    void *options = options_for(source, asked);
    hr_sequence_call call = {.options = options,
                             .input = {path, path},
                             .fields = &(hr_field_specs){specs, 2, 2},
                             .pictures = !asked.no_pictures,
                             .isa = hr_best_isa(),
                             .last_row_only = asked.last_row_only,
                             .threads = HR_MAX(asked.threads, 1)};
    hr_cutting cutting = {0};
    hr_status status = source->sequence->cut(&call, &cutting, error);
    *got = (reading){.segments = cutting.segments.count};
    note_damage(got, cutting.damage);
    for (size_t i = 0; i < cutting.segments.count; i++) {
        call.segment = cutting.segments.items[i];
        read_segment(source->sequence, &call, got);
    }
    hr_cutting_free(&cutting);
    hr_options_release(source->options, options);
    free(options);
    return status;
}

static reading read_as(const char *path, request asked)
{
    hr_error error;
    reading got;
    assert_ok(try_reading(path, asked, &got, &error));
    return got;
}

static const request whole = {.sampling.segment = 1e6}, in_pieces = {.sampling.segment = 0.01};

static void assert_same(const reading *a, const reading *b)
{
    assert_int_equal(a->count, b->count);
    assert_memory_equal(a->rows, b->rows, a->count * sizeof(row));
    assert_string_equal(a->damage, b->damage);
}

static void needs_ffmpeg(void)
{
#ifndef HARROW_HAVE_FFMPEG
    hr_error error;
    assert_fails(hr_video_load(&error), HR_BAD_USAGE, "cannot read video");
    skip();
#endif
}

static void segments_threads_and_skipping_change_no_frame(void **state)
{
    (void)state;
    needs_ffmpeg();
    for (size_t i = 0; i < HR_COUNT_OF(clips); i++) {
        reading one = read_as(clips[i], whole), many = read_as(clips[i], in_pieces);
        assert_int_equal(one.count, 48);
        assert_int_equal(one.segments, 1);
        /* The last run of a transport stream is decoded, and an open one stays with its neighbour.
         */
        assert_int_equal(many.segments, strstr(clips[i], "refresh") ? 1
                                        : strstr(clips[i], ".ts")   ? 5
                                                                    : 6);
        assert_string_equal(one.damage, "");
        for (int64_t frame = 0; frame < 48; frame++)
            assert_true(one.rows[frame].index == frame &&
                        fabs(one.rows[frame].time - (double)frame / 12) < 6e-4);
        assert_same(&one, &many);
        many = read_as(clips[i], (request){.sampling.segment = 1, .threads = 3});
        assert_same(&one, &many);

        reading some = read_as(clips[i], (request){.sampling = {.fps = 0.8, .segment = 0.01}});
        assert_int_equal(some.count, 4);
        for (size_t n = 0; n < some.count; n++)
            assert_memory_equal(&some.rows[n], &one.rows[15 * n], sizeof(row));
        some = read_as(clips[i], (request){.sampling.segment = 0.01, .last_row_only = true});
        for (size_t n = 0; n < some.segments; n++)
            assert_memory_equal(&some.rows[n], &one.rows[n + 1 < some.segments ? 8 * n + 7 : 47],
                                sizeof(row));
        some = read_as(clips[i], (request){.sampling.fps = 12, .no_pictures = true});
        assert_int_equal(some.count, 48);
    }
}

static void frame_times_come_without_a_reader(void **state)
{
    (void)state;
    needs_ffmpeg();
    hr_error error;
    double *times;
    size_t count;
    assert_ok(hr_video_frame_times(CLIP("h264_open.ts"), &times, &count, &error));
    assert_true(count == 48 && times[0] == 0 && times[36] == 3);
    free(times);
}

static void a_truncated_file_gives_only_frames_that_are_intact(void **state)
{
    (void)state;
    needs_ffmpeg();
    for (size_t i = 0; i < HR_COUNT_OF(clips); i++) {
        size_t size;
        char *data = read_file(clips[i], &size);
        reading all = read_as(clips[i], whole);
        for (size_t tenths = 6; tenths < 10; tenths++) {
            write_file("cut", data, size * tenths / 10 | 1);
            reading one = read_as("cut", whole), many = read_as("cut", in_pieces);
            assert_same(&one, &many);
            if (!strstr(one.damage, "truncated"))
                fail_msg("%s, cut to %zu tenths, is not called truncated", clips[i], tenths);
            assert_true(one.count >= 12 && one.count < 48);
            for (size_t n = 0; n < one.count; n++)
                assert_true(one.rows[n].picture == all.rows[lround(one.rows[n].time * 12)].picture);
        }
        free(data);
    }
}

static void damage_in_the_middle_is_the_same_however_the_file_is_cut(void **state)
{
    (void)state;
    needs_ffmpeg();
    for (size_t i = 0; i < HR_COUNT_OF(clips); i++) {
        size_t size, reported = 0;
        for (size_t place = 12; place < 36; place++) {
            char *data = read_file(clips[i], &size);
            memset(data + size * place / 40, place % 2 ? 0 : 0x5a, place % 3 ? 24 : 300);
            write_file("spoilt", data, size);
            free(data);
            reading one = read_as("spoilt", whole);
            reading many = read_as("spoilt", (request){.sampling.segment = 0.01, .threads = 2});
            assert_same(&one, &many);
            assert_true(one.count >= 16 && one.count <= 48);
            reported += *one.damage != 0;
        }
        /* A bare stream has no framing, so damage to these tiny ones leaves little trace. */
        if (reported < 3 && !strstr(clips[i], ".h264"))
            fail_msg("damage to %s is seldom reported", clips[i]);
    }
}

static void lost_transport_packets_change_nothing_beside_a_cut(void **state)
{
    (void)state;
    needs_ffmpeg();
    enum { UNIT = 188, LOST = 5 * UNIT };
    size_t size, reported = 0;
    for (size_t at = 30 * UNIT; at < 100 * UNIT; at += 5 * UNIT) {
        char *data = read_file(CLIP("h264_open.ts"), &size);
        memmove(data + at, data + at + LOST, size - at - LOST);
        write_file("holed.ts", data, size - LOST);
        free(data);
        reading one = read_as("holed.ts", whole), many = read_as("holed.ts", in_pieces);
        assert_same(&one, &many);
        reported += *one.damage != 0;
    }
    assert_true(reported >= 7);
}

static void what_is_no_video_is_refused_with_its_cause(void **state)
{
    (void)state;
    needs_ffmpeg();
    hr_error error;
    reading got;
    write_text_file("empty.mp4", "");
    assert_fails(try_reading("empty.mp4", whole, &got, &error), HR_BAD_INPUT, "empty");
    char *data = read_file(clips[0], NULL);
    write_file("start.mp4", data, 32);
    free(data);
    assert_fails(try_reading("start.mp4", whole, &got, &error), HR_BAD_INPUT, "moov");
    /* A list of other files is not followed, and a name is never an address. */
    data = read_file(clips[2], &got.count);
    write_file("concat:a.h264", data, got.count);
    write_file("a.h264", data, got.count / 2);
    free(data);
    write_text_file("list.mp4", "ffconcat version 1.0\nfile a.h264\n");
    assert_fails(try_reading("list.mp4", whole, &got, &error), HR_BAD_INPUT, "not a video");
    assert_int_equal(read_as("concat:a.h264", whole).count, 48);
}

static uint64_t write_frame(const char *path, uint8_t level, uint32_t width)
{
    uint8_t rgb[8 * 16 * 3];
    memset(rgb, level, sizeof rgb);
    hr_bytes jpeg = hr_encode_jpeg(rgb, 8, width);
    write_file(path, jpeg.items, jpeg.count);
    free(jpeg.items);
    return hr_hash(rgb, 8 * 3 * width, 0);
}

static void a_folder_is_read_in_natural_order_and_bad_frames_are_named(void **state)
{
    (void)state;
    static const char *const names[] = {"f/a1.jpg",  "f/a2.JPG",   "f/a03.jpg", "f/a9.jpg",
                                        "f/a10.jpg", "f/a100.jpg", "f/b0.jpg"};
    uint64_t pictures[HR_COUNT_OF(names)];
    for (size_t i = 0; i < HR_COUNT_OF(names); i++)
        pictures[i] = write_frame(names[i], (uint8_t)(32 * i), 8);
    write_text_file("f/times.txt", "");
    write_text_file("f/._a1.jpg", "");
    reading got = read_as("f", (request){.frame_rate = 4, .sampling.segment = 0.5});
    assert_true(got.count == 7 && got.segments == 4 && !*got.damage);
    for (size_t i = 0; i < got.count; i++)
        assert_memory_equal(&got.rows[i], &((row){(int64_t)i, (double)i / 4, pictures[i]}),
                            sizeof(row));
    got = read_as("f", (request){.frame_rate = 4, .sampling.fps = 1.5});
    assert_true(got.count == 3 && got.rows[1].index == 3 && got.rows[2].index == 6);

    write_frame(names[2], 0, 16);
    write_text_file(names[6], "not an image");
    got = read_as("f", (request){.frame_rate = 4});
    assert_contains(got.damage, "a03.jpg is left out: it is 16x8");
    assert_true(got.count == 5 && got.rows[2].index == 3 && got.rows[2].picture == pictures[3]);
    got = read_as("f", (request){.frame_rate = 4, .last_row_only = true});
    assert_true(got.count == 1 && got.rows[0].picture == pictures[5]);
    assert_contains(got.damage, "b0.jpg");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(segments_threads_and_skipping_change_no_frame),
        cmocka_unit_test(frame_times_come_without_a_reader),
        scratch_test(a_truncated_file_gives_only_frames_that_are_intact),
        scratch_test(damage_in_the_middle_is_the_same_however_the_file_is_cut),
        scratch_test(lost_transport_packets_change_nothing_beside_a_cut),
        scratch_test(what_is_no_video_is_refused_with_its_cause),
        scratch_test(a_folder_is_read_in_natural_order_and_bad_frames_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
