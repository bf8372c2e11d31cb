/* From a LAS file's integers to its own units, and from those to metres. */
#pragma once

#include "base/text.h"
#include "formats/las/las.h"
#include "lidar/source.h"

/* Metres from the origin, beyond which a coordinate is taken for corruption. */
#define HR_FARTHEST_COORDINATE 1e9

extern const char *const hr_unit_choices[];
extern const char *const hr_unit_synonyms[];

/* Where scale and offset are decimals, `divisor` is the power of ten that makes both whole. The
 * sum is then exact and the one division rounds the true value, so a point's bits do not depend on
 * the scale and offset that it was stored with. */
typedef struct {
    double scale, offset;
    int64_t whole_scale, whole_offset;
    double divisor; /* 0 if there is none */
    double metres_per_unit;
} hr_axis;

hr_axis hr_make_axis(double scale, double offset, double metres_per_unit);

static inline double hr_axis_value(const hr_axis *axis, int32_t steps)
{
    if (axis->divisor > 0)
        return (double)(steps * axis->whole_scale + axis->whole_offset) / axis->divisor;
    return steps * axis->scale + axis->offset;
}

/* Refuses what cannot be turned into metres on a map, and bounds that are absurd. */
hr_status hr_find_axes(const hr_las_header *header, const hr_crs *crs,
                       const hr_lidar_options *options, hr_axis axes[3], hr_error *error);

/* The header's box in metres, with room for its rounding. */
hr_box hr_claimed_box(const hr_las_header *header, const hr_axis axes[3]);

hr_short_text hr_unit_name(double metres_per_unit);
