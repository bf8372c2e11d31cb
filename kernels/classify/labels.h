/* From the voxels' votes to each point's class and confidence. */
#pragma once

#include "kernels/classify/cells.h"

/* Nothing here measures how sure `denoise` was. */
#define HR_NOISE_CONFIDENCE 0.5F

/* Metres above the terrain at which ground is about as likely to be grass or a kerb. */
#define HR_DOUBTFUL_GROUND 0.125F

HR_INLINE void hr_set_class(const hr_scene *scene, size_t row, int code, float confidence)
{
    const hr_classify_args *args = &scene->args;
    if (row >= args->wanted_rows)
        return;
    if (args->source_class) {
        int source = args->source_class[row];
        uint64_t word = source < 128 ? (source < 64 ? args->preserved[0] : args->preserved[1])
                                     : (source < 192 ? args->preserved[2] : args->preserved[3]);
        if ((word >> (source % 64)) & 1) {
            code = source;
            confidence = 1;
        }
    }
    if (args->classes)
        args->classes[row] = (uint8_t)code;
    if (args->confidence)
        args->confidence[row] = confidence;
}

HR_INLINE void hr_label_noise(const hr_scene *scene, size_t row)
{
    if (scene->args.noise[row])
        hr_set_class(scene, row, HR_CLASS_NOISE, HR_NOISE_CONFIDENCE);
}

/* Ground is doubtful where it stands above the terrain, and among low things. */
HR_INLINE void hr_label_ground(const hr_scene *scene, size_t index)
{
    const hr_column *column = &scene->columns[index];
    const bool is_crowded = column->voxels > 0 && scene->voxels[column->first_voxel].height < 1;
    for (uint32_t i = 0; i < column->ground_points; i++) {
        uint32_t row = scene->order[column->first_ground + i];
        float height = hr_height_of(scene, row);
        float off = hr_least(height > 0 ? height : -0.2F * height, 1) / HR_DOUBTFUL_GROUND;
        float doubt = 1 - 1 / (1 + off * off * off);
        hr_set_class(scene, row, HR_CLASS_GROUND, (is_crowded ? 0.95F : 0.997F) - 0.75F * doubt);
    }
}

HR_INLINE int hr_plant_class(const hr_classify_args *args, float height)
{
    return height < args->medium_from ? HR_CLASS_LOW_VEGETATION
           : height < args->high_from ? HR_CLASS_MEDIUM_VEGETATION
                                      : HR_CLASS_HIGH_VEGETATION;
}

/* Whether it hangs in the air, with no crown or roof near its height in the columns around. */
HR_INLINE bool hr_is_aloft(const hr_scene *scene, const hr_voxel *voxel)
{
    const int32_t near = 16 * HR_VOXEL_STEPS;
    const hr_links *links = &scene->column_links[voxel->column];
    int company = 0;
    for (uint32_t i = 0; i < links->count; i++) {
        const hr_column *column = &scene->columns[links->to[i]];
        const int32_t rise = column->top - voxel->at[2];
        company += column->voxels > 0 && rise < near && rise > -near;
    }
    return company < 2;
}

/* A lone point under the terrain, over any tree, or well over those that are there. */
HR_INLINE bool hr_is_stray(const hr_scene *scene, size_t index)
{
    const hr_voxel *voxel = &scene->voxels[index];
    const uint32_t links = scene->voxel_links[index].count;
    if (voxel->height < -1 || voxel->height > 120)
        return links < 3;
    return voxel->height > 15 && links < 2 && hr_is_aloft(scene, voxel);
}

HR_INLINE void hr_label_voxel(const hr_scene *scene, size_t index)
{
    if (!hr_is_needed(scene, index))
        return;
    const hr_voxel *voxel = &scene->voxels[index];
    const hr_vote vote = scene->votes[index];
    const float building = vote.of[HR_KIND_BUILDING], plant = vote.of[HR_KIND_PLANT];
    const float best = hr_most(hr_most(building, plant), vote.of[HR_KIND_OTHER]);
    const bool is_buried = voxel->height < -1; /* where nothing grows or is built */
    const bool is_stray = hr_is_stray(scene, index);
    for (uint32_t i = 0; i < voxel->points; i++) {
        const uint32_t row = scene->order[voxel->first + i];
        const float height = hr_height_of(scene, row);
        const float confidence = isnan(scene->args.height[row]) ? 0.75F * best : best;
        if (is_stray || is_buried)
            hr_set_class(scene, row, is_stray ? HR_CLASS_NOISE : HR_CLASS_OTHER,
                         HR_NOISE_CONFIDENCE);
        else if (best == plant)
            hr_set_class(scene, row, hr_plant_class(&scene->args, height), confidence);
        else
            hr_set_class(scene, row, best == building ? HR_CLASS_BUILDING : HR_CLASS_OTHER,
                         confidence);
    }
}
