/* Files that are wrong, cut short or damaged give their true points or a cause. */
#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/random.h"
#include "formats/las/layout.h"
#include "tests/support/testing.h"
#include "tests/support/tiles.h"

enum { COUNT = 3000, CHUNK_ROWS = 1300 };

static const hr_lidar_options defaults = {.halo = true};

/* A sound file's bytes, to be altered. */
typedef struct {
    unsigned char *bytes;
    size_t size;
    double *xyz;
} original;

static original make_original(const char *path, int format)
{
    original file = {.xyz = scatter_points((hr_box){{1000, 2000}, {1050, 2050}}, COUNT, 1)};
    write_tile(path, file.xyz, COUNT,
               (tile_style){.format = format, .chunk_rows = CHUNK_ROWS, .epsg = 2154});
    file.bytes = (unsigned char *)read_file(path, &file.size);
    return file;
}

static void free_original(original *file)
{
    free(file->bytes);
    free(file->xyz);
}

static hr_status probe_altered(const original *file, hr_probe *probe, hr_error *error)
{
    hr_frame_name frame;
    write_file("./altered", file->bytes, file->size);
    return hr_source_lidar.probe(&defaults, "altered", probe, &frame, error);
}

/* Fails the test if the file loads as anything but its true points. */
static hr_status load_altered(const original *file, hr_error *error)
{
    hr_loaded loaded;
    write_file("./altered", file->bytes, file->size);
    hr_status status = load_tile("altered", NULL, &loaded, error);
    if (status == HR_OK) {
        assert_int_equal(loaded.table.rows, COUNT);
        assert_memory_equal(hr_table_find(&loaded.table, "xyz")->host, file->xyz,
                            sizeof(double) * 3 * COUNT);
    }
    free_loaded_tile(&loaded);
    return status;
}

static void what_is_not_las_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "empty"},
        {"<!DOCTYPE html>\n<title>403 Forbidden</title>", "HTML"},
        {"<?xml version=\"1.0\"?><Error><Code>NoSuchKey</Code></Error>", "XML"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"},
        {"PK\3\4", "zip"},
        {"1.0 2.0 3.0\n", "signature"},
        {"LASF", "truncated"},
    };
    hr_error error;
    hr_loaded loaded;
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        write_text_file("./a.laz", cases[i][0]);
        assert_fails(load_tile("a.laz", NULL, &loaded, &error), HR_BAD_INPUT, cases[i][1]);
    }
    assert_int_equal(mkfifo("pipe.las", 0600), 0);
    assert_fails(load_tile("pipe.las", NULL, &loaded, &error), HR_BAD_INPUT, "a pipe");
    assert_fails(load_tile(".", NULL, &loaded, &error), HR_BAD_INPUT, "a folder");
    assert_fails(load_tile("none.las", NULL, &loaded, &error), HR_BAD_INPUT, "No such file");
}

static void check_truncation(const char *path, int format)
{
    original file = make_original(path, format);
    size_t whole = file.size, points_at = hr_get_le(file.bytes + HR_LAS_POINTS_AT, 4);
    for (size_t cut = 1; cut < whole - 4; cut += cut < 40 || whole - cut < 600 ? 1 : 97) {
        hr_error error;
        hr_probe probe;
        hr_loaded loaded = {0};
        file.size = whole - cut;
        if (file.size < points_at) {
            assert_fails(load_altered(&file, &error), HR_BAD_INPUT, "truncated");
            continue;
        }
        assert_ok(probe_altered(&file, &probe, &error));
        assert_int_equal(probe.rows, COUNT);
        hr_load_call call = {&defaults, "altered", 0, COUNT, &(hr_field_specs){0}, NULL};
        assert_fails(hr_source_lidar.load(&call, &loaded, &error), HR_BAD_INPUT, "truncated");
        assert_int_equal(loaded.table.fields.count, 0);
        free_loaded_tile(&loaded);
    }
    free_original(&file);
}

static void a_short_body_is_probed_but_not_loaded(void **state)
{
    (void)state;
    check_truncation("a.las", 1);
    check_truncation("a.laz", 1);
    check_truncation("a.laz", 6);
}

