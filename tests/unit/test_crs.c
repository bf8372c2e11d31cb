/* Units and frames, from each way of stating a CRS. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "lidar/coordinates.h"
#include "tests/support/testing.h"
#include "tests/support/tiles.h"

#define KEYS(...) ((tile_style){.keys = (const uint16_t[]){__VA_ARGS__, 0}})
#define WKT(text) ((tile_style){.format = 6, .wkt = (text)})
#define FOOT HR_METRES_PER_FOOT
#define US_FOOT HR_METRES_PER_US_FOOT

#define LAMBERT_93_PARAMETERS                                                                      \
    "PARAMETER[\"False_Easting\",700000.0],PARAMETER[\"False_Northing\",6600000.0],"               \
    "PARAMETER[\"Central_Meridian\",3.0],PARAMETER[\"Standard_Parallel_1\",44.0],"                 \
    "PARAMETER[\"Standard_Parallel_2\",49.0],PARAMETER[\"Latitude_Of_Origin\",46.5],"

static const char esri_lambert_93[] =
    "PROJCS[\"RGF_1993_Lambert_93\",GEOGCS[\"GCS_RGF_1993\",DATUM[\"D_RGF_1993\","
    "SPHEROID[\"GRS_1980\",6378137.0,298.257222101]],PRIMEM[\"Greenwich\",0.0],"
    "UNIT[\"Degree\",0.0174532925199433]],PROJECTION[\"Lambert_Conformal_Conic\"]"
    "," LAMBERT_93_PARAMETERS "UNIT[\"Meter\",1.0]]";

static const char shifted_lambert_93[] =
    "PROJCS[\"unnamed\",GEOGCS[\"RGF93\",DATUM[\"Reseau_Geodesique_Francais_1993\","
    "SPHEROID[\"GRS 1980\",6378137,298.257222101],TOWGS84[0,0,0,0,0,0,0]],PRIMEM[\"Greenwich\",0],"
    "UNIT[\"degree\",0.0174532925199433]],PROJECTION[\"Lambert_Conformal_Conic_2SP\"]"
    "," LAMBERT_93_PARAMETERS "UNIT[\"metre\",1]]";

static const double some_points[] = {700000, 600000, 10, 700050, 600050, 20};

static hr_lidar_options units(const char *both, const char *vertical)
{
    hr_lidar_options options = {0};
    while (!hr_equal(hr_unit_choices[options.units], both))
        options.units++;
    while (!hr_equal(hr_unit_choices[options.vertical_units], vertical))
        options.vertical_units++;
    return options;
}

static hr_probe probe_path(const char *path, hr_frame_name *frame)
{
    hr_error error;
    hr_probe probe;
    assert_ok(hr_source_lidar.probe(&(hr_lidar_options){0}, path, &probe, frame, &error));
    return probe;
}

static uint64_t frame_of(tile_style style, int aspect)
{
    hr_frame_name frame;
    write_tile("a.las", some_points, 2, style);
    return probe_path("a.las", &frame).frame[aspect];
}

static uint64_t frame_of_code(const char *code, int aspect)
{
    hr_error error;
    char *wkt;
    assert_ok(hr_crs_wkt(code, &wkt, &error));
    uint64_t frame = frame_of(WKT(wkt), aspect);
    free(wkt);
    return frame;
}

static void assert_units(tile_style style, hr_lidar_options options, double across, double up)
{
    hr_error error;
    hr_loaded loaded;
    write_tile("a.las", some_points, 2, style);
    assert_ok(load_tile("a.las", &options, &loaded, &error));
    const double *position = hr_table_find(&loaded.table, "position")->host;
    assert_true(position[0] == 700000 * across && position[1] == 600000 * across);
    assert_true(position[2] == 10 * up);
    assert_true(loaded.metres_per_unit[1] == across && loaded.metres_per_unit[2] == up);
    assert_memory_equal(hr_table_find(&loaded.table, "xyz")->host, some_points, sizeof some_points);
    free_loaded_tile(&loaded);
}

static void assert_refused(const double *xyz, tile_style style, const char *words)
{
    hr_error error;
    hr_loaded loaded;
    hr_lidar_options stated = units("metres", "auto");
    write_tile("a.las", xyz, 2, style);
    assert_fails(load_tile("a.las", NULL, &loaded, &error), HR_BAD_INPUT, words);
    assert_ok(load_tile("a.las", &stated, &loaded, &error));
    free_loaded_tile(&loaded);
}

static void units_follow_the_crs(void **state)
{
    (void)state;
    hr_error error;
    hr_lidar_options automatic = {0};
    assert_units((tile_style){0}, automatic, 1, 1);
    assert_units(WKT("''"), automatic, 1, 1);
    assert_units(KEYS(3072, 2263), automatic, US_FOOT, US_FOOT);
    assert_units(KEYS(3072, 2992), automatic, FOOT, FOOT);
    assert_units(KEYS(3072, 26995, 3076, 9003), automatic, US_FOOT, US_FOOT);
    assert_units(KEYS(3072, 2263, 4099, 9001), automatic, US_FOOT, 1);
    assert_units(KEYS(3072, 26917, 4096, 6360), automatic, 1, US_FOOT);
    assert_units(KEYS(3072, 2263, 4096, 5703, 4099, 9003), automatic, US_FOOT, US_FOOT);
    assert_units(KEYS(3072, 2263, 4096, 5103), automatic, US_FOOT, US_FOOT);
    assert_units(KEYS(1024, 1, 2048, 4269, 3072, 32767, 3076, 9002), automatic, FOOT, FOOT);
    assert_units(KEYS(3072, 31, 3076, 9002), automatic, FOOT, FOOT);
    assert_units(KEYS(3076, 9036), automatic, 1000, 1000);
    assert_units(WKT("LOCAL_CS[\"site\",UNIT[\"Foot_US\",0.3048006]]"), automatic, US_FOOT,
                 US_FOOT);

    tile_style both = KEYS(3072, 2263, 4099, 9001);
    char *wkt;
    assert_ok(hr_crs_wkt("EPSG:2991+6360", &wkt, &error));
    assert_units(WKT(wkt), automatic, 1, US_FOOT);
    both.wkt = wkt;
    assert_units(both, automatic, US_FOOT, 1);
    both.format = 6;
    assert_units(both, automatic, 1, US_FOOT);
    both.wkt = "PROJCS[\"cut off";
    assert_units(both, automatic, US_FOOT, 1);
    free(wkt);
}

static void options_override_the_crs(void **state)
{
    (void)state;
    assert_units((tile_style){0}, units("feet", "auto"), FOOT, FOOT);
    assert_units(KEYS(3072, 2263, 4099, 9002), units("metres", "auto"), 1, 1);
    assert_units(KEYS(3072, 2154), units("auto", "us-feet"), 1, US_FOOT);
    assert_units((tile_style){0}, units("us-feet", "metres"), US_FOOT, 1);
}

static void what_is_not_on_a_map_is_refused(void **state)
{
    (void)state;
    const double degrees[] = {-123.07, 44.05, 120, -123.06, 44.06, 180};
    assert_refused(degrees, KEYS(1024, 2, 2048, 4326), "geographic degrees, in WGS 84");
    assert_refused(degrees, KEYS(2048, 4269), "reproject");
    assert_refused(degrees, KEYS(3072, 4326), "geographic degrees");
    assert_refused(degrees, (tile_style){.scale = 1e-7}, "look like geographic degrees");
    assert_refused(some_points, KEYS(1024, 3), "geocentric");
    assert_refused(some_points, KEYS(3072, 31), "EPSG:31");
    assert_refused(some_points, WKT("PROJCS[\"cut off"), "WKT is not understood");
}

static void a_small_object_is_not_taken_for_degrees(void **state)
{
    (void)state;
    const double statue[] = {0.1, 0.1, 0, 0.4, 0.5, 1.8};
    hr_frame_name frame;
    write_tile("a.las", statue, 2, (tile_style){.scale = 1e-7});
    assert_int_equal(probe_path("a.las", &frame).rows, 2);
    assert_string_equal(frame.text, "no CRS, unit: metre unless `units` states another");
}

static void one_crs_has_one_frame_however_it_is_spelled(void **state)
{
    (void)state;
    uint64_t lambert = frame_of(KEYS(3072, 2154), 0);
    assert_int_not_equal(lambert, 0);
    assert_int_equal(frame_of_code("EPSG:2154", 0), lambert);
    assert_int_equal(frame_of_code("EPSG:2154+5720", 0), lambert);
    assert_int_equal(frame_of(WKT(esri_lambert_93), 0), lambert);
    assert_int_equal(frame_of(WKT(shifted_lambert_93), 0), lambert);
    assert_int_equal(frame_of(KEYS(2048, 4171, 3072, 32767, 3074, 18085), 0), lambert);
    assert_int_equal(frame_of_code("EPSG:32632", 0), frame_of(KEYS(3072, 32632), 0));
    assert_int_equal(frame_of_code("EPSG:2263", 0), frame_of(KEYS(3072, 32118, 3076, 9003), 0));

    uint64_t navd88 = frame_of_code("EPSG:2263+6360", 1);
    assert_int_not_equal(navd88, 0);
    assert_int_equal(frame_of(KEYS(3072, 2263, 4096, 5703), 1), navd88);
    assert_int_equal(frame_of(KEYS(3072, 2263, 4096, 5103), 1), navd88);
}

static void different_frames_differ(void **state)
{
    (void)state;
    assert_int_not_equal(frame_of(KEYS(3072, 32632), 0), frame_of(KEYS(3072, 32633), 0));
    assert_int_not_equal(frame_of(KEYS(3072, 32632), 0), frame_of(KEYS(3072, 32732), 0));
    assert_int_not_equal(frame_of(KEYS(3072, 28355), 0), frame_of(KEYS(3072, 7855), 0));
    assert_int_not_equal(frame_of(KEYS(4096, 5703), 1), frame_of(KEYS(4096, 5702), 1));
    assert_int_equal(frame_of(KEYS(3072, 2154), 1), 0);

    tile_style none = {0};
    assert_int_equal(frame_of(none, 0), 0);
    assert_int_not_equal(frame_of(none, 2), 0);
    assert_int_equal(frame_of(none, 2), frame_of(KEYS(3072, 2154), 2));
    assert_int_not_equal(frame_of(none, 2), frame_of(KEYS(3072, 2263), 2));
}

static void keys_become_wkt_with_the_units_that_they_state(void **state)
{
    (void)state;
    hr_error error;
    hr_loaded loaded;
    tile_style keys = KEYS(3072, 26995, 3076, 9003, 4096, 5703, 4099, 9002);
    write_tile("b.las", some_points, 2, keys);
    assert_ok(load_tile("b.las", NULL, &loaded, &error));
    const char *wkt = hr_attributes_find(&loaded.attributes, "crs");
    assert_contains(wkt, "Mississippi West");
    assert_units(WKT(wkt), (hr_lidar_options){0}, US_FOOT, FOOT);
    for (int aspect = 0; aspect < HR_FRAME_ASPECTS; aspect++)
        assert_int_equal(frame_of(WKT(wkt), aspect), frame_of(keys, aspect));
    free_loaded_tile(&loaded);
}

static uint64_t real_frame(const char *name)
{
    hr_frame_name frame;
    char *path = real_data_or_skip(name);
    uint64_t identity = probe_path(path, &frame).frame[0];
    free(path);
    return identity;
}

static void real_files_agree_with_their_codes(void **state)
{
    (void)state;
    uint64_t lambert = frame_of(KEYS(3072, 2154), 0);
    assert_int_equal(real_frame("lidar/ign_block/77055_627755.laz"), lambert);
    assert_int_equal(real_frame("lidar/ign_las14/77055_627755.laz"), lambert);
    assert_int_equal(real_frame("lidar/zoo/ign_duplicates.laz"), lambert);
    assert_int_equal(real_frame("lidar/zoo/laspy_append-bug.laz"), lambert);
    assert_int_equal(real_frame("lidar/ortho/autzen_trim.laz"), frame_of(KEYS(3072, 2994), 0));
    assert_int_equal(real_frame("lidar/zoo/laspy_file_with_both_wkt_and_geotiff_vlrs.las"),
                     frame_of(KEYS(3072, 6880), 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(units_follow_the_crs),
        scratch_test(options_override_the_crs),
        scratch_test(what_is_not_on_a_map_is_refused),
        scratch_test(a_small_object_is_not_taken_for_degrees),
        scratch_test(one_crs_has_one_frame_however_it_is_spelled),
        scratch_test(different_frames_differ),
        scratch_test(keys_become_wkt_with_the_units_that_they_state),
        scratch_test(real_files_agree_with_their_codes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
