#include "cli/folder.h"

#include "base/log.h"

hr_status hr_load_run_folder(const char *output, hr_ledger *ledger, hr_error *error)
{
    HR_TRY(hr_ledger_read(output, ledger, error));
    if (!ledger->whole)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "%s has %s ledger (.harrow/ledger); if it is a run's output folder, running "
                       "the job again rebuilds that from the results",
                       output, ledger->existed ? "a damaged" : "no");
    return HR_OK;
}

bool hr_read_run_folder(const char *output, hr_ledger *ledger)
{
    hr_error error;
    if (hr_load_run_folder(output, ledger, &error) == HR_OK)
        return true;
    hr_log_error("%s", error.text);
    hr_ledger_free(ledger);
    return false;
}
