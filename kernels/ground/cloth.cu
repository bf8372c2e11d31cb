/* A block settles a whole piece in one launch: in shared memory, unless the cloth is too fine. */
#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/ground/cloth.h"
}

namespace
{

constexpr unsigned THREADS = 256;
constexpr size_t MOST_SHARED_BYTES = 64 << 10;

template <bool InShared>
__global__ void settle(hr_sheet sheet, hr_cloth cloth, float *scratch)
{
    int values = (int)hr_cloth_values(&cloth), width = cloth.side + 2;
    float *limits =
        InShared ? hr_dynamic_shared<float>() : scratch + (size_t)3 * values * blockIdx.x;
    for (size_t piece = blockIdx.x; piece < hr_cells_count(cloth.pieces); piece += gridDim.x) {
        float *now = limits + values, *earlier = now + values;
        hr_cells cover = hr_cloth_cover(&cloth, piece);
        bool has_surface = false;
        for (int i = (int)threadIdx.x; i < values; i += THREADS) {
            limits[i] = now[i] = earlier[i] = hr_cloth_limit(&sheet, &cloth, cover, i);
            has_surface |= hr_is_level(limits[i]);
        }
        if (!__syncthreads_or(has_surface))
            continue;
        for (int iteration = 0; iteration < cloth.iterations; iteration++) {
            for (int i = width + (int)threadIdx.x; i < values - width; i += THREADS)
                earlier[i] = hr_cloth_step(now + i, earlier[i], limits[i], width, cloth.forces);
            float *newest = earlier;
            earlier = now;
            now = newest;
            __syncthreads();
        }
        for (int cell = (int)threadIdx.x; cell < HR_CLOTH_PIECE * HR_CLOTH_PIECE; cell += THREADS)
            hr_cloth_mark(&sheet, &cloth, cover, now, cell);
        __syncthreads();
    }
}

} // namespace

hr_status hr_cloth_settle_cuda(hr_stream *stream, const hr_sheet *sheet, const hr_cloth *cloth,
                               hr_error *error)
{
    const char *action = "settle the cloth";
    size_t pieces = hr_cells_count(cloth->pieces), values = 3 * hr_cloth_values(cloth);
    if (values * sizeof(float) <= MOST_SHARED_BYTES)
        return hr_launch(stream, action,
                         {dim3((unsigned)pieces), dim3(THREADS), values * sizeof(float)}, error,
                         settle<true>, *sheet, *cloth, (float *)nullptr);
    size_t blocks = HR_MIN(pieces, 2 * (size_t)hr_multiprocessors(stream));
    hr_scratch<float> scratch(stream);
    HR_TRY(scratch.allocate(blocks * values, error));
    return hr_launch(stream, action, {dim3((unsigned)blocks), dim3(THREADS)}, error, settle<false>,
                     *sheet, *cloth, scratch.get());
}
