/* Screened Poisson reconstruction of a solid that stands on a plane. It finds the function, 1/2
 * inside and -1/2 outside, whose gradient best matches the samples' normals while it stays near 0
 * at the samples.
 *
 * Lengths are in cells: the nodes are at whole numbers from 0. The function is mirrored below
 * z = -1/2, so the solid needs no samples underneath. It is solved from coarse grids to fine, each
 * only in the blocks near the surface, so time and memory follow the surface's area. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "kernels/exec.h"
#include "kernels/inline.h"

enum {
    HR_POISSON_SIDE = 8, /* of a block, in nodes */
    HR_POISSON_NODES = HR_POISSON_SIDE * HR_POISSON_SIDE * HR_POISSON_SIDE,
    /* The slots that all blocks far from the surface share, and the first of the others. */
    HR_POISSON_OUTSIDE = 0,
    HR_POISSON_INSIDE = 1,
    HR_POISSON_SOLVED = 2,
};

typedef struct {
    float at[3];     /* between the grid's first and last nodes */
    float normal[3]; /* outward, and as long as the area that it stands for: a few cells at most */
    float weight;    /* above 0: how firmly the surface is drawn here */
} hr_poisson_sample;

/* Blocks, and the nodes in each, are in order of z, then y, then x. */
typedef struct {
    int blocks[3];
    uint32_t *slots; /* for each block */
    float *values;   /* HR_POISSON_NODES for each slot */
    size_t slot_count;
} hr_indicator;

typedef struct {
    const hr_poisson_sample *samples; /* on the host */
    size_t count;
    int blocks[3];
    uint64_t memory; /* needing more bytes is HR_NO_MEMORY, wherever it runs */
} hr_poisson_args;

/* The result is on the host. Free it even after a failure. */
hr_status hr_poisson_solve(const hr_exec *exec, const hr_poisson_args *args,
                           hr_indicator *indicator, hr_error *error);
void hr_indicator_free(hr_indicator *indicator);

/* HR_NO_MEMORY, with advice, if `needed` bytes are more than `allowed`. */
hr_status hr_poisson_afford(uint64_t needed, uint64_t allowed, hr_error *error);

HR_INLINE size_t hr_indicator_blocks(const hr_indicator *f)
{
    return (size_t)f->blocks[0] * (size_t)f->blocks[1] * (size_t)f->blocks[2];
}

HR_INLINE size_t hr_indicator_block(const hr_indicator *f, int x, int y, int z)
{
    return ((size_t)z * (size_t)f->blocks[1] + (size_t)y) * (size_t)f->blocks[0] + (size_t)x;
}

/* Of any block; those beyond the grid are outside. */
HR_INLINE uint32_t hr_indicator_slot(const hr_indicator *f, int x, int y, int z)
{
    if (x < 0 || y < 0 || z < 0 || x >= f->blocks[0] || y >= f->blocks[1] || z >= f->blocks[2])
        return HR_POISSON_OUTSIDE;
    return f->slots[hr_indicator_block(f, x, y, z)];
}

/* Where in `values` any node is. */
HR_INLINE size_t hr_indicator_node(const hr_indicator *f, int x, int y, int z)
{
    return (size_t)hr_indicator_slot(f, x >> 3, y >> 3, z >> 3) * HR_POISSON_NODES +
           (size_t)((z & 7) << 6 | (y & 7) << 3 | (x & 7));
}
