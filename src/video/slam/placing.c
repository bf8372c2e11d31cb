#include "video/slam/placing.h"

#include <stdlib.h>

/* Nearness over spread: for the map, and for a keyframe's depth. */
static const double SURE_FOR_MAP = 8, SURE_FOR_KEYFRAME = 3;

static void give_depths(hr_trail *trail, size_t row)
{
    const hr_trail_frame *frame = &trail->frames[row];
    hr_rigid pose = hr_trail_pose(trail, row);
    for (size_t i = frame->first; i < frame->first + frame->count; i++) {
        hr_sighting *seen = &trail->sightings[i];
        float bent = (float)(1 + trail->optics.bend * (seen->x * seen->x + seen->y * seen->y));
        seen->x /= bent;
        seen->y /= bent;
        const hr_landmark *landmark = hr_landmark_at(trail, i);
        if (!landmark || landmark->views < 2 || (landmark->was_bad && landmark->row > row) ||
            landmark->nearness < SURE_FOR_KEYFRAME * landmark->spread ||
            trail->frames[landmark->row].piece != frame->piece)
            continue;
        hr_point point = hr_point_of(landmark);
        seen->inverse_depth = (float)(point.nearness / hr_point_from(&pose, &point).z);
    }
}

static void list_keyframes(hr_trail *trail, hr_placing *placing)
{
    const hr_trail_frame *last = NULL;
    for (size_t row = 0; row < trail->frame_count; row++) {
        const hr_trail_frame *frame = &trail->frames[row];
        if (!frame->descriptors || frame->piece == HR_NO_PIECE)
            continue;
        give_depths(trail, row);
        hr_rigid pose = hr_trail_pose(trail, row);
        bool is_guessed = last && last->piece == frame->piece && last->unit != frame->unit;
        HR_PUSH(placing->keyframes,
                (hr_keyframe){(int64_t)row, (uint32_t)frame->piece, hr_inverted(&pose), is_guessed,
                              (uint32_t)frame->own_count, frame->descriptors,
                              trail->sightings + frame->first, frame->snapshot});
        last = frame;
    }
}

static void number_pieces(hr_placing *placing)
{
    const hr_trail *trail = placing->trail;
    int32_t *numbers = HR_NEW(int32_t, trail->frame_count), count = 0;
    for (size_t piece = 0; piece < trail->frame_count; piece++)
        numbers[piece] = HR_NO_PIECE;
    for (size_t row = 0; row < trail->frame_count; row++) {
        if (trail->frames[row].piece == HR_NO_PIECE)
            continue;
        int32_t *number = &numbers[hr_place_frame(placing, row).piece];
        *number = *number == HR_NO_PIECE ? count++ : *number;
    }
    placing->numbers = numbers;
}

hr_status hr_place_keyframes(const hr_exec *exec, hr_trail *trail, bool closes_loops,
                             hr_placing *placing, hr_error *error)
{
    *placing = (hr_placing){.trail = trail};
    list_keyframes(trail, placing);
    hr_keyframes all = {placing->keyframes.items, placing->keyframes.count,
                        trail->optics.baseline > 0, trail->optics.focal, trail->optics.bend};
    placing->placements = HR_NEW(hr_placement, all.count);
    for (size_t i = 0; i < all.count; i++)
        placing->placements[i] = (hr_placement){all.each[i].piece, all.each[i].pose, 1};
    if (closes_loops && all.count > 1)
        HR_TRY(hr_close_loops(exec, &all, placing->placements, &placing->loops, error));
    number_pieces(placing);
    return HR_OK;
}

void hr_placing_free(hr_placing *placing)
{
    free(placing->keyframes.items);
    free(placing->placements);
    free(placing->loops.items);
    free(placing->numbers);
}

static size_t first_keyframe_after(const hr_placing *placing, size_t row)
{
    size_t low = 0, high = placing->keyframes.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((size_t)placing->keyframes.items[middle].row > row)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* As if the camera were fastened to that keyframe. */
static hr_placement carried_by(const hr_placing *placing, size_t keyframe, const hr_rigid *pose)
{
    hr_placement placed = placing->placements[keyframe];
    hr_rigid back = hr_inverted(&placing->keyframes.items[keyframe].pose);
    hr_rigid offset = hr_composed(&back, pose);
    offset.shift = hr_times(offset.shift, placed.scale);
    placed.pose = hr_composed(&placed.pose, &offset);
    return placed;
}

static hr_placement blend(hr_placement from, const hr_placement *to, double share)
{
    hr_rigid back = hr_inverted(&from.pose), gap = hr_composed(&back, &to->pose);
    hr_rigid part = hr_motion_by(hr_times(hr_turn_of(&gap), share), hr_times(gap.shift, share));
    from.pose = hr_composed(&from.pose, &part);
    from.scale += (to->scale - from.scale) * share;
    return from;
}

hr_placement hr_place_frame(const hr_placing *placing, size_t row)
{
    const hr_keyframe *keys = placing->keyframes.items;
    hr_rigid to_camera = hr_trail_pose(placing->trail, row), pose = hr_inverted(&to_camera);
    hr_placement placed = {(uint32_t)placing->trail->frames[row].piece, pose, 1};
    size_t next = first_keyframe_after(placing, row);
    bool is_moved = placing->loops.count > 0;
    bool has_last = is_moved && next > 0 && keys[next - 1].piece == placed.piece;
    bool has_next = is_moved && next < placing->keyframes.count && keys[next].piece == placed.piece;
    if (has_last || has_next)
        placed = carried_by(placing, next - has_last, &pose);
    if (has_last && has_next) {
        hr_placement other = carried_by(placing, next, &pose);
        placed = blend(placed, &other,
                       (double)((int64_t)row - keys[next - 1].row) /
                           (double)(keys[next].row - keys[next - 1].row));
    }
    if (placing->numbers)
        placed.piece = (uint32_t)placing->numbers[placed.piece];
    return placed;
}

/* One camera's point needs a third view, as two agree on any slip along the epipolar line. */
bool hr_is_on_map(const hr_trail *trail, const hr_landmark *landmark)
{
    return landmark->views >= (trail->optics.baseline > 0 ? 1 : 3) && landmark->is_proven &&
           landmark->nearness > SURE_FOR_MAP * landmark->spread &&
           trail->frames[landmark->row].piece != HR_NO_PIECE;
}

hr_vector hr_place_landmark(const hr_placing *placing, const hr_landmark *landmark, int32_t *piece)
{
    hr_placement placed = hr_place_frame(placing, landmark->row);
    hr_rigid pose = hr_trail_pose(placing->trail, landmark->row);
    hr_point point = hr_point_of(landmark);
    *piece = (int32_t)placed.piece;
    return hr_moved(&placed.pose,
                    hr_times(hr_point_from(&pose, &point), placed.scale / point.nearness));
}
