/* Choosing a model's recipe, and fitting it to the model's input. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "image/model/files.h"
#include "image/model/model.h"

static void fit_to_size(const hr_model *model, hr_extent size, hr_image_recipe *recipe)
{
    hr_extent output = hr_recipe_output(recipe), none = {0, 0};
    bool keeps_shape = recipe->resize == HR_RESIZE_LONGEST_EDGE ||
                       (recipe->resize == HR_RESIZE_SHORTEST_EDGE && model->mask >= 0);
    if (output.height == size.height && output.width == size.width)
        return;
    recipe->canvas = none;
    if (recipe->crop.height > 0) {
        double scale = HR_MAX((double)size.height / recipe->crop.height,
                              (double)size.width / recipe->crop.width);
        recipe->shortest_edge = (uint32_t)lround(recipe->shortest_edge * scale);
        recipe->longest_edge = (uint32_t)lround(recipe->longest_edge * scale);
        recipe->size.height = (uint32_t)lround(recipe->size.height * scale);
        recipe->size.width = (uint32_t)lround(recipe->size.width * scale);
        recipe->crop = size;
    } else if (keeps_shape && recipe->longest_edge > 0 &&
               recipe->longest_edge <= HR_MIN(size.height, size.width)) {
        recipe->canvas = size;
    } else {
        if (recipe->resize != HR_RESIZE_LETTERBOX)
            recipe->resize = keeps_shape ? HR_RESIZE_LONGEST_EDGE : HR_RESIZE_STRETCH;
        recipe->shortest_edge = recipe->longest_edge = 0;
        recipe->size = size;
        recipe->canvas = keeps_shape ? size : none;
    }
}

/* A side is 0 where the model takes any. */
static hr_extent input_size(const hr_model *model)
{
    const int64_t *lengths = model->graph.inputs.items[model->pixels].shape.lengths;
    lengths += model->channels_last ? 1 : 2;
    return (hr_extent){(uint32_t)HR_MAX(lengths[0], 0), (uint32_t)HR_MAX(lengths[1], 0)};
}

/* Ultralytics notes the size that a model was exported for, as "[640, 640]". */
static hr_extent exported_size(const hr_model *model)
{
    const char *text = hr_model_metadata(model, "imgsz");
    char *end = NULL;
    long height = strtol(text + strspn(text, "[( "), &end, 10);
    long width = *end == ',' ? strtol(end + 1, NULL, 10) : height;
    if (HR_MIN(height, width) < 1 || HR_MAX(height, width) > 16384)
        return (hr_extent){0, 0};
    return (hr_extent){(uint32_t)height, (uint32_t)width};
}

static hr_status read_own_recipe(hr_model *model, const hr_image_recipe *usual, hr_error *error)
{
    model->recipe = *usual;
    if (hr_model_is_ultralytics(model))
        return HR_OK;
    char *config = hr_file_beside_model(model->graph.path, "preprocessor_config.json");
    model->recipe_is_assumed = !config;
    hr_status status = config ? hr_read_image_recipe(config, &model->recipe, error) : HR_OK;
    free(config);
    return status;
}

static hr_status apply_size_option(hr_model *model, hr_error *error)
{
    const hr_numbers_option *size = &model->options->size;
    double height = size->at[0], width = size->at[size->count - 1];
    if (height != floor(height) || width != floor(width))
        return HR_FAIL(error, HR_BAD_USAGE, "`size` takes whole numbers of pixels");
    fit_to_size(model, (hr_extent){(uint32_t)height, (uint32_t)width}, &model->recipe);
    return HR_OK;
}

static hr_status check_size(const hr_model *model, hr_error *error)
{
    hr_extent taken = input_size(model), given = hr_recipe_output(&model->recipe);
    if ((!taken.height || taken.height == given.height) &&
        (!taken.width || taken.width == given.width))
        return HR_OK;
    char *found = given.height ? hr_format("%u high and %u wide", given.height, given.width)
                               : hr_copy("of any size");
    hr_error_set(error,
                 "%s does not fit: its inputs are %s, and the job's preprocessing makes pictures "
                 "%s",
                 model->graph.path, hr_onnx_ports_text(&model->graph.inputs).text, found);
    free(found);
    return HR_BAD_USAGE;
}

hr_status hr_model_choose_recipe(hr_model *model, const hr_preparation *preparation,
                                 const hr_image_recipe *usual, hr_error *error)
{
    const hr_model_options *options = model->options;
    const hr_image_recipe *before = hr_recipe_before(preparation);
    hr_extent size = input_size(model);
    if (!size.height || !size.width)
        size = exported_size(model);
    model->recipe_is_assumed = false;
    if (options->config && options->preset)
        return HR_FAIL(error, HR_BAD_USAGE, "give either `preset` or `config`, not both");
    if (options->preset) {
        model->recipe = hr_preset_recipe((hr_preset)(options->preset - 1));
    } else if (options->config || before) {
        size = (hr_extent){0, 0}; /* what the job spells out is checked, never changed */
        if (options->config)
            HR_TRY(hr_read_image_recipe(options->config, &model->recipe, error));
        else
            model->recipe = *before;
    } else {
        HR_TRY(read_own_recipe(model, usual, error));
    }
    if (options->size.count > 0)
        HR_TRY(apply_size_option(model, error));
    else if (size.height > 0)
        fit_to_size(model, size, &model->recipe);
    model->recipe.format.type = model->graph.inputs.items[model->pixels].type;
    model->recipe.format.channels_last = model->channels_last;
    return check_size(model, error);
}
