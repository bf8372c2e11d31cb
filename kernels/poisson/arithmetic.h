/* The equations of one level, for the CPU and the device alike. At each node,
 *
 *     6 u - (its six neighbours) + sum over anchors of weight * share * u(anchor) = divergence,
 *
 * where shares are trilinear. They are relaxed by Jacobi's method with Chebyshev's acceleration,
 * which needs no sum over the grid. Samples add to their nodes in fixed point, so in any order. */
#pragma once

#include "kernels/poisson/level.h"

#ifdef __CUDA_ARCH__
#define HR_POISSON_ADD(sum, term) atomicAdd(sum, term)
#else
#define HR_POISSON_ADD(sum, term) (*(sum) += (term))
#endif

/* A tile is a block with a rim of nodes around it: one deep for values, and two for sources. */
enum {
    HR_POISSON_TILE = HR_POISSON_SIDE + 2,
    HR_POISSON_TILE_NODES = HR_POISSON_TILE * HR_POISSON_TILE * HR_POISSON_TILE,
    HR_POISSON_WIDE_TILE = HR_POISSON_SIDE + 4,
    HR_POISSON_WIDE_TILE_NODES = HR_POISSON_WIDE_TILE * HR_POISSON_WIDE_TILE * HR_POISSON_WIDE_TILE,
};

#define HR_POISSON_UNIT 65536.0F

HR_INLINE int hr_poisson_in_tile(int x, int y, int z)
{
    return ((z + 1) * HR_POISSON_TILE + y + 1) * HR_POISSON_TILE + x + 1;
}

HR_INLINE int hr_poisson_in_wide_tile(int x, int y, int z)
{
    return ((z + 2) * HR_POISSON_WIDE_TILE + y + 2) * HR_POISSON_WIDE_TILE + x + 2;
}

HR_INLINE float hr_poisson_from_fixed(uint32_t sum)
{
    return (float)(int32_t)sum * (1 / HR_POISSON_UNIT);
}

HR_INLINE float hr_poisson_between(float a, float b, float share_of_b)
{
    return a + share_of_b * (b - a);
}

HR_INLINE float hr_poisson_value(const hr_indicator *f, int x, int y, int z)
{
    return f->values[hr_indicator_node(f, x, y, z < 0 ? 0 : z)];
}

/* Adds the divergence of a sample's normal, spread over the edges around it. */
HR_INLINE void hr_poisson_add_source(const hr_poisson_sample *sample, const hr_poisson_block *block,
                                     uint32_t *wide_tile)
{
    float along[3][3], across[3][3];
    int nearest[3];
    for (int axis = 0; axis < 3; axis++) {
        int node = hr_poisson_nearest(sample->at[axis]);
        float off = sample->at[axis] - (float)node, flux = sample->normal[axis] * HR_POISSON_UNIT;
        float before = axis == 2 && node == 0 ? 0 : 0.5F - off, after = 0.5F + off;
        along[axis][0] = flux * before;
        along[axis][1] = flux * (after - before);
        along[axis][2] = flux * -after;
        across[axis][0] = off < 0 ? -off : 0;
        across[axis][2] = off > 0 ? off : 0;
        across[axis][1] = 1 - across[axis][0] - across[axis][2];
        nearest[axis] = node - block->first[axis];
    }
    uint32_t *sums =
        wide_tile + hr_poisson_in_wide_tile(nearest[0] - 1, nearest[1] - 1, nearest[2] - 1);
    for (int z = 0; z < 3; z++)
        for (int y = 0; y < 3; y++) {
            float of_along = across[1][y] * across[2][z];
            float of_across = along[1][y] * across[2][z] + across[1][y] * along[2][z];
            for (int x = 0; x < 3; x++)
                HR_POISSON_ADD(
                    &sums[(z * HR_POISSON_WIDE_TILE + y) * HR_POISSON_WIDE_TILE + x],
                    (uint32_t)(int32_t)(along[0][x] * of_along + across[0][x] * of_across));
        }
}

