#include "kernels/device/launch.cuh"

extern "C" {
#include "kernels/points/between.h"
}

namespace
{

/* Few, as warps finish at very different times. */
constexpr unsigned THREADS = 64;

/* A list is indexed at run time, so it lies in local memory; a short one stays in the cache. */
template <int MOST>
__global__ void __launch_bounds__(THREADS) answer_queries(hr_between search)
{
    uint64_t squared[MOST];
    uint32_t places[MOST];
    const size_t place = hr_grid_index();
    if (place < search.queries.count)
        hr_answer_query(&search, (uint32_t)place, squared, places);
}

} // namespace

hr_status hr_nearest_between_cuda(hr_stream *stream, const hr_between *search, hr_error *error)
{
    auto kernel = search->reach.k <= 20 ? answer_queries<20> : answer_queries<HR_MOST_NEIGHBOURS>;
    return hr_launch(stream, "find the nearest points",
                     hr_grid_over(search->queries.count, THREADS), error, kernel, *search);
}
