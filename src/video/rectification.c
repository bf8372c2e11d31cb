/* Only + − × ÷ and sqrt are used, so every machine finds the same warps. */
#include "video/rectification.h"

#include <string.h>

#include "kernels/rectify/arithmetic.h"

/* Pixels. Less than this never changes a tap. */
static const double NEGLIGIBLE = 0.25 / HR_WARP_STEPS;

typedef struct {
    double at[9];
} matrix;

typedef struct {
    double x, y, z;
} vector;

static const matrix IDENTITY = {{1, 0, 0, 0, 1, 0, 0, 0, 1}};

static matrix matrix_of(const double *values)
{
    matrix m;
    memcpy(m.at, values, sizeof m.at);
    return m;
}

static matrix transposed(matrix m)
{
    const double *a = m.at;
    return (matrix){{a[0], a[3], a[6], a[1], a[4], a[7], a[2], a[5], a[8]}};
}

static matrix product(matrix a, matrix b)
{
    matrix m = {{0}};
    for (int i = 0; i < 9; i++)
        for (int k = 0; k < 3; k++)
            m.at[i] += a.at[i / 3 * 3 + k] * b.at[3 * k + i % 3];
    return m;
}

static vector applied(matrix m, vector v)
{
    const double *a = m.at;
    return (vector){a[0] * v.x + a[1] * v.y + a[2] * v.z, a[3] * v.x + a[4] * v.y + a[5] * v.z,
                    a[6] * v.x + a[7] * v.y + a[8] * v.z};
}

static double length(vector v)
{
    return sqrt(v.x * v.x + v.y * v.y + v.z * v.z);
}

/* The quaternion may have any length. */
static matrix rotation_of(double w, vector v)
{
    double x = v.x, y = v.y, z = v.z, s = 2 / (w * w + x * x + y * y + z * z);
    return (matrix){{1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w),
                     s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w),
                     s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y)}};
}

static matrix half_of(matrix rotation)
{
    const double *a = rotation.at;
    double w = 1 + a[0] + a[4] + a[8];
    vector axis = {a[7] - a[5], a[2] - a[6], a[3] - a[1]};
    return rotation_of(w + sqrt(w * w + length(axis) * length(axis)), axis);
}

static bool is_zero(const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] != 0)
            return false;
    return true;
}

/* All zeros stands for none. */
static hr_status take_rotation(const double *values, matrix *rotation, hr_error *error)
{
    *rotation = is_zero(values, 9) ? IDENTITY : matrix_of(values);
    matrix square = product(*rotation, transposed(*rotation));
    for (int i = 0; i < 9; i++)
        if (!(fabs(square.at[i] - IDENTITY.at[i]) < 0.01))
            return HR_FAIL(error, HR_BAD_INPUT, "its matrix R is not a rotation");
    return HR_OK;
}

static bool has_projection(const hr_lens *lens)
{
    return !is_zero(lens->projection, HR_COUNT_OF(lens->projection));
}

static bool is_positive(double value)
{
    return value > 0 && isfinite(value);
}

static hr_status check_lens(const hr_lens *lens, uint32_t height, uint32_t width, hr_error *error)
{
    const double *k = lens->intrinsics, *p = lens->projection;
    bool has_intrinsics = !is_zero(k, 9);
    if (!has_intrinsics && !has_projection(lens))
        return HR_FAIL(error, HR_BAD_INPUT, "its camera matrix is missing or all zeros");
    if ((has_intrinsics && !(is_positive(k[0]) && is_positive(k[4]) && isfinite(k[2] + k[5]))) ||
        (has_projection(lens) &&
         !(is_positive(p[0]) && is_positive(p[5]) && isfinite(p[2] + p[3] + p[6]))))
        return HR_FAIL(error, HR_BAD_INPUT, "its focal lengths must be positive numbers");
    if (has_intrinsics && (k[6] != 0 || k[7] != 0))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "its camera matrix must have the centre in the last column, not row");
    /* Video encoders crop or pad an odd size. */
    if (lens->width > 0 && lens->height > 0 &&
        (fabs((double)lens->width - width) > 1 || fabs((double)lens->height - height) > 1))
        return HR_FAIL(error, HR_BAD_INPUT, "it is for pictures of %ux%u, but these are %ux%u",
                       lens->width, lens->height, width, height);
    return HR_OK;
}

