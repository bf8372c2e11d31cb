#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "image/model/detector.h"
#include "image/model/loading.h"
#include "image/model/passes.h"

typedef struct {
    hr_detector_options given;
    hr_detector detector;
    const char *row_field;
} options;

/* In the order of hr_family. */
static const char *const families[] = {"auto", "yolo", "yolo_end2end", "yolov5", "rtdetr",
                                       "detr", NULL};

static const hr_option option_table[] = {
    HR_MODEL_OPTION,
    {.name = "threshold",
     .help = "the score that a box must pass; by default 0.25 for YOLO, and else 0.5",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, given.threshold),
     .most = 1,
     .nan_unless_given = true},
    {.name = "classes",
     .help = "the classes to keep, by name or number; by default all",
     .kind = HR_OPTION_WORDS,
     .offset = offsetof(options, given.classes)},
    {.name = "iou",
     .help = "drop a box that overlaps a better one by more; by default as the family does",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, given.iou),
     .most = 1,
     .nan_unless_given = true},
    {.name = "across_classes",
     .help = "let a better box of any class drop one that overlaps it",
     .kind = HR_OPTION_FLAG,
     .offset = offsetof(options, given.across_classes),
     .initial = "false"},
    {.name = "max_detections",
     .help = "the most boxes in one picture",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(options, given.max_detections),
     .initial = "300",
     .least = 1,
     .most = 30000},
    {.name = "clip",
     .help = "cut boxes off at the picture's edges, as YOLO's always are",
     .kind = HR_OPTION_FLAG,
     .offset = offsetof(options, given.clip),
     .initial = "false"},
    {.name = "family",
     .help = "how the outputs are read; `auto` tells from the model",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, given.family),
     .initial = "auto",
     .choices = families,
     .synonyms = (const char *const[]){"rt-detr", "rtdetr", "rt_detr", "rtdetr", NULL}},
    {.name = "names",
     .help = "the names of the classes 0, 1, 2 and so on, in place of the model's",
     .kind = HR_OPTION_WORDS,
     .offset = offsetof(options, given.names)},
    {.name = "names_file",
     .help = "the same from a text file, one on each line",
     .kind = HR_OPTION_PATH,
     .offset = offsetof(options, given.names_file)},
    HR_OTHER_MODEL_OPTIONS,
    {0},
};

#define DETECTIONS "detections"

enum { IMAGE, FRAME, BOX, SCORE, LABEL, COUNT, BEST_SCORE };

static const hr_field_spec writes[] = {
    [IMAGE] = {.name = "image",
               .type = HR_I64,
               .unit = "1",
               .meaning = "on images: the row of /images",
               .table = DETECTIONS,
               .is_row_number = true},
    [FRAME] = {.name = "frame",
               .type = HR_I64,
               .unit = "1",
               .meaning = "on frames: the row of /frames",
               .table = DETECTIONS,
               .is_row_number = true},
    [BOX] = {.name = "box",
             .type = HR_F32,
             .shape = {4},
             .unit = "px",
             .meaning = "x1, y1, x2, y2 in the upright source",
             .table = DETECTIONS},
    [SCORE] = {.name = "score",
               .type = HR_F32,
               .unit = "1",
               .meaning = "the model's confidence, from 0 to 1",
               .table = DETECTIONS},
    [LABEL] = {.name = "label",
               .type = HR_I32,
               .unit = "1",
               .meaning = "the class; the attribute `names` spells it",
               .table = DETECTIONS},
    [COUNT] = {.name = "count",
               .type = HR_F64,
               .unit = "1",
               .meaning = "on frames: the number of detections"},
    [BEST_SCORE] = {.name = "best_score",
                    .type = HR_F64,
                    .unit = "1",
                    .meaning = "on frames: the highest score, or 0 without detections"},
    {0},
};

static hr_status prepare(void *own, hr_preparation *preparation, hr_error *error)
{
    options *o = own;
    if (!preparation->has_pictures)
        return HR_FAIL(error, HR_BAD_USAGE, "this source has no pictures to detect anything in");
    HR_TRY(hr_detector_prepare(&o->given, preparation, &o->detector, error));
    bool on_frames = hr_equal(preparation->table, "frames");
    hr_field_spec label = writes[LABEL];
    if (o->detector.names.count > 0)
        label.names = (const char *const *)o->detector.names.items;
    o->row_field = writes[on_frames ? FRAME : IMAGE].name;
    hr_will_write(preparation, writes[on_frames ? FRAME : IMAGE]);
    hr_will_write(preparation, writes[BOX]);
    hr_will_write(preparation, writes[SCORE]);
    hr_will_write(preparation, label);
    if (on_frames) {
        hr_will_write(preparation, writes[COUNT]);
        hr_will_write(preparation, writes[BEST_SCORE]);
    }
    return HR_OK;
}

static void release(void *own)
{
    hr_detector_free(&((options *)own)->detector);
}

static hr_status open_model(const void *own, hr_device *device, void **state, hr_error *error)
{
    const hr_detector *detector = &((const options *)own)->detector;
    if (detector->head.is_guessed)
        hr_log_warning(
            "detect: only the model's name or shapes suggest `family: %s`; set it to be sure",
            families[detector->head.family]);
    hr_onnx_session *session = NULL;
    HR_TRY(hr_model_load(&detector->model, "detect", device, &session, error));
    *state = session;
    return HR_OK;
}

static void close_model(void *state)
{
    hr_onnx_close(state);
}

/* What has been found so far, by row of the call's table. */
typedef struct {
    const hr_detector *detector;
    hr_found_box *boxes; /* room for the most in each row */
    uint32_t *counts;
} findings;

