/* Terrain, surface and canopy height, on the cells of the stored terrain raster. */
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "formats/raster/raster.h"
#include "lidar/coordinates.h"
#include "lidar/stored_points.h"

enum { ROWS_AT_ONCE = 1 << 16 };

typedef struct {
    hr_result_reader *result;
    const hr_stored_field *terrain;
    hr_geotiff_plan plan;
    hr_axis axes[3];
    double cell, west, north; /* metres, and the numbers of the first world cell */
    uint8_t *noise;           /* a bit for each point */
    _Atomic uint32_t *tops;   /* each cell's highest point, as an ordered key; 0 for none */
} gridding;

static const char *attribute(const gridding *self, const char *name)
{
    const char *value = hr_attributes_find(hr_result_attributes(self->result), name);
    return value ? value : "";
}

/* The reverse of hr_unit_name. */
static double metres_per_unit(const char *name)
{
    static const double named[] = {1, HR_METRES_PER_FOOT, HR_METRES_PER_US_FOOT};
    for (size_t i = 0; i < HR_COUNT_OF(named); i++)
        if (hr_equal(hr_unit_name(named[i]).text, name))
            return named[i];
    return strtod(name, NULL);
}

static hr_status plan_grid(gridding *self, const hr_las_header *header, hr_error *error)
{
    hr_geotiff_plan *plan = &self->plan;
    *plan = (hr_geotiff_plan){.width = (int)hr_spec_width(&self->terrain->spec),
                              .height = (int)HR_MIN(self->terrain->rows, INT_MAX),
                              .crs = attribute(self, "crs"),
                              .unit = attribute(self, "vertical_unit"),
                              .context = self};
    HR_TRY(hr_result_read_numbers(self->result, self->terrain, "geotransform", plan->geotransform,
                                  HR_COUNT_OF(plan->geotransform), error));
    /* The result has the units that were used, which the job may have overridden. */
    for (int i = 0; i < 3; i++)
        self->axes[i] =
            hr_make_axis(header->scale[i], header->offset[i],
                         metres_per_unit(i < 2 ? attribute(self, "horizontal_unit") : plan->unit));
    double side = plan->geotransform[1];
    self->cell = rint(side * self->axes[0].metres_per_unit * 1e9) / 1e9;
    self->west = rint(plan->geotransform[0] / side);
    self->north = rint(plan->geotransform[3] / side) - 1;
    if (!(self->cell > 0 && self->axes[2].metres_per_unit > 0))
        return HR_FAIL(error, HR_BAD_INPUT, "the result does not state its units and its grid");
    return HR_OK;
}

static hr_status mark_noise(gridding *self, const hr_stored_field *field, bool is_class,
                            hr_error *error)
{
    uint8_t *values = HR_NEW(uint8_t, ROWS_AT_ONCE);
    hr_status status = HR_OK;
    for (uint64_t first = 0; field && first < field->rows && status == HR_OK;
         first += ROWS_AT_ONCE) {
        size_t rows = HR_MIN(field->rows - first, ROWS_AT_ONCE);
        status = hr_result_read(self->result, field, first, rows, HR_U8, values, error);
        for (size_t i = 0; i < rows; i++)
            if (is_class ? hr_is_noise_class(values[i]) : values[i])
                self->noise[(first + i) / 8] |= 1U << i % 8;
    }
    free(values);
    return status;
}

static const uint32_t SIGN_BIT = 1U << 31;

static uint32_t key_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

