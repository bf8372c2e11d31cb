/* What a voxel's surroundings say about it. Each clue is a byte, and each is measured over a number
 * of neighbours rather than a distance, so that its scale follows the density. Changing one means
 * fitting the networks again. */
#pragma once

#include "kernels/classify/cells.h"
#include "kernels/points/shape.h"

enum {
    /* Height: grass and cars are low. It is given at three scales. */
    HR_CLUE_KNEE_HEIGHT,
    HR_CLUE_STOREY_HEIGHT,
    HR_CLUE_HEIGHT,
    /* The shape of the nearest few, and of all the links: roofs are thin, and wires are lines. */
    HR_CLUE_SPACING,
    HR_CLUE_NEAR_ROUGHNESS,
    HR_CLUE_NEAR_LEVELNESS,
    HR_CLUE_OWN_ROUGHNESS,
    HR_CLUE_ROUGHNESS,
    HR_CLUE_THICKNESS,
    HR_CLUE_BREADTH,
    HR_CLUE_LEVELNESS,
    HR_CLUE_UPRIGHTNESS,
    HR_CLUE_LINKS,
    /* The neighbours' planes: a ridge or an eave is rough, but lies on a smooth neighbour's. */
    HR_CLUE_BEST_PLANE,
    HR_CLUE_SHARED_PLANES,
    HR_CLUE_PARALLEL_PLANES,
    /* The means of the shape clues from HR_CLUE_NEAR_ROUGHNESS on, over the links. */
    HR_CLUE_MEAN_SHAPE,
    HR_CLUE_LAST_MEAN_SHAPE = HR_CLUE_MEAN_SHAPE + HR_CLUE_LEVELNESS - HR_CLUE_NEAR_ROUGHNESS,
    /* Pulses pass through leaves. The widest share also tells whether returns were recorded. */
    HR_CLUE_PASSED,
    HR_CLUE_LATER,
    HR_CLUE_MEAN_PASSED,
    HR_CLUE_MEAN_LATER,
    HR_CLUE_WINDOW_PASSED,
    /* Seen from above: nothing shows under a roof. */
    HR_CLUE_GROUND_BENEATH,
    HR_CLUE_COVER,
    HR_CLUE_DEPTH,
    HR_CLUE_SPARSENESS,
    HR_CLUE_BARE_COLUMNS,
    HR_CLUE_OPEN_COLUMNS,
    HR_CLUE_DEEP_COLUMNS,
    HR_CLUE_HIGHER_COLUMNS,
    HR_CLUE_LOWER_COLUMNS,
    HR_CLUE_EVEN_COLUMNS,
    HR_CLUE_HIGHEST_COLUMN,
    HR_CLUE_FULLNESS,
    /* A scan line's slice of a tree is as flat as a wall, but the tops of several lines are not. */
    HR_CLUE_TOP_ROUGHNESS,
    HR_CLUE_TOP_LEVELNESS,
    /* Cars stand on smooth, clear ground, and shrubs do not. */
    HR_CLUE_WINDOW_BUMPS,
    HR_CLUE_WINDOW_UNDERGROWTH,
    HR_CLUE_COUNT,
};

enum { HR_NEAR_LINKS = 7, HR_MEAN_SHAPES = HR_CLUE_LAST_MEAN_SHAPE - HR_CLUE_MEAN_SHAPE + 1 };

#define HR_ON_PLANE 0.12F /* metres */

HR_INLINE uint8_t *hr_clues_of(const hr_scene *scene, size_t voxel)
{
    return scene->clues + voxel * HR_CLUES;
}

/* How far a place lies from a voxel's plane. */
HR_INLINE float hr_off_plane(const hr_plane *plane, const int32_t *voxel, const int32_t *place)
{
    float along = 0;
    for (int axis = 0; axis < 3; axis++)
        along += plane->normal[axis] * (float)(place[axis] - voxel[axis]);
    return fabsf(along * HR_METRES_PER_STEP - plane->offset);
}

typedef struct {
    float spread[3]; /* deviations in metres, descending */
    hr_plane plane;
    float uprightness; /* of the longest axis */
} hr_fit;

/* What a plane is fitted to. A pass that fits planes is in two halves, so that the host can solve
 * many eigenproblems at once between them. */
typedef struct {
    hr_triple sum;
    uint32_t count;
} hr_sample;

HR_INLINE void hr_take_sample(const hr_offset_sums *sums, uint32_t count, hr_sample *sample,
                              hr_symmetric *scatter)
{
    hr_symmetric products = {(double)sums->xx, (double)sums->yy, (double)sums->zz,
                             (double)sums->xy, (double)sums->yz, (double)sums->zx};
    sample->sum = hr_triple_of((double)sums->x, (double)sums->y, (double)sums->z);
    sample->count = count;
    *scatter = hr_scatter_matrix(count, sample->sum, &products);
}

