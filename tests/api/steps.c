/* A plug-in with a step of each kind, whose results the tests can work out for themselves. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "harrow/harrow.h"

/* The first pixel's red, each pixel's green, and how that red has changed. */
static harrow_status sample(const harrow_step *step, harrow_call *call)
{
    (void)step;
    int32_t *corner = harrow_call_output(call, "corner");
    uint8_t *green = harrow_call_output(call, "green");
    double *change = harrow_call_output(call, "change");
    for (size_t row = harrow_call_first(call); row < harrow_call_end(call); row++) {
        uint32_t height, width;
        const uint8_t *pixels = harrow_call_picture(call, row, &height, &width);
        const uint8_t *previous = harrow_call_previous_picture(call, row);
        corner[3 * row] = pixels[0];
        corner[3 * row + 1] = (int32_t)height;
        corner[3 * row + 2] = (int32_t)width;
        for (size_t i = 0; green && i < (size_t)height * width; i++)
            green[row * height * width + i] = pixels[3 * i + 1];
        if (change)
            change[row] = previous ? (double)(pixels[0] - previous[0]) : NAN;
    }
    return HARROW_OK;
}

static harrow_status prepare_sample(harrow_step *step)
{
    if (harrow_step_number(step, "moving") == 1) {
        harrow_step_reach(step, 1, NULL);
        harrow_step_writes(step, "change", HARROW_FLOAT64, 1, "1", "of the first pixel's red");
    }
    if (harrow_step_number(step, "green") == 1)
        harrow_step_writes_pixels(step, "green", HARROW_UINT8, 1, "1", "each pixel's green");
    return HARROW_OK;
}

/* The library's own kernel, on the pictures wherever they are. */
static harrow_status shrink(const harrow_step *step, harrow_call *call)
{
    (void)step;
    uint8_t *small = harrow_call_output(call, "small");
    harrow_status status = HARROW_OK;
    for (size_t row = 0; status == HARROW_OK && row < harrow_call_end(call); row++) {
        uint32_t height, width;
        const uint8_t *pixels = harrow_call_picture(call, row, &height, &width);
        status = harrow_preprocess(harrow_call_context(call), "size: 2, dtype: uint8", pixels, 1,
                                   height, width, small + 12 * row, NULL);
    }
    return status;
}

static harrow_status sum(const harrow_step *step, harrow_call *call)
{
    const double *values = harrow_call_input(call, harrow_step_text(step, "of"));
    double *sums = harrow_call_output(call, harrow_step_text(step, "as"));
    double reach =
        harrow_step_number(step, "whole") == 1 ? INFINITY : harrow_step_number(step, "rows");
    for (size_t row = harrow_call_first(call); row < harrow_call_end(call); row++) {
        if (values[row] < 0)
            return harrow_fail(HARROW_BAD_INPUT, "%g is negative", values[row]);
        size_t end = (size_t)fmin((double)row + reach + 1, (double)harrow_call_rows(call));
        for (size_t other = (size_t)fmax((double)row - reach, 0); other < end; other++)
            sums[row] += values[other] * *(double *)harrow_step_state(step);
    }
    return HARROW_OK;
}

static harrow_status prepare_sum(harrow_step *step)
{
    double *weight = malloc(sizeof *weight);
    if (!weight)
        return harrow_fail(HARROW_NO_MEMORY, "out of memory");
    harrow_step_keep(step, weight, free);
    char line[32] = "1";
    FILE *file = fopen(harrow_step_text(step, "weight"), "r");
    if (file && !fgets(line, sizeof line, file))
        *line = '\0';
    if (file)
        fclose(file);
    *weight = strtod(line, NULL);
    harrow_step_reads(step, harrow_step_text(step, "of"), HARROW_FLOAT64, 1);
    harrow_step_writes(step, harrow_step_text(step, "as"), HARROW_FLOAT64, 1, "1", "a sum of rows");
    if (harrow_step_number(step, "whole") == 1)
        harrow_step_reach(step, INFINITY, NULL);
    return *weight != 0 ? HARROW_OK : harrow_fail(HARROW_BAD_USAGE, "the weight is no number");
}

