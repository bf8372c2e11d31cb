/* Labelling points against a terrain. The terrain runs through the lowest points, so it lies under
 * the middle of the ground by the scanner's noise. Plots of 1 m, four to a cell, measure that from
 * the points: once to set the tolerance, and again from the ground alone, for the heights. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/ground/ground.h"

typedef struct {
    hr_label_args args; /* with the raster's values where the passes run */
    hr_cells area;      /* what lies here gets results */
    hr_cells cells;     /* of the facets */
    const hr_facet *facets;
    hr_cells plots;
    uint64_t *tallies; /* for each plot */
    float *levels;     /* for each plot: first the ground's greatest residual, then its level */
    float *residuals;  /* for each row: above the terrain, or HR_NO_LEVEL if it is no ground */
    float *excesses;   /* for each row: the residual, less what the terrain's shape excuses */
    uint64_t *known;   /* wanted rows that have a height */
} hr_labelling;

HR_INLINE float hr_quiet_nan(void)
{
    const uint32_t bits = 0x7fc00000;
    float nan;
    memcpy(&nan, &bits, sizeof(nan));
    return nan;
}

/* A tally is a count above a sum of millimetres, so that one integer addition updates both. */
enum { HR_TALLY_SUM_BITS = 40, HR_TALLY_ZERO = 1 << 17 };

HR_INLINE void hr_add_atomically(uint64_t *sum, uint64_t term)
{
#ifdef __CUDA_ARCH__
    atomicAdd((unsigned long long *)sum, (unsigned long long)term);
#else
    __atomic_fetch_add(sum, term, __ATOMIC_RELAXED);
#endif
}

HR_INLINE void hr_tally(uint64_t *tally, float metres)
{
    float millimetres = hr_greater(hr_lesser(metres * 1000, HR_TALLY_ZERO), -HR_TALLY_ZERO);
    hr_add_atomically(tally, ((uint64_t)1 << HR_TALLY_SUM_BITS) +
                                 (uint32_t)(millimetres + (HR_TALLY_ZERO + 0.5F)));
}

HR_INLINE float hr_tally_count(uint64_t tally)
{
    return (float)(uint32_t)(tally >> HR_TALLY_SUM_BITS);
}

HR_INLINE float hr_tally_sum(uint64_t tally)
{
    int64_t sum = (int64_t)(tally & (((uint64_t)1 << HR_TALLY_SUM_BITS) - 1));
    return (float)(sum - (int64_t)(tally >> HR_TALLY_SUM_BITS) * HR_TALLY_ZERO) / 1000;
}

HR_INLINE uint64_t hr_tally_around(const hr_labelling *l, int64_t column, int64_t row)
{
    uint64_t tally = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            if (hr_cells_hold(l->plots, column + dx, row + dy))
                tally += l->tallies[hr_cells_index(l->plots, column + dx, row + dy)];
    return tally;
}

/* The four centres of a grid around a place. */
typedef struct {
    int64_t column, row; /* of the south-west one */
    float x, y;          /* from it, as shares of the spacing */
} hr_corners;

HR_INLINE hr_corners hr_corners_of(double x, double y)
{
    hr_corners corners = {hr_whole_part(x - 0.5), hr_whole_part(y - 0.5), 0, 0};
    corners.x = (float)(x - 0.5 - (double)corners.column);
    corners.y = (float)(y - 0.5 - (double)corners.row);
    return corners;
}

/* Bilinear, but never quite 0, so that any corner that has a level gives one. */
HR_INLINE float hr_corner_weight(hr_corners corners, int corner)
{
    return (corner & 1 ? corners.x : 1 - corners.x) * (corner & 2 ? corners.y : 1 - corners.y) +
           1e-6F;
}

/* How a place lies to the four facets around it. */
typedef struct {
    float residual; /* above their blend; HR_NO_LEVEL if there is none */
    float excess;   /* the least distance to the blend or a seen facet, less its allowance */
} hr_fit;

HR_INLINE float hr_beyond(float off, float allowance)
{
    return off > 0 ? off - allowance : 0.2F * (-off - allowance);
}

