#include "kernels/points/arrays.h"
#include "kernels/points/cpu/path.h"
#include "kernels/points/noise_rule.h"

enum { PLACES_PER_TASK = 1 << 15 };

typedef struct {
    const hr_points_path *path;
    const hr_tree *tree;
    hr_reach reach;
    hr_spacings out;
} measurement;

static void measure_batch(void *context, hr_neighbourhoods *batch)
{
    const measurement m = *(const measurement *)context;
    for (int i = 0; i < batch->size; i++) {
        const hr_found found = hr_found_in(batch, i, m.tree, m.reach);
        hr_store_spacing(m.out, &found, m.path->sum_distances(&found));
    }
}

hr_status hr_measure_spacings(const hr_exec *exec, const hr_tree *tree, hr_reach reach,
                              hr_spacings out, hr_error *error)
{
    if (exec->stream)
        return hr_measure_spacings_cuda(exec->stream, tree, reach, out, error);
    hr_visit_nearest(exec, tree, reach, measure_batch,
                     &(measurement){hr_points_path_for(exec->isa), tree, reach, out});
    return HR_OK;
}

typedef struct {
    const hr_tree *tree;
    hr_noise_cells cells;
    const uint32_t *spacings;
    size_t rows;
    uint8_t *noise;
} judgement;

static void add_to_cell(const hr_noise_cells *cells, unsigned long long key, hr_tally more)
{
    if (more.count == 0)
        return;
    for (uint32_t i = hr_first_slot(cells, key);; i = (i + 1) & cells->last_slot) {
        hr_cell_slot *slot = &cells->slots[i];
        unsigned long long found = 0;
        if (__atomic_compare_exchange_n(&slot->key, &found, key, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED) ||
            found == key) {
            __atomic_fetch_add(&slot->tally.count, more.count, __ATOMIC_RELAXED);
            __atomic_fetch_add(&slot->tally.sum, more.sum, __ATOMIC_RELAXED);
            __atomic_fetch_add(&slot->tally.squares, more.squares, __ATOMIC_RELAXED);
            return;
        }
    }
}

/* In the index's order, long runs of points share a cell. */
static void tally_places(void *context, size_t task)
{
    const judgement j = *(const judgement *)context;
    size_t end = HR_MIN((task + 1) * PLACES_PER_TASK, j.tree->count);
    unsigned long long cell = 0;
    hr_tally run = {0};
    for (size_t place = task * PLACES_PER_TASK; place < end; place++) {
        hr_point point = j.tree->points[place];
        if (point.row >= j.tree->wanted_rows)
            continue;
        unsigned long long key = hr_cell_key(&j.cells, point, 0);
        if (key != cell) {
            add_to_cell(&j.cells, cell, run);
            cell = key;
            run = (hr_tally){0};
        }
        hr_tally_spacing(&run, j.spacings[place]);
    }
    add_to_cell(&j.cells, cell, run);
}

static void judge_places(void *context, size_t task)
{
    const judgement j = *(const judgement *)context;
    size_t end = HR_MIN((task + 1) * PLACES_PER_TASK, j.tree->count);
    unsigned long long window = 0;
    double threshold = 0;
    for (size_t place = task * PLACES_PER_TASK; place < end; place++) {
        hr_point point = j.tree->points[place];
        if (point.row >= j.rows)
            continue;
        unsigned long long key = hr_window_key(&j.cells, point);
        if (key != window) {
            window = key;
            threshold = hr_window_threshold(&j.cells, window);
        }
        j.noise[point.row] = hr_is_noise(j.spacings[place], threshold);
    }
}

/* All but the slots. `root` is the tree's. */
static hr_noise_cells lay_out_cells(const hr_tree *tree, const hr_node *root,
                                    const hr_noise_options *options)
{
    int64_t side = hr_to_lattice(options->cell);
    hr_noise_cells cells = {
        .last_slot = 1, .side = (uint32_t)side, .k = options->k, .std_ratio = options->std_ratio};
    size_t most = 1;
    for (int axis = 0; axis < 2; axis++) {
        /* The extra side keeps a window's first cell from lying before the first of all. */
        cells.phase[axis] = (uint32_t)((tree->origin[axis] % side + side) % side + side);
        most *= (size_t)(root->high[axis] / side + 2);
    }
    while (cells.last_slot < 2 * HR_MIN(most, tree->wanted_rows) - 1)
        cells.last_slot = 2 * cells.last_slot + 1;
    return cells;
}

static hr_status judge(const hr_exec *exec, judgement *j, hr_error *error)
{
    size_t bytes = ((size_t)j->cells.last_slot + 1) * sizeof(hr_cell_slot);
    HR_TRY(hr_array_alloc(exec, bytes, 1, &j->cells.slots, error));
    if (exec->stream) {
        HR_TRY(hr_device_fill(exec->stream, j->cells.slots, 0, bytes, error));
        return hr_judge_spacings_cuda(exec->stream, j->tree, &j->cells, j->spacings, j->rows,
                                      j->noise, error);
    }
    memset(j->cells.slots, 0, bytes);
    size_t tasks = HR_DIVIDE_UP(j->tree->count, PLACES_PER_TASK);
    hr_parallel_for(exec->pool, tasks, tally_places, j);
    hr_parallel_for(exec->pool, tasks, judge_places, j);
    return HR_OK;
}

hr_status hr_mark_noise(const hr_exec *exec, const hr_tree *tree, const hr_noise_options *options,
                        size_t rows, uint8_t *noise, hr_error *error)
{
    if (rows == 0)
        return HR_OK;
    hr_node root;
    HR_TRY(hr_array_to_host(exec, &root, tree->nodes + 1, sizeof root, error));
    hr_spacings out = {0};
    HR_TRY(hr_array_alloc(exec, tree->count, sizeof *out.spacings, &out.spacings, error));
    judgement j = {tree, lay_out_cells(tree, &root, options), out.spacings, rows, NULL};
    j.noise = noise;
    hr_status status =
        hr_measure_spacings(exec, tree, hr_reach_of(options->k, options->radius), out, error);
    if (status == HR_OK)
        status = judge(exec, &j, error);
    hr_array_free(exec, j.cells.slots);
    hr_array_free(exec, out.spacings);
    return status;
}
