/* Loops over disparities, in bytes, for the compiler to vectorise. */
#include <string.h>

#include "kernels/stereo/rows.h"

static uint8_t count_bits(uint8_t a, uint8_t b, uint8_t c)
{
    uint8_t ones = a ^ b ^ c, twos = (a & b) | (c & (a ^ b));
    ones = (uint8_t)(ones - (ones >> 1 & 0x55));
    twos = (uint8_t)(twos - (twos >> 1 & 0x55));
    uint8_t sums = (uint8_t)((ones & 0x33) + (ones >> 2 & 0x33) +
                             2 * (uint8_t)((twos & 0x33) + (twos >> 2 & 0x33)));
    return (uint8_t)((sums & 15) + (sums >> 4));
}

/* The right row is stored backwards, so that disparity rises with the address. */
static void find_costs(const hr_stereo_row *row)
{
    const int width = row->width, disparities = row->disparities, pitch = width + row->padded;
    const ptrdiff_t stride = row->stride;
    uint8_t *restrict left = row->codes[0], *restrict right = row->codes[1];
    uint8_t *restrict clear = row->codes[0] + HR_CENSUS_BYTES * pitch;
    const uint8_t *greys[] = {row->grey[0], row->grey[1]};
    const uint8_t *centres[] = {row->centres[0], row->centres[1]};
    HR_WINDOW_LOOP
    for (int byte = 0; byte < HR_CENSUS_BYTES; byte++) {
        HR_INDEPENDENT_LOOP
        for (int x = 0; x < width; x++) {
            hr_census_bits bits = hr_census_byte(greys[0] + x, stride, centres[0][x], byte);
            left[byte * pitch + x] = bits.darker;
            clear[byte * pitch + x] = bits.clear;
        }
        HR_INDEPENDENT_LOOP
        for (int x = 0; x < width; x++)
            right[byte * pitch + width - 1 - x] =
                hr_census_byte(greys[1] + x, stride, centres[1][x], byte).darker;
    }
    for (int x = 0; x < width; x++) {
        uint8_t *restrict costs = row->costs + (size_t)x * row->padded;
        const uint8_t *other = right + width - 1 - x;
        const uint8_t own[] = {left[x], left[pitch + x], left[2 * pitch + x]};
        const uint8_t mask[] = {clear[x], clear[pitch + x], clear[2 * pitch + x]};
        for (int d = 0; d < disparities; d++)
            costs[d] =
                count_bits((own[0] ^ other[d]) & mask[0], (own[1] ^ other[pitch + d]) & mask[1],
                           (own[2] ^ other[2 * pitch + d]) & mask[2]);
        for (int d = x + 1; d < disparities; d++)
            costs[d] = (uint8_t)hr_cost_outside(count_bits(mask[0], mask[1], mask[2]));
    }
}

static uint8_t least_of(const uint8_t *values, int count)
{
    uint8_t least = HR_COST_CEILING;
    for (int i = 0; i < count; i++)
        least = HR_MIN(least, values[i]);
    return least;
}

/* hr_path_cost, which never passes 24 + 100 for a disparity that is tried. Adds it to `totals`. */
static void follow_path(uint8_t *restrict path, const uint8_t *restrict costs, int count,
                        uint8_t jump_penalty, uint8_t *restrict totals)
{
    uint8_t sloped[HR_MOST_DISPARITIES + 2], least = least_of(path, count);
    sloped[0] = sloped[count + 1] = HR_COST_CEILING;
    for (int d = 0; d < count; d++)
        sloped[d + 1] = (uint8_t)(path[d] + HR_SLOPE_PENALTY);
    for (int d = 0; d < count; d++) {
        uint8_t beside = HR_MIN(sloped[d], sloped[d + 2]), best = HR_MIN(path[d], beside);
        uint8_t step = (uint8_t)(best - least), room = (uint8_t)~totals[d];
        uint8_t cost = (uint8_t)(costs[d] + (uint8_t)HR_MIN(step, jump_penalty));
        path[d] = cost;
        totals[d] = (uint8_t)(totals[d] + (uint8_t)HR_MIN(cost, room));
    }
}

void hr_match_row_plain(const hr_stereo_row *row)
{
    const int count = row->disparities;
    uint8_t from_left[HR_MOST_DISPARITIES] = {0}, from_right[HR_MOST_DISPARITIES] = {0};
    find_costs(row);
    memset(row->totals, 0, (size_t)row->width * row->padded);
    for (int x = 0; x < row->width; x++) {
        size_t at = (size_t)x * row->padded;
        follow_path(row->from_above + at, row->costs + at, count, row->down[x], row->totals + at);
        follow_path(from_left, row->costs + at, count, row->across[x], row->totals + at);
    }
    for (int x = row->width - 1; x >= 0; x--) {
        size_t at = (size_t)x * row->padded;
        uint8_t *totals = row->totals + at;
        follow_path(from_right, row->costs + at, count, row->across[x + 1], totals);
        uint8_t least = least_of(totals, count);
        int best = (int)((const uint8_t *)memchr(totals, least, (size_t)count) - totals);
        row->keys[x] = (uint16_t)hr_match_key(least, best);
        row->totals_before[x] = totals[HR_MAX(best - 1, 0)];
        row->totals_after[x] = totals[HR_MIN(best + 1, count - 1)];
    }
}
