#include "kernels/points/visit.cuh"

extern "C" {
#include "kernels/points/neighbours.h"
}

namespace
{

struct store_neighbours {
    hr_neighbours_args args;
    hr_ranks ranks;

    __device__ __forceinline__ void operator()(const hr_found &found) const
    {
        hr_store_neighbours(&args, ranks, &found);
    }
};

} // namespace

hr_status hr_list_neighbours_cuda(hr_stream *stream, const hr_tree *tree,
                                  const hr_neighbours_args *args, hr_ranks ranks, hr_error *error)
{
    return hr_visit_nearest_cuda(stream, "list the neighbours", *tree,
                                 hr_reach_of(args->k, args->radius), store_neighbours{*args, ranks},
                                 error);
}
