/* Fitting one camera to points that stay put. */
#include <string.h>

#include "kernels/flow/frames.h"
#include "kernels/slam/cholesky.h"
#include "video/slam/measure.h"

static const double FITTING_PIXELS = 2.5;

double hr_point_miss(hr_optics optics, const hr_rigid *pose, const hr_point *point,
                     hr_sighting seen)
{
    measure m[3];
    return measure_sighting(optics, hr_point_from(pose, point), point->nearness, seen, m)
               ? sqrt(squared_miss(m))
               : 1e6;
}

/* Turns x and y to lie along and across the line on which doubt about its depth lets the point
 * slide, and discounts the former. */
HR_INLINE void allow_for_spread(const hr_rigid *pose, const hr_point *point, measure *m)
{
    hr_vector slide = hr_times(hr_moved(pose, point->origin), point->spread);
    double x = hr_dot(m[0].slope, slide), y = hr_dot(m[1].slope, slide), squared = x * x + y * y;
    if (squared < 1e-4)
        return;
    double unit = 1 / sqrt(squared), less = unit / sqrt(1 + squared);
    const double mixes[2][2] = {{x * less, y * less}, {-y * unit, x * unit}};
    const measure old[2] = {m[0], m[1]};
    for (int i = 0; i < 2; i++) {
        m[i].slope =
            hr_plus(hr_times(old[0].slope, mixes[i][0]), hr_times(old[1].slope, mixes[i][1]));
        m[i].error = old[0].error * mixes[i][0] + old[1].error * mixes[i][1];
    }
}

typedef struct {
    hr_optics optics;
    const hr_point *points;
    const hr_sighting *seen;
    size_t count;
    double scale; /* of Cauchy's weights */
    hr_rigid pose;
} fitting;

HR_INLINE hr_equations sum_for_pose(fitting f, bool *fits)
{
    double sums[6][TERMS] = {{0}};
    for (size_t i = 0; i < f.count; i++) {
        measure m[3];
        hr_vector p = hr_point_from(&f.pose, &f.points[i]);
        fits[i] = false;
        if (!measure_sighting(f.optics, p, f.points[i].nearness, f.seen[i], m))
            continue;
        allow_for_spread(&f.pose, &f.points[i], m);
        weigh(m, 2, f.scale);
        fits[i] = squared_miss(m) < FITTING_PIXELS * FITTING_PIXELS;
        for (int k = 0; k < 2; k++) {
            double terms[TERMS];
            list_terms(&m[k], p, f.points[i].nearness, terms);
            for (int row = 0; row < 6; row++)
                add_multiple(sums[row], m[k].weight * terms[row], terms);
        }
    }
    hr_equations equations;
    for (ptrdiff_t row = 0; row < 6; row++) {
        memcpy(equations.matrix + 6 * row, sums[row], sizeof(double[6]));
        equations.right[row] = sums[row][ERROR];
    }
    return equations;
}

HR_FOR_AVX2 static hr_equations sum_for_pose_avx2(fitting f, bool *fits)
{
    return sum_for_pose(f, fits);
}

void hr_fit_pose(hr_isa isa, hr_optics optics, const hr_point *points, const hr_sighting *seen,
                 size_t count, double doubt, hr_rigid *pose, bool *fits)
{
    for (int last_rounds = 3; last_rounds > 0;) {
        last_rounds -= doubt <= CAUCHY_PIXELS;
        fitting f = {optics, points, seen, count, fmax(doubt, CAUCHY_PIXELS), *pose};
        doubt /= 3;
        hr_equations sums =
            isa == HR_ISA_PLAIN ? sum_for_pose(f, fits) : sum_for_pose_avx2(f, fits);
        if (hr_solve_equations(&sums))
            step_pose(sums.right, pose);
    }
}
