/* The passes that gather points into voxels, columns and patches. */
#pragma once

#include "kernels/classify/scene.h"

/* With no ground in sight, a point is on a very wide roof or a closed canopy. */
#define HR_ASSUMED_HEIGHT 8.0F

HR_INLINE float hr_height_of(const hr_scene *scene, uint32_t row)
{
    float height = scene->args.height[row];
    return isnan(height) ? HR_ASSUMED_HEIGHT : height;
}

HR_INLINE int32_t hr_millimetres_up(const hr_scene *scene, uint32_t row)
{
    return (int32_t)(1000 * hr_least(hr_most(hr_height_of(scene, row), -1e3F), 1e3F));
}

HR_INLINE int32_t hr_steps_of(const hr_scene *scene, size_t row, int axis)
{
    return (int32_t)(hr_to_lattice(scene->args.positions[3 * row + axis]) - scene->origin[axis]);
}

HR_INLINE int hr_column_shift(const hr_scene *scene)
{
    return scene->z_bits + 1;
}

HR_INLINE int hr_patch_shift(const hr_scene *scene)
{
    return hr_column_shift(scene) + HR_PATCH_COLUMN_BITS;
}

HR_INLINE int hr_noise_shift(const hr_scene *scene)
{
    return hr_patch_shift(scene) + scene->x_bits + scene->y_bits;
}

HR_INLINE bool hr_key_is_noise(const hr_scene *scene, uint64_t key)
{
    return key >> hr_noise_shift(scene);
}

HR_INLINE bool hr_key_is_ground(const hr_scene *scene, uint64_t key)
{
    return (key >> scene->z_bits) & 1;
}

/* The wanted rows have the first stretches to themselves. */
HR_INLINE size_t hr_wanted_stretches(const hr_scene *scene)
{
    return HR_DIVIDE_UP(scene->args.wanted_rows, HR_ROWS_PER_EXTENT);
}

HR_INLINE void hr_measure_rows(const hr_scene *scene, size_t stretch)
{
    const size_t wanted = hr_wanted_stretches(scene);
    const size_t first = stretch < wanted
                             ? stretch * HR_ROWS_PER_EXTENT
                             : scene->args.wanted_rows + (stretch - wanted) * HR_ROWS_PER_EXTENT;
    const size_t limit = stretch < wanted ? scene->args.wanted_rows : scene->args.rows;
    hr_extent extent = hr_no_extent();
    for (size_t row = first; row < HR_MIN(first + HR_ROWS_PER_EXTENT, limit); row++)
        hr_extend(&extent, scene->args.positions + 3 * row);
    scene->extents[stretch] = extent;
}

HR_INLINE void hr_make_key(const hr_scene *scene, size_t row)
{
    uint32_t x = (uint32_t)hr_steps_of(scene, row, 0) / HR_VOXEL_STEPS;
    uint32_t y = (uint32_t)hr_steps_of(scene, row, 1) / HR_VOXEL_STEPS;
    uint32_t z = (uint32_t)hr_steps_of(scene, row, 2) / HR_VOXEL_STEPS;
    uint64_t patch = (uint64_t)(y / HR_PATCH_SIDE) << scene->x_bits | x / HR_PATCH_SIDE;
    uint64_t column = y % HR_PATCH_SIDE * HR_PATCH_SIDE + x % HR_PATCH_SIDE;
    uint64_t key = patch << hr_patch_shift(scene) | column << hr_column_shift(scene) |
                   (scene->args.ground[row] ? 1U << scene->z_bits : z);
    bool is_noise = scene->args.noise && scene->args.noise[row];
    scene->keys[row] = is_noise ? (uint64_t)1 << hr_noise_shift(scene) : key;
    scene->order[row] = (uint32_t)row;
}

/* Leaves ones and zeros, for running sums. */
HR_INLINE void hr_mark_starts(const hr_scene *scene, size_t point)
{
    uint64_t key = scene->keys[point];
    uint64_t change = point > 0 ? key ^ scene->keys[point - 1] : UINT64_MAX;
    if (hr_key_is_noise(scene, key))
        change = 0;
    scene->voxel_counts[point] = change != 0 && !hr_key_is_ground(scene, key);
    scene->column_counts[point] = change >> hr_column_shift(scene) != 0;
    scene->patch_counts[point] = change >> hr_patch_shift(scene) != 0;
}

