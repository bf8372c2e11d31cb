#include <math.h>
#include <stdlib.h>

#include "image/recipe.h"
#include "job/step.h"

/* A choice that starts with `auto` is one more than the value that it stands for. */
typedef struct {
    int preset;
    char *config;
    int resize, max_size, antialias, filter, crop_rounding, channels;
    hr_numbers_option size, crop, pad, fill, mean, std;
    double scale;
    int layout, dtype;

    hr_image_recipe asked;  /* what models after this step take over */
    hr_image_recipe stored; /* the same, with a canvas if images need one to share a shape */
} options;

enum { LONGEST_SIDE = 16384, ON = 1, OFF = 2, ROUNDS_DOWN = 1, BGR = 2, NHWC = 1 };
static const hr_type types[] = {HR_F32, HR_F16, HR_U8};

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define CHOICE(option, words, ...)                                                                 \
    .name = #option, .help = (words), .kind = HR_OPTION_CHOICE,                                    \
    .offset = offsetof(options, option), .initial = "auto", .choices = WORDS("auto", __VA_ARGS__)
#define NUMBERS(option, words, from, to, items)                                                    \
    .name = #option, .help = (words), .kind = HR_OPTION_NUMBERS,                                   \
    .offset = offsetof(options, option), .least = (from), .most = (to), .fewest_items = 1,         \
    .most_items = (items)

/* Lists follow hr_preset, hr_resize and hr_filter. */
static const hr_option option_table[] = {
    {CHOICE(preset, "a model family's conventions; rtdetr's unless there is a `config`", "rtdetr",
            "detr", "yolo", "imagenet"),
     .synonyms = WORDS("rt-detr", "rtdetr", "rt_detr", "rtdetr")},
    {.name = "config",
     .help = "a Hugging Face preprocessor_config.json, or its folder, in place of a preset",
     .kind = HR_OPTION_PATH,
     .offset = offsetof(options, config)},
    {CHOICE(resize, "how `size` is reached", "none", "stretch", "shortest_edge", "longest_edge",
            "letterbox"),
     .synonyms = WORDS("shortest", "shortest_edge", "longest", "longest_edge", "false", "none")},
    {NUMBERS(size, "pixels: one number, or [height, width]", 1, LONGEST_SIDE, 2)},
    {.name = "max_size",
     .help = "with shortest_edge, the most pixels along the other edge",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(options, max_size),
     .initial = "auto",
     .word_for_zero = "auto",
     .least = 1,
     .most = LONGEST_SIDE},
    {CHOICE(antialias, "true gives Pillow's pixels; false is bilinear, and gives OpenCV's", "true",
            "false"),
     .synonyms = WORDS("yes", "true", "on", "true", "no", "false", "off", "false")},
    {CHOICE(filter, "Pillow's filter", "nearest", "lanczos", "bilinear", "bicubic", "box",
            "hamming")},
    {NUMBERS(crop, "pixels kept from the centre after resizing; 0 for all", 0, LONGEST_SIDE, 2)},
    {CHOICE(crop_rounding, "of an odd margin: `down` as transformers, `even` as torchvision",
            "down", "even")},
    {NUMBERS(pad, "pixels to pad to, at the bottom and right", 1, LONGEST_SIDE, 2)},
    {NUMBERS(fill, "the padding's level before scaling, for all channels or each", 0, 255, 3)},
    {.name = "scale",
     .help = "multiplies each level; 1/255 in every preset",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, scale),
     .least = 1e-9,
     .most = 1e6,
     .nan_unless_given = true},
    {NUMBERS(mean, "subtracted after scaling, for all channels or each", -1e6, 1e6, 3)},
    {NUMBERS(std, "divides after that, for all channels or each", 1e-9, 1e6, 3)},
    {CHOICE(channels, "their order in the tensor, and in `fill`, `mean` and `std`", "rgb", "bgr")},
    {.name = "layout",
     .help = "whether channels come first or last",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, layout),
     .initial = "nchw",
     .choices = WORDS("nchw", "nhwc"),
     .synonyms = WORDS("NCHW", "nchw", "NHWC", "nhwc", "chw", "nchw", "hwc", "nhwc")},
    {.name = "dtype",
     .help = "uint8 keeps the levels, without scale, mean or std",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, dtype),
     .initial = "float32",
     .choices = WORDS("float32", "float16", "uint8"),
     .synonyms = WORDS("fp32", "float32", "fp16", "float16", "half", "float16")},
    {0},
};

