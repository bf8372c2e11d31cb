/* A step is one constant descriptor in a file of its own, and a line in job/built_in.def.
 *
 * On images and frames, a step that `sees_pictures` runs as batches are decoded, and may read only
 * the source's fields and those of other such steps. Every other step on frames runs afterwards,
 * from stored columns, so changing it decodes nothing. */
#pragma once

#include "base/bytes.h"
#include "base/scratch.h"
#include "base/table.h"
#include "job/input.h"
#include "job/option.h"
#include "job/preparation.h"
#include "kernels/camera.h"
#include "kernels/exec.h"
#include "kernels/pictures.h"

/* Which recordings a table of frames holds: several whole ones end to end, or a stretch of one. A
 * stretch has all rows within the step's reach of the wanted ones, so a step may treat the table's
 * ends as a recording's. */
typedef struct {
    const uint64_t *starts; /* count + 1 rows of the table, from 0 to its end; on the host */
    size_t count;
    uint64_t origin; /* the table's first row is this row of its recording */
} hr_recordings;

/* What a step that `carries` takes from one batch of frames to the next. */
typedef struct {
    const hr_bytes *before; /* empty at a segment's start */
    hr_bytes *after;        /* empty, for the step to fill */
    /* The call has one row, a segment's first, and `before` is what the segment before it left. The
     * segment's own work began on the same frame with nothing, and that row was thrown away. */
    bool is_seam;
} hr_carrying;

/* One run of a step over a block of rows. The runner has put the fields that the step reads, and
 * memory for those of its outputs that are needed, where `exec` runs. */
typedef struct {
    const void *options;
    void *state; /* from the step's `open`, shared by the rank's threads */
    hr_exec exec;
    bool fields_on_host; /* as the step has asked */
    const hr_table *table;
    /* These rows need results, and no other may be written. The first is 0 except in a stretch. */
    size_t first_wanted_row, wanted_rows;
    const hr_field_specs *reads;  /* what the job resolved the step's inputs to */
    const hr_field_specs *writes; /* its needed outputs, with their shapes for this input */
    hr_side_tables *sides;
    hr_scratch *scratch;   /* images and frames: shared with the other steps */
    const hr_input *input; /* NULL where the rows may be of several */

    const double *metres_per_unit;   /* points: for x, y and z in the input's own coordinates */
    const struct hr_tile_call *tile; /* points: see job/tile_step.h */
    hr_picture_view pictures;        /* one for each row, for a step that sees pictures */
    hr_camera camera;                /* frames: for a step that sees pictures */
    hr_carrying carrying;            /* frames, for a step that `carries` */
    hr_recordings recordings;        /* frames, for a step that does not */
    const hr_bytes *outcome;         /* for a pipeline-scope `run`: all summaries, merged */
} hr_step_call;

/* The field's memory where the call runs, or NULL for an output that nobody needs. */
static inline void *hr_call_field(const hr_step_call *call, const char *name)
{
    const hr_field *field = hr_table_find(call->table, name);
    if (!field)
        return NULL;
    return call->exec.stream && !call->fields_on_host ? field->device : field->host;
}

/* Side tables are on the host. A step either makes a table's rows, with this, or adds fields to an
 * earlier step's rows, for which the runner has made room. If anything in a side table is needed,
 * all that the step writes there is. Sets `first` to the first new row; the fields' memory moves.
 */
hr_status hr_call_add_rows(const hr_step_call *call, const char *table, size_t rows, size_t *first,
                           hr_error *error);

/* Whether the step's fields in that side table are needed at all. */
bool hr_call_needs_side(const hr_step_call *call, const char *table);

size_t hr_call_side_rows(const hr_step_call *call, const char *table);
void *hr_call_side_field(const hr_step_call *call, const char *table, const char *name);

/* A pipeline-wide table on its way to index.h5. Its path lies below the pipeline's group. */
typedef struct {
    char *path;
    const hr_field_spec *specs; /* ends with a NULL name */
    hr_table table;
} hr_outcome;
typedef HR_LIST(hr_outcome) hr_outcomes;

