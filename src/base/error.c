#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void hr_error_set(hr_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
}

void hr_error_prefix(hr_error *error, const char *format, ...)
{
    hr_error cause = *error;
    hr_error context;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context.text, sizeof context.text, format, arguments);
    va_end(arguments);
    hr_error_set(error, "%s: %s", context.text, cause.text);
}
