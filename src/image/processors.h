/* What transformers' image processors do where their configuration is silent. */
#pragma once

#include <stdbool.h>

typedef enum {
    HR_PROCESSOR_PLAIN,
    HR_PROCESSOR_DETECTOR, /* a bare `size` is the shortest edge, and `max_size` is 1333 */
    HR_PROCESSOR_YOLOS,    /* likewise, with sizes cut to a multiple of 16 */
    HR_PROCESSOR_CONVNEXT, /* crops `crop_pct` of the picture, below 384 pixels */
} hr_processor_kind;

typedef struct {
    const char *names;    /* classes without their ending, and model types: see processors.c */
    const char *defaults; /* as a configuration */
    hr_processor_kind kind;
} hr_processor;

/* `name` is a class, such as ViTFeatureExtractor, or a model type. NULL if it is not known. */
const hr_processor *hr_find_processor(const char *name);
