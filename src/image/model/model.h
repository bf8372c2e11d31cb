/* An image model as a job names it: its files, what it takes, and how pictures become that. All
 * failures here are HR_BAD_USAGE. */
#pragma once

#include "formats/onnx/graph.h"
#include "image/model/options.h"
#include "image/recipe.h"

typedef struct {
    const hr_model_options *options;
    hr_onnx_graph graph;

    /* Indices of the graph's inputs, or -1: the pictures, where in them the picture lies, and the
     * source's width and height. */
    int pixels, mask, source_size;
    bool channels_last;
    size_t fixed_batch; /* 0 for any */

    /* A probe found that the first output's rows do not end with a score and a whole number. */
    bool lacks_labels;

    hr_image_recipe recipe;
    bool recipe_is_assumed; /* nothing in the job or the model's files gave it */
} hr_model;

/* Reads all but the recipe, without loading the weights. Free the model even if this fails. */
hr_status hr_model_read(const hr_model_options *options, hr_model *model, hr_error *error);
void hr_model_free(hr_model *model);

/* The value in the ONNX file's metadata, or "". */
const char *hr_model_metadata(const hr_model *model, const char *key);
bool hr_model_is_ultralytics(const hr_model *model);

/* Sets the recipe: that of the options, or else of a `preprocess` before, or else of the model's
 * files, or else `usual`. It may be called again, with another. */
hr_status hr_model_choose_recipe(hr_model *model, const hr_preparation *preparation,
                                 const hr_image_recipe *usual, hr_error *error);

/* Gives the preparation the batch, and the fingerprint of the model and its recipe. */
void hr_model_declare(const hr_model *model, hr_preparation *preparation);
