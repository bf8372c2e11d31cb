/* Sound files: every format and field, exact coordinates, and reading in parts. */
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "base/text.h"
#include "tests/support/testing.h"
#include "tests/support/tiles.h"

enum { COUNT = 1000 };

static const hr_lidar_options defaults = {.halo = true};

static const void *values_of(const hr_loaded *loaded, const char *name)
{
    const hr_field *field = hr_table_find(&loaded->table, name);
    assert_non_null(field);
    return field->host;
}

static hr_las_point random_point(hr_random *random, int format)
{
    bool extended = format >= 6;
    uint64_t bits = hr_random_bits(random);
    hr_las_point point = {.scan_angle = (float)(3 * (int)hr_random_below(random, 61) - 90),
                          .gps_time = hr_random_between(random, 0, 1e9),
                          .intensity = (uint16_t)(bits >> 16),
                          .point_source_id = (uint16_t)(bits >> 32),
                          .nir = (uint16_t)(bits >> 48),
                          .classification = (uint8_t)hr_random_below(random, extended ? 256 : 32),
                          .return_number = (uint8_t)hr_random_below(random, extended ? 16 : 8),
                          .number_of_returns = (uint8_t)hr_random_below(random, extended ? 16 : 8),
                          .user_data = (uint8_t)(bits >> 8),
                          .scanner_channel = extended ? bits & 3 : 0,
                          .scan_direction = bits >> 2 & 1,
                          .edge_of_flight_line = bits >> 3 & 1,
                          .synthetic = bits >> 4 & 1,
                          .key_point = bits >> 5 & 1,
                          .withheld = bits >> 6 & 1,
                          .overlap = extended && bits >> 7 & 1};
    for (int i = 0; i < 3; i++) {
        point.steps[i] = (int32_t)hr_random_bits(random);
        point.rgb[i] = (uint16_t)hr_random_bits(random);
    }
    return point;
}

#define assert_field(name, member, is_present)                                                     \
    assert_int_equal(((const __typeof__(point->member) *)values_of(loaded, name))[row],            \
                     (is_present) ? point->member : 0)

static void assert_point(const hr_loaded *loaded, size_t row, const hr_las_point *point, int format)
{
    bool has_rgb = format != 0 && format != 1 && format != 4 && format != 6 && format != 9;
    const double *xyz = values_of(loaded, "xyz"), *times = values_of(loaded, "gps_time");
    const uint16_t *rgb = values_of(loaded, "source_rgb");
    for (size_t i = 0; i < 3; i++) {
        assert_true(xyz[3 * row + i] == point->steps[i] / 1000.0);
        assert_int_equal(rgb[3 * row + i], has_rgb ? point->rgb[i] : 0);
    }
    assert_true(format == 0 || format == 2 ? isnan(times[row]) : times[row] == point->gps_time);
    assert_true(((const float *)values_of(loaded, "scan_angle"))[row] == point->scan_angle);
    assert_field("nir", nir, format == 8 || format == 10);
    assert_field("source_class", classification, true);
    assert_field("intensity", intensity, true);
    assert_field("return_number", return_number, true);
    assert_field("number_of_returns", number_of_returns, true);
    assert_field("user_data", user_data, true);
    assert_field("point_source_id", point_source_id, true);
    assert_field("scanner_channel", scanner_channel, true);
    assert_field("scan_direction", scan_direction, true);
    assert_field("edge_of_flight_line", edge_of_flight_line, true);
    assert_field("synthetic", synthetic, true);
    assert_field("key_point", key_point, true);
    assert_field("withheld", withheld, true);
    assert_field("overlap", overlap, true);
}

