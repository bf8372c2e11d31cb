/* A Hugging Face preprocessor_config.json, read as transformers reads it. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/yaml_reader.h"
#include "image/processors.h"
#include "image/recipe.h"

enum { LONGEST_SIDE = 16384 };

/* The first fault is kept, and reading goes on with harmless values. */
typedef struct {
    const hr_node *given, *defaults;
    hr_processor_kind kind;
    hr_status status;
    hr_error *error;
} reader;

static void refuse(reader *in, const hr_node *node, const char *cause)
{
    if (in->status == HR_OK)
        in->status = HR_REFUSE(in->error, node->place, "%s%s%s", node->key ? node->key : "",
                               node->key ? " " : "", cause);
}

static const hr_node *value_in(const hr_node *map, const char *key)
{
    const hr_node *node = map ? hr_node_find(map, key) : NULL;
    return node && node->kind != HR_NODE_NULL ? node : NULL;
}

static const hr_node *setting(const reader *in, const char *key)
{
    const hr_node *node = value_in(in->given, key);
    return node ? node : value_in(in->defaults, key);
}

static bool flag(reader *in, const char *key, bool otherwise)
{
    const hr_node *node = setting(in, key);
    if (node && !hr_equal(node->text, "true") && !hr_equal(node->text, "false"))
        refuse(in, node, "must be true or false");
    return node ? hr_equal(node->text, "true") : otherwise;
}

static double number(reader *in, const hr_node *node, double least, double most)
{
    char *end = NULL;
    double value = strtod(node->text, &end);
    if (*node->text && !*end && value >= least && value <= most)
        return value;
    char *cause = hr_format("must be a number from %g to %g", least, most);
    refuse(in, node, cause);
    free(cause);
    return most;
}

/* 0 for NULL. */
static uint32_t side(reader *in, const hr_node *node)
{
    return node ? (uint32_t)number(in, node, 1, LONGEST_SIDE) : 0;
}

static hr_extent extent(reader *in, const hr_node *node)
{
    if (node->kind == HR_NODE_TEXT)
        return (hr_extent){side(in, node), side(in, node)};
    if (node->kind == HR_NODE_LIST && node->children.count == 2)
        return (hr_extent){side(in, node->children.items[0]), side(in, node->children.items[1])};
    hr_extent size = {side(in, value_in(node, "height")), side(in, value_in(node, "width"))};
    if (!size.height || !size.width)
        refuse(in, node, "needs a height and a width");
    return size;
}

static void read_named_size(reader *in, const hr_node *size, hr_image_recipe *recipe)
{
    uint32_t longest = side(in, value_in(size, "longest_edge"));
    hr_extent most = {side(in, value_in(size, "max_height")),
                      side(in, value_in(size, "max_width"))};
    if ((recipe->shortest_edge = side(in, value_in(size, "shortest_edge")))) {
        recipe->resize = HR_RESIZE_SHORTEST_EDGE;
        recipe->longest_edge = longest;
    } else if (longest || (most.height && most.width)) {
        recipe->resize = HR_RESIZE_LONGEST_EDGE;
        recipe->size = longest ? (hr_extent){longest, longest} : most;
        recipe->fit_rounds_down = !longest;
    } else {
        recipe->resize = HR_RESIZE_STRETCH;
        recipe->size = extent(in, size);
    }
}

static void read_size(reader *in, hr_image_recipe *recipe)
{
    const hr_node *size = setting(in, "size"), *longest = setting(in, "max_size");
    bool detects = in->kind == HR_PROCESSOR_DETECTOR || in->kind == HR_PROCESSOR_YOLOS;
    if (!size) {
        refuse(in, in->given, "there is no size to resize to");
    } else if (size->kind == HR_NODE_TEXT &&
               (detects || !flag(in, "default_to_square", !longest))) {
        recipe->resize = HR_RESIZE_SHORTEST_EDGE;
        recipe->shortest_edge = side(in, size);
        if (detects || !in->defaults)
            recipe->longest_edge = longest ? side(in, longest) : detects ? 1333 : 0;
    } else {
        read_named_size(in, size, recipe);
    }
    if (in->kind == HR_PROCESSOR_YOLOS && recipe->resize == HR_RESIZE_SHORTEST_EDGE)
        recipe->multiple = 16;
    if (in->kind != HR_PROCESSOR_CONVNEXT || recipe->resize != HR_RESIZE_SHORTEST_EDGE)
        return;
    hr_extent square = {recipe->shortest_edge, recipe->shortest_edge};
    if (square.height < 384) {
        recipe->shortest_edge =
            (uint32_t)(square.height / number(in, setting(in, "crop_pct"), 0.1, 10));
        recipe->crop = square;
    } else {
        *recipe = (hr_image_recipe){HR_RESIZE_STRETCH, .size = square, .format = recipe->format};
    }
}

static void read_geometry(reader *in, hr_image_recipe *recipe)
{
    if (flag(in, "do_resize", true))
        read_size(in, recipe);
    const hr_node *crop = setting(in, "crop_size"), *canvas = setting(in, "pad_size");
    if (flag(in, "do_center_crop", false)) {
        if (crop)
            recipe->crop = extent(in, crop);
        else
            refuse(in, setting(in, "do_center_crop"), "needs a crop_size");
    }
    bool pads = value_in(in->given, "do_pad") || !value_in(in->given, "pad_and_return_pixel_mask")
                    ? flag(in, "do_pad", true)
                    : flag(in, "pad_and_return_pixel_mask", true);
    if (canvas && pads && recipe->crop.height)
        refuse(in, canvas, "after a centre crop is not supported");
    else if (canvas && pads)
        recipe->canvas = extent(in, canvas);
    recipe->crop_rounds_down = !flag(in, "crop_rounds_to_even", false); /* export_model.py's key */
    recipe->format.pads_with_zero = !recipe->crop.height;
}

