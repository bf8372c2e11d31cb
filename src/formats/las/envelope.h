/* All of a copied file but its points: the header, and the records before and after them. For this
 * folder only. */
#pragma once

#include <stdio.h>

#include "formats/las/layout.h"
#include "formats/las/rewrite.h"

/* A variable-length record of the source, which is copied from there. */
typedef struct {
    unsigned char head[HR_LAS_EVLR_HEADER];
    bool is_extended;
    uint64_t at, size; /* of its content */
} hr_las_record;

typedef struct {
    const hr_las_file *source;
    hr_las_header header; /* of the copy; the caller adds the points to it */
    unsigned char source_header[HR_LAS_LARGEST_HEADER];
    HR_LIST(hr_las_record) records;
    uint64_t gap_at;              /* the producer's own bytes lie from here to the points */
    hr_bytes descriptors;         /* of all extra bytes, if the source's are replaced */
    size_t *extra_at;             /* for each new extra, its offset in a record */
    bool is_copc;                 /* then each of the source's chunks must give one chunk */
    HR_LIST(hr_laz_chunk) chunks; /* of the copy; the caller adds them */
    uint64_t waveforms_at, extended_at;
    uint32_t extended_count;
} hr_las_envelope;

/* Free it whatever the outcome. */
hr_status hr_las_plan_envelope(const hr_las_file *source, const hr_las_changes *changes,
                               hr_las_envelope *envelope, hr_error *error);
void hr_las_free_envelope(hr_las_envelope *envelope);

/* These leave failed writes to ferror. `laszip` is empty for plain points. Closing writes the
 * records after the points, and then goes back to the header. */
hr_status hr_las_open_envelope(hr_las_envelope *envelope, const hr_bytes *laszip, FILE *out,
                               hr_error *error);
hr_status hr_las_close_envelope(hr_las_envelope *envelope, FILE *out, hr_error *error);

/* Extends the descriptors of `*size` extra bytes, and that size, by the extras. `at` gets each
 * one's offset among the extra bytes. */
void hr_las_describe_extras(hr_bytes *descriptors, size_t *size, const hr_las_extra *extras,
                            size_t count, size_t *at);
