/* Builds the spatial index on the device. */
#pragma once

#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/points/index.h"
}

/* Owns a tree's device arrays. */
struct hr_device_tree {
    explicit hr_device_tree(hr_stream *stream) : points(stream), nodes(stream)
    {
    }
    hr_tree tree = {};
    hr_scratch<hr_point> points;
    hr_scratch<hr_node> nodes;
};

/* As hr_tree_build, for at least one position in device memory. It waits once, for their extent,
 * and needs about 37 bytes a row while it sorts. */
hr_status hr_device_tree_build(hr_stream *stream, const double *positions, size_t rows,
                               size_t wanted_rows, hr_device_tree *built, hr_error *error);