/* An earlier step's field at the nearest other point, which may lie in the halo. */
static harrow_status borrow(const harrow_step *step, harrow_call *call)
{
    const float *planarity = harrow_call_input(call, "planarity");
    float *borrowed = harrow_call_output(call, "borrowed");
    void *memory = NULL;
    harrow_status status =
        harrow_alloc(harrow_call_context(call), harrow_call_end(call), sizeof(int32_t[2]), &memory);
    int32_t *rows = memory;
    if (status == HARROW_OK)
        status = harrow_call_neighbors(call, 2, harrow_step_number(step, "radius"), rows, NULL);
    for (size_t row = 0; status == HARROW_OK && row < harrow_call_end(call); row++)
        borrowed[row] = rows[2 * row + 1] < 0 ? -1 : planarity[rows[2 * row + 1]];
    harrow_free(harrow_call_context(call), memory);
    return status;
}

/* An earlier step's pixels: their shape, and the last value. */
static harrow_status peek(const harrow_step *step, harrow_call *call)
{
    (void)step;
    const float *flow = harrow_call_input(call, "flow");
    double *seen = harrow_call_output(call, "seen");
    for (size_t row = harrow_call_first(call); row < harrow_call_end(call); row++) {
        size_t width = 1;
        for (unsigned axis = 0; axis < 4; axis++) {
            seen[5 * row + axis] = (double)harrow_call_shape(call, "flow", axis);
            width *= harrow_call_shape(call, "flow", axis);
        }
        seen[5 * row + 4] = flow[(row + 1) * width - 1];
    }
    return HARROW_OK;
}

HARROW_PLUGIN(plugin)
{
    harrow_step *step = harrow_define_step(plugin, "sample", HARROW_PICTURES, "pixels", sample);
    harrow_step_option(step, "moving", HARROW_FLAG, "false", 0, 0, "also write `change`");
    harrow_step_option(step, "green", HARROW_FLAG, "false", 0, 0, "also write `green`");
    harrow_step_writes(step, "corner", HARROW_INT32, 3, "1", "first red, height and width");
    harrow_step_on_prepare(step, prepare_sample);

    step = harrow_define_step(plugin, "shrink", HARROW_PICTURES, "a thumbnail", shrink);
    harrow_step_writes(step, "small", HARROW_UINT8, 12, "1", "3 x 2 x 2 levels");
    harrow_step_on_gpu(step, shrink);

    step = harrow_define_step(plugin, "peek", HARROW_PICTURES, "looks at the flow", peek);
    harrow_step_reads(step, "flow", HARROW_FLOAT32, 0);
    harrow_step_writes(step, "seen", HARROW_FLOAT64, 5, "1", "four sides, and the last value");

    step = harrow_define_step(plugin, "window_sum", HARROW_FRAMES, "sums rows", sum);
    harrow_step_help(step, "Adds up the rows around each.");
    harrow_step_option(step, "of", HARROW_TEXT, NULL, 0, 0, "the signal");
    harrow_step_option(step, "as", HARROW_TEXT, "sum", 0, 0, "the output");
    harrow_step_option(step, "rows", HARROW_INTEGER, "1", 0, 100, "each way");
    harrow_step_option(step, "whole", HARROW_FLAG, "false", 0, 0, "all rows instead");
    harrow_step_option(step, "weight", HARROW_FILE, "", 0, 0, "holds a factor");
    harrow_step_reach(step, 1, "rows");
    harrow_step_on_prepare(step, prepare_sum);

    step = harrow_define_step(plugin, "borrow", HARROW_POINTS, "a neighbour's planarity", borrow);
    harrow_step_option(step, "radius", HARROW_NUMBER, "3", 0, 0, "metres");
    harrow_step_reads(step, "planarity", HARROW_FLOAT32, 1);
    harrow_step_writes(step, "borrowed", HARROW_FLOAT32, 1, "1", "-1 for a lone point");
    harrow_step_reach(step, 3, NULL);
}
