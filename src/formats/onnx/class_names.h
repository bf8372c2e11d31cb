/* The names of a model's classes, in the forms that come with models. A list is indexed by label,
 * and a label that has no name is named by its number. All fail with HR_BAD_USAGE. */
#pragma once

#include "base/text.h"

enum { HR_MOST_CLASSES = 100000 };

/* Python's spelling of a dictionary from labels to names, or of a list, as in ONNX metadata. */
hr_status hr_parse_class_names(const char *text, hr_strings *names, hr_error *error);

/* A Hugging Face config.json, which may lack either. `model_type` is the caller's to free. */
hr_status hr_read_model_config(const char *path, char **model_type, hr_strings *names,
                               hr_error *error);

/* One name on each line. */
hr_status hr_read_class_lines(const char *path, hr_strings *names, hr_error *error);
