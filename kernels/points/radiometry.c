#include "kernels/points/radiometry.h"

#include "kernels/points/arrays.h"
#include "kernels/points/nearest.h"

typedef struct {
    const hr_radiometry_args *args;
    hr_ranks ranks;
} ranked_args;

static void store(const void *context, const hr_found *found)
{
    const ranked_args *given = context;
    hr_store_radiometry(given->args, given->ranks, found);
}

hr_status hr_radiometry(const hr_exec *exec, const hr_tree *tree, const hr_radiometry_args *args,
                        hr_error *error)
{
    ranked_args given = {args, {.intensities = args->intensities, .returns = args->returns}};
    hr_status status = hr_rank_tree(exec, tree, &given.ranks, error);
    if (status == HR_OK && exec->stream)
        status = hr_radiometry_cuda(exec->stream, tree, args, given.ranks, error);
    else if (status == HR_OK)
        hr_visit_each_nearest(exec, tree, hr_reach_of(args->k, args->radius), store, &given);
    hr_array_free(exec, given.ranks.least);
    return status;
}
