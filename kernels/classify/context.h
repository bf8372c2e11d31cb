/* The rounds of voting, and what each learns from the votes of the one before. */
#pragma once

#include "kernels/classify/clues.h"

enum {
    HR_CONTEXT_OWN_BUILDING = HR_CLUE_COUNT,
    HR_CONTEXT_OWN_PLANT,
    /* The linked voxels. */
    HR_CONTEXT_NEAR_BUILDING,
    HR_CONTEXT_NEAR_PLANT,
    HR_CONTEXT_MEAN_BUILDING,
    HR_CONTEXT_MEAN_PLANT,
    HR_CONTEXT_BEST_BUILDING,
    HR_CONTEXT_BUILDING_PLANES,
    /* Its own column, and the linked ones: walls are under a roof, and chimneys just over one. */
    HR_CONTEXT_BUILDING_ABOVE,
    HR_CONTEXT_BUILDING_BELOW,
    HR_CONTEXT_PLANT_ON_TOP,
    HR_CONTEXT_ROOF_COLUMNS,
    HR_CONTEXT_PLANT_COLUMNS,
    HR_CONTEXT_NEAR_ROOF_ABOVE,
    HR_CONTEXT_ROOFS_ABOVE,
    HR_CONTEXT_ROOFS_JUST_BELOW,
    /* The window of patches: a roof is wider than a van or a flat piece of a crown. */
    HR_CONTEXT_WINDOW_ROOFS,
    HR_CONTEXT_WINDOW_PLANTS,
    HR_CONTEXT_WINDOW_OTHERS,
    HR_CONTEXT_WINDOW_ROOFS_LEVEL,
    HR_CONTEXT_WINDOW_ROOFS_ABOVE,
    HR_CONTEXT_PATCH_ROOFS,
    HR_CONTEXT_END,
};

enum { HR_ADJACENT_LINKS = 5 };

/* Sums up the earlier votes in a patch and in each of its columns. */
HR_INLINE void hr_tally_patch(const hr_scene *scene, size_t index)
{
    hr_patch *patch = &scene->patches[index];
    if (patch->voxels > 0 && !hr_patch_is_needed(scene, patch))
        return;
    int64_t levels = 0, roofed = 0;
    patch->roofs = patch->plants = patch->others = 0;
    for (uint32_t c = 0; c < patch->columns; c++) {
        hr_column *column = &scene->columns[patch->first_column + c];
        column->roof = column->top_plant = 0;
        column->roof_level = -1;
        float top_other = 0;
        for (uint32_t i = column->first_voxel; i < column->first_voxel + column->voxels; i++) {
            const hr_vote vote = scene->earlier_votes[i];
            column->roof = hr_most(column->roof, vote.of[HR_KIND_BUILDING]);
            if (vote.of[HR_KIND_BUILDING] > 0.6F)
                column->roof_level = scene->voxels[i].at[2];
            column->top_plant = vote.of[HR_KIND_PLANT];
            top_other = vote.of[HR_KIND_OTHER];
        }
        patch->roofs += column->roof * column->roof;
        patch->plants += column->top_plant;
        patch->others += top_other;
        levels += HR_MAX(column->roof_level, 0);
        roofed += column->roof_level >= 0;
    }
    patch->roof_level = roofed ? (int32_t)(levels / roofed) : -1;
}

HR_INLINE void hr_tally_window(const hr_scene *scene, size_t index)
{
    hr_patch *own = &scene->patches[index];
    if (!hr_patch_is_needed(scene, own))
        return;
    float roofs = 0, plants = 0, others = 0;
    uint32_t columns = 0;
    bool is_near_roof = false;
    for (int row = 0; row < HR_WINDOW_SIDE; row++) {
        for (uint32_t i = own->window[row]; i < hr_window_end(own, row); i++) {
            const hr_patch *patch = &scene->patches[i];
            columns += patch->columns;
            roofs += patch->roofs;
            plants += patch->plants;
            others += patch->others;
            is_near_roof |= patch->roof_level >= 0;
        }
    }
    const float each = 1 / (float)columns;
    own->window_roofs = hr_byte_of(roofs * each);
    own->window_plants = hr_byte_of(plants * each);
    own->window_others = hr_squeezed(others * each, 0.25F);
    own->window_columns = columns;
    own->is_near_roof = is_near_roof;
}

