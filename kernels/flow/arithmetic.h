/* What each pass of flow computes for one pixel. The functions have no loops and no branches, so
 * that the compiler vectorises the CPU's rows. Grey values are from 0 to 255, and flow is in pixels
 * of its own level. Beyond its edges a plane repeats its edge values. */
#pragma once

#include <math.h>
#include <string.h>

#include "kernels/flow/grey.h"
#include "kernels/flow/pass.h"

#define HR_FLOW_GREY_STEPS                                                                         \
    128.0F /* grey values are multiples of its inverse, and so pack exactly */
#define HR_FLOW_LENGTH_STEPS 16384.0F

/* A pixel, and where its frame's or pair's planes lie relative to the pass's. */
typedef struct {
    int x, y;
    ptrdiff_t shift;
} hr_flow_pixel;

typedef struct {
    float u, v;
} hr_flow_vector;

HR_INLINE float hr_flow_min(float a, float b)
{
    return a < b ? a : b;
}

HR_INLINE float hr_flow_max(float a, float b)
{
    return a > b ? a : b;
}

HR_INLINE int hr_flow_within(int at, int count)
{
    int last = count - 1, positive = at > 0 ? at : 0;
    return positive < last ? positive : last;
}

HR_INLINE ptrdiff_t hr_flow_place(hr_flow_size size, hr_flow_pixel at, int right, int down)
{
    ptrdiff_t row = at.shift + (ptrdiff_t)hr_flow_within(at.y + down, size.height) * size.stride;
#ifdef __CUDACC__
    return row + hr_flow_within(at.x + right, size.width);
#else
    return row + at.x + right; /* the margins hold the edge values */
#endif
}

/* These three expect the pass `p` and the pixel `at`. */
#define HR_FLOW_NEAR(plane, right, down) (plane)[hr_flow_place(p->size, at, right, down)]
#define HR_FLOW_HERE(plane) (plane)[at.shift + (ptrdiff_t)at.y * p->size.stride + at.x]
#define HR_FLOW_SOURCE(plane, right, down) (plane)[hr_flow_place(p->source_size, from, right, down)]

HR_INLINE float hr_flow_rounded_grey(float grey)
{
    return (float)(int32_t)(grey * HR_FLOW_GREY_STEPS + 0.5F) * (1 / HR_FLOW_GREY_STEPS);
}

/* rgb -> a grey image. */
HR_INLINE void hr_flow_grey(const hr_flow_pass *p, hr_flow_pixel at)
{
    int32_t grey = hr_grey_of(p->rgb + 3 * ((ptrdiff_t)at.y * p->size.width + at.x));
    HR_FLOW_HERE(p->out[0]) = (float)(grey >> 1) * (2.0F / HR_GREY_STEPS);
}

HR_INLINE float hr_flow_shrunk_row(const hr_flow_pass *p, hr_flow_pixel from, int down)
{
    return HR_FLOW_SOURCE(p->image, -1, down) + HR_FLOW_SOURCE(p->image, 2, down) +
           3 * (HR_FLOW_SOURCE(p->image, 0, down) + HR_FLOW_SOURCE(p->image, 1, down));
}

/* image -> half its size, through a 1 3 3 1 filter. */
HR_INLINE void hr_flow_shrink(const hr_flow_pass *p, hr_flow_pixel at)
{
    hr_flow_pixel from = {2 * at.x, 2 * at.y, at.shift};
    float sum = hr_flow_shrunk_row(p, from, -1) + hr_flow_shrunk_row(p, from, 2) +
                3 * (hr_flow_shrunk_row(p, from, 0) + hr_flow_shrunk_row(p, from, 1));
    HR_FLOW_HERE(p->out[0]) = hr_flow_rounded_grey(sum * (1.0F / 64));
}

/* image -> each pixel with its right neighbour in one word, which halves the loads of a warp. */
HR_INLINE void hr_flow_pack(const hr_flow_pass *p, hr_flow_pixel at)
{
    int32_t own = (int32_t)(HR_FLOW_HERE(p->image) * HR_FLOW_GREY_STEPS);
    int32_t next = (int32_t)(HR_FLOW_NEAR(p->image, 1, 0) * HR_FLOW_GREY_STEPS);
    HR_FLOW_HERE((int32_t *)p->out[0]) = own | next << 16;
}

HR_INLINE void hr_flow_clear(const hr_flow_pass *p, hr_flow_pixel at)
{
    HR_FLOW_HERE(p->out[0]) = 0;
    HR_FLOW_HERE(p->out[1]) = 0;
}

