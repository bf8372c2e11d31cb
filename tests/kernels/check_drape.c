/* Sampling a patch, against tent weights summed over every pixel in floating point. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/drape/drape.h"
#include "tests/kernels/check.h"

enum { WIDTH = 9, HEIGHT = 7, PIXELS = WIDTH * HEIGHT, LEFT = 255, TOP = -1 };

typedef struct {
    uint16_t levels[HR_DRAPE_CHANNELS * PIXELS];
    uint8_t valid[PIXELS];
    hr_drape_patch patch;
    hr_tap *taps;
    size_t count, rows; /* every other row has a tap */
} scene;

static uint16_t any_steps(hr_random *random)
{
    static const uint16_t edges[] = {0, 32767, 32768, 65535};
    uint64_t bits = hr_random_bits(random);
    return bits % 2 ? edges[bits / 2 % 4] : (uint16_t)(bits >> 16);
}

static void make_scene(scene *made, hr_random *random, size_t count, bool bilinear)
{
    *made = (scene){.patch = {LEFT, TOP, WIDTH, HEIGHT, made->levels, made->valid, bilinear},
                    .taps = HR_NEW(hr_tap, count + 1),
                    .count = count,
                    .rows = 2 * count + 1};
    for (size_t i = 0; i < HR_COUNT_OF(made->levels); i++)
        made->levels[i] = any_steps(random);
    for (size_t i = 0; i < PIXELS; i++)
        made->valid[i] = i % 5 != 0;
    for (size_t i = 0; i < count;) {
        int x = 1 + (int)hr_random_below(random, WIDTH - 2);
        int y = 1 + (int)hr_random_below(random, HEIGHT - 2);
        made->taps[i] = (hr_tap){(uint32_t)(2 * (count - i) - 1), LEFT + x, TOP + y,
                                 any_steps(random), any_steps(random)};
        i += made->valid[y * WIDTH + x];
    }
}

/* Returns the sum of the weights. */
static double expect(const scene *made, hr_tap tap, double levels[HR_DRAPE_CHANNELS])
{
    double total = 0;
    for (int at = 0; at < PIXELS; at++) {
        int x = LEFT + at % WIDTH, y = TOP + at / WIDTH;
        double weight = fmax(1 - fabs(tap.x + tap.steps_right / 65536.0 - (x + 0.5)), 0) *
                        fmax(1 - fabs(tap.y + tap.steps_down / 65536.0 - (y + 0.5)), 0);
        weight = made->valid[at] * (made->patch.bilinear ? weight : x == tap.x && y == tap.y);
        total += weight;
        for (int i = 0; i < HR_DRAPE_CHANNELS; i++)
            levels[i] += weight * made->levels[HR_DRAPE_CHANNELS * at + i];
    }
    for (int i = 0; i < HR_DRAPE_CHANNELS; i++)
        levels[i] = floor(levels[i] / total + 0.5);
    return total;
}

/* The output is all qualities, then NDVIs, then colours. */
static bool is_right(const scene *made, const void *output)
{
    const float *quality = output, *ndvi = quality + made->rows;
    const uint8_t *rgb = (const uint8_t *)(ndvi + made->rows);
    bool right = true;
    for (size_t row = 0; row < made->rows; row += 2)
        right &= quality[row] == 0 && isnan(ndvi[row]) && rgb[3 * row] == 0;
    for (const hr_tap *tap = made->taps; tap < made->taps + made->count; tap++) {
        double levels[HR_DRAPE_CHANNELS] = {0};
        right &= check_is_near(quality[tap->row], expect(made, *tap, levels), 1e-6);
        right &=
            check_is_near(ndvi[tap->row], (levels[3] - levels[0]) / (levels[3] + levels[0]), 1e-6);
        for (size_t i = 0; i < 3; i++)
            right &= rgb[3 * (size_t)tap->row + i] == floor(levels[i] / 257 + 0.5);
    }
    return right;
}

static check_array run_path(checker *check, const check_path *path, const scene *made)
{
    size_t rows = made->rows;
    hr_drape_sample *zeros = HR_NEW(hr_drape_sample, rows);
    check_array samples = check_array_make(path, zeros, rows * sizeof *zeros);
    check_array output = check_array_make(path, NULL, rows * (2 * sizeof(float) + 3));
    float *floats = output.data;
    hr_drape_outputs outputs = {rows,   samples.data, samples.data, (uint8_t *)(floats + 2 * rows),
                                floats, floats + rows};
    hr_error error = {""};
    bool ran = hr_drape(&path->exec, &made->patch, made->taps, made->count, samples.data, &error) ==
                   HR_OK &&
               hr_drape_finish(&path->exec, &outputs, &error) == HR_OK;
    check_that(check, path, ran, "%s", error.text);
    check_array_fetch(check, &samples);
    check_array_fetch(check, &output);
    check_array_free(&samples);
    free(zeros);
    return output;
}

static void run(checker *check)
{
    static const size_t counts[] = {0, 1, 257, 17000};
    for (size_t i = 0; i < 2 * HR_COUNT_OF(counts); i++) {
        scene made;
        make_scene(&made, &check->random, counts[i / 2], i % 2);
        check_case(check, "%zu taps, %s", made.count, i % 2 ? "bilinear" : "nearest");
        check_array plain = run_path(check, check->paths, &made);
        check_that(check, check->paths, is_right(&made, plain.host), "differs from the reference");
        for (const check_path *path = check->paths + 1; path < check->paths + check->path_count;
             path++) {
            check_array other = run_path(check, path, &made);
            check_that(check, path, memcmp(other.host, plain.host, plain.bytes) == 0,
                       "differs from the plain path");
            check_array_free(&other);
        }
        check_array_free(&plain);
        free(made.taps);
    }
}

const kernel_check check_drape = {"drape", (const char *const[]){"drape/drape.cu", NULL}, run};
