/* What a pipeline's `export:` has written for one input, or for all of them: a small file below
 * .harrow/exports. Losing it only means that the export is redone. */
#pragma once

#include "base/text.h"
#include "run/folder/ledger.h"

/* A format that wrote no file has one entry, with an empty name. */
typedef struct {
    char *format, *name;
    uint64_t key; /* of what the file was made from, and of the exporter's version */
    uint64_t size;
} hr_manifest_entry;

typedef struct {
    char *path, *input;
    char *folder; /* of the pipeline's exports */
    HR_LIST(hr_manifest_entry) entries;
} hr_manifest;

/* One that is missing or damaged is empty. */
hr_manifest hr_manifest_read(const char *output, const char *pipeline, const char *input);
hr_status hr_manifest_write(const hr_manifest *manifest, const char *scratch, hr_error *error);
void hr_manifest_free(hr_manifest *manifest);

void hr_manifest_add(hr_manifest *manifest, const char *format, const char *name, uint64_t key,
                     uint64_t size);

/* Deletes an entry and its file. The last entry takes its place. */
hr_status hr_manifest_delete(hr_manifest *manifest, size_t entry, hr_error *error);

/* The failure of a whole pipeline's export belongs to no input's record, and is kept
 * here for `harrow status`. */
hr_status hr_note_export_failure(const char *output, const char *pipeline, const char *cause,
                                 hr_error *error);
void hr_forget_export_failure(const char *output, const char *pipeline);
/* The cause, for the caller to free; empty if there is none. */
char *hr_export_failure(const char *output, const char *pipeline);

/* Deletes the exports of the inputs that have vanished. */
hr_status hr_prune_exports(const char *output, const hr_section *section, hr_error *error);
