/* `mot`: a recording's detections as MOTChallenge text. */
#include <stdlib.h>

#include "common/detection_rows.h"
#include "formats/text_output.h"
#include "job/exporter.h"

typedef struct {
    hr_detection_rows rows;
    int64_t *frame_indices;
    hr_text_file file;
    hr_bytes text;
} mot_writer;

static void put_line(mot_writer *self, size_t row)
{
    const hr_detection_rows *rows = &self->rows;
    hr_put_signed(&self->text, self->frame_indices[rows->owner[row]] + 1);
    hr_put_words(&self->text, ",");
    hr_put_signed(&self->text, rows->track[row] > 0 ? rows->track[row] : -1);
    for (int i = 0; i <= 4; i++) {
        hr_put_words(&self->text, ",");
        hr_put_float(&self->text, i < 4 ? rows->box[row][i] : rows->score[row]);
    }
    hr_put_words(&self->text, ",-1,-1,-1\n");
}

static hr_status write_lines(const hr_export_call *call, mot_writer *self, hr_error *error)
{
    const hr_stored_field *index = hr_require_field(call->result, call->table, "index", 1, error);
    const hr_stored_field *frame = hr_require_field(call->result, "detections", "frame", 1, error);
    if (!index || !frame)
        return HR_BAD_INPUT;
    self->frame_indices = hr_alloc_data(index->rows, sizeof(int64_t), error);
    if (!self->frame_indices)
        return HR_NO_MEMORY;
    HR_TRY(hr_result_read(call->result, index, 0, index->rows, HR_I64, self->frame_indices, error));
    HR_TRY(hr_text_file_open(&self->file, call->file(call, ".txt"), error));
    for (uint64_t first = 0; first < frame->rows; first += HR_DETECTION_BATCH) {
        size_t count = HR_MIN(HR_DETECTION_BATCH, frame->rows - first);
        HR_TRY(hr_read_detection_rows(call->result, "frame", first, count, &self->rows, error));
        for (size_t i = 0; i < count; i++) {
            if ((uint64_t)self->rows.owner[i] >= index->rows)
                return HR_FAIL(error, HR_BAD_INPUT, "it is damaged: a detection has no frame");
            put_line(self, i);
        }
        HR_TRY(hr_text_file_write(&self->file, &self->text, error));
    }
    return HR_OK;
}

static hr_status write_mot(hr_export_call *call, hr_error *error)
{
    mot_writer *self = HR_NEW(mot_writer, 1);
    hr_status status = hr_text_file_close(&self->file, write_lines(call, self, error), error);
    free(self->frame_indices);
    free(self->text.items);
    free(self);
    return status;
}

const hr_exporter hr_exporter_mot = {
    .name = "mot",
    .summary = "each recording's detections and tracks as MOTChallenge text",
    .version = 1,
    .sources = (const char *const[]){"video", "frames", "bag", NULL},
    .needs = (const char *const[]){"index", "detections/box", "detections/score",
                                   "?detections/track", NULL},
    .write = write_mot,
};
