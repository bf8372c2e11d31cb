/* What a source's or a step's `prepare` is told and may decide, once, as the job is loaded on each
 * rank. This is the place to read a model or a configuration file, and to refuse options that do
 * not go together. */
#pragma once

#include "base/table.h"

typedef enum {
    HR_SCOPE_UNIT,     /* needs its rows and those within its reach */
    HR_SCOPE_PIPELINE, /* summarises every unit; the summaries make one outcome */
    HR_SCOPE_INPUT,    /* runs on the host over the whole of one recording's tables */
} hr_scope;

struct hr_step;

typedef struct {
    const char *table; /* the source's: "points", "images" or "frames" */
    bool has_pictures;
    /* The source sets these: its pictures come in stereo pairs; they may have a calibration. */
    bool has_pairs, may_be_calibrated;

    /* These start as the descriptor has them, or zero. */
    hr_scope scope;
    bool sees_pictures;
    bool by_folder;       /* each folder's inputs get an outcome of their own */
    uint64_t fingerprint; /* of whatever else decides the results, such as a model's content */
    size_t batch;         /* pictures that it would like at once */
    size_t shard;         /* images in a result file */
    size_t held_per_row;  /* input scope: bytes held at once, for each of an input's rows */

    struct hr_chain *chain;
} hr_preparation;

/* Whether the job or the command line gives the step that option, as opposed to its default. */
bool hr_was_given(const hr_preparation *preparation, const char *option);

/* A field of a side table is named "<table>/<field>" here and in a descriptor's `reads`. */

/* A field that the source or an earlier step provides, or NULL. */
const hr_field_spec *hr_field_before(const hr_preparation *preparation, const char *name);

/* Whether the step could read it: also true of any column that a file may turn out to have. */
bool hr_may_read(const hr_preparation *preparation, const char *name);

/* The prepared options of the nearest earlier use of a step, or NULL. They last as long as the
 * job. */
const void *hr_options_before(const hr_preparation *preparation, const struct hr_step *step);

/* Adds to the descriptor's `reads`. The job is refused if nothing provides the field. */
void hr_will_read(hr_preparation *preparation, const char *name);

/* Once this is called, the descriptor's own list of fields is only documentation. The name and the
 * meaning are copied; the spec's other strings must last as long as the options. */
void hr_will_write(hr_preparation *preparation, hr_field_spec spec);
