#include "video/box_filter.h"

#include <math.h>

#include "base/memory.h"

/* Standard deviations in box sizes: of a measurement, of the unknown first rate, and of what a
 * second adds to the value and to the rate. */
typedef struct {
    double measurement, first_rate, drift, acceleration;
} noise;

static const noise of_centre = {0.15, 5, 0.12, 0.6};
static const noise of_extent = {.measurement = 0.15, .drift = 0.1};

/* A turn takes an acceleration of speed squared over radius, so what is fast is less predictable.
 */
#define SWERVE 0.2

static double squared(double value)
{
    return value * value;
}

static double size_of(const hr_box_filter *filter)
{
    return sqrt(filter->width.value * filter->height.value);
}

static hr_filtered start(double value, const noise *n, double size)
{
    return (hr_filtered){.value = value,
                         .variance = squared(n->measurement * size),
                         .rate_variance = squared(n->first_rate * size)};
}

static void predict(hr_filtered *f, double t, const noise *n, double size)
{
    double turning = SWERVE * f->rate * f->rate / size;
    double push = (squared(n->acceleration * size) + squared(turning)) * t;
    f->value += t * f->rate;
    f->variance += t * (2 * f->covariance + t * f->rate_variance) + push * t * t / 3 +
                   squared(n->drift * size) * t;
    f->covariance += t * f->rate_variance + push * t / 2;
    f->rate_variance += push;
}

static double expected_variance(const hr_filtered *f, const noise *n, double size)
{
    return f->variance + squared(n->measurement * size);
}

static void correct(hr_filtered *f, double measured, const noise *n, double size)
{
    double total = expected_variance(f, n, size), miss = measured - f->value;
    double gain = f->variance / total, rate_gain = f->covariance / total;
    f->value += gain * miss;
    f->rate += rate_gain * miss;
    f->rate_variance -= rate_gain * f->covariance;
    f->covariance *= 1 - gain;
    f->variance *= 1 - gain;
}

typedef struct {
    double x, y, width, height;
} measures;

static measures measure(const float *box)
{
    return (measures){((double)box[0] + box[2]) / 2, ((double)box[1] + box[3]) / 2,
                      (double)box[2] - box[0], (double)box[3] - box[1]};
}

hr_box_filter hr_box_filter_start(const float *box)
{
    measures m = measure(box);
    double size = sqrt(m.width * m.height);
    return (hr_box_filter){start(m.x, &of_centre, size), start(m.y, &of_centre, size),
                           start(m.width, &of_extent, size), start(m.height, &of_extent, size)};
}

void hr_box_filter_predict(hr_box_filter *filter, double seconds)
{
    double size = size_of(filter);
    predict(&filter->x, seconds, &of_centre, size);
    predict(&filter->y, seconds, &of_centre, size);
    predict(&filter->width, seconds, &of_extent, size);
    predict(&filter->height, seconds, &of_extent, size);
}

void hr_box_filter_correct(hr_box_filter *filter, const float *box)
{
    measures m = measure(box);
    double size = size_of(filter);
    correct(&filter->x, m.x, &of_centre, size);
    correct(&filter->y, m.y, &of_centre, size);
    correct(&filter->width, m.width, &of_extent, size);
    correct(&filter->height, m.height, &of_extent, size);
}

static double shared_length(double centre, double length, double low, double high)
{
    return HR_MAX(HR_MIN(centre + length / 2, high) - HR_MAX(centre - length / 2, low), 0);
}

double hr_box_filter_overlap(const hr_box_filter *filter, const float *box)
{
    measures m = measure(box);
    double shared = shared_length(filter->x.value, filter->width.value, box[0], box[2]) *
                    shared_length(filter->y.value, filter->height.value, box[1], box[3]);
    return shared / (filter->width.value * filter->height.value + m.width * m.height - shared);
}

static double surprise(const hr_filtered *f, double measured, const noise *n, double size)
{
    return squared(measured - f->value) / expected_variance(f, n, size);
}

double hr_box_filter_surprise(const hr_box_filter *filter, const float *box)
{
    measures m = measure(box);
    double size = size_of(filter);
    return surprise(&filter->x, m.x, &of_centre, size) +
           surprise(&filter->y, m.y, &of_centre, size) +
           surprise(&filter->width, m.width, &of_extent, size) +
           surprise(&filter->height, m.height, &of_extent, size);
}

double hr_box_filter_x_variance(const hr_box_filter *filter)
{
    return expected_variance(&filter->x, &of_centre, size_of(filter));
}

double hr_box_filter_certainty(const hr_box_filter *filter)
{
    return of_centre.measurement * size_of(filter) / sqrt(hr_box_filter_x_variance(filter));
}