HR_INLINE hr_fit hr_fit_to_terrain(const hr_labelling *l, double x, double y, float z)
{
    hr_corners corners = hr_corners_of(x / HR_GROUND_CELL, y / HR_GROUND_CELL);
    hr_fit fit = {HR_NO_LEVEL, HR_NO_LEVEL};
    float sum = 0, allowances = 0, total = 0;
    for (int corner = 0; corner < 4; corner++) {
        int64_t column = corners.column + (corner & 1), row = corners.row + (corner >> 1);
        if (!hr_cells_hold(l->cells, column, row))
            continue;
        hr_facet facet = l->facets[hr_cells_index(l->cells, column, row)];
        if (!hr_is_level(facet.z))
            continue;
        float lean = HR_GROUND_CELL * (facet.east * (corners.x - (float)(corner & 1)) +
                                       facet.north * (corners.y - (float)(corner >> 1)));
        float off = (z - facet.z) - lean, weight = hr_corner_weight(corners, corner);
        float allowance =
            0.4F * hr_lesser(hr_facet_slope(facet), 1.5F) + 0.5F * hr_greater(facet.roughness, 0);
        if (facet.roughness >= 0)
            fit.excess = hr_lesser(fit.excess, hr_beyond(off, allowance) + 0.05F);
        /* Half of each lean is exact on a parabola, where none cuts the corner and all overshoots.
         */
        sum += weight * (off + lean / 2);
        allowances += weight * allowance;
        total += weight;
    }
    if (total > 0) {
        fit.residual = sum / total;
        fit.excess = hr_lesser(fit.excess, hr_beyond(fit.residual, allowances / total));
    }
    return fit;
}

/* NULL if the row lies in no plot. */
HR_INLINE uint64_t *hr_tally_of_row(const hr_labelling *l, size_t row)
{
    int64_t x = hr_whole_part(l->args.positions[3 * row]),
            y = hr_whole_part(l->args.positions[3 * row + 1]);
    return hr_cells_hold(l->plots, x, y) ? l->tallies + hr_cells_index(l->plots, x, y) : NULL;
}

HR_INLINE void hr_clear_row(const hr_labelling *l, size_t row)
{
    if (l->args.ground)
        l->args.ground[row] = 0;
    if (l->args.height)
        l->args.height[row] = hr_quiet_nan();
}

/* Sparse points get this much more tolerance: less is known of the ground between them. */
#define HR_SPARSE_TOLERANCE 0.6F

HR_INLINE void hr_measure_row(const hr_labelling *l, size_t row)
{
    const double *position = l->args.positions + 3 * row;
    uint64_t *tally = hr_tally_of_row(l, row);
    l->residuals[row] = HR_NO_LEVEL;
    if (!tally || (l->args.noise && l->args.noise[row]) ||
        (l->args.classes && l->args.classes[row] != HR_GROUND_CLASS))
        return;
    hr_fit fit = hr_fit_to_terrain(l, position[0], position[1], (float)position[2]);
    if (!l->args.classes && fit.excess > l->args.tolerance + HR_SPARSE_TOLERANCE)
        return;
    l->residuals[row] = fit.residual;
    l->excesses[row] = fit.excess;
    if (fit.excess < l->args.tolerance + 0.15F)
        hr_tally(tally, fit.excess);
}

HR_INLINE void hr_set_tolerance(const hr_labelling *l, size_t plot)
{
    int64_t width = l->plots.east - l->plots.west;
    uint64_t tally = hr_tally_around(l, l->plots.west + (int64_t)plot % width,
                                     l->plots.south + (int64_t)plot / width);
    float count = hr_tally_count(tally), mean = hr_greater(hr_tally_sum(tally) / (count + 1), 0);
    l->levels[plot] = l->args.tolerance + 1 * mean + 0.45F / (1 + count / 20);
}

HR_INLINE void hr_label_row(const hr_labelling *l, size_t row)
{
    if (!hr_is_level(l->residuals[row]))
        return;
    uint64_t *tally = hr_tally_of_row(l, row);
    if (l->args.classes || l->excesses[row] <= l->levels[tally - l->tallies])
        hr_tally(tally, l->residuals[row]);
    else
        l->residuals[row] = HR_NO_LEVEL;
}

