/* `harrow export`: converting the stored results of a run's folder, which is only read. */
#pragma once

#include "job/registry.h"
#include "run/folder/ledger.h"
#include "run/ranks/world.h"

typedef struct {
    char *folder, *destination; /* absolute */
    hr_ledger *ledger;
    HR_LIST(const hr_exporter *) exporters;
    hr_strings pipelines; /* empty for all */
    int threads;          /* for each rank; 0 for its share */
} hr_export_request;

typedef struct {
    uint64_t files, failures;
    uint64_t skipped; /* after a stop signal, or once the disk had failed */
} hr_export_tally;

/* Collective. Logs and counts the failures of single results. Every rank gets the same tally, or
 * the same HR_BAD_USAGE if nothing could be begun. */
hr_status hr_export_folder(const hr_export_request *request, hr_world *world,
                           hr_export_tally *tally, hr_error *error);
