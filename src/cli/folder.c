#include "cli/folder.h"

#include "base/log.h"

bool hr_read_run_folder(const char *output, hr_ledger *ledger)
{
    hr_error error;
    if (hr_ledger_read(output, ledger, &error) != HR_OK)
        hr_log_error("%s", error.text);
    else if (!ledger->whole)
        hr_log_error("%s has %s ledger (.harrow/ledger); if it is a run's output folder, running "
                     "the job again rebuilds that from the results",
                     output, ledger->existed ? "a damaged" : "no");
    else
        return true;
    hr_ledger_free(ledger);
    return false;
}
