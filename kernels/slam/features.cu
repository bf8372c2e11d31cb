/* The work on features, on the device: a warp for each, and four warps to a block. */
#include "kernels/slam/staging.cuh"

extern "C" {
#include "kernels/slam/align.h"
}

namespace
{

constexpr unsigned WARPS = 4;

__device__ inline size_t own_feature()
{
    return hr_grid_index() / HR_WARP_SIZE;
}

/* A vote of the warp gives 32 bits. */
__global__ void describe(const hr_feature_work work)
{
    __shared__ uint8_t probed[WARPS][HR_PROBES];
    if (own_feature() >= work.count)
        return;
    hr_spot spot = static_cast<const hr_spot *>(work.in)[own_feature()];
    uint8_t *values = probed[threadIdx.x / HR_WARP_SIZE];
    for (uint32_t probe = HR_MEMBER; probe < HR_PROBES; probe += HR_WARP_SIZE)
        values[probe] =
            hr_pixel_near(work.pyramid.soft, hr_nearest_pixel(spot.x) + hr_probe_offset(probe, 0),
                          hr_nearest_pixel(spot.y) + hr_probe_offset(probe, 1));
    __syncwarp();
    hr_descriptor made = {};
    for (int half = 0; half < 8; half++) {
        int probe = HR_TEAM_ITEM(half % 4), other = probe + (half < 4 ? 1 : HR_FAR_PROBE);
        uint64_t votes = __ballot_sync(HR_WHOLE_WARP, values[probe] < values[other % HR_PROBES]);
        made.bits[half / 2] |= votes << half % 2 * 32;
    }
    if (HR_MEMBER == 0)
        static_cast<hr_descriptor *>(work.out)[own_feature()] = made;
}

__global__ void cut_look(const hr_feature_work work)
{
    if (own_feature() < work.count)
        hr_cut_look(&work.pyramid, static_cast<const hr_spot *>(work.in)[own_feature()],
                    static_cast<hr_look *>(work.out) + own_feature());
}

__global__ void pursue(const hr_feature_work work)
{
    if (own_feature() >= work.count)
        return;
    hr_warp found = hr_pursue_one(nullptr, &work.pyramid,
                                  static_cast<const hr_pursuit *>(work.in) + own_feature());
    if (HR_MEMBER == 0)
        static_cast<hr_warp *>(work.out)[own_feature()] = found;
}

__global__ void find_disparity(const hr_feature_work work)
{
    __shared__ hr_patch patches[WARPS];
    if (own_feature() >= work.count)
        return;
    hr_row_search search = static_cast<const hr_row_search *>(work.in)[own_feature()];
    hr_patch *patch = &patches[threadIdx.x / HR_WARP_SIZE];
    hr_cut_patch(work.pyramid.levels[0], search.spot, HR_MEMBER, HR_TEAM_SIZE, patch);
    __syncwarp();
    float disparity = hr_find_disparity(nullptr, patch, work.right, search);
    if (HR_MEMBER == 0)
        static_cast<float *>(work.out)[own_feature()] = disparity;
}

} // namespace

hr_status hr_work_on_features_cuda(hr_stream *stream, const hr_feature_work *work, hr_error *error)
{
    /* In the order of hr_feature_task. */
    void (*const kernels[])(hr_feature_work) = {describe, cut_look, pursue, find_disparity};
    hr_scratch<char> in(stream), out(stream);
    HR_TRY(hr_stage(stream, in, static_cast<const char *>(work->in), work->count * work->in_bytes,
                    error));
    HR_TRY(out.allocate(work->count * work->out_bytes, error));
    hr_feature_work there = *work;
    there.in = in.get();
    there.out = out.get();
    HR_TRY(hr_launch(stream, "follow features",
                     hr_grid_over(work->count * HR_WARP_SIZE, WARPS * HR_WARP_SIZE), error,
                     kernels[work->task], there));
    return hr_download(stream, work->out, out.get(), work->count * work->out_bytes, error);
}