HR_INLINE hr_fit hr_fit_plane(hr_sample sample, hr_eigen eigen)
{
    const uint32_t count = sample.count;
    const float to_metres = HR_METRES_PER_STEP / (float)count;
    hr_fit fit;
    for (int i = 0; i < 3; i++)
        fit.spread[i] = sqrtf(hr_most((float)eigen.values[i], 0)) * to_metres;
    /* Three points always lie on a plane, so so few say nothing of smoothness. */
    if (count < 5)
        fit.spread[2] = hr_most(fit.spread[2], 0.2F);
    fit.plane.normal[0] = (float)eigen.minor.x;
    fit.plane.normal[1] = (float)eigen.minor.y;
    fit.plane.normal[2] = (float)eigen.minor.z;
    fit.plane.offset = (float)hr_dot(eigen.minor, sample.sum) * to_metres;
    fit.uprightness = fabsf((float)eigen.major.z);
    return fit;
}

/* The mean distance of the voxel's own points from its plane. */
HR_INLINE float hr_own_roughness(const hr_scene *scene, const hr_voxel *voxel,
                                 const hr_plane *plane)
{
    int64_t steps = 0;
    for (uint32_t i = 0; i < voxel->points; i++) {
        int32_t at[3];
        for (int axis = 0; axis < 3; axis++)
            at[axis] = hr_steps_of(scene, scene->order[voxel->first + i], axis);
        steps += (int32_t)(hr_off_plane(plane, voxel->at, at) * (float)HR_STEPS_PER_METRE);
    }
    return (float)steps * HR_METRES_PER_STEP / (float)voxel->points;
}

HR_INLINE hr_point hr_centre_of(const hr_voxel *voxel)
{
    hr_point centre = {{voxel->at[0], voxel->at[1], voxel->at[2]}, 0};
    return centre;
}

HR_INLINE bool hr_sample_shape(const hr_scene *scene, size_t index, hr_sample *samples,
                               hr_symmetric *scatters)
{
    if (!hr_is_needed(scene, index))
        return false;
    const hr_voxel *voxel = &scene->voxels[index];
    const hr_links *links = &scene->voxel_links[index];
    const uint32_t near_links = HR_MIN((uint32_t)links->count, (uint32_t)HR_NEAR_LINKS);
    hr_offset_sums near_sums = {0, 0, 0, 0, 0, 0, 0, 0, 0};
    for (uint32_t i = 0; i < near_links; i++)
        hr_add_offset(&near_sums, hr_centre_of(&scene->voxels[links->to[i]]), hr_centre_of(voxel));
    hr_offset_sums sums = near_sums;
    for (uint32_t i = near_links; i < links->count; i++)
        hr_add_offset(&sums, hr_centre_of(&scene->voxels[links->to[i]]), hr_centre_of(voxel));
    hr_take_sample(&near_sums, near_links + 1, &samples[0], &scatters[0]);
    hr_take_sample(&sums, links->count + 1U, &samples[1], &scatters[1]);
    return true;
}

HR_INLINE void hr_find_shape(const hr_scene *scene, size_t index, const hr_sample *samples,
                             const hr_eigen *eigens)
{
    const hr_voxel *voxel = &scene->voxels[index];
    const hr_fit near = hr_fit_plane(samples[0], eigens[0]);
    const hr_fit wide = hr_fit_plane(samples[1], eigens[1]);
    scene->planes[index] = near.plane;

    uint8_t *clues = hr_clues_of(scene, index);
    const float length = wide.spread[0] + 1e-3F;
    clues[HR_CLUE_SPACING] = hr_squeezed(length, 0.7F);
    clues[HR_CLUE_NEAR_ROUGHNESS] = hr_squeezed(near.spread[2], 0.06F);
    clues[HR_CLUE_NEAR_LEVELNESS] = hr_byte_of(fabsf(near.plane.normal[2]));
    clues[HR_CLUE_OWN_ROUGHNESS] = hr_squeezed(hr_own_roughness(scene, voxel, &near.plane), 0.06F);
    clues[HR_CLUE_ROUGHNESS] = hr_squeezed(wide.spread[2], 0.1F);
    clues[HR_CLUE_THICKNESS] = hr_byte_of(wide.spread[2] / length);
    clues[HR_CLUE_BREADTH] = hr_byte_of(wide.spread[1] / length);
    clues[HR_CLUE_LEVELNESS] = hr_byte_of(fabsf(wide.plane.normal[2]));
    clues[HR_CLUE_UPRIGHTNESS] = hr_byte_of(wide.uprightness);
    clues[HR_CLUE_LINKS] = hr_byte_of((float)(samples[1].count - 1) / (float)HR_LINKS);
}

