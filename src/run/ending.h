/* The one call that a run makes upwards. src/report defines it: a report knows the fields of every
 * kind of data, and a run knows none. */
#pragma once

#include "run/folder/account.h"

/* Called on rank 0, with the folder still locked. A failure is only logged. */
void hr_leave_report(const char *output, const hr_ledger *ledger, const hr_account *account);
