/* The arithmetic of voxels.h. */
#pragma once

#include "kernels/points/duplicates.h"
#include "kernels/points/store.h"
#include "kernels/points/voxels.h"

/* Cells are counted from the one that holds the tree's lowest corner. */
typedef struct {
    hr_tree tree;
    hr_voxel_args args;
    uint32_t side;     /* in steps */
    uint32_t phase[3]; /* steps from that cell's corner to the tree's */
    int64_t first_cell[3];
    uint32_t hidden_column; /* an x beyond all cells, which hidden points are sorted into */
    int bits[3];            /* that a cell's number takes */
} hr_voxel_grid;

/* Where the three numbers do not fit one key, points are sorted by z and then by x and y. */
typedef struct {
    int first_axis, end_axis, bits;
} hr_sort_pass;

HR_INLINE int hr_plan_passes(const hr_voxel_grid *grid, hr_sort_pass passes[2])
{
    const int across = grid->bits[0] + grid->bits[1];
    const hr_sort_pass all = {0, 3, across + grid->bits[2]}, by_z = {2, 3, grid->bits[2]},
                       by_x_and_y = {0, 2, across};
    passes[0] = all.bits <= 64 ? all : by_z;
    passes[1] = by_x_and_y;
    return all.bits <= 64 ? 1 : 2;
}

HR_INLINE uint32_t hr_cell_along(const hr_voxel_grid *grid, hr_point point, int axis)
{
    if (point.row == UINT32_MAX)
        return axis == 0 ? grid->hidden_column : 0;
    return ((uint32_t)point.at[axis] + grid->phase[axis]) / grid->side;
}

HR_INLINE uint64_t hr_voxel_key(const hr_voxel_grid *grid, hr_sort_pass pass, uint32_t place)
{
    const hr_point point = grid->tree.points[place];
    uint64_t key = 0;
    for (int axis = 0; axis < 3; axis++)
        if (axis >= pass.first_axis && axis < pass.end_axis)
            key = key << grid->bits[axis] | hr_cell_along(grid, point, axis);
    return key;
}

/* One voxel. Its points are taken relative to its corner, so that no block's origin shows. */
typedef struct {
    const hr_voxel_grid *grid;
    const uint32_t *places;
    int64_t count;
    int64_t corner[3]; /* in the tree's steps */
    int64_t sum[3];
} hr_voxel;

/* With no points yet: the one that holds order[start]. */
HR_INLINE hr_voxel hr_voxel_around(const hr_voxel_grid *grid, const uint32_t *order, size_t start)
{
    hr_voxel voxel = {grid, order + start, 0, {0, 0, 0}, {0, 0, 0}};
    const hr_point point = grid->tree.points[order[start]];
    for (int axis = 0; axis < 3; axis++)
        voxel.corner[axis] =
            (int64_t)hr_cell_along(grid, point, axis) * grid->side - grid->phase[axis];
    return voxel;
}

/* A hidden point lies farther out than any voxel reaches. */
HR_INLINE bool hr_voxel_holds(const hr_voxel *voxel, hr_point point)
{
    bool holds = true;
    for (int axis = 0; axis < 3; axis++)
        holds = holds && (uint64_t)(point.at[axis] - voxel->corner[axis]) < voxel->grid->side;
    return holds;
}

HR_INLINE void hr_fill_voxel(hr_voxel *voxel, size_t most)
{
    for (; (size_t)voxel->count < most; voxel->count++) {
        const hr_point point = voxel->grid->tree.points[voxel->places[voxel->count]];
        if (!hr_voxel_holds(voxel, point))
            return;
        for (int axis = 0; axis < 3; axis++)
            voxel->sum[axis] += point.at[axis] - voxel->corner[axis];
    }
}

/* From the centroid, in steps times the count. */
HR_INLINE double hr_member_offset(const hr_voxel *voxel, hr_point point, int axis)
{
    return (double)((point.at[axis] - voxel->corner[axis]) * voxel->count - voxel->sum[axis]);
}

HR_INLINE double hr_member_square(const hr_voxel *voxel, hr_point point)
{
    double x = hr_member_offset(voxel, point, 0), y = hr_member_offset(voxel, point, 1),
           z = hr_member_offset(voxel, point, 2);
    return x * x + y * y + z * z;
}