HR_INLINE const hr_voxel *hr_top_of(const hr_scene *scene, const hr_column *column)
{
    return &scene->voxels[column->first_voxel + column->voxels - 1];
}

/* The tops of the linked columns, leaving out those beyond a step in height. */
HR_INLINE bool hr_sample_top(const hr_scene *scene, size_t index, hr_sample *sample,
                             hr_symmetric *scatter)
{
    const hr_column *own = &scene->columns[index];
    if (!hr_column_is_needed(scene, own))
        return false;
    const hr_links *links = &scene->column_links[index];
    const int32_t step = 4 * HR_VOXEL_STEPS;
    hr_offset_sums sums = {0, 0, 0, 0, 0, 0, 0, 0, 0};
    uint32_t count = 1;
    for (uint32_t i = 0; i < links->count; i++) {
        const hr_column *column = &scene->columns[links->to[i]];
        if (column->voxels > 0 && column->top - own->top < step && own->top - column->top < step) {
            hr_add_offset(&sums, hr_centre_of(hr_top_of(scene, column)),
                          hr_centre_of(hr_top_of(scene, own)));
            count++;
        }
    }
    hr_take_sample(&sums, count, sample, scatter);
    return true;
}

HR_INLINE void hr_find_top(const hr_scene *scene, size_t index, const hr_sample *sample,
                           const hr_eigen *eigen)
{
    hr_column *own = &scene->columns[index];
    const hr_fit fit = hr_fit_plane(*sample, *eigen);
    own->top_roughness = hr_squeezed(fit.spread[2], 0.1F);
    own->top_levelness = hr_byte_of(fabsf(fit.plane.normal[2]));
}

HR_INLINE void hr_compare_neighbours(const hr_scene *scene, size_t index, uint8_t *clues)
{
    const hr_voxel *voxel = &scene->voxels[index];
    hr_links *links = &scene->voxel_links[index];
    const float *normal = scene->planes[index].normal;
    uint32_t passed = voxel->passed, later = voxel->later, shared = 0, on_plane = 0, best = 255;
    uint32_t shapes[HR_MEAN_SHAPES];
    for (int shape = 0; shape < HR_MEAN_SHAPES; shape++)
        shapes[shape] = clues[HR_CLUE_NEAR_ROUGHNESS + shape];
    float parallel = 0;
    for (uint32_t i = 0; i < links->count; i++) {
        const hr_voxel *other = &scene->voxels[links->to[i]];
        const hr_plane *plane = &scene->planes[links->to[i]];
        const uint8_t *theirs = hr_clues_of(scene, links->to[i]);
        float off = hr_off_plane(plane, other->at, voxel->at);
        float cosine = normal[0] * plane->normal[0] + normal[1] * plane->normal[1] +
                       normal[2] * plane->normal[2];
        uint32_t misfit = theirs[HR_CLUE_NEAR_ROUGHNESS] + (uint32_t)(int)(500 * off);
        best = HR_MIN(best, misfit);
        shared += off < HR_ON_PLANE;
        on_plane |= (uint32_t)(off < HR_ON_PLANE) << i;
        parallel += cosine * cosine * (cosine * cosine);
        for (int shape = 0; shape < HR_MEAN_SHAPES; shape++)
            shapes[shape] += theirs[HR_CLUE_NEAR_ROUGHNESS + shape];
        passed += other->passed;
        later += other->later;
    }
    links->on_plane = (uint16_t)on_plane;
    const uint32_t voxels = links->count + 1U;
    const float each = 1 / hr_most((float)links->count, 4);
    clues[HR_CLUE_BEST_PLANE] = (uint8_t)best;
    clues[HR_CLUE_SHARED_PLANES] = hr_byte_of((float)shared * each);
    clues[HR_CLUE_PARALLEL_PLANES] = hr_byte_of(parallel * each);
    for (int shape = 0; shape < HR_MEAN_SHAPES; shape++)
        clues[HR_CLUE_MEAN_SHAPE + shape] = (uint8_t)(shapes[shape] / voxels);
    clues[HR_CLUE_MEAN_PASSED] = (uint8_t)(passed / voxels);
    clues[HR_CLUE_MEAN_LATER] = (uint8_t)(later / voxels);
}