enum { TENSOR, MASK };
static const hr_field_spec writes[] = {
    [TENSOR] = {.name = "tensor",
                .type = HR_F32,
                .unit = "1",
                .meaning = "the picture as a model's input",
                .pixels = HR_CHANNELS_FIRST,
                .follows_picture = true},
    [MASK] = {.name = "mask",
              .type = HR_U8,
              .unit = "1",
              .meaning = "1 on the picture and 0 on padding; only where there can be padding",
              .pixels = HR_ONE_CHANNEL,
              .follows_picture = true},
    {0},
};

static double item(const hr_numbers_option *numbers, int index)
{
    return numbers->at[numbers->count == 1 ? 0 : index];
}

static hr_extent extent_of(const hr_numbers_option *numbers)
{
    return (hr_extent){(uint32_t)item(numbers, 0), (uint32_t)item(numbers, 1)};
}

static bool are_whole(const hr_numbers_option *numbers)
{
    for (int i = 0; i < numbers->count; i++)
        if (numbers->at[i] != floor(numbers->at[i]))
            return false;
    return true;
}

static hr_status check_options(const options *given, hr_error *error)
{
    const char *fault = NULL;
    if (given->preset && given->config)
        fault = "give `preset` or `config`, not both";
    else if (!are_whole(&given->size) || !are_whole(&given->crop) || !are_whole(&given->pad) ||
             !are_whole(&given->fill))
        fault = "`size`, `crop`, `pad` and `fill` take whole numbers";
    else if (given->fill.count == 2 || given->mean.count == 2 || given->std.count == 2)
        fault = "`fill`, `mean` and `std` take one number or three";
    else if (given->crop.count == 2 && (given->crop.at[0] == 0) != (given->crop.at[1] == 0))
        fault = "`crop` needs both a height and a width";
    else if (given->antialias == OFF && given->filter && given->filter - 1 != HR_FILTER_BILINEAR &&
             given->filter - 1 != HR_FILTER_NEAREST)
        fault = "`antialias: false` goes only with the bilinear and nearest filters";
    else if (types[given->dtype] == HR_U8 &&
             (!isnan(given->scale) || given->mean.count || given->std.count))
        fault = "`dtype: uint8` keeps the levels, so it takes no `scale`, `mean` or `std`";
    return fault ? HR_FAIL(error, HR_BAD_USAGE, "%s", fault) : HR_OK;
}

/* Another way of resizing keeps nothing of the preset's sizes but the main one. */
static void change_resize(hr_image_recipe *recipe, hr_resize resize)
{
    hr_extent size = recipe->size;
    if (recipe->resize == HR_RESIZE_SHORTEST_EDGE)
        size = recipe->crop.height ? recipe->crop
                                   : (hr_extent){recipe->shortest_edge, recipe->shortest_edge};
    *recipe = (hr_image_recipe){resize, .crop_rounds_down = true, .format = recipe->format};
    if (resize == HR_RESIZE_SHORTEST_EDGE)
        recipe->shortest_edge = HR_MIN(size.height, size.width);
    else if (resize != HR_RESIZE_NONE)
        recipe->size = size;
}

static hr_status apply_sizes(const options *given, hr_image_recipe *recipe, hr_error *error)
{
    if (given->resize && given->resize - 1 != (int)recipe->resize)
        change_resize(recipe, (hr_resize)(given->resize - 1));
    bool by_edge = recipe->resize == HR_RESIZE_SHORTEST_EDGE;
    hr_extent size = extent_of(&given->size);
    if (size.height && recipe->resize == HR_RESIZE_NONE)
        return HR_FAIL(error, HR_BAD_USAGE, "`size` does not go with `resize: none`");
    if (by_edge && size.height != size.width)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "the shortest edge is one number; for a height and a width, add "
                       "`resize: stretch`");
    if (given->max_size && !by_edge)
        return HR_FAIL(error, HR_BAD_USAGE, "`max_size` goes only with `resize: shortest_edge`");
    if (size.height && by_edge)
        recipe->shortest_edge = size.height;
    else if (size.height)
        recipe->size = size;
    if (recipe->resize != HR_RESIZE_NONE && !recipe->size.height && !recipe->shortest_edge)
        return HR_FAIL(error, HR_BAD_USAGE, "resizing needs a `size`");
    if (given->max_size)
        recipe->longest_edge = (uint32_t)given->max_size;
    return HR_OK;
}

