/* Which of a folder's pipelines `harrow export` gives to which formats. */
#pragma once

#include "run/export/folder.h"

typedef struct {
    const hr_section *section;
    const hr_source *source;
    const hr_exporter *exporter;
    char *folder; /* where its files go */
} hr_export_choice;
typedef HR_LIST(hr_export_choice) hr_export_choices;

/* Fails with HR_BAD_USAGE if a format suits no pipeline. If it `speaks`, it logs what it passes
 * over. The choices are the caller's to free even on failure. */
hr_status hr_choose_exports(const hr_export_request *request, bool speaks,
                            hr_export_choices *choices, hr_error *error);
void hr_export_choices_free(hr_export_choices *choices);
