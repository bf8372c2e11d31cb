/* `coco`: a pipeline's images and detections as one COCO annotation file. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/detection_rows.h"
#include "formats/text_output.h"
#include "job/exporter.h"

enum { COCO_CLASSES = 80, MOST_ID_DIGITS = 15, COCO_ID_DIGITS = 12, MOST_LABEL = 1 << 24 };

typedef struct {
    hr_detection_rows rows;
    hr_text_file file;
    hr_bytes text, images;
    bool numbered; /* the images' names give their ids */
    uint64_t image_count, annotation_count;
    hr_strings names;
    HR_LIST(bool) used; /* by label */
} coco_writer;

/* The id in 000000139.jpg or COCO_val2014_000000000139.jpg; else -1. */
static int64_t number_in(const char *name)
{
    const char *slash = strrchr(name, '/');
    name = slash ? slash + 1 : name;
    const char *bar = strrchr(name, '_');
    const char *number = bar ? bar + 1 : name;
    size_t digits = strspn(number, "0123456789");
    bool fits = bar ? digits == COCO_ID_DIGITS : digits > 0 && digits <= MOST_ID_DIGITS;
    return fits && (number[digits] == '.' || !number[digits]) ? strtoll(number, NULL, 10) : -1;
}

static int by_number(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

static bool are_numbered(const char *const *names, size_t count)
{
    int64_t *numbers = HR_NEW(int64_t, count);
    for (size_t i = 0; i < count; i++)
        numbers[i] = number_in(names[i]);
    qsort(numbers, count, sizeof *numbers, by_number);
    bool numbered = true;
    for (size_t i = 0; i < count; i++)
        numbered &= numbers[i] > (i > 0 ? numbers[i - 1] : -1);
    free(numbers);
    return numbered;
}

/* Models number COCO's 80 classes from 0, where the data set's own ids have gaps. */
static int64_t category_of(const coco_writer *self, int64_t label)
{
    static const int gaps[] = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
    char *const *names = self->names.items;
    if (self->names.count != COCO_CLASSES || !hr_equal(names[0], "person") ||
        !hr_equal(names[COCO_CLASSES - 1], "toothbrush"))
        return label;
    int64_t id = label + 1;
    for (size_t i = 0; i < HR_COUNT_OF(gaps); i++)
        id += id >= gaps[i];
    return id;
}

static void put_integer(hr_bytes *out, const char *before, int64_t number)
{
    hr_put_words(out, before);
    hr_put_signed(out, number);
}

static void put_number(hr_bytes *out, const char *before, float number)
{
    hr_put_words(out, before);
    if (isfinite(number))
        hr_put_float(out, number);
    else
        hr_put_words(out, "null");
}

static void put_annotation(coco_writer *self, int64_t image, size_t row)
{
    hr_bytes *out = &self->text;
    const float *box = self->rows.box[row];
    int32_t label = self->rows.label[row];
    while (self->used.count <= (size_t)label)
        HR_PUSH(self->used, false);
    self->used.items[label] = true;
    hr_put_words(out, self->annotation_count++ > 0 ? ",\n" : "\n");
    put_integer(out, "{\"id\":", (int64_t)self->annotation_count);
    put_integer(out, ",\"image_id\":", image);
    put_integer(out, ",\"category_id\":", category_of(self, label));
    for (int i = 0; i < 4; i++)
        put_number(out, i == 0 ? ",\"bbox\":[" : ",", box[i]);
    put_number(out, "],\"area\":", box[2] * box[3]);
    put_number(out, ",\"iscrowd\":0,\"score\":", self->rows.score[row]);
    hr_put_words(out, "}");
}

static hr_status write_annotations(const hr_export_call *call, coco_writer *self, int64_t image,
                                   hr_error *error)
{
    hr_row_range range;
    HR_TRY(hr_result_rows_of(call->result, "detections", call->table, call->row, &range, error));
    for (uint64_t done = 0; done < range.count; done += HR_DETECTION_BATCH) {
        size_t count = HR_MIN(HR_DETECTION_BATCH, range.count - done);
        HR_TRY(hr_read_detection_rows(call->result, "image", range.first + done, count, &self->rows,
                                      error));
        for (size_t i = 0; i < count; i++) {
            if (self->rows.label[i] < 0 || self->rows.label[i] > MOST_LABEL)
                return HR_FAIL(error, HR_BAD_INPUT, "%s has a detection with the label %d",
                               call->input.name, self->rows.label[i]);
            put_annotation(self, image, i);
        }
        HR_TRY(hr_text_file_write(&self->file, &self->text, error));
    }
    return HR_OK;
}

static hr_status add_image(const hr_export_call *call, coco_writer *self, hr_error *error)
{
    const hr_stored_field *sizes = hr_require_field(call->result, call->table, "size", 2, error);
    const hr_stored_field *labels = hr_require_field(call->result, "detections", "label", 1, error);
    if (!sizes || !labels)
        return HR_BAD_INPUT;
    for (const char *const *name = labels->spec.names; self->image_count == 0 && name && *name;
         name++)
        HR_PUSH(self->names, hr_copy(*name));
    int64_t size[2];
    HR_TRY(hr_result_read(call->result, sizes, call->row, 1, HR_I64, size, error));
    hr_put_words(&self->images, self->image_count++ > 0 ? ",\n" : "\n");
    int64_t id = self->numbered ? number_in(call->input.name) : (int64_t)self->image_count;
    put_integer(&self->images, "{\"id\":", id);
    hr_put_words(&self->images, ",\"file_name\":");
    hr_put_json_text(&self->images, call->input.name);
    put_integer(&self->images, ",\"height\":", size[0]);
    put_integer(&self->images, ",\"width\":", size[1]);
    hr_put_words(&self->images, "}");
    return write_annotations(call, self, id, error);
}

static void put_categories(coco_writer *self)
{
    const char *separator = "\n";
    for (size_t label = 0; label < HR_MAX(self->names.count, self->used.count); label++) {
        const char *name = label < self->names.count ? self->names.items[label] : "";
        bool is_used = label < self->used.count && self->used.items[label];
        if (!is_used && (!*name || hr_equal(name, "N/A")))
            continue;
        char *number = hr_format("%zu", label);
        hr_put_words(&self->text, separator);
        put_integer(&self->text, "{\"id\":", category_of(self, (int64_t)label));
        hr_put_words(&self->text, ",\"name\":");
        hr_put_json_text(&self->text, *name ? name : number);
        hr_put_words(&self->text, ",\"supercategory\":\"\"}");
        free(number);
        separator = ",\n";
    }
}

static hr_status write_document(hr_export_call *call, coco_writer *self, hr_error *error)
{
    HR_TRY(hr_text_file_open(&self->file, call->file(call, "coco.json"), error));
    hr_put_words(&self->text, "{\"info\":{\"description\":\"Detections by Harrow\"},"
                              "\"licenses\":[],\n\"annotations\":[");
    HR_TRY(call->next_image(call, error));
    while (call->result) {
        HR_TRY(add_image(call, self, error));
        HR_TRY(call->next_image(call, error));
    }
    hr_put_words(&self->text, "],\n\"categories\":[");
    put_categories(self);
    hr_put_words(&self->text, "],\n\"images\":[");
    hr_put_words(&self->images, "]}\n");
    HR_TRY(hr_text_file_write(&self->file, &self->text, error));
    return hr_text_file_write(&self->file, &self->images, error);
}

static hr_status write_coco(hr_export_call *call, hr_error *error)
{
    coco_writer *self = HR_NEW(coco_writer, 1);
    self->numbered = are_numbered(call->names, call->name_count);
    hr_status status = hr_text_file_close(&self->file, write_document(call, self, error), error);
    hr_strings_free(&self->names);
    free(self->used.items);
    free(self->images.items);
    free(self->text.items);
    free(self);
    return status;
}

const hr_exporter hr_exporter_coco = {
    .name = "coco",
    .summary = "a pipeline's images and detections as one COCO annotation file",
    .version = 1,
    .sources = (const char *const[]){"images", NULL},
    .needs = (const char *const[]){"size", "detections/box", "detections/score", "detections/label",
                                   NULL},
    .write = write_coco,
};
