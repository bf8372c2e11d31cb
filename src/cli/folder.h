/* For the commands that look at a run's output folder. */
#pragma once

#include "run/folder/ledger.h"

/* Logs why not, and returns false, if the folder has no ledger that can be read. */
bool hr_read_run_folder(const char *output, hr_ledger *ledger);

/* The same without logging. The ledger is the caller's to free even on failure. */
hr_status hr_load_run_folder(const char *output, hr_ledger *ledger, hr_error *error);