/* NaN for 0. */
static float value_of(uint32_t key)
{
    uint32_t bits = key & SIGN_BIT ? key ^ SIGN_BIT : ~key;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double cell_of(const gridding *self, const double *xyz, int axis)
{
    return floor(xyz[axis] * self->axes[axis].metres_per_unit / self->cell);
}

static void raise_top(gridding *self, size_t row, const double *xyz)
{
    double x = cell_of(self, xyz, 0) - self->west, y = self->north - cell_of(self, xyz, 1);
    if (self->noise[row / 8] >> row % 8 & 1 ||
        !(x >= 0 && x < self->plan.width && y >= 0 && y < self->plan.height))
        return;
    _Atomic uint32_t *top = &self->tops[(size_t)y * (size_t)self->plan.width + (size_t)x];
    uint32_t key = key_of((float)xyz[2]);
    for (uint32_t seen = atomic_load(top);
         seen < key && !atomic_compare_exchange_weak(top, &seen, key);)
        continue;
}

static void take_points(void *context, size_t row, const hr_las_point *points, size_t count)
{
    gridding *self = context;
    for (size_t i = 0; i < count; i++) {
        double xyz[3];
        for (int axis = 0; axis < 3; axis++)
            xyz[axis] = hr_axis_value(&self->axes[axis], points[i].steps[axis]);
        raise_top(self, row + i, xyz);
    }
}

static hr_status take_stored_points(gridding *self, const hr_stored_field *field, hr_error *error)
{
    double *xyz = HR_NEW(double, 3 * ROWS_AT_ONCE);
    hr_status status = HR_OK;
    for (uint64_t first = 0; first < field->rows && status == HR_OK; first += ROWS_AT_ONCE) {
        size_t rows = HR_MIN(field->rows - first, ROWS_AT_ONCE);
        status = hr_result_read(self->result, field, first, rows, HR_F64, xyz, error);
        for (size_t i = 0; i < rows && status == HR_OK; i++)
            raise_top(self, first + i, xyz + 3 * i);
    }
    free(xyz);
    return status;
}

static hr_status find_tops(const hr_export_call *call, const hr_las_file *file, gridding *self,
                           hr_error *error)
{
    /* Where stray points make the raster large, most of these pages are never touched. */
    self->tops = calloc((size_t)self->plan.width * (size_t)self->plan.height, sizeof *self->tops);
    self->noise = calloc(file->header.count / 8 + 1, 1);
    if (!self->tops || !self->noise)
        return HR_FAIL(error, HR_NO_MEMORY, "there is no memory for a surface of %d by %d cells",
                       self->plan.width, self->plan.height);
    HR_TRY(mark_noise(self, hr_stored_numbers(call, "noise", 1), false, error));
    HR_TRY(mark_noise(self, hr_stored_numbers(call, "class", 1), true, error));
    /* Where the result has the coordinates, the input need not be decoded again. */
    const hr_stored_field *xyz = hr_stored_numbers(call, "xyz", 3);
    if (xyz && xyz->spec.type == HR_F64)
        return take_stored_points(self, xyz, error);
    hr_las_request request = {
        .rows = file->header.count, .pool = call->pool, .take = take_points, .context = self};
    return hr_las_read(file, &request, error);
}

static size_t cells_in(const gridding *self, int rows)
{
    return (size_t)rows * (size_t)self->plan.width;
}

static hr_status fill_terrain(void *context, int top, int rows, float *values, hr_error *error)
{
    const gridding *self = context;
    HR_TRY(hr_result_read(self->result, self->terrain, (uint64_t)top, (size_t)rows, HR_F32, values,
                          error));
    for (size_t i = 0; i < cells_in(self, rows); i++)
        values[i] = (float)(values[i] / self->axes[2].metres_per_unit);
    return HR_OK;
}

static hr_status fill_surface(void *context, int top, int rows, float *values, hr_error *error)
{
    (void)error;
    const gridding *self = context;
    for (size_t i = 0; i < cells_in(self, rows); i++)
        values[i] = value_of(self->tops[cells_in(self, top) + i]);
    return HR_OK;
}

static hr_status fill_canopy(void *context, int top, int rows, float *values, hr_error *error)
{
    const gridding *self = context;
    HR_TRY(fill_terrain(context, top, rows, values, error));
    for (size_t i = 0; i < cells_in(self, rows); i++) {
        float height = value_of(self->tops[cells_in(self, top) + i]) - values[i];
        values[i] = height < 0 ? 0 : height;
    }
    return HR_OK;
}

static hr_status write_rasters(const hr_export_call *call, const hr_las_file *file, gridding *self,
                               hr_error *error)
{
    static const struct {
        const char *suffix, *name;
        hr_status (*fill)(void *context, int top, int rows, float *values, hr_error *error);
    } rasters[] = {{".terrain.tif", "terrain", fill_terrain},
                   {".surface.tif", "surface", fill_surface},
                   {".canopy.tif", "canopy height", fill_canopy}};
    if (self->terrain->rows == 0) {
        if (file->header.count > 0)
            hr_log_warning("%s: its terrain raster is empty, so it gets no GeoTIFF",
                           call->input.name);
        return HR_OK;
    }
    HR_TRY(plan_grid(self, &file->header, error));
    HR_TRY(find_tops(call, file, self, error));
    for (size_t i = 0; i < HR_COUNT_OF(rasters); i++) {
        self->plan.name = rasters[i].name;
        self->plan.fill = rasters[i].fill;
        self->plan.is_elevation = rasters[i].fill != fill_canopy;
        HR_TRY(hr_geotiff_write(call->file(call, rasters[i].suffix), &self->plan, error));
    }
    return HR_OK;
}

static hr_status write_geotiff(hr_export_call *call, hr_error *error)
{
    HR_TRY(hr_raster_load(error));
    gridding self = {.result = call->result,
                     .terrain = hr_result_find(call->result, HR_RASTERS, "terrain")};
    if (!self.terrain)
        return HR_FAIL(error, HR_BAD_INPUT, "the result has no terrain raster");
    hr_las_file file;
    hr_status status = hr_open_exported_input(call, &file, error);
    if (status == HR_OK)
        status = write_rasters(call, &file, &self, error);
    hr_las_close(&file);
    free((void *)self.tops);
    free(self.noise);
    return status;
}

const hr_exporter hr_exporter_geotiff = {
    .name = "geotiff",
    .summary = "terrain, surface and canopy height",
    .version = 1,
    .sources = (const char *const[]){"lidar", NULL},
    .needs = (const char *const[]){"terrain", "?noise", "?class", NULL},
    .reads_input = true,
    .load = hr_raster_load,
    .write = write_geotiff,
};
