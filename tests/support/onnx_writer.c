#include "tests/support/onnx_writer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tests/support/testing.h"

static void put_varint(hr_bytes *bytes, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        HR_PUSH(*bytes, (unsigned char)(value | 0x80));
    HR_PUSH(*bytes, (unsigned char)value);
}

static void put_integer(hr_bytes *bytes, int field, int64_t value)
{
    put_varint(bytes, (uint64_t)field << 3);
    put_varint(bytes, (uint64_t)value);
}

static void put_data(hr_bytes *bytes, int field, const void *data, size_t size)
{
    put_varint(bytes, (uint64_t)field << 3 | 2);
    put_varint(bytes, size);
    if (size > 0)
        hr_put(bytes, data, size);
}

static void put_string(hr_bytes *bytes, int field, const char *text)
{
    put_data(bytes, field, text, strlen(text));
}

static void put_and_free(hr_bytes *bytes, int field, hr_bytes message)
{
    put_data(bytes, field, message.items, message.count);
    free(message.items);
}

static void put_entry(hr_bytes *bytes, int field, const char *key, const char *value)
{
    hr_bytes entry = {0};
    put_string(&entry, 1, key);
    put_string(&entry, 2, value);
    put_and_free(bytes, field, entry);
}

static const char *after_item(const char *list)
{
    list += strcspn(list, ",");
    return list + (*list == ',');
}

static void put_port(hr_bytes *graph, int field, const char *name, int type, const char *shape)
{
    hr_bytes port = {0}, kind = {0}, tensor = {0}, lengths = {0};
    for (const char *item = shape; item && *item; item = after_item(item)) {
        hr_bytes length = {0};
        if (isdigit((unsigned char)*item))
            put_integer(&length, 1, strtol(item, NULL, 10));
        else
            put_data(&length, 2, item, strcspn(item, ","));
        put_and_free(&lengths, 1, length);
    }
    put_integer(&tensor, 1, type);
    if (shape)
        put_and_free(&tensor, 2, lengths);
    put_and_free(&kind, 1, tensor);
    put_string(&port, 1, name);
    put_and_free(&port, 2, kind);
    put_and_free(graph, field, port);
}

void onnx_input(onnx_writer *model, const char *name, int type, const char *shape)
{
    put_port(&model->graph, 11, name, type, shape);
}

void onnx_output(onnx_writer *model, const char *name, int type, const char *shape)
{
    put_port(&model->graph, 12, name, type, shape);
}

void onnx_weights(onnx_writer *model, const char *name, int type, const char *shape,
                  const void *values, const char *file)
{
    hr_bytes tensor = {0};
    size_t bytes = type == ONNX_I64 ? 8 : 4;
    for (const char *item = shape; *item; item = after_item(item)) {
        put_integer(&tensor, 1, strtol(item, NULL, 10));
        bytes *= strtoul(item, NULL, 10);
    }
    put_integer(&tensor, 2, type);
    put_string(&tensor, 8, name);
    if (file) {
        write_file(file, values, bytes);
        put_entry(&tensor, 13, "location", file);
        put_integer(&tensor, 14, 1);
    } else {
        put_data(&tensor, 9, values, bytes);
    }
    put_and_free(&model->graph, 5, tensor);
}

static void put_attribute(hr_bytes *node, const char *text)
{
    hr_bytes attribute = {0};
    const char *value = text + strcspn(text, "=") + 1;
    bool is_list = *value == '[';
    put_data(&attribute, 1, text, strcspn(text, "="));
    for (const char *item = value + is_list; *item; item = after_item(item))
        put_integer(&attribute, is_list ? 8 : 3, strtol(item, NULL, 10));
    put_integer(&attribute, 20, is_list ? 7 : 2);
    put_and_free(node, 5, attribute);
}

void onnx_node(onnx_writer *model, const char *operation, const char *inputs, const char *output,
               ...)
{
    hr_bytes node = {0};
    for (const char *item = inputs; *item; item = after_item(item))
        put_data(&node, 1, item, strcspn(item, ","));
    put_string(&node, 2, output);
    put_string(&node, 4, operation);
    va_list attributes;
    va_start(attributes, output);
    for (const char *text; (text = va_arg(attributes, const char *));)
        put_attribute(&node, text);
    va_end(attributes);
    put_and_free(&model->graph, 1, node);
}

void onnx_metadata(onnx_writer *model, const char *key, const char *value)
{
    put_entry(&model->metadata, 14, key, value);
}

void onnx_save(onnx_writer *model, const char *path)
{
    hr_bytes file = {0}, operators = {0};
    put_integer(&file, 1, 8);
    put_string(&model->graph, 2, "test");
    put_and_free(&file, 7, model->graph);
    put_integer(&operators, 2, 13);
    put_and_free(&file, 8, operators);
    if (model->metadata.count > 0)
        hr_put(&file, model->metadata.items, model->metadata.count);
    write_file(path, file.items, file.count);
    free(file.items);
    free(model->metadata.items);
    *model = (onnx_writer){0};
}

void onnx_pictures(onnx_writer *model, const char *name, int type, const char *shape)
{
    onnx_input(model, name, type, shape);
    onnx_weights(model, "last_axis", ONNX_I64, "1", &(int64_t){3}, NULL);
    onnx_node(model, "Cast", name, "floats", "to=1", NULL);
    onnx_node(model, "ReduceMean", "floats", "row_means", "axes=[2]", NULL);
    onnx_node(model, "ReduceMean", "row_means", "means", "axes=[1,3]", NULL);
    onnx_node(model, "Squeeze", "means,last_axis", "mean", NULL);
    onnx_node(model, "Sub", "mean,mean", "zero", NULL);
}

void onnx_fixed_output(onnx_writer *model, const char *name, int type, const char *declared,
                       const char *shape, const float *values)
{
    char *weights = hr_format("%s_values", name), *terms = hr_format("zero,%s_values", name);
    char *sum = hr_format("%s_sum", name), *cast = hr_format("to=%d", type);
    onnx_weights(model, weights, ONNX_F32, shape, values, NULL);
    onnx_node(model, "Add", terms, sum, NULL);
    onnx_node(model, "Cast", sum, name, cast, NULL);
    onnx_output(model, name, type, declared);
    free(cast);
    free(sum);
    free(terms);
    free(weights);
}

void write_grey_picture(const char *path, int height, int width, int level)
{
    size_t bytes = (size_t)height * ((3 * (size_t)width + 3) / 4 * 4);
    const uint32_t header[13] = {54 + bytes, 0, 54, 40, width, height, 24 << 16 | 1, 0, bytes};
    unsigned char *file = hr_alloc(54 + bytes, 1);
    file[0] = 'B';
    file[1] = 'M';
    for (size_t i = 0; i < sizeof header; i++)
        file[2 + i] = (unsigned char)(header[i / 4] >> 8 * (i % 4));
    memset(file + 54, level, bytes);
    write_file(path, file, 54 + bytes);
    free(file);
}
