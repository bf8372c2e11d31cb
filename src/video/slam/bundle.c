#include "video/slam/bundle.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/slam/cholesky.h"

enum { MOST_UNKNOWNS = 6 * HR_MOST_VIEWS + 1 };

/* Errors count for half at CAUCHY_PIXELS. */
static const double CAUCHY_PIXELS = 0.4, FITTING_PIXELS = 2.5, LEAST_Z = 0.02;

/* Of what a bundle says about the bend; its neighbours share most of its sightings. */
static const double NEW_SHARE = 0.05;

/* One measured number: how the expected one changes with the point as the camera sees it, and with
 * the nearness and the bend besides. */
typedef struct {
    hr_vector slope;
    double by_nearness, by_bend, error, weight;
} measure;

static double cauchy_weight(double squared_error, double scale)
{
    return 1 / (1 + squared_error / (scale * scale));
}

/* x, y and, if there is one, the disparity. Returns how many; none if the point is behind. */
static inline int measure_sighting(hr_optics optics, hr_vector p, double nearness, hr_sighting seen,
                                   measure measures[3])
{
    if (!(p.z > LEAST_Z))
        return 0;
    double over_z = 1 / p.z, x = p.x * over_z, y = p.y * over_z, k = optics.focal * over_z;
    double f = optics.focal, radial = x * x + y * y, bent = 1 + optics.bend * radial;
    double twice = 2 * optics.bend * k, xx = k * bent + twice * x * x, xy = twice * x * y;
    double yy = k * bent + twice * y * y;
    measures[0] =
        (measure){{xx, xy, -xx * x - xy * y}, 0, f * x * radial, f * (seen.x - x * bent), 1};
    measures[1] =
        (measure){{xy, yy, -xy * x - yy * y}, 0, f * y * radial, f * (seen.y - y * bent), 1};
    if (isnan(seen.inverse_depth))
        return 2;
    /* Disparities keep the calibration's word, or the bend would alter the metre. */
    double near = nearness * over_z, pixels = f * optics.baseline;
    measures[2] = (measure){{0, 0, -pixels * near * over_z},
                            pixels * over_z,
                            0,
                            pixels * (seen.inverse_depth - near),
                            1};
    return 3;
}

static inline double squared_miss(const measure *m)
{
    return m[0].error * m[0].error + m[1].error * m[1].error;
}

/* A wrong disparity says nothing against the left picture's sighting. */
static inline void weigh(measure *m, int count, double scale)
{
    m[0].weight = m[1].weight = cauchy_weight(squared_miss(m), scale);
    if (count == 3)
        m[2].weight = m[0].weight * cauchy_weight(m[2].error * m[2].error, scale);
}

static inline void slope_by_pose(const measure *m, hr_vector p, double nearness, double slope[6])
{
    hr_vector turn = hr_cross(p, m->slope), shift = hr_times(m->slope, nearness);
    const double all[6] = {turn.x, turn.y, turn.z, shift.x, shift.y, shift.z};
    for (int i = 0; i < 6; i++)
        slope[i] = all[i];
}

static void step_pose(const double *s, hr_rigid *pose)
{
    hr_rigid step = hr_motion_by(hr_vector_of(s[0], s[1], s[2]), hr_vector_of(s[3], s[4], s[5]));
    *pose = hr_straightened(hr_composed(&step, pose));
}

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
static void allow_for_spread(const hr_rigid *pose, const hr_point *point, measure *m)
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

void hr_fit_pose(hr_optics optics, const hr_point *points, const hr_sighting *seen, size_t count,
                 double doubt, hr_rigid *pose, bool *fits)
{
    for (int last_rounds = 3; last_rounds > 0; doubt /= 3) {
        last_rounds -= doubt <= CAUCHY_PIXELS;
        hr_equations sums = {0};
        for (size_t i = 0; i < count; i++) {
            measure m[3];
            hr_vector p = hr_point_from(pose, &points[i]);
            fits[i] = false;
            if (!measure_sighting(optics, p, points[i].nearness, seen[i], m))
                continue;
            allow_for_spread(pose, &points[i], m);
            weigh(m, 2, fmax(doubt, CAUCHY_PIXELS));
            fits[i] = squared_miss(m) < FITTING_PIXELS * FITTING_PIXELS;
            for (int k = 0; k < 2; k++) {
                double slope[6];
                slope_by_pose(&m[k], p, points[i].nearness, slope);
                hr_add_equation(&sums, slope, m[k].error, m[k].weight);
            }
        }
        if (hr_solve_equations(&sums))
            step_pose(sums.right, pose);
    }
}

