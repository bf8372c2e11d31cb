/* Reading single frames of a recording again, through its own source. */
#pragma once

#include "formats/tree.h"
#include "job/sequence_source.h"
#include "job/source.h"

typedef struct {
    const hr_source *source;
    void *options;
    hr_field_specs fields;
    hr_sequence_call call;
    hr_cutting cutting;
    void *reader;
    hr_pictures pictures; /* the frame last read */
} hr_playback;

/* The recipe's source if it has pictures, else NULL. */
const hr_source *hr_source_of_pictures(const hr_node *recipe);

/* Cuts the input into short segments. The strings must outlast the playback. Close it even on
 * failure. */
hr_status hr_playback_open(hr_playback *self, const hr_node *recipe, hr_input input,
                           const char *scratch, hr_error *error);
void hr_playback_close(hr_playback *self);

hr_status hr_playback_seek(hr_playback *self, size_t segment, hr_error *error);

/* Sets `*index` to the source's number of the frame, or to -1 if the segment has ended. */
hr_status hr_playback_next(hr_playback *self, int64_t *index, hr_error *error);
