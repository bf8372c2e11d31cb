/* What one call of an exporter is given: an input's result, or a whole pipeline. */
#pragma once

#include "job/exporter.h"
#include "run/folder/ledger.h"

/* Starts the error of an input whose result is sound, but could not be exported. */
#define HR_EXPORT_FAILURE "cannot export it to "

#define HR_WHOLE_PIPELINE UINT32_MAX

typedef struct {
    uint32_t shard, row;
} hr_image_place;

/* The strings point into the bytes that it was taken from. */
typedef struct {
    const char *pipeline, *root;
    const char *name; /* of the input; empty for a whole pipeline */
    const char *stem; /* what its files' names start with */
    uint64_t key;     /* changes whenever its files must */
    uint64_t content; /* of the input, when the result was made */
    hr_stamp stamp;   /* with which the input is known to have that content; else zeros */
    int64_t changed_ns;
    HR_LIST(const char *) inputs; /* of a whole pipeline */
    HR_LIST(hr_image_place) places;
} hr_export_subject;

/* Whether it has a result that is, or when the input vanished was, up to date. */
bool hr_is_exportable(const hr_record *record);

/* Whether the exporter takes the source's pipelines whole. */
bool hr_exports_whole(const hr_exporter *exporter, const hr_source *source);

/* `record` is a number in the section, or HR_WHOLE_PIPELINE. */
void hr_put_export_subject(hr_bytes *bytes, const hr_source *source, const hr_section *section,
                           uint32_t record);
hr_export_subject hr_take_export_subject(hr_cursor *cursor);
void hr_export_subject_free(hr_export_subject *subject);
