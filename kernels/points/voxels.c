#include "kernels/points/arrays.h"
#include "kernels/points/voxel_grid.h"

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
    PLACES_PER_TASK = 1 << 14,
    VOXELS_PER_TASK = 1024
};

static hr_status lay_out_grid(const hr_exec *exec, const hr_tree *tree, const hr_voxel_args *args,
                              hr_voxel_grid *grid, hr_error *error)
{
    hr_node root;
    HR_TRY(hr_array_to_host(exec, &root, tree->nodes + 1, sizeof root, error));
    int64_t side = hr_to_lattice(args->size);
    *grid = (hr_voxel_grid){.tree = *tree, .args = *args, .side = (uint32_t)side};
    for (int axis = 0; axis < 3; axis++) {
        int64_t phase = (tree->origin[axis] % side + side) % side;
        grid->phase[axis] = (uint32_t)phase;
        grid->first_cell[axis] = (tree->origin[axis] - phase) / side;
        uint32_t beyond = (uint32_t)((root.high[axis] + phase) / side + 1);
        grid->bits[axis] = 32 - __builtin_clz(beyond);
        if (axis == 0)
            grid->hidden_column = beyond;
    }
    return HR_OK;
}

typedef struct {
    const hr_voxel_grid *grid;
    hr_sort_pass pass;
    uint64_t *keys, *spare_keys;
    uint32_t *order, *spare;
} sorting;

static void make_keys(void *context, size_t task)
{
    const sorting *s = context;
    size_t end = HR_MIN((task + 1) * PLACES_PER_TASK, s->grid->tree.count);
    for (size_t i = task * PLACES_PER_TASK; i < end; i++)
        s->keys[i] = hr_voxel_key(s->grid, s->pass, s->order[i]);
}

static void sort_by_digit(sorting *s, int shift)
{
    const sorting from = *s;
    uint32_t count = s->grid->tree.count, starts[DIGITS + 1] = {0};
    for (uint32_t i = 0; i < count; i++)
        starts[(from.keys[i] >> shift) % DIGITS + 1]++;
    for (int digit = 0; digit < DIGITS; digit++)
        starts[digit + 1] += starts[digit];
    for (uint32_t i = 0; i < count; i++) {
        uint32_t to = starts[(from.keys[i] >> shift) % DIGITS]++;
        from.spare_keys[to] = from.keys[i];
        from.spare[to] = from.order[i];
    }
    *s = (sorting){from.grid, from.pass, from.spare_keys, from.keys, from.spare, from.order};
}

static void sort_places(hr_pool *pool, sorting *s)
{
    uint32_t count = s->grid->tree.count;
    for (uint32_t place = 0; place < count; place++)
        s->order[place] = place;
    hr_sort_pass passes[2];
    for (int i = 0, pass_count = hr_plan_passes(s->grid, passes); i < pass_count; i++) {
        s->pass = passes[i];
        hr_parallel_for(pool, HR_DIVIDE_UP(count, PLACES_PER_TASK), make_keys, s);
        for (int shift = 0; shift < s->pass.bits; shift += DIGIT_BITS)
            sort_by_digit(s, shift);
    }
}

static void flag_starts(void *context, size_t task)
{
    const sorting *s = context;
    size_t end = HR_MIN((task + 1) * PLACES_PER_TASK, s->grid->tree.count);
    for (size_t i = task * PLACES_PER_TASK; i < end; i++)
        s->spare[i] = hr_starts_own_voxel(s->grid, s->order, i);
}

static hr_status find_on_cpu(hr_pool *pool, const hr_voxel_grid *grid, hr_voxel_list *list,
                             hr_error *error)
{
    uint32_t count = grid->tree.count;
    sorting s = {.grid = grid,
                 .keys = hr_alloc_data(count, sizeof *s.keys, error),
                 .spare_keys = hr_alloc_data(count, sizeof *s.keys, error),
                 .order = list->order,
                 .spare = list->starts};
    hr_status status = s.keys && s.spare_keys ? HR_OK : HR_NO_MEMORY;
    if (status == HR_OK) {
        sort_places(pool, &s);
        hr_parallel_for(pool, HR_DIVIDE_UP(count, PLACES_PER_TASK), flag_starts, &s);
        *list = (hr_voxel_list){s.order, s.spare, 0};
        for (uint32_t i = 0; i < count; i++)
            if (list->starts[i])
                list->starts[list->count++] = i;
    }
    free(s.keys);
    free(s.spare_keys);
    return status;
}

hr_status hr_find_voxels(const hr_exec *exec, const hr_tree *tree, const hr_voxel_args *args,
                         hr_voxel_list *list, hr_error *error)
{
    *list = (hr_voxel_list){0};
    hr_voxel_grid grid;
    HR_TRY(lay_out_grid(exec, tree, args, &grid, error));
    HR_TRY(hr_array_alloc(exec, tree->count, sizeof *list->order, &list->order, error));
    HR_TRY(hr_array_alloc(exec, tree->count, sizeof *list->starts, &list->starts, error));
    return exec->stream ? hr_find_voxels_cuda(exec->stream, &grid, list, error)
                        : find_on_cpu(exec->pool, &grid, list, error);
}

void hr_voxel_list_free(const hr_exec *exec, hr_voxel_list *list)
{
    hr_array_free(exec, list->order);
    hr_array_free(exec, list->starts);
    *list = (hr_voxel_list){0};
}

typedef struct {
    hr_voxel_grid grid;
    const hr_voxel_list *list;
    const hr_voxel_fields *out;
} description;

static void describe_some(void *context, size_t task)
{
    const description *d = context;
    size_t end = HR_MIN((task + 1) * VOXELS_PER_TASK, d->list->count);
    for (size_t number = task * VOXELS_PER_TASK; number < end; number++)
        hr_store_voxel(&d->grid, d->list, number, d->out);
}

hr_status hr_describe_voxels(const hr_exec *exec, const hr_tree *tree, const hr_voxel_args *args,
                             const hr_voxel_list *list, const hr_voxel_fields *out, hr_error *error)
{
    description d = {.list = list, .out = out};
    HR_TRY(lay_out_grid(exec, tree, args, &d.grid, error));
    if (exec->stream)
        return hr_describe_voxels_cuda(exec->stream, &d.grid, list, out, error);
    hr_parallel_for(exec->pool, HR_DIVIDE_UP(list->count, VOXELS_PER_TASK), describe_some, &d);
    return HR_OK;
}