/* All but the rays. */
static hr_warp warp_through(const hr_lens *lens)
{
    const double *k = lens->intrinsics;
    hr_warp warp = {.kind = lens->is_fisheye ? HR_WARP_EQUIDISTANT : HR_WARP_POLYNOMIAL,
                    .fx = k[0],
                    .fy = k[4],
                    .cx = k[2],
                    .cy = k[5],
                    .skew = k[1]};
    memcpy(warp.distortion, lens->distortion, sizeof warp.distortion);
    return warp;
}

/* The direction that a pixel sees, by Newton's method. Returns false if there is none. */
static bool find_ray(const hr_warp *warp, double column, double row, vector *ray)
{
    const double h = 1e-6;
    double v = (row - warp->cy) / warp->fy, u = (column - warp->cx - warp->skew * v) / warp->fx;
    *ray = (vector){u, v, 1};
    for (int i = 0; i < 50; i++) {
        double x[] = {ray->x, ray->x + h, ray->x}, y[] = {ray->y, ray->y, ray->y + h};
        for (int j = 0; j < 3; j++)
            hr_distort(warp, &x[j], &y[j]);
        double dx = u - x[0], dy = v - y[0];
        double a = x[1] - x[0], b = x[2] - x[0], c = y[1] - y[0], d = y[2] - y[0];
        if (!(a > 0 && a * d - b * c > 0)) /* the model folds back here */
            return false;
        if (fabs(dx) + fabs(dy) < 1e-12)
            return true;
        ray->x += h * (d * dx - b * dy) / (a * d - b * c);
        ray->y += h * (a * dy - c * dx) / (a * d - b * c);
    }
    return false;
}

/* The middle of a lens's view after a turn, in the plane at distance 1: the mean of its corners,
 * or its axis where they are too far out to tell. */
static vector middle_of_view(const hr_lens *lens, matrix turn, uint32_t height, uint32_t width)
{
    hr_warp warp = warp_through(lens);
    vector middle = {0, 0, 1};
    for (int corner = 0; corner < 4; corner++) {
        vector ray;
        if (lens->is_fisheye ||
            !find_ray(&warp, corner & 1 ? width - 1 : 0, corner & 2 ? height - 1 : 0, &ray)) {
            ray = applied(turn, (vector){0, 0, 1});
            return (vector){ray.x / ray.z, ray.y / ray.z, 1};
        }
        ray = applied(turn, ray);
        middle.x += ray.x / ray.z / 4;
        middle.y += ray.y / ray.z / 4;
    }
    return middle;
}

static hr_status check_side_by_side(double rightwards, double downwards, hr_error *error)
{
    if (fabs(downwards) > fabs(rightwards))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "its cameras are one above the other, and must be side by side");
    if (rightwards < 0)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "its second camera is to the left of the first; are the two swapped?");
    return HR_OK;
}

/* Bouguet's method: each camera turns half way to the other, and both then face square to the
 * baseline. */
static hr_status rectify_pair(hr_calibration *pair, uint32_t height, uint32_t width,
                              hr_error *error)
{
    matrix rotation;
    HR_TRY(take_rotation(pair->rotation, &rotation, error));
    if (rotation.at[0] + rotation.at[4] + rotation.at[8] < 1)
        return HR_FAIL(error, HR_BAD_INPUT, "its cameras are turned over 90 degrees apart");
    const double *t = pair->translation;
    matrix half = half_of(rotation);
    vector way = applied(transposed(half), (vector){-t[0], -t[1], -t[2]});
    HR_TRY(check_side_by_side(way.x, way.y, error));
    matrix level = rotation_of(length(way) + way.x, (vector){0, way.z, -way.y});
    matrix turns[HR_EYES] = {product(level, half), product(level, transposed(half))};
    double focal = (pair->lenses[HR_LEFT].intrinsics[4] + pair->lenses[HR_RIGHT].intrinsics[4]) / 2;
    double cx = (width - 1) / 2., cy = (height - 1) / 2.;
    for (int eye = HR_LEFT; eye < HR_EYES; eye++) {
        if (is_zero(pair->lenses[eye].intrinsics, 9))
            return HR_FAIL(error, HR_BAD_INPUT, "it lacks one camera's matrix K");
        vector middle = middle_of_view(&pair->lenses[eye], turns[eye], height, width);
        cx -= focal * middle.x / 2;
        cy -= focal * middle.y / 2;
    }
    for (int eye = HR_LEFT; eye < HR_EYES; eye++) {
        double shift = eye == HR_RIGHT ? -focal * length(way) : 0;
        const double projection[] = {focal, 0, cx, shift, 0, focal, cy, 0, 0, 0, 1, 0};
        memcpy(pair->lenses[eye].rectification, turns[eye].at, sizeof turns[eye].at);
        memcpy(pair->lenses[eye].projection, projection, sizeof projection);
    }
    return HR_OK;
}