void hr_triangulate(const hr_bundle *bundle, hr_bundle_point *point)
{
    double focal = bundle->optics.focal, belief = 1 / (point->leeway * focal);
    double weight = belief * belief, sum = weight * point->expected;
    for (int view = 0; view < bundle->views; view++) {
        hr_sighting seen = point->seen[view];
        if (isnan(seen.x))
            continue;
        hr_vector ray = hr_unit(hr_vector_of(seen.x, seen.y, 1));
        hr_vector far = hr_cross(ray, hr_rotated(&bundle->poses[view], point->point.direction));
        hr_vector near = hr_cross(ray, hr_moved(&bundle->poses[view], point->point.origin));
        sum -= hr_dot(far, near);
        weight += hr_dot(near, near);
    }
    point->point.nearness = sum / weight;
}

/* A point's part of the normal equations. Its unknowns are two turns and the nearness. */
typedef struct {
    double factor[9], right[3], with_bend[3];
    double with_pose[3][6 * HR_MOST_VIEWS]; /* by the poses' unknowns, from `first` to `end` */
    int first, end;
    bool is_solvable;
} point_block;

typedef struct {
    hr_bundle *bundle;
    int size;
    hr_equations poses[HR_MOST_VIEWS];
    double matrix[MOST_UNKNOWNS * MOST_UNKNOWNS], right[MOST_UNKNOWNS]; /* free poses, then bend */
} adjustment;

static double *bend_row(adjustment *self)
{
    return self->matrix + (ptrdiff_t)(self->size - 1) * self->size;
}

static void add_sighting(adjustment *self, const hr_bundle_point *point, const hr_vector across[2],
                         int view, point_block *block)
{
    const hr_rigid *pose = &self->bundle->poses[view];
    hr_vector p = hr_point_from(pose, &point->point);
    measure m[3];
    int count =
        measure_sighting(self->bundle->optics, p, point->point.nearness, point->seen[view], m);
    if (count == 0)
        return;
    weigh(m, count, CAUCHY_PIXELS);
    hr_vector moves[3] = {hr_rotated(pose, across[0]), hr_rotated(pose, across[1]),
                          hr_moved(pose, point->point.origin)};
    const int row = 6 * (view - self->bundle->fixed);
    if (row >= 0) {
        block->first = block->end > 0 ? block->first : row;
        for (int j = 0; j < 3; j++)
            for (int i = HR_MAX(block->first, block->end); i < row + 6; i++)
                block->with_pose[j][i] = 0;
        block->end = row + 6;
    }
    for (int k = 0; k < count; k++) {
        double own[3] = {hr_dot(m[k].slope, moves[0]), hr_dot(m[k].slope, moves[1]),
                         hr_dot(m[k].slope, moves[2]) + m[k].by_nearness};
        double by_pose[6], weighted[3];
        for (int i = 0; i < 3; i++) {
            weighted[i] = m[k].weight * own[i];
            block->right[i] += weighted[i] * m[k].error;
            block->with_bend[i] += weighted[i] * m[k].by_bend;
            for (int j = 0; j <= i; j++)
                block->factor[3 * i + j] += weighted[i] * own[j];
        }
        double bend = m[k].weight * m[k].by_bend;
        bend_row(self)[self->size - 1] += bend * m[k].by_bend;
        self->right[self->size - 1] += bend * m[k].error;
        if (row < 0)
            continue;
        slope_by_pose(&m[k], p, point->point.nearness, by_pose);
        hr_add_equation(&self->poses[view], by_pose, m[k].error, m[k].weight);
        for (int i = 0; i < 6; i++)
            bend_row(self)[row + i] += bend * by_pose[i];
        for (int j = 0; j < 3; j++)
            for (int i = 0; i < 6; i++)
                block->with_pose[j][row + i] += by_pose[i] * weighted[j];
    }
}

static double dot3(const double *a, const double *b)
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* Takes the point out of the poses' equations: Schur's complement. */
static void eliminate(adjustment *restrict self, const point_block *restrict block)
{
    double bend[3] = {block->with_bend[0], block->with_bend[1], block->with_bend[2]};
    hr_cholesky_solve(block->factor, 3, bend);
    bend_row(self)[self->size - 1] -= dot3(bend, block->with_bend);
    self->right[self->size - 1] -= dot3(bend, block->right);
    const double *a = block->with_pose[0], *b = block->with_pose[1], *c = block->with_pose[2];
    double solved[6 * HR_MOST_VIEWS][3];
    for (int row = block->first; row < block->end; row++) {
        double own[3] = {a[row], b[row], c[row]};
        hr_cholesky_solve(block->factor, 3, own);
        self->right[row] -= dot3(own, block->right);
        bend_row(self)[row] -= dot3(own, block->with_bend);
        memcpy(solved[row], own, sizeof own);
    }
    /* Two columns at a time, which may pass the diagonal. */
    for (ptrdiff_t row = block->first; row < block->end; row++) {
        const double *own = solved[row];
        double *line = self->matrix + row * self->size;
        for (ptrdiff_t column = block->first; column <= (row | 1); column++)
            line[column] -= own[0] * a[column] + own[1] * b[column] + own[2] * c[column];
    }
}

