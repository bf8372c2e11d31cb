#include "lidar/source.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/hash.h"
#include "job/tile_step.h"
#include "lidar/coordinates.h"

static const hr_option lidar_options[] = {
    {.name = "halo",
     .help = "whether the inputs are tiles of one survey; false for unrelated scans",
     .kind = HR_OPTION_FLAG,
     .offset = offsetof(hr_lidar_options, halo),
     .initial = "true"},
    {.name = "units",
     .help = "the unit of x, y and z, whatever the CRS says; auto follows it, or takes metres",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(hr_lidar_options, units),
     .initial = "auto",
     .choices = hr_unit_choices,
     .synonyms = hr_unit_synonyms},
    {.name = "vertical_units",
     .help = "the unit of z, whatever `units` and the CRS say",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(hr_lidar_options, vertical_units),
     .initial = "auto",
     .choices = hr_unit_choices,
     .synonyms = hr_unit_synonyms},
    {0},
};

static const hr_field_spec lidar_fields[] = {
    {"position", HR_F64, {3}, "m", "x, y and z in metres", .keeping = HR_NEVER_KEPT},
    {"xyz",
     HR_F64,
     {3},
     "the input's own",
     "x, y and z as in the input",
     .keeping = HR_KEPT_BY_DEFAULT},
    {"source_class", HR_U8, {0}, "1", "the input's classification", .keeping = HR_KEPT_BY_DEFAULT},
    {"intensity", HR_U16, {0}, "1", "strength of the return", .keeping = HR_KEPT_ON_REQUEST},
    {"return_number",
     HR_U8,
     {0},
     "1",
     "which return of its pulse, from 1",
     .keeping = HR_KEPT_ON_REQUEST},
    {"number_of_returns", HR_U8, {0}, "1", "returns of its pulse", .keeping = HR_KEPT_ON_REQUEST},
    {"gps_time",
     HR_F64,
     {0},
     "s",
     "GPS time as stored; NaN if absent",
     .keeping = HR_KEPT_ON_REQUEST},
    {"source_rgb",
     HR_U16,
     {3},
     "1",
     "colour as stored; 0 if absent",
     .keeping = HR_KEPT_ON_REQUEST},
    {"nir",
     HR_U16,
     {0},
     "1",
     "near infrared as stored; 0 if absent",
     .keeping = HR_KEPT_ON_REQUEST},
    {"scan_angle",
     HR_F32,
     {0},
     "degree",
     "the pulse's angle from nadir",
     .keeping = HR_KEPT_ON_REQUEST},
    {"user_data", HR_U8, {0}, "1", "a byte of the producer's own", .keeping = HR_KEPT_ON_REQUEST},
    {"point_source_id", HR_U16, {0}, "1", "the flight line or scan", .keeping = HR_KEPT_ON_REQUEST},
    {"scanner_channel",
     HR_U8,
     {0},
     "1",
     "the scanner's head; 0 if absent",
     .keeping = HR_KEPT_ON_REQUEST},
    {"scan_direction",
     HR_U8,
     {0},
     "1",
     "1 while scanning left to right",
     .keeping = HR_KEPT_ON_REQUEST},
    {"edge_of_flight_line",
     HR_U8,
     {0},
     "1",
     "1 at the end of a scan line",
     .keeping = HR_KEPT_ON_REQUEST},
    {"synthetic",
     HR_U8,
     {0},
     "1",
     "1 if not measured by the scanner",
     .keeping = HR_KEPT_ON_REQUEST},
    {"key_point", HR_U8, {0}, "1", "1 if to be kept when thinning", .keeping = HR_KEPT_ON_REQUEST},
    {"withheld", HR_U8, {0}, "1", "1 if marked as deleted", .keeping = HR_KEPT_ON_REQUEST},
    {"overlap",
     HR_U8,
     {0},
     "1",
     "1 where flight lines overlap; 0 if absent",
     .keeping = HR_KEPT_ON_REQUEST},
    {HR_ORIGIN, HR_I64, {0}, "1", "which input and row it is", .keeping = HR_NEVER_KEPT},
    {0},
};

