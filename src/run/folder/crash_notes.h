/* A rank that crashes, exits or hangs in its work leaves a note naming the input. A kill from
 * outside leaves none, which is how it condemns no input. */
#pragma once

#include "run/folder/ledger.h"

/* What hr_set_thread_work is given. */
typedef struct {
    const char *pipeline, *input;
} hr_work_label;

/* Installs the handlers, for the rest of the process's life. */
void hr_leave_crash_notes(const char *output, int rank);

/* After the run, exit() is the calling program's own affair. */
void hr_end_crash_notes(void);

/* Leaves a note and ends the process: a hung thread cannot be stopped any other way. */
_Noreturn void hr_die_of_hang(const hr_work_label *work, double seconds);

/* Counts a crash against each input that a note names, sets aside those with too many, and marks as
 * suspects the inputs that were in flight. */
void hr_read_crash_notes(const char *output, hr_ledger *ledger);

/* For after the ledger has recorded them. */
void hr_delete_crash_notes(const char *output);

/* Crashes count only against the steps that had them, so a mended plug-in or a changed option gets
 * a new try. The second is for after the ledger has recorded what the first decided. */
void hr_forgive_other_recipes(const char *output, hr_section *section, const char *recipe);
void hr_note_blamed_recipe(const char *output, const hr_section *section, const char *recipe);
