/* One trial of hr_find_motion: the fewest pairs that fix a motion are drawn, Newton's method solves
 * for it, and all pairs vote. Newton needs no polynomial's roots, so every machine agrees, and it
 * does not mind a flat scene. */
#pragma once

#include "kernels/slam/cholesky.h"
#include "kernels/slam/ransac.h"

/* The pairs as columns of `count` values each. */
enum {
    HR_PAIR_X1,
    HR_PAIR_Y1,
    HR_PAIR_NEAR,
    HR_PAIR_X2,
    HR_PAIR_Y2,
    HR_PAIR_VOTE,
    HR_PAIR_COLUMNS
};

typedef struct {
    const float *columns;
    uint32_t count, trials;
    hr_motion_model model;
    uint64_t seed;
    float tolerance;
    hr_rigid guess;
} hr_trials;

HR_INLINE float hr_pair_value(const hr_trials *t, int column, uint32_t pair)
{
    return t->columns[(size_t)column * t->count + pair];
}

HR_INLINE uint32_t hr_pairs_needed(hr_motion_model model)
{
    return model == HR_MOTION_ROTATION ? 2 : model == HR_MOTION_RIGID ? 3 : 5;
}

HR_INLINE uint32_t hr_trial_draw(uint64_t *state, uint32_t limit)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return (uint32_t)((bits >> 32) * limit >> 32);
}

HR_INLINE hr_vector hr_pair_turned(const hr_trials *t, const hr_rigid *motion, uint32_t pair)
{
    return hr_rotated(motion, hr_vector_of(hr_pair_value(t, HR_PAIR_X1, pair),
                                           hr_pair_value(t, HR_PAIR_Y1, pair), 1));
}

HR_INLINE hr_vector hr_pair_second(const hr_trials *t, uint32_t pair)
{
    return hr_vector_of(hr_pair_value(t, HR_PAIR_X2, pair), hr_pair_value(t, HR_PAIR_Y2, pair), 1);
}

/* The unknowns are a turn, and then a shift or two ways in which its direction can move. */
HR_INLINE void hr_add_pair_equations(const hr_trials *t, const hr_rigid *motion, uint32_t pair,
                                     hr_equations *sums)
{
    hr_vector turned = hr_pair_turned(t, motion, pair), seen = hr_pair_second(t, pair);
    if (t->model == HR_MOTION_EPIPOLAR) {
        hr_vector line = hr_cross(motion->shift, turned), normal = hr_cross(turned, seen);
        hr_vector by_turn = hr_cross(turned, hr_cross(seen, motion->shift));
        hr_vector u = hr_across(motion->shift), v = hr_cross(motion->shift, u);
        double slope[6] = {by_turn.x,         by_turn.y,         by_turn.z,
                           hr_dot(normal, u), hr_dot(normal, v), 0};
        hr_add_equation(sums, slope, -hr_dot(seen, line),
                        1 / (line.x * line.x + line.y * line.y + 0.01));
        return;
    }
    double near = hr_pair_value(t, HR_PAIR_NEAR, pair);
    hr_vector p = hr_plus(turned, hr_times(motion->shift, near));
    double over_z = 1 / p.z, x = p.x * over_z, y = p.y * over_z, k = near * over_z;
    double of_x[6] = {-x * y, 1 + x * x, -y, k, 0, -k * x};
    double of_y[6] = {-1 - y * y, x * y, x, 0, k, -k * y};
    hr_add_equation(sums, of_x, seen.x - x, 1);
    hr_add_equation(sums, of_y, seen.y - y, 1);
}

/* False if there is nothing more to gain. */
HR_INLINE bool hr_step_motion(hr_motion_model model, hr_equations *sums, hr_rigid *motion)
{
    if (!hr_solve_equations(sums))
        return false;
    const double *s = sums->right;
    hr_vector turn = hr_vector_of(s[0], s[1], s[2]), shift = hr_vector_of(s[3], s[4], s[5]);
    hr_vector before = motion->shift;
    hr_rigid step = hr_motion_by(turn, shift);
    *motion = hr_composed(&step, motion);
    if (model == HR_MOTION_EPIPOLAR) {
        hr_vector u = hr_across(before), v = hr_cross(before, u);
        motion->shift = hr_unit(hr_plus(before, hr_plus(hr_times(u, s[3]), hr_times(v, s[4]))));
    }
    return hr_dot(turn, turn) + hr_dot(shift, shift) > 1e-10;
}

