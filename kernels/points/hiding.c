#include "kernels/points/hiding.h"

#include <string.h>

enum { PLACES_PER_TASK = 1 << 16 };

typedef struct {
    const hr_tree *tree;
    const uint8_t *flags;
    size_t rows;
} hiding;

static void hide_places(void *context, size_t task)
{
    const hiding h = *(const hiding *)context;
    size_t end = HR_MIN((task + 1) * PLACES_PER_TASK, h.tree->count);
    for (size_t place = task * PLACES_PER_TASK; place < end; place++)
        hr_hide_point(&h.tree->points[place], h.flags, h.rows);
}

hr_status hr_tree_hide(const hr_exec *exec, const hr_tree *tree, const uint8_t *flags, size_t rows,
                       hr_error *error)
{
    if (exec->stream)
        return hr_tree_hide_cuda(exec->stream, tree, flags, rows, error);
    hiding h = {tree, flags, rows};
    hr_parallel_for(exec->pool, HR_DIVIDE_UP(tree->count, PLACES_PER_TASK), hide_places, &h);
    return HR_OK;
}

hr_status hr_fill_flagged(const hr_exec *exec, const hr_flagged_fill *fill, hr_error *error)
{
    if (exec->stream)
        return hr_fill_flagged_cuda(exec->stream, fill, error);
    for (size_t row = 0; row < fill->rows; row++)
        for (size_t i = 0; fill->flags[row] && i < fill->width; i++)
            memcpy((uint32_t *)fill->values + row * fill->width + i, &fill->word,
                   sizeof fill->word);
    return HR_OK;
}
