#include "video/slam/bundle.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/flow/frames.h"
#include "kernels/slam/cholesky.h"
#include "video/slam/measure.h"

enum { MOST_UNKNOWNS = 6 * HR_MOST_VIEWS + 1, POINTS_PER_SHARE = 200 };

/* Tells GCC that no turn of the next loop reads what another writes. */
#ifdef __clang__
#define INDEPENDENT_TURNS
#else
#define INDEPENDENT_TURNS _Pragma("GCC ivdep")
#endif

/* Of what a bundle says about the bend; its neighbours share most of its sightings. */
static const double NEW_SHARE = 0.05;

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
    double views[HR_MOST_VIEWS][ERROR][TERMS]; /* sums of the products of each one's terms */
    double matrix[MOST_UNKNOWNS * MOST_UNKNOWNS], right[MOST_UNKNOWNS]; /* free poses, then bend */
} adjustment;

HR_INLINE double *bend_row(adjustment *self)
{
    return self->matrix + (ptrdiff_t)(self->size - 1) * self->size;
}

HR_INLINE void add_sighting(adjustment *self, const hr_bundle_point *point,
                            const hr_vector across[2], int view, point_block *block)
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
    double terms[3][TERMS], coupling[3][TERMS] = {{0}};
    for (int k = 0; k < count; k++)
        list_terms(&m[k], p, point->point.nearness, terms[k]);
    for (int k = 0; k < count; k++) {
        double own[3] = {hr_dot(m[k].slope, moves[0]), hr_dot(m[k].slope, moves[1]),
                         hr_dot(m[k].slope, moves[2]) + m[k].by_nearness};
        for (int i = 0; i < 3; i++) {
            add_multiple(coupling[i], m[k].weight * own[i], terms[k]);
            for (int j = 0; j <= i; j++)
                block->factor[3 * i + j] += m[k].weight * own[i] * own[j];
        }
        for (int i = 0; i < ERROR; i++)
            add_multiple(self->views[view][i], m[k].weight * terms[k][i], terms[k]);
    }
    for (int j = 0; j < 3; j++) {
        block->with_bend[j] += coupling[j][BEND];
        block->right[j] += coupling[j][ERROR];
    }
    const int row = 6 * (view - self->bundle->fixed);
    if (row < 0)
        return;
    block->first = block->end > 0 ? block->first : row;
    for (int j = 0; j < 3; j++) {
        for (int skipped = HR_MAX(block->first, block->end); skipped < row; skipped++)
            block->with_pose[j][skipped] = 0;
        memcpy(&block->with_pose[j][row], coupling[j], sizeof(double[6]));
    }
    block->end = row + 6;
}

HR_INLINE double dot3(const double *a, const double *b)
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/* Takes the point out of the poses' equations: Schur's complement. */
HR_INLINE void eliminate(adjustment *restrict self, const point_block *restrict block)
{
    double bend[3] = {block->with_bend[0], block->with_bend[1], block->with_bend[2]};
    hr_cholesky_solve(block->factor, 3, bend);
    bend_row(self)[self->size - 1] -= dot3(bend, block->with_bend);
    self->right[self->size - 1] -= dot3(bend, block->right);
    const double *a = block->with_pose[0], *b = block->with_pose[1], *c = block->with_pose[2];
    double solved[3][6 * HR_MOST_VIEWS], *bends = bend_row(self);
    INDEPENDENT_TURNS
    for (ptrdiff_t row = block->first; row < block->end; row++) {
        double own[3] = {a[row], b[row], c[row]};
        hr_cholesky_solve(block->factor, 3, own);
        self->right[row] -= dot3(own, block->right);
        bends[row] -= dot3(own, block->with_bend);
        for (int j = 0; j < 3; j++)
            solved[j][row] = own[j];
    }
    /* A view's six rows at a time, up to its last column, which passes the diagonal. */
    for (ptrdiff_t first = block->first, size = self->size; first < block->end; first += 6) {
        INDEPENDENT_TURNS
        for (ptrdiff_t column = block->first; column < first + 6; column++)
            for (ptrdiff_t i = 0; i < 6; i++)
                self->matrix[(first + i) * size + column] -= solved[0][first + i] * a[column] +
                                                             solved[1][first + i] * b[column] +
                                                             solved[2][first + i] * c[column];
    }
}

HR_INLINE void add_point(adjustment *self, const hr_bundle_point *point, point_block *block)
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

/* Each share of the points has sums of its own, so that threads cannot change their order. */
typedef struct {
    hr_bundle *bundle;
    adjustment *shares;
    point_block *blocks;
} summing;

HR_INLINE void sum_share(const summing *all, size_t share)
{
    hr_bundle *bundle = all->bundle;
    adjustment *self = memset(&all->shares[share], 0, sizeof *self);
    self->bundle = bundle;
    self->size = 6 * (bundle->views - bundle->fixed) + 1;
    size_t first = share * POINTS_PER_SHARE, end = HR_MIN(first + POINTS_PER_SHARE, bundle->count);
    for (size_t i = first; i < end; i++)
        add_point(self, &bundle->points[i], &all->blocks[i]);
}

static void sum_share_plain(void *context, size_t share)
{
    sum_share(context, share);
}

HR_FOR_AVX2 static void sum_share_avx2(void *context, size_t share)
{
    sum_share(context, share);
}

static void add_values(double *sums, const double *values, int count)
{
    for (int i = 0; i < count; i++)
        sums[i] += values[i];
}

static void add_share(adjustment *self, const adjustment *share)
{
    add_values(self->matrix, share->matrix, self->size * self->size);
    add_values(self->right, share->right, self->size);
    for (int view = 0; view < HR_MOST_VIEWS; view++)
        for (int i = 0; i < ERROR; i++)
            add_values(self->views[view][i], share->views[view][i], TERMS);
}

/* Leaves the steps in `right`. */
static bool solve_poses(adjustment *self, hr_optics before)
{
    double weight = before.bend_weight > 0 ? before.bend_weight : INFINITY;
    bend_row(self)[self->size - 1] += weight;
    self->right[self->size - 1] += before.bend_weight * (before.bend - self->bundle->optics.bend);
    for (int view = 0; view < self->bundle->views; view++) {
        bend_row(self)[self->size - 1] += self->views[view][BEND][BEND];
        self->right[self->size - 1] += self->views[view][BEND][ERROR];
    }
    for (int row = 0; row < self->size - 1; row++) {
        const double *own = self->views[self->bundle->fixed + row / 6][row % 6];
        double *line = self->matrix + row * self->size + row / 6 * 6;
        add_values(line, own, row % 6 + 1);
        line[row % 6] += own[row % 6] * 1e-7 + 1e-9;
        bend_row(self)[row] += own[BEND];
        self->right[row] += own[ERROR];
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

void hr_adjust_bundle(const hr_exec *exec, hr_bundle *bundle, int rounds)
{
    const size_t shares = HR_MAX(HR_DIVIDE_UP(bundle->count, POINTS_PER_SHARE), 1);
    adjustment *self = HR_NEW(adjustment, shares);
    point_block *blocks = HR_NEW(point_block, bundle->count);
    const hr_optics before = bundle->optics;
    for (int round = 0; round < rounds; round++) {
        hr_parallel_for(exec->pool, shares,
                        exec->isa == HR_ISA_PLAIN ? sum_share_plain : sum_share_avx2,
                        &(summing){bundle, self, blocks});
        for (size_t share = 1; share < shares; share++)
            add_share(self, self + share);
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
