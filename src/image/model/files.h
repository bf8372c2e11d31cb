/* Where a model's files lie, in the layouts that exporters and model hubs use. */
#pragma once

#include "base/error.h"

/* The ONNX file that an absolute path names or holds, for the caller to free. */
hr_status hr_find_model_file(const char *path, char **file, hr_error *error);

/* The path of a file that comes with the model, for the caller to free, or NULL. */
char *hr_file_beside_model(const char *model_file, const char *name);

/* The file's folder, or the one above onnx/, for the caller to free. */
char *hr_model_folder(const char *model_file);
