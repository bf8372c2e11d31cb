#include "tests/support/landmarks.h"

#include <stdlib.h>

#include "base/random.h"
#include "video/scene.h"

enum { FOCAL = 500, RANGE = 16, PER_CELL = 4 }; /* a cell is a square metre of ground */

static double jitter(hr_random *noise, double deviation)
{
    return deviation *
           (hr_random_between(noise, -1.22, 1.22) + hr_random_between(noise, -1.22, 1.22));
}

/* Each sighting flips a sixteenth of the landmark's bits. */
static hr_descriptor describe(hr_random *landmark, hr_random *noise)
{
    hr_descriptor made;
    for (int i = 0; i < 4; i++) {
        uint64_t flips = UINT64_MAX;
        for (int j = 0; j < 4; j++)
            flips &= hr_random_bits(noise);
        made.bits[i] = hr_random_bits(landmark) ^ flips;
    }
    return made;
}

static int in_period(int cell, int repeat)
{
    return repeat > 0 ? (cell % repeat + repeat) % repeat : cell;
}

/* `unit` is odometry's length for a metre. */
static void look(const journey_plan *plan, const hr_rigid *pose, double unit, hr_random *noise,
                 hr_keyframe *keyframe)
{
    hr_descriptor *descriptors = HR_NEW(hr_descriptor, plan->features);
    hr_sighting *sightings = HR_NEW(hr_sighting, plan->features);
    const hr_rigid to_camera = hr_inverted(pose);
    const uint64_t percent = plan->features / 5;
    uint32_t count = 0;
    for (int i = 0; i < 4 * RANGE * RANGE * PER_CELL && count < plan->features; i++) {
        int x = (int)floor(pose->shift.x) - RANGE + i / PER_CELL % (2 * RANGE);
        int z = (int)floor(pose->shift.z) - RANGE + i / PER_CELL / (2 * RANGE);
        hr_random landmark = {((uint64_t)in_period(x, plan->repeat) << 32) +
                              (uint64_t)in_period(z, plan->repeat) * PER_CELL + i % PER_CELL};
        landmark.state = hr_random_bits(&landmark);
        if (hr_random_below(&landmark, 100) >= percent)
            continue;
        hr_vector place = {x + hr_random_between(&landmark, 0, 1), 0, z};
        place.y = hr_random_between(&landmark, -3, 2);
        place.z += hr_random_between(&landmark, 0, 1);
        hr_vector p = hr_moved(&to_camera, place);
        if (p.z < 1 || hr_length(p) > RANGE - 1 || fabs(p.x) > 0.8 * p.z || fabs(p.y) > 0.6 * p.z)
            continue;
        descriptors[count] = describe(&landmark, noise);
        hr_sighting *seen = &sightings[count++];
        seen->x = (float)(p.x / p.z + jitter(noise, 0.4 / FOCAL));
        seen->y = (float)(p.y / p.z + jitter(noise, 0.4 / FOCAL));
        seen->inverse_depth = (float)((1 / p.z + jitter(noise, 0.002)) / unit);
        if (hr_random_below(noise, 5) == 0)
            seen->inverse_depth = NAN;
    }
    keyframe->feature_count = count;
    keyframe->descriptors = descriptors;
    keyframe->sightings = sightings;
}

static hr_rigid rigid_of(const double m[16])
{
    return (hr_rigid){{{m[0], m[1], m[2]}, {m[4], m[5], m[6]}, {m[8], m[9], m[10]}},
                      {m[3], m[7], m[11]}};
}

journey journey_make(journey_plan plan)
{
    hr_scene_pose *path = hr_scene_path(plan.count, plan.distance, plan.turn);
    journey made = {.each = HR_NEW(hr_keyframe, plan.count),
                    .truth = HR_NEW(hr_rigid, plan.count),
                    .placements = HR_NEW(hr_placement, plan.count)};
    made.keyframes = (hr_keyframes){made.each, plan.count, plan.is_metric, FOCAL, 0};
    hr_random noise = {7};
    hr_rigid pose = hr_no_motion();
    double unit = 1;
    for (uint32_t k = 0, piece = 0; k < plan.count; k++) {
        made.truth[k] = rigid_of(path[k].m);
        if (k > 0 && piece < HR_COUNT_OF(plan.breaks) && plan.breaks[piece] == k) {
            pose = hr_no_motion();
            piece++;
            unit *= plan.is_metric ? 1 : 3;
        } else if (k > 0) {
            hr_rigid back = hr_inverted(&made.truth[k - 1]);
            hr_rigid step = hr_composed(&back, &made.truth[k]);
            double length = hr_length(step.shift);
            hr_rigid slip =
                hr_motion_by(hr_vector_of(0, plan.yaw_drift * length, 0), (hr_vector){0});
            unit *= 1 + plan.scale_drift * length;
            step.shift = hr_times(step.shift, unit);
            step = hr_composed(&step, &slip);
            pose = hr_straightened(hr_composed(&pose, &step));
        }
        made.each[k] = (hr_keyframe){.row = 3 * (int64_t)k, .piece = piece, .pose = pose};
        look(&plan, &made.truth[k], unit, &noise, &made.each[k]);
        made.placements[k] = (hr_placement){piece, pose, 1};
    }
    free(path);
    return made;
}

void journey_free(journey *made)
{
    for (size_t k = 0; k < made->keyframes.count; k++) {
        free((void *)made->each[k].descriptors);
        free((void *)made->each[k].sightings);
    }
    free(made->loops.items);
    free(made->placements);
    free(made->truth);
    free(made->each);
}

double journey_error(const journey *made, size_t keyframe)
{
    return hr_length(hr_minus(made->placements[keyframe].pose.shift, made->truth[keyframe].shift));
}
