/* Leaving flagged rows out of a search. Arrays are where `exec` runs. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/points/tree.h"

/* Turns the points of the first `rows` rows whose flag is set into padding, which is no query and
 * nobody's neighbour. */
hr_status hr_tree_hide(const hr_exec *exec, const hr_tree *tree, const uint8_t *flags, size_t rows,
                       hr_error *error);

/* Rows of 32-bit words, of which the flagged ones are to be filled with `word`. */
typedef struct {
    const uint8_t *flags;
    size_t rows;
    void *values;
    uint32_t width, word;
} hr_flagged_fill;

hr_status hr_fill_flagged(const hr_exec *exec, const hr_flagged_fill *fill, hr_error *error);

HR_INLINE void hr_hide_point(hr_point *point, const uint8_t *flags, size_t rows)
{
    if (point->row < rows && flags[point->row])
        *point = hr_padding_point();
}

HR_CUDA_ENTRY hr_status hr_tree_hide_cuda(hr_stream *stream, const hr_tree *tree,
                                          const uint8_t *flags, size_t rows, hr_error *error);
HR_CUDA_ENTRY hr_status hr_fill_flagged_cuda(hr_stream *stream, const hr_flagged_fill *fill,
                                             hr_error *error);
