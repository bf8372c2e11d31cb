/* Arithmetic on columns with one number a row. Results are float64, and every NaN among them has
 * the same bits. Columns and results are where `exec` runs, and count rows from the same first. */
#pragma once

#include "base/table.h"
#include "kernels/device/device.h"

typedef struct {
    const void *values; /* NULL for the constant in every row */
    hr_type type;       /* neither HR_F16 nor HR_TEXT */
    double constant;
} hr_signal;

typedef enum {
    HR_FORMULA_DISTANCE,   /* of x, y and x, y */
    HR_FORMULA_ANGLE,      /* in degrees, of the corner's x, y and then each arm's end */
    HR_FORMULA_PERCENTAGE, /* of one, within `scale` */
    HR_FORMULA_CURVE,      /* of one */
    HR_FORMULA_PRODUCT,    /* of two or more, from the left */
} hr_formula_kind;

enum { HR_MOST_OPERANDS = 6, HR_MOST_KNOTS = 16 };

typedef struct {
    double least, greatest;
} hr_range;

typedef struct {
    hr_range range;      /* NaN in it makes all NaN; without a width it makes all else 0 */
    double below, above; /* what values outside it give */
} hr_scale;

/* Straight between its knots, and flat beyond them. */
typedef struct {
    double centre; /* taken from a value first */
    int knots;
    double at[HR_MOST_KNOTS], value[HR_MOST_KNOTS], slope[HR_MOST_KNOTS];
} hr_curve;

/* `at` must rise. */
hr_curve hr_curve_through(double centre, const double *at, const double *values, int knots);

typedef struct {
    hr_formula_kind kind;
    int operands;
    hr_signal of[HR_MOST_OPERANDS];
    hr_scale scale;
    hr_curve curve;
} hr_formula;

/* The rows from `first` to before `end` get results, and no others are written. */
typedef struct {
    size_t first, end;
    const uint64_t *starts; /* on the host: each recording's first row, then the columns' end */
    size_t recordings;
} hr_signal_rows;

/* Needs no `starts`. */
hr_status hr_signal_formula(const hr_exec *exec, const hr_formula *formula, hr_signal_rows rows,
                            double *results, hr_error *error);

/* From the row before, and NaN in a recording's first. A flag is 1 where the difference's size
 * exceeds the threshold. Either result may be NULL. */
hr_status hr_signal_difference(const hr_exec *exec, hr_signal signal, hr_signal_rows rows,
                               double threshold, double *differences, uint8_t *flags,
                               hr_error *error);

/* Over `window` rows, of which window / 2 lie before the row. A recording's first and last values
 * go on beyond its ends, and NaN is skipped. The cost grows with the window's logarithm. */
hr_status hr_signal_rms(const hr_exec *exec, hr_signal signal, hr_signal_rows rows, uint32_t window,
                        double *results, hr_error *error);

/* Of the values within `valid`, ends included; from infinity to -infinity if there are none. It has
 * no negative zero. `found` is on the host. Needs no `starts`. */
hr_status hr_signal_range(const hr_exec *exec, hr_signal signal, hr_signal_rows rows,
                          hr_range valid, hr_range *found, hr_error *error);

HR_CUDA_ENTRY hr_status hr_signal_formula_cuda(hr_stream *stream, const hr_formula *formula,
                                               hr_signal_rows rows, double *results,
                                               hr_error *error);
HR_CUDA_ENTRY hr_status hr_signal_difference_cuda(hr_stream *stream, hr_signal signal,
                                                  hr_signal_rows rows, double threshold,
                                                  double *differences, uint8_t *flags,
                                                  hr_error *error);
HR_CUDA_ENTRY hr_status hr_signal_rms_cuda(hr_stream *stream, hr_signal signal, hr_signal_rows rows,
                                           uint32_t window, double *results, hr_error *error);
HR_CUDA_ENTRY hr_status hr_signal_range_cuda(hr_stream *stream, hr_signal signal,
                                             hr_signal_rows rows, hr_range valid, hr_range *found,
                                             hr_error *error);
