#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

#define ERASE_LINE "\r\033[K"
/* A line that wrapped could not be erased, so a narrow terminal cuts it off. */
#define UNWRAPPED(line) "\033[?7l" line "\033[?7h"

static atomic_bool transient_shown;
static _Thread_local hr_error latest_error;

void hr_make_printable(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '\177')
            *text = '?';
}

__attribute__((format(printf, 2, 0))) static void log_line(const char *level, const char *format,
                                                           va_list arguments)
{
    char line[4096];
    vsnprintf(line, sizeof line, format, arguments);
    hr_make_printable(line);
    const char *erase = atomic_exchange(&transient_shown, false) ? ERASE_LINE : "";
    fprintf(stderr, "%sharrow: %s%s\n", erase, level, line);
}

void hr_log(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line("", format, arguments);
    va_end(arguments);
}

void hr_log_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line("warning: ", format, arguments);
    va_end(arguments);
}

void hr_log_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line("error: ", format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    vsnprintf(latest_error.text, sizeof latest_error.text, format, arguments);
    va_end(arguments);
}

hr_error hr_take_logged_error(void)
{
    hr_error taken = latest_error;
    latest_error.text[0] = '\0';
    return taken;
}

void hr_log_transient(const char *line)
{
    atomic_store(&transient_shown, true);
    fprintf(stderr, ERASE_LINE UNWRAPPED("%s"), line);
}
