/* SIGUSR1, SIGTERM and SIGINT ask a run to finish what it has begun and stop. A second SIGINT ends
 * the process at once, which loses only that work. */
#pragma once

#include <stdbool.h>

void hr_catch_stop_signals(void);
bool hr_stop_was_signalled(void);

/* Asks as a signal would, or withdraws the request. Async-signal-safe. */
void hr_set_stop(bool stop);
