#include "api/status.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local hr_error cause;

const char *harrow_error(void)
{
    return cause.text;
}

harrow_status harrow_fail(harrow_status status, const char *format, ...)
{
    hr_error message; /* an argument may be the earlier cause */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    cause = message;
    return status;
}

const char *harrow_version(void)
{
    return HARROW_VERSION;
}

harrow_status hr_to_caller(hr_status status, const hr_error *error)
{
    if (status == HR_OK)
        return HARROW_OK;
    cause = *error;
    switch (status) {
    case HR_BAD_INPUT:
        return HARROW_BAD_INPUT;
    case HR_NO_MEMORY:
        return HARROW_NO_MEMORY;
    case HR_DEVICE_NO_MEMORY:
        return HARROW_GPU_NO_MEMORY;
    case HR_DEVICE_FAULT:
        return HARROW_GPU_FAULT;
    case HR_OUTPUT_FAILED:
        return HARROW_STOPPED;
    default:
        return HARROW_BAD_USAGE;
    }
}

void hr_forget_cause(void)
{
    cause.text[0] = '\0';
}

hr_status hr_from_caller(harrow_status status, hr_error *error)
{
    if (status == HARROW_OK)
        return HR_OK;
    *error = cause;
    if (!*error->text)
        hr_error_set(error, "it returned status %d without calling harrow_fail", (int)status);
    switch (status) {
    case HARROW_BAD_USAGE:
        return HR_STEP_UNUSABLE;
    case HARROW_NO_MEMORY:
        return HR_NO_MEMORY;
    case HARROW_GPU_NO_MEMORY:
        return HR_DEVICE_NO_MEMORY;
    case HARROW_GPU_FAULT:
        return HR_DEVICE_FAULT;
    default:
        return HR_BAD_INPUT;
    }
}
