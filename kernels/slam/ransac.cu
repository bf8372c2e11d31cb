/* The trials of hr_find_motion on the device: a thread solves each, and a warp counts its votes. */
#include "kernels/slam/staging.cuh"

extern "C" {
#include "kernels/slam/trial.h"
}

namespace
{

constexpr char ACTION[] = "find a camera's motion";

__global__ void solve(const hr_trials trials, hr_ballot *ballots)
{
    size_t trial = hr_grid_index();
    if (trial >= trials.trials)
        return;
    hr_rigid motion = hr_trial_motion(&trials, (uint32_t)trial);
    ballots[trial] = hr_ballot_of(&motion);
}

__global__ void count_votes(const hr_trials trials, const hr_ballot *ballots, uint32_t *votes)
{
    size_t trial = hr_grid_index() / HR_WARP_SIZE;
    if (trial >= trials.trials)
        return;
    const hr_ballot ballot = ballots[trial];
    uint32_t lane = threadIdx.x % HR_WARP_SIZE, sum = 0;
    for (uint32_t pair = lane; pair < trials.count; pair += HR_WARP_SIZE)
        sum += (uint32_t)hr_pair_vote(&trials, trials.model == HR_MOTION_EPIPOLAR, &ballot, pair);
    sum = hr_warp_total(sum);
    if (lane == 0)
        votes[trial] = sum;
}

} // namespace

hr_status hr_run_trials_cuda(hr_stream *stream, const hr_trials *trials, uint32_t *votes,
                             hr_error *error)
{
    hr_scratch<float> columns(stream);
    hr_scratch<hr_ballot> ballots(stream);
    hr_scratch<uint32_t> counted(stream);
    HR_TRY(
        hr_stage(stream, columns, trials->columns, (size_t)HR_PAIR_COLUMNS * trials->count, error));
    HR_TRY(ballots.allocate(trials->trials, error));
    HR_TRY(counted.allocate(trials->trials, error));
    hr_trials there = *trials;
    there.columns = columns.get();
    HR_TRY(hr_launch(stream, ACTION, hr_grid_over(there.trials, HR_WARP_SIZE), error, solve, there,
                     ballots.get()));
    HR_TRY(hr_launch(stream, ACTION, hr_warps_over(there.trials), error, count_votes, there,
                     ballots.get(), counted.get()));
    return hr_download(stream, votes, counted.get(), there.trials * sizeof *votes, error);
}
