/* A function that can fail returns a status, and leaves the cause for harrow_error. */
#ifndef HARROW_STATUS_H
#define HARROW_STATUS_H

#include "harrow/version.h"

#ifdef __cplusplus
extern "C" {
#endif

/* 0, 1, 2 and 75 mean what the program's exit statuses do. Later versions may add others. */
typedef enum {
    HARROW_OK = 0,
    HARROW_BAD_INPUT = 1, /* the data; after a job, some inputs failed and the rest is done */
    HARROW_BAD_USAGE = 2, /* the job or an argument; nothing ran */
    HARROW_NO_MEMORY = 3,
    HARROW_GPU_NO_MEMORY = 4, /* worth trying again with less */
    HARROW_GPU_FAULT = 5,     /* this process cannot use the GPU again */
    HARROW_STOPPED = 75       /* a job stopped early; running it again carries on */
} harrow_status;

/* The cause of the calling thread's latest failure. It lasts until the next. */
const char *harrow_error(void);

/* For a step: sets that cause as printf would, and returns `status`. */
harrow_status harrow_fail(harrow_status status, const char *format, ...)
#ifdef __GNUC__
    __attribute__((format(printf, 2, 3)))
#endif
    ;

/* The HARROW_VERSION of the library that is running. */
const char *harrow_version(void);

#ifdef __cplusplus
}
#endif

#endif
