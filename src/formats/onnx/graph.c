#include "formats/onnx/graph.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/order.h"
#include "formats/hash.h"
#include "formats/onnx/wire.h"

/* Field numbers, from onnx.proto. */
enum { MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_METADATA = 14 };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { NODE_ATTRIBUTE = 5 };
enum { ATTRIBUTE_TENSOR = 5, ATTRIBUTE_GRAPH = 6, ATTRIBUTE_TENSORS = 10, ATTRIBUTE_GRAPHS = 11 };
enum { TENSOR_NAME = 8, TENSOR_EXTERNAL_DATA = 13 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { VALUE_NAME = 1, VALUE_TYPE = 2, TYPE_TENSOR = 1, TYPE_ELEMENT = 1, TYPE_SHAPE = 2 };
enum { SHAPE_DIMENSION = 1, DIMENSION_VALUE = 1 };

enum { DEEPEST_GRAPH = 32 };

bool hr_onnx_type(int onnx_type, hr_type *type)
{
    static const hr_type types[] = {HR_TEXT, HR_F32,  HR_U8, HR_I8,  HR_U16, HR_I16, HR_I32,
                                    HR_I64,  HR_TEXT, HR_U8, HR_F16, HR_F64, HR_U32, HR_U64};
    *type = onnx_type >= 0 && (size_t)onnx_type < HR_COUNT_OF(types) ? types[onnx_type] : HR_TEXT;
    return *type != HR_TEXT;
}

static hr_onnx_port read_port(hr_message value)
{
    hr_message tensor =
        hr_find_field(hr_find_field(value, VALUE_TYPE).content, TYPE_TENSOR).content;
    hr_wire_field shape = hr_find_field(tensor, TYPE_SHAPE);
    hr_onnx_port port = {.name = hr_field_text(value, VALUE_NAME),
                         .onnx_type = (int)hr_find_field(tensor, TYPE_ELEMENT).integer,
                         .shape.axes = shape.number ? 0 : -1};
    port.is_numeric = hr_onnx_type(port.onnx_type, &port.type);
    for (hr_wire_field field; hr_next_field(&shape.content, &field);) {
        if (field.number != SHAPE_DIMENSION)
            continue;
        if (port.shape.axes == HR_MOST_AXES) {
            port.is_numeric = false;
            break;
        }
        int64_t length = (int64_t)hr_find_field(field.content, DIMENSION_VALUE).integer;
        port.shape.lengths[port.shape.axes++] = length > 0 ? length : HR_ANY_LENGTH;
    }
    return port;
}

/* Older exporters list the weights among the inputs. */
static void read_ports(hr_message content, hr_onnx_graph *graph)
{
    hr_strings weights = {0};
    HR_PUSH(weights, hr_copy(""));
    hr_wire_field field;
    for (hr_message rest = content; hr_next_field(&rest, &field);)
        if (field.number == GRAPH_INITIALIZER)
            HR_PUSH(weights, hr_field_text(field.content, TENSOR_NAME));
    qsort(weights.items, weights.count, sizeof(char *), hr_order_texts);
    while (hr_next_field(&content, &field)) {
        if (field.number != GRAPH_INPUT && field.number != GRAPH_OUTPUT)
            continue;
        hr_onnx_port port = read_port(field.content);
        if (field.number == GRAPH_OUTPUT)
            HR_PUSH(graph->outputs, port);
        else if (!bsearch(&port.name, weights.items, weights.count, sizeof(char *), hr_order_texts))
            HR_PUSH(graph->inputs, port);
        else
            free(port.name);
    }
    hr_strings_free(&weights);
}

static void note_weight_file(hr_message tensor, hr_strings *files)
{
    for (hr_wire_field field; hr_next_field(&tensor, &field);) {
        if (field.number != TENSOR_EXTERNAL_DATA)
            continue;
        char *key = hr_field_text(field.content, ENTRY_KEY);
        char *file = hr_field_text(field.content, ENTRY_VALUE);
        bool is_new = hr_equal(key, "location");
        for (size_t i = 0; is_new && i < files->count; i++)
            is_new = !hr_equal(files->items[i], file);
        if (is_new)
            HR_PUSH(*files, file);
        else
            free(file);
        free(key);
    }
}

static void find_weight_files(hr_message graph, int depth, hr_strings *files);

static void find_in_attribute(hr_message attribute, int depth, hr_strings *files)
{
    for (hr_wire_field field; hr_next_field(&attribute, &field);) {
        if (field.number == ATTRIBUTE_TENSOR || field.number == ATTRIBUTE_TENSORS)
            note_weight_file(field.content, files);
        if (field.number == ATTRIBUTE_GRAPH || field.number == ATTRIBUTE_GRAPHS)
            find_weight_files(field.content, depth + 1, files);
    }
}

static void find_weight_files(hr_message graph, int depth, hr_strings *files)
{
    *graph.damaged |= depth > DEEPEST_GRAPH;
    for (hr_wire_field field; hr_next_field(&graph, &field);) {
        if (field.number == GRAPH_INITIALIZER)
            note_weight_file(field.content, files);
        for (hr_wire_field part;
             field.number == GRAPH_NODE && hr_next_field(&field.content, &part);)
            if (part.number == NODE_ATTRIBUTE)
                find_in_attribute(part.content, depth, files);
    }
}

static hr_status hash_weight_file(hr_onnx_graph *graph, const char *name, hr_error *error)
{
    char *folder = hr_path_folder(graph->path);
    char *path = hr_path_absolute(folder, name);
    uint64_t hash = 0;
    struct stat about;
    hr_status status = HR_OK;
    if (!hr_path_below(folder, path) || (stat(path, &about) == 0 && !S_ISREG(about.st_mode)))
        status = HR_FAIL(error, HR_BAD_USAGE, "that is no file in the model's folder");
    else if (hr_hash_file(path, &hash, error) != HR_OK)
        status = HR_BAD_USAGE;
    if (status != HR_OK)
        hr_error_prefix(error, "its weights should be beside it, in %.200s", name);
    graph->hash = hr_hash(&hash, sizeof hash, graph->hash);
    free(path);
    free(folder);
    return status;
}

static bool starts_with(const uint8_t *data, size_t size, const char *start)
{
    return size >= strlen(start) && memcmp(data, start, strlen(start)) == 0;
}

/* What users hand over in place of a model. */
static const char *explain_stranger(const uint8_t *data, size_t size)
{
    if (starts_with(data, size, "version https://git-lfs"))
        return "this is a Git LFS pointer, not the model; fetch that with `git lfs pull`";
    if (starts_with(data, size, "PK\3\4") || starts_with(data, size, "\x80\2"))
        return "this is a PyTorch checkpoint or an archive, not ONNX; for Ultralytics' models, "
               "run `yolo export format=onnx model=FILE`";
    if (size > 8 && starts_with(data + 8, size - 8, "{\""))
        return "these are safetensors weights, not ONNX; convert their folder with "
               "export_model.py, as docs/models.md shows";
    if (starts_with(data, size, "<"))
        return "this is a web page, not ONNX; download the file itself";
    return "this is no ONNX model, or one that is damaged or cut short";
}

static hr_status parse(const uint8_t *data, size_t size, hr_onnx_graph *graph, hr_error *error)
{
    bool damaged = false;
    hr_message model = {data, data + size, &damaged};
    hr_message content = hr_find_field(model, MODEL_GRAPH).content;
    damaged |= hr_find_field(model, MODEL_OPSET).number == 0;
    hr_strings files = {0};
    read_ports(content, graph);
    find_weight_files(content, 0, &files);
    for (hr_wire_field field; hr_next_field(&model, &field);) {
        if (field.number != MODEL_METADATA)
            continue;
        char *key = hr_field_text(field.content, ENTRY_KEY);
        char *value = hr_field_text(field.content, ENTRY_VALUE);
        hr_attributes_add(&graph->metadata, key, value);
        free(key);
        free(value);
    }
    hr_status status = HR_OK;
    if (damaged || graph->outputs.count == 0)
        status = HR_FAIL(error, HR_BAD_USAGE, "%s", explain_stranger(data, size));
    else if (hr_hash_file(graph->path, &graph->hash, error) != HR_OK)
        status = HR_BAD_USAGE;
    for (size_t i = 0; status == HR_OK && i < files.count; i++)
        status = hash_weight_file(graph, files.items[i], error);
    hr_strings_free(&files);
    return status;
}

static hr_status read_open_file(int file, hr_onnx_graph *graph, hr_error *error)
{
    struct stat about;
    if (fstat(file, &about) != 0 || !S_ISREG(about.st_mode) || about.st_size == 0)
        return HR_FAIL(error, HR_BAD_USAGE, "this is empty, or no file");
    size_t size = (size_t)about.st_size;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED)
        return HR_FAIL(error, HR_BAD_USAGE, "cannot read it: %s", strerror(errno));
    hr_status status = parse(data, size, graph, error);
    munmap(data, size);
    return status;
}

