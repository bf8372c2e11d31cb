/* Lines for people, on standard error, from any thread. Control characters in them are shown as
 * '?', so that a file's name cannot drive the terminal. */
#pragma once

#include "base/error.h"

void hr_log(const char *format, ...) HR_PRINTF(1);
void hr_log_warning(const char *format, ...) HR_PRINTF(1);
void hr_log_error(const char *format, ...) HR_PRINTF(1);

/* Gives and forgets the calling thread's latest hr_log_error; "" if there was none. */
hr_error hr_take_logged_error(void);

/* Shows a line that the next one replaces, such as a progress bar. For terminals only. */
void hr_log_transient(const char *line);

/* Replaces control characters in place. */
void hr_make_printable(char *text);
