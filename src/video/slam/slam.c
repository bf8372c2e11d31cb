/* The step has two halves. The first tracks features as each segment is decoded, and the second
 * turns what it stored into poses once the recording is whole. */
#include <stdlib.h>
#include <string.h>

#include "video/slam/odometry.h"
#include "video/slam/placing.h"
#include "video/slam/tracking.h"
#include "video/slam/trouble.h"

typedef struct {
    int features;
    bool loops;
    bool has_pairs; /* from the source */
} options;

/* Bytes in each frame, with the map and the keyframes: as `bench/loops.py --memory` finds. */
enum { HELD_PER_FEATURE = 68 };

#define FEATURES_OPTION                                                                            \
    {                                                                                              \
        .name = "features", .help = "the most corners to follow in a frame",                       \
        .kind = HR_OPTION_INTEGER, .offset = offsetof(options, features), .initial = "600",        \
        .least = 100, .most = HR_MOST_FEATURES                                                     \
    }

static const hr_option option_table[] = {
    FEATURES_OPTION,
    {.name = "loops",
     .help = "recognise places seen before, to take out drift and join the pieces around a gap",
     .kind = HR_OPTION_FLAG,
     .offset = offsetof(options, loops),
     .initial = "true"},
    {0},
};

#define TRACKED "slam_frame"
#define OBSERVATIONS "slam_observations"
#define DESCRIPTORS "slam_descriptors"
#define SNAPSHOTS "slam_snapshots"
#define GAPS "slam_gaps"
#define RECORD "record"
#define OPAQUE(record_type)                                                                        \
    .type = HR_U8, .shape = {sizeof(record_type)}, .unit = "1", .meaning = "what tracking stores", \
    .keeping = HR_NEVER_KEPT

static const hr_field_spec tracked_fields[] = {
    {.name = TRACKED, OPAQUE(hr_tracked_frame)},
    {.name = RECORD, .table = OBSERVATIONS, OPAQUE(hr_observation)},
    {.name = RECORD, .table = DESCRIPTORS, OPAQUE(hr_descriptor)},
    {.name = RECORD, .table = SNAPSHOTS, OPAQUE(hr_snapshot_page)},
    {.name = RECORD, .table = GAPS, OPAQUE(hr_snapshot_page)},
    {0},
};

enum { LOST, TRACKED_WELL, DETACHED, RESCALED };
static const char *const states[] = {"lost", "tracked", "detached", "rescaled", NULL};

static const hr_field_spec writes[] = {
    {.name = "pose",
     .type = HR_F64,
     .shape = {4, 4},
     .unit = "m",
     .meaning = "from the camera to that of the first frame of its piece; NaN where lost"},
    {.name = "tracking",
     .type = HR_U8,
     .unit = "1",
     .meaning = "how the pose stands to the first frame",
     .names = states},
    {.name = "piece",
     .type = HR_I32,
     .unit = "1",
     .meaning = "frames whose poses are tied together, from 0; -1 where lost"},
    {.name = "xyz",
     .table = "map",
     .type = HR_F64,
     .shape = {3},
     .unit = "m",
     .meaning = "a landmark, in the frame of its piece's first camera"},
    {.name = "frame",
     .table = "map",
     .type = HR_I64,
     .unit = "1",
     .meaning = "row of /frames from which it was placed",
     .is_row_number = true},
    {.name = "piece", .table = "map", .type = HR_I32, .unit = "1", .meaning = "as in /frames"},
    {.name = "frame",
     .table = "loops",
     .type = HR_I64,
     .unit = "1",
     .meaning = "row of /frames that sees a place again",
     .is_row_number = true},
    {.name = "earlier_frame",
     .table = "loops",
     .type = HR_I64,
     .unit = "1",
     .meaning = "row of /frames that saw it before",
     .is_row_number = true},
    {.name = "features",
     .table = "loops",
     .type = HR_I32,
     .unit = "1",
     .meaning = "matches that bear it out"},
    {0},
};

