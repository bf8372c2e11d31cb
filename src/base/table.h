/* Data passes between sources, steps, ranks and files as tables of named fields. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/memory.h"

typedef enum {
    HR_U8,
    HR_I8,
    HR_U16,
    HR_I16,
    HR_U32,
    HR_I32,
    HR_U64,
    HR_I64,
    HR_F32,
    HR_F64,
    HR_F16,
    HR_TEXT, /* const char *, on the host; the table does not own the strings */
} hr_type;

size_t hr_type_size(hr_type type);
const char *hr_type_name(hr_type type); /* as NumPy spells it */

typedef enum {
    HR_KEPT_BY_DEFAULT,
    HR_KEPT_ON_REQUEST, /* by `keep`, or by a step's flag of the field's name */
    HR_NEVER_KEPT,      /* for steps only */
} hr_keeping;

enum { HR_MAX_ROW_DIMENSIONS = 3, HR_MAX_NAME = 96 };

/* Whether a row is a picture of some kind, and if so where its channels are. */
typedef enum { HR_NOT_PIXELS, HR_ONE_CHANNEL, HR_CHANNELS_FIRST, HR_CHANNELS_LAST } hr_pixels;

/* What a source or a step promises about a field. Arrays of these end with a NULL name. */
typedef struct {
    const char *name;
    hr_type type;
    uint32_t shape[HR_MAX_ROW_DIMENSIONS]; /* of one row, up to the first 0; none for a scalar */
    const char *unit;                      /* "1" for a pure number */
    const char *meaning;
    hr_keeping keeping;
    const char *table; /* a side table, such as "detections"; NULL for the source's own */
    hr_pixels pixels;
    bool follows_picture;     /* the step's `fit` gives the shape, for each input */
    bool is_row_number;       /* of the source's table: an int64, which the runner renumbers */
    const char *const *names; /* of the values 0, 1, 2 and so on; ends with NULL; may be NULL */
} hr_field_spec;

typedef HR_LIST(const hr_field_spec *) hr_field_specs;

bool hr_specs_contain(const hr_field_specs *specs, const hr_field_spec *spec);

/* Values in one row. */
uint32_t hr_spec_width(const hr_field_spec *spec);
size_t hr_spec_row_bytes(const hr_field_spec *spec);

/* A dense array of rows × width values. Whichever of `host` and `device` is not NULL is current. */
typedef struct {
    char name[HR_MAX_NAME];
    hr_type type;
    uint32_t width;
    void *host;
    void *device;  /* managed by kernels/device/resident.h */
    bool borrowed; /* `host` belongs to someone else */
} hr_field;

/* All zeros is an empty table. Adding a field may move the others' descriptions, not their data. */
typedef struct {
    size_t rows;
    HR_LIST(hr_field) fields;
} hr_table;

/* Frees host memory and empties the table; device memory must have been released. */
void hr_table_free(hr_table *table);

/* NULL if there is none. */
hr_field *hr_table_find(const hr_table *table, const char *name);

/* Adds a field that has no memory yet. */
hr_field *hr_table_declare(hr_table *table, const char *name, hr_type type, uint32_t width);

/* Adds a field with uninitialised host memory and returns that, or NULL for HR_NO_MEMORY. */
void *hr_table_add(hr_table *table, const char *name, hr_type type, uint32_t width,
                   hr_error *error);

size_t hr_field_row_bytes(const hr_field *field);
size_t hr_table_bytes(const hr_table *table);

/* Tables beside a source's own, each with its own number of rows. All on the host. */
typedef struct {
    const char *name; /* borrowed */
    hr_table table;
} hr_side_table;
typedef HR_LIST(hr_side_table) hr_side_tables;

/* Finds the table, or adds an empty one, which may move the others. */
hr_table *hr_side_table_of(hr_side_tables *sides, const char *name);
void hr_side_tables_free(hr_side_tables *sides);

/* Adds uninitialised rows at the end of every field. The fields' memory moves. */
hr_status hr_table_extend(hr_table *table, size_t more_rows, hr_error *error);

/* Text that describes a result as a whole, such as its CRS. Owns its strings. */
typedef struct {
    char *name, *value;
} hr_attribute;
typedef HR_LIST(hr_attribute) hr_attributes;

void hr_attributes_add(hr_attributes *attributes, const char *name, const char *value);
const char *hr_attributes_find(const hr_attributes *attributes, const char *name);
void hr_attributes_free(hr_attributes *attributes);
