#include "cli/relaunch.h"

#include <signal.h>
#include <string.h>

#include "base/log.h"
#include "cli/commands.h"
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

long hr_count_settled(const char *output)
{
    hr_ledger ledger;
    hr_error ignored;
    size_t counts[HR_STATE_COUNT] = {0};
    if (hr_ledger_read(output, &ledger, &ignored) == HR_OK)
        hr_ledger_count(&ledger, counts);
    hr_ledger_free(&ledger);
    return (long)(counts[HR_DONE] + counts[HR_PARTIAL] + counts[HR_FAILED]);
}

int hr_launch_until_done(int (*launch)(void *context, hr_error *cause), void *context,
                         const char *output, long (*settled)(const char *output))
{
    long before = settled(output);
    for (int fruitless = 0;;) {
        hr_error cause;
        int status = launch(context, &cause);
        if (status != HR_CRASHED)
            return status;
        /* The count also falls, when a run finds earlier results out of date. */
        long after = settled(output);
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
