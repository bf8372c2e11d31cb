/* The ledger: a snapshot of every record, followed by the changes since. Each entry has a checksum,
 * so a reader needs no lock and a torn end is simply where the ledger stops. It is only a cache:
 * whatever it loses is read again from the inputs and the results. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"
#include "base/text.h"
#include "run/folder/record.h"

/* One pipeline's records, sorted by name. */
typedef struct {
    uint32_t number;
    char *name;
    char *root;          /* absolute */
    char *relative_root; /* from the output folder, for when both have moved */
    uint64_t source_recipe;
    HR_LIST(hr_record) records;
    hr_strings name_blocks; /* the names, end to end, as there can be millions */
    size_t block_used;
    uint32_t last_shard; /* among the files found in this run */
} hr_section;

typedef struct {
    char name[HR_MAX_NAME];
    double seconds; /* summed over all ranks and units */
} hr_step_time;

typedef struct {
    uint64_t ranks, processed, skipped, exchanged_bytes, lost_borders, cpu_fallbacks;
    uint64_t indexed; /* 1 once the run has written index.h5 */
    double decodes, seconds;
    char device[16], transport[16];
} hr_run_figures;

typedef struct {
    HR_LIST(hr_section *) sections;
    hr_run_figures last_run;
    HR_LIST(hr_step_time) step_times;
    bool existed;
    int version_read;
    bool whole; /* its snapshot was read to the end, so no record is missing */

    FILE *file; /* open once a snapshot has been written */
    uint64_t snapshot_bytes, change_bytes;
} hr_ledger;

/* A folder without a ledger gives an empty one. A later version's is refused with HR_BAD_USAGE. */
hr_status hr_ledger_read(const char *output, hr_ledger *ledger, hr_error *error);
hr_status hr_ledger_parse(const void *data, size_t size, hr_ledger *ledger, hr_error *error);
void hr_ledger_free(hr_ledger *ledger);

/* Finds the pipeline's section, or adds an empty one. */
hr_section *hr_ledger_section(hr_ledger *ledger, const char *pipeline);

/* A copy that lasts as long as the section. */
const char *hr_section_keep_name(hr_section *section, const char *name);

/* Adds a record for each of the names that has none. */
void hr_section_add(hr_section *section, hr_strings *names);

/* Its result's or its shard's path below the output folder, for the caller to free. */
char *hr_record_result_name(const hr_section *section, const hr_record *record);

/* The input's absolute path, for the caller to free. */
char *hr_input_path(const hr_section *section, const hr_record *record);

/* NULL if there is none. */
hr_record *hr_section_find(const hr_section *section, const char *name);

void hr_ledger_count(const hr_ledger *ledger, size_t counts[HR_STATE_COUNT]);
void hr_ledger_add_time(hr_ledger *ledger, const char *step, double seconds);

/* Replaces the file atomically. Needed after records are added or removed, before any change. */
hr_status hr_ledger_write_snapshot(hr_ledger *ledger, const char *output, hr_error *error);

/* These buffer a change, and do nothing before the first snapshot. */
void hr_ledger_note(hr_ledger *ledger, const hr_section *section, const hr_record *record);
void hr_ledger_note_run(hr_ledger *ledger);

/* Writes the buffered changes, or a new snapshot once they have outgrown the last. */
hr_status hr_ledger_flush(hr_ledger *ledger, const char *output, hr_error *error);
