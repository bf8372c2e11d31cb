#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "formats/mot_reader.h"
#include "job/step.h"

typedef struct {
    char *file, *label;
    double min_score;
    const char *names[2];
} options;

static const hr_option option_table[] = {
    {.name = "file",
     .help = "MOT text, such as \"{dir}/{stem}.txt\"",
     .kind = HR_OPTION_COMPANION,
     .offset = offsetof(options, file),
     .required = true},
    {.name = "label",
     .help = "the class of every box",
     .kind = HR_OPTION_TEXT,
     .offset = offsetof(options, label),
     .initial = "person"},
    {.name = "min_score",
     .help = "leaves out boxes that score less",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, min_score),
     .nan_unless_given = true},
    {0},
};

static const char detections[] = "detections";

enum { FRAME, BOX, SCORE, LABEL, COUNT, BEST_SCORE };

static const hr_field_spec writes[] = {
    [FRAME] = {"frame", HR_I64, .unit = "1", .meaning = "row of /frames", .table = detections,
               .is_row_number = true},
    [BOX] = {"box", HR_F32, .shape = {4}, .unit = "px",
             .meaning = "x1, y1, x2, y2 in upright source pixels", .table = detections},
    [SCORE] = {"score", HR_F32, .unit = "1", .meaning = "the detector's confidence",
               .table = detections},
    [LABEL] = {"label", HR_I32, .unit = "1", .meaning = "the class", .table = detections},
    [COUNT] = {"count", HR_F64, .unit = "1", .meaning = "detections in the frame"},
    [BEST_SCORE] = {"best_score", HR_F64, .unit = "1",
                    .meaning = "highest score in the frame; 0 without detections"},
    {0},
};

static hr_status prepare(void *prepared, hr_preparation *preparation, hr_error *error)
{
    (void)error;
    options *given = prepared;
    given->names[0] = given->label;
    for (int i = 0; writes[i].name; i++) {
        hr_field_spec spec = writes[i];
        spec.names = i == LABEL ? given->names : NULL;
        hr_will_write(preparation, spec);
    }
    return HR_OK;
}

static hr_status companions(const void *given, const hr_input *input, hr_box box, hr_strings *paths,
                            hr_error *error)
{
    (void)box;
    (void)error;
    HR_PUSH(*paths, hr_companion_path(((const options *)given)->file, input));
    return HR_OK;
}

/* The boxes settle a tie, so that the order of the file's lines cannot show. */
static int by_frame_then_score(const void *left, const void *right)
{
    const hr_mot_box *a = left, *b = right;
    if (a->frame != b->frame)
        return a->frame < b->frame ? -1 : 1;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    for (int i = 0; i < 4; i++)
        if (a->box[i] != b->box[i])
            return a->box[i] < b->box[i] ? -1 : 1;
    return 0;
}

/* Sampling drops a few frames at the end. More than that suggests a file of another video. */
static void warn_if_longer(const hr_step_call *call, const char *path, int64_t last_frame)
{
    const int64_t *index = hr_table_find(call->table, "index")->host;
    size_t rows = call->table->rows;
    int64_t widest_step = 1;
    for (size_t i = 1; i < rows; i++)
        widest_step = HR_MAX(widest_step, index[i] - index[i - 1]);
    if (rows > 1 && last_frame > index[rows - 1] + 2 * widest_step)
        hr_log_warning("%s goes on to frame %lld, but %s ends near frame %lld", path,
                       (long long)last_frame, call->input->name, (long long)index[rows - 1] + 1);
}

/* Keeps the sorted boxes of the frames that were read, and turns their frames into rows. */
static void keep_wanted(const hr_step_call *call, hr_mot_boxes *boxes)
{
    const int64_t *index = hr_table_find(call->table, "index")->host;
    float min_score = (float)((const options *)call->options)->min_score;
    size_t kept = 0, row = 0, rows = call->table->rows;
    for (size_t i = 0; i < boxes->count; i++) {
        hr_mot_box box = boxes->items[i];
        while (row < rows && index[row] + 1 < box.frame)
            row++;
        if (row == rows || index[row] + 1 != box.frame || box.score < min_score)
            continue;
        box.frame = (int64_t)row;
        boxes->items[kept++] = box;
    }
    boxes->count = kept;
}

static void write_signals(const hr_step_call *call, const hr_mot_boxes *boxes)
{
    double *count = hr_call_field(call, writes[COUNT].name);
    double *best_score = hr_call_field(call, writes[BEST_SCORE].name);
    for (size_t row = 0, next = 0; row < call->table->rows; row++) {
        size_t first = next;
        while (next < boxes->count && boxes->items[next].frame == (int64_t)row)
            next++;
        if (count)
            count[row] = (double)(next - first);
        if (best_score)
            best_score[row] = next > first ? boxes->items[first].score : 0;
    }
}

static hr_status write_detections(const hr_step_call *call, const hr_mot_boxes *boxes,
                                  hr_error *error)
{
    if (!hr_call_needs_side(call, detections))
        return HR_OK;
    size_t first = 0;
    HR_TRY(hr_call_add_rows(call, detections, boxes->count, &first, error));
    int64_t *frame = hr_call_side_field(call, detections, writes[FRAME].name);
    float(*box)[4] = hr_call_side_field(call, detections, writes[BOX].name);
    float *score = hr_call_side_field(call, detections, writes[SCORE].name);
    int32_t *label = hr_call_side_field(call, detections, writes[LABEL].name);
    for (size_t i = 0; i < boxes->count; i++) {
        frame[first + i] = boxes->items[i].frame;
        memcpy(box[first + i], boxes->items[i].box, sizeof *box);
        score[first + i] = boxes->items[i].score;
        label[first + i] = 0;
    }
    return HR_OK;
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    char *path = hr_companion_path(((const options *)call->options)->file, call->input);
    hr_mot_boxes boxes;
    hr_status status = hr_mot_read(path, &boxes, error);
    if (status == HR_OK && boxes.count > 0) {
        qsort(boxes.items, boxes.count, sizeof *boxes.items, by_frame_then_score);
        warn_if_longer(call, path, boxes.items[boxes.count - 1].frame);
    }
    if (status == HR_OK) {
        keep_wanted(call, &boxes);
        write_signals(call, &boxes);
        status = write_detections(call, &boxes, error);
    }
    free(boxes.items);
    free(path);
    return status;
}

const hr_step hr_step_import_detections = {
    .name = "import_detections",
    .summary = "boxes from a MOT text file, in place of a model",
    .help = "Reads lines of frame, id, left, top, width, height and score. Frame 1 is the source's "
            "`index` 0, and boxes on frames that `fps` skips are left out. Ids in the file are "
            "ignored; `track` gives new ones.",
    .version = 1,
    .scope = HR_SCOPE_INPUT,
    .tables = (const char *const[]){"frames", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .reads = (const char *const[]){"index", NULL},
    .writes = writes,
    .prepare = prepare,
    .companions = companions,
    .host_only = true,
    .run = run,
};
