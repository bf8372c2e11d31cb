#include "kernels/preprocess/cpu/rows.h"

enum { RUN = 32 };

static void resize(const hr_row_resizer *resizer, const uint8_t *rgb, uint8_t *planes)
{
    const hr_row_resizer with = *resizer;
    const hr_axis axis = *with.axis;
    for (size_t x = 0; x < axis.count; x++) {
        const uint8_t *pixel = rgb + (size_t)with.table[x] * 3;
        int32_t sums[3] = {HR_HALF_LEVEL, HR_HALF_LEVEL, HR_HALF_LEVEL};
        for (size_t tap = 0; tap < axis.taps; tap++)
            for (size_t c = 0; c < 3; c++)
                sums[c] += pixel[tap * 3 + c] * with.table[(tap + 1) * axis.count + x];
        for (size_t c = 0; c < 3; c++)
            planes[c * with.pitch + x] = hr_level_of_sum(sums[c]);
    }
}

static void resize_plain(const hr_row_resizer *resizer, const uint8_t *rgb, int16_t *planes)
{
    const hr_row_resizer with = *resizer;
    const hr_axis axis = *with.axis;
    const int32_t *weights = with.table + axis.count;
    for (size_t x = 0; x < axis.count; x++) {
        const uint8_t *left = rgb + (size_t)hr_clamp_tap(with.table[x], axis.source) * 3;
        const uint8_t *right = rgb + (size_t)hr_clamp_tap(with.table[x] + 1, axis.source) * 3;
        for (size_t c = 0; c < 3; c++)
            planes[c * with.pitch + x] =
                hr_plain_along(left[c], right[c], weights[x], weights[axis.count + x]);
    }
}

static void blend(const uint8_t *const *rows, const int32_t *weights, uint32_t taps, size_t count,
                  uint8_t *levels)
{
    for (size_t x = 0; x < count; x += RUN) {
        int32_t sums[RUN] = {0};
        for (uint32_t tap = 0; tap < taps; tap++)
            for (size_t i = 0; i < RUN; i++)
                sums[i] += rows[tap][x + i] * weights[tap];
        for (size_t i = 0; i < RUN; i++)
            levels[x + i] = hr_level_of_sum(sums[i] + HR_HALF_LEVEL);
    }
}

static void blend_plain(const int16_t *upper, const int16_t *lower, const int32_t *weights,
                        size_t count, uint8_t *levels)
{
    int16_t upper_weight = (int16_t)weights[0], lower_weight = (int16_t)weights[1];
    for (size_t x = 0; x < count; x++)
        levels[x] = hr_plain_across(upper[x], lower[x], upper_weight, lower_weight);
}

static void interleave(const uint8_t *const planes[3], size_t pixels, uint8_t *restrict levels)
{
    for (size_t x = 0; x < pixels; x++)
        for (size_t c = 0; c < 3; c++)
            levels[x * 3 + c] = planes[c][x];
}

static void convert(const hr_preprocess_plan *plan, int channel, const uint8_t *levels,
                    size_t count, void *values)
{
    size_t step = channel == HR_INTERLEAVED ? 3 : 1;
    for (size_t first = 0; first < step; first++) {
        const uint32_t *bits = plan->values.bits[step == 1 ? (size_t)channel : first];
        if (plan->format->type == HR_F16)
            for (size_t i = first; i < count; i += step)
                ((uint16_t *)values)[i] = (uint16_t)bits[levels[i]];
        else
            for (size_t i = first; i < count; i += step)
                __builtin_memcpy((float *)values + i, &bits[levels[i]], sizeof(float));
    }
}

const hr_row_path hr_rows_plain = {NULL,       resize,  resize_plain, blend, blend_plain,
                                   interleave, convert, NULL,         NULL};
