/* The exact k nearest of every query in a tree, as exact.h defines them, on the host. nearest.cuh
 * is the device's search. */
#pragma once

#include "kernels/exec.h"
#include "kernels/points/exact.h"

enum { HR_QUERY_BATCH = 64 };

/* Queries and neighbours are places in the tree's `points`. A query's neighbours are nearly in
 * order; hr_settle puts them exactly so. */
typedef struct {
    int size;
    uint32_t queries[HR_QUERY_BATCH];
    int counts[HR_QUERY_BATCH];
    uint32_t neighbours[HR_QUERY_BATCH][HR_MOST_NEIGHBOURS + 16];
} hr_neighbourhoods;

HR_INLINE hr_found hr_found_in(hr_neighbourhoods *batch, int i, const hr_tree *tree, hr_reach reach)
{
    return (hr_found){tree, reach, batch->queries[i], batch->neighbours[i], 1, batch->counts[i]};
}

/* May change the batch. It is called from several threads at once. */
typedef void hr_neighbourhood_visitor(void *context, hr_neighbourhoods *batch);

/* Hands each query to `visit` once, in no fixed order. */
void hr_visit_nearest(const hr_exec *exec, const hr_tree *tree, hr_reach reach,
                      hr_neighbourhood_visitor *visit, void *context);

/* The same, a query at a time. visit.cuh is the device's. */
void hr_visit_each_nearest(const hr_exec *exec, const hr_tree *tree, hr_reach reach,
                           void (*visit)(const void *context, const hr_found *found),
                           const void *context);
