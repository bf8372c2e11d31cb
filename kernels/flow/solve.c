/* Coarse to fine. At each level every pixel first tries its neighbours' flow, which recovers the
 * edges and small objects that the coarser level blurred, and a variational step then refines it.
 */
#include "kernels/flow/solve.h"

enum {
    SHORTEST_SIDE = 8,        /* of the coarsest level */
    FEWEST_PIXELS = 128 * 96, /* a smaller level is not worth ending the search at */
    SCRATCH_PLANES = 5 + HR_FLOW_TERMS,
    WIDEST_SEARCH = 3,
    WARPS = 3,
    SWEEPS = HR_FLOW_MOST_SWEEPS,
    POLISHING_SWEEPS = 8,
};

/* A pass reads one place in a dozen planes. Usual sizes are whole pages, which would put all those
 * in one set of the cache. */
static size_t plane_floats(hr_flow_size size)
{
    enum { PAGE = 1024, STAGGER = 96 };
    return HR_DIVIDE_UP((size_t)size.stride * (size_t)size.height, PAGE) * PAGE + STAGGER;
}

static hr_flow_size size_of(int width, int height)
{
    int padded = HR_DIVIDE_UP(width, HR_FLOW_LANES) * HR_FLOW_LANES;
    return (hr_flow_size){width, height, HR_FLOW_LEFT_MARGIN + padded + HR_FLOW_RIGHT_MARGIN};
}

static size_t take(size_t *used, size_t planes, hr_flow_size size)
{
    size_t first_pixel = *used + HR_FLOW_LEFT_MARGIN;
    *used += planes * plane_floats(size);
    return first_pixel;
}

hr_flow_layout hr_flow_layout_for(int width, int height, hr_flow_quality quality)
{
    hr_flow_layout l = {.levels = 1, .sizes = {size_of(width, height)}};
    while (l.levels < HR_FLOW_MOST_LEVELS && HR_MIN(width, height) >= 2 * SHORTEST_SIDE) {
        width = (width + 1) / 2;
        height = (height + 1) / 2;
        if (l.levels <= HR_FLOW_FINE - (int)quality && width * height >= FEWEST_PIXELS)
            l.searched = l.levels;
        l.sizes[l.levels++] = size_of(width, height);
    }
    l.finest = HR_MAX(l.searched - 1, 0);
    for (int i = 0; i < l.levels; i++) {
        l.flow_at[i] = take(&l.pair_floats, 2, l.sizes[i]);
        if (i >= l.finest) {
            l.image_at[i] = take(&l.frame_floats, 1, l.sizes[i]);
            l.packed_at[i] = take(&l.frame_floats, 1, l.sizes[i]);
        }
    }
    l.scratch_at = take(&l.pair_floats, SCRATCH_PLANES, l.sizes[l.finest]);
    return l;
}

static void run_on(hr_flow_solver *solver, hr_flow_group group, hr_flow_pass_kind kind,
                   const hr_flow_pass *pass)
{
    if (!solver->exec.stream)
        hr_flow_pass_cpu(&solver->exec, kind, pass);
    else if (solver->status == HR_OK)
        solver->status = hr_flow_pass_cuda(solver->exec.stream, kind, pass, group, solver->error);
}

static void run(hr_flow_solver *solver, hr_flow_pass_kind kind, hr_flow_pass pass, float *first,
                float *second)
{
    pass.out[0] = first;
    pass.out[1] = second;
    run_on(solver, solver->group, kind, &pass);
}

void hr_flow_prepare(hr_flow_solver *solver, const uint8_t *pixels, const hr_picture *pictures,
                     float *frame, float *pair)
{
    const hr_flow_layout *l = solver->layout;
    float *images[HR_FLOW_MOST_LEVELS] = {0};
    for (int i = 0; i < l->levels; i++)
        images[i] = i < l->finest ? pair + l->flow_at[i] : frame + l->image_at[i];
    for (size_t i = 0; i < solver->group.count; i++)
        run_on(solver, (hr_flow_group){1, 0}, HR_FLOW_GREY,
               &(hr_flow_pass){.size = l->sizes[0],
                               .rgb = pixels + pictures[i].offset,
                               .out = {images[0] + i * solver->group.spacing}});
    for (int i = 0; i < l->levels; i++) {
        hr_flow_pass pass = {.size = l->sizes[i], .image = images[i]};
        if (i >= l->finest)
            run(solver, HR_FLOW_PACK, pass, frame + l->packed_at[i], NULL);
        if (i + 1 == l->levels)
            break;
        pass.source_size = l->sizes[i];
        pass.size = l->sizes[i + 1];
        run(solver, HR_FLOW_SHRINK, pass, images[i + 1], NULL);
    }
}

typedef struct {
    float *u, *v;
} flow_planes;

/* One level of a pair. Its flow moves between `flow` and `spare`, and may end in either. */
typedef struct {
    hr_flow_solver *solver;
    hr_flow_pass inputs;
    flow_planes flow, spare;
    float *difference, *right, *down, *terms[HR_FLOW_TERMS];
} level;

static hr_flow_pass pass_over(const level *at, flow_planes flow)
{
    hr_flow_pass pass = at->inputs;
    pass.u = flow.u;
    pass.v = flow.v;
    return pass;
}

static void swap_planes(level *at)
{
    flow_planes flow = at->flow;
    at->flow = at->spare;
    at->spare = flow;
}

static void filter(level *at)
{
    for (int down = 0; down < 2; down++) {
        hr_flow_pass pass = pass_over(at, at->flow);
        pass.candidate = (hr_flow_candidate){.x = !down, .y = down};
        run(at->solver, HR_FLOW_MEDIAN, pass, at->spare.u, at->spare.v);
        swap_planes(at);
    }
}

