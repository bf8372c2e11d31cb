/* Sizes are rounded as the library that each convention comes from rounds them, in the same
 * floating-point steps: one pixel more or less changes every value. */
#include "image/recipe.h"

#include <math.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "formats/hash.h"

/* Of one output. */
enum { MOST_PIXELS = 1 << 28 };

hr_image_recipe hr_preset_recipe(hr_preset preset)
{
    static const hr_tensor_format plain = {.filter = HR_FILTER_BILINEAR,
                                           .type = HR_F32,
                                           .scale = 1 / 255.0,
                                           .deviation = {1, 1, 1},
                                           .pads_with_zero = true};
    hr_image_recipe recipe = {.resize = HR_RESIZE_STRETCH, .size = {640, 640}, .format = plain};
    if (preset == HR_PRESET_YOLO) {
        recipe.resize = HR_RESIZE_LETTERBOX;
        recipe.format.filter = HR_FILTER_PLAIN_BILINEAR;
        recipe.format.pads_with_zero = false;
        for (int c = 0; c < 3; c++)
            recipe.format.padding_level[c] = 114;
    } else if (preset == HR_PRESET_DETR) {
        recipe = (hr_image_recipe){HR_RESIZE_SHORTEST_EDGE, .shortest_edge = 800,
                                   .longest_edge = 1333, .format = plain};
    } else if (preset == HR_PRESET_IMAGENET) {
        recipe = (hr_image_recipe){HR_RESIZE_SHORTEST_EDGE, .shortest_edge = 256,
                                   .crop = {224, 224}, .format = plain};
        recipe.format.filter = HR_FILTER_BICUBIC;
    }
    recipe.crop_rounds_down = true;
    for (int c = 0; c < 3 && (preset == HR_PRESET_DETR || preset == HR_PRESET_IMAGENET); c++) {
        recipe.format.mean[c] = (const float[]){0.485F, 0.456F, 0.406F}[c];
        recipe.format.deviation[c] = (const float[]){0.229F, 0.224F, 0.225F}[c];
    }
    return recipe;
}

void hr_reverse_channels(hr_tensor_format *format)
{
    const hr_tensor_format before = *format;
    format->bgr = !before.bgr;
    for (int c = 0; c < 3; c++) {
        format->mean[c] = before.mean[2 - c];
        format->deviation[c] = before.deviation[2 - c];
        format->padding_level[c] = before.padding_level[2 - c];
    }
}

typedef struct {
    double height, width;
} real_size;

static real_size by_shortest_edge(const hr_image_recipe *recipe, real_size source)
{
    double shorter = fmin(source.height, source.width), longer = fmax(source.height, source.width);
    double exact = recipe->shortest_edge;
    if (recipe->longest_edge && longer / shorter * exact > recipe->longest_edge)
        exact = recipe->longest_edge * shorter / longer;
    double new_shorter = nearbyint(exact), new_longer = trunc(exact * longer / shorter);
    bool is_tall = source.width < source.height;
    /* This can leave the longer edge a little too long, which a canvas has no room for. */
    if (new_shorter == shorter && !(recipe->multiple && is_tall))
        new_longer = longer;
    if (recipe->canvas.height && recipe->longest_edge)
        new_longer = fmin(new_longer, recipe->longest_edge);
    if (recipe->multiple) {
        new_shorter -= fmod(new_shorter, recipe->multiple);
        new_longer -= fmod(new_longer, recipe->multiple);
    }
    return is_tall ? (real_size){new_longer, new_shorter} : (real_size){new_shorter, new_longer};
}

static real_size resized_size(const hr_image_recipe *recipe, real_size source)
{
    if (recipe->resize == HR_RESIZE_NONE)
        return source;
    if (recipe->resize == HR_RESIZE_STRETCH)
        return (real_size){recipe->size.height, recipe->size.width};
    if (recipe->resize == HR_RESIZE_SHORTEST_EDGE)
        return by_shortest_edge(recipe, source);
    double scale = fmin(recipe->size.height / source.height, recipe->size.width / source.width);
    double (*to_whole)(double) = recipe->fit_rounds_down ? trunc : nearbyint;
    return (real_size){to_whole(source.height * scale), to_whole(source.width * scale)};
}