HR_INLINE bool hr_member_precedes(const hr_voxel *voxel, uint32_t first, uint32_t second)
{
    const hr_point a = voxel->grid->tree.points[first], b = voxel->grid->tree.points[second];
    const double a_square = hr_member_square(voxel, a), b_square = hr_member_square(voxel, b);
    if (a_square != b_square)
        return a_square < b_square;
    for (int axis = 0; axis < 3; axis++)
        if (a.at[axis] != b.at[axis])
            return a.at[axis] < b.at[axis];
    return voxel->grid->args.origins[a.row] < voxel->grid->args.origins[b.row];
}

/* Whether a voxel that belongs to a query starts at that entry of the sorted places. */
HR_INLINE bool hr_starts_own_voxel(const hr_voxel_grid *grid, const uint32_t *order, size_t start)
{
    const hr_point *points = grid->tree.points;
    if (points[order[start]].row == UINT32_MAX)
        return false;
    hr_voxel voxel = hr_voxel_around(grid, order, start);
    if (start > 0 && hr_voxel_holds(&voxel, points[order[start - 1]]))
        return false;
    hr_fill_voxel(&voxel, grid->tree.count - start);
    uint32_t first = voxel.places[0];
    for (int64_t i = 1; i < voxel.count; i++)
        first = hr_member_precedes(&voxel, voxel.places[i], first) ? voxel.places[i] : first;
    return points[first].row < grid->tree.wanted_rows;
}

/* Leaves the first members' places in `list`, and returns how many they are. */
HR_INLINE int hr_list_members(const hr_voxel *voxel, uint32_t *list)
{
    const int most = voxel->grid->args.most_members;
    int listed = 0;
    for (int64_t i = 0; i < voxel->count; i++) {
        const uint32_t place = voxel->places[i];
        if (listed == most && !hr_member_precedes(voxel, place, list[most - 1]))
            continue;
        listed += listed < most;
        int entry = listed - 1;
        for (; entry > 0 && hr_member_precedes(voxel, place, list[entry - 1]); entry--)
            list[entry] = list[entry - 1];
        list[entry] = place;
    }
    return listed;
}

HR_INLINE void hr_store_voxel(const hr_voxel_grid *grid, const hr_voxel_list *list, size_t number,
                              const hr_voxel_fields *out)
{
    hr_voxel voxel = hr_voxel_around(grid, list->order, list->starts[number]);
    hr_fill_voxel(&voxel, grid->tree.count - list->starts[number]);
    const double count = (double)voxel.count;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t cell =
            grid->first_cell[axis] + (voxel.corner[axis] + grid->phase[axis]) / grid->side;
        out->cells[3 * number + axis] = cell;
        out->centroids[3 * number + axis] =
            ((double)(cell * grid->side) + (double)voxel.sum[axis] / count) / HR_STEPS_PER_METRE /
            grid->args.metres_per_unit[axis];
    }
    out->counts[number] = (int32_t)voxel.count;

    const size_t first = number * (size_t)grid->args.most_members;
    const int listed = hr_list_members(&voxel, (uint32_t *)out->members + first);
    for (int i = 0; i < grid->args.most_members; i++) {
        const bool exists = i < listed;
        const hr_point point = grid->tree.points[exists ? out->members[first + i] : 0];
        out->members[first + i] =
            exists ? hr_listed_row(grid->args.origins[point.row]) : HR_NO_POINT;
        for (int axis = 0; out->offsets && axis < 3; axis++)
            hr_store_float(&out->offsets[3 * (first + i) + axis],
                           hr_member_offset(&voxel, point, axis) / (count * HR_STEPS_PER_METRE),
                           exists);
    }
}

HR_CUDA_ENTRY hr_status hr_find_voxels_cuda(hr_stream *stream, const hr_voxel_grid *grid,
                                            hr_voxel_list *list, hr_error *error);
HR_CUDA_ENTRY hr_status hr_describe_voxels_cuda(hr_stream *stream, const hr_voxel_grid *grid,
                                                const hr_voxel_list *list,
                                                const hr_voxel_fields *out, hr_error *error);
