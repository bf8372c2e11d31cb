/* Numbers from one field type to another. */
#pragma once

#include "base/table.h"

/* Floats round to nearest. An integer type gets the nearest value that it has, counting towards
 * zero from a fraction, and 0 for NaN. Neither type is HR_TEXT. */
void hr_convert(const void *from, hr_type from_type, size_t count, void *to, hr_type to_type);
