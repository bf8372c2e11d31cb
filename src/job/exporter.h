/* An exporter turns stored results into another format, for `harrow export` and for a pipeline's
 * `export:`. It is one constant descriptor, and a line in job/built_in.def. */
#pragma once

#include "base/pool.h"
#include "formats/result_reader.h"
#include "job/input.h"

typedef struct hr_export_call hr_export_call;
struct hr_export_call {
    hr_pool *pool;
    hr_result_reader *result;
    hr_input input;    /* the file is as it was when the result was made, if `reads_input` */
    const char *table; /* the source's own */

    /* Where to write a file. For one result it is named <input name without its extension><suffix>,
     * and `suffix` starts with a dot: n/a.las and ".laz" give n/a.laz. Inputs whose files could
     * collide keep their extensions, as in a.las.laz and a.laz.laz. For a whole pipeline the name
     * is `suffix` itself. The path lasts as long as the call and ends with `suffix`. The files take
     * their places only if the exporter succeeds, and replace all that it wrote before. A suffix
     * such as "/metadata.yaml" makes a folder of that name instead. */
    const char *(*file)(const hr_export_call *call, const char *suffix);

    /* Shards are an accident of storage, so a pipeline of images is exported whole, in one call
     * that has no result or input yet. This moves to the next image by name, setting `result`,
     * `row` and `input.name`, or sets `result` to NULL. It is NULL for other pipelines. */
    hr_status (*next_image)(hr_export_call *call, hr_error *error);
    uint64_t row;
    /* Likewise for an exporter that `is_whole`: this moves to the next input's result. Inputs
     * that state their CRS come first. */
    hr_status (*next_result)(hr_export_call *call, hr_error *error);
    /* Of a whole pipeline: each input's name, in that order. */
    const char *const *names;
    size_t name_count;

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
    const char *const *needs_one_of; /* if not NULL, some of its optional needs: one must be met */
    bool reads_input;                /* so it is refused for an input that has changed or gone */
    bool is_whole; /* one call takes all of a pipeline's results, and not its inputs */

    /* Optional: loads the library that it needs, so that a missing one is refused before any work.
     */
    hr_status (*load)(hr_error *error);
    /* Any thread may call it. A full disk is HR_OUTPUT_FAILED. */
    hr_status (*write)(hr_export_call *call, hr_error *error);
} hr_exporter;