static hr_status prepare_tracking(void *given, hr_preparation *preparation, hr_error *error)
{
    ((options *)given)->has_pairs = preparation->has_pairs;
    if (!preparation->may_be_calibrated)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "it needs the camera's focal length; give the source a `calibration`");
    return HR_OK;
}

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    (void)error;
    preparation->held_per_row = (size_t)((const options *)given)->features * HELD_PER_FEATURE;
    hr_will_read(preparation, TRACKED);
    hr_will_read(preparation, OBSERVATIONS "/" RECORD);
    hr_will_read(preparation, DESCRIPTORS "/" RECORD);
    hr_will_read(preparation, SNAPSHOTS "/" RECORD);
    hr_will_read(preparation, GAPS "/" RECORD);
    for (const hr_field_spec *usual = writes; usual->name; usual++) {
        hr_field_spec spec = *usual;
        spec.unit = preparation->has_pairs ? spec.unit : "1"; /* one camera has no metres */
        hr_will_write(preparation, spec);
    }
    return HR_OK;
}

static hr_camera camera_of(const hr_step_call *call)
{
    hr_camera camera = call->camera;
    camera.baseline = ((const options *)call->options)->has_pairs ? camera.baseline : 0;
    return camera;
}

static hr_status store(const hr_step_call *call, const char *table, const void *records,
                       size_t count, size_t size, hr_error *error)
{
    size_t first;
    HR_TRY(hr_call_add_rows(call, table, count, &first, error));
    if (count > 0)
        memcpy((char *)hr_call_side_field(call, table, RECORD) + first * size, records,
               count * size);
    return HR_OK;
}

static hr_status track(const hr_step_call *call, hr_error *error)
{
    const options *given = call->options;
    if (!(call->camera.fx > 0))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "its camera's focal length is unknown; give the source a `calibration`");
    if (given->has_pairs && !(call->camera.baseline > 0))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "its calibration has no baseline; give one for both cameras, or leave out "
                       "the right camera");
    hr_tracking tracking = {call->pictures, camera_of(call), (size_t)given->features,
                            call->carrying};
    hr_observed observed = {0};
    hr_status status =
        hr_track_frames(&call->exec, &tracking, hr_call_field(call, TRACKED), &observed, error);
    if (status == HR_OK)
        status = store(call, OBSERVATIONS, observed.observations.items, observed.observations.count,
                       sizeof(hr_observation), error);
    if (status == HR_OK)
        status = store(call, DESCRIPTORS, observed.descriptors.items, observed.descriptors.count,
                       sizeof(hr_descriptor), error);
    if (status == HR_OK)
        status = store(call, SNAPSHOTS, observed.snapshots.items, observed.snapshots.count,
                       sizeof(hr_snapshot_page), error);
    if (status == HR_OK)
        status = store(call, GAPS, observed.gap_pages.items, observed.gap_pages.count,
                       sizeof(hr_snapshot_page), error);
    free(observed.gap_pages.items);
    free(observed.snapshots.items);
    free(observed.observations.items);
    free(observed.descriptors.items);
    return status;
}

/* Adding 0 turns -0 into 0. */
static void write_pose(const hr_rigid *pose, double *matrix)
{
    const hr_vector *r = pose->rotation, t = pose->shift;
    const double values[16] = {r[0].x, r[0].y, r[0].z, t.x, r[1].x, r[1].y, r[1].z, t.y,
                               r[2].x, r[2].y, r[2].z, t.z, 0,      0,      0,      1};
    for (int i = 0; i < 16; i++)
        matrix[i] = values[i] + 0.0;
}

static void write_frames(const hr_step_call *call, const hr_placing *placing)
{
    double *poses = hr_call_field(call, "pose");
    uint8_t *tracking = hr_call_field(call, "tracking");
    int32_t *pieces = hr_call_field(call, "piece");
    for (size_t row = 0; row < placing->trail->frame_count; row++) {
        const hr_trail_frame *frame = &placing->trail->frames[row];
        bool is_lost = frame->piece == HR_NO_PIECE;
        hr_placement placed = is_lost ? (hr_placement){0} : hr_place_frame(placing, row);
        if (poses)
            write_pose(&placed.pose, poses + 16 * row);
        for (int i = 0; poses && is_lost && i < 16; i++)
            poses[16 * row + i] = NAN;
        if (tracking)
            tracking[row] = is_lost            ? LOST
                            : placed.piece > 0 ? DETACHED
                            : frame->unit > 0  ? RESCALED
                                               : TRACKED_WELL;
        if (pieces)
            pieces[row] = is_lost ? HR_NO_PIECE : (int32_t)placed.piece;
    }
}

