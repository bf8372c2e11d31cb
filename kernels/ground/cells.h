/* The world grid that the ground is found on, and what its cells hold. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "kernels/inline.h"

/* Metres. Cell (0, 0) has its south-west corner at the world's origin. */
#define HR_GROUND_CELL 2.0F

/* A rectangle of cells; `east` and `north` are one past its end. Its arrays run east, then north.
 */
typedef struct {
    int64_t west, south, east, north;
} hr_cells;

HR_INLINE bool hr_cells_are_none(hr_cells a)
{
    return a.east <= a.west || a.north <= a.south;
}

HR_INLINE size_t hr_cells_count(hr_cells a)
{
    return hr_cells_are_none(a) ? 0 : (size_t)(a.east - a.west) * (size_t)(a.north - a.south);
}

HR_INLINE bool hr_cells_hold(hr_cells a, int64_t column, int64_t row)
{
    return column >= a.west && column < a.east && row >= a.south && row < a.north;
}

HR_INLINE size_t hr_cells_index(hr_cells a, int64_t column, int64_t row)
{
    return (size_t)((row - a.south) * (a.east - a.west) + (column - a.west));
}

HR_INLINE hr_cells hr_cells_grown(hr_cells a, int64_t margin)
{
    hr_cells grown = {a.west - margin, a.south - margin, a.east + margin, a.north + margin};
    return grown;
}

HR_INLINE hr_cells hr_cells_shared(hr_cells a, hr_cells b)
{
    hr_cells shared = {a.west > b.west ? a.west : b.west, a.south > b.south ? a.south : b.south,
                       a.east < b.east ? a.east : b.east, a.north < b.north ? a.north : b.north};
    return shared;
}

/* Rounds down, for any value that a position can have. */
HR_INLINE int64_t hr_whole_part(double value)
{
    int64_t whole = (int64_t)value;
    return whole - (value < (double)whole);
}

HR_INLINE int64_t hr_divide_down(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

HR_INLINE int64_t hr_cell_of(double metres)
{
    return hr_whole_part(metres / HR_GROUND_CELL);
}

HR_INLINE hr_cells hr_no_cells(void)
{
    const int64_t far = (int64_t)1 << 60;
    hr_cells none = {far, far, -far, -far};
    return none;
}

HR_INLINE hr_cells hr_cells_with(hr_cells a, int64_t column, int64_t row)
{
    hr_cells with = {column < a.west ? column : a.west, row < a.south ? row : a.south,
                     column < a.east ? a.east : column + 1, row < a.north ? a.north : row + 1};
    return with;
}

/* The least that hold every `stride`-th of the points. */
HR_INLINE hr_cells hr_cells_around_some(const double *positions, size_t first, size_t stride,
                                        size_t rows)
{
    if (first >= rows)
        return hr_no_cells();
    double west = positions[3 * first], east = west, south = positions[3 * first + 1],
           north = south;
    for (size_t i = first; i < rows; i += stride) {
        double x = positions[3 * i], y = positions[3 * i + 1];
        west = x < west ? x : west;
        east = x > east ? x : east;
        south = y < south ? y : south;
        north = y > north ? y : north;
    }
    hr_cells around = {hr_cell_of(west), hr_cell_of(south), hr_cell_of(east) + 1,
                       hr_cell_of(north) + 1};
    return around;
}

HR_INLINE hr_cells hr_cells_around(const double *positions, size_t rows)
{
    return hr_cells_around_some(positions, 0, 1, rows);
}

/* The height of a cell that has none. It survives arithmetic, and unlike a NaN it has one pattern
 * of bits on every machine. */
#define HR_NO_LEVEL 1e30F

HR_INLINE bool hr_is_level(float z)
{
    return z < 1e20F && z > -1e20F;
}

HR_INLINE float hr_lesser(float a, float b)
{
    return a < b ? a : b;
}

HR_INLINE float hr_greater(float a, float b)
{
    return a > b ? a : b;
}

/* A cell's low point; x and y count from the cell's centre. */
typedef struct {
    float x, y, z;
} hr_low;

/* The ground in one cell, as a plane. */
typedef struct __attribute__((aligned(16))) {
    float z;           /* at the centre, or HR_NO_LEVEL */
    float east, north; /* gradients */
    float allowance;   /* how far ground may lie off the plane; negated if that is interpolated */
} hr_facet;

HR_INLINE hr_facet hr_no_facet(void)
{
    hr_facet none = {HR_NO_LEVEL, 0, 0, -1};
    return none;
}

HR_INLINE float hr_facet_slope(hr_facet facet)
{
    return sqrtf(facet.east * facet.east + facet.north * facet.north);
}

/* On a slope, an error in x or y is one in z. */
HR_INLINE float hr_slope_allowance(hr_facet facet)
{
    return 0.4F * hr_lesser(hr_facet_slope(facet), 1.5F);
}

/* Each cell keeps this many of its lowest points, so that outliers do not hide its ground. */
enum { HR_LOWEST_KEPT = 6 };

/* Keys order a cell's points by z, then by y and x. */
#define HR_NO_KEY UINT64_MAX

/* The ASPRS code. */
enum { HR_GROUND_CLASS = 2 };

/* A point that cannot be ground shows only that its cell was surveyed. */
HR_INLINE uint64_t hr_low_key(const double *position, int64_t column, int64_t row,
                              bool may_be_ground)
{
    float z = may_be_ground ? (float)position[2] + 0.0F : HR_NO_LEVEL / 2;
    uint32_t bits;
    memcpy(&bits, &z, sizeof(bits));
    bits ^= bits >> 31 ? UINT32_MAX : 1U << 31;
    uint32_t x = (uint32_t)((position[0] / HR_GROUND_CELL - (double)column) * 65535);
    uint32_t y = (uint32_t)((position[1] / HR_GROUND_CELL - (double)row) * 65535);
    return (uint64_t)bits << 32 | y << 16 | x;
}

HR_INLINE hr_low hr_low_of(uint64_t key)
{
    hr_low low = {0, 0, HR_NO_LEVEL};
    if (key == HR_NO_KEY)
        return low;
    uint32_t bits = (uint32_t)(key >> 32);
    bits ^= bits >> 31 ? 1U << 31 : UINT32_MAX;
    memcpy(&low.z, &bits, sizeof(bits));
    low.x = (float)(key & 0xffff) * (HR_GROUND_CELL / 65535) - HR_GROUND_CELL / 2;
    low.y = (float)(key >> 16 & 0xffff) * (HR_GROUND_CELL / 65535) - HR_GROUND_CELL / 2;
    return low;
}

/* Adds a key to a cell's HR_LOWEST_KEPT, which ascend. Device threads may do so at once. */
HR_INLINE void hr_keep_lowest(uint64_t *kept, uint64_t key)
{
#ifdef __CUDA_ARCH__
    for (int i = 0; i < HR_LOWEST_KEPT && key != HR_NO_KEY; i++) {
        uint64_t before = atomicMin((unsigned long long *)&kept[i], (unsigned long long)key);
        key = before > key ? before : key;
    }
#else
    if (key >= kept[HR_LOWEST_KEPT - 1])
        return;
    for (int i = 0; i < HR_LOWEST_KEPT; i++) {
        uint64_t before = kept[i];
        kept[i] = before < key ? before : key;
        key = before > key ? before : key;
    }
#endif
}
