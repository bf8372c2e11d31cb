#include "base/table.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

static const struct {
    size_t size;
    const char *name;
} types[] = {
    [HR_U8] = {1, "uint8"},    [HR_I8] = {1, "int8"},     [HR_U16] = {2, "uint16"},
    [HR_I16] = {2, "int16"},   [HR_U32] = {4, "uint32"},  [HR_I32] = {4, "int32"},
    [HR_U64] = {8, "uint64"},  [HR_I64] = {8, "int64"},   [HR_F32] = {4, "float32"},
    [HR_F64] = {8, "float64"}, [HR_F16] = {2, "float16"}, [HR_TEXT] = {sizeof(char *), "text"},
};

size_t hr_type_size(hr_type type)
{
    return types[type].size;
}

const char *hr_type_name(hr_type type)
{
    return types[type].name;
}

bool hr_specs_contain(const hr_field_specs *specs, const hr_field_spec *spec)
{
    for (size_t i = 0; i < specs->count; i++)
        if (specs->items[i] == spec)
            return true;
    return false;
}

uint32_t hr_spec_width(const hr_field_spec *spec)
{
    uint32_t width = 1;
    for (int i = 0; i < HR_MAX_ROW_DIMENSIONS && spec->shape[i] > 0; i++)
        width *= spec->shape[i];
    return width;
}

size_t hr_spec_row_bytes(const hr_field_spec *spec)
{
    return hr_type_size(spec->type) * hr_spec_width(spec);
}

void hr_table_free(hr_table *table)
{
    for (size_t i = 0; i < table->fields.count; i++)
        if (!table->fields.items[i].borrowed)
            free(table->fields.items[i].host);
    free(table->fields.items);
    *table = (hr_table){0};
}

hr_field *hr_table_find(const hr_table *table, const char *name)
{
    for (size_t i = 0; i < table->fields.count; i++)
        if (hr_equal(table->fields.items[i].name, name))
            return &table->fields.items[i];
    return NULL;
}

hr_field *hr_table_declare(hr_table *table, const char *name, hr_type type, uint32_t width)
{
    hr_field field = {.type = type, .width = width};
    snprintf(field.name, sizeof field.name, "%s", name);
    HR_PUSH(table->fields, field);
    return &table->fields.items[table->fields.count - 1];
}

void *hr_table_add(hr_table *table, const char *name, hr_type type, uint32_t width, hr_error *error)
{
    void *data = hr_alloc_data(table->rows, hr_type_size(type) * width, error);
    if (data)
        hr_table_declare(table, name, type, width)->host = data;
    return data;
}

size_t hr_field_row_bytes(const hr_field *field)
{
    return hr_type_size(field->type) * field->width;
}

size_t hr_table_bytes(const hr_table *table)
{
    size_t row_bytes = 0;
    for (size_t i = 0; i < table->fields.count; i++)
        row_bytes += hr_field_row_bytes(&table->fields.items[i]);
    return row_bytes * table->rows;
}

hr_table *hr_side_table_of(hr_side_tables *sides, const char *name)
{
    for (size_t i = 0; i < sides->count; i++)
        if (hr_equal(sides->items[i].name, name))
            return &sides->items[i].table;
    HR_PUSH(*sides, (hr_side_table){.name = name});
    return &sides->items[sides->count - 1].table;
}

void hr_side_tables_free(hr_side_tables *sides)
{
    for (size_t i = 0; i < sides->count; i++)
        hr_table_free(&sides->items[i].table);
    free(sides->items);
    *sides = (hr_side_tables){0};
}

hr_status hr_table_extend(hr_table *table, size_t more_rows, hr_error *error)
{
    for (size_t i = 0; i < table->fields.count; i++) {
        hr_field *field = &table->fields.items[i];
        void *longer = reallocarray(field->host, HR_MAX(table->rows + more_rows, 1),
                                    hr_field_row_bytes(field));
        if (!longer)
            return HR_FAIL(error, HR_NO_MEMORY, "out of memory for %zu rows of '%s'",
                           table->rows + more_rows, field->name);
        field->host = longer;
    }
    table->rows += more_rows;
    return HR_OK;
}

void hr_attributes_add(hr_attributes *attributes, const char *name, const char *value)
{
    HR_PUSH(*attributes, (hr_attribute){hr_copy(name), hr_copy(value)});
}

const char *hr_attributes_find(const hr_attributes *attributes, const char *name)
{
    for (size_t i = 0; i < attributes->count; i++)
        if (hr_equal(attributes->items[i].name, name))
            return attributes->items[i].value;
    return NULL;
}

void hr_attributes_free(hr_attributes *attributes)
{
    for (size_t i = 0; i < attributes->count; i++) {
        free(attributes->items[i].name);
        free(attributes->items[i].value);
    }
    free(attributes->items);
    *attributes = (hr_attributes){0};
}
