/* Closing loops, from keyframes of landmarks whose true poses are known. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/landmarks.h"
#include "tests/support/testing.h"

static const journey_plan circle = {.count = 100,
                                    .distance = 150,
                                    .turn = 360,
                                    .is_metric = true,
                                    .features = 200,
                                    .yaw_drift = 6e-4};

static void close_on(journey *made, const hr_exec *exec)
{
    hr_error error = {""};
    if (hr_close_loops(exec, &made->keyframes, made->placements, &made->loops, &error) != HR_OK)
        fail_msg("%s", error.text);
}

static void close_loops(journey *made)
{
    close_on(made, &(hr_exec){.isa = hr_best_isa()});
}

static double worst_error(const journey *made)
{
    double worst = 0;
    for (size_t k = 0; k < made->keyframes.count; k++) {
        assert_false(isnan(journey_error(made, k)));
        worst = fmax(worst, journey_error(made, k));
    }
    return worst;
}

static void assert_below(double value, double limit)
{
    if (!(value < limit))
        fail_msg("%g is not below %g", value, limit);
}

static void assert_untouched(const journey *made)
{
    assert_int_equal(made->loops.count, 0);
    for (size_t k = 0; k < made->keyframes.count; k++) {
        assert_memory_equal(&made->placements[k].pose, &made->each[k].pose, sizeof(hr_rigid));
        assert_int_equal(made->placements[k].piece, made->each[k].piece);
        assert_true(made->placements[k].scale == 1);
    }
}

static void assert_loops_are_true(const journey *made)
{
    assert_true(made->loops.count > 0);
    for (const hr_loop *loop = made->loops.items; loop < made->loops.items + made->loops.count;
         loop++) {
        assert_true(loop->earlier < loop->later && loop->agreeing >= 20);
        assert_below(
            hr_length(hr_minus(made->truth[loop->earlier].shift, made->truth[loop->later].shift)),
            14);
    }
}

static void a_stereo_loop_takes_the_drift_out(void **state)
{
    (void)state;
    journey made = journey_make(circle);
    double end = journey_error(&made, 99), worst = worst_error(&made);
    assert_true(end > 2);
    close_loops(&made);
    assert_loops_are_true(&made);
    assert_below(journey_error(&made, 99), 0.03);
    assert_below(worst_error(&made), worst / 10);
    for (size_t k = 0; k < circle.count; k++)
        assert_true(made.placements[k].scale == 1);
    assert_true(journey_error(&made, 0) == 0);
    journey_free(&made);
}

static void one_cameras_loop_also_restores_the_scale(void **state)
{
    (void)state;
    journey_plan plan = circle;
    plan.is_metric = false;
    plan.scale_drift = 0.003;
    journey made = journey_make(plan);
    double worst = worst_error(&made);
    close_loops(&made);
    assert_loops_are_true(&made);
    assert_below(journey_error(&made, 99), 0.05);
    assert_below(worst_error(&made), worst / 10);
    assert_below(fabs(made.placements[99].scale * exp(0.003 * 150) - 1), 0.02);
    journey_free(&made);
}

static void a_path_that_never_returns_is_left_alone(void **state)
{
    (void)state;
    for (int kind = 0; kind < 12; kind++) {
        journey made = journey_make((journey_plan){.count = 50,
                                                   .distance = kind % 3 == 0 ? 5 : 80,
                                                   .turn = kind % 3 == 2 ? 270 : 0,
                                                   .is_metric = kind & 1,
                                                   .features = 150,
                                                   .yaw_drift = 6e-4,
                                                   .repeat = kind < 6 ? 0 : 8});
        close_loops(&made);
        assert_untouched(&made);
        journey_free(&made);
    }
}

/* After a whole turn the camera sees just what it saw first, 24 m away. */
static void a_lookalike_that_odometry_rules_out_is_no_loop(void **state)
{
    (void)state;
    journey made = journey_make(circle);
    for (size_t k = 0; k < circle.count; k++) {
        made.each[k].pose.shift.x += 24.0 * (double)k / (double)circle.count;
        made.placements[k].pose = made.each[k].pose;
    }
    close_loops(&made);
    assert_untouched(&made);
    journey_free(&made);
}

static void the_true_loop_is_found_in_a_world_that_repeats(void **state)
{
    (void)state;
    journey_plan plan = circle;
    plan.repeat = 16;
    plan.turn = 540, plan.distance = 225, plan.count = 150;
    journey made = journey_make(plan);
    close_loops(&made);
    assert_loops_are_true(&made);
    assert_below(worst_error(&made), 0.5);
    journey_free(&made);
}

/* The second lap starts in piece 2, which also reaches piece 1, and piece 3 sees only that. */
static void pieces_are_joined_where_a_place_is_seen_again(void **state)
{
    (void)state;
    for (int is_metric = 0; is_metric < 2; is_metric++) {
        journey_plan plan = {.count = 100,
                             .distance = 240,
                             .turn = 576,
                             .is_metric = is_metric,
                             .features = 250,
                             .yaw_drift = 1e-4,
                             .breaks = {20, 55, 92}};
        journey made = journey_make(plan);
        close_loops(&made);
        assert_loops_are_true(&made);
        for (size_t k = 0; k < plan.count; k++)
            assert_int_equal(made.placements[k].piece, 0);
        assert_below(worst_error(&made), 0.5);
        journey_free(&made);
    }
}

static void forget(journey *made, size_t first, size_t end)
{
    for (size_t k = first; k < end; k++)
        made->each[k].feature_count = 0;
}

