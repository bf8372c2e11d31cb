#include "formats/result_compare.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/crs/crs.h"
#include "formats/float16.h"
#include "formats/hdf5/read.h"

static const char *const content_attributes[] = {"unit", "crs", "horizontal_unit", "vertical_unit"};
static const char *const ordinals[] = {"first", "second"};

typedef struct {
    const char *path;
    hr_h5_reader reader;
    hr_h5_objects objects;
    hr_h5_dataset dataset;
    hr_bytes values;
} side;

typedef struct {
    side sides[2];
    hr_strings *differences;
    const hr_strings *sharded;
} comparison;

typedef struct {
    uint64_t rows, first_row;
    uint64_t lone_nans; /* values that are NaN on one side only */
    long double largest;
    char *first_texts;
} tally;

/* Reports a failure to read a side, and returns whether there was none. */
static bool was_read(comparison *both, int which, hr_status status, const hr_error *error)
{
    if (status != HR_OK)
        HR_PUSH(*both->differences,
                hr_format("cannot compare %s: %s", both->sides[which].path, error->text));
    return status == HR_OK;
}

#define RETURN_AS(type)                                                                            \
    do {                                                                                           \
        type value;                                                                                \
        memcpy(&value, stored, sizeof value);                                                      \
        return (long double)value;                                                                 \
    } while (0)

/* A long double holds every 64-bit integer. */
static long double number_at(const hr_h5_dataset *dataset, const unsigned char *stored)
{
    if (dataset->type == HR_F16) {
        uint16_t half;
        memcpy(&half, stored, sizeof half);
        return hr_from_float16(half);
    }
    switch (dataset->type) {
    case HR_U8:
        RETURN_AS(uint8_t);
    case HR_I8:
        RETURN_AS(int8_t);
    case HR_U16:
        RETURN_AS(uint16_t);
    case HR_I16:
        RETURN_AS(int16_t);
    case HR_U32:
        RETURN_AS(uint32_t);
    case HR_I32:
        RETURN_AS(int32_t);
    case HR_U64:
        RETURN_AS(uint64_t);
    case HR_I64:
        RETURN_AS(int64_t);
    case HR_F32:
        RETURN_AS(float);
    default:
        RETURN_AS(double);
    }
}

static void count_row(tally *found, uint64_t row)
{
    if (found->rows++ == 0)
        found->first_row = row;
}

static void tally_numbers(const side *sides, uint64_t first_row, tally *found)
{
    const hr_h5_dataset *dataset = &sides[0].dataset;
    for (size_t at = 0; at < sides[0].values.count; at += dataset->row_bytes) {
        const unsigned char *a = sides[0].values.items + at;
        const unsigned char *b = sides[1].values.items + at;
        if (memcmp(a, b, dataset->row_bytes) == 0)
            continue;
        count_row(found, first_row + at / dataset->row_bytes);
        for (size_t i = 0; i < dataset->row_bytes; i += dataset->value_size) {
            long double x = number_at(dataset, a + i);
            long double y = number_at(dataset, b + i);
            if (isnan(x) || isnan(y))
                found->lone_nans += !isnan(x) || !isnan(y);
            else if (x != y)
                found->largest = HR_MAX(found->largest, fabsl(x - y));
        }
    }
}

static void tally_texts(const side *sides, uint64_t first_row, tally *found)
{
    size_t width = sides[0].dataset.row_bytes / sides[0].dataset.value_size;
    hr_cursor a = hr_cursor_over(&sides[0].values);
    hr_cursor b = hr_cursor_over(&sides[1].values);
    for (uint64_t row = first_row; a.left > 0; row++) {
        bool differs = false;
        for (size_t i = 0; i < width; i++) {
            const char *x = hr_take_text(&a);
            const char *y = hr_take_text(&b);
            differs = differs || !hr_equal(x, y);
            if (differs && !found->first_texts)
                found->first_texts = hr_format("'%.200s' against '%.200s'", x, y);
        }
        if (differs)
            count_row(found, row);
    }
}

static char *describe_tally(const char *path, uint64_t rows, const tally *found)
{
    char *detail = NULL;
    if (found->first_texts)
        detail = hr_copy(found->first_texts);
    else if (found->lone_nans > 0)
        detail = hr_format("largest difference %.6Lg; NaN against a number in %" PRIu64 " value%s",
                           found->largest, found->lone_nans, hr_plural(found->lone_nans));
    else if (found->largest == 0)
        detail = hr_copy("only in the sign of zero or the bits of NaN");
    else
        detail = hr_format("largest difference %.6Lg", found->largest);
    char *line =
        hr_format("%s differs in %" PRIu64 " of %" PRIu64 " row%s, first in row %" PRIu64 ": %s",
                  path, found->rows, rows, hr_plural(rows), found->first_row, detail);
    free(detail);
    return line;
}

