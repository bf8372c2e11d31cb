#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/random.h"
#include "tests/support/testing.h"
#include "video/matching.h"
#include "video/track_boxes.h"
#include "video/tracker.h"

enum { SIDE = 6 };

static double cheapest(double costs[SIDE][SIDE], int row, unsigned taken)
{
    if (row == SIDE)
        return 0;
    double best = 1 + cheapest(costs, row + 1, taken);
    for (int column = 0; column < SIDE; column++)
        if (costs[row][column] < 1 && !(taken >> column & 1))
            best = fmin(best, costs[row][column] + cheapest(costs, row + 1, taken | 1U << column));
    return best;
}

static void matching_is_as_cheap_as_trying_everything(void **state)
{
    (void)state;
    hr_random random = {1};
    for (int trial = 0; trial < 300; trial++) {
        double costs[SIDE][SIDE], total = 0;
        hr_choices choices = {0};
        for (int row = 0; row < SIDE; row++) {
            for (int column = 0; column < SIDE; column++) {
                double cost = hr_random_between(&random, 0, 1 + trial % 4);
                costs[row][column] = trial % 3 ? cost : floor(4 * cost) / 4;
                if (costs[row][column] < 1)
                    HR_PUSH(choices.choices, (hr_choice){column, costs[row][column]});
            }
            HR_PUSH(choices.row_ends, choices.choices.count);
        }
        int *columns = hr_match(&choices, SIDE), uses[SIDE] = {0};
        for (int row = 0; row < SIDE; row++) {
            total += columns[row] < 0 ? 1 : costs[row][columns[row]];
            assert_true(columns[row] < 0 || ++uses[columns[row]] == 1);
        }
        assert_true(fabs(total - cheapest(costs, 0, 0)) < 1e-12);
        free(columns);
        free(choices.choices.items);
        free(choices.row_ends.items);
    }
}

enum { MOST = 40000 };

/* Boxes 40 wide and 100 high, each of a known object. */
typedef struct {
    size_t frames, count;
    double time[MOST];
    int64_t frame[MOST];
    float box[MOST][4], score[MOST];
    int32_t label[MOST], object[MOST], track[MOST];
} scene;

static int make_scene(void **state)
{
    *state = HR_NEW(scene, 1);
    return 0;
}

static int free_scene(void **state)
{
    free(*state);
    return 0;
}

static double next_frame(scene *s, double time)
{
    return s->time[s->frames++] = time;
}

static void see(scene *s, int object, double x, double y, double score)
{
    size_t i = s->count++;
    s->frame[i] = (int64_t)s->frames - 1;
    for (int corner = 0; corner < 4; corner++)
        s->box[i][corner] = (float)(corner % 2 ? y + 50.0 * (corner - 1) : x + 20.0 * corner);
    s->score[i] = (float)score;
    s->object[i] = object;
}

static hr_tracker_input input_of(const scene *s)
{
    return (hr_tracker_input){s->frames, s->time, s->count, s->frame, *s->box, s->score, s->label};
}

/* Objects are numbered as their tracks should be. */
static void assert_tracked(scene *s, int32_t tracks)
{
    hr_tracker_settings settings = {0.5, 0.1, 0.1, 2, 3};
    hr_tracker_input input = input_of(s);
    assert_int_equal(hr_link_detections(&settings, &input, s->track), tracks);
    assert_memory_equal(s->track, s->object, s->count * sizeof *s->track);
}

static void walkers_who_cross_keep_their_tracks(void **state)
{
    scene *s = *state;
    for (int i = 0; i < 100; i++) {
        double t = next_frame(s, i / 25.0);
        see(s, 1, 100 * t, 0, 0.9);
        if (fabs(t - 2) > 0.3)
            see(s, 2, 400 - 100 * t, 4, 0.9);
    }
    assert_tracked(s, 2);
}

static void weak_boxes_continue_a_track_but_begin_none(void **state)
{
    scene *s = *state;
    for (int i = 0; i < 60; i++) {
        double t = next_frame(s, i / 10.0);
        see(s, i == 20 ? 0 : 1, 50 * t, 0, i == 20 ? 0.05 : i < 5 || i > 50 ? 0.9 : 0.2);
        see(s, 0, 0, 500, 0.4);
        if (i % 20 < 2)
            see(s, 0, 900, 900, 0.99);
    }
    assert_tracked(s, 1);
}