static void read_channels(reader *in, const char *key, double least, float values[3])
{
    const hr_node *node = setting(in, key);
    if (!node)
        refuse(in, in->given, "normalising needs image_mean and image_std");
    else if (node->kind == HR_NODE_LIST && node->children.count != 3)
        refuse(in, node, "needs one number for each of three channels");
    else
        for (size_t c = 0; c < 3; c++)
            values[c] = (float)number(
                in, node->kind == HR_NODE_LIST ? node->children.items[c] : node, least, 1e6);
}

static void read_values(reader *in, hr_tensor_format *format)
{
    const hr_node *filter = setting(in, "resample"), *scale = setting(in, "rescale_factor");
    if (filter)
        format->filter = (hr_filter)number(in, filter, HR_FILTER_NEAREST, HR_FILTER_HAMMING);
    if (!flag(in, "do_rescale", true))
        format->scale = 1;
    else if (scale)
        format->scale = number(in, scale, 1e-9, 1e6);
    if (flag(in, "do_normalize", setting(in, "image_mean") != NULL)) {
        read_channels(in, "image_mean", -1e6, format->mean);
        read_channels(in, "image_std", 1e-9, format->deviation);
    }
    if (flag(in, "do_flip_channel_order", flag(in, "do_flip_channels", false)))
        hr_reverse_channels(format);
}

/* Settings of other processors. To pass over one would give a plausible but wrong tensor. */
static void refuse_unsupported(reader *in)
{
    static const char *const keys[] = {
        "keep_aspect_ratio", "ensure_multiple_of", "size_divisor",       "size_divisibility",
        "rescale_offset",    "include_top",        "do_thumbnail",       "do_align_long_axis",
        "do_crop_margin",    "do_color_quantize",  "do_image_splitting", "image_grid_pinpoints",
        "min_pixels",        "max_num_patches",    "max_patches",        "crop_pct"};
    for (size_t i = 0; i < HR_COUNT_OF(keys); i++) {
        const hr_node *node = value_in(in->given, keys[i]);
        bool is_off = !node || hr_equal(node->text, "false") || hr_equal(node->text, "0") ||
                      hr_equal(node->text, "1");
        bool is_read = in->kind == HR_PROCESSOR_CONVNEXT && hr_equal(keys[i], "crop_pct");
        bool is_idle =
            hr_equal(keys[i], "size_divisor") && !flag(in, "do_pad", true) && in->defaults;
        if (!is_off && !is_read && !is_idle)
            refuse(in, node, "is not supported; give the sizes as options of `preprocess`");
    }
}

/* Older files name no class, and leave it to the model's type in the config.json beside them. */
static hr_status find_processor(const char *path, const hr_node *given,
                                const hr_processor **processor, hr_error *error)
{
    const hr_node *name = value_in(given, "image_processor_type");
    if (name || (name = value_in(given, "feature_extractor_type"))) {
        *processor = hr_find_processor(name->text);
        return HR_OK;
    }
    char *folder = hr_path_folder(path);
    char *beside = hr_format("%s/config.json", folder);
    hr_node *model = NULL;
    hr_status status = access(beside, F_OK) == 0 ? hr_yaml_read_file(beside, &model, error) : HR_OK;
    name = status == HR_OK ? value_in(model, "model_type") : NULL;
    *processor = name ? hr_find_processor(name->text) : NULL;
    hr_node_destroy(model);
    free(beside);
    free(folder);
    return status;
}

static hr_status interpret(const char *path, const hr_node *given, hr_image_recipe *recipe,
                           hr_error *error)
{
    if (given->kind != HR_NODE_MAP)
        return HR_FAIL(error, HR_BAD_USAGE, "%s is not a JSON object of settings", path);
    const hr_node *nested = value_in(given, "image_processor");
    given = nested && nested->kind == HR_NODE_MAP ? nested : given;
    const hr_processor *processor = NULL;
    hr_node *defaults = NULL;
    HR_TRY(find_processor(path, given, &processor, error));
    if (processor)
        HR_TRY(hr_yaml_parse(processor->defaults, strlen(processor->defaults),
                             (hr_location){path, 0}, &defaults, error));
    reader in = {given, defaults, processor ? processor->kind : HR_PROCESSOR_PLAIN, HR_OK, error};
    *recipe = (hr_image_recipe){.format = hr_preset_recipe(HR_PRESET_RTDETR).format};
    refuse_unsupported(&in);
    read_geometry(&in, recipe);
    read_values(&in, &recipe->format);
    hr_node_destroy(defaults);
    return in.status;
}

hr_status hr_read_image_recipe(const char *path, hr_image_recipe *recipe, hr_error *error)
{
    struct stat about;
    bool is_folder = stat(path, &about) == 0 && S_ISDIR(about.st_mode);
    char *file = hr_format("%s%s", path, is_folder ? "/preprocessor_config.json" : "");
    char *absolute = hr_path_absolute(NULL, file);
    hr_node *root = NULL;
    hr_status status = hr_yaml_read_file(absolute, &root, error);
    if (status == HR_OK)
        status = interpret(absolute, root, recipe, error);
    hr_node_destroy(root);
    free(absolute);
    free(file);
    return status;
}
