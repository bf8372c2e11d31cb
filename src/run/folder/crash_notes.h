/* A rank that crashes or hangs leaves a note naming the input that it was working on. A kill from
 * outside leaves none, which is how it condemns no input. */
#pragma once

#include "run/folder/ledger.h"

/* What hr_set_thread_work is given. */
typedef struct {
    const char *pipeline, *input;
} hr_work_label;

/* Installs the handlers, for the rest of the process's life. */
void hr_leave_crash_notes(const char *output, int rank);

/* Leaves a note and ends the process: a hung thread cannot be stopped any other way. */
_Noreturn void hr_die_of_hang(const hr_work_label *work, double seconds);

/* Counts a crash against each input that a note names, sets aside those with too many, and marks as
 * suspects the inputs that were in flight. */
void hr_read_crash_notes(const char *output, hr_ledger *ledger);

/* For after the ledger has recorded them. */
void hr_delete_crash_notes(const char *output);
