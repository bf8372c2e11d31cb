#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/log.h"
#include "formats/video/video.h"
#include "job/source.h"
#include "signal/csv_columns.h"

typedef struct {
    double min_likelihood, frame_rate;
    char *times_from;
    int decimal;
    atomic_bool *has_warned_of_zeros; /* once is enough for thousands of files */
} options;

static const hr_option option_table[] = {
    {.name = "min_likelihood",
     .help = "a point whose likelihood is less, or is missing, becomes NaN",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, min_likelihood),
     .initial = "0",
     .most = 1},
    {.name = "frame_rate",
     .help = "rows in a second; without it or `times_from`, `time` is the file's own or NaN",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, frame_rate),
     .nan_unless_given = true,
     .least = 1e-6,
     .most = 1e9},
    {.name = "times_from",
     .help = "the video whose frames the rows are, such as \"{dir}/{stem}.mp4\"",
     .kind = HR_OPTION_COMPANION,
     .offset = offsetof(options, times_from)},
    {.name = "decimal",
     .help = "the decimal mark, for files whose numbers leave it in doubt",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, decimal),
     .initial = "auto",
     .choices = (const char *const[]){"auto", "point", "comma", NULL},
     .synonyms = (const char *const[]){".", "point", ",", "comma", NULL}},
    {0},
};

static const char decimal_marks[] = {0, '.', ','};

enum { INDEX, TIME };

static const hr_field_spec fields[] = {
    [INDEX] = {"index", HR_I64, .unit = "1", .meaning = "the row of data, from 0"},
    [TIME] = {"time", HR_F64, .unit = "s", .meaning = "since the first frame; NaN if unknown"},
    {0},
};

static const hr_field_spec any_column = {"column", HR_F64, .unit = "as in the file",
                                         .meaning = "a column of the file"};

static hr_status prepare(void *prepared, hr_preparation *preparation, hr_error *error)
{
    (void)preparation;
    options *given = prepared;
    given->has_warned_of_zeros = HR_NEW(atomic_bool, 1);
    if (given->times_from && !isnan(given->frame_rate))
        return HR_FAIL(error, HR_BAD_USAGE, "give either 'frame_rate' or 'times_from', not both");
    return given->times_from ? hr_video_load(error) : HR_OK;
}

static void release(void *prepared)
{
    free(((options *)prepared)->has_warned_of_zeros);
}

static hr_status companions(const void *prepared, const hr_input *input, hr_box box,
                            hr_strings *paths, hr_error *error)
{
    (void)box;
    (void)error;
    const options *given = prepared;
    if (given->times_from)
        HR_PUSH(*paths, hr_companion_path(given->times_from, input));
    return HR_OK;
}

static hr_status probe(const void *given, const char *path, hr_probe *found, hr_frame_name *frame,
                       hr_error *error)
{
    (void)given;
    (void)frame;
    *found = (hr_probe){.box = hr_box_empty()};
    return hr_csv_estimate_rows(path, &found->rows, error);
}

/* Where a row begins cannot be told without reading those before it, so a file is one segment. */
static hr_status cut(const hr_sequence_call *call, hr_cutting *cutting, hr_error *error)
{
    (void)call;
    (void)error;
    hr_bytes whole = {0};
    hr_put_text(&whole, "");
    HR_PUSH(cutting->segments, whole);
    return HR_OK;
}

typedef struct {
    const hr_sequence_call *call;
    const options *given;
    hr_csv_reader *file;
    hr_csv_picks picks;
    bool wants[TIME + 1];
    bool has_own_times; /* in the first pick */
    double first_time;
    double *video_times;
    size_t video_frames, rows;
    char *damage;
} reader;

static hr_status find_times(reader *self, hr_error *error)
{
    if (self->given->times_from) {
        char *path = hr_companion_path(self->given->times_from, &self->call->input);
        hr_status status =
            hr_video_frame_times(path, &self->video_times, &self->video_frames, error);
        if (status != HR_OK)
            hr_error_prefix(error, "%s", path);
        free(path);
        return status;
    }
    int column = HR_CSV_NONE;
    if (isnan(self->given->frame_rate))
        HR_TRY(hr_find_time_column(self->file, &column, error));
    self->has_own_times = column != HR_CSV_NONE;
    if (self->has_own_times)
        HR_PUSH(self->picks, (hr_csv_pick){fields[TIME].name, column, HR_CSV_NONE});
    return HR_OK;
}

static hr_status open_file(const hr_sequence_call *call, void **opened, hr_error *error)
{
    reader *self = *opened = HR_NEW(reader, 1);
    *self = (reader){call, call->options, .first_time = NAN};
    for (int i = INDEX; i <= TIME; i++)
        self->wants[i] = hr_specs_contain(call->fields, &fields[i]);
    HR_TRY(hr_csv_open(call->input.path, decimal_marks[self->given->decimal], &self->file, error));
    if (self->wants[TIME])
        HR_TRY(find_times(self, error));
    HR_TRY(hr_pick_columns(self->file, call, &self->picks, error));
    if (self->given->min_likelihood > 0)
        hr_pick_likelihoods(hr_csv_columns_of(self->file), &self->picks);
    return HR_OK;
}

static void screen(double *restrict values, const double *likelihoods, size_t rows, double least)
{
    for (size_t row = 0; row < rows; row++)
        values[row] = likelihoods[row] >= least ? values[row] : NAN;
}