typedef struct hr_step {
    const char *name;
    const char *other_name; /* also accepted; may be NULL */
    const char *summary;    /* one line */
    const char *help;       /* a paragraph */
    int version;            /* raise it when results change, so that they are redone */
    hr_scope scope;
    const char *const *tables; /* the sources' tables that it works on, then NULL; NULL for any */
    bool sees_pictures;
    bool sees_pairs; /* it looks at right pictures, which are decoded only then */
    /* It sees pictures, and remembers earlier frames of its segment: see hr_carrying. Its results
     * may then depend on the source's `segment`, but on nothing else that cuts the work. */
    bool carries;
    /* An unlisted step that the job gets just before this one, so that one name can both see
     * pictures and finish a recording. It shares this step's options, of which its own table lists
     * those that it uses, and has no `release`. When its version is raised, so must this one's be.
     */
    const struct hr_step *first_half;
    bool is_first_half;
    bool may_refuse_values; /* on frames: so that this costs one recording, it gets each alone */
    bool repeatable; /* a pipeline may list it more than once; its side tables get all the rows */
    const hr_option *options;
    size_t options_size;
    const void *blank_options;   /* what they start as, if not zeros */
    const char *const *reads;    /* ends with NULL */
    bool reads_kept_fields;      /* also reads every stored number that exists before it */
    const hr_field_spec *writes; /* ends with a NULL name */

    /* All optional. `prepare` may keep what it learns in the options, for `release` to free, which
     * is also called if it failed or never ran. Its failure refuses the job. */
    hr_status (*prepare)(void *options, hr_preparation *preparation, hr_error *error);
    void (*release)(void *options);
    hr_list_companions *companions;
    /* Sets the shape of one of its fields that `follows_picture`. */
    void (*fit)(const void *options, uint32_t height, uint32_t width, hr_field_spec *spec);
    /* Once on a rank, before its first call. `device` is NULL on a CPU rank; on another, calls may
     * still come without a stream. A failure stops the run. */
    hr_status (*open)(const void *options, hr_device *device, void **state, hr_error *error);
    void (*close)(void *state);

    /* Metres for points, and rows for frames; NULL for none. A step that sees pictures can reach
     * one frame back. */
    double (*reach)(const void *options);
    const struct hr_tile_step *tile; /* points: see job/tile_step.h; may be NULL */
    double widest_block;             /* metres along any axis, halo included; 0 for no limit */
    size_t scratch_bytes_per_row;    /* on top of its fields */
    size_t least_device_rows;        /* under `device: auto`, smaller blocks stay on the CPU */
    bool host_only;                  /* it has no kernel */
    /* Its fields stay on the host though `exec` has a stream. Only such a step gets one at input
     * scope. */
    bool fields_on_host;

    /* A pipeline-scope step on frames may have this too, to apply its outcome. After
     * HR_DEVICE_NO_MEMORY it is called again with fewer rows. */
    hr_status (*run)(const hr_step_call *call, hr_error *error);

    /* Pipeline scope. A summary is opaque bytes, empty when nothing has been seen. Merging must be
     * exact, so that neither order nor the cut into blocks can show in the outcome. `summarise`
     * starts from an empty summary; `merge` refuses bytes that are not a summary of its own.
     * `conclude` may be NULL. */
    hr_status (*summarise)(const hr_step_call *call, hr_bytes *summary, hr_error *error);
    hr_status (*merge)(hr_bytes *total, const hr_bytes *summary, hr_error *error);
    hr_status (*conclude)(const void *options, const hr_field_specs *reads, const hr_bytes *total,
                          hr_outcomes *outcomes, hr_error *error);

    /* Optional, on frames: tells a result's reader what `run` applied. The outcome is empty unless
     * the step has pipeline scope. */
    void (*describe)(const void *options, const hr_bytes *outcome, hr_attributes *attributes);
} hr_step;
