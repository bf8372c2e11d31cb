/* hr_rectify on the device. A thread finds its pixel's tap once, and samples it in each picture. */
#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/rectify/arithmetic.h"
}

namespace
{

constexpr unsigned PICTURES_PER_LAUNCH = 64;

struct places {
    uint64_t from[PICTURES_PER_LAUNCH], to[PICTURES_PER_LAUNCH];
    unsigned count;
};

__global__ void warp_pictures(const hr_warp warp, hr_picture size, const places pictures,
                              const uint8_t *__restrict__ taken, uint8_t *__restrict__ rectified)
{
    size_t at = hr_grid_index();
    if (at >= (size_t)size.height * size.width)
        return;
    hr_warp_tap tap = hr_find_warp_tap(&warp, (int)(at % size.width), (int)(at / size.width), size);
    for (unsigned i = 0; i < pictures.count; i++)
        hr_sample_tap(taken + pictures.from[i], size, tap, rectified + pictures.to[i] + 3 * at);
}

} // namespace

hr_status hr_warp_cuda(hr_stream *stream, const hr_warping *warping, hr_error *error)
{
    hr_picture size = *warping->from;
    for (size_t first = 0; first < warping->count; first += PICTURES_PER_LAUNCH) {
        places pictures = {};
        pictures.count = (unsigned)HR_MIN(warping->count - first, (size_t)PICTURES_PER_LAUNCH);
        for (unsigned i = 0; i < pictures.count; i++) {
            pictures.from[i] = warping->from[first + i].offset;
            pictures.to[i] = warping->to[first + i].offset;
        }
        HR_TRY(hr_launch(stream, "rectify pictures", hr_grid_over((size_t)size.height * size.width),
                         error, warp_pictures, *warping->warp, size, pictures, warping->taken,
                         warping->rectified));
    }
    return HR_OK;
}
