/* Cutting a video, or the two of a stereo pair, into segments. */
#pragma once

#include "video/sampling.h"

/* `right` is the option, or NULL. The cuts are at the left video's keyframes. */
hr_status hr_cut_video(const hr_input *input, const char *right, const hr_sampling *sampling,
                       hr_cutting *cutting, hr_error *error);

typedef struct {
    hr_bytes segments[HR_EYES]; /* for hr_video_open; they point into the bytes unpacked */
    int64_t (*pairs)[HR_EYES];  /* frame numbers, for the caller to free */
    size_t pair_count;
} hr_video_plan;

hr_status hr_unpack_video_plan(const hr_bytes *segment, bool is_pair, hr_video_plan *plan,
                               hr_error *error);