static hr_las_point *write_random_points(const char *path, int format)
{
    hr_random random = {(uint64_t)format};
    hr_las_point *points = HR_NEW(hr_las_point, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        points[i] = random_point(&random, format);
    write_tile_records(path, points, COUNT, (tile_style){.format = format, .chunk_rows = 333});
    return points;
}

static void check_every_format(const char *path)
{
    for (int format = 0; format <= 10; format++) {
        hr_error error;
        hr_loaded loaded;
        hr_las_point *points = write_random_points(path, format);
        assert_ok(load_tile(path, NULL, &loaded, &error));
        assert_int_equal(loaded.table.rows, COUNT);
        for (size_t i = 0; i < COUNT; i++)
            assert_point(&loaded, i, &points[i], format);
        free_loaded_tile(&loaded);
        free(points);
    }
}

static void las_keeps_every_field_of_every_format(void **state)
{
    (void)state;
    check_every_format("a.las");
}

static void laz_keeps_every_field_of_every_format(void **state)
{
    (void)state;
    check_every_format("a.laz");
}

/* Loads one field of some rows, and compares it with the whole file's. */
static void assert_part_matches(const char *path, const hr_loaded *whole, const hr_field_spec *spec,
                                size_t first_row, size_t rows, hr_pool *pool)
{
    hr_error error;
    hr_loaded part = {0};
    hr_field_specs fields = {&spec, 1, 1};
    hr_load_call call = {&defaults, path, first_row, rows, &fields, pool};
    assert_ok(hr_source_lidar.load(&call, &part, &error));
    assert_int_equal(part.table.rows, rows);
    assert_true(part.table.fields.count <= 2);
    size_t row_bytes = hr_spec_row_bytes(spec);
    assert_memory_equal(values_of(&part, spec->name),
                        (const char *)values_of(whole, spec->name) + first_row * row_bytes,
                        rows * row_bytes);
    free_loaded_tile(&part);
}

static void check_parts(const char *path)
{
    hr_error error;
    hr_loaded whole;
    hr_random random = {7};
    hr_pool *pool = hr_pool_create(2);
    assert_ok(load_tile(path, NULL, &whole, &error));
    size_t total = whole.table.rows;
    for (const hr_field_spec *spec = hr_source_lidar.fields; spec->name; spec++) {
        size_t first_row = hr_random_below(&random, total / 2);
        assert_part_matches(path, &whole, spec, first_row,
                            1 + hr_random_below(&random, total - first_row), pool);
    }
    assert_part_matches(path, &whole, hr_source_lidar.fields, 0, total, pool);
    assert_part_matches(path, &whole, hr_source_lidar.fields, total - 1, 1, pool);
    assert_part_matches(path, &whole, hr_source_lidar.fields, total, 0, pool);

    hr_loaded beyond = {0};
    hr_load_call call = {&defaults, path, 1, total, &(hr_field_specs){0}, pool};
    assert_fails(hr_source_lidar.load(&call, &beyond, &error), HR_BAD_INPUT, "has changed");
    free_loaded_tile(&beyond);
    free_loaded_tile(&whole);
    hr_pool_destroy(pool);
}

static void any_rows_of_any_field_can_be_read_alone(void **state)
{
    (void)state;
    double *xyz = scatter_points((hr_box){{0, 0}, {50, 50}}, 40000, 1);
    write_tile("long.las", xyz, 40000, (tile_style){0});
    free(xyz);
    check_parts("long.las");
    for (int format = 3; format <= 10; format++) {
        free(write_random_points("a.laz", format));
        check_parts("a.laz");
    }
}

static void copc_can_be_read_in_parts(void **state)
{
    (void)state;
    if (!HR_LAZ_IS_AVAILABLE)
        skip();
    char *path = real_data_or_skip("lidar/zoo/laspy_simple_with_page.copc.laz");
    check_parts(path);
    free(path);
}

/* Thousands of chunks take the table's adaptive code through all of its updates. */
static void long_chunk_tables_are_decoded(void **state)
{
    (void)state;
    enum { ROWS = 100000 };
    double *xyz = scatter_points((hr_box){{0, 0}, {50, 50}}, ROWS, 2);
    write_tile("a.laz", xyz, ROWS, (tile_style){.chunk_rows = 2});
    hr_error error;
    hr_loaded last = {0};
    hr_load_call call = {&defaults, "a.laz", ROWS - 3, 3, &(hr_field_specs){0}, NULL};
    assert_ok(hr_source_lidar.load(&call, &last, &error));
    assert_memory_equal(values_of(&last, "position"), xyz + 3 * (ROWS - 3), 9 * sizeof(double));
    free_loaded_tile(&last);
    free(xyz);
}

/* Such points cost so few bits that the check for left-over bytes must take its second pass. */
static void level_and_repeated_points_are_not_taken_for_damage(void **state)
{
    (void)state;
    enum { ROWS = 30000 };
    double *xyz = HR_NEW(double, 3 * ROWS);
    for (int format = 0; format <= 6; format += 6) {
        for (int spacing = 0; spacing < 2; spacing++) {
            hr_error error;
            hr_loaded loaded;
            for (size_t i = 0; i < ROWS; i++)
                xyz[3 * i] = (double)i * spacing;
            write_tile("a.laz", xyz, ROWS, (tile_style){.format = format, .chunk_rows = ROWS - 1});
            assert_ok(load_tile("a.laz", NULL, &loaded, &error));
            assert_memory_equal(values_of(&loaded, "xyz"), xyz, sizeof(double) * 3 * ROWS);
            free_loaded_tile(&loaded);
        }
    }
    free(xyz);
}

static void bits_do_not_depend_on_scale_or_offset(void **state)
{
    (void)state;
    static const tile_style styles[] = {
        {.scale = 0.01},
        {.scale = 0.01, .offset = {770500.37, 6277500.01, -12.5}},
        {.scale = 0.001, .offset = {770000, 6277000.123, 40}},
        {.scale = 0.00025, .offset = {770500.00025, 6277500, 0}},
        {.scale = 1e-7, .offset = {770500.1234567, 6277500.7654321, 0.1 + 0.2}},
        {.scale = 0.1 * 0.1, .offset = {770500.1 + 0.2, 0, 0}},
        {.scale = 0.01, .offset = {770500, 6277500, -99947 * 0.01 + 1000}},
    };
    double *xyz = scatter_points((hr_box){{770500, 6277500}, {770550, 6277550}}, COUNT, 3);
    for (size_t i = 0; i < HR_COUNT_OF(styles); i++) {
        for (int in_feet = 0; in_feet < 2; in_feet++) {
            hr_error error;
            hr_loaded loaded;
            tile_style style = styles[i];
            style.epsg = in_feet ? 2992 : 2154;
            write_tile("a.las", xyz, COUNT, style);
            assert_ok(load_tile("a.las", NULL, &loaded, &error));
            const double *position = values_of(&loaded, "position");
            assert_memory_equal(values_of(&loaded, "xyz"), xyz, sizeof(double) * 3 * COUNT);
            assert_int_equal(values_of(&loaded, "xyz") == position, !in_feet);
            for (size_t j = 0; j < 3 * (size_t)COUNT; j++)
                assert_true(position[j] == xyz[j] * (in_feet ? 0.3048 : 1));
            free_loaded_tile(&loaded);
        }
    }
    free(xyz);
}

static void other_scales_follow_the_plain_formula(void **state)
{
    (void)state;
    const double scale = 1.16451354e-6;
    hr_error error;
    hr_loaded loaded;
    hr_las_point point = {.steps = {1234567891, -5, 0}};
    write_tile_records("a.las", &point, 1, (tile_style){.scale = scale, .offset = {1692500.352}});
    assert_ok(load_tile("a.las", NULL, &loaded, &error));
    const double *xyz = values_of(&loaded, "xyz");
    assert_true(xyz[0] == 1234567891 * scale + 1692500.352 && xyz[1] == -5 * scale);
    free_loaded_tile(&loaded);
}

static void probing_gives_the_box_in_metres_and_where_to_cut(void **state)
{
    (void)state;
    const double xyz[] = {1000, 2000, 5, 1100, 2200, 6};
    hr_error error;
    hr_probe probe;
    hr_frame_name frame;
    write_tile("a.laz", xyz, 2, (tile_style){.scale = 0.01, .epsg = 2992, .chunk_rows = 777});
    assert_ok(hr_source_lidar.probe(&defaults, "a.laz", &probe, &frame, &error));
    hr_box exact = {{1000 * 0.3048, 2000 * 0.3048}, {1100 * 0.3048, 2200 * 0.3048}};
    assert_true(hr_box_within(hr_box_grown(exact, 0.002), probe.box));
    assert_true(hr_box_within(probe.box, hr_box_grown(exact, 0.004)));
    assert_int_equal(probe.rows, 2);
    assert_int_equal(probe.rows_per_cut, 777);
}

static void a_file_may_have_no_points(void **state)
{
    (void)state;
    const char *const paths[] = {"a.las", "a.laz"};
    for (int i = 0; i < 4; i++) {
        hr_error error;
        hr_probe probe;
        hr_frame_name frame;
        hr_loaded loaded;
        write_tile(paths[i / 2], NULL, 0, (tile_style){.format = i % 2 * 6});
        assert_ok(hr_source_lidar.probe(&defaults, paths[i / 2], &probe, &frame, &error));
        assert_true(probe.rows == 0 && hr_box_is_empty(probe.box));
        assert_ok(load_tile(paths[i / 2], NULL, &loaded, &error));
        assert_string_equal(hr_attributes_find(&loaded.attributes, "crs"), "");
        free_loaded_tile(&loaded);
    }
}

static void writing_reports_a_missing_folder(void **state)
{
    (void)state;
    for (int compressed = 0; compressed <= HR_LAZ_IS_AVAILABLE; compressed++) {
        hr_error error;
        hr_las_writer *writer;
        hr_las_plan plan = {.compressed = compressed, .scale = {1, 1, 1}};
        assert_fails(hr_las_create("none/a", &plan, &writer, &error), HR_OUTPUT_FAILED, "none/a");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(las_keeps_every_field_of_every_format),
        scratch_test(laz_keeps_every_field_of_every_format),
        scratch_test(any_rows_of_any_field_can_be_read_alone),
        scratch_test(copc_can_be_read_in_parts),
        scratch_test(long_chunk_tables_are_decoded),
        scratch_test(level_and_repeated_points_are_not_taken_for_damage),
        scratch_test(bits_do_not_depend_on_scale_or_offset),
        scratch_test(other_scales_follow_the_plain_formula),
        scratch_test(probing_gives_the_box_in_metres_and_where_to_cut),
        scratch_test(a_file_may_have_no_points),
        scratch_test(writing_reports_a_missing_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