static bool compare_values(comparison *both, const char *path)
{
    side *sides = both->sides;
    const hr_h5_dataset *dataset = &sides[0].dataset;
    tally found = {0};
    hr_error error;
    bool readable = true;
    for (uint64_t row = 0; row < dataset->shape[0] && readable; row += dataset->batch_rows) {
        for (int i = 0; i < 2 && readable; i++)
            readable = was_read(both, i,
                                hr_h5_dataset_read(&sides[i].reader, &sides[i].dataset, row,
                                                   dataset->batch_rows, &sides[i].values, &error),
                                &error);
        if (readable && dataset->type == HR_TEXT)
            tally_texts(sides, row, &found);
        else if (readable &&
                 memcmp(sides[0].values.items, sides[1].values.items, sides[0].values.count) != 0)
            tally_numbers(sides, row, &found);
    }
    if (readable && found.rows > 0)
        HR_PUSH(*both->differences, describe_tally(path, dataset->shape[0], &found));
    free(found.first_texts);
    return readable;
}

/* Such as "float32[100, 3]". */
static char *describe_form(const hr_h5_dataset *dataset)
{
    char *form = hr_format("%s[", hr_type_name(dataset->type));
    for (int axis = 0; axis < dataset->rank; axis++) {
        char *longer = hr_format("%s%" PRIu64 "%s", form, (uint64_t)dataset->shape[axis],
                                 axis + 1 < dataset->rank ? ", " : "]");
        free(form);
        form = longer;
    }
    return form;
}

static bool compare_datasets(comparison *both, const char *path)
{
    side *sides = both->sides;
    hr_error error;
    bool readable = true;
    for (int i = 0; i < 2 && readable; i++)
        readable = was_read(
            both, i, hr_h5_dataset_open(&sides[i].reader, path, &sides[i].dataset, &error), &error);
    if (readable) {
        char *a = describe_form(&sides[0].dataset);
        char *b = describe_form(&sides[1].dataset);
        if (hr_equal(a, b))
            readable = compare_values(both, path);
        else
            HR_PUSH(*both->differences, hr_format("%s is %s against %s", path, a, b));
        free(a);
        free(b);
    }
    for (int i = 0; i < 2; i++)
        hr_h5_dataset_close(&sides[i].reader, &sides[i].dataset);
    return readable;
}

/* Shows the part of two unequal texts where they begin to differ. */
static char *describe_attribute(const char *path, const char *name, const char *a, const char *b)
{
    enum { LEAD = 40 };
    size_t same = 0;
    while (a[same] == b[same])
        same++;
    size_t from = same > LEAD ? same - LEAD : 0;
    const char *cut = from > 0 ? "..." : "";
    return hr_format("the %s of %s is '%s%.80s' against '%s%.80s'", name, path, cut, a + from, cut,
                     b + from);
}

static hr_crs crs_of(const char *wkt)
{
    hr_crs_records records = {0};
    hr_put_text(&records.wkt, wkt);
    hr_crs crs;
    hr_crs_describe(&records, &crs, NULL);
    hr_crs_records_free(&records);
    return crs;
}

/* Writers, and versions of PROJ, spell one CRS in different ways. */
static bool is_one_crs(const char *first, const char *second)
{
    hr_crs a = crs_of(first), b = crs_of(second);
    return a.horizontal.identity != 0 && a.horizontal.identity == b.horizontal.identity &&
           a.vertical.identity == b.vertical.identity;
}

static bool compare_attributes(comparison *both, const char *path)
{
    hr_attributes texts[2] = {0};
    hr_error error;
    bool readable = true;
    for (int i = 0; i < 2 && readable; i++)
        readable = was_read(both, i,
                            hr_h5_get_texts(&both->sides[i].reader, path, false, &texts[i], &error),
                            &error);
    for (size_t i = 0; i < HR_COUNT_OF(content_attributes) && readable; i++) {
        const char *a = hr_attributes_find(&texts[0], content_attributes[i]);
        const char *b = hr_attributes_find(&texts[1], content_attributes[i]);
        a = a ? a : "";
        b = b ? b : "";
        if (!hr_equal(a, b) && !(hr_equal(content_attributes[i], "crs") && is_one_crs(a, b)))
            HR_PUSH(*both->differences, describe_attribute(path, content_attributes[i], a, b));
    }
    hr_attributes_free(&texts[0]);
    hr_attributes_free(&texts[1]);
    return readable;
}

