#include "video/sampling.h"

#include <math.h>
#include <string.h>

const hr_field_spec hr_frame_fields[] = {
    {.name = "index", .type = HR_I64, .unit = "1", .meaning = "the source's frame number, from 0"},
    {.name = "time", .type = HR_F64, .unit = "s", .meaning = "since the first frame"},
    {0},
};

hr_status hr_prepare_sampling(void *options, hr_preparation *preparation, hr_error *error)
{
    (void)error;
    preparation->batch = (size_t)((const hr_sampling *)options)->batch;
    return HR_OK;
}

bool hr_is_sampled(const hr_sampling *sampling, double time_before, double time, double tick)
{
    /* On a clock of milliseconds, such as Matroska's, 0.333 stands for a third. */
    double slack = tick == 0.001 ? tick / 2 : 1e-9;
    return sampling->fps == 0 || isnan(time_before) ||
           floor((time + slack) * sampling->fps) > floor((time_before + slack) * sampling->fps);
}

uint64_t hr_sampled_rows(const hr_sampling *sampling, double frames, double seconds)
{
    double rows = sampling->fps > 0 ? fmin(frames, ceil(seconds * sampling->fps)) : frames;
    return (uint64_t)fmin(fmax(round(rows), 1), UINT32_MAX);
}

/* Enough segments to keep a few ranks evenly busy, each worth its set-up, and little to lose. */
double hr_segment_seconds(const hr_sampling *sampling, double recording_seconds)
{
    return sampling->segment > 0 ? sampling->segment : fmin(fmax(recording_seconds / 48, 2), 60);
}

hr_status hr_give_frame_rows(const hr_sequence_call *call, const int64_t *indices,
                             const double *times, size_t count, hr_table *rows, hr_error *error)
{
    rows->rows = count;
    for (size_t i = 0; i < call->fields->count && count > 0; i++) {
        const hr_field_spec *spec = call->fields->items[i];
        void *values = hr_table_add(rows, spec->name, spec->type, 1, error);
        if (!values)
            return HR_NO_MEMORY;
        memcpy(values, spec->type == HR_I64 ? (const void *)indices : (const void *)times,
               count * hr_type_size(spec->type));
    }
    return HR_OK;
}
