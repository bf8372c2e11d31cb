#include "kernels/ground/ground.h"

#include <stdlib.h>

#include "kernels/bench/list.h"
#include "kernels/device/device.h"

static void make_survey(void *input, size_t items)
{
    hr_kernel_features.make_input(input, items);
}

/* The terrain is made from points on the host, wherever it runs. */
static hr_status make_terrain(const hr_exec *exec, const double *positions, size_t rows,
                              hr_terrain *terrain, hr_error *error)
{
    const hr_ground_settings defaults = {
        .widest_roof = 200, .follows_slopes = true, .window = 18, .slope = 0.15};
    const hr_box world = {{0, 0}, {1e7, 1e7}};
    if (!exec->stream)
        return hr_terrain_build(exec, &defaults, positions, NULL, rows, world, terrain, error);
    double *fetched = hr_alloc_data(rows, sizeof(double[3]), error);
    if (!fetched)
        return HR_NO_MEMORY;
    hr_status status =
        hr_download(exec->stream, fetched, positions, rows * sizeof(double[3]), error);
    if (status == HR_OK)
        status = hr_terrain_build(exec, &defaults, fetched, NULL, rows, world, terrain, error);
    free(fetched);
    return status;
}

static hr_status run(const hr_exec *exec, const void *input, void *output, size_t items,
                     hr_error *error)
{
    hr_terrain terrain = {0};
    hr_label_args args = {.positions = input,
                          .rows = items,
                          .wanted_rows = items,
                          .own_rows = items,
                          .tolerance = 0.07F,
                          .ground = (uint8_t *)output + items * sizeof(float),
                          .height = output};
    size_t unknown = 0;
    hr_status status = make_terrain(exec, input, items, &terrain, error);
    if (status == HR_OK)
        status = hr_ground_label(exec, &terrain, &args, &unknown, error);
    hr_terrain_free(&terrain);
    return status;
}

const hr_kernel hr_kernel_ground = {
    .name = "ground",
    .items = "points",
    .input_bytes = 3 * sizeof(double),
    .output_bytes = sizeof(float) + 1,
    .make_input = make_survey,
    .run = run,
};
