/* A function that can fail returns a status and writes the cause to the caller's hr_error. */
#pragma once

#include <stdbool.h>

/* The status says what has to give way, so the runner needs no other knowledge of a failure. */
typedef enum {
    HR_OK = 0,
    HR_BAD_USAGE,        /* the job or the command line: nothing runs */
    HR_BAD_INPUT,        /* one file: the others go on */
    HR_NO_MEMORY,        /* host memory for one input's data */
    HR_DEVICE_NO_MEMORY, /* worth retrying with less */
    HR_DEVICE_FAULT,     /* the device cannot be used again in this process */
    HR_OUTPUT_FAILED,    /* a full disk or an unwritable folder: the run stops */
    HR_STEP_UNUSABLE,    /* it cannot be set up on this rank: the run ends, and would again */
} hr_status;

/* Whether the failure is no input's own. */
static inline bool hr_stops_the_run(hr_status status)
{
    return status == HR_DEVICE_FAULT || status == HR_OUTPUT_FAILED || status == HR_STEP_UNUSABLE;
}

typedef struct {
    char text[1024];
} hr_error;

#define HR_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Messages start in lower case, have no full stop, and say what to do where that is known. */
void hr_error_set(hr_error *error, const char *format, ...) HR_PRINTF(2);

/* Puts "<context>: " before the message. */
void hr_error_prefix(hr_error *error, const char *format, ...) HR_PRINTF(2);

/* Sets the message and evaluates to `status`. */
#define HR_FAIL(error, status, ...) (hr_error_set(error, __VA_ARGS__), (status))

/* Returns from a function that has nothing to clean up if `call` fails. */
#define HR_TRY(call)                                                                               \
    do {                                                                                           \
        hr_status tried_status = (call);                                                           \
        if (tried_status != HR_OK)                                                                 \
            return tried_status;                                                                   \
    } while (0)
