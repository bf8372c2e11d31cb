/* The packets of a video's main audio stream, placed on its timeline's clock. */
#pragma once

#include "formats/video/scan.h"

/* It must not move while it is open. */
typedef struct {
    const hr_scan *scan;
    hr_demuxer demuxer; /* its stream is NULL if the video is silent */
    size_t epoch;
    double last_stamp; /* on the file's clock, in seconds */
    double time;       /* of the demuxer's packet; NaN if that has none */
    bool has_ended;
} hr_audio;

/* It is closed, through its demuxer, even if opening failed. */
hr_status hr_audio_open(const hr_scan *scan, hr_audio *audio, hr_error *error);

/* Makes the next packet one from before `time`, if there is such. */
hr_status hr_audio_go_before(hr_audio *audio, double time, hr_error *error);

hr_status hr_audio_next(hr_audio *audio, hr_error *error);
