/* Builds the spatial index. */
#pragma once

#include <math.h>

#include "base/error.h"
#include "kernels/device/device.h"
#include "kernels/points/tree.h"

/* Indexes `rows` positions of three metres each on the host, in at most 24 bytes a row. Positions
 * that are not finite, lie beyond HR_FARTHEST_POSITION or span more than HR_WIDEST_BLOCK are
 * HR_BAD_INPUT. Free the tree even after a failure. */
hr_status hr_tree_build(const hr_exec *exec, const double *positions, size_t rows,
                        size_t wanted_rows, hr_tree *tree, hr_error *error);
void hr_tree_free(hr_tree *tree);

/* The same wherever `exec` runs, for at least one row. On a device it waits once, and needs about
 * 37 bytes a row while it sorts. */
hr_status hr_index_build(const hr_exec *exec, const double *positions, size_t rows,
                         size_t wanted_rows, hr_tree *tree, hr_error *error);
void hr_index_free(const hr_exec *exec, hr_tree *tree);

HR_CUDA_ENTRY hr_status hr_tree_build_cuda(hr_stream *stream, const double *positions, size_t rows,
                                           size_t wanted_rows, hr_tree *tree, hr_error *error);

/* What both builders learn of the positions first. One that is out of range or NaN counts as the
 * greatest, HR_OFF_LATTICE. */
typedef struct {
    int64_t low[3], high[3];
} hr_extent;

#define HR_OFF_LATTICE INT64_MAX

HR_INLINE hr_extent hr_no_extent(void)
{
    hr_extent extent = {{INT64_MAX, INT64_MAX, INT64_MAX}, {INT64_MIN, INT64_MIN, INT64_MIN}};
    return extent;
}

HR_INLINE void hr_extend(hr_extent *extent, const double *position)
{
    for (int axis = 0; axis < 3; axis++) {
        bool on_lattice = fabs(position[axis]) <= HR_FARTHEST_POSITION;
        int64_t at = on_lattice ? hr_to_lattice(position[axis]) : HR_OFF_LATTICE;
        extent->low[axis] = HR_MIN(extent->low[axis], at);
        extent->high[axis] = HR_MAX(extent->high[axis], at);
    }
}

/* Checks the extent of the rows, and sets all of `tree` but its arrays. */
hr_status hr_tree_lay_out(const hr_extent *extent, size_t rows, size_t wanted_rows, hr_tree *tree,
                          hr_error *error);