HR_INLINE void hr_flow_enlarge_plane(const hr_flow_pass *p, hr_flow_pixel at, const float *plane,
                                     float *out)
{
    hr_flow_pixel from = {at.x, at.y / 2, at.shift};
    int other = at.y % 2 * 2 - 1;
    float left = 3 * HR_FLOW_SOURCE(plane, -1, 0) + HR_FLOW_SOURCE(plane, -1, other);
    float middle = 3 * HR_FLOW_SOURCE(plane, 0, 0) + HR_FLOW_SOURCE(plane, 0, other);
    float right = 3 * HR_FLOW_SOURCE(plane, 1, 0) + HR_FLOW_SOURCE(plane, 1, other);
    at.x *= 2;
    HR_FLOW_HERE(out) = (3 * middle + left) * 0.125F;
    HR_FLOW_HERE(out + 1) = (3 * middle + right) * 0.125F;
}

/* u, v -> twice their size and length. `at.x` is a column of the source, and gives two. */
HR_INLINE void hr_flow_enlarge(const hr_flow_pass *p, hr_flow_pixel at)
{
    hr_flow_enlarge_plane(p, at, p->u, p->out[0]);
    hr_flow_enlarge_plane(p, at, p->v, p->out[1]);
}

HR_INLINE hr_flow_vector hr_flow_tried(const hr_flow_pass *p, hr_flow_pixel at)
{
    hr_flow_candidate c = p->candidate;
    hr_flow_vector flow = {c.keep * HR_FLOW_NEAR(p->u, c.x, c.y) + c.u,
                           c.keep * HR_FLOW_NEAR(p->v, c.x, c.y) + c.v};
    return flow;
}

HR_INLINE float hr_flow_between(int32_t packed, float share)
{
    float own = (float)(packed & 0xffff);
    return own + share * ((float)(packed >> 16) - own);
}

/* image, packed, u, v, candidate -> the later frame where the candidate leads, less the earlier. */
HR_INLINE void hr_flow_compare(const hr_flow_pass *p, hr_flow_pixel at)
{
    hr_flow_vector flow = hr_flow_tried(p, at);
    float x = hr_flow_min(hr_flow_max((float)at.x + flow.u, 0), (float)(p->size.width - 1));
    float y = hr_flow_min(hr_flow_max((float)at.y + flow.v, 0), (float)(p->size.height - 1));
    int column = (int)x, row = (int)y;
    int next_row = hr_flow_within(row + 1, p->size.height);
    const int32_t *packed = p->packed + at.shift;
    float upper = hr_flow_between(packed[row * p->size.stride + column], x - (float)column);
    float lower = hr_flow_between(packed[next_row * p->size.stride + column], x - (float)column);
    float grey = (upper + (y - (float)row) * (lower - upper)) * (1 / HR_FLOW_GREY_STEPS);
    HR_FLOW_HERE(p->out[0]) = grey - HR_FLOW_HERE(p->image);
}

/* 1 if the flow keeps the pixel in the picture, else 0. */
HR_INLINE float hr_flow_stays(const hr_flow_pass *p, hr_flow_pixel at, float u, float v)
{
    float x = (float)at.x + u, y = (float)at.y + v;
    float room = hr_flow_min(hr_flow_min(x, (float)(p->size.width - 1) - x),
                             hr_flow_min(y, (float)(p->size.height - 1) - y));
    return room > -0.25F ? 1.0F : 0.0F;
}

HR_INLINE float hr_flow_row_sum(const hr_flow_pass *p, hr_flow_pixel at, int down)
{
    return HR_FLOW_NEAR(p->difference, -1, down) + HR_FLOW_NEAR(p->difference, 0, down) +
           HR_FLOW_NEAR(p->difference, 1, down);
}

HR_INLINE float hr_flow_row_cost(const hr_flow_pass *p, hr_flow_pixel at, int down, float offset)
{
    const float *d = p->difference;
    return (fabsf(HR_FLOW_NEAR(d, -2, down) - offset) + fabsf(HR_FLOW_NEAR(d, 2, down) - offset)) +
           (fabsf(HR_FLOW_NEAR(d, -1, down) - offset) + fabsf(HR_FLOW_NEAR(d, 1, down) - offset)) +
           fabsf(HR_FLOW_NEAR(d, 0, down) - offset);
}

