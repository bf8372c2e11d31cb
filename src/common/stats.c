/* A summary is, for each field in the order of their names: its name, type and width, then the
 * moments of each component. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "job/step.h"
#include "kernels/stats/moments.h"

typedef struct {
    bool of_pictures;
} options;

enum { MOST_CHANNELS = 4096 };

/* Stands for the pictures, which are no field. */
static const hr_field_spec decoded_pixels = {
    "pixels", HR_U8, {0, 0, 3}, .pixels = HR_CHANNELS_LAST};

typedef struct {
    const char *name;
    uint8_t type;
    uint32_t width;
} field_head;

static void put_head(hr_bytes *summary, field_head head)
{
    hr_put_text(summary, head.name);
    HR_PUT(summary, head.type);
    HR_PUT(summary, head.width);
}

static bool take_head(hr_cursor *cursor, field_head *head)
{
    head->name = hr_take_text(cursor);
    HR_TAKE(cursor, head->type);
    HR_TAKE(cursor, head->width);
    return !cursor->overrun && *head->name && head->type <= HR_F16 && head->width > 0;
}

/* A field of pixels has a component for each channel. One that follows the picture may not say how
 * many until it has been fitted, and then this gives 0. */
static field_head head_of(const hr_field_spec *spec)
{
    uint32_t width = spec->pixels == HR_ONE_CHANNEL      ? 1
                     : spec->pixels == HR_CHANNELS_FIRST ? spec->shape[0]
                     : spec->pixels == HR_CHANNELS_LAST  ? spec->shape[2]
                                                         : hr_spec_width(spec);
    return (field_head){spec->name, (uint8_t)spec->type, width};
}

/* Whether the next field is the one expected. An expected width of 0 becomes the one found. */
static bool take_expected_head(hr_cursor *cursor, field_head *expected)
{
    field_head head;
    if (!take_head(cursor, &head))
        return false;
    if (expected->width == 0 && head.width <= MOST_CHANNELS)
        expected->width = head.width;
    return hr_equal(head.name, expected->name) && head.type == expected->type &&
           head.width == expected->width;
}

static hr_status refuse(hr_error *error)
{
    return HR_FAIL(error, HR_BAD_INPUT, "the summary for stats is damaged, or is of other fields");
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const hr_field_spec *const *)a)->name,
                  (*(const hr_field_spec *const *)b)->name);
}

/* The caller frees the items. */
static hr_field_specs sorted_fields(const options *given, const hr_field_specs *reads)
{
    hr_field_specs fields = {0};
    for (size_t i = 0; i < reads->count; i++)
        HR_PUSH(fields, reads->items[i]);
    if (given && given->of_pictures)
        HR_PUSH(fields, &decoded_pixels);
    if (fields.count > 1)
        qsort(fields.items, fields.count, sizeof(const hr_field_spec *), by_name);
    return fields;
}

static hr_status add_pictures(const hr_step_call *call, hr_moments *moments, hr_error *error)
{
    for (size_t i = 0; i < call->wanted_rows; i++) {
        hr_picture picture = call->pictures.each[call->first_wanted_row + i];
        HR_TRY(hr_moments_add(&call->exec, call->pictures.pixels + picture.offset, HR_U8,
                              (size_t)picture.height * picture.width, 3, moments, error));
    }
    return HR_OK;
}

static hr_status add_field(const hr_step_call *call, const hr_field_spec *spec, uint32_t width,
                           hr_moments *moments, hr_error *error)
{
    size_t row_values = hr_spec_width(spec), value_bytes = hr_type_size(spec->type);
    const char *values = (const char *)hr_call_field(call, spec->name) +
                         call->first_wanted_row * row_values * value_bytes;
    if (spec->pixels != HR_CHANNELS_FIRST)
        return hr_moments_add(&call->exec, values, spec->type,
                              call->wanted_rows * (row_values / width), width, moments, error);
    size_t plane = row_values / width;
    for (size_t i = 0; i < call->wanted_rows * width; i++)
        HR_TRY(hr_moments_add(&call->exec, values + i * plane * value_bytes, spec->type, plane, 1,
                              &moments[i % width], error));
    return HR_OK;
}

static hr_status summarise_field(const hr_step_call *call, const hr_field_spec *spec,
                                 hr_bytes *summary, hr_error *error)
{
    field_head head = head_of(spec);
    if (head.width == 0)
        return HR_FAIL(error, HR_BAD_USAGE, "the shape of '%s' is not known", spec->name);
    hr_moments *moments = HR_NEW(hr_moments, head.width);
    hr_status status = spec == &decoded_pixels ? add_pictures(call, moments, error)
                                               : add_field(call, spec, head.width, moments, error);
    put_head(summary, head);
    for (uint32_t i = 0; i < head.width; i++)
        hr_moments_put(summary, &moments[i]);
    free(moments);
    return status;
}

static hr_status summarise(const hr_step_call *call, hr_bytes *summary, hr_error *error)
{
    if (call->wanted_rows == 0)
        return HR_OK;
    hr_field_specs fields = sorted_fields(call->options, call->reads);
    hr_status status = HR_OK;
    for (size_t i = 0; i < fields.count && status == HR_OK; i++)
        status = summarise_field(call, fields.items[i], summary, error);
    free(fields.items);
    if (status != HR_OK)
        summary->count = 0;
    return status;
}

