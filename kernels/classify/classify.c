#include "kernels/classify/classify.h"

#include <stdlib.h>

#include "kernels/classify/cells.h"
#include "kernels/classify/machine.h"

enum { MOST_ARRAYS = 24 };

typedef struct {
    const hr_exec *exec;
    const hr_scene_machine *machine;
    hr_error *error;
    hr_scene scene;
    void *arrays[MOST_ARRAYS]; /* all that was allocated; NULL once released */
    int array_count;
    hr_status status; /* of allocating and linking; a failure stays */
} work;

/* After a failure, which `status` keeps, it gives NULL. */
static void *take(work *w, size_t count, size_t size)
{
    void *memory = NULL;
    if (w->status == HR_OK)
        w->status = w->machine->allocate(w->exec, count * size, &memory, w->error);
    return w->arrays[w->array_count++] = w->status == HR_OK ? memory : NULL;
}

#define TAKE(w, array, count) ((array) = take(w, count, sizeof *(array)))

static void give_back(work *w, const void *memory)
{
    for (int i = 0; i < w->array_count; i++) {
        if (w->arrays[i] == memory) {
            w->machine->release(w->exec, w->arrays[i]);
            w->arrays[i] = NULL;
        }
    }
}

static hr_status pass(work *w, hr_scene_pass which, size_t items)
{
    HR_TRY(w->status);
    return w->machine->pass(w->exec, which, &w->scene, items, w->error);
}

static hr_status measure(work *w, hr_extent *wanted, hr_extent *whole)
{
    const size_t others = w->scene.args.rows - w->scene.args.wanted_rows;
    const size_t count = hr_wanted_stretches(&w->scene) + HR_DIVIDE_UP(others, HR_ROWS_PER_EXTENT);
    TAKE(w, w->scene.extents, count);
    HR_TRY(pass(w, HR_PASS_measure_rows, count));
    hr_extent *parts = hr_alloc_data(count, sizeof *parts, w->error);
    if (!parts)
        return HR_NO_MEMORY;
    hr_status status =
        w->machine->get(w->exec, parts, w->scene.extents, count * sizeof *parts, w->error);
    *wanted = *whole = hr_no_extent();
    for (size_t i = 0; i < count && status == HR_OK; i++) {
        for (int axis = 0; axis < 3; axis++) {
            whole->low[axis] = HR_MIN(whole->low[axis], parts[i].low[axis]);
            whole->high[axis] = HR_MAX(whole->high[axis], parts[i].high[axis]);
        }
        if (i < hr_wanted_stretches(&w->scene))
            *wanted = *whole;
    }
    free(parts);
    return status;
}

static int bits_for(int64_t greatest)
{
    int bits = 1;
    while (greatest >> bits)
        bits++;
    return bits;
}

/* Leaves room for half a window on every side, so that no window wraps around. */
static hr_status lay_out(work *w)
{
    const int64_t patch = (int64_t)HR_PATCH_SIDE * HR_VOXEL_STEPS, margin = HR_WINDOW_SIDE / 2;
    hr_scene *scene = &w->scene;
    hr_extent wanted, extent;
    hr_tree checked;
    HR_TRY(measure(w, &wanted, &extent));
    HR_TRY(hr_tree_lay_out(&extent, scene->args.rows, 0, &checked, w->error));
    int64_t span[3];
    for (int axis = 0; axis < 3; axis++) {
        int64_t into_patch = (extent.low[axis] % patch + patch) % patch;
        scene->origin[axis] = extent.low[axis] - into_patch - margin * patch;
        span[axis] = extent.high[axis] - scene->origin[axis];
    }
    for (int axis = 0; axis < 2; axis++) {
        scene->wanted_low[axis] = (int32_t)((wanted.low[axis] - scene->origin[axis]) / patch);
        scene->wanted_high[axis] = (int32_t)((wanted.high[axis] - scene->origin[axis]) / patch);
    }
    scene->x_bits = bits_for(span[0] / patch + margin);
    scene->y_bits = bits_for(span[1] / patch);
    scene->z_bits = bits_for(span[2] / HR_VOXEL_STEPS);
    return HR_OK;
}

static hr_status sort_points(work *w)
{
    hr_scene *scene = &w->scene;
    const size_t rows = scene->args.rows;
    hr_keyed_rows items = {TAKE(w, scene->keys, rows), TAKE(w, scene->order, rows)}, spare;
    TAKE(w, spare.keys, rows);
    TAKE(w, spare.rows, rows);
    HR_TRY(pass(w, HR_PASS_make_key, rows));
    HR_TRY(w->machine->sort(w->exec, &items, &spare, rows, hr_noise_shift(scene) + 1, w->error));
    scene->keys = items.keys;
    scene->order = items.rows;
    give_back(w, spare.keys);
    give_back(w, spare.rows);
    return HR_OK;
}

static hr_status count_starts(work *w, uint32_t *marks, uint32_t *total)
{
    const size_t rows = w->scene.args.rows;
    HR_TRY(w->machine->accumulate(w->exec, marks, rows, w->error));
    return w->machine->get(w->exec, total, marks + rows - 1, sizeof *total, w->error);
}