/* The absolute differences in 5 x 5 pixels, less their offset, which light may cause. */
HR_INLINE float hr_flow_cost(const hr_flow_pass *p, hr_flow_pixel at)
{
    float offset =
        (hr_flow_row_sum(p, at, -1) + hr_flow_row_sum(p, at, 0) + hr_flow_row_sum(p, at, 1)) *
        (1.0F / 9);
    return (hr_flow_row_cost(p, at, -2, offset) + hr_flow_row_cost(p, at, 2, offset)) +
           (hr_flow_row_cost(p, at, -1, offset) + hr_flow_row_cost(p, at, 1, offset)) +
           hr_flow_row_cost(p, at, 0, offset);
}

/* difference, u, v -> u, v and the cost to beat. That is lower than their own, so that noise alone
 * seldom beats it, and 0 where the flow leaves the picture and so cannot be judged. */
HR_INLINE void hr_flow_score(const hr_flow_pass *p, hr_flow_pixel at)
{
    float u = HR_FLOW_HERE(p->u), v = HR_FLOW_HERE(p->v);
    HR_FLOW_HERE(p->out[0]) = u;
    HR_FLOW_HERE(p->out[1]) = v;
    HR_FLOW_HERE(p->out[2]) = (0.95F * hr_flow_cost(p, at) - 3.0F) * hr_flow_stays(p, at, u, v);
}

/* difference, u, v, candidate -> updates the best u, v and cost so far. A longer step must fit
 * better, as a repeating texture matches in many places. */
HR_INLINE void hr_flow_choose(const hr_flow_pass *p, hr_flow_pixel at)
{
    hr_flow_vector flow = hr_flow_tried(p, at);
    float handicap = 1 + 0.2F * (fabsf(p->candidate.u) + fabsf(p->candidate.v));
    float cost = handicap * hr_flow_cost(p, at), best = HR_FLOW_HERE(p->out[2]);
    float u = HR_FLOW_HERE(p->out[0]), v = HR_FLOW_HERE(p->out[1]);
    float wins = cost < best ? 1.0F : 0.0F;
    HR_FLOW_HERE(p->out[0]) = u + wins * (flow.u - u);
    HR_FLOW_HERE(p->out[1]) = v + wins * (flow.v - v);
    HR_FLOW_HERE(p->out[2]) = hr_flow_min(cost, best);
}

/* Maps a float's bits to an integer of the same order, and back. Sorting those needs no branch. */
HR_INLINE int32_t hr_flow_ordered(int32_t bits)
{
    return bits ^ (int32_t)((uint32_t)(bits >> 31) >> 1);
}

HR_INLINE int32_t hr_flow_rank(const hr_flow_pass *p, hr_flow_pixel at, const float *plane,
                               int step)
{
    float value = HR_FLOW_NEAR(plane, step * p->candidate.x, step * p->candidate.y);
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return hr_flow_ordered(bits);
}

HR_INLINE float hr_flow_middle(const hr_flow_pass *p, hr_flow_pixel at, const float *plane)
{
    int32_t a = hr_flow_rank(p, at, plane, -2), b = hr_flow_rank(p, at, plane, -1);
    int32_t c = hr_flow_rank(p, at, plane, 1), d = hr_flow_rank(p, at, plane, 2);
    int32_t own = hr_flow_rank(p, at, plane, 0);
    /* The two that are neither least nor greatest of the four, and then the middle of three. */
    int32_t low_ab = HR_MIN(a, b), low_cd = HR_MIN(c, d), one = HR_MAX(low_ab, low_cd);
    int32_t high_ab = HR_MAX(a, b), high_cd = HR_MAX(c, d), other = HR_MIN(high_ab, high_cd);
    int32_t low = HR_MIN(one, other), high = HR_MAX(one, other), capped = HR_MIN(high, own);
    int32_t bits = hr_flow_ordered(HR_MAX(low, capped));
    float middle;
    memcpy(&middle, &bits, sizeof middle);
    return middle;
}

/* u, v -> the median of five in a line, whose step is the candidate's (x, y). */
HR_INLINE void hr_flow_median(const hr_flow_pass *p, hr_flow_pixel at)
{
    HR_FLOW_HERE(p->out[0]) = hr_flow_middle(p, at, p->u);
    HR_FLOW_HERE(p->out[1]) = hr_flow_middle(p, at, p->v);
}

/* Total variation, as a weight on the squared difference; weaker across an edge of the image. */
HR_INLINE float hr_flow_tie(const hr_flow_pass *p, hr_flow_pixel at, int right, int down)
{
    const float smoothness = 2.2F, softest_step = 0.05F, edge_contrast = 12.0F;
    float du = HR_FLOW_NEAR(p->u, right, down) - HR_FLOW_HERE(p->u);
    float dv = HR_FLOW_NEAR(p->v, right, down) - HR_FLOW_HERE(p->v);
    float contrast = fabsf(HR_FLOW_NEAR(p->image, right, down) - HR_FLOW_HERE(p->image));
    return smoothness * edge_contrast /
           ((edge_contrast + contrast) * sqrtf(du * du + dv * dv + softest_step * softest_step));
}

