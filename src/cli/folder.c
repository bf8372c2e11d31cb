#include "cli/folder.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "run/folder/layout.h"

/* A result, or a pipeline's folder, is easily given in place of the run's. */
static hr_status refuse_part_of_run(const char *path, hr_error *error)
{
    char *folder = hr_path_absolute(NULL, path);
    hr_status status = HR_OK;
    for (bool is_above = false, found = false; !found && !hr_equal(folder, "/"); is_above = true) {
        char *own = hr_private_path(folder, ""), *parent = hr_path_folder(folder);
        found = access(own, F_OK) == 0;
        if (found && is_above)
            status = HR_FAIL(error, HR_BAD_USAGE,
                             "%s is not a run's output folder, but lies in one: %s", path, folder);
        free(own);
        free(folder);
        folder = parent;
    }
    free(folder);
    return status;
}

hr_status hr_load_run_folder(const char *output, hr_ledger *ledger, hr_error *error)
{
    HR_TRY(refuse_part_of_run(output, error));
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
