/* A job file, checked and with everything that follows from it worked out. */
#pragma once

#include "base/text.h"
#include "formats/tree.h"
#include "job/registry.h"

/* A step as one pipeline uses it. */
typedef struct {
    const hr_step *step;
    void *options;
    char *label; /* the step's name, with a number from its second use on */
    hr_scope scope;
    bool sees_pictures; /* it runs as pictures are decoded */
    bool by_folder;
    bool taken_over; /* a later step has looked at its options */
    uint64_t fingerprint;
    size_t held_per_row;
    hr_field_specs reads;
    hr_field_specs writes;        /* only those that are kept or that a later step reads */
    hr_field_specs object_writes; /* those of them, set apart, that it makes for whole objects */
    double margin; /* metres beyond a unit's own rows to which later steps read them */
    /* Outcomes are found in levels. A stage can run once those below its level are known; one that
     * applies an outcome can be summarised then, and run a level later. */
    int level;
    uint32_t feeds; /* a bit for each level whose summaries need its outputs */
} hr_stage;

static inline bool hr_applies_outcome(const hr_stage *stage)
{
    return stage->scope == HR_SCOPE_PIPELINE && stage->step->run;
}

typedef enum { HR_DTYPE_FLOAT32, HR_DTYPE_FLOAT16 } hr_dtype;
typedef enum { HR_COMPRESSION_NONE, HR_COMPRESSION_DEFLATE } hr_compression;

/* `only`: the inputs to process. The others still lend their halos. */
typedef struct {
    hr_strings patterns; /* with their braces expanded */
    char *folder;        /* absolute; what a pattern of paths is relative to */
    bool has_box;
    hr_box box; /* in the inputs' own units */
} hr_selection;

typedef struct {
    char *name;
    const hr_source *source;
    void *source_options;
    uint64_t source_fingerprint;
    hr_strings inputs;   /* files, folders, patterns and @lists, as written */
    char *inputs_folder; /* absolute; what they are relative to */
    char *root;          /* absolute; NULL unless given */
    hr_selection only;
    HR_LIST(const hr_exporter *) exporters;
    size_t batch, shard;               /* as the source or a step asked; else 0 */
    bool has_pairs, may_be_calibrated; /* as the source has said of its pictures */
    int levels;                        /* of outcomes that steps apply */
    double settle;                     /* seconds that a file must have been left unchanged */
    int dtype;                         /* hr_dtype */
    int compression;                   /* hr_compression */
    HR_LIST(hr_stage) stages;      /* without the steps whose every output would be thrown away */
    HR_LIST(hr_stage) idle_stages; /* those, whose options a later step may have taken over */

    hr_field_specs decoded;         /* from the source: kept, read by a step, or its position */
    hr_field_specs read;            /* those of them that a step reads, after the position */
    hr_field_specs lent;            /* those of them that a halo carries, position first */
    hr_field_specs kept;            /* stored in results, the source's first */
    hr_field_specs kept_of_objects; /* after those, once objects have been joined */
    const hr_stage *finder;         /* of objects; NULL if there is none */
    bool keeps_other_fields;        /* every column that a file has */
    hr_field_specs made;            /* specs that belong to the pipeline, not to a descriptor */
    double reach;      /* the largest sum of reaches along a chain of dependent steps */
    double wide_reach; /* to which surveys see picked rows; 0 if there are none */
    double halo;       /* between inputs: the greater, or 0 if the source is not tiled */
    bool by_area;      /* an input is only ever cut into rectangles, not ranges of rows */

    /* Canonical JSON of all that decides a result's content, with defaults filled in and the
     * source's and steps' versions, and no path. Results store it and resume keys hash it. */
    char *recipe;
    char *full_recipe;   /* with a finder, that is the above, and `recipe` only its drafts' part */
    char *source_recipe; /* the part of it that decides what probing and loading give */
    char *decoding_recipe; /* the part that decides what a recording's segments give */
} hr_pipeline;

static inline bool hr_is_of_tiles(const hr_pipeline *pipeline)
{
    return !pipeline->source->stills && !pipeline->source->sequence;
}

/* The one that results and the index show. */
static inline const char *hr_full_recipe(const hr_pipeline *pipeline)
{
    return pipeline->finder ? pipeline->full_recipe : pipeline->recipe;
}

typedef enum { HR_DEVICE_AUTO, HR_DEVICE_CUDA, HR_DEVICE_CPU } hr_device_choice;
typedef enum { HR_TRANSPORT_AUTO, HR_TRANSPORT_MPI } hr_transport_choice;

/* How a job is run. None of it changes a result. */
typedef struct {
    char *output;            /* absolute */
    char *scratch;           /* absolute; NULL for the output folder's own */
    int device;              /* hr_device_choice */
    int threads;             /* per rank; 0 for its share of the node's cores */
    uint64_t memory;         /* bytes per rank; 0 for its share of the node's memory */
    int simd;                /* 0 for the best that the CPU has, else 1 + hr_isa */
    double time_limit;       /* seconds; 0 for Slurm's, if there is one */
    double unit_timeout;     /* seconds after which work on one unit counts as hung */
    int transport;           /* hr_transport_choice */
    double exchange_timeout; /* seconds after which a transfer is abandoned */
    double memory_fraction;
    bool pin_memory;
    int streams;
    int batch; /* rows in a block on the device; 0 to size it from free memory */
    bool fallback_to_cpu;
    int preset;    /* already applied to the others */
    bool is_guest; /* in another program, whose signals and allocator are left alone */
} hr_settings;

typedef struct {
    char *path; /* absolute */
    hr_settings settings;
    HR_LIST(hr_pipeline) pipelines;
    struct hr_plugins *plugins; /* where some of its steps come from; may be NULL */
    void (*unload_plugins)(struct hr_plugins *plugins);
} hr_job;

/* What the command line adds to a job. Paths in it are relative to the current folder. */
typedef struct {
    hr_strings inputs;   /* PATTERN, or PIPELINE=PATTERN */
    hr_strings settings; /* KEY=VALUE, later ones winning */
} hr_overrides;

/* `name` is a path or the name of a shipped job. Reads no input, and knows only the built-in
 * steps; api/plugins.h adds the others. `overrides` may be NULL. Fails with HR_BAD_USAGE. */
hr_status hr_job_load(const char *name, const hr_overrides *overrides, hr_job **job,
                      hr_error *error);

/* The same for a document already read, which it rearranges, and for any sources and steps. */
hr_status hr_job_from_tree(hr_node *document, const char *path, const hr_registry *registry,
                           const hr_overrides *overrides, hr_job **job, hr_error *error);

/* Accepts NULL. */
void hr_job_destroy(hr_job *job);