/* image, u, v -> right, down. */
HR_INLINE void hr_flow_link(const hr_flow_pass *p, hr_flow_pixel at)
{
    float has_right = at.x + 1 < p->size.width ? 1.0F : 0.0F;
    float has_down = at.y + 1 < p->size.height ? 1.0F : 0.0F;
    HR_FLOW_HERE(p->out[0]) = has_right * hr_flow_tie(p, at, 1, 0);
    HR_FLOW_HERE(p->out[1]) = has_down * hr_flow_tie(p, at, 0, 1);
}

typedef struct {
    float x, y, xx, xy, yy;
} hr_flow_slopes;

HR_INLINE hr_flow_slopes hr_flow_slopes_of(const hr_flow_pass *p, hr_flow_pixel at, const float *f)
{
    float left = HR_FLOW_NEAR(f, -1, 0), right = HR_FLOW_NEAR(f, 1, 0), twice = 2 * HR_FLOW_HERE(f);
    float up = HR_FLOW_NEAR(f, 0, -1), down = HR_FLOW_NEAR(f, 0, 1);
    float cross = (HR_FLOW_NEAR(f, 1, 1) - HR_FLOW_NEAR(f, -1, 1)) -
                  (HR_FLOW_NEAR(f, 1, -1) - HR_FLOW_NEAR(f, -1, -1));
    hr_flow_slopes slopes = {0.5F * (right - left), 0.5F * (down - up), left + right - twice,
                             0.25F * cross, up + down - twice};
    return slopes;
}

/* The normal equations of a step (du, dv): [uu uv; uv vv] step = -(u, v). */
typedef struct {
    float uu, uv, vv, u, v;
} hr_flow_system;

/* Adds the wish that x du + y dv + residual be 0. */
HR_INLINE hr_flow_system hr_flow_wish(hr_flow_system s, float weight, float x, float y,
                                      float residual)
{
    float wx = weight * x, wy = weight * y;
    hr_flow_system sum = {s.uu + wx * x, s.uv + wx * y, s.vv + wy * y, s.u + wx * residual,
                          s.v + wy * residual};
    return sum;
}

/* Brightness and its gradient should stay the same along the flow. Each residual is divided by
 * its slope, so that it counts in pixels whatever the contrast, and is penalised by its size. */
HR_INLINE hr_flow_system hr_flow_data_terms(const hr_flow_pass *p, hr_flow_pixel at, float trust)
{
    const float brightness = 0.4F, gradient = 3.0F, noise = 1.0F, softest = 0.004F, damping = 1e-3F;
    hr_flow_slopes a = hr_flow_slopes_of(p, at, p->image);
    hr_flow_slopes d = hr_flow_slopes_of(p, at, p->difference);
    float change = HR_FLOW_HERE(p->difference);
    float x = a.x + 0.5F * d.x, y = a.y + 0.5F * d.y;
    float xx = a.xx + 0.5F * d.xx, xy = a.xy + 0.5F * d.xy, yy = a.yy + 0.5F * d.yy;
    float slope = x * x + y * y + noise, bend = xx * xx + 2 * xy * xy + yy * yy + noise;
    float first = trust * brightness / sqrtf(slope * (change * change + softest * slope));
    float second = trust * gradient / sqrtf(bend * (d.x * d.x + d.y * d.y + softest * bend));
    hr_flow_system system = {damping, 0, damping, 0, 0};
    system = hr_flow_wish(system, first, x, y, change);
    system = hr_flow_wish(system, second, xx, xy, d.x);
    return hr_flow_wish(system, second, xy, yy, d.y);
}

/* image, difference, u, v, right, down -> terms: the inverse of the pixel's 2 x 2 matrix, and the
 * flow that it would have if its neighbours had none. */