static hr_status apply_frame(const options *given, hr_image_recipe *recipe, hr_error *error)
{
    if (given->crop.count)
        recipe->crop = extent_of(&given->crop);
    else if (given->size.count) /* so that a small size is not padded to the preset's crop */
        recipe->crop = (hr_extent){HR_MIN(recipe->crop.height, extent_of(&given->size).height),
                                   HR_MIN(recipe->crop.width, extent_of(&given->size).width)};
    if (given->crop_rounding)
        recipe->crop_rounds_down = given->crop_rounding == ROUNDS_DOWN;
    hr_extent unpadded = recipe->size;
    if (given->pad.count)
        recipe->canvas = extent_of(&given->pad);
    if (recipe->canvas.height && recipe->crop.height)
        return HR_FAIL(error, HR_BAD_USAGE, "a picture is either cropped or padded, not both");
    if (recipe->canvas.height && recipe->resize != HR_RESIZE_LONGEST_EDGE &&
        (unpadded.height > recipe->canvas.height || unpadded.width > recipe->canvas.width))
        return HR_FAIL(error, HR_BAD_USAGE, "a size of %u x %u cannot be padded to %u x %u",
                       unpadded.height, unpadded.width, recipe->canvas.height,
                       recipe->canvas.width);
    return HR_OK;
}

static void apply_format(const options *given, hr_tensor_format *format)
{
    if (given->filter)
        format->filter = (hr_filter)(given->filter - 1);
    if (given->antialias == OFF && format->filter != HR_FILTER_NEAREST)
        format->filter = HR_FILTER_PLAIN_BILINEAR;
    if (given->antialias == ON && format->filter == HR_FILTER_PLAIN_BILINEAR)
        format->filter = HR_FILTER_BILINEAR;
    if (!isnan(given->scale))
        format->scale = given->scale;
    if (given->channels && format->bgr != (given->channels == BGR))
        hr_reverse_channels(format);
    for (int c = 0; c < 3; c++) {
        format->mean[c] = given->mean.count ? (float)item(&given->mean, c) : format->mean[c];
        format->deviation[c] =
            given->std.count ? (float)item(&given->std, c) : format->deviation[c];
        if (given->fill.count)
            format->padding_level[c] = (uint8_t)item(&given->fill, c);
    }
    format->pads_with_zero &= !given->fill.count;
    format->channels_last = given->layout == NHWC;
    format->type = types[given->dtype];
}

/* The rows of a field share one shape, and it must not depend on which images there are. */
static hr_status give_one_shape(hr_image_recipe *recipe, hr_error *error)
{
    if (hr_recipe_output(recipe).height)
        return HR_OK;
    if (recipe->resize == HR_RESIZE_LONGEST_EDGE)
        recipe->canvas = recipe->size;
    else
        recipe->canvas = (hr_extent){recipe->longest_edge, recipe->longest_edge};
    if (recipe->canvas.height)
        return HR_OK;
    return HR_FAIL(error, HR_BAD_USAGE,
                   "images differ in size, but their tensors need one shape: add %s`pad` or `crop`",
                   recipe->resize == HR_RESIZE_NONE ? "" : "`max_size`, ");
}

static void set_shape(hr_field_spec *spec, uint32_t height, uint32_t width)
{
    uint32_t *shape = spec->shape;
    if (spec->pixels == HR_CHANNELS_FIRST)
        *shape++ = 3;
    shape[0] = height;
    shape[1] = width;
    if (spec->pixels == HR_CHANNELS_LAST)
        shape[2] = 3;
}

