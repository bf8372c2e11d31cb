/* From a neighbourhood's moments to its stored features. */
#pragma once

#include "kernels/points/eigen.h"
#include "kernels/points/exact.h"
#include "kernels/points/features.h"
#include "kernels/points/store.h"

/* Exact sums over the neighbours' offsets from the query, in steps. */
typedef struct {
    int64_t x, y, z, xx, yy, zz, xy, yz, zx;
} hr_offset_sums;

HR_INLINE void hr_add_offset(hr_offset_sums *sums, hr_point point, hr_point query)
{
    hr_offset d = hr_offset_to(point, query);
    sums->x += d.dx;
    sums->y += d.dy;
    sums->z += d.dz;
    sums->xx += (int64_t)d.dx * d.dx;
    sums->yy += (int64_t)d.dy * d.dy;
    sums->zz += (int64_t)d.dz * d.dz;
    sums->xy += (int64_t)d.dx * d.dy;
    sums->yz += (int64_t)d.dy * d.dz;
    sums->zx += (int64_t)d.dz * d.dx;
}

/* The covariance times count², in steps². It is exact while count × distance is under 900 m.
 * Beyond that, the query being one of the points bounds what cancels to a factor of count. */
HR_INLINE hr_symmetric hr_scatter_matrix(hr_real count, hr_triple sum, const hr_symmetric *products)
{
    hr_symmetric scatter = {
        count * products->xx - sum.x * sum.x, count * products->yy - sum.y * sum.y,
        count * products->zz - sum.z * sum.z, count * products->xy - sum.x * sum.y,
        count * products->yz - sum.y * sum.z, count * products->zx - sum.z * sum.x};
    return scatter;
}

/* The way from a query to the viewpoint along one axis, in steps; zero without a viewpoint. */
HR_INLINE double hr_sight(const hr_features_args *args, const hr_tree *tree, hr_point query,
                          int axis)
{
    if (!args->has_viewpoint)
        return 0;
    return (double)(hr_to_lattice(args->viewpoint[axis]) - tree->origin[axis] - query.at[axis]);
}

/* A cosine below this is rounding error, which must not choose a sign. */
#define HR_NEGLIGIBLE 1e-10

HR_INLINE hr_real hr_denoised(hr_real cosine)
{
    return hr_choose(hr_magnitude(cosine) < HR_NEGLIGIBLE, hr_constant(0), cosine);
}

/* The unit vector or its opposite: whichever points along `sight`, else up, north, and east. */
HR_INLINE hr_triple hr_facing(hr_triple unit, hr_triple sight)
{
    hr_triple v = hr_triple_of(hr_denoised(unit.x), hr_denoised(unit.y), hr_denoised(unit.z));
    hr_real upward = hr_choose(v.z != 0.0, v.z, hr_choose(v.y != 0.0, v.y, v.x));
    hr_real along = hr_dot(v, sight);
    hr_condition sight_decides =
        along * along > HR_NEGLIGIBLE * HR_NEGLIGIBLE * hr_dot(sight, sight);
    return hr_scaled(v, hr_sign(hr_choose(sight_decides, along, upward)));
}

typedef struct {
    hr_real values[3]; /* m² */
    hr_triple axes[3];
    hr_real measures[HR_MEASURE_COUNT];
} hr_shape;

/* `eigen` is that of the scatter matrix. Only `axes[2]`, the normal, is set unless `whole_frame`.
 */
HR_INLINE void hr_describe(const hr_eigen *eigen, hr_real count, hr_triple sight, bool whole_frame,
                           hr_shape *shape)
{
    hr_real zero = hr_constant(0);
    hr_real l0 = hr_greater(eigen->values[0], zero), l1 = hr_greater(eigen->values[1], zero),
            l2 = hr_greater(eigen->values[2], zero);
    hr_real to_metres = 1.0 / (count * count * (HR_STEPS_PER_METRE * HR_STEPS_PER_METRE));
    shape->values[0] = l0 * to_metres;
    shape->values[1] = l1 * to_metres;
    shape->values[2] = l2 * to_metres;

    shape->axes[2] = hr_facing(eigen->minor, sight);
    if (whole_frame) {
        shape->axes[0] = hr_facing(eigen->major, hr_triple_of(zero, zero, zero));
        shape->axes[1] = hr_cross(shape->axes[2], shape->axes[0]);
    }

    hr_real per_l0 = 1.0 / l0;
    shape->measures[HR_LINEARITY] = (l0 - l1) * per_l0;
    shape->measures[HR_PLANARITY] = (l1 - l2) * per_l0;
    shape->measures[HR_SPHERICITY] = l2 * per_l0;
    shape->measures[HR_ANISOTROPY] = (l0 - l2) * per_l0;
    shape->measures[HR_SURFACE_VARIATION] = l2 / (l0 + l1 + l2);
    shape->measures[HR_VERTICALITY] = hr_greater(1.0 - hr_magnitude(shape->axes[2].z), zero);
}

HR_INLINE void hr_store_triple(float *to, const hr_triple *triple, int lane, bool defined)
{
    hr_store_float(to, HR_LANE(triple->x, lane), defined);
    hr_store_float(to + 1, HR_LANE(triple->y, lane), defined);
    hr_store_float(to + 2, HR_LANE(triple->z, lane), defined);
}

HR_INLINE void hr_store_fields(const hr_feature_fields *out, size_t row, const hr_shape *shape,
                               int lane, bool has_values, bool has_shape)
{
    if (out->eigenvalues)
        for (int i = 0; i < 3; i++)
            hr_store_float(out->eigenvalues + 3 * row + i, HR_LANE(shape->values[i], lane),
                           has_values);
    if (out->normal)
        hr_store_triple(out->normal + 3 * row, &shape->axes[2], lane, has_shape);
    if (out->eigenvectors)
        for (int i = 0; i < 3; i++)
            hr_store_triple(out->eigenvectors + 9 * row + 3 * i, &shape->axes[i], lane, has_shape);
    for (int i = 0; i < HR_MEASURE_COUNT; i++)
        if (out->measures[i])
            hr_store_float(out->measures[i] + row, HR_LANE(shape->measures[i], lane), has_shape);
}

HR_INLINE void hr_store_shape(const hr_feature_fields *out, size_t row, const hr_shape *shape,
                              int lane, int count)
{
    if (count >= 3 && HR_LANE(shape->values[0], lane) > 0)
        hr_store_fields(out, row, shape, lane, true, true);
    else
        hr_store_fields(out, row, shape, lane, count >= 3, false);
}