/* Trackers that give likelihoods write a point that they have not found as 0, 0, 0. */
static void warn_of_zeros(const reader *self, const hr_csv_target *targets, size_t rows)
{
    const hr_csv_columns *columns = hr_csv_columns_of(self->file);
    const hr_csv_target *end = targets + self->picks.count;
    for (const hr_csv_target *x = targets; x < end && !*self->given->has_warned_of_zeros; x++) {
        const hr_csv_column *column = &columns->items[x->column];
        bool is_tracked = column->role == HR_CSV_X && column->likelihood != HR_CSV_NONE;
        for (const hr_csv_target *y = targets; is_tracked && y < end; y++)
            for (size_t row = 0; y->column == column->y && row < rows; row++)
                if (x->values[row] == 0 && y->values[row] == 0 &&
                    !atomic_exchange(self->given->has_warned_of_zeros, true))
                    hr_log_warning("%s: %s and its y are 0 in row %zu, which counts as a place; if "
                                   "that marks a missing point, set `min_likelihood`",
                                   self->call->input.name, column->name, self->rows + row);
    }
}

/* A likelihood that is no field gets memory of its own, which the caller frees. */
static hr_status read_picks(reader *self, size_t room, hr_csv_target *targets, hr_table *rows,
                            hr_error *error)
{
    const hr_csv_pick *picks = self->picks.items;
    rows->rows = room;
    for (size_t i = 0; i < self->picks.count; i++) {
        targets[i].column = picks[i].column;
        targets[i].values = picks[i].name ? hr_table_add(rows, picks[i].name, HR_F64, 1, error)
                                          : hr_alloc_data(room, sizeof(double), error);
        if (!targets[i].values)
            return HR_NO_MEMORY;
    }
    HR_TRY(hr_csv_read(self->file, targets, self->picks.count, room, &rows->rows, error));
    for (size_t i = 0; i < self->picks.count; i++)
        if (picks[i].screen != HR_CSV_NONE)
            screen(targets[i].values, targets[picks[i].screen].values, rows->rows,
                   self->given->min_likelihood);
    if (self->given->min_likelihood == 0)
        warn_of_zeros(self, targets, rows->rows);
    return HR_OK;
}

static hr_status give_times(reader *self, hr_table *rows, hr_error *error)
{
    if (self->has_own_times) {
        double *times = hr_table_find(rows, fields[TIME].name)->host;
        for (size_t row = 0; row < rows->rows; row++) {
            self->first_time = isfinite(self->first_time) ? self->first_time : times[row];
            times[row] = isfinite(times[row]) ? times[row] - self->first_time : NAN;
        }
        return HR_OK;
    }
    if (self->video_times && self->rows + rows->rows > self->video_frames)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "it has more rows than the %zu frames of the video in `times_from`",
                       self->video_frames);
    double *times = hr_table_add(rows, fields[TIME].name, HR_F64, 1, error);
    double rate = self->given->frame_rate;
    for (size_t row = 0; times && row < rows->rows; row++)
        times[row] = self->video_times ? self->video_times[self->rows + row]
                     : isnan(rate)     ? NAN
                                       : (double)(int64_t)(self->rows + row) / rate;
    return times ? HR_OK : HR_NO_MEMORY;
}

static hr_status give_indices(const reader *self, hr_table *rows, hr_error *error)
{
    int64_t *indices = hr_table_add(rows, fields[INDEX].name, HR_I64, 1, error);
    for (size_t row = 0; indices && row < rows->rows; row++)
        indices[row] = (int64_t)(self->rows + row);
    return indices ? HR_OK : HR_NO_MEMORY;
}

static void report_flaws(reader *self)
{
    hr_csv_flaws flaws = hr_csv_flaws_of(self->file);
    if (flaws.cut_line && !self->damage)
        self->damage = hr_format("it ends in the middle of line %llu, which is left out",
                                 (unsigned long long)flaws.cut_line);
    if (flaws.first_short_line)
        hr_log_warning("%s: line %llu has fewer cells than the header; in such lines the last "
                       "ones count as empty",
                       self->call->input.name, (unsigned long long)flaws.first_short_line);
    if (self->rows < self->video_frames)
        hr_log_warning("%s has %zu rows for the video's %zu frames; they count as its first",
                       self->call->input.name, self->rows, self->video_frames);
}

static hr_status read_rows(void *opened, size_t most_rows, hr_table *rows, hr_pictures *pictures,
                           hr_error *error)
{
    enum { MOST_VALUES = 1 << 19 };
    (void)pictures;
    reader *self = opened;
    hr_csv_target *targets = HR_NEW(hr_csv_target, self->picks.count);
    size_t room = HR_MIN(most_rows, MOST_VALUES / (self->picks.count + 1) + 1);
    hr_status status = read_picks(self, room, targets, rows, error);
    for (size_t i = 0; i < self->picks.count; i++)
        if (!self->picks.items[i].name)
            free(targets[i].values);
    free(targets);
    HR_TRY(status);
    if (self->wants[INDEX])
        HR_TRY(give_indices(self, rows, error));
    if (self->wants[TIME])
        HR_TRY(give_times(self, rows, error));
    self->rows += rows->rows;
    if (rows->rows == 0)
        report_flaws(self);
    return HR_OK;
}

static const char *damage(const void *opened)
{
    return ((const reader *)opened)->damage;
}

static void close_file(void *opened)
{
    reader *self = opened;
    hr_csv_close(self->file);
    free(self->picks.items);
    free(self->video_times);
    free(self->damage);
    free(self);
}

static const hr_sequence_source sequence = {
    .cut = cut,
    .open = open_file,
    .read = read_rows,
    .damage = damage,
    .close = close_file,
};

const hr_source hr_source_csv = {
    .name = "csv",
    .summary = "tables of keypoints or signals: flat CSV, or DeepLabCut's",
    .version = 1,
    .extensions = (const char *const[]){"csv", "tsv", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .table = "frames",
    .fields = fields,
    .other_fields = &any_column,
    .prepare = prepare,
    .release = release,
    .companions = companions,
    .sequence = &sequence,
    .probe = probe,
};