/* A field's `names`, and numbers such as a geotransform. Those that only the second has count too.
 */
static bool compare_arrays(comparison *both, const char *path, int which)
{
    side *sides = both->sides;
    hr_h5_arrays arrays = {0};
    hr_error error;
    bool readable = was_read(
        both, which, hr_h5_list_arrays(&sides[which].reader, path, &arrays, &error), &error);
    for (const hr_h5_array *array = arrays.items; readable && array < arrays.items + arrays.count;
         array++) {
        bool found[2] = {false, false};
        for (int i = 0; i < 2 && readable; i++)
            readable = was_read(both, i,
                                hr_h5_get_array(&sides[i].reader, path, array->name, array->type,
                                                &sides[i].values, &found[i], &error),
                                &error);
        const hr_bytes *a = &sides[0].values, *b = &sides[1].values;
        if (readable && !found[!which])
            HR_PUSH(*both->differences, hr_format("the attribute '%s' of %s is only in the %s",
                                                  array->name, path, ordinals[which]));
        else if (readable && which == 0 &&
                 (a->count != b->count || (a->count && memcmp(a->items, b->items, a->count) != 0)))
            HR_PUSH(*both->differences,
                    hr_format("the attribute '%s' of %s differs", array->name, path));
    }
    hr_h5_arrays_free(&arrays);
    return readable;
}

/* Whether it says where a sharded pipeline's images are stored. */
static bool is_placement(const comparison *both, const char *path)
{
    for (size_t i = 0; both->sharded && i < both->sharded->count; i++) {
        size_t length = strlen(both->sharded->items[i]);
        if (strncmp(path + 1, both->sharded->items[i], length) == 0 &&
            (hr_equal(path + 1 + length, "/inputs/result") ||
             hr_equal(path + 1 + length, "/inputs/row")))
            return true;
    }
    return false;
}

static bool compare_objects(comparison *both, const hr_h5_object *a, const hr_h5_object *b)
{
    if (fnmatch("/*/inputs/error", a->path, FNM_PATHNAME) == 0 || is_placement(both, a->path))
        return true;
    if (a->is_dataset != b->is_dataset) {
        HR_PUSH(*both->differences,
                hr_format("%s is a field in one and a table in the other", a->path));
        return true;
    }
    return compare_attributes(both, a->path) &&
           (!a->is_dataset ||
            (compare_arrays(both, a->path, 0) && compare_arrays(both, a->path, 1) &&
             compare_datasets(both, a->path)));
}

static void compare_lists(comparison *both)
{
    const hr_h5_objects *lists[2] = {&both->sides[0].objects, &both->sides[1].objects};
    size_t next[2] = {0, 0};
    while (next[0] < lists[0]->count || next[1] < lists[1]->count) {
        int order = next[0] == lists[0]->count ? 1
                    : next[1] == lists[1]->count
                        ? -1
                        : strcmp(lists[0]->items[next[0]].path, lists[1]->items[next[1]].path);
        if (order != 0) {
            int which = order > 0;
            const char *path = lists[which]->items[next[which]++].path;
            HR_PUSH(*both->differences, hr_format("%s is only in the %s", path, ordinals[which]));
        } else if (!compare_objects(both, &lists[0]->items[next[0]++],
                                    &lists[1]->items[next[1]++])) {
            return;
        }
    }
}

void hr_compare_results(const char *first, const char *second, const hr_strings *sharded,
                        hr_strings *differences)
{
    comparison both = {{{.path = first}, {.path = second}}, differences, sharded};
    bool opened[2];
    bool listed = true;
    for (int i = 0; i < 2; i++) {
        side *own = &both.sides[i];
        hr_error error;
        hr_status status = hr_h5_reader_open(&own->reader, own->path, &error);
        opened[i] = status == HR_OK;
        if (opened[i])
            status = hr_h5_list(&own->reader, "", &own->objects, &error);
        listed = was_read(&both, i, status, &error) && listed;
    }
    if (listed)
        compare_lists(&both);
    for (int i = 0; i < 2; i++) {
        if (opened[i])
            hr_h5_reader_close(&both.sides[i].reader);
        hr_h5_objects_free(&both.sides[i].objects);
        free(both.sides[i].values.items);
    }
}
