#include "kernels/points/between.h"

#include "kernels/points/arrays.h"
#include "kernels/points/index.h"

enum { QUERIES_PER_TASK = 1024 };

static void answer_queries(void *context, size_t task)
{
    const hr_between search = *(const hr_between *)context;
    uint64_t squared[HR_MOST_NEIGHBOURS];
    uint32_t places[HR_MOST_NEIGHBOURS];
    size_t end = HR_MIN((task + 1) * QUERIES_PER_TASK, search.queries.count);
    for (size_t place = task * QUERIES_PER_TASK; place < end; place++)
        hr_answer_query(&search, (uint32_t)place, squared, places);
}

/* Differences between the clouds must fit in an int32_t, like those within one. */
static hr_status align_clouds(const hr_exec *exec, hr_between *search, hr_error *error)
{
    const hr_tree *points = &search->points, *queries = &search->queries;
    hr_node around_points, around_queries;
    HR_TRY(hr_array_to_host(exec, &around_points, &points->nodes[1], sizeof(hr_node), error));
    HR_TRY(hr_array_to_host(exec, &around_queries, &queries->nodes[1], sizeof(hr_node), error));
    hr_extent both;
    for (int axis = 0; axis < 3; axis++) {
        both.low[axis] = HR_MIN(points->origin[axis], queries->origin[axis]);
        both.high[axis] = HR_MAX(points->origin[axis] + around_points.high[axis],
                                 queries->origin[axis] + around_queries.high[axis]);
        search->shift[axis] = (int32_t)(queries->origin[axis] - points->origin[axis]);
    }
    hr_tree unused;
    return hr_tree_lay_out(&both, 1, 0, &unused, error);
}

static hr_status search_indexed(const hr_exec *exec, const hr_between_args *args,
                                hr_between *search, hr_error *error)
{
    HR_TRY(hr_index_build(exec, args->queries, args->query_count, 0, &search->queries, error));
    if (args->point_count > 0) {
        HR_TRY(hr_index_build(exec, args->points, args->point_count, 0, &search->points, error));
        HR_TRY(align_clouds(exec, search, error));
        HR_TRY(hr_rank_tree(exec, &search->points, &search->ranks, error));
    }
    if (exec->stream)
        return hr_nearest_between_cuda(exec->stream, search, error);
    hr_parallel_for(exec->pool, HR_DIVIDE_UP(args->query_count, QUERIES_PER_TASK), answer_queries,
                    search);
    return HR_OK;
}

hr_status hr_nearest_between(const hr_exec *exec, const hr_between_args *args, hr_error *error)
{
    if (args->query_count == 0)
        return HR_OK;
    /* No two points are this far apart, and its square still fits. */
    uint64_t steps = (uint64_t)hr_to_lattice(HR_MIN(args->radius, 2 * HR_WIDEST_BLOCK));
    hr_between search = {
        .reach = {args->k, steps * steps}, .rows = args->rows, .distances = args->distances};
    hr_status status = search_indexed(exec, args, &search, error);
    hr_array_free(exec, search.ranks.least);
    hr_index_free(exec, &search.points);
    hr_index_free(exec, &search.queries);
    return status;
}
