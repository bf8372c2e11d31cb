/* A source whose inputs are recordings: rows in time, with or without a picture each. A recording
 * is cut into segments that any rank can read, and their rows end to end must be those of reading
 * it in one go. Any thread may call these, each reader from one at a time. */
#pragma once

#include <stdlib.h>

#include "base/bytes.h"
#include "base/table.h"
#include "job/input.h"
#include "kernels/rectify/rectify.h"

/* The caller's to free, even on failure. */
typedef struct {
    uint32_t height, width; /* of every picture, upright; 0 if there are none */
    /* In order, at least one, and each expected to have rows. The bytes are all that `open` needs,
     * and equal bytes must mean equal rows, as they name a segment's stored work. */
    HR_LIST(hr_bytes) segments;
    /* With pictures, for each segment: its rows if no frame is lost. It may not give more. */
    HR_LIST(uint64_t) most_rows;
    hr_attributes attributes; /* for the result file */
    char *damage;             /* why the result will be partial, if that is known; else NULL */
    /* Only from a source that `may_be_calibrated`; see video/rig.h. It gives its pictures as they
     * were taken, and the runner rectifies them and tells the steps the camera. */
    hr_rig rig;
} hr_cutting;

static inline void hr_cutting_free(hr_cutting *cutting)
{
    for (size_t i = 0; i < cutting->segments.count; i++)
        free(cutting->segments.items[i].items);
    free(cutting->segments.items);
    free(cutting->most_rows.items);
    hr_attributes_free(&cutting->attributes);
    free(cutting->damage);
}

typedef struct {
    const void *options;
    hr_input input;
    const hr_field_specs *fields; /* those of the source's to give */
    bool other_fields;            /* also every other column that the file has */
    bool pictures;                /* false if no step looks at them */
    bool pairs;                   /* a step looks at right pictures; rows must not depend on it */
    bool measures;       /* a step uses the camera's geometry, as those that see pairs do */
    bool is_quiet;       /* the input has been warned of before */
    const char *scratch; /* a folder for temporary files */
    hr_pool *pool;
    hr_isa isa;

    /* Only for `open`. */
    hr_bytes segment;
    bool last_row_only; /* the others may be skipped, as far as that saves work */
    int threads;        /* that the decoder may start; 1 unless the rank has little else to do */
} hr_sequence_call;

typedef struct hr_sequence_source {
    /* May read the whole file, but should decode little of it. */
    hr_status (*cut)(const hr_sequence_call *call, hr_cutting *cutting, hr_error *error);

    /* Whether the job asks for the device's decoder; may be NULL. If so, and the rank has a device,
     * the pictures given to `read` have a stream, which may be another one each time. */
    bool (*wants_device)(const void *options);

    /* `call` outlasts the reader. A reader that was set is closed even if opening failed. */
    hr_status (*open)(const hr_sequence_call *call, void **reader, hr_error *error);
    /* Fills the empty table with the next 1 to `most_rows` rows, on the host, and adds a picture
     * for each unless `pictures` is NULL. With `pairs` it `holds_pairs`, and both are to be filled.
     * No rows means that the segment has ended. */
    hr_status (*read)(void *reader, size_t most_rows, hr_table *rows, hr_pictures *pictures,
                      hr_error *error);
    /* Once it has ended: why rows are missing or spoilt, or NULL. The hook may be NULL too. */
    const char *(*damage)(const void *reader);
    void (*close)(void *reader);
} hr_sequence_source;