HR_INLINE void hr_ask_neighbours(const hr_scene *scene, size_t index, uint8_t *inputs)
{
    const hr_links *links = &scene->voxel_links[index];
    const hr_vote own = scene->earlier_votes[index];
    float building = own.of[HR_KIND_BUILDING], plant = own.of[HR_KIND_PLANT];
    float near_building = building, near_plant = plant, best = 0, planes = 0;
    for (uint32_t i = 0; i < links->count; i++) {
        const hr_vote vote = scene->earlier_votes[links->to[i]];
        building += vote.of[HR_KIND_BUILDING];
        plant += vote.of[HR_KIND_PLANT];
        best = hr_most(best, vote.of[HR_KIND_BUILDING]);
        planes += (float)(links->on_plane >> i & 1) * vote.of[HR_KIND_BUILDING];
        if (i < HR_ADJACENT_LINKS) {
            near_building = building;
            near_plant = plant;
        }
    }
    const float each = 1 / (float)(links->count + 1);
    const float each_near = hr_most(each, 1.0F / (HR_ADJACENT_LINKS + 1));
    inputs[HR_CONTEXT_OWN_BUILDING] = hr_byte_of(own.of[HR_KIND_BUILDING]);
    inputs[HR_CONTEXT_OWN_PLANT] = hr_byte_of(own.of[HR_KIND_PLANT]);
    inputs[HR_CONTEXT_NEAR_BUILDING] = hr_byte_of(near_building * each_near);
    inputs[HR_CONTEXT_NEAR_PLANT] = hr_byte_of(near_plant * each_near);
    inputs[HR_CONTEXT_MEAN_BUILDING] = hr_byte_of(building * each);
    inputs[HR_CONTEXT_MEAN_PLANT] = hr_byte_of(plant * each);
    inputs[HR_CONTEXT_BEST_BUILDING] = hr_byte_of(best);
    inputs[HR_CONTEXT_BUILDING_PLANES] = hr_squeezed(planes, 3);
}

HR_INLINE void hr_ask_own_column(const hr_scene *scene, size_t index, uint8_t *inputs)
{
    const hr_column *column = &scene->columns[scene->voxels[index].column];
    /* The cap keeps the work linear in a column of any height. */
    const size_t farthest = 32;
    const size_t end = HR_MIN((size_t)column->first_voxel + column->voxels, index + farthest);
    float above = 0, below = 0;
    for (size_t i = index - HR_MIN(index - column->first_voxel, farthest); i < index; i++)
        below = hr_most(below, scene->earlier_votes[i].of[HR_KIND_BUILDING]);
    for (size_t i = index + 1; i < end; i++)
        above = hr_most(above, scene->earlier_votes[i].of[HR_KIND_BUILDING]);
    inputs[HR_CONTEXT_BUILDING_ABOVE] = hr_byte_of(above);
    inputs[HR_CONTEXT_BUILDING_BELOW] = hr_byte_of(below);
    inputs[HR_CONTEXT_PLANT_ON_TOP] = hr_byte_of(column->top_plant);
}

