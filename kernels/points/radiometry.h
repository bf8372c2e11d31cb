/* Intensity and returns over each query's k nearest. Duplicates are ranked by these very values,
 * so the order of the rows does not matter. */
#pragma once

#include "kernels/points/duplicates.h"
#include "kernels/points/store.h"

/* Arrays are where `exec` runs. Each output has a value for each query's row, or is NULL. */
typedef struct {
    int k;
    double radius; /* metres */
    const uint16_t *intensities;
    const uint8_t *returns; /* of each point's pulse */
    float *mean, *deviation;
    float *multiple_returns; /* the share whose pulse had more than one */
} hr_radiometry_args;

hr_status hr_radiometry(const hr_exec *exec, const hr_tree *tree, const hr_radiometry_args *args,
                        hr_error *error);

HR_CUDA_ENTRY hr_status hr_radiometry_cuda(hr_stream *stream, const hr_tree *tree,
                                           const hr_radiometry_args *args, hr_ranks ranks,
                                           hr_error *error);

HR_INLINE void hr_store_radiometry(const hr_radiometry_args *args, hr_ranks ranks,
                                   const hr_found *found)
{
    hr_put_in_full_order(found, ranks);
    int64_t sum = 0, squares = 0, multiple = 0;
    for (int i = 0; i < found->count; i++) {
        uint32_t row = hr_found_point(found, i).row;
        int64_t intensity = args->intensities[row];
        sum += intensity;
        squares += intensity * intensity;
        multiple += args->returns[row] > 1;
    }
    const uint32_t row = found->tree->points[found->query].row;
    const double count = found->count;
    if (args->mean)
        hr_store_float(&args->mean[row], (double)sum / count, true);
    if (args->deviation)
        hr_store_float(&args->deviation[row],
                       sqrt((double)(found->count * squares - sum * sum)) / count, true);
    if (args->multiple_returns)
        hr_store_float(&args->multiple_returns[row], (double)multiple / count, true);
}
