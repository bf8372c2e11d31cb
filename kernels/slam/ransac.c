#include "kernels/slam/ransac.h"

#include <stdlib.h>

#include "kernels/flow/frames.h"
#include "kernels/slam/trial.h"

enum { TRIALS_PER_TASK = 32, REFINEMENTS = 4 };

typedef struct {
    hr_trials trials;
    uint32_t *votes;
} election;

HR_INLINE uint32_t count_votes(const hr_trials *trials, bool is_epipolar, const hr_rigid *motion)
{
    const hr_trials own = *trials;
    const hr_ballot ballot = hr_ballot_of(motion);
    uint32_t votes = 0;
    for (uint32_t pair = 0; pair < own.count; pair++)
        votes += (uint32_t)hr_pair_vote(&own, is_epipolar, &ballot, pair);
    return votes;
}

HR_INLINE void run_trials(const election *e, size_t task)
{
    uint32_t first = (uint32_t)task * TRIALS_PER_TASK;
    for (uint32_t i = first; i < HR_MIN(first + TRIALS_PER_TASK, e->trials.trials); i++) {
        hr_rigid motion = hr_trial_motion(&e->trials, i);
        e->votes[i] = e->trials.model == HR_MOTION_EPIPOLAR
                          ? count_votes(&e->trials, true, &motion)
                          : count_votes(&e->trials, false, &motion);
    }
}

static void run_trials_plain(void *context, size_t task)
{
    run_trials(context, task);
}

HR_FOR_AVX2 static void run_trials_avx2(void *context, size_t task)
{
    run_trials(context, task);
}

/* Returns their votes. */
static uint32_t mark_agreeing(const hr_trials *trials, const hr_rigid *motion, bool *agrees)
{
    hr_ballot ballot = hr_ballot_of(motion);
    uint32_t votes = 0;
    for (uint32_t pair = 0; pair < trials->count; pair++) {
        int32_t vote = hr_pair_vote(trials, trials->model == HR_MOTION_EPIPOLAR, &ballot, pair);
        agrees[pair] = vote > 0;
        votes += (uint32_t)vote;
    }
    return votes;
}

static hr_found_motion refine(const hr_trials *trials, hr_rigid motion, bool *agrees)
{
    hr_found_motion best = {motion, 0};
    uint32_t most_votes = mark_agreeing(trials, &motion, agrees);
    for (int round = 0; round < REFINEMENTS; round++) {
        hr_equations sums = {0};
        for (uint32_t pair = 0; pair < trials->count; pair++)
            if (agrees[pair])
                hr_add_pair_equations(trials, &motion, pair, &sums);
        hr_step_motion(trials->model, &sums, &motion);
        uint32_t votes = mark_agreeing(trials, &motion, agrees);
        if (votes >= most_votes) {
            best.motion = motion;
            most_votes = votes;
        }
    }
    mark_agreeing(trials, &best.motion, agrees);
    for (uint32_t pair = 0; pair < trials->count; pair++)
        best.agreeing += agrees[pair];
    return best;
}

static float *columns_of(const hr_motion_search *search)
{
    size_t count = search->count;
    float *columns = HR_NEW(float, HR_PAIR_COLUMNS *count);
    for (size_t i = 0; i < count; i++) {
        hr_sighting_pair pair = search->pairs[i];
        float near = search->model == HR_MOTION_RIGID ? pair.first.inverse_depth : 0;
        float row[] = {pair.first.x, pair.first.y, near, pair.x, pair.y, (float)pair.weight};
        for (size_t column = 0; column < HR_PAIR_COLUMNS; column++)
            columns[column * count + i] = row[column];
    }
    return columns;
}

hr_status hr_find_motion(const hr_exec *exec, const hr_motion_search *search,
                         hr_found_motion *found, bool *agrees, hr_error *error)
{
    *found = (hr_found_motion){hr_no_motion(), 0};
    for (uint32_t pair = 0; pair < search->count; pair++)
        agrees[pair] = false;
    if (search->count < hr_pairs_needed(search->model) || search->trials == 0)
        return HR_OK;
    float *columns = columns_of(search);
    election e = {{columns, search->count, search->trials, search->model, search->seed,
                   search->tolerance, search->guess},
                  HR_NEW(uint32_t, search->trials)};
    if (search->model == HR_MOTION_ROTATION)
        e.trials.guess.shift = hr_vector_of(0, 0, 0);
    hr_status status = HR_OK;
    if (exec->stream)
        status = hr_run_trials_cuda(exec->stream, &e.trials, e.votes, error);
    else
        hr_parallel_for(exec->pool, HR_DIVIDE_UP(search->trials, TRIALS_PER_TASK),
                        exec->isa == HR_ISA_PLAIN ? run_trials_plain : run_trials_avx2, &e);
    uint32_t winner = 0;
    for (uint32_t i = 1; i < search->trials; i++)
        winner = e.votes[i] > e.votes[winner] ? i : winner;
    if (status == HR_OK && e.votes[winner] > 0)
        *found = refine(&e.trials, hr_trial_motion(&e.trials, winner), agrees);
    free(e.votes);
    free(columns);
    return status;
}
