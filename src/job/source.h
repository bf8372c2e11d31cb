/* A source turns one kind of file into a table. It is one constant descriptor, and a line in
 * job/built_in.def. */
#pragma once

#include "base/box.h"
#include "base/pool.h"
#include "base/table.h"
#include "job/input.h"
#include "job/option.h"
#include "job/preparation.h"

enum { HR_FRAME_ASPECTS = 3 };

/* What an input says of itself before it is decoded. */
typedef struct {
    uint64_t rows;          /* for a recording an estimate will do */
    uint64_t rows_per_cut;  /* it can be read from any multiple of this row; 0 if only whole */
    hr_box box;             /* as claimed, which may be wrong */
    double metres_per_unit; /* of its own horizontal coordinates */
    /* Hashes of what inputs must agree on to be neighbours, such as a CRS; 0 where not stated. */
    uint64_t frame[HR_FRAME_ASPECTS];
    uint32_t height, width; /* of a recording's pictures */
} hr_probe;

/* A frame in words, for the message that two of them differ. */
typedef struct {
    char text[256];
} hr_frame_name;

typedef struct {
    const void *options;
    const char *path;
    uint64_t first_row, rows;
    const hr_field_specs *fields; /* those to decode */
    hr_pool *pool;
} hr_load_call;

typedef struct {
    hr_table table;
    hr_attributes attributes;  /* for the result file */
    double metres_per_unit[3]; /* of the input's own coordinates */
} hr_loaded;

/* For a source whose inputs are sets of files. A file that a search finds stands for its folder if
 * that is one input, and else for itself, as does a file that is named outright. */
typedef struct {
    const char *marker; /* the name of a file that only ever stands for its folder */
    /* `lone_file_counts` unless the search asked for files by their extension. */
    bool (*is_one_input)(const char *folder, bool lone_file_counts);
    /* Adds the files that a result depends on. Returns false with errno set. */
    bool (*list_members)(const char *input, hr_strings *paths);
} hr_file_sets;

typedef struct {
    const char *name; /* the key that names its inputs in a job file */
    const char *summary;
    int version;                   /* raise it when decoded values change */
    const char *const *extensions; /* taken from a folder, in any letter case; ends with NULL */
    /* Optional: tells whether to take a file whose name says nothing of its kind. */
    bool (*recognises)(const char *path);
    const hr_option *options;
    size_t options_size;
    const char *table;           /* its rows' group in a result, and their name in messages */
    const hr_field_spec *fields; /* ends with a NULL name */
    /* For files that name their own columns: what any of them is like, apart from its name. */
    const hr_field_spec *other_fields;
    bool has_pictures;
    bool is_folder;           /* an input is a folder, of files with those extensions */
    const hr_file_sets *sets; /* may be NULL */

    /* Optional, and as a step's. */
    hr_status (*prepare)(void *options, hr_preparation *preparation, hr_error *error);
    void (*release)(void *options);
    hr_list_companions *companions;

    /* A source has `stills`; or `probe` and `sequence`; or all of the rest, if it is of tiles. */
    const struct hr_still_source *stills;
    const struct hr_sequence_source *sequence;
    const char *position; /* the field that places a row: three float64 metres */

    /* Whether the inputs are pieces of one whole, and so lend each other halos. */
    bool (*is_tiled)(const void *options);

    /* Reads no more than a header. Both may be called from several threads at once. */
    hr_status (*probe)(const void *options, const char *path, hr_probe *probe, hr_frame_name *frame,
                       hr_error *error);
    /* `loaded` starts zeroed, and is the caller's to free even on failure. */
    hr_status (*load)(const hr_load_call *call, hr_loaded *loaded, hr_error *error);
} hr_source;