/* What a centre crop takes away before the picture; negative if it pads. */
static int32_t crop_margin(const hr_image_recipe *recipe, uint32_t side, uint32_t crop)
{
    double half = ((double)side - crop) / 2;
    return (int32_t)(recipe->crop_rounds_down ? floor(half)
                     : half < 0               ? ceil(half)
                                              : nearbyint(half));
}

static void frame_picture(const hr_image_recipe *recipe, hr_placement *placed)
{
    if (recipe->resize == HR_RESIZE_LETTERBOX) {
        placed->height = recipe->size.height;
        placed->width = recipe->size.width;
        placed->top = (int32_t)(placed->height - placed->resized_height) / 2;
        placed->left = (int32_t)(placed->width - placed->resized_width) / 2;
    }
    if (recipe->crop.height) {
        placed->top -= crop_margin(recipe, placed->height, recipe->crop.height);
        placed->left -= crop_margin(recipe, placed->width, recipe->crop.width);
        placed->height = recipe->crop.height;
        placed->width = recipe->crop.width;
    }
}

hr_status hr_place_picture(const hr_image_recipe *recipe, uint32_t height, uint32_t width,
                           hr_placement *placement, hr_error *error)
{
    real_size size = resized_size(recipe, (real_size){height, width});
    if (fmax(size.height, size.width) > HR_LONGEST_TENSOR_SIDE ||
        (!recipe->crop.height && size.height * size.width > MOST_PIXELS))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "a picture %u high and %u wide would be resized to %.0f x %.0f, which is "
                       "too large",
                       height, width, size.height, size.width);
    hr_extent resized = {(uint32_t)fmax(size.height, 1), (uint32_t)fmax(size.width, 1)};
    *placement = (hr_placement){resized.height, resized.width, 0, 0, resized.height, resized.width};
    frame_picture(recipe, placement);
    hr_extent canvas = recipe->canvas;
    if (!canvas.height || recipe->crop.height)
        return HR_OK;
    if (placement->height > canvas.height || placement->width > canvas.width)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "the picture comes to %u high and %u wide, too large to pad to %u x %u",
                       placement->height, placement->width, canvas.height, canvas.width);
    placement->height = canvas.height;
    placement->width = canvas.width;
    return HR_OK;
}

hr_extent hr_recipe_output(const hr_image_recipe *recipe)
{
    if (recipe->crop.height)
        return recipe->crop;
    if (recipe->canvas.height)
        return recipe->canvas;
    if (recipe->resize == HR_RESIZE_STRETCH || recipe->resize == HR_RESIZE_LETTERBOX)
        return recipe->size;
    return (hr_extent){0, 0};
}

/* No picture is resized to less. */
static hr_extent least_resized(const hr_image_recipe *recipe)
{
    if (recipe->resize == HR_RESIZE_STRETCH)
        return recipe->size;
    if (recipe->resize == HR_RESIZE_SHORTEST_EDGE && !recipe->longest_edge && !recipe->multiple)
        return (hr_extent){recipe->shortest_edge, recipe->shortest_edge};
    return (hr_extent){1, 1};
}

bool hr_recipe_pads(const hr_image_recipe *recipe)
{
    hr_extent output = hr_recipe_output(recipe), least = least_resized(recipe);
    return output.height > least.height || output.width > least.width;
}

uint64_t hr_recipe_fingerprint(const hr_image_recipe *recipe)
{
    const hr_tensor_format *format = &recipe->format;
    const uint32_t whole[] = {recipe->resize,          recipe->size.height,
                              recipe->size.width,      recipe->shortest_edge,
                              recipe->longest_edge,    recipe->multiple,
                              recipe->fit_rounds_down, recipe->crop.height,
                              recipe->crop.width,      recipe->canvas.height,
                              recipe->canvas.width,    recipe->crop_rounds_down,
                              format->filter,          format->type,
                              format->channels_last,   format->bgr,
                              format->pads_with_zero};
    hr_bytes bytes = {0};
    HR_PUT(&bytes, whole);
    HR_PUT(&bytes, format->scale);
    HR_PUT(&bytes, format->mean);
    HR_PUT(&bytes, format->deviation);
    HR_PUT(&bytes, format->padding_level);
    uint64_t fingerprint = hr_hash(bytes.items, bytes.count, 0);
    free(bytes.items);
    return fingerprint;
}
