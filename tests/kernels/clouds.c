#include "tests/kernels/clouds.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

#define PLACE(name) static void name(hr_random *random, size_t index, double at[3])

static void scatter(hr_random *random, double reach, double at[3])
{
    for (int axis = 0; axis < 3; axis++)
        at[axis] = hr_random_between(random, -reach, reach);
}

static void set(double at[3], double x, double y, double z)
{
    at[0] = x;
    at[1] = y;
    at[2] = z;
}

static double pick(hr_random *random, uint64_t choices)
{
    return (double)hr_random_below(random, choices);
}

PLACE(survey)
{
    scatter(random, 8, at);
    at[2] = index % 4 ? sin(at[0] / 3) + at[2] / 300 : at[2];
    for (int axis = 0; axis < 3; axis++)
        at[axis] = round(100 * at[axis]) / 100;
}

/* Ties everywhere, and neighbours exactly at the radius. */
PLACE(grid)
{
    (void)random;
    size_t x = index % 9, y = index / 9 % 9, z = index / 81;
    set(at, 0.5 * (double)x, 0.5 * (double)y, 0.5 * (double)z);
}

/* Distances that differ by less than a float can show. */
PLACE(jittered_grid)
{
    grid(random, index, at);
    for (int axis = 0; axis < 3; axis++)
        at[axis] = 400 * at[axis] / (axis == 2 ? 8 : 1) + 1e-5 * pick(random, 3);
}

PLACE(duplicates)
{
    set(at, pick(random, 3), pick(random, 2), 0);
    if (index % 9 == 0)
        scatter(random, 2, at);
}

PLACE(line)
{
    double along = 0.01 * (double)index + 0.001 * pick(random, 10);
    set(at, 3 * along, -2 * along, along);
}

PLACE(wire)
{
    line(random, 30 * (index % 500), at);
    at[1] += 1e-3 * pick(random, 3);
    at[2] += 1e-5 * pick(random, 3);
}

/* Normals with no z, or with neither z nor y. */
PLACE(walls)
{
    double along = 0.01 * pick(random, 300), up = 0.01 * pick(random, 300);
    if (index % 2)
        set(at, 3 * along, -4 * along, up);
    else
        set(at, 40, along, up);
}

PLACE(slope)
{
    (void)index;
    double x = 0.01 * pick(random, 500), y = 0.01 * pick(random, 500);
    set(at, x, y, 2 * x - y);
}

PLACE(speck_and_outliers)
{
    scatter(random, index % 50 ? 1e-4 : 10000, at);
}

PLACE(uneven)
{
    (void)index;
    scatter(random, exp(hr_random_between(random, -9, 7)), at);
}

/* Many have fewer than 3 neighbours. */
PLACE(sparse)
{
    (void)index;
    scatter(random, 60, at);
}

/* The largest sums that there can be. */
PLACE(far_clumps)
{
    scatter(random, 0.5, at);
    for (int axis = 0; axis < 3 && index % 100 == 0; axis++)
        at[axis] += 570;
}

/* From the centre, all the rest are too close to call. */
PLACE(shell)
{
    scatter(random, 1, at);
    double scale = index % 1000 ? 5 / sqrt(at[0] * at[0] + at[1] * at[1] + at[2] * at[2]) : 1e-4;
    set(at, scale * at[0], scale * at[1], scale * at[2]);
}

const cloud_kind cloud_kinds[] = {
    {"survey", 10, survey},
    {"grid", 1, grid},
    {"jittered grid", 1000, jittered_grid},
    {"duplicates", 10, duplicates},
    {"line", 10, line},
    {"wire", 100, wire},
    {"walls", 10, walls},
    {"slope", 0.5, slope},
    {"speck and outliers", 1000, speck_and_outliers},
    {"uneven", 300, uneven},
    {"sparse", 10, sparse},
    {"far clumps", 1000, far_clumps},
    {"shell", 10, shell},
    {0},
};

double *make_cloud(const cloud_kind *kind, size_t rows, hr_random *random)
{
    const double offset[3] = {pick(random, 900000), -pick(random, 9000000), pick(random, 3000)};
    double *positions = HR_NEW(double, 3 * rows);
    for (size_t row = 0; row < rows; row++) {
        double *at = positions + 3 * hr_random_below(random, row + 1);
        memmove(positions + 3 * row, at, 3 * sizeof *at);
        kind->place(random, row, at);
        for (int axis = 0; axis < 3; axis++)
            at[axis] += offset[axis];
    }
    return positions;
}
