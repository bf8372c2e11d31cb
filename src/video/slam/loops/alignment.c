/* Each feature has one unknown of its own, its inverse depth in the earlier keyframe, which is
 * eliminated. It is measured by its place in the later picture and by both keyframes' depths. */
#include "video/slam/loops/alignment.h"

#include <stdlib.h>

#include "kernels/slam/cholesky.h"

enum { STEPS = 7, DEPTH = HR_FREEDOMS, UNKNOWNS = HR_FREEDOMS + 1 };

/* Deviations: of a place in pixels, and of an inverse depth over the keyframe's median. */
static const double LEAST_PIXELS = 0.03, STEREO_DEPTH = 0.03, ONE_CAMERA_DEPTH = 0.08;

/* The errors of neighbouring features go together, so many count for no more than this. */
static const double MOST_INDEPENDENT = 50;

/* Errors of depth and calibration are shared by all features, and tell more the further apart the
 * views are. At this change of view they double the variance. */
static const double DOUBLING_CHANGE = 0.15;

typedef struct {
    double matrix[UNKNOWNS][UNKNOWNS], right[UNKNOWNS]; /* the lower triangle */
} sums;

typedef struct {
    hr_similarity to_later;
    double nearness[2], depth_deviation, place_deviation;
    bool has_scale;
} model;

/* Asks that slope · step = wanted, with Cauchy's weight for a miss of `miss`. */
static void add_equation(sums *total, const double slope[UNKNOWNS], double wanted, double miss,
                         double deviation)
{
    double weight = 1 / (deviation * deviation + miss * miss / 6);
    for (int i = 0; i < UNKNOWNS; i++) {
        for (int j = 0; j <= i; j++)
            total->matrix[i][j] += weight * slope[i] * slope[j];
        total->right[i] += weight * slope[i] * wanted;
    }
}

/* The point in the later camera, times its earlier inverse depth. */
static hr_vector carried(const model *fit, hr_sighting seen, double inverse_depth)
{
    hr_vector ray = hr_rotated(&fit->to_later.motion, hr_vector_of(seen.x, seen.y, 1));
    return hr_plus(hr_times(ray, fit->to_later.scale),
                   hr_times(fit->to_later.motion.shift, inverse_depth));
}

/* The slope of a measurement that changes with the carried point by `gradient`. */
static void slope_of(const model *fit, hr_vector point, double inverse_depth, hr_vector gradient,
                     double slope[UNKNOWNS])
{
    hr_vector shift = hr_times(gradient, -inverse_depth), turn = hr_cross(gradient, point);
    const double values[UNKNOWNS] = {shift.x,
                                     shift.y,
                                     shift.z,
                                     turn.x,
                                     turn.y,
                                     turn.z,
                                     fit->has_scale ? -hr_dot(gradient, point) : 0,
                                     hr_dot(gradient, fit->to_later.motion.shift)};
    for (int i = 0; i < UNKNOWNS; i++)
        slope[i] = values[i];
}

/* Returns how far the feature is from its place in the later picture. */
static double add_feature(const model *fit, const hr_shared_feature *feature, double inverse_depth,
                          sums *own)
{
    double slope[UNKNOWNS] = {[DEPTH] = 1};
    bool is_known = !isnan(feature->earlier.inverse_depth);
    double wanted = (is_known ? feature->earlier.inverse_depth : fit->nearness[0]) - inverse_depth;
    add_equation(own, slope, wanted, wanted,
                 fit->nearness[0] * (is_known ? fit->depth_deviation : 2));
    hr_vector point = carried(fit, feature->earlier, inverse_depth);
    if (!(point.z > 0.05 * fit->to_later.scale))
        return INFINITY;
    double w = 1 / point.z, x = point.x * w, y = point.y * w;
    double dx = feature->later.x - x, dy = feature->later.y - y, miss = sqrt(dx * dx + dy * dy);
    slope_of(fit, point, inverse_depth, hr_vector_of(w, 0, -x * w), slope);
    add_equation(own, slope, dx, miss, fit->place_deviation);
    slope_of(fit, point, inverse_depth, hr_vector_of(0, w, -y * w), slope);
    add_equation(own, slope, dy, miss, fit->place_deviation);
    if (!isnan(feature->later.inverse_depth)) {
        wanted = feature->later.inverse_depth - inverse_depth * w;
        slope_of(fit, point, inverse_depth, hr_vector_of(0, 0, -inverse_depth * w * w), slope);
        slope[DEPTH] += w;
        add_equation(own, slope, wanted, wanted, fit->nearness[1] * fit->depth_deviation);
    }
    return miss;
}