/* Where each field that a record holds beside its coordinates comes from. */
static const struct {
    const char *field;
    size_t offset;
    hr_las_layer layer;
} origins[] = {
    {"source_class", offsetof(hr_las_point, classification), HR_LAS_CLASSIFICATION},
    {"intensity", offsetof(hr_las_point, intensity), HR_LAS_INTENSITY},
    {"return_number", offsetof(hr_las_point, return_number), HR_LAS_XY_AND_RETURNS},
    {"number_of_returns", offsetof(hr_las_point, number_of_returns), HR_LAS_XY_AND_RETURNS},
    {"gps_time", offsetof(hr_las_point, gps_time), HR_LAS_GPS_TIME},
    {"source_rgb", offsetof(hr_las_point, rgb), HR_LAS_RGB},
    {"nir", offsetof(hr_las_point, nir), HR_LAS_NIR},
    {"scan_angle", offsetof(hr_las_point, scan_angle), HR_LAS_SCAN_ANGLE},
    {"user_data", offsetof(hr_las_point, user_data), HR_LAS_USER_DATA},
    {"point_source_id", offsetof(hr_las_point, point_source_id), HR_LAS_POINT_SOURCE},
    {"scanner_channel", offsetof(hr_las_point, scanner_channel), HR_LAS_XY_AND_RETURNS},
    {"scan_direction", offsetof(hr_las_point, scan_direction), HR_LAS_FLAGS},
    {"edge_of_flight_line", offsetof(hr_las_point, edge_of_flight_line), HR_LAS_FLAGS},
    {"synthetic", offsetof(hr_las_point, synthetic), HR_LAS_FLAGS},
    {"key_point", offsetof(hr_las_point, key_point), HR_LAS_FLAGS},
    {"withheld", offsetof(hr_las_point, withheld), HR_LAS_FLAGS},
    {"overlap", offsetof(hr_las_point, overlap), HR_LAS_FLAGS},
};
_Static_assert(HR_COUNT_OF(origins) + 4 == HR_COUNT_OF(lidar_fields), "each has its place");

typedef struct {
    unsigned char *values;
    size_t offset, size; /* in an hr_las_point */
} column;

/* Where decoded points go. */
typedef struct {
    hr_axis axes[3];
    double *position, *xyz; /* `xyz` is NULL if it is not wanted, or is the same as `position` */
    column columns[HR_COUNT_OF(origins)];
    size_t column_count;
    unsigned layers;
    atomic_bool too_far;
} destination;

static bool is_tiled(const void *options)
{
    return ((const hr_lidar_options *)options)->halo;
}

static void describe_frame(const hr_crs *crs, double unit, hr_probe *probe, hr_frame_name *frame)
{
    probe->frame[0] = crs->horizontal.identity;
    probe->frame[1] = crs->vertical.identity;
    probe->frame[2] = hr_hash(&unit, sizeof unit, 0) | 1;
    bool is_assumed = unit == 1 && crs->horizontal.metres_per_unit == 0;
    snprintf(frame->text, sizeof frame->text, "%s%s%s, unit: %s",
             *crs->horizontal.name ? crs->horizontal.name : "no CRS",
             crs->vertical.identity ? " + " : "", crs->vertical.identity ? crs->vertical.name : "",
             is_assumed ? "metre unless `units` states another" : hr_unit_name(unit).text);
}

static hr_status probe_file(const void *options, const char *path, hr_probe *probe,
                            hr_frame_name *frame, hr_error *error)
{
    hr_las_file file;
    hr_crs crs;
    hr_axis axes[3];
    hr_status status = hr_las_open(path, &file, error);
    if (status == HR_OK) {
        hr_crs_describe(&file.crs, &crs, NULL);
        status = hr_find_axes(&file.header, &crs, options, axes, error);
    }
    if (status == HR_OK) {
        *probe = (hr_probe){.rows = file.header.count,
                            .rows_per_cut = file.rows_per_cut,
                            .box = hr_claimed_box(&file.header, axes),
                            .metres_per_unit = axes[0].metres_per_unit};
        describe_frame(&crs, axes[0].metres_per_unit, probe, frame);
        /* The CRS may have been cut off, and then truncation is the cause to report. */
        if (file.ends_early && crs.kind == HR_CRS_NONE)
            probe->frame[2] = 0;
    }
    hr_las_close(&file);
    return status;
}

static void take_coordinates(destination *to, size_t row, const hr_las_point *points, size_t count)
{
    bool too_far = false;
    for (size_t a = 0; a < 3; a++) {
        hr_axis axis = to->axes[a];
        for (size_t i = 0; i < count; i++) {
            double value = hr_axis_value(&axis, points[i].steps[a]);
            double metres = value * axis.metres_per_unit;
            to->position[3 * (row + i) + a] = metres;
            if (to->xyz)
                to->xyz[3 * (row + i) + a] = value;
            too_far |= fabs(metres) > HR_FARTHEST_COORDINATE;
        }
    }
    if (too_far)
        atomic_store(&to->too_far, true);
}

static inline void copy_values(column to, size_t size, size_t row, const hr_las_point *points,
                               size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to.values + (row + i) * size, (const char *)&points[i] + to.offset, size);
}

static void take_points(void *context, size_t row, const hr_las_point *points, size_t count)
{
    destination *to = context;
    take_coordinates(to, row, points, count);
    for (size_t i = 0; i < to->column_count; i++) {
        /* A constant size makes the common copies single moves. */
        if (to->columns[i].size == 1)
            copy_values(to->columns[i], 1, row, points, count);
        else if (to->columns[i].size == 2)
            copy_values(to->columns[i], 2, row, points, count);
        else
            copy_values(to->columns[i], to->columns[i].size, row, points, count);
    }
}