static void pieces_with_nothing_in_common_stay_apart(void **state)
{
    (void)state;
    journey made = journey_make((journey_plan){
        .count = 60, .distance = 120, .is_metric = true, .features = 250, .breaks = {20, 45}});
    forget(&made, 12, 20);
    close_loops(&made);
    for (size_t k = 0; k < 60; k++)
        assert_int_equal(made.placements[k].piece, k >= 20);
    assert_memory_equal(&made.placements[20].pose, &made.each[20].pose, sizeof(hr_rigid));
    assert_below(fabs(made.placements[59].pose.shift.z - 39 * 120 / 59.0), 0.2);
    journey_free(&made);
}

static void a_piece_that_fits_several_places_is_not_joined(void **state)
{
    (void)state;
    journey made = journey_make((journey_plan){.count = 50,
                                               .distance = 98,
                                               .is_metric = true,
                                               .features = 250,
                                               .repeat = 20,
                                               .breaks = {40}});
    forget(&made, 32, 40);
    close_loops(&made);
    assert_untouched(&made);
    journey_free(&made);
}

static void keyframes_without_features_or_depths_do_no_harm(void **state)
{
    (void)state;
    for (size_t count = 1; count < 5; count++) {
        journey made = journey_make((journey_plan){.count = count, .features = 50, .breaks = {2}});
        forget(&made, 0, count);
        close_loops(&made);
        assert_untouched(&made);
        journey_free(&made);
    }
    journey made = journey_make((journey_plan){
        .count = 41, .distance = 1e-6, .turn = 360, .features = 200, .yaw_drift = 5e4});
    for (size_t k = 0; k < 41; k++) {
        made.each[k].scale_is_guessed = true;
        for (uint32_t i = 0; i < made.each[k].feature_count; i++)
            ((hr_sighting *)made.each[k].sightings)[i].inverse_depth = NAN;
    }
    assert_true(hr_length(hr_turn_of(&made.placements[40].pose)) > 0.04);
    close_loops(&made);
    assert_below(hr_length(hr_turn_of(&made.placements[40].pose)), 0.004);
    journey_free(&made);
}

static void threads_and_instructions_change_nothing(void **state)
{
    (void)state;
    journey_plan plan = circle;
    plan.turn = 720;
    journey plain = journey_make(plan), other = journey_make(plan);
    hr_exec exec = {.pool = hr_pool_create(2), .isa = hr_best_isa()};
    close_on(&plain, &(hr_exec){0});
    close_on(&other, &exec);
    assert_true(plain.loops.count > 40);
    assert_int_equal(plain.loops.count, other.loops.count);
    for (size_t k = 0; k < plan.count; k++)
        assert_memory_equal(&plain.placements[k].pose, &other.placements[k].pose, sizeof(hr_rigid));
    hr_pool_destroy(exec.pool);
    journey_free(&other);
    journey_free(&plain);
}

static double shade_at(double x, double y)
{
    return 127.5 + 127.5 * sin(40 * x) * cos(30 * y);
}

static void a_snapshot_shows_its_picture_through_its_own_camera(void **state)
{
    (void)state;
    /* Width, height and shrinking. */
    static const int32_t sizes[][3] = {{33, 35, 1}, {320, 240, 1}, {641, 479, 2}, {1226, 370, 3}};
    hr_error error;
    for (size_t i = 0; i < HR_COUNT_OF(sizes); i++) {
        hr_plane plane = {HR_NEW(uint8_t, sizes[i][0] * sizes[i][1]), sizes[i][0], sizes[i][1]};
        const hr_camera camera = {500, 400, 11.5, 20, 0, 0};
        for (int32_t y = 0; y < plane.height; y++)
            for (int32_t x = 0; x < plane.width; x++)
                plane.pixels[y * plane.width + x] = (uint8_t)lround(
                    shade_at((x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy));
        hr_snapshot_pages pages = {0};
        assert_ok(hr_take_snapshot(&(hr_exec){0}, plane, &camera, &pages, &error));
        const hr_snapshot *snapshot = (const hr_snapshot *)pages.items;
        assert_int_equal(hr_snapshot_page_count(snapshot), pages.count);
        assert_true(pages.count * sizeof *pages.items <= 38 << 10);
        hr_plane small = hr_develop_snapshot(snapshot);
        assert_int_equal(small.width, plane.width / sizes[i][2]);
        double squares = 0;
        for (int32_t y = 0; y < small.height; y++)
            for (int32_t x = 0; x < small.width; x++)
                squares += pow(small.pixels[y * small.width + x] -
                                   shade_at(((float)x - snapshot->cx) / snapshot->fx,
                                            ((float)y - snapshot->cy) / snapshot->fy),
                               2);
        assert_below(sqrt(squares / (small.width * small.height)), 2);
        free(small.pixels);
        free(pages.items);
        free(plane.pixels);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stereo_loop_takes_the_drift_out),
        cmocka_unit_test(one_cameras_loop_also_restores_the_scale),
        cmocka_unit_test(a_path_that_never_returns_is_left_alone),
        cmocka_unit_test(a_lookalike_that_odometry_rules_out_is_no_loop),
        cmocka_unit_test(the_true_loop_is_found_in_a_world_that_repeats),
        cmocka_unit_test(pieces_are_joined_where_a_place_is_seen_again),
        cmocka_unit_test(pieces_with_nothing_in_common_stay_apart),
        cmocka_unit_test(a_piece_that_fits_several_places_is_not_joined),
        cmocka_unit_test(keyframes_without_features_or_depths_do_no_harm),
        cmocka_unit_test(threads_and_instructions_change_nothing),
        cmocka_unit_test(a_snapshot_shows_its_picture_through_its_own_camera),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
