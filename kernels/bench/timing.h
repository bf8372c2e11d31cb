/* Wall-clock timing of work whose data is already where it runs. */
#pragma once

#include "kernels/bench/list.h"

/* Each gives the best of several runs after one to warm up, repeating for about `seconds`. */
typedef struct {
    hr_exec exec;
    double seconds;
} hr_stopwatch;

/* The seconds that one run over `items` takes. */
hr_status hr_time_kernel(const hr_stopwatch *watch, const hr_kernel *kernel, size_t items,
                         double *seconds, hr_error *error);

/* Bytes read and written in a second by a copy that is too large for the caches. */
hr_status hr_measure_bandwidth(const hr_stopwatch *watch, double *bytes_per_second,
                               hr_error *error);
