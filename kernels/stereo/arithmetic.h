/* The stages of matching one pair:
 *
 *   1. A pixel's census code says which of 24 neighbours are darker than its smoothed grey. The
 *      cost of a match is the number of bits in which two codes differ, of those that are clear
 *      in the left picture. Noise and compression decide the others.
 *   2. Costs are added up along three paths: from the left, from the right and from above. A CPU
 *      therefore needs the costs of only one row at a time.
 *   3. The least total wins, and is refined between its neighbours. It must also be the best match
 *      that the right pixel has, to within one.
 *   4. Matches without texture or support are dropped, and the rest are smoothed.
 *   5. Filling takes the farther end of each gap in a row, and then a median of similar pixels. */
#pragma once

#include <math.h>

#include "kernels/flow/grey.h"
#include "kernels/stereo/stereo.h"

/* A CPU's compiler vectorises across pixels once a window is unrolled and the pixels are not. */
#if defined(__CUDA_ARCH__)
#define HR_WINDOW_LOOP _Pragma("unroll")
#define HR_LANE_LOOP
#elif defined(__CUDACC__)
#define HR_WINDOW_LOOP
#define HR_LANE_LOOP
#else
#define HR_WINDOW_LOOP _Pragma("GCC unroll 25")
#define HR_LANE_LOOP _Pragma("GCC unroll 1")
#endif

enum {
    HR_CENSUS_BYTES = 3,
    HR_GREY_NOISE = 1,       /* levels by which two greys may differ and tell nothing */
    HR_COST_CEILING = 255,   /* totals stop here; also the cost of a disparity that is not tried */
    HR_SLOPE_PENALTY = 11,   /* for a change of one */
    HR_DISPARITY_STEPS = 64, /* to a pixel */
    HR_NO_MATCH_BYTE = 0x7f,
    HR_NO_MATCH = HR_NO_MATCH_BYTE * 0x101, /* far above any disparity */
    HR_STEREO_MARGIN = 8,
    HR_MEDIAN_LANES = 16, /* pixels that are filled at once */
};

/* Planes point at their first pixel, and have margins: of the nearest pixel for grey, and of
 * HR_NO_MATCH for disparities. */
typedef struct {
    int height, width;
    ptrdiff_t stride;
    const uint8_t *rgb[2];
    uint8_t *grey[2];
    int16_t *matched;    /* after stage 3, and later with its gaps filled along rows */
    int16_t *kept;       /* after stage 4 */
    hr_stereo_args args; /* with this pair's outputs */
} hr_stereo_pair;

size_t hr_stereo_bytes(hr_picture size);

/* In memory of that size, which must be filled with HR_NO_MATCH_BYTE before its first use. */
hr_stereo_pair hr_lay_out_pair(const hr_picture_view *pairs, size_t index,
                               const hr_stereo_args *args, void *memory);

HR_CUDA_ENTRY hr_status hr_stereo_cuda(hr_stream *stream, const hr_picture_view *pairs,
                                       const hr_stereo_args *args, hr_error *error);

HR_INLINE uint8_t hr_stereo_grey(const uint8_t *rgb)
{
    return (uint8_t)((uint16_t)(hr_grey_of(rgb) + HR_GREY_STEPS / 2) / HR_GREY_STEPS);
}

HR_INLINE uint8_t hr_grey_gap(uint8_t a, uint8_t b)
{
    return (uint8_t)(HR_MAX(a, b) - HR_MIN(a, b));
}

HR_INLINE uint8_t hr_census_centre(const uint8_t *grey, ptrdiff_t stride)
{
    uint16_t sum = (uint16_t)(4 * *grey + grey[-1] + grey[1] + grey[-stride] + grey[stride] + 4);
    return (uint8_t)(sum / 8);
}

/* Five columns of the rows -3, -1, 0, 1 and 3, without the centre. */
HR_INLINE uint8_t hr_census_neighbour(const uint8_t *grey, ptrdiff_t stride, int number)
{
    int place = number + (number >= 12), row = place / 5 - 2;
    return grey[(row + row / 2) * stride + place % 5 - 2];
}

typedef struct {
    uint8_t darker, clear; /* a bit for each of eight neighbours */
} hr_census_bits;

HR_INLINE hr_census_bits hr_census_byte(const uint8_t *grey, ptrdiff_t stride, uint8_t centre,
                                        int byte)
{
    hr_census_bits bits = {0, 0};
    HR_WINDOW_LOOP
    for (int i = 8 * byte; i < 8 * byte + 8; i++) {
        uint8_t other = hr_census_neighbour(grey, stride, i);
        bits.darker = (uint8_t)(bits.darker + bits.darker + (other < centre));
        bits.clear =
            (uint8_t)(bits.clear + bits.clear + (hr_grey_gap(other, centre) > HR_GREY_NOISE));
    }
    return bits;
}

/* Of a match beyond the right picture's edge: worse than a good one, and better than chance. */
HR_INLINE int hr_cost_outside(int clear_bits)
{
    return (clear_bits + 1) / 3;
}

/* For a larger change between two pixels, which is likelier across an edge. */
HR_INLINE uint8_t hr_jump_penalty(uint8_t grey, uint8_t grey_before)
{
    int penalty = (int)(400.F / (float)(4 + hr_grey_gap(grey, grey_before)));
    return (uint8_t)HR_MAX(penalty, HR_SLOPE_PENALTY + 2);
}

/* A path's cost at one disparity, from the pixel before: its cost there, the lesser of the two
 * beside that, and its least. Before a path's first pixel all are 0. */