HR_INLINE bool hr_starts_cell(const uint32_t *counts, size_t point)
{
    return counts[point] != (point > 0 ? counts[point - 1] : 0);
}

/* Tells each cell where it starts. A column's first point waits in `first_ground`. */
HR_INLINE void hr_open_cells(const hr_scene *scene, size_t point)
{
    uint32_t column = scene->column_counts[point] - 1, patch = scene->patch_counts[point] - 1;
    bool starts_voxel = hr_starts_cell(scene->voxel_counts, point);
    if (starts_voxel) {
        hr_voxel *voxel = &scene->voxels[scene->voxel_counts[point] - 1];
        voxel->first = (uint32_t)point;
        voxel->column = column;
    }
    if (hr_starts_cell(scene->column_counts, point)) {
        scene->columns[column].first_voxel = scene->voxel_counts[point] - starts_voxel;
        scene->columns[column].first_ground = (uint32_t)point;
        scene->columns[column].patch = patch;
    }
    if (hr_starts_cell(scene->patch_counts, point)) {
        scene->patches[patch].first_column = column;
        scene->patches[patch].place = (uint32_t)(scene->keys[point] >> hr_patch_shift(scene));
    }
}

/* How many sorted points from `first` on have its key. */
HR_INLINE uint32_t hr_run_length(const hr_scene *scene, uint32_t first)
{
    uint32_t end = first + 1;
    while (end < scene->args.rows && scene->keys[end] == scene->keys[first])
        end++;
    return end - first;
}

HR_INLINE uint8_t hr_remoteness_of(const hr_scene *scene, const int32_t *at)
{
    int32_t most = 0;
    for (int axis = 0; axis < 2; axis++) {
        const int32_t patch = at[axis] / (HR_PATCH_SIDE * HR_VOXEL_STEPS);
        most = HR_MAX(most, scene->wanted_low[axis] - patch);
        most = HR_MAX(most, patch - scene->wanted_high[axis]);
    }
    return (uint8_t)HR_MIN(most, UINT8_MAX);
}

HR_INLINE void hr_fill_voxel(const hr_scene *scene, size_t index)
{
    const hr_classify_args *args = &scene->args;
    hr_voxel *voxel = &scene->voxels[index];
    const uint32_t points = hr_run_length(scene, voxel->first);
    int64_t sums[3] = {0, 0, 0}, millimetres = 0;
    uint32_t passed = 0, later = 0;
    for (uint32_t i = 0; i < points; i++) {
        uint32_t row = scene->order[voxel->first + i];
        for (int axis = 0; axis < 3; axis++)
            sums[axis] += hr_steps_of(scene, row, axis);
        millimetres += hr_millimetres_up(scene, row);
        /* Files without returns have zeros, in one field or in both. */
        int number = args->return_number ? args->return_number[row] : 0;
        passed += number > 0 && number < args->number_of_returns[row];
        later += number > 1 && number <= args->number_of_returns[row];
    }
    for (int axis = 0; axis < 3; axis++) {
        voxel->at[axis] = (int32_t)(sums[axis] / points);
        scene->voxel_centres[3 * index + axis] = voxel->at[axis] / HR_STEPS_PER_METRE;
    }
    voxel->points = points;
    voxel->remoteness = hr_remoteness_of(scene, voxel->at);
    voxel->height = (float)millimetres / (1000 * (float)points);
    voxel->passed = hr_byte_of((float)passed / (float)points);
    voxel->later = hr_byte_of((float)later / (float)points);
}

