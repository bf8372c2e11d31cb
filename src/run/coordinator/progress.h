/* A bar on a terminal, and a plain line now and then in a log. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *rows_name; /* "points" */
    size_t inputs, inputs_done;
    uint64_t rows, rows_done;
    double start, last_shown;
    bool on_terminal;
} hr_progress;

hr_progress hr_progress_begin(const char *rows_name, size_t inputs, uint64_t rows);

/* Cheap when it is too soon to show it again. */
void hr_progress_show(hr_progress *progress);
