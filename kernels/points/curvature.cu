#include "kernels/points/visit.cuh"

extern "C" {
#include "kernels/points/quadric.h"
}

namespace
{

struct store_curvature {
    hr_curvature_args args;

    __device__ __forceinline__ void operator()(const hr_found &found) const
    {
        hr_store_curvature(&args, &found);
    }
};

} // namespace

hr_status hr_curvature_cuda(hr_stream *stream, const hr_tree *tree, const hr_curvature_args *args,
                            hr_error *error)
{
    return hr_visit_nearest_cuda(stream, "fit the quadrics", *tree,
                                 hr_reach_of(args->k, args->radius), store_curvature{*args}, error);
}
