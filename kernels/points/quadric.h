/* The arithmetic of curvature.h. Heights w above the neighbourhood's plane are fitted by least
 * squares as c0 + c1 u + c2 v + c3 u² + c4 uv + c5 v², with the query at the origin. */
#pragma once

#include "kernels/points/curvature.h"
#include "kernels/points/shape.h"

#ifdef __CUDA_ARCH__
#define HR_UNROLL_TERMS _Pragma("unroll")
#elif defined(__CUDACC__)
#define HR_UNROLL_TERMS
#else
#define HR_UNROLL_TERMS _Pragma("GCC unroll 7")
#endif

/* A term is undetermined once the others explain all but this share of it. */
#define HR_LEAST_PIVOT 1e-9

/* Axes u, v and w, each divided by the neighbourhood's width in steps. */
typedef struct {
    hr_triple axes[3];
    double width;
} hr_local_frame;

/* The lower triangle of the normal equations, and in row HR_QUADRIC_TERMS their right side. */
typedef struct {
    double at[HR_QUADRIC_TERMS + 1][HR_QUADRIC_TERMS];
} hr_quadric_sums;

/* False if the neighbours lie on a line. They must be in order. */
HR_INLINE bool hr_find_frame(const hr_curvature_args *args, const hr_found *found,
                             hr_local_frame *frame)
{
    const hr_point query = found->tree->points[found->query];
    hr_offset_sums m = {0, 0, 0, 0, 0, 0, 0, 0, 0};
    for (int i = 0; i < found->count; i++)
        hr_add_offset(&m, hr_found_point(found, i), query);
    hr_symmetric products = {(double)m.xx, (double)m.yy, (double)m.zz,
                             (double)m.xy, (double)m.yz, (double)m.zx};
    hr_symmetric scatter = hr_scatter_matrix(
        found->count, hr_triple_of((double)m.x, (double)m.y, (double)m.z), &products);
    hr_eigen eigen = hr_solve_eigen(&scatter);
    if (!(eigen.values[1] > HR_LEAST_PIVOT * eigen.values[0]))
        return false;

    double sight[3] = {0, 0, 0};
    for (int axis = 0; axis < 3 && args->has_viewpoint; axis++)
        sight[axis] = (double)(hr_to_lattice(args->viewpoint[axis]) - found->tree->origin[axis] -
                               query.at[axis]);
    hr_triple normal = hr_facing(eigen.minor, hr_triple_of(sight[0], sight[1], sight[2]));
    frame->width = sqrt((double)(int64_t)hr_found_offset(found, found->count - 1).squared_distance);
    frame->axes[0] = hr_scaled(eigen.major, 1 / frame->width);
    frame->axes[1] = hr_cross(normal, frame->axes[0]);
    frame->axes[2] = hr_scaled(normal, 1 / frame->width);
    return true;
}

HR_INLINE void hr_sum_quadric(const hr_found *found, const hr_local_frame *frame,
                              hr_quadric_sums *sums)
{
    memset(sums, 0, sizeof *sums);
    for (int n = 0; n < found->count; n++) {
        hr_offset d = hr_found_offset(found, n);
        hr_triple offset = hr_triple_of(d.dx, d.dy, d.dz);
        double u = hr_dot(offset, frame->axes[0]), v = hr_dot(offset, frame->axes[1]);
        const double terms[] = {1, u, v, u * u, u * v, v * v, hr_dot(offset, frame->axes[2])};
        HR_UNROLL_TERMS
        for (int i = 0; i <= HR_QUADRIC_TERMS; i++) {
            HR_UNROLL_TERMS
            for (int j = 0; j < HR_QUADRIC_TERMS; j++)
                if (j <= i)
                    sums->at[i][j] += terms[i] * terms[j];
        }
    }
}

/* By Cholesky's method, in place; the right side is substituted forwards as one more row. */
HR_INLINE bool hr_solve_quadric(hr_quadric_sums *sums, double c[HR_QUADRIC_TERMS])
{
    double(*at)[HR_QUADRIC_TERMS] = sums->at;
    HR_UNROLL_TERMS
    for (int j = 0; j < HR_QUADRIC_TERMS; j++) {
        const double whole = at[j][j];
        HR_UNROLL_TERMS
        for (int i = j; i <= HR_QUADRIC_TERMS; i++) {
            HR_UNROLL_TERMS
            for (int earlier = 0; earlier < j; earlier++)
                at[i][j] -= at[i][earlier] * at[j][earlier];
        }
        if (!(at[j][j] > HR_LEAST_PIVOT * whole))
            return false;
        at[j][j] = 1 / sqrt(at[j][j]);
        HR_UNROLL_TERMS
        for (int i = j + 1; i <= HR_QUADRIC_TERMS; i++)
            at[i][j] *= at[j][j];
    }
    HR_UNROLL_TERMS
    for (int j = HR_QUADRIC_TERMS - 1; j >= 0; j--) {
        c[j] = at[HR_QUADRIC_TERMS][j];
        HR_UNROLL_TERMS
        for (int later = j + 1; later < HR_QUADRIC_TERMS; later++)
            c[j] -= at[later][j] * c[later];
        c[j] *= at[j][j];
    }
    return true;
}

HR_INLINE void hr_store_curvature(const hr_curvature_args *args, const hr_found *found)
{
    hr_local_frame frame;
    hr_quadric_sums sums;
    double c[HR_QUADRIC_TERMS] = {0, 0, 0, 0, 0, 0};
    hr_put_in_order(found);
    bool fits = found->count >= HR_QUADRIC_TERMS && hr_find_frame(args, found, &frame);
    if (fits) {
        hr_sum_quadric(found, &frame, &sums);
        fits = hr_solve_quadric(&sums, c);
    }
    const double per_metre = fits ? HR_STEPS_PER_METRE / frame.width : 0;
    const double wu = c[1], wv = c[2], wuu = 2 * c[3], wuv = c[4], wvv = 2 * c[5];
    const double stretch = 1 + wu * wu + wv * wv;
    const double gaussian = (wuu * wvv - wuv * wuv) / (stretch * stretch) * per_metre * per_metre;
    const double mean = (2 * wu * wv * wuv - (1 + wv * wv) * wuu - (1 + wu * wu) * wvv) /
                        (2 * stretch * sqrt(stretch)) * per_metre;
    const double spread = sqrt(hr_greater(mean * mean - gaussian, 0));

    const size_t row = found->tree->points[found->query].row;
    if (args->mean)
        hr_store_float(&args->mean[row], mean, fits);
    if (args->gaussian)
        hr_store_float(&args->gaussian[row], gaussian, fits);
    if (args->principal) {
        hr_store_float(&args->principal[2 * row], mean + spread, fits);
        hr_store_float(&args->principal[2 * row + 1], mean - spread, fits);
    }
}