static void try_candidates(level *at, const hr_flow_candidate *candidates, size_t count)
{
    hr_flow_pass pass = pass_over(at, at->flow);
    pass.out[2] = at->terms[0];
    run(at->solver, HR_FLOW_COMPARE, pass, at->difference, NULL);
    run(at->solver, HR_FLOW_SCORE, pass, at->spare.u, at->spare.v);
    for (size_t i = 0; i < count; i++) {
        pass.candidate = candidates[i];
        run(at->solver, HR_FLOW_COMPARE, pass, at->difference, NULL);
        run(at->solver, HR_FLOW_CHOOSE, pass, at->spare.u, at->spare.v);
    }
    swap_planes(at);
    filter(at);
}

static void try_neighbours(level *at, int distance)
{
    const hr_flow_candidate neighbours[] = {{.x = -distance, .keep = 1},
                                            {.x = distance, .keep = 1},
                                            {.y = -distance, .keep = 1},
                                            {.y = distance, .keep = 1}};
    try_candidates(at, neighbours, HR_COUNT_OF(neighbours));
}

/* Tries no motion at all, and every whole step within `radius` of the present flow. */
static void search(level *at, int radius)
{
    hr_flow_candidate steps[(2 * WIDEST_SEARCH + 1) * (2 * WIDEST_SEARCH + 1)];
    size_t count = 0;
    for (int v = -radius; v <= radius; v++)
        for (int u = -radius; u <= radius; u++)
            steps[count++] = (hr_flow_candidate){.keep = u || v, .u = (float)u, .v = (float)v};
    try_candidates(at, steps, count);
}

/* `sweeps` is even, so on the CPU the flow ends where it began. */
static void relax(level *at, int sweeps)
{
    hr_flow_solver *solver = at->solver;
    hr_flow_pass pass = pass_over(at, at->flow);
    pass.out[0] = at->spare.u;
    pass.out[1] = at->spare.v;
    if (!solver->exec.stream) {
        hr_flow_relax_cpu(&solver->exec, &pass, sweeps, at->flow.u, at->flow.v);
        return;
    }
    if (solver->status == HR_OK)
        solver->status =
            hr_flow_relax_cuda(solver->exec.stream, &pass, sweeps, solver->group, solver->error);
    swap_planes(at);
}

static void refine(level *at, int sweeps)
{
    hr_flow_pass pass = pass_over(at, at->flow);
    run(at->solver, HR_FLOW_COMPARE, pass, at->difference, NULL);
    run(at->solver, HR_FLOW_LINK, pass, at->right, at->down);
    for (int i = 0; i < HR_FLOW_TERMS; i++)
        pass.out[i] = at->terms[i];
    run_on(at->solver, at->solver->group, HR_FLOW_LINEARISE, &pass);
    relax(at, sweeps);
}

/* `height` counts levels up from the finest that is searched. Each has a quarter of the pixels of
 * the one below, and so can afford more work. The topmost have too few to search far without
 * false matches. */
static void solve_level(level *at, int height)
{
    if (height < 0) {
        refine(at, POLISHING_SWEEPS);
        return;
    }
    if (height >= 2)
        search(at, height == 2 ? WIDEST_SEARCH : 1);
    if (height >= 1)
        try_neighbours(at, HR_FLOW_FARTHEST);
    try_neighbours(at, HR_FLOW_FARTHEST / 2);
    for (int i = 0; i < WARPS + (height > 0); i++)
        refine(at, SWEEPS);
    filter(at);
}

static level level_of(hr_flow_solver *solver, int index, float *pair)
{
    const hr_flow_layout *l = solver->layout;
    size_t plane = plane_floats(l->sizes[index]);
    float *flow = pair + l->flow_at[index];
    return (level){.solver = solver,
                   .inputs = {.size = l->sizes[index], .candidate = {.keep = 1}},
                   .flow = {flow, flow + plane}};
}

static void give_scratch(level *at, float *scratch)
{
    size_t plane = plane_floats(at->inputs.size);
    at->spare = (flow_planes){scratch, scratch + plane};
    at->inputs.difference = at->difference = scratch + 2 * plane;
    at->inputs.right = at->right = scratch + 3 * plane;
    at->inputs.down = at->down = scratch + 4 * plane;
    for (size_t i = 0; i < HR_FLOW_TERMS; i++)
        at->inputs.terms[i] = at->terms[i] = scratch + (5 + i) * plane;
}

void hr_flow_solve(hr_flow_solver *solver, const float *earlier, const float *later, float *pair,
                   float *fields, double *magnitudes)
{
    const hr_flow_layout *l = solver->layout;
    hr_flow_pass solved = {0};
    for (int i = l->levels - 1; i >= 0; i--) {
        level at = level_of(solver, i, pair);
        solved.source_size = solved.size;
        solved.size = l->sizes[i];
        run(solver, solved.u ? HR_FLOW_ENLARGE : HR_FLOW_CLEAR, solved, at.flow.u, at.flow.v);
        if (i >= l->finest) {
            at.inputs.image = earlier + l->image_at[i];
            at.inputs.packed = (const int32_t *)(later + l->packed_at[i]);
            give_scratch(&at, pair + l->scratch_at);
            solve_level(&at, i - l->searched);
        }
        solved = pass_over(&at, at.flow);
    }
    if (!solver->exec.stream)
        hr_flow_finish_cpu(&solver->exec, &solved, fields, magnitudes);
    else if (solver->status == HR_OK)
        solver->status = hr_flow_finish_cuda(solver->exec.stream, &solved, solver->group, fields,
                                             magnitudes, solver->error);
}