HR_INLINE void hr_compare_columns(const hr_scene *scene, const hr_voxel *voxel, uint8_t *clues)
{
    const hr_column *own = &scene->columns[voxel->column];
    const hr_links *links = &scene->column_links[voxel->column];
    const int32_t level = voxel->at[2], step = HR_VOXEL_STEPS, storey = 3 * HR_VOXEL_STEPS;
    int bare = 0, open = 0, deep = 0, higher = 0, lower = 0, even = 0;
    int32_t highest = own->top;
    uint32_t points = own->points;
    for (uint32_t i = 0; i < links->count; i++) {
        const hr_column *column = &scene->columns[links->to[i]];
        const int stands = column->voxels > 0;
        bare += !stands;
        open += stands & (column->ground_points > 0);
        deep += column->top - column->bottom > storey;
        higher += column->top - level > storey;
        lower += stands & (level - column->bottom > storey);
        even += stands & (column->top - level < step) & (level - column->bottom < step);
        highest = HR_MAX(highest, column->top);
        points += column->points;
    }
    const float each = 1 / hr_most((float)links->count, 1);
    clues[HR_CLUE_FULLNESS] =
        hr_squeezed((float)voxel->points * (float)(links->count + 1) / (float)points, 0.5F);
    clues[HR_CLUE_TOP_ROUGHNESS] = own->top_roughness;
    clues[HR_CLUE_TOP_LEVELNESS] = own->top_levelness;
    clues[HR_CLUE_GROUND_BENEATH] = own->ground_points > 0 ? 255 : 0;
    clues[HR_CLUE_COVER] = hr_squeezed(hr_metres(own->top - level), 2);
    clues[HR_CLUE_DEPTH] = hr_squeezed(hr_metres(level - own->bottom), 2);
    clues[HR_CLUE_BARE_COLUMNS] = hr_byte_of((float)bare * each);
    clues[HR_CLUE_OPEN_COLUMNS] = hr_byte_of((float)open * each);
    clues[HR_CLUE_DEEP_COLUMNS] = hr_byte_of((float)deep * each);
    clues[HR_CLUE_HIGHER_COLUMNS] = hr_byte_of((float)higher * each);
    clues[HR_CLUE_LOWER_COLUMNS] = hr_byte_of((float)lower * each);
    clues[HR_CLUE_EVEN_COLUMNS] = hr_byte_of((float)even * each);
    clues[HR_CLUE_HIGHEST_COLUMN] = hr_squeezed(hr_metres(highest - level), 2);
}

HR_INLINE void hr_survey_window(const hr_scene *scene, size_t index)
{
    hr_patch *patch = &scene->patches[index];
    if (!hr_patch_is_needed(scene, patch))
        return;
    float multiple = 0, voxels = 0, low_voxels = 0, bumps = 0, ground_columns = 0;
    uint32_t columns = 0, patches = 0;
    for (int row = 0; row < HR_WINDOW_SIDE; row++) {
        for (uint32_t i = patch->window[row]; i < hr_window_end(patch, row); i++) {
            multiple += scene->patches[i].multiple;
            voxels += scene->patches[i].voxels;
            columns += scene->patches[i].columns;
            low_voxels += scene->patches[i].low_voxels;
            bumps += scene->patches[i].bumps;
            ground_columns += scene->patches[i].ground_columns;
            patches++;
        }
    }
    patch->window_bumps = hr_squeezed((bumps + 0.03F) / (ground_columns + 1), 0.03F);
    patch->window_undergrowth = hr_squeezed(low_voxels / (ground_columns + 4), 0.1F);
    patch->window_passed = hr_squeezed(multiple / voxels, 0.05F);
    patch->sparseness = hr_byte_of(sqrtf((float)patches / (float)columns));
}

HR_INLINE void hr_find_clues(const hr_scene *scene, size_t index)
{
    if (!hr_is_needed(scene, index))
        return;
    const hr_voxel *voxel = &scene->voxels[index];
    uint8_t *clues = hr_clues_of(scene, index);
    clues[HR_CLUE_KNEE_HEIGHT] = hr_byte_of(voxel->height);
    clues[HR_CLUE_STOREY_HEIGHT] = hr_byte_of(voxel->height / 4);
    clues[HR_CLUE_HEIGHT] = hr_byte_of(voxel->height / 12);
    clues[HR_CLUE_PASSED] = voxel->passed;
    clues[HR_CLUE_LATER] = voxel->later;
    hr_compare_neighbours(scene, index, clues);
    hr_compare_columns(scene, voxel, clues);
    const hr_patch *patch = &scene->patches[scene->columns[voxel->column].patch];
    clues[HR_CLUE_WINDOW_BUMPS] = patch->window_bumps;
    clues[HR_CLUE_WINDOW_UNDERGROWTH] = patch->window_undergrowth;
    clues[HR_CLUE_WINDOW_PASSED] = patch->window_passed;
    clues[HR_CLUE_SPARSENESS] = patch->sparseness;
}