static hr_status make_cells(work *w)
{
    hr_scene *scene = &w->scene;
    const size_t rows = scene->args.rows;
    TAKE(w, scene->voxel_counts, rows);
    TAKE(w, scene->column_counts, rows);
    TAKE(w, scene->patch_counts, rows);
    HR_TRY(pass(w, HR_PASS_mark_starts, rows));
    HR_TRY(count_starts(w, scene->voxel_counts, &scene->voxel_count));
    HR_TRY(count_starts(w, scene->column_counts, &scene->column_count));
    HR_TRY(count_starts(w, scene->patch_counts, &scene->patch_count));

    TAKE(w, scene->voxels, scene->voxel_count);
    TAKE(w, scene->columns, scene->column_count);
    TAKE(w, scene->patches, scene->patch_count);
    TAKE(w, scene->voxel_centres, (size_t)3 * scene->voxel_count);
    TAKE(w, scene->column_centres, (size_t)3 * scene->column_count);
    HR_TRY(pass(w, HR_PASS_open_cells, rows));
    HR_TRY(pass(w, HR_PASS_fill_voxel, scene->voxel_count));
    HR_TRY(pass(w, HR_PASS_fill_column, scene->column_count));
    HR_TRY(pass(w, HR_PASS_fill_patch, scene->patch_count));
    give_back(w, scene->keys);
    give_back(w, scene->voxel_counts);
    give_back(w, scene->column_counts);
    give_back(w, scene->patch_counts);
    return HR_OK;
}

static hr_status link_cells(work *w, const double *centres, size_t count, hr_scene_pass choose,
                            hr_links **links)
{
    hr_tree tree;
    w->status = hr_index_build(w->exec, centres, count, count, &tree, w->error);
    give_back(w, centres);
    TAKE(w, *links, count);
    w->scene.searched = tree.points;
    w->status = pass(w, choose, count);
    if (w->status == HR_OK)
        w->status = w->machine->link(w->exec, &tree, *links, w->error);
    hr_index_free(w->exec, &tree);
    return w->status;
}

/* Keeps the passes that follow to the voxels on which so many later stages depend. */
static void leave_stages(work *w, int stages)
{
    w->scene.remotest = stages * HR_STAGE_REACH;
}

static hr_status find_clues(work *w, int rounds)
{
    hr_scene *scene = &w->scene;
    leave_stages(w, rounds - 1);
    HR_TRY(link_cells(w, scene->column_centres, scene->column_count, HR_PASS_choose_column_query,
                      &scene->column_links));
    HR_TRY(pass(w, HR_PASS_find_top, scene->column_count));
    HR_TRY(pass(w, HR_PASS_survey_window, scene->patch_count));

    leave_stages(w, rounds);
    HR_TRY(link_cells(w, scene->voxel_centres, scene->voxel_count, HR_PASS_choose_voxel_query,
                      &scene->voxel_links));
    TAKE(w, scene->planes, scene->voxel_count);
    TAKE(w, scene->clues, (size_t)HR_CLUES * scene->voxel_count);
    HR_TRY(pass(w, HR_PASS_find_shape, scene->voxel_count));
    leave_stages(w, rounds - 1);
    return pass(w, HR_PASS_find_clues, scene->voxel_count);
}

static hr_status vote(work *w, const hr_network *networks, int rounds)
{
    hr_scene *scene = &w->scene;
    hr_network *placed = take(w, (size_t)rounds, sizeof *placed);
    TAKE(w, scene->votes, scene->voxel_count);
    TAKE(w, scene->earlier_votes, scene->voxel_count);
    HR_TRY(w->status);
    HR_TRY(w->machine->put(w->exec, placed, networks, (size_t)rounds * sizeof *placed, w->error));
    for (int round = 0; round < rounds; round++) {
        hr_vote *spare = scene->earlier_votes;
        scene->earlier_votes = scene->votes;
        scene->votes = spare;
        scene->round = round;
        scene->network = placed + round;
        if (round > 0)
            HR_TRY(pass(w, HR_PASS_tally_patch, scene->patch_count));
        leave_stages(w, rounds - 1 - round);
        if (round > 0)
            HR_TRY(pass(w, HR_PASS_tally_window, scene->patch_count));
        HR_TRY(pass(w, HR_PASS_cast_vote, scene->voxel_count));
    }
    return scene->inputs ? pass(w, HR_PASS_show_inputs, scene->voxel_count) : HR_OK;
}

static hr_status classify(work *w, const hr_network *networks, int rounds)
{
    const hr_scene *scene = &w->scene;
    HR_TRY(lay_out(w));
    HR_TRY(sort_points(w));
    HR_TRY(make_cells(w));
    if (scene->voxel_count > 0) {
        HR_TRY(find_clues(w, rounds));
        HR_TRY(vote(w, networks, rounds));
        HR_TRY(pass(w, HR_PASS_label_voxel, scene->voxel_count));
    }
    HR_TRY(pass(w, HR_PASS_label_ground, scene->column_count));
    return scene->args.noise ? pass(w, HR_PASS_label_noise, scene->args.wanted_rows) : HR_OK;
}

hr_status hr_classify_with(const hr_exec *exec, const hr_classify_args *args,
                           const hr_network *networks, int rounds, uint8_t *inputs, hr_error *error)
{
    if (args->wanted_rows == 0)
        return HR_OK;
    work w = {.exec = exec,
              .machine = exec->stream ? hr_scene_device() : hr_scene_host(),
              .error = error,
              .scene = {.args = *args}};
    w.scene.inputs = inputs;
    hr_status status = classify(&w, networks, rounds);
    for (int i = 0; i < w.array_count; i++)
        w.machine->release(exec, w.arrays[i]);
    return status;
}

hr_status hr_classify(const hr_exec *exec, const hr_classify_args *args, hr_error *error)
{
    return hr_classify_with(exec, args, hr_fitted_networks, HR_ROUNDS, NULL, error);
}
