#include "kernels/points/nearest.h"

#include "kernels/points/cpu/path.h"

enum { PLACES_PER_TASK = 2048 };

typedef struct {
    const hr_points_path *path;
    const hr_tree *tree;
    hr_reach reach;
    hr_neighbourhood_visitor *visit;
    void *context;
} search;

static void search_places(void *context, size_t task)
{
    const search *s = context;
    uint32_t lanes = (uint32_t)s->path->lanes;
    uint32_t end = (uint32_t)HR_MIN((task + 1) * PLACES_PER_TASK, s->tree->count);
    hr_neighbourhoods batch;
    batch.size = 0;
    for (uint32_t first = (uint32_t)task * PLACES_PER_TASK; first < end; first += lanes) {
        s->path->search(s->tree, s->reach, first, &batch);
        bool is_last = first + lanes >= end;
        if (batch.size + lanes > HR_QUERY_BATCH || (is_last && batch.size > 0)) {
            s->visit(s->context, &batch);
            batch.size = 0;
        }
    }
}

void hr_visit_nearest(const hr_exec *exec, const hr_tree *tree, hr_reach reach,
                      hr_neighbourhood_visitor *visit, void *context)
{
    search s = {hr_points_path_for(exec->isa), tree, reach, visit, context};
    hr_parallel_for(exec->pool, HR_DIVIDE_UP(tree->count, PLACES_PER_TASK), search_places, &s);
}

typedef struct {
    const hr_tree *tree;
    hr_reach reach;
    void (*visit)(const void *context, const hr_found *found);
    const void *context;
} single_visits;

static void visit_singly(void *context, hr_neighbourhoods *batch)
{
    const single_visits *v = context;
    for (int i = 0; i < batch->size; i++) {
        const hr_found found = hr_found_in(batch, i, v->tree, v->reach);
        v->visit(v->context, &found);
    }
}

void hr_visit_each_nearest(const hr_exec *exec, const hr_tree *tree, hr_reach reach,
                           void (*visit)(const void *context, const hr_found *found),
                           const void *context)
{
    hr_visit_nearest(exec, tree, reach, visit_singly,
                     &(single_visits){tree, reach, visit, context});
}
