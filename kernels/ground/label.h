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
    hr_cells samples; /* the raster's cells that may lie in the area */
    hr_cells plots;
    uint64_t *bands;   /* for each plot: a tally of the excesses near the terrain */
    uint64_t *tallies; /* for each plot: of the ground's residuals */
    float *levels;     /* for each plot: of the ground */
    float *residuals;  /* for each row: above the terrain, or HR_NO_LEVEL if it is no ground */
    float *excesses;   /* for each row: the residual, less what the terrain's shape excuses */
    uint64_t *known;   /* own rows that have a height */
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

/* NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it */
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

/* Of 3 × 3 plots. The outermost plots are only there to be summed. */
HR_INLINE uint64_t hr_tally_around(const hr_labelling *l, const uint64_t *tallies, int64_t column,
                                   int64_t row)
{
    if (!hr_cells_hold(hr_cells_grown(l->plots, -1), column, row))
        return 0;
    const uint64_t *middle = tallies + hr_cells_index(l->plots, column, row);
    int64_t width = l->plots.east - l->plots.west;
    uint64_t tally = 0;
    for (int dx = -1; dx <= 1; dx++)
        tally += middle[dx - width] + middle[dx] + middle[dx + width];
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

HR_INLINE bool hr_corners_are_inside(hr_corners corners, hr_cells cells)
{
    cells.east--;
    cells.north--;
    return hr_cells_hold(cells, corners.column, corners.row);
}

/* Bilinear, but never quite 0, so that any corner that has a level gives one. */
HR_INLINE float hr_corner_weight(hr_corners corners, int corner)
{
    return (corner & 1 ? corners.x : 1 - corners.x) * (corner & 2 ? corners.y : 1 - corners.y) +
           1e-6F;
}

/* The four facets around a place. One that is absent has no weight. */
typedef struct {
    hr_facet facets[4];
    float leans[4]; /* the rise from each one's centre to the place */
    float weights[4], total;
} hr_quad;

HR_INLINE hr_quad hr_quad_at(const hr_labelling *l, double x, double y)
{
    hr_corners corners = hr_corners_of(x / HR_GROUND_CELL, y / HR_GROUND_CELL);
    bool is_inside = hr_corners_are_inside(corners, l->cells);
    hr_quad quad;
    quad.total = 0;
    for (int corner = 0; corner < 4; corner++) {
        int64_t column = corners.column + (corner & 1), row = corners.row + (corner >> 1);
        hr_facet facet = hr_no_facet();
        if (is_inside || hr_cells_hold(l->cells, column, row))
            facet = l->facets[hr_cells_index(l->cells, column, row)];
        quad.facets[corner] = facet;
        quad.leans[corner] = HR_GROUND_CELL * (facet.east * (corners.x - (float)(corner & 1)) +
                                               facet.north * (corners.y - (float)(corner >> 1)));
        quad.weights[corner] = facet.z < HR_NO_LEVEL ? hr_corner_weight(corners, corner) : 0;
        quad.total += quad.weights[corner];
    }
    return quad;
}

/* The height above the facets' blend. Half of each lean is exact on a parabola, where none would
 * cut the corner and all of it overshoot. */
HR_INLINE float hr_residual(const hr_quad *quad, float z)
{
    float sum = 0;
    for (int i = 0; i < 4; i++)
        sum += quad->weights[i] * ((z - quad->facets[i].z) - quad->leans[i] / 2);
    return quad->total > 0 ? sum / quad->total : HR_NO_LEVEL;
}

/* Little but noise lies under the ground, so a depth counts for a fifth of a height. */
HR_INLINE float hr_beyond(float off, float allowance)
{
    return hr_greater(off - allowance, 0.2F * (-off - allowance));
}

/* How far z is from the terrain, less the allowance for its shape. At a step the blend is far from
 * both sides, so the plane of any seen facet will do as well, with a small handicap. */
HR_INLINE float hr_excess(const hr_quad *quad, float z, float residual)
{
    const float handicap = 0.05F;
    float excess = HR_NO_LEVEL, allowances = 0;
    for (int i = 0; i < 4; i++) {
        hr_facet facet = quad->facets[i];
        float own = hr_beyond((z - facet.z) - quad->leans[i], facet.allowance) + handicap;
        excess = hr_lesser(excess, facet.allowance >= 0 ? own : HR_NO_LEVEL);
        allowances += quad->weights[i] * fabsf(facet.allowance);
    }
    return quad->total > 0 ? hr_lesser(excess, hr_beyond(residual, allowances / quad->total))
                           : HR_NO_LEVEL;
}

/* -1 if the row lies in none. */
HR_INLINE ptrdiff_t hr_plot_of(const hr_labelling *l, size_t row)
{
    int64_t x = hr_whole_part(l->args.positions[3 * row]),
            y = hr_whole_part(l->args.positions[3 * row + 1]);
    return hr_cells_hold(l->plots, x, y) ? (ptrdiff_t)hr_cells_index(l->plots, x, y) : -1;
}

HR_INLINE void hr_clear_row(const hr_labelling *l, size_t row)
{
    if (l->args.ground)
        l->args.ground[row] = 0;
    if (l->args.height)
        l->args.height[row] = hr_quiet_nan();
}

/* Sparse points get up to this many metres more, as less is known of the ground between them. Half
 * of it is left when 3 × 3 plots have HR_SPARSE_COUNT points in their band. */
#define HR_SPARSE_TOLERANCE 0.45F
#define HR_SPARSE_COUNT 20

/* Metres above the tolerance that the band of points on the ground is looked for in. */
#define HR_BAND 0.25F

HR_INLINE void hr_measure_row(const hr_labelling *l, size_t row)
{
    const double *position = l->args.positions + 3 * row;
    ptrdiff_t plot = hr_plot_of(l, row);
    l->residuals[row] = HR_NO_LEVEL;
    if (plot < 0 || (l->args.noise && l->args.noise[row]) ||
        (l->args.classes && l->args.classes[row] != HR_GROUND_CLASS))
        return;
    hr_quad quad = hr_quad_at(l, position[0], position[1]);
    float residual = hr_residual(&quad, (float)position[2]);
    float excess = hr_excess(&quad, (float)position[2], residual);
    if (!l->args.classes && excess > 2 * l->args.tolerance + HR_BAND + HR_SPARSE_TOLERANCE)
        return;
    l->residuals[row] = residual;
    l->excesses[row] = excess;
    if (excess < l->args.tolerance + HR_BAND)
        hr_tally(l->bands + plot, excess);
}

/* The noisier the points, the higher their band's middle lies above the terrain, and its top above
 * that. The tolerance counts from there, and grows as they get fewer. */
HR_INLINE bool hr_is_within_band(const hr_labelling *l, size_t row)
{
    if (l->excesses[row] <= l->args.tolerance)
        return true;
    const double *position = l->args.positions + 3 * row;
    uint64_t band =
        hr_tally_around(l, l->bands, hr_whole_part(position[0]), hr_whole_part(position[1]));
    float count = hr_tally_count(band), middle = hr_greater(hr_tally_sum(band) / (count + 1), 0);
    return l->excesses[row] <=
           l->args.tolerance + 1.4F * middle + HR_SPARSE_TOLERANCE / (1 + count / HR_SPARSE_COUNT);
}

HR_INLINE void hr_label_row(const hr_labelling *l, size_t row)
{
    if (!hr_is_level(l->residuals[row]))
        return;
    if (l->args.classes || hr_is_within_band(l, row))
        hr_tally(l->tallies + hr_plot_of(l, row), l->residuals[row]);
    else
        l->residuals[row] = HR_NO_LEVEL;
}

HR_INLINE bool hr_has_facet(const hr_labelling *l, double x, double y)
{
    int64_t column = hr_cell_of(x), row = hr_cell_of(y);
    return hr_cells_hold(l->cells, column, row) &&
           l->facets[hr_cells_index(l->cells, column, row)].z < HR_NO_LEVEL;
}

/* A plot's own ground corrects the terrain; its neighbours' counts as one point more. */
HR_INLINE void hr_set_level(const hr_labelling *l, size_t plot)
{
    uint32_t width = (uint32_t)(l->plots.east - l->plots.west);
    int64_t column = l->plots.west + (uint32_t)plot % width,
            row = l->plots.south + (uint32_t)plot / width;
    l->levels[plot] = HR_NO_LEVEL;
    if (!hr_has_facet(l, (double)column, (double)row))
        return;
    hr_quad quad = hr_quad_at(l, (double)column + 0.5, (double)row + 0.5);
    float below = hr_residual(&quad, 0);
    uint64_t own = l->tallies[plot], around = hr_tally_around(l, l->tallies, column, row);
    float nearby = hr_tally_sum(around) / (hr_tally_count(around) + 1);
    float correction = (hr_tally_sum(own) + nearby) / (hr_tally_count(own) + 1);
    l->levels[plot] = correction - below;
}

/* HR_NO_LEVEL where there is no ground. */
HR_INLINE float hr_height_above(const hr_labelling *l, double x, double y, float z)
{
    hr_corners corners = hr_corners_of(x, y);
    float sum = 0, total = 0;
    bool is_inside = hr_corners_are_inside(corners, l->plots);
    for (int corner = 0; corner < 4; corner++) {
        int64_t column = corners.column + (corner & 1), row = corners.row + (corner >> 1);
        if (!is_inside && !hr_cells_hold(l->plots, column, row))
            continue;
        float level = l->levels[hr_cells_index(l->plots, column, row)];
        float weight = level < HR_NO_LEVEL ? hr_corner_weight(corners, corner) : 0;
        sum += weight * (z - level);
        total += weight;
    }
    return total > 0 ? sum / total : HR_NO_LEVEL;
}

/* Returns whether it gave one of the own rows a height. */
HR_INLINE bool hr_finish_row(const hr_labelling *l, size_t row)
{
    const double *position = l->args.positions + 3 * row;
    if (!hr_cells_hold(l->area, hr_cell_of(position[0]), hr_cell_of(position[1])))
        return false;
    bool is_ground = hr_is_level(l->residuals[row]);
    if (l->args.ground)
        l->args.ground[row] = is_ground;
    float height = hr_height_above(l, position[0], position[1], (float)position[2]);
    if (is_ground && fabsf(height) > 0.5F) /* at a step, which the plots smooth over */
        height = 0;
    if (l->args.height && hr_is_level(height))
        l->args.height[row] = height;
    return hr_is_level(height) && row < l->args.own_rows;
}

HR_INLINE void hr_sample_raster(const hr_labelling *l, size_t sample)
{
    const hr_ground_raster *raster = &l->args.raster;
    size_t width = (size_t)(l->samples.east - l->samples.west);
    int64_t column = l->samples.west + (int64_t)(sample % width);
    int64_t row = l->samples.south + (int64_t)(sample / width);
    double x = ((double)column + 0.5) * raster->cell, y = ((double)row + 0.5) * raster->cell;
    if (!hr_cells_hold(l->area, hr_cell_of(x), hr_cell_of(y)))
        return;
    float below = hr_has_facet(l, x, y) ? hr_height_above(l, x, y, 0) : HR_NO_LEVEL;
    raster
        ->values[(size_t)(raster->north - row) * raster->width + (size_t)(column - raster->west)] =
        hr_is_level(below) ? 0 - below : hr_quiet_nan();
}

/* Each pass with what it does for item `i` of the labelling `l`. */
#define HR_LABEL_PASSES(PASS)                                                                      \
    PASS(HR_PASS_CLEAR, hr_clear_row(l, i))                                                        \
    PASS(HR_PASS_MEASURE, hr_measure_row(l, i))                                                    \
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