/* A plot's own ground corrects the terrain; its neighbours' counts as one point more. */
HR_INLINE void hr_set_level(const hr_labelling *l, size_t plot)
{
    int64_t width = l->plots.east - l->plots.west;
    int64_t column = l->plots.west + (int64_t)plot % width,
            row = l->plots.south + (int64_t)plot / width;
    float below = hr_fit_to_terrain(l, (double)column + 0.5, (double)row + 0.5, 0).residual;
    uint64_t own = l->tallies[plot], around = hr_tally_around(l, column, row);
    float nearby = hr_tally_sum(around) / (hr_tally_count(around) + 1);
    float correction = (hr_tally_sum(own) + nearby) / (hr_tally_count(own) + 1);
    l->levels[plot] = hr_is_level(below) ? correction - below : HR_NO_LEVEL;
}

/* HR_NO_LEVEL where there is no ground. */
HR_INLINE float hr_height_above(const hr_labelling *l, double x, double y, float z)
{
    hr_corners corners = hr_corners_of(x, y);
    float sum = 0, total = 0;
    for (int corner = 0; corner < 4; corner++) {
        int64_t column = corners.column + (corner & 1), row = corners.row + (corner >> 1);
        if (!hr_cells_hold(l->plots, column, row))
            continue;
        float level = l->levels[hr_cells_index(l->plots, column, row)];
        float weight = hr_is_level(level) ? hr_corner_weight(corners, corner) : 0;
        sum += weight * (z - level);
        total += weight;
    }
    return total > 0 ? sum / total : HR_NO_LEVEL;
}

/* Returns whether it gave the row a height. */
HR_INLINE bool hr_finish_row(const hr_labelling *l, size_t row)
{
    const double *position = l->args.positions + 3 * row;
    if (!hr_cells_hold(l->area, hr_cell_of(position[0]), hr_cell_of(position[1])))
        return false;
    if (l->args.ground)
        l->args.ground[row] = hr_is_level(l->residuals[row]);
    float height = hr_height_above(l, position[0], position[1], (float)position[2]);
    if (l->args.height && hr_is_level(height))
        l->args.height[row] = height;
    return hr_is_level(height);
}

HR_INLINE void hr_sample_raster(const hr_labelling *l, size_t value)
{
    const hr_ground_raster *raster = &l->args.raster;
    double x = ((double)(raster->west + (int64_t)(value % raster->width)) + 0.5) * raster->cell;
    double y = ((double)(raster->north - (int64_t)(value / raster->width)) + 0.5) * raster->cell;
    if (!hr_cells_hold(l->area, hr_cell_of(x), hr_cell_of(y)))
        return;
    float below = hr_height_above(l, x, y, 0);
    raster->values[value] = hr_is_level(below) ? 0 - below : hr_quiet_nan();
}

/* Each pass with what it does for item `i` of the labelling `l`. */
#define HR_LABEL_PASSES(PASS)                                                                      \
    PASS(HR_PASS_CLEAR, hr_clear_row(l, i))                                                        \
    PASS(HR_PASS_MEASURE, hr_measure_row(l, i))                                                    \
    PASS(HR_PASS_TOLERANCES, hr_set_tolerance(l, i))                                               \
    PASS(HR_PASS_LABEL, hr_label_row(l, i))                                                        \
    PASS(HR_PASS_LEVELS, hr_set_level(l, i))                                                       \
    PASS(HR_PASS_FINISH, known += hr_finish_row(l, i))                                             \
    PASS(HR_PASS_RASTER, hr_sample_raster(l, i))

#define HR_NAME_LABEL_PASS(name, work) name,
typedef enum { HR_LABEL_PASSES(HR_NAME_LABEL_PASS) } hr_label_pass;

HR_CUDA_ENTRY hr_status hr_label_run_cuda(hr_stream *stream, const hr_labelling *labelling,
                                          hr_label_pass pass, size_t items, hr_error *error);
HR_CUDA_ENTRY hr_status hr_cells_around_cuda(hr_stream *stream, const double *positions,
                                             size_t rows, hr_cells *cells, hr_error *error);
