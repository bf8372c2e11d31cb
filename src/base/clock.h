#pragma once

#include <time.h>

/* Seconds on a clock that never steps back. */
static inline double hr_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline struct timespec hr_timespec(double seconds)
{
    struct timespec out;
    out.tv_sec = (time_t)seconds;
    out.tv_nsec = (long)((seconds - (double)out.tv_sec) * 1e9);
    return out;
}

/* A signal ends the sleep early. */
static inline void hr_sleep(double seconds)
{
    struct timespec span = hr_timespec(seconds);
    nanosleep(&span, NULL);
}
