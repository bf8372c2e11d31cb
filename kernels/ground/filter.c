#include "kernels/ground/filter.h"

#include <stdlib.h>

#include "kernels/ground/cloth.h"
#include "kernels/ground/passes.h"
#include "kernels/ground/workspace.h"

enum { GROWTH_ROUNDS = 5 };

/* Each pass uses up some of the reach, and runs only as far out as later ones need. Without a
 * workspace nothing runs, which measures the reach. */
typedef struct {
    const hr_ground_settings *settings;
    hr_workspace *space;
    hr_sheet sheet;
    hr_cells wanted;
    int margin; /* around `wanted`, in which the results so far are right */
} filter;

static hr_cells region_at(const filter *f, int margin)
{
    return hr_cells_shared(hr_cells_grown(f->wanted, margin),
                           hr_cells_grown(f->sheet.cells, -HR_SHEET_RIM));
}

static hr_cells in_whole_squares(hr_cells a)
{
    return (hr_cells){a.west - (a.west & 1), a.south - (a.south & 1), a.east + (a.east & 1),
                      a.north + (a.north & 1)};
}

static bool is_running(const filter *f)
{
    return f->space && f->space->status == HR_OK;
}

static void run_on(filter *f, hr_sheet_pass pass, hr_cells cells, int stride)
{
    if (!is_running(f))
        return;
    hr_sheet_region region = {
        (int)(cells.west - f->sheet.cells.west), (int)(cells.south - f->sheet.cells.south),
        (int)(cells.east - cells.west) / stride, (int)(cells.north - cells.south) / stride, stride};
    f->space->status = hr_sheet_run(f->space->exec, &f->sheet, pass, region, f->space->error);
}

static void run(filter *f, hr_sheet_pass pass, int reach)
{
    f->margin -= reach;
    run_on(f, pass, region_at(f, f->margin), 1);
}

static void run_on_squares(filter *f, hr_sheet_pass pass, int reach)
{
    f->margin -= reach;
    run_on(f, pass, in_whole_squares(region_at(f, f->margin)), 2);
}

static void transform(filter *f, hr_sheet_pass pass, const float *from, float *to, int margin)
{
    f->sheet.from = from;
    f->sheet.to = to;
    run_on(f, pass, region_at(f, margin), 1);
}

static void make_surface(filter *f)
{
    if (f->settings->method != HR_GROUND_SOURCE) {
        run(f, HR_PASS_CHOOSE_LOWS, HR_LONE_REACH);
        run(f, HR_PASS_DROP_STRAYS, HR_CLUSTER_REACH);
    }
    run_on_squares(f, HR_PASS_REDUCE_SQUARES, 1);
    int squares = (int)ceil(f->settings->widest_roof / HR_SQUARE) + 2;
    f->sheet.limit = (float)squares;
    run_on_squares(f, HR_PASS_BRIDGE, 2 * squares);
    f->sheet.to = f->sheet.work[0];
    run(f, HR_PASS_SURFACE, 2 * HR_ROOF_RIM);
}

static hr_sheet_pass erosion_to(int radius)
{
    return radius % 2 ? HR_PASS_ERODE_SQUARE : HR_PASS_ERODE_CROSS;
}

static void swap(float **a, float **b)
{
    float *first = *a;
    *a = *b;
    *b = first;
}

static void open_progressively(filter *f)
{
    int widest = (int)ceil(f->settings->window / HR_GROUND_CELL), end = f->margin - 2 * widest;
    float *const *work = f->sheet.work;
    float *eroded = work[1], *dilated = work[2], *spare = work[3], *opened = work[4];
    f->sheet.before = work[0];
    transform(f, HR_PASS_COPY, work[0], opened, end);
    for (int radius = 1; radius <= widest; radius++) {
        transform(f, erosion_to(radius), radius == 1 ? work[0] : eroded, spare, f->margin - radius);
        swap(&eroded, &spare);
        transform(f, HR_PASS_NEGATE, eroded, dilated, end + radius);
        for (int left = radius; left > 0; left--) {
            transform(f, erosion_to(left), dilated, spare, end + left - 1);
            swap(&dilated, &spare);
        }
        f->sheet.limit = (float)(f->settings->slope * HR_GROUND_CELL * radius);
        transform(f, HR_PASS_MARK_OBJECTS, dilated, opened, end);
    }
    f->margin = end;
}

static void settle_cloth(filter *f)
{
    /* The most that a cloth bends, as 1 / its radius in metres. */
    const double curvatures[] = {0.12, 0.08, 0.04};
    const double slope_at_edges = 0.2;
    f->margin -= HR_CLOTH_REACH;
    if (!is_running(f))
        return;
    hr_cells region = region_at(f, f->margin);
    hr_cloth cloth = {
        .region = region,
        .pieces = {hr_divide_down(region.west, HR_CLOTH_PIECE),
                   hr_divide_down(region.south, HR_CLOTH_PIECE),
                   hr_divide_down(region.east - 1, HR_CLOTH_PIECE) + 1,
                   hr_divide_down(region.north - 1, HR_CLOTH_PIECE) + 1},
        .side = (int)lround(HR_CLOTH_SPAN * HR_GROUND_CELL / f->settings->resolution),
        .iterations = f->settings->iterations,
    };
    double spacing = (double)HR_CLOTH_SPAN * HR_GROUND_CELL / cloth.side;
    cloth.forces.slack = (float)(slope_at_edges * spacing);
    cloth.forces.pressure = (float)(curvatures[f->settings->rigidness - 1] * spacing * spacing / 8);
    f->space->status = hr_cloth_settle(f->space->exec, &f->sheet, &cloth, f->space->error);
}

