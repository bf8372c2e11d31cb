/* `mot` and `mot_smooth`: a recording's tracks, or else its detections, as MOTChallenge text. */
#include <stdlib.h>

#include "common/detection_rows.h"
#include "formats/text_output.h"
#include "job/exporter.h"

typedef struct {
    bool is_smooth;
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

static hr_status read_rows(hr_result_reader *result, uint64_t first, size_t count, mot_writer *self,
                           hr_error *error)
{
    HR_TRY(hr_read_detection_rows(result, "frame", first, count, &self->rows, error));
    if (!self->is_smooth)
        return HR_OK;
    const hr_stored_field *field = hr_require_field(result, "detections", "track_box", 4, error);
    if (!field)
        return HR_BAD_INPUT;
    HR_TRY(hr_result_read(result, field, first, count, HR_F32, self->rows.box, error));
    for (size_t i = 0; i < count; i++)
        for (int side = 0; side < 2; side++)
            self->rows.box[i][2 + side] -= self->rows.box[i][side];
    return HR_OK;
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
    const char *path = call->file(call, self->is_smooth ? ".smooth.txt" : ".txt");
    HR_TRY(hr_text_file_open(&self->file, path, error));
    /* Scoring tools would take the boxes of no track for one track, in many places at once. */
    bool has_tracks = hr_result_find(call->result, "detections", "track");
    for (uint64_t first = 0; first < frame->rows; first += HR_DETECTION_BATCH) {
        size_t count = HR_MIN(HR_DETECTION_BATCH, frame->rows - first);
        HR_TRY(read_rows(call->result, first, count, self, error));
        for (size_t i = 0; i < count; i++) {
            if ((uint64_t)self->rows.owner[i] >= index->rows)
                return HR_FAIL(error, HR_BAD_INPUT, "it is damaged: a detection has no frame");
            if (!has_tracks || self->rows.track[i] > 0)
                put_line(self, i);
        }
        HR_TRY(hr_text_file_write(&self->file, &self->text, error));
    }
    return HR_OK;
}

static hr_status write_file(const hr_export_call *call, bool is_smooth, hr_error *error)
{
    mot_writer *self = HR_NEW(mot_writer, 1);
    self->is_smooth = is_smooth;
    hr_status status = hr_text_file_close(&self->file, write_lines(call, self, error), error);
    free(self->frame_indices);
    free(self->text.items);
    free(self);
    return status;
}

static hr_status write_mot(hr_export_call *call, hr_error *error)
{
    return write_file(call, false, error);
}

static hr_status write_smooth(hr_export_call *call, hr_error *error)
{
    return write_file(call, true, error);
}

static const char *const sources[] = {"video", "frames", "bag", NULL};

const hr_exporter hr_exporter_mot = {
    .name = "mot",
    .summary = "each recording's tracks, or else its detections, as MOTChallenge text",
    .version = 1,
    .sources = sources,
    .needs = (const char *const[]){"index", "detections/box", "detections/score",
                                   "?detections/track", NULL},
    .write = write_mot,
};

const hr_exporter hr_exporter_mot_smooth = {
    .name = "mot_smooth",
    .summary = "each recording's tracks as MOTChallenge text, with their smoothed boxes",
    .version = 1,
    .sources = sources,
    .needs = (const char *const[]){"index", "detections/box", "detections/score",
                                   "detections/track", "detections/track_box", NULL},
    .write = write_smooth,
};