static void declare_fields(const hr_image_recipe *recipe, hr_preparation *preparation)
{
    hr_extent output = hr_recipe_output(recipe);
    hr_field_spec specs[] = {writes[TENSOR], writes[MASK]};
    specs[TENSOR].type = recipe->format.type;
    specs[TENSOR].pixels = recipe->format.channels_last ? HR_CHANNELS_LAST : HR_CHANNELS_FIRST;
    for (int i = TENSOR; i <= (hr_recipe_pads(recipe) ? MASK : TENSOR); i++) {
        specs[i].follows_picture = !output.height;
        if (output.height)
            set_shape(&specs[i], output.height, output.width);
        hr_will_write(preparation, specs[i]);
    }
}

static hr_status prepare(void *context, hr_preparation *preparation, hr_error *error)
{
    options *given = context;
    HR_TRY(check_options(given, error));
    given->asked =
        hr_preset_recipe(given->preset ? (hr_preset)(given->preset - 1) : HR_PRESET_RTDETR);
    if (given->config)
        HR_TRY(hr_read_image_recipe(given->config, &given->asked, error));
    HR_TRY(apply_sizes(given, &given->asked, error));
    HR_TRY(apply_frame(given, &given->asked, error));
    apply_format(given, &given->asked.format);
    given->stored = given->asked;
    if (hr_equal(preparation->table, "images"))
        HR_TRY(give_one_shape(&given->stored, error));
    declare_fields(&given->stored, preparation);
    preparation->fingerprint = hr_recipe_fingerprint(&given->asked);
    return HR_OK;
}

/* Frames that cannot be placed get the least shape, and `run` says why. */
static void fit(const void *given, uint32_t height, uint32_t width, hr_field_spec *spec)
{
    hr_placement placed;
    hr_error ignored;
    if (hr_place_picture(&((const options *)given)->stored, height, width, &placed, &ignored) !=
        HR_OK)
        placed.height = placed.width = 1;
    set_shape(spec, placed.height, placed.width);
}

static void *first_wanted(const hr_step_call *call, const char *name)
{
    char *rows = hr_call_field(call, name);
    return rows ? rows +
                      call->first_wanted_row * hr_field_row_bytes(hr_table_find(call->table, name))
                : NULL;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    const hr_image_recipe *recipe = &((const options *)call->options)->stored;
    hr_picture_view pictures = {call->pictures.pixels, call->pictures.each + call->first_wanted_row,
                                call->wanted_rows, false};
    hr_placement *placements = HR_NEW(hr_placement, pictures.count);
    hr_status status = HR_OK;
    for (size_t i = 0; i < pictures.count && status == HR_OK; i++)
        status = hr_place_picture(recipe, pictures.each[i].height, pictures.each[i].width,
                                  &placements[i], error);
    if (status == HR_OK)
        status = hr_preprocess(
            &call->exec, &recipe->format, pictures, placements,
            first_wanted(call, writes[TENSOR].name),
            hr_recipe_pads(recipe) ? first_wanted(call, writes[MASK].name) : NULL, error);
    free(placements);
    return status;
}

const hr_step hr_step_preprocess = {
    .name = "preprocess",
    .summary = "resizes, crops, normalises and pads pictures into a model's input",
    .help =
        "Starts from a preset or a Hugging Face configuration, and any other option changes "
        "that. Antialiased resizing gives Pillow's pixels exactly, and resizing without it "
        "OpenCV's. On images, sizes that keep the aspect ratio are padded to the largest that "
        "they can be, so no image's tensor depends on another. A `detect` or `infer` after this "
        "step takes over its settings.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = WORDS("images", "frames"),
    .sees_pictures = true,
    .options = option_table,
    .options_size = sizeof(options),
    .reads = (const char *const[]){NULL},
    .writes = writes,
    .prepare = prepare,
    .fit = fit,
    .run = run,
};

const hr_image_recipe *hr_recipe_before(const hr_preparation *preparation)
{
    const options *earlier = hr_options_before(preparation, &hr_step_preprocess);
    return earlier ? &earlier->asked : NULL;
}
