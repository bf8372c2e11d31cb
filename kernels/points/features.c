#include "kernels/points/features.h"

#include <stdatomic.h>

#include "kernels/points/cpu/path.h"
#include "kernels/points/features_cuda.h"
#include "kernels/points/index.h"

typedef struct {
    const hr_points_path *path;
    const hr_features_args *args;
    const hr_tree *tree;
    atomic_bool solver_failed;
} description;

static void describe_batch(void *context, hr_neighbourhoods *batch)
{
    description *d = context;
    if (!d->path->describe(d->args, d->tree, batch))
        atomic_store(&d->solver_failed, true);
}

static hr_status features_on_cpu(const hr_exec *exec, const hr_features_args *args,
                                 const hr_tree *tree, hr_error *error)
{
    if (args->solver == HR_SOLVER_LIBRARY && !hr_has_lapack())
        return HR_FAIL(error, HR_BAD_USAGE,
                       "`solver: library` needs LAPACK, which this build lacks; "
                       "install it and build again, or use `solver: builtin`");
    description d = {hr_points_path_for(exec->isa), args, tree, false};
    hr_visit_nearest(exec, tree, hr_reach_of(args->k, args->radius), describe_batch, &d);
    if (atomic_load(&d.solver_failed))
        return HR_FAIL(error, HR_BAD_INPUT, "LAPACK did not converge; use `solver: builtin`");
    return HR_OK;
}

static hr_status check_arguments(const hr_features_args *args, hr_error *error)
{
    if (args->k < 3 || args->k > HR_MOST_NEIGHBOURS)
        return HR_FAIL(error, HR_BAD_USAGE, "k is %d, and must be from 3 to %d", args->k,
                       HR_MOST_NEIGHBOURS);
    if (!(args->radius >= 0 && args->radius <= HR_WIDEST_RADIUS))
        return HR_FAIL(error, HR_BAD_USAGE, "the radius is %g m, and must be from 0 to %g",
                       args->radius, HR_WIDEST_RADIUS);
    if (args->wanted_rows > args->rows)
        return HR_FAIL(error, HR_BAD_USAGE, "%zu rows are wanted of only %zu", args->wanted_rows,
                       args->rows);
    for (int axis = 0; axis < 3 && args->has_viewpoint; axis++)
        if (!(fabs(args->viewpoint[axis]) <= HR_FARTHEST_POSITION))
            return HR_FAIL(error, HR_BAD_USAGE, "the viewpoint must lie within %g m of zero",
                           HR_FARTHEST_POSITION);
    return HR_OK;
}

hr_status hr_features_in(const hr_exec *exec, const hr_features_args *args, const hr_tree *tree,
                         hr_error *error)
{
    HR_TRY(check_arguments(args, error));
    return exec->stream ? hr_features_cuda(exec->stream, args, tree, error)
                        : features_on_cpu(exec, args, tree, error);
}

hr_status hr_features(const hr_exec *exec, const hr_features_args *args, hr_error *error)
{
    HR_TRY(check_arguments(args, error));
    if (args->wanted_rows == 0)
        return HR_OK;
    hr_tree tree;
    hr_status status =
        hr_index_build(exec, args->positions, args->rows, args->wanted_rows, &tree, error);
    if (status == HR_OK)
        status = hr_features_in(exec, args, &tree, error);
    hr_index_free(exec, &tree);
    return status;
}
