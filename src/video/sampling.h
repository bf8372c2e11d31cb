/* What the sources of pictures in time share: their fields, `fps`, segments and batches. */
#pragma once

#include "job/option.h"
#include "job/preparation.h"
#include "job/sequence_source.h"

/* The first member of such a source's options. 0 is `all` and `auto`. */
typedef struct {
    double fps, segment;
    int batch;
} hr_sampling;

#define HR_SAMPLING_OPTIONS                                                                        \
    {.name = "fps",                                                                                \
     .help = "keep only the first frame of each 1/fps seconds of the recording's own clock",       \
     .kind = HR_OPTION_NUMBER,                                                                     \
     .offset = offsetof(hr_sampling, fps),                                                         \
     .initial = "all",                                                                             \
     .word_for_zero = "all",                                                                       \
     .least = 1e-6,                                                                                \
     .most = 1e6},                                                                                 \
        {.name = "batch",                                                                          \
         .help = "frames that are decoded and processed at once",                                  \
         .kind = HR_OPTION_INTEGER,                                                                \
         .offset = offsetof(hr_sampling, batch),                                                   \
         .initial = "auto",                                                                        \
         .word_for_zero = "auto",                                                                  \
         .least = 1,                                                                               \
         .most = 65536,                                                                            \
         .changes_no_result = true},                                                               \
    {                                                                                              \
        .name = "segment",                                                                         \
        .help =                                                                                    \
            "least length of a unit of work; `auto` is 1/48 of the recording, within 2 to 60 s",   \
        .kind = HR_OPTION_SECONDS, .offset = offsetof(hr_sampling, segment), .initial = "auto",    \
        .word_for_zero = "auto", .least = 1e-6, .most = 1e9, .changes_no_result = true             \
    }

/* A source's `prepare`, or a part of it. */
hr_status hr_prepare_sampling(void *options, hr_preparation *preparation, hr_error *error);

/* `index` and `time`. */
extern const hr_field_spec hr_frame_fields[];

/* Whether `fps` keeps a frame, given the time of the one before it, which is NaN for the first.
 * `tick` is the step of the clock, or 0 if it is exact. */
bool hr_is_sampled(const hr_sampling *sampling, double time_before, double time, double tick);

uint64_t hr_sampled_rows(const hr_sampling *sampling, double frames, double seconds);

double hr_segment_seconds(const hr_sampling *sampling, double recording_seconds);

/* Gives an empty table the columns that the call asks for. */
hr_status hr_give_frame_rows(const hr_sequence_call *call, const int64_t *indices,
                             const double *times, size_t count, hr_table *rows, hr_error *error);