static bool moves_pixels(const hr_warp *warp, uint32_t height, uint32_t width)
{
    enum { STEPS = 8 };
    for (int i = 0; i <= STEPS; i++) {
        for (int j = 0; j <= STEPS; j++) {
            double column = (double)width * j / STEPS, row = (double)height * i / STEPS;
            double x = column, y = row;
            if (!hr_warp_pixel(warp, &x, &y) || !(fabs(x - column) + fabs(y - row) < NEGLIGIBLE))
                return true;
        }
    }
    return false;
}

static hr_status find_warp(const hr_lens *lens, uint32_t height, uint32_t width, hr_warp *warp,
                           hr_error *error)
{
    if (is_zero(lens->intrinsics, 9))
        return HR_OK;
    const double *p = lens->projection;
    matrix turn;
    HR_TRY(take_rotation(lens->rectification, &turn, error));
    matrix unprojection = {{1 / p[0], 0, -p[2] / p[0], 0, 1 / p[5], -p[6] / p[5], 0, 0, 1}};
    matrix rays = product(transposed(turn), unprojection);
    *warp = warp_through(lens);
    memcpy(warp->rays, rays.at, sizeof rays.at);
    if (!moves_pixels(warp, height, width))
        *warp = (hr_warp){0};
    return HR_OK;
}

static hr_status find_baseline(const double *left, const double *right, hr_camera *camera,
                               hr_error *error)
{
    HR_TRY(
        check_side_by_side((left[3] - right[3]) / left[0], (left[7] - right[7]) / left[5], error));
    if (fabs(left[0] - right[0]) + fabs(left[5] - right[5]) + fabs(left[6] - right[6]) > 0.1)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "its cameras are not calibrated as a pair: that takes R and T between them, "
                       "or projections P with the same focal lengths and centre row");
    camera->right_cx = right[2];
    camera->baseline = (left[3] - right[3]) / left[0];
    return HR_OK;
}

hr_status hr_find_rig(const hr_calibration *calibration, uint32_t height, uint32_t width,
                      hr_rig *rig, hr_error *error)
{
    hr_calibration own = *calibration;
    hr_lens *left = &own.lenses[HR_LEFT], *right = &own.lenses[HR_RIGHT];
    *rig = (hr_rig){0};
    for (int eye = HR_LEFT; eye < own.count; eye++)
        HR_TRY(check_lens(&own.lenses[eye], height, width, error));
    bool is_rectified = has_projection(left) && has_projection(right) &&
                        (left->projection[3] != right->projection[3]);
    if (own.count == HR_EYES && !is_rectified && !is_zero(own.translation, 3))
        HR_TRY(rectify_pair(&own, height, width, error));
    for (int eye = HR_LEFT; eye < own.count; eye++) {
        hr_lens *lens = &own.lenses[eye];
        if (!has_projection(lens))
            for (int i = 0; i < 9; i++)
                lens->projection[i + i / 3] = lens->intrinsics[i];
        if (!own.is_applied)
            HR_TRY(find_warp(lens, height, width, &rig->warps[eye], error));
    }
    const double *p = left->projection;
    rig->camera = (hr_camera){.fx = p[0], .fy = p[5], .cx = p[2], .cy = p[6], .right_cx = p[2]};
    return own.count == HR_EYES ? find_baseline(p, right->projection, &rig->camera, error) : HR_OK;
}
