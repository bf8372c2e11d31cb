/* report.html: one page that needs no script, no network and no other file. */
#pragma once

#include "run/folder/account.h"
#include "run/folder/ledger.h"

/* Writes it in the absolute `output`, spending about `seconds` on its pictures. Needs no lock. */
hr_status hr_write_report(const char *output, const hr_ledger *ledger, double seconds,
                          hr_error *error);

/* A run's `leave_report`. A failure is only logged. */
void hr_leave_report(const char *output, const hr_ledger *ledger, const hr_account *account);