/* Moves each inverse depth to its best, and sums what is left for the similarity. */
static sums gather(const model *fit, const hr_shared_feature *features, size_t count,
                   double *inverse_depths, double *misses)
{
    sums total = {0};
    for (size_t f = 0; f < count; f++) {
        sums own = {0};
        misses[f] = add_feature(fit, &features[f], inverse_depths[f], &own);
        const double *with_depth = own.matrix[DEPTH], inverse = 1 / with_depth[DEPTH];
        inverse_depths[f] += own.right[DEPTH] * inverse;
        for (int i = 0; i < HR_FREEDOMS; i++) {
            for (int j = 0; j <= i; j++)
                total.matrix[i][j] += own.matrix[i][j] - with_depth[i] * inverse * with_depth[j];
            total.right[i] += own.right[i] - with_depth[i] * inverse * own.right[DEPTH];
        }
    }
    total.matrix[6][6] += 1; /* holds a scale that nothing measures */
    return total;
}

static bool take_step(sums *total, hr_similarity *measured)
{
    double factor[HR_FREEDOMS * HR_FREEDOMS];
    for (int i = 0; i < HR_FREEDOMS * HR_FREEDOMS; i++)
        factor[i] = total->matrix[i / HR_FREEDOMS][i % HR_FREEDOMS];
    if (!hr_cholesky_factor(factor, HR_FREEDOMS))
        return false;
    hr_cholesky_solve(factor, HR_FREEDOMS, total->right);
    *measured = hr_similarity_changed(measured, total->right);
    return isfinite(measured->scale * hr_length(measured->motion.shift)) && measured->scale > 0;
}

/* From the median ratio of the features' two depths. */
static double guess_scale(const model *fit, const hr_shared_feature *features, size_t count,
                          double *ratios)
{
    size_t known = 0;
    for (const hr_shared_feature *f = features; f < features + count; f++) {
        double ratio = f->later.inverse_depth *
                       carried(fit, f->earlier, f->earlier.inverse_depth).z /
                       f->earlier.inverse_depth;
        if (ratio > 0 && isfinite(ratio))
            ratios[known++] = ratio / fit->to_later.scale;
    }
    return known > 0 ? hr_median_of(ratios, known) : 1 / fit->to_later.scale;
}

bool hr_align_keyframes(const hr_route *route, const hr_shared_feature *features, size_t count,
                        hr_graph_edge *edge)
{
    const double pixel = 1 / route->keyframes->focal;
    const bool is_metric = route->keyframes->is_metric;
    model fit = {hr_similarity_inverted(&edge->measured),
                 {route->nearness[edge->from], route->nearness[edge->to]},
                 is_metric ? STEREO_DEPTH : ONE_CAMERA_DEPTH,
                 1.5 * pixel,
                 !is_metric};
    double *inverse_depths = HR_NEW(double, 2 * count), *misses = inverse_depths + count;
    if (fit.has_scale)
        edge->measured.scale = guess_scale(&fit, features, count, misses);
    for (size_t f = 0; f < count; f++) {
        double known = features[f].earlier.inverse_depth;
        inverse_depths[f] = isnan(known) ? fit.nearness[0] : known;
    }
    bool is_sound = true;
    sums total = {0};
    for (int step = 0; step < STEPS && is_sound; step++) {
        fit.to_later = hr_similarity_inverted(&edge->measured);
        total = gather(&fit, features, count, inverse_depths, misses);
        is_sound = take_step(&total, &edge->measured);
        if (step > 0)
            fit.place_deviation = HR_MAX(hr_median_of(misses, count), LEAST_PIXELS * pixel);
    }
    free(inverse_depths);
    double width = hr_view_change(&edge->measured.motion, fit.nearness[0]) / DOUBLING_CHANGE;
    double share = HR_MIN(MOST_INDEPENDENT / (double)count, 0.25) / (1 + width * width);
    for (int i = 0; i < HR_FREEDOMS; i++)
        for (int j = 0; j <= i; j++)
            edge->information.at[i][j] = edge->information.at[j][i] = share * total.matrix[i][j];
    return is_sound;
}
