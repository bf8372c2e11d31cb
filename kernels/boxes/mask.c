#include "kernels/boxes/mask.h"

#include <string.h>

hr_status hr_fill_box_mask(const hr_exec *exec, const hr_box_mask *mask, void *values,
                           hr_error *error)
{
    if (exec->stream)
        return hr_fill_box_mask_cuda(exec->stream, mask, values, error);
    size_t row_bytes = mask->width * hr_type_size(mask->type);
    for (uint32_t y = 0; y < mask->height; y++) {
        char *row = (char *)values + y * row_bytes;
        if (y > 0 && y != mask->top && y != mask->bottom)
            memcpy(row, row - row_bytes, row_bytes);
        else
            for (uint32_t x = 0; x < mask->width; x++)
                hr_set_mask_value(mask, values, y, x);
    }
    return HR_OK;
}
