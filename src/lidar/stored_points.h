/* What the exports of points share: a result's fields, beside the input that it was made from. */
#pragma once

#include "formats/las/las.h"
#include "job/exporter.h"

enum { HR_ASPRS_OTHER = 1, HR_ASPRS_GROUND = 2, HR_ASPRS_NOISE = 7, HR_ASPRS_HIGH_NOISE = 18 };

static inline bool hr_is_noise_class(uint8_t code)
{
    return code == HR_ASPRS_NOISE || code == HR_ASPRS_HIGH_NOISE;
}

/* Opens the input, ready for reading, and checks that the result has a row for each of its points.
 * Close `file` whatever the outcome. */
hr_status hr_open_exported_input(const hr_export_call *call, hr_las_file *file, hr_error *error);

/* NULL unless it is stored, as numbers, with that many a row. */
const hr_stored_field *hr_stored_numbers(const hr_export_call *call, const char *name,
                                         uint32_t width);
