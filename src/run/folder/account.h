/* The account of a run: what it got through, and how each rank spent its time. A folder keeps that
 * of the last run that did any work. Only the report needs it, so it may be missing. */
#pragma once

#include "run/folder/ledger.h"
#include "run/work/activity.h"

/* What the run processed of one pipeline. */
typedef struct {
    char pipeline[HR_MAX_NAME], source[HR_MAX_NAME], table[HR_MAX_NAME];
    uint64_t inputs, rows, bytes;
    uint64_t deflates; /* 1 if its results are compressed */
} hr_yield;

typedef struct {
    int64_t ended;     /* Unix time; 0 if unknown */
    uint64_t complete; /* 0 if it stopped early */
    hr_run_figures figures;
    HR_LIST(hr_step_time) step_times;
    HR_LIST(hr_yield) yields;
    HR_LIST(hr_activity) ranks;
} hr_account;

/* As much as the ledger knows of the last run: no yields and no ranks. */
hr_account hr_account_from_ledger(const hr_ledger *ledger);

bool hr_account_has_work(const hr_account *account);

/* Returns false, and an empty account, if there is none or it is damaged or of another version. */
bool hr_account_read(const char *output, hr_account *account);
hr_status hr_account_write(const char *output, const hr_account *account, hr_error *error);
void hr_account_free(hr_account *account);
