#include "kernels/slam/pyramid.h"

#include <stdlib.h>

#include "kernels/flow/frames.h"
#include "kernels/slam/pixels.h"

enum { MOST_PIXELS = 1400000, ROWS_PER_TASK = 128, PLANE_SLACK = 64 };

static size_t room_for(hr_plane plane)
{
    return ((size_t)plane.width * plane.height / PLANE_SLACK + 2) * PLANE_SLACK;
}

hr_status hr_pyramid_create(const hr_exec *exec, uint32_t height, uint32_t width,
                            hr_pyramid *pyramid, hr_error *error)
{
    *pyramid = (hr_pyramid){.shrink = 1};
    if (HR_MIN(height, width) < HR_SMALLEST_PYRAMID || HR_MAX(height, width) > HR_LARGEST_PYRAMID)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "frames to track may have %d to %d pixels a side, not %u x %u",
                       HR_SMALLEST_PYRAMID, HR_LARGEST_PYRAMID, width, height);
    while ((height / pyramid->shrink) * (width / pyramid->shrink) > MOST_PIXELS)
        pyramid->shrink++;
    hr_plane whole = {NULL, (int32_t)(width / pyramid->shrink),
                      (int32_t)(height / pyramid->shrink)};
    hr_plane *planes[2 + HR_PYRAMID_LEVELS] = {&pyramid->grey, &pyramid->soft};
    pyramid->grey = pyramid->soft = whole;
    size_t bytes = 2 * room_for(whole);
    for (int level = 0; level < HR_PYRAMID_LEVELS; level++) {
        planes[2 + level] = &pyramid->levels[level];
        *planes[2 + level] = (hr_plane){NULL, whole.width >> level, whole.height >> level};
        bytes += room_for(*planes[2 + level]);
    }
    void *memory = NULL;
    if (exec->stream)
        HR_TRY(hr_device_alloc(exec->stream, bytes, &memory, error));
    else if (!(memory = hr_alloc_data(bytes, 1, error)))
        return HR_NO_MEMORY;
    for (size_t i = 0; i < HR_COUNT_OF(planes); i++)
        planes[i]->pixels = i == 0 ? memory : planes[i - 1]->pixels + room_for(*planes[i - 1]);
    return HR_OK;
}

void hr_pyramid_free(const hr_exec *exec, hr_pyramid *pyramid)
{
    if (exec->stream)
        hr_device_free(exec->stream, pyramid->grey.pixels);
    else
        free(pyramid->grey.pixels);
    *pyramid = (hr_pyramid){0};
}

HR_INLINE void smooth_row(const hr_plane_pass *pass, int32_t y, uint8_t *restrict row)
{
    ptrdiff_t step = pass->step, width = pass->to.width;
    for (ptrdiff_t x = step; x < width - step; x++)
        row[x] = hr_smooth_between(pass, x - step, x, x + step, y);
    for (int32_t x = 0; x < step; x++) {
        row[x] = hr_smooth_pixel(pass, x, y);
        row[width - 1 - x] = hr_smooth_pixel(pass, (int32_t)width - 1 - x, y);
    }
}

HR_INLINE void change_rows(const hr_plane_pass *given, size_t task)
{
    const hr_plane_pass pass = *given;
    int32_t first = (int32_t)task * ROWS_PER_TASK, width = pass.to.width;
    for (int32_t y = first; y < HR_MIN(first + ROWS_PER_TASK, pass.to.height); y++) {
        uint8_t *restrict row = pass.to.pixels + (size_t)y * width;
        if (pass.change == HR_TO_SMOOTH)
            smooth_row(&pass, y, row);
        else if (pass.change == HR_TO_HALF)
            for (int32_t x = 0; x < width; x++)
                row[x] = hr_half_pixel(&pass, x, y);
        else if (pass.step == 1)
            for (int32_t x = 0; x < width; x++)
                row[x] = hr_grey_pixel(&pass, 1, x, y);
        else
            for (int32_t x = 0; x < width; x++)
                row[x] = hr_grey_pixel(&pass, pass.step, x, y);
    }
}

static void change_rows_plain(void *context, size_t task)
{
    change_rows(context, task);
}

HR_FOR_AVX2 static void change_rows_avx2(void *context, size_t task)
{
    change_rows(context, task);
}

static hr_status run_pass(const hr_exec *exec, hr_plane_pass pass, hr_error *error)
{
    if (exec->stream)
        return hr_plane_pass_cuda(exec->stream, &pass, error);
    hr_parallel_for(exec->pool, HR_DIVIDE_UP((size_t)pass.to.height, ROWS_PER_TASK),
                    exec->isa == HR_ISA_PLAIN ? change_rows_plain : change_rows_avx2, &pass);
    return HR_OK;
}

static hr_status derive(const hr_exec *exec, hr_plane_change change, hr_plane from, int32_t step,
                        hr_plane to, hr_error *error)
{
    return run_pass(exec, (hr_plane_pass){change, from.pixels, from.width, step, to}, error);
}

hr_status hr_pyramid_fill(const hr_exec *exec, const uint8_t *pixels, hr_picture picture,
                          bool level_0_only, const hr_pyramid *pyramid, hr_error *error)
{
    hr_plane_pass to_grey = {HR_TO_GREY, pixels + picture.offset, (int32_t)picture.width,
                             (int32_t)pyramid->shrink, pyramid->grey};
    const hr_plane *levels = pyramid->levels;
    HR_TRY(run_pass(exec, to_grey, error));
    HR_TRY(derive(exec, HR_TO_SMOOTH, pyramid->grey, 1, levels[0], error));
    if (level_0_only)
        return HR_OK;
    for (int level = 1; level < HR_PYRAMID_LEVELS; level++)
        HR_TRY(derive(exec, HR_TO_HALF, levels[level - 1], 0, levels[level], error));
    return derive(exec, HR_TO_SMOOTH, levels[0], 2, pyramid->soft, error);
}
