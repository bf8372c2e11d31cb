/* `colorize`, and the exports to LAZ and GeoTIFF, in whole runs. */
#include <stdlib.h>

#include "formats/raster/raster.h"
#include "formats/result_reader.h"
#include "tests/run/seams.h"

#define COLORIZE                                                                                   \
    "[{colorize: {raster: ortho, infrared: ortho/b.tif, white: 255, sampling: bilinear}}]"

enum { PHOTO_SIDE = 400 };

static void need_gdal(void)
{
    hr_error error;
    if (hr_raster_load(&error) != HR_OK)
        skip();
}

/* A busy pattern with holes. */
static hr_status paint(void *context, int top, int rows, float *values, hr_error *error)
{
    (void)context, (void)error;
    for (int at = top * PHOTO_SIDE; at < (top + rows) * PHOTO_SIDE; at++)
        *values++ = at % 23 ? (float)(at * 37 % 251) : NAN;
    return HR_OK;
}

/* Two that overlap, one of them rotated. */
static void write_photos(const char *tile, double pixel)
{
    hr_error error;
    hr_probe probe;
    hr_frame_name frame;
    assert_ok(hr_source_lidar.probe(&(hr_lidar_options){0}, tile, &probe, &frame, &error));
    double west = probe.box.low[0], north = probe.box.high[1];
    hr_geotiff_plan plan = {PHOTO_SIDE,   PHOTO_SIDE, {west, pixel, 0, north, 0, -pixel},
                            .crs = "",    .name = "", .unit = "",
                            .fill = paint};
    assert_exits(0, "mkdir ortho");
    assert_ok(hr_geotiff_write("ortho/a.tif", &plan, &error));
    plan.geotransform[0] += 250 * pixel;
    plan.geotransform[2] = plan.geotransform[4] = -0.2 * pixel;
    assert_ok(hr_geotiff_write("ortho/b.tif", &plan, &error));
}

static void assert_partly_coloured(const char *path)
{
    hr_error error;
    hr_result_reader *result;
    assert_ok(hr_result_open(path, &result, &error));
    const hr_stored_field *field = hr_result_find(result, "points", "rgb_quality");
    float *quality = HR_NEW(float, field->rows);
    assert_ok(hr_result_read(result, field, 0, field->rows, HR_F32, quality, &error));
    size_t coloured = 0;
    for (size_t row = 0; row < field->rows; row++)
        coloured += quality[row] > 0;
    assert_between(100.0 * (double)coloured / (double)field->rows, 20, 95);
    free(quality);
    hr_result_close(result);
}

static void colour_has_no_seams(void **state)
{
    (void)state;
    need_gdal();
    write_survey((survey_layout){60, 2, 3, 2});
    write_photos("merged.las", 0.1);
    assert_no_seams(COLORIZE);
    assert_partly_coloured("merged/tiles/merged.las.h5");
    assert_device_changes_nothing(COLORIZE, "merged.las");
}

static void blocks_change_no_colour(void **state)
{
    (void)state;
    need_gdal();
    double *xyz = scatter_points((hr_box){{0, 0}, {200, 200}}, 420000, 1);
    write_tile("big.las", xyz, 420000, (tile_style){0});
    free(xyz);
    write_photos("big.las", 0.3);
    assert_cuts_change_nothing(COLORIZE, "big.las");
}

static void ranks_export_the_same_files(void **state)
{
    (void)state;
    need_gdal();
    write_grid(2, 2);
    assert_exits(
        0, "harrow run lidar-ground --input tiles --output out --set 'export=[laz, geotiff]'");
    assert_exits(0, "mpirun -n 2 harrow export out --to laz,geotiff --output again");
    assert_exits(0, "test $(ls again | wc -l) = 16 && diff -r out/exports/tiles again");
}

static void an_input_that_has_changed_or_gone_is_refused(void **state)
{
    (void)state;
    write_grid(3, 1);
    assert_exits(0, FEATURES "out");
    write_grid_tile("tiles/00.las", 0, 0, 99, (tile_style){0});
    assert_exits(0, "rm tiles/10.las && touch tiles/20.las");
    assert_exits(1, "harrow export out --to laz --output copies");
    assert_contains(said, "00.las has changed");
    assert_contains(said, "10.las is gone");
    assert_exits(0, "test \"$(ls copies)\" = 20.%s", HR_LAZ_IS_AVAILABLE ? "laz" : "las");
}

static void a_missing_raster_is_refused(void **state)
{
    (void)state;
    need_gdal();
    write_grid(1, 1);
    assert_exits(2, FEATURES "out --set 'steps=[{colorize: {raster: none.tif}}]'");
    assert_contains(said, "none.tif: cannot open it");
    assert_exits(1, FEATURES "out --set 'steps=[{colorize: {raster: \"{dir}/{stem}.tif\"}}]'");
    assert_contains(said, "00.tif: cannot open it");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(colour_has_no_seams),
        scratch_test(blocks_change_no_colour),
        scratch_test(ranks_export_the_same_files),
        scratch_test(an_input_that_has_changed_or_gone_is_refused),
        scratch_test(a_missing_raster_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