/* Shares `amount` among the corners of an anchor's cell. */
HR_INLINE void hr_poisson_share(const hr_poisson_anchor *anchor, float amount, uint32_t *tile)
{
    uint32_t *sums = tile + anchor->corner;
    for (int z = 0; z < 2; z++)
        for (int y = 0; y < 2; y++) {
            float row = amount * HR_POISSON_UNIT * (z ? anchor->off[2] : 1 - anchor->off[2]) *
                        (y ? anchor->off[1] : 1 - anchor->off[1]);
            uint32_t *pair = sums + (z * HR_POISSON_TILE + y) * HR_POISSON_TILE;
            HR_POISSON_ADD(&pair[0], (uint32_t)(int32_t)(row * (1 - anchor->off[0])));
            HR_POISSON_ADD(&pair[1], (uint32_t)(int32_t)(row * anchor->off[0]));
        }
}

HR_INLINE void hr_poisson_add_pull(const hr_poisson_anchor *anchor, const float *values,
                                   uint32_t *pulls)
{
    enum { Y = HR_POISSON_TILE, Z = Y * Y };
    const float *v = values + anchor->corner;
    float sides[2];
    for (int x = 0; x < 2; x++)
        sides[x] = hr_poisson_between(hr_poisson_between(v[x], v[x + Y], anchor->off[1]),
                                      hr_poisson_between(v[x + Z], v[x + Y + Z], anchor->off[1]),
                                      anchor->off[2]);
    hr_poisson_share(
        anchor, anchor->weight * hr_poisson_between(sides[0], sides[1], anchor->off[0]), pulls);
}

/* A coarser level's node lies in the middle of eight of the finer one's. A block's first values
 * come from a patch of six coarser nodes a side. */
enum {
    HR_POISSON_PATCH = HR_POISSON_SIDE / 2 + 2,
    HR_POISSON_PATCH_NODES = HR_POISSON_PATCH * HR_POISSON_PATCH * HR_POISSON_PATCH,
};

HR_INLINE float hr_poisson_patch_value(const hr_indicator *coarser, const hr_poisson_block *block,
                                       int i)
{
    enum { N = HR_POISSON_PATCH };
    if (!coarser->values)
        return 0;
    return hr_poisson_value(coarser, block->first[0] / 2 - 1 + i % N,
                            block->first[1] / 2 - 1 + i / N % N,
                            block->first[2] / 2 - 1 + i / (N * N));
}

HR_INLINE float hr_poisson_enlarged(const float *patch, int x, int y, int z)
{
    enum { Y = HR_POISSON_PATCH, Z = Y * Y };
    const float *v = patch + (z + 1) / 2 * Z + (y + 1) / 2 * Y + (x + 1) / 2;
    float off_y = y & 1 ? 0.25F : 0.75F, off_z = z & 1 ? 0.25F : 0.75F, sides[2];
    for (int i = 0; i < 2; i++)
        sides[i] = hr_poisson_between(hr_poisson_between(v[i], v[i + Y], off_y),
                                      hr_poisson_between(v[i + Z], v[i + Y + Z], off_y), off_z);
    return hr_poisson_between(sides[0], sides[1], x & 1 ? 0.25F : 0.75F);
}

/* With a node's whole share of the anchors' weights in it, the eigenvalues stay below 2. */
HR_INLINE float hr_poisson_inverse_diagonal(uint32_t weights)
{
    return 1 / (6 + hr_poisson_from_fixed(weights));
}

/* `v` is the node in its tile, and `older` its value one sweep earlier. */
HR_INLINE float hr_poisson_relaxed(const float *v, float older, float divergence, uint32_t pull,
                                   float inverse_diagonal, hr_poisson_pace pace)
{
    enum { Y = HR_POISSON_TILE, Z = Y * Y };
    float around = (v[-1] + v[1]) + (v[-Y] + v[Y]) + (v[-Z] + v[Z]);
    float residual = divergence - hr_poisson_from_fixed(pull) + (around - 6 * v[0]);
    return hr_poisson_between(older, v[0] + pace.step * inverse_diagonal * residual, pace.momentum);
}