HR_INLINE void hr_ask_columns(const hr_scene *scene, const hr_voxel *voxel, uint8_t *inputs)
{
    const hr_links *links = &scene->column_links[voxel->column];
    float roofs = 0, plants = 0, above = 0, near_above = 0, just_below = 0;
    for (uint32_t i = 0; i < links->count; i++) {
        const hr_column *column = &scene->columns[links->to[i]];
        const int has_roof = column->roof_level >= 0;
        const int32_t rise = column->roof_level - voxel->at[2];
        roofs += column->roof;
        plants += column->top_plant;
        above += (float)(has_roof & (rise > HR_VOXEL_STEPS)) * column->roof;
        just_below += (float)(has_roof & (rise < 0) & (rise > -5 * HR_VOXEL_STEPS)) * column->roof;
        if (i < HR_ADJACENT_LINKS)
            near_above = above;
    }
    const float each = 1 / hr_most((float)links->count, 1);
    inputs[HR_CONTEXT_ROOF_COLUMNS] = hr_byte_of(roofs * each);
    inputs[HR_CONTEXT_PLANT_COLUMNS] = hr_byte_of(plants * each);
    inputs[HR_CONTEXT_NEAR_ROOF_ABOVE] = hr_squeezed(near_above, 1.5F);
    inputs[HR_CONTEXT_ROOFS_ABOVE] = hr_squeezed(above, 4);
    inputs[HR_CONTEXT_ROOFS_JUST_BELOW] = hr_byte_of(just_below * each);
}

HR_INLINE void hr_ask_window(const hr_scene *scene, const hr_voxel *voxel, uint8_t *inputs)
{
    const hr_patch *own = &scene->patches[scene->columns[voxel->column].patch];
    const int32_t margin = 3 * HR_VOXEL_STEPS;
    float level = 0, above = 0;
    for (int row = 0; row < HR_WINDOW_SIDE && own->is_near_roof; row++) {
        for (uint32_t i = own->window[row]; i < hr_window_end(own, row); i++) {
            const hr_patch *patch = &scene->patches[i];
            const int has_roof = patch->roof_level >= 0;
            const int32_t rise = patch->roof_level - voxel->at[2];
            level += (float)(has_roof & (rise >= -margin) & (rise <= margin)) * patch->roofs;
            above += (float)(has_roof & (rise > margin)) * patch->roofs;
        }
    }
    const float each = 1 / (float)own->window_columns;
    inputs[HR_CONTEXT_WINDOW_ROOFS] = own->window_roofs;
    inputs[HR_CONTEXT_WINDOW_PLANTS] = own->window_plants;
    inputs[HR_CONTEXT_WINDOW_OTHERS] = own->window_others;
    inputs[HR_CONTEXT_WINDOW_ROOFS_LEVEL] = hr_squeezed(level * each, 0.25F);
    inputs[HR_CONTEXT_WINDOW_ROOFS_ABOVE] = hr_squeezed(above * each, 0.25F);
    inputs[HR_CONTEXT_PATCH_ROOFS] = hr_byte_of(own->roofs / (float)own->columns);
}

/* The first round has no context, and leaves that part as it is. */
HR_INLINE void hr_gather_inputs(const hr_scene *scene, size_t index, uint8_t *inputs)
{
    memcpy(inputs, hr_clues_of(scene, index), HR_CLUES);
    if (scene->round == 0)
        return;
    hr_ask_neighbours(scene, index, inputs);
    hr_ask_own_column(scene, index, inputs);
    hr_ask_columns(scene, &scene->voxels[index], inputs);
    hr_ask_window(scene, &scene->voxels[index], inputs);
}

HR_INLINE void hr_cast_vote(const hr_scene *scene, size_t index)
{
    if (!hr_is_needed(scene, index))
        return;
    uint8_t inputs[HR_INPUTS];
    hr_gather_inputs(scene, index, inputs);
    scene->votes[index] = scene->round == 0 ? hr_network_vote(scene->network, inputs, HR_CLUES)
                                            : hr_network_vote(scene->network, inputs, HR_INPUTS);
}

HR_INLINE void hr_show_inputs(const hr_scene *scene, size_t index)
{
    const hr_voxel *voxel = &scene->voxels[index];
    for (uint32_t i = 0; i < voxel->points; i++) {
        size_t row = scene->order[voxel->first + i];
        if (row < scene->args.wanted_rows)
            hr_gather_inputs(scene, index, scene->inputs + row * HR_INPUTS);
    }
}
