#include "kernels/ground/cloth.h"

#include <stdlib.h>

#include "base/memory.h"

typedef struct {
    const hr_sheet *sheet;
    const hr_cloth *cloth;
    float *scratch; /* three arrays for each share */
    size_t shares;
} cloth_loop;

/* Absent particles stay where they are, so the ring's columns need no care. */
static void iterate(const hr_cloth *cloth, const float *restrict limits, const float *restrict now,
                    float *restrict earlier)
{
    int width = cloth->side + 2, end = width * (width - 1);
    hr_cloth_forces forces = cloth->forces;
    for (int i = width; i < end; i++)
        earlier[i] = hr_cloth_step(now + i, earlier[i], limits[i], width, forces);
}

static void settle_piece(const hr_sheet *sheet, const hr_cloth *cloth, size_t piece, float *limits)
{
    int values = (int)hr_cloth_values(cloth);
    float *heights[2] = {limits + values, limits + 2 * (size_t)values};
    hr_cells cover = hr_cloth_cover(cloth, piece);
    bool has_surface = false;
    for (int i = 0; i < values; i++) {
        limits[i] = heights[0][i] = heights[1][i] = hr_cloth_limit(sheet, cloth, cover, i);
        has_surface |= hr_is_level(limits[i]);
    }
    if (!has_surface)
        return;
    for (int i = 0; i < cloth->iterations; i++)
        iterate(cloth, limits, heights[i % 2], heights[1 - i % 2]);
    for (int cell = 0; cell < HR_CLOTH_PIECE * HR_CLOTH_PIECE; cell++)
        hr_cloth_mark(sheet, cloth, cover, heights[cloth->iterations % 2], cell);
}

static void settle_share(void *context, size_t share)
{
    const cloth_loop *loop = context;
    float *scratch = loop->scratch + 3 * share * hr_cloth_values(loop->cloth);
    for (size_t piece = share; piece < hr_cells_count(loop->cloth->pieces); piece += loop->shares)
        settle_piece(loop->sheet, loop->cloth, piece, scratch);
}

hr_status hr_cloth_settle(const hr_exec *exec, const hr_sheet *sheet, const hr_cloth *cloth,
                          hr_error *error)
{
    if (exec->stream)
        return hr_cloth_settle_cuda(exec->stream, sheet, cloth, error);
    cloth_loop loop = {sheet, cloth, NULL, 4 * (size_t)hr_pool_width(exec->pool)};
    loop.scratch = hr_alloc_data(3 * loop.shares * hr_cloth_values(cloth), sizeof(float), error);
    if (!loop.scratch)
        return HR_NO_MEMORY;
    hr_parallel_for(exec->pool, loop.shares, settle_share, &loop);
    free(loop.scratch);
    return HR_OK;
}
