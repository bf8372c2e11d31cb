/* How pictures become a model's input. `preprocess`, `detect` and `infer` share it. A recipe is a
 * plain value: copy it and change it freely. */
#pragma once

#include "job/preparation.h"
#include "kernels/preprocess/preprocess.h"

typedef enum {
    HR_RESIZE_NONE,
    HR_RESIZE_STRETCH,       /* to `size` */
    HR_RESIZE_SHORTEST_EDGE, /* to `shortest_edge`, or less if the other would pass `longest_edge`
                              */
    HR_RESIZE_LONGEST_EDGE,  /* the largest that fits in `size` */
    HR_RESIZE_LETTERBOX,     /* likewise, then centred and padded to `size` */
} hr_resize;

typedef struct {
    uint32_t height, width;
} hr_extent;

/* Sizes that do not apply are 0. */
typedef struct {
    hr_resize resize;
    hr_extent size;
    uint32_t shortest_edge, longest_edge;
    bool fit_rounds_down;  /* the longest edge, as transformers does; else to the nearest */
    uint32_t multiple;     /* the shortest edge's sizes are rounded down to a multiple of this */
    hr_extent crop;        /* from the centre, after resizing; padded if the picture is smaller */
    bool crop_rounds_down; /* an odd margin, as transformers does; else to even, as torchvision */
    hr_extent canvas;      /* without a crop, padded to this at the bottom and right */
    hr_tensor_format format;
} hr_image_recipe;

typedef enum { HR_PRESET_RTDETR, HR_PRESET_DETR, HR_PRESET_YOLO, HR_PRESET_IMAGENET } hr_preset;

/* Presets and configurations give float32 with channels first. Neither sets a canvas of its own
 * accord, so DETR's outputs each have their own size. */
hr_image_recipe hr_preset_recipe(hr_preset preset);

/* Reads a Hugging Face preprocessor_config.json, or the one in a folder. Fails with HR_BAD_USAGE
 * and a message that names the file. */
hr_status hr_read_image_recipe(const char *path, hr_image_recipe *recipe, hr_error *error);

/* Turns RGB into BGR or back, each colour keeping its mean, deviation and padding. */
void hr_reverse_channels(hr_tensor_format *format);

/* The geometry of one picture. Fails with HR_BAD_INPUT if it would not fit the canvas, or would be
 * absurdly long. */
hr_status hr_place_picture(const hr_image_recipe *recipe, uint32_t height, uint32_t width,
                           hr_placement *placement, hr_error *error);

/* The size of every output, or zeros if that depends on the picture. */
hr_extent hr_recipe_output(const hr_image_recipe *recipe);

/* Whether some picture's output could have padding. */
bool hr_recipe_pads(const hr_image_recipe *recipe);

/* Covers all that decides the values. */
uint64_t hr_recipe_fingerprint(const hr_image_recipe *recipe);

/* The recipe of the nearest `preprocess` before the step being prepared, or NULL. It has a canvas
 * only if the job asked for one, whatever `preprocess` pads its own field to. */
const hr_image_recipe *hr_recipe_before(const hr_preparation *preparation);
