#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/demosaic/demosaic.h"
#include "tests/kernels/check.h"

static int colour_of(const hr_mosaic *mosaic, uint32_t x, uint32_t y)
{
    return (x % 2 != mosaic->red_x) + (y % 2 != mosaic->red_y);
}

/* The pixel's own sample if it has that colour, else the mean of the adjacent ones that do. */
static uint8_t expected_at(const hr_mosaic *mosaic, uint32_t x, uint32_t y, int channel)
{
    x = HR_MIN(HR_MAX(x, 1), mosaic->width - 2);
    y = HR_MIN(HR_MAX(y, 1), mosaic->height - 2);
    if (colour_of(mosaic, x, y) == channel)
        return mosaic->samples[y * mosaic->pitch + x];
    double sum = 0, count = 0;
    for (uint32_t i = 0; i < 9; i++) {
        uint32_t column = x - 1 + i % 3, row = y - 1 + i / 3;
        bool counts = colour_of(mosaic, column, row) == channel;
        sum += counts ? mosaic->samples[row * mosaic->pitch + column] : 0;
        count += counts;
    }
    return (uint8_t)floor(sum / count + 0.5);
}

static void check_mosaic(checker *check, hr_mosaic mosaic, size_t misalignment)
{
    size_t bytes = (mosaic.height - 1) * mosaic.pitch + mosaic.width;
    size_t values = 3 * (size_t)mosaic.height * mosaic.width;
    uint8_t *samples = hr_alloc(bytes, 1), *expected = hr_alloc(values, 1);
    for (size_t i = 0; i < bytes; i++)
        samples[i] = i % 97 < 20 ? 255 : (uint8_t)hr_random_bits(&check->random);
    mosaic.samples = samples;
    for (uint32_t i = 0; i < values; i++)
        expected[i] =
            expected_at(&mosaic, i / 3 % mosaic.width, i / 3 / mosaic.width, (int)(i % 3));
    for (const check_path *path = check->paths; path < check->paths + check->path_count; path++) {
        check_array input = check_array_make(path, samples, bytes);
        check_array rgb = check_array_make(path, NULL, values + misalignment);
        hr_error error = {""};
        mosaic.samples = input.data;
        hr_status status =
            hr_demosaic(&path->exec, &mosaic, (uint8_t *)rgb.data + misalignment, &error);
        check_that(check, path, status == HR_OK, "%s", error.text);
        check_array_fetch(check, &rgb);
        check_that(check, path, memcmp((uint8_t *)rgb.host + misalignment, expected, values) == 0,
                   "differs from the means of the samples");
        check_array_free(&rgb);
        check_array_free(&input);
    }
    free(expected);
    free(samples);
}

static void run(checker *check)
{
    static const uint32_t sizes[][2] = {{3, 3}, {4, 4}, {5, 67}, {66, 70}, {3, 2101}};
    for (uint32_t i = 0; i < 4 * HR_COUNT_OF(sizes); i++) {
        const uint32_t *size = sizes[i / 4];
        check_case(check, "%ux%u, pattern %u", size[1], size[0], i % 4);
        check_mosaic(check, (hr_mosaic){NULL, size[1] + i % 3, size[0], size[1], i % 2, i / 2 % 2},
                     i % 3 == 1);
    }
}

const kernel_check check_demosaic = {"demosaic",
                                     (const char *const[]){"demosaic/demosaic.cu", NULL}, run};
