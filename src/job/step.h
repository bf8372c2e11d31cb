/* A step is one constant descriptor in a file of its own, and a line in job/registry.c. */
#pragma once

#include "base/bytes.h"
#include "base/table.h"
#include "job/option.h"
#include "kernels/exec.h"

typedef enum {
    HR_SCOPE_UNIT,     /* needs its rows and those within its reach */
    HR_SCOPE_PIPELINE, /* summarises every unit; the summaries make one outcome */
} hr_scope;

/* One run of a step over a block of rows. The runner has put the fields that the step reads, and
 * memory for those of its outputs that are needed, where `exec` runs. */
typedef struct {
    const void *options;
    hr_exec exec;
    const hr_table *table;
    size_t wanted_rows;            /* the first rows need results; the rest are there to be read */
    const hr_field_specs *reads;   /* what the job resolved the step's inputs to */
    const double *metres_per_unit; /* for x, y and z in the input's own coordinates */
} hr_step_call;

/* The field's memory where the call runs, or NULL for an output that nobody needs. */
static inline void *hr_call_field(const hr_step_call *call, const char *name)
{
    const hr_field *field = hr_table_find(call->table, name);
    if (!field)
        return NULL;
    return call->exec.stream ? field->device : field->host;
}

/* A pipeline-wide table on its way to index.h5. Its path lies below the pipeline's group. */
typedef struct {
    char *path;
    const hr_field_spec *specs; /* ends with a NULL name */
    hr_table table;
} hr_outcome;
typedef HR_LIST(hr_outcome) hr_outcomes;

typedef struct {
    const char *name;
    const char *summary; /* one line */
    const char *help;    /* a paragraph */
    int version;         /* raise it when results change, so that they are redone */
    hr_scope scope;
    const hr_option *options;
    size_t options_size;
    const char *const *reads;    /* ends with NULL */
    bool reads_kept_fields;      /* also reads every stored field that exists before it */
    const hr_field_spec *writes; /* ends with a NULL name */

    double (*reach)(const void *options); /* metres; NULL for none */
    double widest_block;                  /* metres along any axis, halo included; 0 for no limit */
    size_t scratch_bytes_per_row;         /* on top of its fields */
    size_t least_device_rows;             /* under `device: auto`, smaller blocks stay on the CPU */

    /* Unit scope. */
    hr_status (*run)(const hr_step_call *call, hr_error *error);

    /* Pipeline scope. A summary is opaque bytes, empty when nothing has been seen. Merging must be
     * exact, so that neither order nor the cut into blocks can show in the outcome. `summarise`
     * starts from an empty summary; `merge` refuses bytes that are not a summary of its own. */
    hr_status (*summarise)(const hr_step_call *call, hr_bytes *summary, hr_error *error);
    hr_status (*merge)(hr_bytes *total, const hr_bytes *summary, hr_error *error);
    hr_status (*conclude)(const hr_field_specs *reads, const hr_bytes *total, hr_outcomes *outcomes,
                          hr_error *error);
} hr_step;
