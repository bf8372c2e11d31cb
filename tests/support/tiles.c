#include "tests/support/tiles.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/random.h"
#include "base/text.h"
#include "tests/support/testing.h"

static double scale_of(tile_style style)
{
    return style.scale != 0 ? style.scale : 0.001;
}

void write_tile_records(const char *path, const hr_las_point *points, size_t count,
                        tile_style style)
{
    const uint16_t epsg_keys[] = {1024, 1, 3072, (uint16_t)style.epsg, 0};
    const char *extension = strrchr(path, '.');
    double scale = scale_of(style);
    hr_las_plan plan = {.format = style.format,
                        .compressed = extension && hr_equal(extension, ".laz"),
                        .chunk_rows = style.chunk_rows,
                        .scale = {scale, scale, scale},
                        .offset = {style.offset[0], style.offset[1], style.offset[2]},
                        .wkt = style.wkt,
                        .keys = style.epsg ? epsg_keys : style.keys};
    if (plan.compressed && !HR_LAZ_IS_AVAILABLE)
        skip();

    hr_error error;
    hr_las_writer *writer;
    char *folder = hr_path_absolute(NULL, path);
    char *parent = hr_path_folder(folder);
    assert_ok(hr_make_folders(parent, &error));
    free(parent);
    free(folder);
    assert_ok(hr_las_create(path, &plan, &writer, &error));
    for (size_t i = 0; i < count; i++)
        hr_las_append(writer, &points[i]);
    assert_ok(hr_las_finish(writer, &error));
}

void write_tile(const char *path, const double *xyz, size_t count, tile_style style)
{
    hr_las_point *points = HR_NEW(hr_las_point, count + 1);
    for (size_t i = 0; i < count; i++) {
        for (size_t axis = 0; axis < 3; axis++) {
            double steps = rint((xyz[3 * i + axis] - style.offset[axis]) / scale_of(style));
            if (fabs(steps) > INT32_MAX)
                fail_msg("%g is out of the reach of this scale and offset", xyz[3 * i + axis]);
            points[i].steps[axis] = (int32_t)steps;
        }
        points[i].classification = style.classes ? style.classes[i] : 1;
        points[i].return_number = points[i].number_of_returns = 1;
    }
    write_tile_records(path, points, count, style);
    free(points);
}

double *scatter_points(hr_box box, size_t count, uint64_t seed)
{
    hr_random random = {seed};
    double *xyz = HR_NEW(double, 3 * count + 1);
    for (double *at = xyz; at < xyz + 3 * count; at += 3) {
        for (int axis = 0; axis < 2; axis++)
            at[axis] = floor(100 * hr_random_between(&random, box.low[axis], box.high[axis])) / 100;
        double height = 50 + 2 * sin(at[0] / 7) * cos(at[1] / 5);
        at[2] = floor(100 * (height + hr_random_between(&random, 0, 0.3))) / 100;
    }
    return xyz;
}

hr_status load_tile(const char *path, const hr_lidar_options *options, hr_loaded *loaded,
                    hr_error *error)
{
    const hr_lidar_options defaults = {.halo = true};
    hr_probe probe;
    hr_frame_name frame;
    hr_field_specs fields = {0};
    *loaded = (hr_loaded){0};
    options = options ? options : &defaults;
    HR_TRY(hr_source_lidar.probe(options, path, &probe, &frame, error));
    for (const hr_field_spec *spec = hr_source_lidar.fields; spec->name; spec++)
        HR_PUSH(fields, spec);
    hr_load_call call = {.options = options, .path = path, .rows = probe.rows, .fields = &fields};
    hr_status status = hr_source_lidar.load(&call, loaded, error);
    free(fields.items);
    return status;
}

void free_loaded_tile(hr_loaded *loaded)
{
    hr_table_free(&loaded->table);
    hr_attributes_free(&loaded->attributes);
}

/* LeakSanitizer calls this. LASzip 3.4 loses 72 bytes for each chunk of formats 6 to 10. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:liblaszip\n";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
