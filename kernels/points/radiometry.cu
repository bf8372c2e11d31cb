#include "kernels/points/visit.cuh"

extern "C" {
#include "kernels/points/radiometry.h"
}

namespace
{

struct store_radiometry {
    hr_radiometry_args args;
    hr_ranks ranks;

    __device__ __forceinline__ void operator()(const hr_found &found) const
    {
        hr_store_radiometry(&args, ranks, &found);
    }
};

} // namespace

hr_status hr_radiometry_cuda(hr_stream *stream, const hr_tree *tree, const hr_radiometry_args *args,
                             hr_ranks ranks, hr_error *error)
{
    return hr_visit_nearest_cuda(stream, "describe the returns", *tree,
                                 hr_reach_of(args->k, args->radius), store_radiometry{*args, ranks},
                                 error);
}