static void add_point(adjustment *self, const hr_bundle_point *point, point_block *block)
{
    hr_vector u = hr_across(point->point.direction);
    const hr_vector across[2] = {u, hr_cross(point->point.direction, u)};
    double belief = 1 / (point->leeway * point->leeway);
    for (int i = 0; i < 9; i++)
        block->factor[i] = i == 8 ? belief : i % 4 == 0;
    for (int i = 0; i < 3; i++)
        block->right[i] = block->with_bend[i] = 0;
    block->right[2] = belief * (point->expected - point->point.nearness);
    block->first = block->end = 0;
    for (int view = 0; view < self->bundle->views; view++)
        if (!isnan(point->seen[view].x))
            add_sighting(self, point, across, view, block);
    block->is_solvable = hr_cholesky_factor(block->factor, 3);
    if (block->is_solvable)
        eliminate(self, block);
}

/* Leaves the steps in `right`. */
static bool solve_poses(adjustment *self, hr_optics before)
{
    double weight = before.bend_weight > 0 ? before.bend_weight : INFINITY;
    bend_row(self)[self->size - 1] += weight;
    self->right[self->size - 1] += before.bend_weight * (before.bend - self->bundle->optics.bend);
    for (int row = 0; row < self->size - 1; row++) {
        const hr_equations *own = &self->poses[self->bundle->fixed + row / 6];
        double *line = self->matrix + row * self->size + row / 6 * 6;
        for (int j = 0; j <= row % 6; j++)
            line[j] += own->matrix[row % 6 * 6 + j];
        line[row % 6] += own->matrix[row % 6 * 7] * 1e-7 + 1e-9;
        self->right[row] += own->right[row % 6];
    }
    if (!hr_cholesky_factor(self->matrix, self->size))
        return false;
    hr_cholesky_solve(self->matrix, self->size, self->right);
    return true;
}

static void step_point(const adjustment *self, point_block *block, hr_point *point)
{
    double *step = block->right;
    for (int j = 0; j < 3; j++)
        step[j] -= block->with_bend[j] * self->right[self->size - 1];
    for (int row = block->first; row < block->end; row++)
        for (int j = 0; j < 3; j++)
            step[j] -= block->with_pose[j][row] * self->right[row];
    hr_cholesky_solve(block->factor, 3, step);
    hr_vector u = hr_across(point->direction), v = hr_cross(point->direction, u);
    point->direction =
        hr_unit(hr_plus(point->direction, hr_plus(hr_times(u, step[0]), hr_times(v, step[1]))));
    point->nearness += step[2];
    point->spread = block->factor[8];
}

void hr_adjust_bundle(hr_bundle *bundle, int rounds)
{
    adjustment *self = HR_NEW(adjustment, 1);
    point_block *blocks = HR_NEW(point_block, bundle->count);
    const hr_optics before = bundle->optics;
    for (int round = 0; round < rounds; round++) {
        *self = (adjustment){bundle, .size = 6 * (bundle->views - bundle->fixed) + 1};
        for (size_t i = 0; i < bundle->count; i++)
            add_point(self, &bundle->points[i], &blocks[i]);
        if (!solve_poses(self, before))
            break;
        double deviation = bend_row(self)[self->size - 1];
        bundle->optics.bend += self->right[self->size - 1];
        if (before.bend_weight > 0)
            bundle->optics.bend_weight =
                before.bend_weight + NEW_SHARE * (1 / (deviation * deviation) - before.bend_weight);
        for (int view = bundle->fixed; view < bundle->views; view++)
            step_pose(self->right + 6 * (view - bundle->fixed), &bundle->poses[view]);
        for (size_t i = 0; i < bundle->count; i++)
            if (blocks[i].is_solvable)
                step_point(self, &blocks[i], &bundle->points[i].point);
    }
    free(blocks);
    free(self);
}

void hr_scale_bundle(hr_bundle *bundle, double factor)
{
    hr_rigid back = hr_inverted(&bundle->poses[0]);
    for (int view = 1; view < bundle->views; view++) {
        hr_rigid motion = hr_composed(&bundle->poses[view], &back);
        motion.shift = hr_times(motion.shift, factor);
        bundle->poses[view] = hr_composed(&motion, &bundle->poses[0]);
    }
    for (size_t i = 0; i < bundle->count; i++) {
        hr_point *point = &bundle->points[i].point;
        point->origin = hr_plus(back.shift, hr_times(hr_minus(point->origin, back.shift), factor));
        point->nearness /= factor;
        point->spread /= factor;
    }
}