static hr_status keep_boxes(const findings *all, size_t row, const hr_found_box *boxes,
                            uint32_t count, hr_error *error)
{
    size_t names = all->detector->names.count;
    for (uint32_t i = 0; i < count; i++)
        if (names > 0 && (size_t)boxes[i].label >= names)
            return HR_FAIL(error, HR_BAD_INPUT, "the model found class %d, but only %zu have names",
                           boxes[i].label, names);
    memcpy(all->boxes + row * all->detector->rules.most, boxes, count * sizeof *boxes);
    all->counts[row] = count;
    return HR_OK;
}

static hr_status take_pass(void *context, const hr_model_pass *pass, hr_error *error)
{
    const findings *all = context;
    const hr_detector *detector = all->detector;
    size_t pictures = pass->batch.pictures.count, most = detector->rules.most;
    hr_raw_boxes raw;
    HR_TRY(hr_read_head(&detector->head, pass->outputs, pass->slots, &raw, error));
    hr_found_box *boxes = hr_alloc_data(pictures * most, sizeof *boxes, error);
    if (!boxes)
        return HR_NO_MEMORY;
    uint32_t *counts = HR_NEW(uint32_t, pictures);
    hr_box_mapping *mappings = HR_NEW(hr_box_mapping, pictures);
    for (size_t i = 0; i < pictures; i++)
        mappings[i] = hr_head_mapping(&detector->model, &detector->head,
                                      pass->batch.pictures.each[i], pass->batch.placements[i]);
    hr_status status = hr_decode_boxes(&pass->exec, &raw, &detector->rules, mappings, pictures,
                                       boxes, counts, error);
    for (size_t i = 0; status == HR_OK && i < pictures; i++)
        status = keep_boxes(all, pass->rows[i], boxes + i * most, counts[i], error);
    free(mappings);
    free(counts);
    free(boxes);
    return status;
}

static hr_status write_signal(const hr_step_call *call, const findings *all, int signal,
                              hr_error *error)
{
    double *field = hr_call_field(call, writes[signal].name);
    if (!field)
        return HR_OK;
    field += call->first_wanted_row;
    double *values = call->exec.stream ? HR_NEW(double, call->wanted_rows) : field;
    for (size_t i = 0; i < call->wanted_rows; i++) {
        size_t row = call->first_wanted_row + i;
        values[i] = all->counts[row];
        if (signal == BEST_SCORE && all->counts[row] > 0)
            values[i] = all->boxes[row * all->detector->rules.most].score;
    }
    if (!call->exec.stream)
        return HR_OK;
    hr_status status =
        hr_upload(call->exec.stream, field, values, call->wanted_rows * sizeof *values, error);
    free(values);
    return status;
}

static hr_status write_detections(const hr_step_call *call, const findings *all, hr_error *error)
{
    size_t total = 0, at = 0, end = call->first_wanted_row + call->wanted_rows;
    for (size_t row = 0; row < end; row++)
        total += all->counts[row];
    HR_TRY(hr_call_add_rows(call, DETECTIONS, total, &at, error));
    const char *row_field = ((const options *)call->options)->row_field;
    int64_t *rows = hr_call_side_field(call, DETECTIONS, row_field);
    float *corners = hr_call_side_field(call, DETECTIONS, writes[BOX].name);
    float *scores = hr_call_side_field(call, DETECTIONS, writes[SCORE].name);
    int32_t *labels = hr_call_side_field(call, DETECTIONS, writes[LABEL].name);
    for (size_t row = 0; row < end; row++) {
        const hr_found_box *box = all->boxes + row * all->detector->rules.most;
        for (uint32_t i = 0; i < all->counts[row]; i++, at++, box++) {
            rows[at] = (int64_t)row;
            memcpy(corners + 4 * at, box->corners, sizeof box->corners);
            scores[at] = box->score;
            labels[at] = box->label;
        }
    }
    return HR_OK;
}

static hr_status find_and_write(const hr_step_call *call, findings *all, hr_error *error)
{
    HR_TRY(hr_model_run(&all->detector->model, call->state, call, take_pass, all, error));
    HR_TRY(write_signal(call, all, COUNT, error));
    HR_TRY(write_signal(call, all, BEST_SCORE, error));
    /* Last, so that a call that is made again has added no rows. */
    return hr_call_needs_side(call, DETECTIONS) ? write_detections(call, all, error) : HR_OK;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    findings all = {.detector = &((const options *)call->options)->detector};
    size_t rows = call->first_wanted_row + call->wanted_rows;
    all.boxes = hr_alloc_data(rows * all.detector->rules.most, sizeof *all.boxes, error);
    if (!all.boxes)
        return HR_NO_MEMORY;
    all.counts = HR_NEW(uint32_t, rows);
    hr_status status = find_and_write(call, &all, error);
    free(all.counts);
    free(all.boxes);
    return status;
}

const hr_step hr_step_detect = {
    .name = "detect",
    .summary = "objects in each picture, from an ONNX detector",
    .help =
        "Runs a YOLO, an RT-DETR or a DETR with ONNX Runtime. Its family, its preprocessing and "
        "the names of its classes are read from the model, unless the options or a "
        "`preprocess` step before it say otherwise. A picture's detections are stored by "
        "falling score.",
    .version = 1,
    .scope = HR_SCOPE_UNIT,
    .tables = (const char *const[]){"images", "frames", NULL},
    .sees_pictures = true,
    .options = option_table,
    .options_size = sizeof(options),
    .reads = (const char *const[]){NULL},
    .writes = writes,
    .prepare = prepare,
    .release = release,
    .open = open_model,
    .close = close_model,
    .run = run,
};
