/* What a task on images or frames adds to the run's figures. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In a report, a double of seconds for each stage follows. */
typedef struct {
    double decodes, read_seconds, write_seconds;
    uint64_t exchanged_bytes;
    bool lost_border, used_device, fell_back;
} hr_work_figures;