static hr_status write_map(const hr_step_call *call, const hr_placing *placing, hr_error *error)
{
    const hr_trail *trail = placing->trail;
    size_t count = 0, row;
    for (size_t i = 0; i < trail->landmark_count; i++)
        count += hr_is_on_map(trail, &trail->landmarks[i]);
    HR_TRY(hr_call_add_rows(call, "map", count, &row, error));
    hr_vector *places = hr_call_side_field(call, "map", "xyz");
    int64_t *frames = hr_call_side_field(call, "map", "frame");
    int32_t *pieces = hr_call_side_field(call, "map", "piece");
    for (size_t i = 0; i < trail->landmark_count; i++) {
        if (!hr_is_on_map(trail, &trail->landmarks[i]))
            continue;
        places[row] = hr_place_landmark(placing, &trail->landmarks[i], &pieces[row]);
        frames[row++] = trail->landmarks[i].row;
    }
    return HR_OK;
}

static hr_status write_loops(const hr_step_call *call, const hr_placing *placing, hr_error *error)
{
    size_t first;
    HR_TRY(hr_call_add_rows(call, "loops", placing->loops.count, &first, error));
    int64_t *later = hr_call_side_field(call, "loops", "frame");
    int64_t *earlier = hr_call_side_field(call, "loops", "earlier_frame");
    int32_t *features = hr_call_side_field(call, "loops", "features");
    for (size_t i = 0; i < placing->loops.count; i++) {
        hr_loop loop = placing->loops.items[i];
        later[first + i] = placing->keyframes.items[loop.later].row;
        earlier[first + i] = placing->keyframes.items[loop.earlier].row;
        features[first + i] = (int32_t)loop.agreeing;
    }
    return HR_OK;
}

static hr_status solve(const hr_step_call *call, hr_trail *trail, hr_placing *placing,
                       hr_error *error)
{
    hr_stored_tracks stored = {hr_call_field(call, TRACKED),
                               hr_call_side_field(call, OBSERVATIONS, RECORD),
                               hr_call_side_field(call, DESCRIPTORS, RECORD),
                               call->table->rows,
                               hr_call_side_rows(call, OBSERVATIONS),
                               hr_call_side_field(call, SNAPSHOTS, RECORD),
                               hr_call_side_field(call, GAPS, RECORD)};
    hr_bridges bridges = {0};
    hr_status status = hr_bridge_gaps(&call->exec, &stored, &bridges, error);
    if (status == HR_OK)
        status = hr_trail_make(&stored, &bridges, camera_of(call).baseline, trail, error);
    hr_bridges_free(&bridges);
    HR_TRY(status);
    HR_TRY(hr_find_poses(&call->exec, trail, error));
    hr_warn_of_trouble(call->input->name, trail);
    HR_TRY(hr_place_keyframes(&call->exec, trail, ((const options *)call->options)->loops, placing,
                              error));
    write_frames(call, placing);
    if (hr_call_needs_side(call, "map"))
        HR_TRY(write_map(call, placing, error));
    return hr_call_needs_side(call, "loops") ? write_loops(call, placing, error) : HR_OK;
}

static hr_status finish(const hr_step_call *call, hr_error *error)
{
    hr_trail trail = {0};
    hr_placing placing = {0};
    hr_status status = call->table->rows > 0 ? solve(call, &trail, &placing, error) : HR_OK;
    hr_placing_free(&placing);
    hr_trail_free(&trail);
    return status;
}

static const char *const frames_only[] = {"frames", NULL};

static const hr_step tracking_half = {
    .name = "slam",
    .version = 3,
    .scope = HR_SCOPE_UNIT,
    .tables = frames_only,
    .sees_pictures = true,
    .sees_pairs = true,
    .carries = true,
    .is_first_half = true,
    .options = (const hr_option[]){FEATURES_OPTION, {0}},
    .writes = tracked_fields,
    .prepare = prepare_tracking,
    .fields_on_host = true,
    .run = track,
};

const hr_step hr_step_slam = {
    .name = "slam",
    .summary = "the camera's pose in each frame, and a sparse map",
    .help =
        "Follows corners from frame to frame, adjusts the poses and points together, and closes "
        "loops. It needs a calibration. A stereo pair gives metres, and one camera a unit of "
        "its own. A frame that cannot be located is `lost`, with a pose of NaN. If nothing "
        "ties the frames after a gap to those before, they are `detached`, and start from the "
        "identity as a new `piece`. Results depend slightly on the source's `segment`.",
    .version = 3,
    .scope = HR_SCOPE_INPUT,
    .tables = frames_only,
    .first_half = &tracking_half,
    .options = option_table,
    .options_size = sizeof(options),
    .writes = writes,
    .prepare = prepare,
    .fields_on_host = true,
    .run = finish,
};
