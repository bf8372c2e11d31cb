#include "kernels/ground/label.h"

#include "kernels/avx2.h"
#include "kernels/ground/workspace.h"

/* A result depends on the plots up to PLOT_MARGIN beyond its cell. */
enum { ITEMS_IN_A_SHARE = 1 << 14, PLOT_MARGIN = 3 };

typedef struct {
    const hr_labelling *labelling;
    hr_label_pass pass;
    size_t items;
} label_loop;

HR_INLINE void run_share(void *context, size_t share)
{
    const label_loop *loop = context;
    const hr_labelling copy = *loop->labelling, *l = &copy;
    size_t first = share * ITEMS_IN_A_SHARE, end = HR_MIN(first + ITEMS_IN_A_SHARE, loop->items);
    uint64_t known = 0;
#define LOOP_OVER_SHARE(name, work)                                                                \
    case name:                                                                                     \
        for (size_t i = first; i < end; i++)                                                       \
            (work);                                                                                \
        break;
    switch (loop->pass) {
        HR_LABEL_PASSES(LOOP_OVER_SHARE)
    }
    hr_add_atomically(l->known, known);
}

static void run_share_plain(void *context, size_t share)
{
    run_share(context, share);
}

HR_FOR_AVX2 static void run_share_avx2(void *context, size_t share)
{
    run_share(context, share);
}

static void run(hr_workspace *space, const hr_labelling *l, hr_label_pass pass, size_t items)
{
    if (space->status != HR_OK)
        return;
    label_loop loop = {l, pass, items};
    if (space->exec->stream)
        space->status = hr_label_run_cuda(space->exec->stream, l, pass, items, space->error);
    else
        hr_parallel_for(space->exec->pool, HR_DIVIDE_UP(items, ITEMS_IN_A_SHARE),
                        space->exec->isa == HR_ISA_PLAIN ? run_share_plain : run_share_avx2, &loop);
}

static size_t raster_values(const hr_ground_raster *raster)
{
    return raster->values ? raster->width * raster->height : 0;
}

/* The cells of the wanted rows and of the raster. */
static hr_cells wanted_cells(hr_workspace *space, const hr_label_args *args)
{
    hr_cells cells = hr_no_cells();
    if (!space->exec->stream)
        cells = hr_cells_around(args->positions, args->wanted_rows);
    else if (space->status == HR_OK)
        space->status = hr_cells_around_cuda(space->exec->stream, args->positions,
                                             args->wanted_rows, &cells, space->error);
    const hr_ground_raster *raster = &args->raster;
    if (raster_values(raster) == 0)
        return cells;
    int64_t east = raster->west + (int64_t)raster->width, top = raster->north + 1;
    cells = hr_cells_with(cells, hr_cell_of((double)raster->west * raster->cell),
                          hr_cell_of((double)(top - (int64_t)raster->height) * raster->cell));
    return hr_cells_with(cells, hr_cell_of((double)east * raster->cell),
                         hr_cell_of((double)top * raster->cell));
}

static hr_cells samples_in(const hr_ground_raster *raster, hr_cells area)
{
    if (raster_values(raster) == 0)
        return hr_no_cells();
    double scale = HR_GROUND_CELL / raster->cell;
    hr_cells near = {hr_whole_part((double)area.west * scale),
                     hr_whole_part((double)area.south * scale),
                     hr_whole_part((double)area.east * scale) + 1,
                     hr_whole_part((double)area.north * scale) + 1};
    hr_cells all = {raster->west, raster->north + 1 - (int64_t)raster->height,
                    raster->west + (int64_t)raster->width, raster->north + 1};
    return hr_cells_shared(near, all);
}

/* `l` has its area. Only the rows of facets that bear on that go to a device. */
static hr_status label_patch(const hr_exec *exec, hr_labelling l, const hr_terrain_patch *patch,
                             hr_error *error)
{
    hr_workspace space = {.exec = exec, .error = error};
    l.cells = patch->cells;
    l.cells.south = HR_MAX(l.cells.south, l.area.south - PLOT_MARGIN);
    l.cells.north = HR_MIN(l.cells.north, l.area.north + PLOT_MARGIN);
    l.facets = hr_workspace_share(
        &space, patch->facets + hr_cells_index(patch->cells, l.cells.west, l.cells.south),
        hr_cells_count(l.cells) * sizeof(hr_facet));
    l.plots = hr_cells_grown(
        (hr_cells){2 * l.area.west, 2 * l.area.south, 2 * l.area.east, 2 * l.area.north},
        PLOT_MARGIN);
    size_t plots = hr_cells_count(l.plots);
    l.bands = hr_workspace_take(&space, plots, sizeof(uint64_t));
    l.tallies = hr_workspace_take(&space, plots, sizeof(uint64_t));
    l.levels = hr_workspace_take(&space, plots, sizeof(float));

    hr_workspace_fill(&space, l.bands, 0, plots * sizeof(uint64_t));
    hr_workspace_fill(&space, l.tallies, 0, plots * sizeof(uint64_t));
    run(&space, &l, HR_PASS_MEASURE, l.args.rows);
    run(&space, &l, HR_PASS_LABEL, l.args.rows);
    run(&space, &l, HR_PASS_LEVELS, plots);
    run(&space, &l, HR_PASS_FINISH, l.args.wanted_rows);
    l.samples = samples_in(&l.args.raster, l.area);
    run(&space, &l, HR_PASS_RASTER, hr_cells_count(l.samples));
    return hr_workspace_close(&space);
}

hr_status hr_ground_label(const hr_exec *exec, const hr_terrain *terrain, const hr_label_args *args,
                          size_t *unknown, hr_error *error)
{
    hr_workspace space = {.exec = exec, .error = error};
    size_t raster_bytes = raster_values(&args->raster) * sizeof(float);
    hr_labelling l = {.args = *args};
    l.args.raster.values = (float *)hr_workspace_share(&space, args->raster.values, raster_bytes);
    l.residuals = hr_workspace_take(&space, args->rows, sizeof(float));
    l.excesses = hr_workspace_take(&space, args->rows, sizeof(float));
    l.known = hr_workspace_take(&space, 1, sizeof(uint64_t));
    hr_workspace_fill(&space, l.known, 0, sizeof(uint64_t));
    run(&space, &l, HR_PASS_CLEAR, args->wanted_rows);

    hr_cells wanted = wanted_cells(&space, args);
    for (size_t i = 0; i < terrain->count && space.status == HR_OK; i++) {
        l.area = hr_cells_shared(wanted, terrain->items[i].area);
        if (!hr_cells_are_none(l.area))
            space.status = label_patch(exec, l, &terrain->items[i], error);
    }

    uint64_t known = 0;
    hr_workspace_fetch(&space, &known, l.known, sizeof(known));
    *unknown = args->own_rows - known;
    if (exec->stream && raster_bytes > 0)
        hr_workspace_fetch(&space, args->raster.values, l.args.raster.values, raster_bytes);
    return hr_workspace_close(&space);
}
