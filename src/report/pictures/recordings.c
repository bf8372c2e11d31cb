/* A sample of a pipeline's recordings: some frames of each, its paths and its signals. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "report/pictures/panel.h"
#include "report/pictures/playback.h"
#include "run/folder/layout.h"

static const double SECONDS_A_PIXEL = 8e-9;

/* Only a segment's first frame can be had without decoding those before it. */
enum { LONGEST_WALK = 300, BOX_SEARCH = 50 };

typedef struct {
    hr_panel *panel;
    const hr_record *record;
    const hr_stored_field *indices; /* NULL if they are the row numbers, and were not kept */
    uint64_t rows;
    hr_playback playback;
    bool is_first; /* of the pipeline's pictures */
    size_t segment;
    uint64_t row; /* of the frame in hand; UINT64_MAX if there is none */
} viewer;

static uint64_t row_of(const viewer *self, int64_t index)
{
    if (!self->indices)
        return (uint64_t)index < self->rows ? (uint64_t)index : UINT64_MAX;
    for (uint64_t low = 0, high = self->rows; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        int64_t found;
        if (!hr_panel_read(self->panel, self->indices, middle, 1, HR_I64, &found))
            break;
        if (found == index)
            return middle;
        if (found < index)
            low = middle + 1;
        else
            high = middle;
    }
    return UINT64_MAX;
}

/* Passes over frames that the result lacks, such as those with no partner in a stereo pair. */
static hr_status step(viewer *self, hr_error *error)
{
    int64_t index = 0;
    for (self->row = UINT64_MAX; self->row == UINT64_MAX && index >= 0;) {
        HR_TRY(hr_playback_next(&self->playback, &index, error));
        self->row = index < 0 ? UINT64_MAX : row_of(self, index);
    }
    return HR_OK;
}

static double frame_seconds(const viewer *self)
{
    return SECONDS_A_PIXEL * self->record->facts.probe.height * self->record->facts.probe.width;
}

/* The row from `first` on, and before `end`, that has the most boxes. */
static uint64_t busiest_row(hr_panel *panel, uint64_t first, uint64_t end)
{
    uint64_t best = first, most = 0;
    for (uint64_t row = first; row < HR_MIN(end, first + BOX_SEARCH); row++) {
        uint64_t boxes = hr_count_boxes(panel, "frames", row);
        best = boxes > most ? row : best;
        most = HR_MAX(most, boxes);
    }
    return best;
}

static hr_status enter_segment(viewer *self, size_t segment, hr_error *error)
{
    self->segment = segment;
    HR_TRY(hr_playback_seek(&self->playback, segment, error));
    return step(self, error);
}

/* Goes to the segment where `target` would be if all were equal, and on towards it if there is
 * time. */
static hr_status approach(viewer *self, uint64_t target, hr_error *error)
{
    size_t segments = self->playback.cutting.segments.count;
    size_t segment = (size_t)((double)target / (double)self->rows * (double)segments);
    bool is_ahead = self->row == UINT64_MAX || segment > self->segment;
    HR_TRY(is_ahead ? enter_segment(self, segment, error) : step(self, error));
    if (self->row != UINT64_MAX && self->row > target && is_ahead && segment > 0 &&
        self->panel->ample)
        HR_TRY(enter_segment(self, segment - 1, error));
    for (int walked = 0; self->panel->ample && walked < LONGEST_WALK; walked++) {
        if (self->row == UINT64_MAX && self->segment + 1 < segments)
            HR_TRY(enter_segment(self, self->segment + 1, error));
        else if (self->row < target && hr_panel_affords(self->panel, frame_seconds(self), false))
            HR_TRY(step(self, error));
    }
    return HR_OK;
}

static void show_frame(const viewer *self, uint64_t row, const uint8_t *rgb, const uint32_t size[2])
{
    hr_panel *panel = self->panel;
    int64_t number = (int64_t)row;
    double time = NAN;
    const char *kind =
        hr_panel_read(panel, self->indices, row, 1, HR_I64, &number) ? "frame" : "row";
    hr_panel_read(panel, hr_panel_field(panel, "frames", "time", 1), row, 1, HR_F64, &time);
    char *caption = isfinite(time) ? hr_format("%s %" PRId64 ", %.2f s", kind, number, time)
                                   : hr_format("%s %" PRId64, kind, number);
    hr_show_picture(panel, "frames", row, rgb, size, caption);
    hr_show_pixel_fields(panel, "frames", row, !rgb);
    free(caption);
}

static uint64_t target_row(hr_panel *panel, uint64_t rows, size_t number, size_t count)
{
    return busiest_row(panel, (4 * number + 1) * rows / (4 * count), (number + 1) * rows / count);
}