HR_INLINE int hr_path_cost(int cost, int same, int beside, int least, int jump_penalty)
{
    int step = HR_MIN(same, beside + HR_SLOPE_PENALTY) - least;
    return HR_MIN(cost + HR_MIN(step, jump_penalty), (int)HR_COST_CEILING);
}

/* The least key wins, and so of equal totals the smallest disparity. */
HR_INLINE unsigned hr_match_key(int total, int disparity)
{
    return (unsigned)(HR_MIN(total, (int)HR_COST_CEILING) << 8 | disparity);
}

/* Where two lines of equal and opposite slope through the three totals meet. The paths' penalties
 * raise both sides alike and would pull the result to whole pixels, so most of them is taken off.
 */
HR_INLINE int16_t hr_refine_match(unsigned key, int total_before, int total_after, int disparities)
{
    int whole = (int)(key & 255), raised = (int)(key >> 8) + 2 * HR_SLOPE_PENALTY;
    int lower = HR_MIN(total_before, total_after);
    int slope = HR_MAX(total_before, total_after) - HR_MIN(raised, lower);
    int lean = (total_before - total_after) * (whole > 0) * (whole + 1 < disparities);
    float offset = (float)(lean * HR_DISPARITY_STEPS) / (float)(2 * HR_MAX(slope, 1));
    return (int16_t)((float)(whole * HR_DISPARITY_STEPS) + offset + 0.5F);
}

/* `right_key` is the least key of the left pixels that chose the same right one. */
HR_INLINE bool hr_is_mutual(unsigned key, unsigned right_key)
{
    return (key & 255) - (right_key & 255) + 1 <= 2;
}

HR_INLINE int16_t hr_within(int16_t difference, int16_t limit)
{
    return (uint16_t)(difference + limit) <= (uint16_t)(2 * limit) ? -1 : 0;
}

/* Stage 4. Support is counted on every second pixel of a 9×9 window. */
HR_INLINE int16_t hr_keep_match(const int16_t *matched, const uint8_t *grey, ptrdiff_t stride)
{
    const int16_t own = *matched, least_support = 11;
    int16_t support = 0, alike = 0, sum = 0;
    uint8_t texture = 0;
    HR_WINDOW_LOOP
    for (int i = 0; i < 25; i++) {
        ptrdiff_t place = (i / 5 - 2) * stride + i % 5 - 2;
        int16_t difference = (int16_t)(matched[place] - own);
        int16_t is_alike = hr_within(difference, HR_DISPARITY_STEPS);
        alike = (int16_t)(alike - is_alike);
        sum = (int16_t)(sum + (difference & is_alike));
        support = (int16_t)(support - hr_within((int16_t)(matched[2 * place] - own),
                                                3 * HR_DISPARITY_STEPS / 2));
        uint8_t near = hr_grey_gap(grey[place], *grey), far = hr_grey_gap(grey[2 * place], *grey);
        texture = (uint8_t)HR_MAX(texture, (uint8_t)HR_MAX(near, far));
    }
    int16_t mean = (int16_t)((float)own + (float)sum / (float)alike + 0.5F);
    bool is_kept = (own != HR_NO_MATCH) & (support >= least_support) & (texture > HR_GREY_NOISE);
    return is_kept ? mean : (int16_t)HR_NO_MATCH;
}

/* For so many pixels in a row: the lower median, over every fourth pixel of a 17×17 window, of
 * those of about the same grey. It is 0 if there are none. */
HR_INLINE void hr_guided_medians(const int16_t *filled, const uint8_t *grey, ptrdiff_t stride,
                                 int lanes, int16_t *medians)
{
    int16_t values[25][HR_MEDIAN_LANES], counts[HR_MEDIAN_LANES] = {0};
    HR_WINDOW_LOOP
    for (int i = 0; i < 25; i++) {
        ptrdiff_t place = 4 * ((i / 5 - 2) * stride + i % 5 - 2);
        HR_LANE_LOOP
        for (int x = 0; x < lanes; x++) {
            int16_t value = filled[place + x], gap = (int16_t)(grey[place + x] - grey[x]);
            values[i][x] = hr_within(gap, 20) ? value : (int16_t)HR_NO_MATCH;
            counts[x] = (int16_t)(counts[x] + (values[i][x] != HR_NO_MATCH));
        }
    }
    int16_t found[HR_MEDIAN_LANES] = {0};
    for (int16_t bit = HR_MOST_DISPARITIES * HR_DISPARITY_STEPS / 2; bit > 0; bit /= 2) {
        HR_LANE_LOOP
        for (int x = 0; x < lanes; x++) {
            int16_t trial = found[x] | bit, below = 0;
            HR_WINDOW_LOOP
            for (int i = 0; i < 25; i++)
                below = (int16_t)(below + (values[i][x] < trial));
            found[x] = (int16_t)(2 * below) < counts[x] ? trial : found[x];
        }
    }
    for (int x = 0; x < lanes; x++)
        medians[x] = found[x];
}

/* `unknown` is the host's NaN, whose bits a device's may not have. */
HR_INLINE float hr_disparity_of(int16_t steps, float unknown)
{
    float pixels = (float)steps / HR_DISPARITY_STEPS;
    return steps == HR_NO_MATCH ? unknown : pixels;
}

HR_INLINE float hr_depth_of(int16_t steps, const hr_camera *camera, float unknown)
{
    float shift = (float)steps / HR_DISPARITY_STEPS + (float)(camera->right_cx - camera->cx);
    float depth = (float)(camera->fx * camera->baseline) / shift;
    bool is_known = (steps != HR_NO_MATCH) & (shift > 0) & (depth > 0);
    return is_known ? depth : unknown;
}
