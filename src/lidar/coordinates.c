#include "lidar/coordinates.h"

#include <float.h>
#include <stdio.h>

enum { MOST_DECIMALS = 9 };

const char *const hr_unit_choices[] = {"auto", "metres", "feet", "us-feet", NULL};
const char *const hr_unit_synonyms[] = {"meters", "metres",  "m",    "metres",  "ft", "feet",
                                        "us-ft",  "us-feet", "ftUS", "us-feet", NULL};

static const double metres_per_choice[] = {0, 1, HR_METRES_PER_FOOT, HR_METRES_PER_US_FOOT};
_Static_assert(HR_COUNT_OF(metres_per_choice) + 1 == HR_COUNT_OF(hr_unit_choices), "one each");

hr_short_text hr_unit_name(double metres_per_unit)
{
    if (metres_per_unit == 1)
        return (hr_short_text){"metre"};
    if (metres_per_unit == HR_METRES_PER_FOOT)
        return (hr_short_text){"foot"};
    if (metres_per_unit == HR_METRES_PER_US_FOOT)
        return (hr_short_text){"US survey foot"};
    hr_short_text name;
    snprintf(name.text, sizeof name.text, "%.12g m", metres_per_unit);
    return name;
}

/* A writer's offset is often a coordinate that it computed, with the rounding of larger terms. */
static const double offset_noise = 1e-11;

static bool is_nearly_whole(double value, double noise)
{
    return fabs(value - rint(value)) <= fmax(4 * DBL_EPSILON * fabs(value), noise);
}

hr_axis hr_make_axis(double scale, double offset, double metres_per_unit)
{
    hr_axis axis = {.scale = scale, .offset = offset, .metres_per_unit = metres_per_unit};
    double power = 1;
    for (int decimals = 0; decimals <= MOST_DECIMALS && axis.divisor == 0; decimals++) {
        double whole_scale = scale * power, whole_offset = offset * power;
        if (fabs(whole_scale) < 0x1p31 && fabs(whole_offset) < 0x1p53 &&
            is_nearly_whole(whole_scale, 0) &&
            is_nearly_whole(whole_offset, offset_noise * power)) {
            axis.whole_scale = llrint(whole_scale);
            axis.whole_offset = llrint(whole_offset);
            axis.divisor = power;
        }
        power *= 10;
    }
    return axis;
}

/* A small object in metres can lie in the range of degrees too, but its heights are then stored
 * about as finely as x and y, and span about as much. */
static bool looks_like_degrees(const hr_las_header *header)
{
    double step = fmax(fabs(header->scale[0]), fabs(header->scale[1]));
    double width = fmax(header->high[0] - header->low[0], header->high[1] - header->low[1]);
    bool in_range = header->low[0] >= -180 && header->high[0] <= 360 && header->low[1] >= -90 &&
                    header->high[1] <= 90;
    return in_range && width > 0 && step < 2e-5 &&
           (fabs(header->scale[2]) > 50 * step || header->high[2] - header->low[2] > 100 * width);
}

static hr_status check_is_on_a_map(const hr_las_header *header, const hr_crs *crs, hr_error *error)
{
    static const char fix[] = "reproject it to a projected CRS, for example with `pdal translate "
                              "IN OUT reprojection --filters.reprojection.out_srs=EPSG:CODE`";
    if (crs->kind == HR_CRS_GEOGRAPHIC)
        return HR_FAIL(error, HR_BAD_INPUT, "its coordinates are geographic degrees, in %s; %s",
                       crs->horizontal.name, fix);
    if (crs->kind == HR_CRS_GEOCENTRIC)
        return HR_FAIL(error, HR_BAD_INPUT, "its coordinates are geocentric, so z is not up; %s",
                       fix);
    if (crs->kind == HR_CRS_UNREADABLE)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "cannot tell its units from its CRS: %s; the `units` option can state them",
                       crs->problem);
    if (crs->kind == HR_CRS_NONE && looks_like_degrees(header))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "it has no CRS, and its coordinates (%.5f, %.5f) look like geographic "
                       "degrees; %s, or set `units` if they are lengths",
                       header->low[0], header->low[1], fix);
    return HR_OK;
}

/* An inverted range may hold anything, such as the extremes that a writer started from. */
static hr_status check_bounds(const hr_las_header *header, const hr_axis axes[3], hr_error *error)
{
    for (int i = 0; i < 3; i++) {
        double limit = HR_FARTHEST_COORDINATE / axes[i].metres_per_unit;
        double low = header->low[i], high = header->high[i];
        if (!(low > high) && !(low >= -limit && high <= limit))
            return HR_FAIL(
                error, HR_BAD_INPUT,
                "the header's bounds are absurd: %c runs from %g to %g, and the limit is "
                "%g m",
                "xyz"[i], low, high, HR_FARTHEST_COORDINATE);
        if (fabs(axes[i].scale) > limit || fabs(axes[i].offset) > limit)
            return HR_FAIL(
                error, HR_BAD_INPUT,
                "the header is absurd: %c has a scale of %g and an offset of %g, and the "
                "limit is %g m",
                "xyz"[i], axes[i].scale, axes[i].offset, HR_FARTHEST_COORDINATE);
    }
    return HR_OK;
}

static double first_stated(double first, double second)
{
    return first != 0 ? first : second;
}

hr_status hr_find_axes(const hr_las_header *header, const hr_crs *crs,
                       const hr_lidar_options *options, hr_axis axes[3], hr_error *error)
{
    double given = metres_per_choice[options->units];
    if (given == 0 && header->count > 0)
        HR_TRY(check_is_on_a_map(header, crs, error));
    double across = first_stated(given, first_stated(crs->horizontal.metres_per_unit, 1));
    double up = first_stated(first_stated(metres_per_choice[options->vertical_units], given),
                             first_stated(crs->vertical.metres_per_unit, across));
    for (int i = 0; i < 3; i++) {
        double unit = i < 2 ? across : up;
        if (!(unit >= 1e-6 && unit <= 1e6))
            return HR_FAIL(error, HR_BAD_INPUT,
                           "its CRS has a unit of %g m; the `units` option can state the true one",
                           unit);
        axes[i] = hr_make_axis(header->scale[i], header->offset[i], unit);
    }
    return header->count > 0 ? check_bounds(header, axes, error) : HR_OK;
}

hr_box hr_claimed_box(const hr_las_header *header, const hr_axis axes[3])
{
    hr_box box = hr_box_empty();
    for (int i = 0; i < 2 && header->count > 0; i++) {
        double unit = axes[i].metres_per_unit;
        double low = fmin(header->low[i], header->high[i]);
        double high = fmax(header->low[i], header->high[i]);
        if (fmax(-low, high) * unit > HR_FARTHEST_COORDINATE)
            low = high = axes[i].offset;
        box.low[i] = (low - fabs(axes[i].scale)) * unit;
        box.high[i] = (high + fabs(axes[i].scale)) * unit;
    }
    return box;
}
