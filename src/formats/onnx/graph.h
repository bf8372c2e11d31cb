/* What an ONNX file says of itself, read without ONNX Runtime and without loading the weights. */
#pragma once

#include "base/table.h"
#include "base/text.h"

enum { HR_MOST_AXES = 8, HR_ANY_LENGTH = -1 };

typedef struct {
    int axes; /* -1 where the file does not say */
    int64_t lengths[HR_MOST_AXES];
} hr_onnx_shape;

/* An input or an output. */
typedef struct {
    char *name;
    bool is_numeric; /* a tensor of `type`; booleans are HR_U8 */
    hr_type type;
    int onnx_type; /* the format's own number for it */
    hr_onnx_shape shape;
} hr_onnx_port;

typedef HR_LIST(hr_onnx_port) hr_onnx_ports;

typedef struct {
    char *path;
    hr_onnx_ports inputs, outputs; /* no weights are among the inputs */
    hr_attributes metadata;
    uint64_t hash; /* of the file, and of those that hold its weights */
} hr_onnx_graph;

/* `path` is absolute. Fails with HR_BAD_USAGE and a message that names the file. Free the graph
 * either way. */
hr_status hr_onnx_read_graph(const char *path, hr_onnx_graph *graph, hr_error *error);
void hr_onnx_graph_free(hr_onnx_graph *graph);

/* Sets `type` to the one that the format numbers so, if there is one. */
bool hr_onnx_type(int onnx_type, hr_type *type);

/* For a shape whose lengths are all known. */
size_t hr_onnx_values(const hr_onnx_shape *shape);

typedef struct {
    char text[320];
} hr_onnx_text;

hr_onnx_text hr_onnx_shape_text(const hr_onnx_shape *shape); /* "[?, 3, 640, 640]" */
hr_onnx_text hr_onnx_ports_text(const hr_onnx_ports *ports); /* "a float32 [?, 4], b int64 [1]" */
