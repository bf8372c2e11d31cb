#include "kernels/preprocess/preprocess.h"

#include <stdlib.h>

#include "kernels/preprocess/plan.h"

static hr_status run_fused(const hr_exec *exec, const hr_tensor_format *format,
                           hr_picture_view pictures, const hr_placement *placements, void *tensor,
                           uint8_t *mask, hr_error *error)
{
    hr_preprocess_plan plan;
    hr_plan_preprocessing(format, pictures, placements, &plan);
    hr_status status =
        exec->stream
            ? hr_preprocess_on_device(exec->stream, &plan, pictures.pixels, tensor, mask, error)
            : hr_preprocess_on_cpu(exec, &plan, pictures.pixels, tensor, mask, error);
    hr_preprocess_plan_free(&plan);
    return status;
}

/* Pillow shortens a very tall strip before it changes its width, which rounds differently. */
static bool is_strip(const hr_tensor_format *format, hr_picture picture, const hr_placement *to)
{
    return format->filter != HR_FILTER_PLAIN_BILINEAR &&
           picture.height > (uint64_t)picture.width * 100 && to->resized_height < picture.height;
}

static hr_status run_strip(const hr_exec *exec, const hr_tensor_format *format,
                           hr_picture_view strip, const hr_placement *placement, void *tensor,
                           uint8_t *mask, hr_error *error)
{
    hr_picture shorter = {0, placement->resized_height, strip.each->width};
    hr_placement whole = {shorter.height, shorter.width, 0, 0, shorter.height, shorter.width};
    hr_tensor_format levels = *format;
    levels.type = HR_U8;
    levels.channels_last = true;
    levels.bgr = false;

    hr_pictures between = {.stream = exec->stream};
    hr_status status = hr_pictures_add(&between, shorter.height, shorter.width, error);
    if (status == HR_OK)
        status = run_fused(exec, &levels, strip, &whole, between.pixels, NULL, error);
    if (status == HR_OK)
        status = run_fused(exec, format, (hr_picture_view){between.pixels, &shorter, 1, false},
                           placement, tensor, mask, error);
    hr_pictures_free(&between);
    return status;
}

hr_status hr_preprocess(const hr_exec *exec, const hr_tensor_format *format,
                        hr_picture_view pictures, const hr_placement *placements, void *tensor,
                        uint8_t *mask, hr_error *error)
{
    size_t pixel_bytes = 3 * hr_type_size(format->type);
    size_t pixels_done = 0;
    for (size_t first = 0; first < pictures.count && (tensor || mask);) {
        hr_picture_view part = {pictures.pixels, &pictures.each[first], 1, false};
        const hr_placement *to = &placements[first];
        bool strip = is_strip(format, part.each[0], to);
        while (!strip && first + part.count < pictures.count &&
               !is_strip(format, part.each[part.count], &to[part.count]))
            part.count++;
        HR_TRY((strip ? run_strip : run_fused)(
            exec, format, part, to, tensor ? (char *)tensor + pixels_done * pixel_bytes : NULL,
            mask ? mask + pixels_done : NULL, error));
        for (size_t i = 0; i < part.count; i++)
            pixels_done += hr_placement_pixels(to[i]);
        first += part.count;
    }
    return HR_OK;
}