/* `total` is NULL if nothing has been seen. */
static bool merge_field(hr_cursor *total, hr_cursor *part, hr_bytes *merged)
{
    field_head head;
    if (!take_head(part, &head) || (total && !take_expected_head(total, &head)))
        return false;
    put_head(merged, head);
    for (uint32_t i = 0; i < head.width; i++) {
        hr_moments sum = {0};
        hr_moments addition;
        if (!hr_moments_take(part, &addition) || (total && !hr_moments_take(total, &sum)))
            return false;
        hr_moments_merge(&sum, &addition);
        hr_moments_put(merged, &sum);
    }
    return true;
}

static hr_status merge(hr_bytes *total, const hr_bytes *summary, hr_error *error)
{
    if (summary->count == 0)
        return HR_OK;
    hr_cursor earlier = hr_cursor_over(total);
    hr_cursor part = hr_cursor_over(summary);
    hr_bytes merged = {0};
    bool sound = true;
    while (sound && part.left > 0)
        sound = merge_field(total->count > 0 ? &earlier : NULL, &part, &merged);
    if (!sound || earlier.left > 0) {
        free(merged.items);
        return refuse(error);
    }
    free(total->items);
    *total = merged;
    return HR_OK;
}

#define FIELDS_UNIT "that of the field"
enum { COUNT, MEAN, DEVIATION, LEAST, GREATEST, COLUMNS };
static const hr_field_spec outcome_specs[COLUMNS + 1] = {
    [COUNT] = {"count", HR_I64, .unit = "1", .meaning = "values that are not NaN"},
    [MEAN] = {"mean", HR_F64, .unit = FIELDS_UNIT, .meaning = "arithmetic mean"},
    [DEVIATION] = {"std", HR_F64, .unit = FIELDS_UNIT, .meaning = "population standard deviation"},
    [LEAST] = {"min", HR_F64, .unit = FIELDS_UNIT, .meaning = "least value"},
    [GREATEST] = {"max", HR_F64, .unit = FIELDS_UNIT, .meaning = "greatest value"},
};

/* `total` is NULL if nothing has been seen. */
static hr_status conclude_field(hr_cursor *total, field_head head, hr_table *table, hr_error *error)
{
    if (total && !take_expected_head(total, &head))
        return refuse(error);
    table->rows = head.width;
    void *columns[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) {
        columns[i] = hr_table_add(table, outcome_specs[i].name, outcome_specs[i].type, 1, error);
        if (!columns[i])
            return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < head.width; i++) {
        hr_moments moments = {0};
        if (total && !hr_moments_take(total, &moments))
            return refuse(error);
        hr_statistics found = hr_moments_conclude(&moments, (hr_type)head.type);
        ((int64_t *)columns[COUNT])[i] = (int64_t)moments.count;
        ((double *)columns[MEAN])[i] = found.mean;
        ((double *)columns[DEVIATION])[i] = found.deviation;
        ((double *)columns[LEAST])[i] = found.least;
        ((double *)columns[GREATEST])[i] = found.greatest;
    }
    return HR_OK;
}

static hr_status conclude(const void *given, const hr_field_specs *reads, const hr_bytes *total,
                          hr_outcomes *outcomes, hr_error *error)
{
    hr_field_specs fields = sorted_fields(given, reads);
    hr_cursor cursor = hr_cursor_over(total);
    hr_status status = HR_OK;
    for (size_t i = 0; i < fields.count && status == HR_OK; i++) {
        field_head head = head_of(fields.items[i]);
        hr_table table = {0};
        status = conclude_field(total->count > 0 ? &cursor : NULL, head, &table, error);
        if (status == HR_OK)
            HR_PUSH(*outcomes,
                    (hr_outcome){hr_format("stats/%s", head.name), outcome_specs, table});
        else
            hr_table_free(&table);
    }
    free(fields.items);
    return status == HR_OK && cursor.left > 0 ? refuse(error) : status;
}

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    (void)error;
    if (!hr_equal(preparation->table, "images"))
        return HR_OK;
    if (hr_field_before(preparation, "tensor"))
        hr_will_read(preparation, "tensor");
    else
        ((options *)given)->of_pictures = preparation->sees_pictures = true;
    return HR_OK;
}

const hr_step hr_step_stats = {
    .name = "stats",
    .summary = "count, mean, standard deviation and range of each field over the whole pipeline",
    .help =
        "Writes a table /<pipeline>/stats/<field> to index.h5 for each stored field that exists "
        "before this step, with one row for each component and the columns count, mean, std (of "
        "the population), min and max. NaN is skipped. An infinite value counts and shows in "
        "min or max; it makes mean infinite, or NaN if both signs occur, and std NaN. Sums are "
        "exact, so ranks, order and tiling do not change a bit. A field of pixels gets one row for "
        "each channel. On images it also covers `tensor`, stored or not, or without a `preprocess` "
        "before it the decoded pixels, as stats/pixels.",
    .version = 1,
    .scope = HR_SCOPE_PIPELINE,
    .options = (const hr_option[]){{0}},
    .options_size = sizeof(options),
    .reads = (const char *const[]){NULL},
    .reads_kept_fields = true,
    .writes = (const hr_field_spec[]){{0}},
    .least_device_rows = 100000,
    .prepare = prepare,
    .summarise = summarise,
    .merge = merge,
    .conclude = conclude,
};