static void absurd_headers_are_refused_by_probing(void **state)
{
    (void)state;
    static const struct {
        size_t at, size; /* a size of 0 is a double */
        double value;
        const char *words;
    } cases[] = {
        {HR_LAS_COUNT_AT, 8, 1e18, "counts"},
        {HR_LAS_COUNT_AT, 8, UINT32_MAX, "counts"},
        {HR_LAS_COUNT_AT, 8, 0, "unfinished"},
        {HR_LAS_POINTS_AT, 4, 0, "unfinished"},
        {HR_LAS_VERSION_AT, 1, 2, "version 2.4"},
        {HR_LAS_FORMAT_AT, 1, 11, "format 11"},
        {HR_LAS_RECORD_SIZE_AT, 2, 0, "too short"},
        {HR_LAS_LARGEST_HEADER + HR_VLR_SIZE_AT, 2, 60000, "runs into the points"},
        {HR_LAS_SCALE_AT, 0, 0, "scale"},
        {HR_LAS_SCALE_AT + 8, 0, NAN, "scale"},
        {HR_LAS_SCALE_AT + 16, 0, 1e300, "scale"},
        {HR_LAS_OFFSET_AT, 0, INFINITY, "offset"},
        {HR_LAS_OFFSET_AT, 0, 2e9, "offset"},
        {HR_LAS_BOUNDS_AT, 0, 1e300, "bounds"},
        {HR_LAS_BOUNDS_AT + 8, 0, NAN, "bounds"},
    };
    for (size_t i = 0; i < 2 * HR_COUNT_OF(cases); i++) {
        hr_error error;
        hr_probe probe;
        size_t which = i % HR_COUNT_OF(cases);
        original file = make_original(i == which ? "a.las" : "a.laz", 6);
        if (cases[which].size)
            hr_set_le(file.bytes + cases[which].at, cases[which].size,
                      (uint64_t)cases[which].value);
        else
            hr_set_le_double(file.bytes + cases[which].at, cases[which].value);
        assert_fails(probe_altered(&file, &probe, &error), HR_BAD_INPUT, cases[which].words);
        free_original(&file);
    }
}

static void points_out_of_reach_are_refused(void **state)
{
    (void)state;
    hr_error error;
    original file = make_original("a.las", 0);
    hr_set_le_double(file.bytes + HR_LAS_SCALE_AT, 1e4);
    assert_fails(load_altered(&file, &error), HR_BAD_INPUT, "from the origin");
    free_original(&file);
}

static void bounds_may_be_zeroed_or_inverted(void **state)
{
    (void)state;
    const double lows[] = {0, 5, DBL_MAX};
    original file = make_original("a.las", 0);
    for (size_t i = 0; i < HR_COUNT_OF(lows); i++) {
        hr_error error;
        hr_probe probe;
        for (size_t axis = 0; axis < 3; axis++) {
            hr_set_le_double(file.bytes + HR_LAS_BOUNDS_AT + 16 * axis, -lows[i]);
            hr_set_le_double(file.bytes + HR_LAS_BOUNDS_AT + 16 * axis + 8, lows[i]);
        }
        assert_ok(probe_altered(&file, &probe, &error));
        assert_false(hr_box_is_empty(probe.box));
        assert_true(hr_box_within(probe.box, (hr_box){{-6, -6}, {6, 6}}));
        assert_ok(load_altered(&file, &error));
    }
    free_original(&file);
}

static void a_wrong_count_never_loses_or_invents_points(void **state)
{
    (void)state;
    const uint64_t counts[] = {0, 1, CHUNK_ROWS, 2 * CHUNK_ROWS, COUNT - 1, COUNT + 1, 2 * COUNT};
    for (int kind = 0; kind < 4; kind++) {
        bool extended = kind % 2;
        original file = make_original(kind < 2 ? "a.las" : "a.laz", extended ? 6 : 1);
        for (size_t i = 0; i < HR_COUNT_OF(counts); i++) {
            hr_error error;
            hr_set_le(file.bytes + HR_LAS_LEGACY_COUNT_AT, 4, counts[i]);
            if (extended) {
                hr_set_le(file.bytes + HR_LAS_COUNT_AT, 8, COUNT);
                assert_ok(load_altered(&file, &error));
                hr_set_le(file.bytes + HR_LAS_COUNT_AT, 8, counts[i]);
            }
            assert_int_equal(load_altered(&file, &error), HR_BAD_INPUT);
            hr_set_le(file.bytes + HR_LAS_LEGACY_COUNT_AT, 4, COUNT);
            assert_ok(load_altered(&file, &error));
        }
        free_original(&file);
    }
}

static unsigned char *append_zeros(original *file, size_t size)
{
    file->bytes = hr_must(realloc(file->bytes, file->size + size));
    file->size += size;
    return memset(file->bytes + file->size - size, 0, size);
}

static void padding_and_a_miscount_of_records_do_no_harm(void **state)
{
    (void)state;
    hr_error error;
    original file = make_original("a.las", 0);
    append_zeros(&file, 512);
    hr_set_le(file.bytes + HR_LAS_VLR_COUNT_AT, 4, UINT32_MAX);
    assert_ok(load_altered(&file, &error));
    free_original(&file);
}

