/* Writes small ONNX models. A shape is text, such as "N,3,32,32", where a word is an open length.
 */
#pragma once

#include "base/bytes.h"

/* The format's own numbers. */
enum { ONNX_F32 = 1, ONNX_U8 = 2, ONNX_I64 = 7, ONNX_TEXT = 8, ONNX_BOOL = 9, ONNX_F16 = 10 };

/* All zeros is an empty model. */
typedef struct {
    hr_bytes graph, metadata;
} onnx_writer;

/* A NULL shape is left unsaid. */
void onnx_input(onnx_writer *model, const char *name, int type, const char *shape);
void onnx_output(onnx_writer *model, const char *name, int type, const char *shape);

/* Of ONNX_F32 or ONNX_I64. With a `file`, in the current folder, the values go there. */
void onnx_weights(onnx_writer *model, const char *name, int type, const char *shape,
                  const void *values, const char *file);

/* `inputs` has commas between them. An attribute is "name=1" or "name=[1,2]"; they end with NULL.
 */
void onnx_node(onnx_writer *model, const char *operation, const char *inputs, const char *output,
               ...);

void onnx_metadata(onnx_writer *model, const char *key, const char *value);

/* Also empties the model. */
void onnx_save(onnx_writer *model, const char *path);

/* Adds the pictures' input, and "mean": the mean of each picture's values, as [N, 1, 1]. */
void onnx_pictures(onnx_writer *model, const char *name, int type, const char *shape);

/* Adds an output that is `values`, of the shape "1,A,B", for each picture. */
void onnx_fixed_output(onnx_writer *model, const char *name, int type, const char *declared,
                       const char *shape, const float *values);

/* A BMP file of one grey level. */
void write_grey_picture(const char *path, int height, int width, int level);
