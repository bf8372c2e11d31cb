#include "kernels/flow/difference.h"

#include <math.h>

#include "kernels/flow/frames.h"

typedef struct {
    const hr_picture_view *pictures;
    hr_difference_args args;
    double *differences;
} batch;

HR_INLINE void compare(const batch *b, size_t index)
{
    if (index == 0 && !b->pictures->has_previous) {
        b->differences[0] = NAN;
        return;
    }
    const hr_picture *later = b->pictures->each + index;
    const hr_difference_args args = b->args;
    uint64_t sum = 0;
    for (size_t y = args.top; y < args.top + args.height; y++) {
        const uint8_t *row = b->pictures->pixels + 3 * (y * later->width + args.left);
        const uint8_t *before = row + later[-1].offset, *after = row + later->offset;
        uint32_t row_sum = 0; /* holds the longest row that hr_check_frames allows */
        for (size_t x = 0; x < args.width; x++)
            row_sum += hr_pixel_difference(args, before + 3 * x, after + 3 * x);
        sum += row_sum;
    }
    b->differences[index] = hr_mean_difference(args, sum);
}

static void compare_plain(void *context, size_t index)
{
    compare(context, index);
}

HR_FOR_AVX2 static void compare_avx2(void *context, size_t index)
{
    compare(context, index);
}

hr_status hr_frame_difference(const hr_exec *exec, const hr_picture_view *pictures,
                              hr_difference_args args, double *differences, hr_error *error)
{
    if (pictures->count == 0)
        return HR_OK;
    HR_TRY(hr_check_frames(pictures, error));
    if (exec->stream)
        return hr_frame_difference_cuda(exec->stream, pictures, args, differences, error);
    hr_parallel_for(exec->pool, pictures->count,
                    exec->isa == HR_ISA_PLAIN ? compare_plain : compare_avx2,
                    &(batch){pictures, args, differences});
    return HR_OK;
}