static void a_crs_after_the_points_is_read_and_missed_if_cut_off(void **state)
{
    (void)state;
    static const char wkt[] = "LOCAL_CS[\"site\",UNIT[\"foot\",0.3048]]";
    hr_error error;
    hr_loaded loaded;
    original file = make_original("a.las", 6);
    hr_set_le(file.bytes + HR_LAS_VLR_COUNT_AT, 4, 0);
    hr_set_le(file.bytes + HR_LAS_EVLRS_AT, 8, file.size);
    hr_set_le(file.bytes + HR_LAS_EVLR_COUNT_AT, 4, 1);
    unsigned char *record = append_zeros(&file, HR_LAS_EVLR_HEADER + sizeof wkt);
    hr_las_pack_vlr_header(HR_VLR_PROJECTION_USER, HR_VLR_WKT, sizeof wkt, record);
    memcpy(record + HR_LAS_EVLR_HEADER, wkt, sizeof wkt);
    assert_ok(load_altered(&file, &error));
    assert_ok(load_tile("altered", NULL, &loaded, &error));
    assert_string_equal(hr_attributes_find(&loaded.attributes, "crs"), wkt);
    assert_string_equal(hr_attributes_find(&loaded.attributes, "horizontal_unit"), "foot");
    free_loaded_tile(&loaded);
    file.size -= 5;
    assert_fails(load_altered(&file, &error), HR_BAD_INPUT, "cut off");

    hr_probe probe;
    assert_ok(probe_altered(&file, &probe, &error));
    assert_int_equal(probe.frame[2], 0);
    free_original(&file);
}

static void a_streamed_laz_is_read_and_an_unfinished_one_is_not(void **state)
{
    (void)state;
    hr_error error;
    original file = make_original("a.laz", 6);
    size_t points_at = hr_get_le(file.bytes + HR_LAS_POINTS_AT, 4);
    uint64_t table_at = hr_get_le(file.bytes + points_at, 8);
    hr_set_le(file.bytes + points_at, 8, points_at);
    assert_fails(load_altered(&file, &error), HR_BAD_INPUT, "unfinished");
    hr_set_le(file.bytes + points_at, 8, UINT64_MAX);
    hr_set_le(append_zeros(&file, 8), 8, table_at);
    assert_ok(load_altered(&file, &error));
    free_original(&file);
}

/* Spares the start of the chunk, whose first point is stored plain, and the end, where too few
 * points follow for the damage to show. */
static void damage_within_a_chunk_is_noticed(void **state)
{
    (void)state;
    for (int format = 0; format <= 6; format += 6) {
        hr_error error;
        hr_las_file layout;
        hr_random random = {1};
        original file = make_original("a.laz", format);
        assert_ok(hr_las_open("a.laz", &layout, &error));
        assert_ok(hr_las_check_body(&layout, &error));
        hr_laz_chunk chunk = layout.chunks.items[1];
        hr_las_close(&layout);
        for (int trial = 0; trial < 60; trial++) {
            unsigned char saved[64];
            unsigned char *at =
                file.bytes + chunk.at + 30 + hr_random_below(&random, chunk.size / 2);
            memcpy(saved, at, sizeof saved);
            if (trial % 3 == 0)
                *at ^= 0x10;
            else
                memset(at, trial % 3 == 1 ? 0 : 0xff, sizeof saved);
            assert_fails(load_altered(&file, &error), HR_BAD_INPUT, "LAZ chunk 2 of 3");
            memcpy(at, saved, sizeof saved);
        }
        free_original(&file);
    }
}

/* Erased flash memory reads so, and left to itself LASzip overflows the stack on it. */
static void a_run_of_set_bits_among_times_does_not_crash(void **state)
{
    (void)state;
    enum { RUN = 2048 };
    hr_random random = {1};
    hr_las_point *points = HR_NEW(hr_las_point, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        points[i].gps_time = hr_random_between(&random, 0, 1e9);
    for (int format = 1; format <= 6; format += 5) {
        write_tile_records("a.laz", points, COUNT, (tile_style){.format = format});
        for (size_t at = 1000; at < 1100; at++) {
            hr_error error;
            original file = {0};
            file.bytes = (unsigned char *)read_file("a.laz", &file.size);
            memset(file.bytes + at, 0xff, RUN);
            assert_fails(load_altered(&file, &error), HR_BAD_INPUT, "LAZ chunk 1 of 1");
            free_original(&file);
        }
    }
    free(points);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(what_is_not_las_is_named),
        scratch_test(a_short_body_is_probed_but_not_loaded),
        scratch_test(absurd_headers_are_refused_by_probing),
        scratch_test(points_out_of_reach_are_refused),
        scratch_test(bounds_may_be_zeroed_or_inverted),
        scratch_test(a_wrong_count_never_loses_or_invents_points),
        scratch_test(padding_and_a_miscount_of_records_do_no_harm),
        scratch_test(a_crs_after_the_points_is_read_and_missed_if_cut_off),
        scratch_test(a_streamed_laz_is_read_and_an_unfinished_one_is_not),
        scratch_test(damage_within_a_chunk_is_noticed),
        scratch_test(a_run_of_set_bits_among_times_does_not_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
