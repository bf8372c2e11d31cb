#include <math.h>

#include "base/random.h"
#include "kernels/bench/list.h"
#include "kernels/signals/signals.h"

enum { COORDINATES = 6, WINDOW = 31 };

/* Columns one after another, with a missing value now and then. */
static void make_columns(double *values, size_t count)
{
    hr_random random = {1};
    for (size_t i = 0; i < count; i++)
        values[i] = hr_random_below(&random, 100) == 0 ? NAN : hr_random_between(&random, 0, 1000);
}

static void make_points(void *input, size_t items)
{
    make_columns(input, COORDINATES * items);
}

static void make_signal(void *input, size_t items)
{
    make_columns(input, items);
}

static hr_status run_angle(const hr_exec *exec, const void *input, void *output, size_t items,
                           hr_error *error)
{
    hr_formula formula = {HR_FORMULA_ANGLE, .operands = COORDINATES};
    for (size_t i = 0; i < COORDINATES; i++)
        formula.of[i] = (hr_signal){(const double *)input + i * items, .type = HR_F64};
    return hr_signal_formula(exec, &formula, (hr_signal_rows){.end = items}, output, error);
}

static hr_status run_rms(const hr_exec *exec, const void *input, void *output, size_t items,
                         hr_error *error)
{
    return hr_signal_rms(exec, (hr_signal){input, .type = HR_F64},
                         (hr_signal_rows){0, items, (const uint64_t[]){0, items}, 1}, WINDOW,
                         output, error);
}

const hr_kernel hr_kernel_angle = {
    .name = "angle",
    .items = "rows",
    .input_bytes = COORDINATES * sizeof(double),
    .output_bytes = sizeof(double),
    .make_input = make_points,
    .run = run_angle,
};

const hr_kernel hr_kernel_rms = {
    .name = "rms",
    .items = "rows",
    .input_bytes = sizeof(double),
    .output_bytes = sizeof(double),
    .make_input = make_signal,
    .run = run_rms,
};
