/* One call of an exporter, whose files wait under temporary names. */
#pragma once

#include "run/export/subject.h"

typedef struct {
    char *name;      /* below the folder of exports */
    char *temporary; /* absolute */
} hr_draft_file;

typedef struct {
    /* Given. */
    const hr_exporter *exporter;
    const hr_source *source;
    const hr_export_subject *subject;
    const char *output;  /* the run's folder */
    const char *scratch; /* for the temporary files; it exists */
    hr_pool *pool;

    HR_LIST(hr_draft_file) files;
    size_t lost_inputs; /* left out, as their results cannot be read; each of those is logged */
} hr_draft;

/* The message names neither the input nor the format. */
hr_status hr_draft_write(hr_draft *draft, hr_error *error);

hr_status hr_draft_publish(const hr_draft *draft, const char *folder, hr_error *error);

/* Deletes whatever was not published. */
void hr_draft_free(hr_draft *draft);

/* HR_BAD_INPUT, with advice, if the result lacks a field that the exporter needs. */
hr_status hr_check_needs(const hr_exporter *exporter, const hr_result_reader *result,
                         hr_error *error);

/* The result that holds an input's rows, for the caller to free. */
char *hr_stored_path(const char *output, const char *pipeline, const char *name, uint32_t shard);