HR_INLINE void hr_flow_linearise(const hr_flow_pass *p, hr_flow_pixel at)
{
    float u = HR_FLOW_HERE(p->u), v = HR_FLOW_HERE(p->v);
    hr_flow_system s = hr_flow_data_terms(p, at, hr_flow_stays(p, at, u, v));
    float ties = (HR_FLOW_NEAR(p->right, -1, 0) + HR_FLOW_HERE(p->right)) +
                 (HR_FLOW_NEAR(p->down, 0, -1) + HR_FLOW_HERE(p->down));
    float pull_u = s.uu * u + s.uv * v - s.u, pull_v = s.uv * u + s.vv * v - s.v;
    float uu = s.uu + ties, vv = s.vv + ties, scale = 1 / (uu * vv - s.uv * s.uv);
    HR_FLOW_HERE(p->out[0]) = vv * scale;
    HR_FLOW_HERE(p->out[1]) = -s.uv * scale;
    HR_FLOW_HERE(p->out[2]) = uu * scale;
    HR_FLOW_HERE(p->out[3]) = (vv * pull_u - s.uv * pull_v) * scale;
    HR_FLOW_HERE(p->out[4]) = (uu * pull_v - s.uv * pull_u) * scale;
}

typedef struct {
    float left, right, up, down;
} hr_flow_cross;

typedef struct {
    hr_flow_cross ties;
    float terms[HR_FLOW_TERMS];
} hr_flow_equations;

HR_INLINE hr_flow_equations hr_flow_equations_at(const hr_flow_pass *p, hr_flow_pixel at)
{
    hr_flow_equations e = {{HR_FLOW_NEAR(p->right, -1, 0), HR_FLOW_HERE(p->right),
                            HR_FLOW_NEAR(p->down, 0, -1), HR_FLOW_HERE(p->down)},
                           {HR_FLOW_HERE(p->terms[0]), HR_FLOW_HERE(p->terms[1]),
                            HR_FLOW_HERE(p->terms[2]), HR_FLOW_HERE(p->terms[3]),
                            HR_FLOW_HERE(p->terms[4])}};
    return e;
}

/* The first sweep has no older flow to gain speed from. */
HR_INLINE float hr_flow_pace(int sweep)
{
    return sweep == 0 ? 1 : 1.85F;
}

HR_INLINE float hr_flow_weighted(hr_flow_cross a, hr_flow_cross b)
{
    return (a.left * b.left + a.right * b.right) + (a.up * b.up + a.down * b.down);
}

/* One Jacobi sweep with momentum: from the flow of two sweeps ago, `older`, towards and past what
 * the neighbours' latest flow asks for. It converges as over-relaxation does, in any order. */
HR_INLINE hr_flow_vector hr_flow_swept(const hr_flow_equations *e, hr_flow_cross u, hr_flow_cross v,
                                       hr_flow_vector older, float pace)
{
    const float flush = 1.0F / 1024; /* rounds away what would decay into slow subnormals */
    float pull_u = hr_flow_weighted(e->ties, u), pull_v = hr_flow_weighted(e->ties, v);
    float best_u = e->terms[0] * pull_u + e->terms[1] * pull_v + e->terms[3];
    float best_v = e->terms[1] * pull_u + e->terms[2] * pull_v + e->terms[4];
    hr_flow_vector next = {(older.u + flush) + pace * (best_u - older.u) - flush,
                           (older.v + flush) + pace * (best_v - older.v) - flush};
    return next;
}

HR_INLINE hr_flow_cross hr_flow_around(const hr_flow_pass *p, hr_flow_pixel at, const float *f)
{
    hr_flow_cross cross = {HR_FLOW_NEAR(f, -1, 0), HR_FLOW_NEAR(f, 1, 0), HR_FLOW_NEAR(f, 0, -1),
                           HR_FLOW_NEAR(f, 0, 1)};
    return cross;
}

/* u, v, older_u, older_v, right, down, terms -> the next u, v, which may replace the older. */
HR_INLINE void hr_flow_relax(const hr_flow_pass *p, hr_flow_pixel at)
{
    hr_flow_equations e = hr_flow_equations_at(p, at);
    hr_flow_vector older = {HR_FLOW_HERE(p->older_u), HR_FLOW_HERE(p->older_v)};
    hr_flow_vector next = hr_flow_swept(&e, hr_flow_around(p, at, p->u),
                                        hr_flow_around(p, at, p->v), older, hr_flow_pace(p->sweep));
    HR_FLOW_HERE(p->out[0]) = next.u;
    HR_FLOW_HERE(p->out[1]) = next.v;
}

/* A whole number, so that the order of summing cannot show. */
HR_INLINE int32_t hr_flow_length(float u, float v)
{
    return (int32_t)(hr_flow_min(sqrtf(u * u + v * v), 65536) * HR_FLOW_LENGTH_STEPS + 0.5F);
}

HR_INLINE double hr_flow_mean_length(uint64_t sum, hr_flow_size size)
{
    return (double)sum / ((double)size.width * size.height * HR_FLOW_LENGTH_STEPS);
}
