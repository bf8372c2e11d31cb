/* An exporter turns stored results into another format, for `harrow export` and for a pipeline's
 * `export:`. It is one constant descriptor, and a line in job/registry.c. */
#pragma once

#include "base/pool.h"
#include "formats/result_reader.h"
#include "job/input.h"

typedef struct hr_export_call hr_export_call;
struct hr_export_call {
    hr_pool *pool;
    hr_result_reader *result;
    hr_input
        input; /* its path is NULL for a shard; the file is as it was when the result was made */

    /* Where to write the file <input name><suffix>, or for a whole pipeline the file <suffix>. The
     * path lasts as long as the call and ends as the file's name will. The files take their places
     * only if the exporter succeeds, and replace all that it wrote before. */
    const char *(*file)(const hr_export_call *call, const char *suffix);
    /* For a whole pipeline: moves `result` to the next one in order, or sets it to NULL. */
    hr_status (*next_result)(hr_export_call *call, hr_error *error);
    void *context;
};

typedef struct {
    const char *name;
    const char *summary;
    int version;                /* raise it when the files change, so that they are redone */
    const char *const *sources; /* the source keys that it is for; ends with NULL */
    /* Fields that results must have, and which `export:` therefore keeps; ends with NULL. A name
     * that starts with '?' is kept only where some step provides it. */
    const char *const *needs;
    bool reads_input;    /* so it is refused for an input that has changed or gone */
    bool whole_pipeline; /* it is called once, with no result yet, and not for each result */

    /* Any thread may call it. A full disk is HR_OUTPUT_FAILED. */
    hr_status (*write)(hr_export_call *call, hr_error *error);
} hr_exporter;
