#include "kernels/classify/classify.h"

#include <math.h>

#include "base/random.h"
#include "kernels/bench/list.h"

/* The input is all the positions, then the heights, then the ground flags. */
static hr_classify_args arguments(const void *input, size_t items)
{
    const float *height = (const float *)((const double *)input + 3 * items);
    return (hr_classify_args){.positions = input,
                              .height = height,
                              .ground = (const uint8_t *)(height + items),
                              .rows = items,
                              .wanted_rows = items,
                              .medium_from = 0.5F,
                              .high_from = 1.5F};
}

/* A suburb at 25 points a square metre: a gabled house and a tree on each lot of 20 metres. */
static void make_suburb(void *input, size_t items)
{
    double(*points)[3] = input;
    float *heights = (float *)(points + items);
    uint8_t *ground = (uint8_t *)(heights + items);
    const size_t line = (size_t)ceil(sqrt((double)items));
    hr_random random = {1};
    for (size_t i = 0; i < items; i++) {
        size_t column = i % line, row = i / line;
        double x = 0.2 * ((double)column + hr_random_between(&random, 0, 1));
        double y = 0.2 * ((double)row + hr_random_between(&random, 0, 1));
        double east = fmod(x, 20), north = fmod(y, 20), height = 0;
        if (east < 10 && north < 12)
            height = 9 - 0.6 * fabs(east - 5);
        else if (hypot(east - 15, north - 14) < 5 && hr_random_below(&random, 5) > 0)
            height = hr_random_between(&random, 6, 10);
        points[i][0] = 650000 + x;
        points[i][1] = 6860000 + y;
        points[i][2] = height + hr_random_between(&random, 0, 0.04);
        heights[i] = (float)height;
        ground[i] = height == 0;
    }
}

static hr_status run(const hr_exec *exec, const void *input, void *output, size_t items,
                     hr_error *error)
{
    hr_classify_args args = arguments(input, items);
    args.confidence = output;
    args.classes = (uint8_t *)(args.confidence + items);
    return hr_classify(exec, &args, error);
}

const hr_kernel hr_kernel_classify = {
    .name = "classify",
    .items = "points",
    .input_bytes = 3 * sizeof(double) + sizeof(float) + 1,
    .output_bytes = sizeof(float) + 1,
    .make_input = make_suburb,
    .run = run,
};
