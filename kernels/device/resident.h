/* Moves a table's fields between host and device, copying only what is not already there. A field
 * that has no memory anywhere gets it uninitialised. Fields are written once, so two copies never
 * disagree. */
#pragma once

#include "base/table.h"
#include "kernels/device/device.h"

hr_status hr_field_to_device(hr_stream *stream, hr_field *field, size_t rows, hr_error *error);

/* `stream` may be NULL for a field that is not on a device. */
hr_status hr_field_to_host(hr_stream *stream, hr_field *field, size_t rows, hr_error *error);

/* Frees the device's copies. */
void hr_table_leave_device(hr_stream *stream, hr_table *table);