/* Returns how many it showed. */
static size_t play(viewer *self, const char *path, size_t count)
{
    hr_panel *panel = self->panel;
    hr_playback *playback = &self->playback;
    hr_error error;
    char *scratch = hr_private_path(panel->output, ".");
    hr_input input = {path, self->record->name};
    hr_status status = hr_playback_open(playback, panel->recipe, input, scratch, &error);
    size_t shown = 0;
    uint64_t last_shown = 0;
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        if (!hr_panel_affords(panel, frame_seconds(self), self->is_first && i == 0))
            break;
        status = approach(self, target_row(panel, self->rows, i, count), &error);
        if (status != HR_OK || self->row == UINT64_MAX || (shown > 0 && self->row <= last_shown))
            continue;
        hr_picture picture = playback->pictures.list.items[0];
        show_frame(self, self->row, playback->pictures.pixels + picture.offset,
                   (uint32_t[]){picture.height, picture.width});
        last_shown = self->row;
        shown++;
    }
    if (status != HR_OK)
        hr_panel_note(panel, self->record->name, error.text);
    hr_playback_close(playback);
    free(scratch);
    return shown;
}

static bool was_rectified(const hr_panel *panel)
{
    const char *camera = hr_attributes_find(hr_result_attributes(panel->reader), "camera");
    return camera && strstr(camera, "\"warped\":true");
}

static uint64_t count_rows(const hr_panel *panel)
{
    size_t count;
    const hr_stored_field *fields = hr_result_fields(panel->reader, &count);
    for (size_t i = 0; i < count; i++)
        if (hr_equal(fields[i].spec.table, "frames"))
            return fields[i].rows;
    return 0;
}

/* Whether row i is frame i: none was passed over, lost or left without a partner. */
static bool has_every_frame(const hr_panel *panel, const hr_record *record, uint64_t rows)
{
    const hr_node *options = hr_node_find(hr_node_find(panel->recipe, "source"), "options");
    const hr_node *fps = options ? hr_node_find(options, "fps") : NULL;
    return fps && hr_equal(fps->text, "0") && rows == record->facts.probe.rows &&
           !record->facts.cut_short;
}

static void show_frames(hr_panel *panel, const hr_record *record, bool is_first)
{
    const hr_source *source = hr_source_of_pictures(panel->recipe);
    uint64_t rows = count_rows(panel);
    size_t count = HR_MIN(rows, 4), shown = 0;
    viewer self = {.panel = panel,
                   .record = record,
                   .indices = hr_panel_field(panel, "frames", "index", 1),
                   .rows = rows,
                   .is_first = is_first,
                   .row = UINT64_MAX};
    /* Cutting a file reads all of it. */
    double seconds = (source->is_folder ? 0 : hr_seconds_to_read(record)) + frame_seconds(&self);
    char *path = NULL;
    if (!self.indices && !has_every_frame(panel, record, rows))
        hr_panel_note(panel, panel->reader_name, "`keep` has left out the frames' index");
    else if (hr_panel_affords(panel, seconds, is_first))
        path = hr_panel_find_input(panel, source, record);
    hr_html(panel->html, "<div class=gallery>");
    if (path)
        shown = play(&self, path, count);
    uint32_t size[2] = {record->facts.probe.height, record->facts.probe.width};
    for (size_t i = 0; shown == 0 && i < count && hr_panel_affords(panel, 0, is_first && !i); i++)
        show_frame(&self, target_row(panel, rows, i, count), NULL, size);
    hr_html(panel->html, "</div>");
    if (shown > 0 && was_rectified(panel))
        hr_html(panel->html, "<p class=note>Frames are shown as they were taken. Boxes, flow and "
                             "depth are of the rectified ones.</p>");
    free(path);
}

void hr_show_recordings(hr_panel *panel)
{
    bool has_pictures = hr_source_of_pictures(panel->recipe) != NULL;
    size_t count = HR_MIN(panel->finished.count, panel->ample ? 6 : has_pictures ? 2 : 1);
    for (size_t i = 0; i < count && hr_panel_affords(panel, 0, i == 0); i++) {
        const hr_record *record = panel->finished.items[hr_panel_sample(panel, i, count)];
        if (!hr_panel_open(panel, record))
            continue;
        hr_html(panel->html, "<h3><bdi>%s</bdi></h3>\n", record->name);
        if (has_pictures)
            show_frames(panel, record, i == 0);
        hr_html(panel->html, "<div class=charts>");
        hr_show_paths(panel);
        hr_show_signals(panel);
        hr_html(panel->html, "</div>");
    }
    panel->hurried |= !panel->ample && count < panel->finished.count;
}
