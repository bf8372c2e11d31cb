#include "kernels/points/nearest.h"
#include "kernels/points/quadric.h"

static void store(const void *args, const hr_found *found)
{
    hr_store_curvature(args, found);
}

hr_status hr_curvature(const hr_exec *exec, const hr_tree *tree, const hr_curvature_args *args,
                       hr_error *error)
{
    if (exec->stream)
        return hr_curvature_cuda(exec->stream, tree, args, error);
    hr_visit_each_nearest(exec, tree, hr_reach_of(args->k, args->radius), store, args);
    return HR_OK;
}
