/* hr_match_descriptors on the device. A warp ranks one descriptor against the other list, which is
 * short enough to stay in the cache. Both directions go in one launch. */
#include "kernels/slam/staging.cuh"

extern "C" {
#include "kernels/slam/nearest.h"
}

namespace
{

__global__ void rank(const hr_match_args args, hr_two_ranks *forward, uint32_t *backward)
{
    size_t item = hr_grid_index() / HR_WARP_SIZE;
    if (item >= (size_t)args.from_count + args.to_count)
        return;
    bool is_forward = item < args.from_count;
    const hr_descriptor own = is_forward ? args.from[item] : args.to[item - args.from_count];
    const hr_descriptor *others = is_forward ? args.to : args.from;
    uint32_t count = is_forward ? args.to_count : args.from_count;
    uint32_t lane = threadIdx.x % HR_WARP_SIZE;
    hr_two_ranks ranks = {HR_NO_RANK, HR_NO_RANK};
    for (uint32_t j = lane; j < count; j += HR_WARP_SIZE)
        hr_note_rank(&ranks, hr_rank_of(hr_descriptor_distance(&own, &others[j]), j));
    uint32_t best = hr_warp_least(ranks.best);
    uint32_t second = hr_warp_least(ranks.best == best ? ranks.second : ranks.best);
    if (lane == 0 && is_forward)
        forward[item] = {best, second};
    else if (lane == 0)
        backward[item - args.from_count] = best;
}

} // namespace

hr_status hr_rank_descriptors_cuda(hr_stream *stream, const hr_match_args *args,
                                   hr_two_ranks *forward, uint32_t *backward, hr_error *error)
{
    hr_scratch<hr_descriptor> from(stream), to(stream);
    hr_scratch<hr_two_ranks> ahead(stream);
    hr_scratch<uint32_t> back(stream);
    HR_TRY(hr_stage(stream, from, args->from, args->from_count, error));
    HR_TRY(hr_stage(stream, to, args->to, args->to_count, error));
    HR_TRY(ahead.allocate(args->from_count, error));
    HR_TRY(back.allocate(args->to_count, error));
    hr_match_args there = *args;
    there.from = from.get();
    there.to = to.get();
    HR_TRY(hr_launch(stream, "match descriptors",
                     hr_warps_over((size_t)args->from_count + args->to_count), error, rank, there,
                     ahead.get(), back.get()));
    HR_TRY(hr_download(stream, forward, ahead.get(), args->from_count * sizeof *forward, error));
    return hr_download(stream, backward, back.get(), args->to_count * sizeof *backward, error);
}
