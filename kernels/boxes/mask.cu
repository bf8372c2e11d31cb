#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/boxes/mask.h"
}

static __global__ void fill_mask(hr_box_mask mask, void *values)
{
    size_t at = hr_grid_index();
    if (at < (size_t)mask.height * mask.width)
        hr_set_mask_value(&mask, values, (uint32_t)(at / mask.width), (uint32_t)(at % mask.width));
}

hr_status hr_fill_box_mask_cuda(hr_stream *stream, const hr_box_mask *mask, void *values,
                                hr_error *error)
{
    return hr_launch(stream, "fill a mask", hr_grid_over((size_t)mask->height * mask->width), error,
                     fill_mask, *mask, values);
}
