#include <math.h>

#include "base/random.h"
#include "kernels/bench/list.h"
#include "kernels/stats/moments.h"

/* Like shape features: either sign, a few orders of magnitude, and now and then a NaN. */
static void make_features(void *input, size_t items)
{
    float *values = input;
    hr_random random = {1};
    for (size_t i = 0; i < items; i++) {
        double value = hr_random_between(&random, -1, 1);
        values[i] = hr_random_below(&random, 1000) == 0 ? NAN : (float)(value * value * value);
    }
}

static hr_status run(const hr_exec *exec, const void *input, void *output, size_t items,
                     hr_error *error)
{
    (void)output;
    hr_moments moments = {0};
    return hr_moments_add(exec, input, HR_F32, items, 1, &moments, error);
}

const hr_kernel hr_kernel_stats = {
    .name = "stats",
    .items = "values",
    .input_bytes = sizeof(float),
    .make_input = make_features,
    .run = run,
};
