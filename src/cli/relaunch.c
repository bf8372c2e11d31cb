#include "cli/relaunch.h"

#include <signal.h>
#include <string.h>

#include "base/log.h"
#include "cli/commands.h"
#include "formats/hash.h"
#include "run/folder/ledger.h"

/* Singling out an input that crashes its rank takes a few launches that settle nothing. */
enum { MAX_FRUITLESS_LAUNCHES = 5 };

bool hr_is_run_status(int status)
{
    return status == HR_EXIT_OK || status == HR_EXIT_FAILED || status == HR_EXIT_USAGE ||
           status == HR_EXIT_STOPPED;
}

int hr_crashed(hr_error *cause, const char *who, int status)
{
    int signal_number = status - 128;
    if (signal_number > 0 && signal_number < NSIG)
        return HR_FAIL(cause, HR_CRASHED, "%s ended on signal %d (%s)", who, signal_number,
                       strsignal(signal_number));
    return HR_FAIL(cause, HR_CRASHED, "%s ended with status %d", who, status);
}

/* A count would not do: a turn may finish as many inputs as it finds out of date. */
long hr_progress_mark(const char *output)
{
    hr_ledger ledger;
    hr_error ignored;
    uint64_t mark = 0;
    (void)hr_ledger_read(output, &ledger, &ignored);
    for (size_t i = 0; i < ledger.sections.count; i++) {
        const hr_section *section = ledger.sections.items[i];
        for (size_t j = 0; j < section->records.count; j++) {
            const hr_record *record = &section->records.items[j];
            if (hr_record_is_finished(record))
                mark += hr_hash(&record->facts.key, sizeof record->facts.key, 0);
            mark += record->facts.crashes + (record->facts.state == HR_FAILED);
        }
    }
    hr_ledger_free(&ledger);
    return (long)mark;
}

int hr_launch_until_done(int (*launch)(void *context, hr_error *cause), void *context,
                         const char *output, long (*progress)(const char *output))
{
    long before = progress(output);
    for (int fruitless = 0;;) {
        hr_error cause;
        int status = launch(context, &cause);
        if (status != HR_CRASHED)
            return status;
        long after = progress(output);
        fruitless = after == before ? fruitless + 1 : 0;
        before = after;
        if (fruitless == MAX_FRUITLESS_LAUNCHES) {
            hr_log_error("%s; giving up after %d launches in a row without progress", cause.text,
                         fruitless);
            return HR_EXIT_STOPPED;
        }
        hr_log_warning("%s; starting the ranks again", cause.text);
    }
}
