#include "kernels/rectify/arithmetic.h"

#include <stdlib.h>

enum { BAND_ROWS = 16 };

typedef struct {
    const hr_warping *warping;
    hr_warp_tap *taps;
    bool finds_taps;
} pass;

/* A band's taps stay in the cache from one picture to the next. */
static void warp_band(void *context, size_t band)
{
    const pass *self = context;
    const hr_warping *warping = self->warping;
    const hr_picture size = *warping->from;
    uint32_t top = (uint32_t)band * BAND_ROWS, bottom = HR_MIN(top + BAND_ROWS, size.height);
    hr_warp_tap *taps = self->taps;
    for (uint32_t y = top; self->finds_taps && y < bottom; y++)
        for (uint32_t x = 0; x < size.width; x++)
            taps[(size_t)y * size.width + x] = hr_find_warp_tap(warping->warp, x, y, size);
    for (size_t i = 0; i < warping->count; i++) {
        const uint8_t *from = warping->taken + warping->from[i].offset;
        uint8_t *to = warping->rectified + warping->to[i].offset;
        for (size_t at = (size_t)top * size.width; at < (size_t)bottom * size.width; at++)
            hr_sample_tap(from, size, taps[at], to + 3 * at);
    }
}

static hr_status warp_on_cpu(hr_pool *pool, const hr_warping *warping, hr_warp_tap **taps,
                             hr_error *error)
{
    hr_picture size = *warping->from;
    bool finds_taps = !*taps;
    if (finds_taps &&
        !(*taps = hr_alloc_data((size_t)size.height * size.width, sizeof **taps, error)))
        return HR_NO_MEMORY;
    hr_parallel_for(pool, HR_DIVIDE_UP(size.height, BAND_ROWS), warp_band,
                    &(pass){warping, *taps, finds_taps});
    return HR_OK;
}

hr_status hr_rectify(const hr_exec *exec, hr_rectifier *rectifier, const hr_picture_view *taken,
                     hr_pictures *rectified, hr_error *error)
{
    const hr_picture *first = taken->each - taken->has_previous;
    size_t count = taken->count + taken->has_previous, before = rectified->list.count;
    if (count == 0)
        return HR_OK;
    HR_TRY(hr_pictures_reserve(rectified, before + count, first->height, first->width, error));
    for (size_t i = 0; i < count; i++)
        HR_TRY(hr_pictures_add(rectified, first->height, first->width, error));
    hr_status status = HR_OK;
    for (int eye = HR_LEFT; eye <= (int)rectified->holds_pairs && status == HR_OK; eye++) {
        size_t skipped = eye == HR_RIGHT ? hr_right_picture(*first).offset - first->offset : 0;
        hr_warping warping = {&rectifier->rig.warps[eye],     taken->pixels + skipped,
                              rectified->pixels + skipped,    first,
                              rectified->list.items + before, count};
        status = exec->stream ? hr_warp_cuda(exec->stream, &warping, error)
                              : warp_on_cpu(exec->pool, &warping, &rectifier->taps[eye], error);
    }
    return status;
}

void hr_rectifier_free(hr_rectifier *rectifier)
{
    for (int eye = HR_LEFT; eye < HR_EYES; eye++) {
        free(rectifier->taps[eye]);
        rectifier->taps[eye] = NULL;
    }
}