HR_INLINE void hr_fill_column(const hr_scene *scene, size_t index)
{
    hr_column *column = &scene->columns[index];
    uint32_t end = index + 1 < scene->column_count ? column[1].first_voxel : scene->voxel_count;
    const uint32_t first_point = column->first_ground;
    int64_t sums[2] = {0, 0}, millimetres = 0;
    column->voxels = end - column->first_voxel;
    column->bottom = column->voxels ? scene->voxels[column->first_voxel].at[2] : -1;
    column->top = column->voxels ? scene->voxels[end - 1].at[2] : -1;
    for (uint32_t i = column->first_voxel; i < end; i++) {
        column->first_ground += scene->voxels[i].points;
        for (int axis = 0; axis < 2; axis++)
            sums[axis] += scene->voxels[i].at[axis];
    }

    const uint32_t first = column->first_ground;
    bool has_ground = first < scene->args.rows && scene->column_counts[first] == index + 1 &&
                      hr_key_is_ground(scene, scene->keys[first]);
    column->ground_points = has_ground ? hr_run_length(scene, first) : 0;
    for (uint32_t i = 0; i < column->ground_points; i++) {
        const int32_t up = hr_millimetres_up(scene, scene->order[first + i]);
        millimetres += HR_MIN(HR_MAX(up, -up), 200);
        for (int axis = 0; axis < 2; axis++)
            sums[axis] += hr_steps_of(scene, scene->order[first + i], axis);
    }
    column->points = first + column->ground_points - first_point;
    column->bumps = (float)millimetres / (1000 * hr_most((float)column->ground_points, 1));
    for (int axis = 0; axis < 2; axis++) {
        int64_t mean = sums[axis] / (column->voxels + column->ground_points);
        scene->column_centres[3 * index + axis] = (double)mean / HR_STEPS_PER_METRE;
    }
    scene->column_centres[3 * index + 2] = 0;
}

/* A binary search for each row, side by side and without branches. Places are distinct, so a patch
 * is no further from another in the list than its place is. */
HR_INLINE void hr_find_window(const hr_scene *scene, uint32_t index)
{
    hr_patch *patch = &scene->patches[index];
    const uint32_t farthest = (HR_WINDOW_SIDE / 2 << scene->x_bits) + HR_WINDOW_SIDE;
    const uint32_t lowest = index - HR_MIN(index, farthest);
    uint32_t firsts[HR_WINDOW_SIDE], lasts[HR_WINDOW_SIDE], found[HR_WINDOW_SIDE];
    for (int row = 0; row < HR_WINDOW_SIDE; row++) {
        firsts[row] = hr_window_row(scene, patch, row, &lasts[row]);
        found[row] = lowest;
    }
    /* One more than the patches that may come before a row's first. */
    for (uint32_t left = HR_MIN(index + farthest, scene->patch_count) - lowest + 1; left > 1;
         left -= left / 2)
        for (int row = 0; row < HR_WINDOW_SIDE; row++)
            found[row] +=
                left / 2 * (scene->patches[found[row] + left / 2 - 1].place < firsts[row]);
    for (int row = 0; row < HR_WINDOW_SIDE; row++) {
        uint32_t end = found[row];
        while (end < scene->patch_count && scene->patches[end].place <= lasts[row])
            end++;
        patch->window[row] = found[row];
        patch->window_lengths[row] = (uint8_t)(end - found[row]);
    }
}

HR_INLINE void hr_fill_patch(const hr_scene *scene, size_t index)
{
    hr_patch *patch = &scene->patches[index];
    uint32_t end = index + 1 < scene->patch_count ? patch[1].first_column : scene->column_count;
    patch->columns = end - patch->first_column;
    const uint32_t first_voxel = scene->columns[patch->first_column].first_voxel;
    const uint32_t end_voxel = scene->columns[end - 1].first_voxel + scene->columns[end - 1].voxels;
    uint32_t passed = 0, low = 0;
    for (uint32_t i = first_voxel; i < end_voxel; i++) {
        passed += scene->voxels[i].passed;
        low += scene->voxels[i].height < 0.5F;
    }
    patch->bumps = patch->ground_columns = 0;
    for (uint32_t i = patch->first_column; i < end; i++) {
        patch->bumps += scene->columns[i].bumps;
        patch->ground_columns += (float)(scene->columns[i].ground_points > 0);
    }
    patch->low_voxels = (float)low;
    patch->multiple = (float)passed / 255;
    patch->voxels = (float)(end_voxel - first_voxel);
    if (end_voxel > first_voxel)
        hr_find_window(scene, (uint32_t)index);
}
