#include "kernels/points/features.h"

#include <math.h>

#include "base/random.h"
#include "kernels/bench/list.h"

/* An airborne survey in scan order, at 25 points a square metre and to the centimetre: rolling
 * ground, with two points in five up in the trees on a third of it. */
static void make_survey(void *input, size_t items)
{
    double(*points)[3] = input;
    const size_t line = (size_t)ceil(sqrt((double)items));
    hr_random random = {1};
    for (size_t i = 0; i < items; i++) {
        size_t column = i % line, row = i / line;
        double x = 0.2 * ((double)column + hr_random_between(&random, -1, 1));
        double y = 0.2 * ((double)row + hr_random_between(&random, -1, 1));
        double z = 3 * sin(x / 40) + 2 * sin(y / 25) + hr_random_between(&random, 0, 0.04);
        if (sin(x / 5) * sin(y / 6) > 0.2 && hr_random_below(&random, 5) < 2)
            z += hr_random_between(&random, 4, 10);
        points[i][0] = 650000 + round(100 * x) / 100;
        points[i][1] = 6860000 + round(100 * y) / 100;
        points[i][2] = round(100 * z) / 100;
    }
}

/* The step's defaults. */
static hr_status run(const hr_exec *exec, const void *input, void *output, size_t items,
                     hr_error *error)
{
    float *floats = output;
    hr_features_args args = {.positions = input,
                             .rows = items,
                             .wanted_rows = items,
                             .k = 20,
                             .radius = 10,
                             .out = {.eigenvalues = floats, .normal = floats + 3 * items}};
    for (size_t i = 0; i < HR_MEASURE_COUNT; i++)
        args.out.measures[i] = floats + (6 + i) * items;
    return hr_features(exec, &args, error);
}

const hr_kernel hr_kernel_features = {
    .name = "features",
    .items = "points",
    .input_bytes = 3 * sizeof(double),
    .output_bytes = (6 + HR_MEASURE_COUNT) * sizeof(float),
    .make_input = make_survey,
    .run = run,
};
