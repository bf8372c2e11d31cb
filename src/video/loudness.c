#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/walk.h"
#include "formats/bag/bag.h"
#include "formats/video/video.h"
#include "job/step.h"

/* Silence is given this level, as minus infinity would spoil every mean. */
static const double least_decibels = -120;

typedef struct {
    char *as;
} options;

static const hr_option option_table[] = {
    {.name = "as",
     .help = "name of the signal",
     .kind = HR_OPTION_TEXT,
     .offset = offsetof(options, as),
     .initial = "loudness"},
    {0},
};

static const hr_field_spec writes[] = {
    {.name = "loudness",
     .type = HR_F64,
     .unit = "dB",
     .meaning = "RMS level of the sound from this frame to the next, relative to full scale"},
    {0},
};

static hr_status prepare(void *prepared, hr_preparation *preparation, hr_error *error)
{
    if (!preparation->has_pictures)
        return HR_FAIL(error, HR_BAD_USAGE, "it needs the sound of a `video` source");
    hr_field_spec spec = writes[0];
    spec.name = ((const options *)prepared)->as;
    hr_will_write(preparation, spec);
    return HR_OK;
}

typedef struct {
    const double *times;
    size_t rows, row; /* the second is where the last sound ended */
    double *energies;
    uint64_t *samples;
} meter;

/* The last row lasts as long as the one before it. */
static double end_of_row(const meter *self, size_t row)
{
    if (row + 1 < self->rows)
        return self->times[row + 1];
    return row > 0 ? 2 * self->times[row] - self->times[row - 1] : INFINITY;
}

static size_t samples_before(hr_sound sound, double time)
{
    return (size_t)fmin(fmax(ceil((time - sound.time) * sound.rate - 1e-4), 0),
                        (double)sound.count);
}

static void listen(void *context, hr_sound sound)
{
    meter *self = context;
    while (self->row > 0 && self->times[self->row] > sound.time)
        self->row--;
    for (size_t next = samples_before(sound, self->times[self->row]);; self->row++) {
        size_t end = samples_before(sound, end_of_row(self, self->row));
        self->samples[self->row] += end > next ? end - next : 0;
        for (; next < end; next++)
            self->energies[self->row] += sound.power[next];
        if (next == sound.count || self->row + 1 == self->rows)
            return;
    }
}

static void set_levels(const meter *self, double *levels)
{
    for (size_t row = self->rows; row-- > 0;) {
        double power = self->energies[row] / (double)self->samples[row];
        if (row + 1 < self->rows && self->times[row] == self->times[row + 1])
            levels[row] = levels[row + 1];
        else if (self->samples[row] == 0 || !isfinite(power))
            levels[row] = NAN;
        else
            levels[row] = power > 0 ? fmax(10 * log10(power), least_decibels) : least_decibels;
    }
}

static hr_status run(const hr_step_call *call, hr_error *error)
{
    size_t rows = call->table->rows;
    const double *times = hr_call_field(call, "time");
    if (rows == 0 || !times)
        return HR_OK;
    meter self = {times, rows, 0, HR_NEW(double, rows), HR_NEW(uint64_t, rows)};
    struct stat info;
    bool found = false, is_folder = stat(call->input->path, &info) == 0 && S_ISDIR(info.st_mode);
    bool is_silent = is_folder || hr_has_extension(call->input->path, hr_bag_extensions);
    hr_status status =
        is_silent ? HR_OK : hr_video_read_sound(call->input->path, listen, &self, &found, error);
    if (status == HR_OK && !found)
        hr_log_warning("%s has no audio, so its loudness is NaN", call->input->name);
    set_levels(&self, hr_call_field(call, ((const options *)call->options)->as));
    free(self.energies);
    free(self.samples);
    return status;
}

const hr_step hr_step_loudness = {
    .name = "loudness",
    .summary = "the level of a video's sound at each frame, in decibels",
    .help = "Takes the root mean square of all channels of the main audio stream, from each "
            "frame's time to the next frame's. Full scale is 0 dB, so the loudest sine is -3 dB, "
            "and silence is -120 dB. Where there is no sound at all the value is NaN.",
    .version = 1,
    .scope = HR_SCOPE_INPUT,
    .tables = (const char *const[]){"frames", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .reads = (const char *const[]){"time", NULL},
    .writes = writes,
    .prepare = prepare,
    .host_only = true,
    .run = run,
};
