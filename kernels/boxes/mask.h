/* A model's mask of where the picture lies in its input, in whatever type the model asks for. */
#pragma once

#include "base/table.h"
#include "kernels/device/device.h"
#include "kernels/inline.h"

typedef struct {
    uint32_t height, width;
    uint32_t top, left, bottom, right; /* 1 from the first two to before the last two, else 0 */
    hr_type type;
} hr_box_mask;

/* `values` is where `exec` runs. */
hr_status hr_fill_box_mask(const hr_exec *exec, const hr_box_mask *mask, void *values,
                           hr_error *error);

HR_CUDA_ENTRY hr_status hr_fill_box_mask_cuda(hr_stream *stream, const hr_box_mask *mask,
                                              void *values, hr_error *error);

HR_INLINE void hr_set_mask_value(const hr_box_mask *mask, void *values, uint32_t y, uint32_t x)
{
    size_t at = (size_t)y * mask->width + x;
    bool inside = y >= mask->top && y < mask->bottom && x >= mask->left && x < mask->right;
    switch (mask->type) {
    case HR_I64:
        ((int64_t *)values)[at] = inside;
        break;
    case HR_I32:
        ((int32_t *)values)[at] = inside;
        break;
    case HR_F32:
        ((float *)values)[at] = inside;
        break;
    case HR_F16:
        ((uint16_t *)values)[at] = inside ? 0x3c00 : 0;
        break;
    default:
        ((uint8_t *)values)[at] = inside;
    }
}

static inline bool hr_mask_may_be(hr_type type)
{
    return type == HR_I64 || type == HR_I32 || type == HR_F32 || type == HR_F16 || type == HR_U8;
}
