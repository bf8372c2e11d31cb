/* The cloth filter (after Zhang and others' CSF). A cloth is pressed against the surface from
 * below, and its tension keeps it out of buildings and trees. Tension reaches without limit, so
 * each square piece of the world has a cloth of its own, with a margin. A cloth only chooses the
 * ground's cells, so no step can show between two pieces. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/ground/sheet.h"

/* In cells. */
enum {
    HR_CLOTH_PIECE = 24,
    HR_CLOTH_MARGIN = 12,
    HR_CLOTH_SPAN = HR_CLOTH_PIECE + 2 * HR_CLOTH_MARGIN,
    HR_CLOTH_REACH = HR_CLOTH_PIECE + HR_CLOTH_MARGIN - 1,
};

typedef struct {
    float pressure; /* the rise in one iteration, for each axis */
    float slack;    /* how far a particle at an edge rests above its neighbour */
} hr_cloth_forces;

typedef struct {
    hr_cells region; /* in which the sheet's `is_ground` is cleared for objects */
    hr_cells pieces;
    int side; /* particles; the arrays have a ring of absent ones around them */
    int iterations;
    hr_cloth_forces forces;
} hr_cloth;

/* Each of its three arrays: the limits, and the heights now and an iteration ago. */
HR_INLINE size_t hr_cloth_values(const hr_cloth *cloth)
{
    return (size_t)(cloth->side + 2) * (size_t)(cloth->side + 2);
}

/* The cells under a piece's cloth. */
HR_INLINE hr_cells hr_cloth_cover(const hr_cloth *cloth, size_t piece)
{
    int64_t across = cloth->pieces.east - cloth->pieces.west;
    int64_t west = (cloth->pieces.west + (int64_t)piece % across) * HR_CLOTH_PIECE;
    int64_t south = (cloth->pieces.south + (int64_t)piece / across) * HR_CLOTH_PIECE;
    hr_cells own = {west, south, west + HR_CLOTH_PIECE, south + HR_CLOTH_PIECE};
    return hr_cells_grown(own, HR_CLOTH_MARGIN);
}

/* The lowest of the surface that a particle stands for. Where there is none, it is absent. */
HR_INLINE float hr_cloth_limit(const hr_sheet *sheet, const hr_cloth *cloth, hr_cells cover,
                               int value)
{
    int side = cloth->side, x = value % (side + 2) - 1, y = value / (side + 2) - 1;
    if (x < 0 || y < 0 || x == side || y == side)
        return HR_NO_LEVEL;
    hr_cells own = {cover.west + x * HR_CLOTH_SPAN / side, cover.south + y * HR_CLOTH_SPAN / side,
                    cover.west + ((x + 1) * HR_CLOTH_SPAN + side - 1) / side,
                    cover.south + ((y + 1) * HR_CLOTH_SPAN + side - 1) / side};
    own = hr_cells_shared(own, sheet->cells);
    float limit = HR_NO_LEVEL;
    for (int64_t row = own.south; row < own.north; row++)
        for (int64_t column = own.west; column < own.east; column++)
            limit = hr_lesser(limit, sheet->work[0][hr_cells_index(sheet->cells, column, row)]);
    return limit;
}

/* Along one axis. At an edge the one neighbour pulls, less the slack that lets a slope run out. */
HR_INLINE float hr_cloth_force(float before, float here, float after, hr_cloth_forces forces)
{
    float bend = (before - here) + (after - here);
    float pull = (hr_lesser(before, after) - here) + forces.slack;
    pull = pull < 1e20F ? pull : 0;
    return 0.25F * (bend < 1e20F ? bend : pull) + forces.pressure;
}

/* One damped Verlet step of a particle. */
HR_INLINE float hr_cloth_step(const float *now, float earlier, float limit, int width,
                              hr_cloth_forces forces)
{
    const float momentum = 0.9F;
    float force = hr_cloth_force(now[-1], *now, now[1], forces) +
                  hr_cloth_force(now[-width], *now, now[width], forces);
    float next = hr_lesser(limit, *now + (momentum * (*now - earlier) + force));
    return limit < HR_NO_LEVEL ? next : limit;
}

/* For a cell of the piece itself: it stays ground if a particle over it touches. */
HR_INLINE void hr_cloth_mark(const hr_sheet *sheet, const hr_cloth *cloth, hr_cells cover,
                             const float *heights, int cell)
{
    int x = HR_CLOTH_MARGIN + cell % HR_CLOTH_PIECE, y = HR_CLOTH_MARGIN + cell / HR_CLOTH_PIECE;
    if (!hr_cells_hold(cloth->region, cover.west + x, cover.south + y))
        return;
    const float touches_within = 0.4F;
    int side = cloth->side;
    float highest = -HR_NO_LEVEL;
    for (int row = y * side / HR_CLOTH_SPAN; row * HR_CLOTH_SPAN < (y + 1) * side; row++)
        for (int column = x * side / HR_CLOTH_SPAN; column * HR_CLOTH_SPAN < (x + 1) * side;
             column++)
            highest = hr_greater(highest, heights[(row + 1) * (side + 2) + column + 1]);
    size_t at = hr_cells_index(sheet->cells, cover.west + x, cover.south + y);
    sheet->is_ground[at] &= sheet->work[0][at] - highest < touches_within;
}

hr_status hr_cloth_settle(const hr_exec *exec, const hr_sheet *sheet, const hr_cloth *cloth,
                          hr_error *error);
HR_CUDA_ENTRY hr_status hr_cloth_settle_cuda(hr_stream *stream, const hr_sheet *sheet,
                                             const hr_cloth *cloth, hr_error *error);