static void accept_ground(filter *f)
{
    uint8_t *newest = f->sheet.is_ground;
    f->sheet.is_ground = f->sheet.was_ground;
    f->sheet.was_ground = newest;
}

static void run_all(filter *f)
{
    hr_ground_method method = f->settings->method;
    make_surface(f);
    if (method == HR_GROUND_MORPHOLOGY)
        open_progressively(f);
    else if (method == HR_GROUND_CLOTH)
        settle_cloth(f);
    accept_ground(f);
    run(f, HR_PASS_FIT, HR_FACET_REACH);
    if (method != HR_GROUND_SOURCE) {
        run(f, HR_PASS_PRUNE, HR_FACET_REACH);
        accept_ground(f);
        for (int i = 0; i < GROWTH_ROUNDS && f->settings->follows_slopes; i++) {
            run(f, HR_PASS_GROW, HR_FACET_REACH);
            accept_ground(f);
        }
        run(f, HR_PASS_FIT, HR_FACET_REACH);
    }
    run(f, HR_PASS_FILL_LEVELS, HR_FILL_REACH);
    run(f, HR_PASS_FILL_FACETS, 1);
}

int hr_filter_reach(const hr_ground_settings *settings)
{
    filter f = {.settings = settings};
    run_all(&f);
    return -f.margin;
}

static hr_sheet take_sheet(hr_workspace *space, hr_cells cells, const hr_ground_points *points)
{
    size_t count = hr_cells_count(cells);
    hr_sheet sheet = {.cells = cells,
                      .width = (int)(cells.east - cells.west),
                      .height = (int)(cells.north - cells.south)};
    sheet.positions =
        hr_workspace_share(space, points->positions, points->rows * sizeof(double[3]));
    sheet.classes = hr_workspace_share(space, points->classes, points->rows);
    sheet.keys = hr_workspace_take(space, count, sizeof(uint64_t[HR_LOWEST_KEPT]));
    hr_workspace_fill(space, sheet.keys, 0xff, count * sizeof(uint64_t[HR_LOWEST_KEPT]));
    sheet.floors = hr_workspace_take(space, count, sizeof(float));
    sheet.raw_lows = hr_workspace_take(space, count, sizeof(hr_low));
    sheet.lows = hr_workspace_take(space, count, sizeof(hr_low));
    sheet.squares = hr_workspace_take(space, count / 4, sizeof(float));
    sheet.bridged = hr_workspace_take(space, count / 4, sizeof(float));
    sheet.is_ground = hr_workspace_take(space, count, 1);
    sheet.was_ground = hr_workspace_take(space, count, 1);
    sheet.facets = hr_workspace_take(space, count, sizeof(hr_facet));
    sheet.levels = hr_workspace_take(space, count, sizeof(float));
    for (int i = 0; i < HR_WORK_ARRAYS; i++)
        sheet.work[i] = hr_workspace_take(space, count, sizeof(float));
    return sheet;
}

/* Fetches the patch's rows whole, and then closes them up. */
static void fetch_facets(hr_workspace *space, const hr_sheet *sheet, const hr_terrain_patch *patch)
{
    if (space->status != HR_OK)
        return;
    size_t width = (size_t)(patch->cells.east - patch->cells.west);
    size_t height = (size_t)(patch->cells.north - patch->cells.south);
    size_t count = (height - 1) * (size_t)sheet->width + width;
    const hr_facet *first =
        sheet->facets + hr_cells_index(sheet->cells, patch->cells.west, patch->cells.south);
    hr_facet *fetched = NULL;
    if (space->exec->stream) {
        fetched = hr_alloc_data(count, sizeof(hr_facet), space->error);
        if (!fetched) {
            space->status = HR_NO_MEMORY;
            return;
        }
        hr_workspace_fetch(space, fetched, first, count * sizeof(hr_facet));
        first = fetched;
    }
    for (size_t row = 0; row < height && space->status == HR_OK; row++)
        memcpy(patch->facets + row * width, first + row * (size_t)sheet->width,
               width * sizeof(hr_facet));
    free(fetched);
}

hr_status hr_filter_patch(const hr_exec *exec, const hr_ground_settings *settings,
                          const hr_ground_points *points, const hr_terrain_patch *patch,
                          hr_error *error)
{
    hr_workspace space = {.exec = exec, .error = error};
    filter f = {settings, &space, .wanted = patch->cells, .margin = hr_filter_reach(settings)};
    hr_cells cells = hr_cells_shared(hr_cells_grown(f.wanted, f.margin),
                                     hr_cells_grown(points->cells, HR_FILTER_OVERHANG));
    cells = hr_cells_grown(in_whole_squares(cells), HR_SHEET_RIM);
    f.sheet = take_sheet(&space, cells, points);
    f.sheet.has_only_ground = settings->method == HR_GROUND_SOURCE;
    if (is_running(&f))
        space.status = hr_sheet_bin(exec, &f.sheet, points->rows, error);
    run_on(&f, HR_PASS_UNPACK, cells, 1);
    run_all(&f);
    fetch_facets(&space, &f.sheet, patch);
    return hr_workspace_close(&space);
}