static void a_long_absence_ends_a_track(void **state)
{
    scene *s = *state;
    for (int i = 0; i < 100; i++) {
        double t = next_frame(s, i / 10.0);
        if (t < 1 || (t > 2.5 && t < 4) || t > 6.5)
            see(s, 1 + (t > 6), 0, 0, 0.9);
    }
    assert_tracked(s, 2);
}

/* After the jump in time, each walker stands just where the one ahead was last seen. */
static void prediction_uses_the_frames_own_times(void **state)
{
    scene *s = *state;
    for (int i = 0; i < 60; i++) {
        double t = next_frame(s, i / 30.0 + (i >= 40));
        for (int walker = 1; walker <= 3; walker++)
            see(s, walker, 100 * walker + 100 * t, 0, 0.9);
    }
    assert_tracked(s, 3);
}

static void sparse_frames_need_no_overlap(void **state)
{
    scene *s = *state;
    for (int i = 0; i < 10; i++) {
        double t = next_frame(s, 3 * i);
        see(s, 1, 60 * t, 0, 0.9);
    }
    assert_tracked(s, 1);
}

static void a_fast_ball_is_followed_through_its_bounces(void **state)
{
    scene *s = *state;
    for (int i = 0; i < 100; i++) {
        next_frame(s, i / 30.0);
        see(s, 1, 45 * abs(i % 40 - 20), 0, 0.9);
    }
    assert_tracked(s, 1);
}

static void classes_are_tracked_apart(void **state)
{
    scene *s = *state;
    for (int i = 0; i < 10; i++) {
        next_frame(s, i / 10.0);
        s->label[s->count] = i / 5;
        see(s, 1 + i / 5, 0, 0, 0.9);
    }
    assert_tracked(s, 2);
}

static void boxes_without_area_get_no_track(void **state)
{
    scene *s = *state;
    assert_tracked(s, 0);
    next_frame(s, 0);
    see(s, 1, 0, 0, 0.9);
    see(s, 0, NAN, 0, 0.9);
    see(s, 0, 1e30, 0, 0.9);
    see(s, 0, 500, 0, NAN);
    assert_tracked(s, 1);
}

static void a_jittering_crowd_is_kept_apart_and_smoothed(void **state)
{
    enum { COLUMNS = 50, ROWS = 20 };
    scene *s = *state;
    hr_random random = {2};
    for (int i = 0; i < 40; i++) {
        double t = next_frame(s, i / 25.0);
        for (int column = 0; column < COLUMNS; column++)
            for (int row = 0; row < ROWS; row++)
                see(s, 1 + column * ROWS + row,
                    25 * column + 60 * t + (i ? hr_random_between(&random, -3, 3) : 0), 60 * row,
                    0.9);
    }
    assert_tracked(s, COLUMNS * ROWS);

    hr_error error;
    hr_tracker_input input = input_of(s);
    float *smooth = HR_NEW(float, 4 * s->count);
    assert_ok(hr_smooth_track_boxes(&input, s->track, COLUMNS * ROWS, 0.8, smooth, &error));
    double miss = 0;
    for (size_t i = 0; i < s->count; i++) {
        int column = (s->object[i] - 1) / ROWS;
        miss += fabs(smooth[4 * i] - 25.0 * column - 60 * s->time[s->frame[i]]);
        assert_true(smooth[4 * i + 3] == s->box[i][3]);
    }
    assert_true(miss / (double)s->count < 0.6); /* the boxes themselves miss by 1.5 */
    free(smooth);
}

int main(void)
{
#define scene_test(test) cmocka_unit_test_setup_teardown(test, make_scene, free_scene)
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matching_is_as_cheap_as_trying_everything),
        scene_test(walkers_who_cross_keep_their_tracks),
        scene_test(weak_boxes_continue_a_track_but_begin_none),
        scene_test(a_long_absence_ends_a_track),
        scene_test(prediction_uses_the_frames_own_times),
        scene_test(sparse_frames_need_no_overlap),
        scene_test(a_fast_ball_is_followed_through_its_bounces),
        scene_test(classes_are_tracked_apart),
        scene_test(boxes_without_area_get_no_track),
        scene_test(a_jittering_crowd_is_kept_apart_and_smoothed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