hr_status hr_onnx_read_graph(const char *path, hr_onnx_graph *graph, hr_error *error)
{
    *graph = (hr_onnx_graph){.path = hr_copy(path)};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    hr_status status = file < 0
                           ? HR_FAIL(error, HR_BAD_USAGE, "cannot open it: %s", strerror(errno))
                           : read_open_file(file, graph, error);
    if (file >= 0)
        close(file);
    if (status != HR_OK)
        hr_error_prefix(error, "%s", path);
    return status;
}

static void free_ports(hr_onnx_ports *ports)
{
    for (size_t i = 0; i < ports->count; i++)
        free(ports->items[i].name);
    free(ports->items);
}

void hr_onnx_graph_free(hr_onnx_graph *graph)
{
    free(graph->path);
    free_ports(&graph->inputs);
    free_ports(&graph->outputs);
    hr_attributes_free(&graph->metadata);
    *graph = (hr_onnx_graph){0};
}

size_t hr_onnx_values(const hr_onnx_shape *shape)
{
    size_t values = 1;
    for (int axis = 0; axis < shape->axes; axis++)
        values *= (size_t)shape->lengths[axis];
    return values;
}

#define APPEND(out, ...)                                                                           \
    snprintf((out).text + strlen((out).text), sizeof(out).text - strlen((out).text), __VA_ARGS__)

hr_onnx_text hr_onnx_shape_text(const hr_onnx_shape *shape)
{
    hr_onnx_text out = {"["};
    for (int axis = 0; axis < shape->axes; axis++) {
        const char *comma = axis ? ", " : "";
        if (shape->lengths[axis] == HR_ANY_LENGTH)
            APPEND(out, "%s?", comma);
        else
            APPEND(out, "%s%" PRId64, comma, shape->lengths[axis]);
    }
    APPEND(out, "%s]", shape->axes < 0 ? "..." : "");
    return out;
}

hr_onnx_text hr_onnx_ports_text(const hr_onnx_ports *ports)
{
    hr_onnx_text out = {""};
    for (size_t i = 0; i < ports->count; i++) {
        const hr_onnx_port *port = &ports->items[i];
        APPEND(out, "%s%.40s %s %.100s", i ? ", " : "", port->name,
               port->is_numeric ? hr_type_name(port->type) : "(of an unsupported type)",
               hr_onnx_shape_text(&port->shape).text);
    }
    return ports->count ? out : (hr_onnx_text){"none"};
}