static hr_status add_xyz(hr_table *table, destination *to, hr_error *error)
{
    if (to->axes[0].metres_per_unit == 1 && to->axes[2].metres_per_unit == 1) {
        hr_field *xyz = hr_table_declare(table, "xyz", HR_F64, 3);
        xyz->host = to->position;
        xyz->borrowed = true;
        return HR_OK;
    }
    to->xyz = hr_table_add(table, "xyz", HR_F64, 3, error);
    return to->xyz ? HR_OK : HR_NO_MEMORY;
}

static hr_status number_rows(hr_table *table, uint64_t first_row, hr_error *error)
{
    int64_t *numbers = hr_table_add(table, HR_ORIGIN, HR_I64, 1, error);
    for (size_t row = 0; numbers && row < table->rows; row++)
        numbers[row] = (int64_t)(first_row + row);
    return numbers ? HR_OK : HR_NO_MEMORY;
}

static hr_status add_field(const hr_field_spec *spec, hr_table *table, destination *to,
                           hr_error *error)
{
    if (hr_table_find(table, spec->name))
        return HR_OK;
    if (hr_equal(spec->name, "xyz"))
        return add_xyz(table, to, error);
    for (size_t i = 0; i < HR_COUNT_OF(origins); i++) {
        if (!hr_equal(origins[i].field, spec->name))
            continue;
        void *values = hr_table_add(table, spec->name, spec->type, hr_spec_width(spec), error);
        to->columns[to->column_count++] =
            (column){values, origins[i].offset, hr_spec_row_bytes(spec)};
        to->layers |= 1U << origins[i].layer;
        return values ? HR_OK : HR_NO_MEMORY;
    }
    return HR_FAIL(error, HR_BAD_USAGE, "points have no field '%s'", spec->name);
}

static hr_status describe_input(const hr_las_file *file, const hr_lidar_options *options,
                                hr_axis axes[3], hr_loaded *loaded, hr_error *error)
{
    hr_crs crs;
    char *wkt;
    hr_crs_describe(&file->crs, &crs, &wkt);
    hr_attributes_add(&loaded->attributes, "crs", wkt);
    free(wkt);
    HR_TRY(hr_find_axes(&file->header, &crs, options, axes, error));
    for (int i = 0; i < 3; i++)
        loaded->metres_per_unit[i] = axes[i].metres_per_unit;
    hr_attributes_add(&loaded->attributes, "horizontal_unit",
                      hr_unit_name(axes[0].metres_per_unit).text);
    hr_attributes_add(&loaded->attributes, "vertical_unit",
                      hr_unit_name(axes[2].metres_per_unit).text);
    return HR_OK;
}

static hr_status load_open_file(hr_las_file *file, const hr_load_call *call, hr_loaded *loaded,
                                hr_error *error)
{
    destination to = {0};
    HR_TRY(hr_las_check_body(file, error));
    HR_TRY(describe_input(file, call->options, to.axes, loaded, error));

    loaded->table.rows = call->rows;
    to.position = hr_table_add(&loaded->table, "position", HR_F64, 3, error);
    if (!to.position)
        return HR_NO_MEMORY;
    for (size_t i = 0; i < call->fields->count; i++)
        HR_TRY(hr_equal(call->fields->items[i]->name, HR_ORIGIN)
                   ? number_rows(&loaded->table, call->first_row, error)
                   : add_field(call->fields->items[i], &loaded->table, &to, error));

    hr_las_request request = {call->first_row, call->rows,  to.layers,
                              call->pool,      take_points, .context = &to};
    HR_TRY(hr_las_read(file, &request, error));
    if (atomic_load(&to.too_far))
        return HR_FAIL(
            error, HR_BAD_INPUT,
            "it has points over %g m from the origin: its scale or its points are corrupt",
            HR_FARTHEST_COORDINATE);
    return HR_OK;
}

static hr_status load_file(const hr_load_call *call, hr_loaded *loaded, hr_error *error)
{
    hr_las_file file;
    hr_status status = hr_las_open(call->path, &file, error);
    if (status == HR_OK)
        status = load_open_file(&file, call, loaded, error);
    hr_las_close(&file);
    return status;
}

const hr_source hr_source_lidar = {
    .name = "lidar",
    .summary = "point clouds in LAS, LAZ or COPC files",
    .version = 1,
    .extensions = (const char *const[]){"las", "laz", NULL},
    .options = lidar_options,
    .options_size = sizeof(hr_lidar_options),
    .table = "points",
    .fields = lidar_fields,
    .position = "position",
    .is_tiled = is_tiled,
    .probe = probe_file,
    .load = load_file,
};
