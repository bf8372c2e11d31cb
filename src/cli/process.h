/* Starting other programs, and taking signals while they run. */
#pragma once

#include <sys/types.h>

#include "base/text.h"

/* Blocks SIGCHLD, the stop signals (SIGINT, SIGTERM, SIGUSR1) and `also`, unless that is 0.
 * Returns a descriptor that is readable while one of them is pending. */
int hr_watch_signals(int also);

/* The next pending signal, or 0. */
int hr_next_signal(int signals);

typedef struct {
    int streams[3];    /* its standard input, output and error */
    bool detached;     /* in a session of its own, where signals to our group do not reach it */
    int orphan_signal; /* what it gets if we die first, or 0 */
} hr_spawn_options;

/* Starts the NULL-terminated command, found in PATH, with no signal blocked. If it cannot be
 * started, the cause goes to its standard error and it exits with 127. */
pid_t hr_spawn(const char *const *command, hr_spawn_options options);

/* Whether the child has ended, waiting for that if `wait`. `status` is then as a shell gives it:
 * 128 + N after signal N. */
bool hr_reap(pid_t child, bool wait, int *status);

/* An anonymous file that holds `size` bytes, positioned at its start. */
int hr_memory_file(const void *data, size_t size);

/* All of such a file with a NUL after it, for the caller to free. `size` may be NULL. */
char *hr_memory_file_text(int file, size_t *size);

/* Runs the command on `input` and returns its status. `output` gets its standard output, for the
 * caller to free; its standard error is ours. */
int hr_capture(const char *const *command, const char *input, char **output);
