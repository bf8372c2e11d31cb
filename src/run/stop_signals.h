/* SIGUSR1, SIGTERM and SIGINT ask a run to finish what it has begun and stop. A second SIGINT ends
 * the process at once, which loses only that work. */
#pragma once

#include <signal.h>
#include <stdbool.h>

void hr_catch_stop_signals(void);
bool hr_stop_was_signalled(void);

/* Asks as a signal would, or withdraws the request. Async-signal-safe. */
void hr_set_stop(bool stop);

/* For a run inside another program: all that these signals and the crash notes change. */
enum { HR_CHANGED_SIGNALS = 10 };
typedef struct {
    struct sigaction actions[HR_CHANGED_SIGNALS];
    sigset_t blocked;
} hr_saved_signals;

void hr_save_signals(hr_saved_signals *saved);
void hr_restore_signals(const hr_saved_signals *saved);