/* Needs hr_pairs_needed pairs. A trial that goes astray gives a motion that wins no votes. */
HR_INLINE hr_rigid hr_trial_motion(const hr_trials *t, uint32_t trial)
{
    uint64_t state = t->seed * 0x100000001b3U + ((uint64_t)trial << 32);
    uint32_t drawn[5] = {0}, needed = hr_pairs_needed(t->model);
    for (uint32_t i = 0; i < needed;) {
        drawn[i] = hr_trial_draw(&state, t->count);
        bool is_new = true;
        for (uint32_t j = 0; j < i; j++)
            is_new &= drawn[j] != drawn[i];
        i += is_new;
    }
    hr_rigid motion = t->guess;
    if (t->model == HR_MOTION_EPIPOLAR) {
        double x = hr_trial_draw(&state, 1024) - 511.5, y = hr_trial_draw(&state, 1024) - 511.5;
        motion.shift = hr_unit(hr_vector_of(x, y, hr_trial_draw(&state, 1024) - 511.5));
    }
    for (int round = 0; round < 10; round++) {
        hr_equations sums = {{0}, {0}};
        for (uint32_t i = 0; i < needed; i++)
            hr_add_pair_equations(t, &motion, drawn[i], &sums);
        if (!hr_step_motion(t->model, &sums, &motion))
            break;
    }
    /* The opposite direction fits as well, but puts the points behind the cameras. */
    double in_front = 0;
    for (uint32_t i = 0; t->model == HR_MOTION_EPIPOLAR && i < needed; i++) {
        hr_vector turned = hr_pair_turned(t, &motion, drawn[i]), seen = hr_pair_second(t, drawn[i]);
        in_front += hr_dot(hr_cross(turned, seen), hr_cross(seen, motion.shift));
    }
    motion.shift = hr_times(motion.shift, in_front < 0 ? -1 : 1);
    return motion;
}

/* A motion as votes are cast on it: the rotation's rows, and then the shift. */
typedef struct {
    float at[12];
} hr_ballot;

HR_INLINE hr_ballot hr_ballot_of(const hr_rigid *motion)
{
    hr_ballot ballot;
    for (int i = 0; i < 4; i++) {
        hr_vector row = i < 3 ? motion->rotation[i] : motion->shift;
        ballot.at[3 * i] = (float)row.x;
        ballot.at[3 * i + 1] = (float)row.y;
        ballot.at[3 * i + 2] = (float)row.z;
    }
    return ballot;
}

/* 0 beyond the tolerance, and more for a closer fit. Without depths, a point may lie anywhere on
 * the half of its epipolar line that is in front. */
HR_INLINE int32_t hr_pair_vote(const hr_trials *t, bool is_epipolar, const hr_ballot *ballot,
                               uint32_t pair)
{
    const float *m = ballot->at;
    float x = hr_pair_value(t, HR_PAIR_X1, pair), y = hr_pair_value(t, HR_PAIR_Y1, pair);
    float near = hr_pair_value(t, HR_PAIR_NEAR, pair);
    float z = m[6] * x + m[7] * y + m[8] + m[11] * near, over_z = 1 / z;
    float u = (m[0] * x + m[1] * y + m[2] + m[9] * near) * over_z;
    float v = (m[3] * x + m[4] * y + m[5] + m[10] * near) * over_z;
    float dx = hr_pair_value(t, HR_PAIR_X2, pair) - u, dy = hr_pair_value(t, HR_PAIR_Y2, pair) - v;
    float miss = dx * dx + dy * dy;
    if (is_epipolar) {
        float line_x = m[9] - u * m[11], line_y = m[10] - v * m[11];
        float along = dx * line_x + dy * line_y;
        along = along > 0 ? along : 0;
        miss -= along * along / (line_x * line_x + line_y * line_y + 1e-12F);
    }
    float fit = 65 - miss * (64 / (t->tolerance * t->tolerance));
    fit = fit > 1 ? fit : 0;
    fit = fit < 65 ? fit : 65;
    return (int32_t)((z > 0 ? fit : 0) * hr_pair_value(t, HR_PAIR_VOTE, pair));
}

/* Gives each trial's votes. All is on the host. */
HR_CUDA_ENTRY hr_status hr_run_trials_cuda(hr_stream *stream, const hr_trials *trials,
                                           uint32_t *votes, hr_error *error);
