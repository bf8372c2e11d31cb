/* Calibration files, the rectification that follows from them, and pairing by time. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "kernels/rectify/arithmetic.h"
#include "tests/support/testing.h"
#include "video/frame_files.h"
#include "video/pairing.h"
#include "video/rig.h"

#define SAMPLES HARROW_SOURCE_DIR "/tests/fuzz/corpus/calibration/"
#define K "[500, 0, 320, 0, 500, 240, 0, 0, 1]"
#define BOTH_K "K1: " K "\nK2: " K "\n"

#define assert_near(got, expected, tolerance) assert_true(fabs((got) - (expected)) <= (tolerance))

typedef struct {
    const char *path, *recording;
    uint32_t height, width;
    bool is_single;
} request;

static hr_status load(request wanted, hr_rig *rig, hr_error *error)
{
    hr_rig_options options = {.calibration = hr_path_absolute(NULL, wanted.path)};
    hr_input input = {wanted.recording ? wanted.recording : "/left.mp4", "left"};
    hr_cutting cutting = {.height = wanted.height ? wanted.height : 480,
                          .width = wanted.width ? wanted.width : 640};
    hr_status status =
        hr_calibrate_from_files(&options, &input, !wanted.is_single, &cutting, error);
    *rig = cutting.rig;
    hr_camera stored = hr_stored_camera(&cutting.attributes);
    if (status == HR_OK)
        assert_memory_equal(&stored, &rig->camera, sizeof stored);
    hr_attributes_free(&cutting.attributes);
    free(options.calibration);
    return status;
}

static hr_rig rig_of(request wanted)
{
    hr_rig rig;
    hr_error error;
    assert_ok(load(wanted, &rig, &error));
    return rig;
}

static hr_rig rig_of_text(const char *text)
{
    write_text_file("rig.yaml", text);
    return rig_of((request){.path = "rig.yaml"});
}

static void assert_usual(hr_rig rig, bool warps)
{
    const hr_camera *c = &rig.camera;
    assert_near(fabs(c->fx - 500) + fabs(c->fy - 500) + fabs(c->cx - 320) + fabs(c->cy - 240), 0,
                1e-9);
    assert_near(c->baseline, 0.5, 1e-12);
    assert_int_equal(hr_rig_warps(&rig), warps);
}

static void every_form_gives_the_same_camera(void **state)
{
    (void)state;
    static const char *const names[] = {"kitti-odometry", "kitti-raw", "middlebury", "opencv",
                                        "ros-pair"};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        char *path = hr_format(SAMPLES "%s", names[i]), *text = read_file(path, NULL);
        assert_usual(rig_of((request){.path = path}), i == 4);
        /* As an editor on Windows saves it. */
        hr_bytes saved = {0};
        hr_put(&saved, "\xef\xbb\xbf", 3);
        for (const char *next = text; next[1]; next++)
            hr_put(&saved, *next == '\n' ? "\r\n" : next, *next == '\n' ? 2 : 1);
        write_file("saved.txt", saved.items, saved.count);
        assert_usual(rig_of((request){.path = "saved.txt"}), i == 4);
        free(saved.items);
        free(text);
        free(path);
    }
    assert_true(rig_of((request){.path = SAMPLES "middlebury"}).camera.right_cx == 351);
    hr_rig ros = rig_of((request){.path = SAMPLES "ros-pair"});
    assert_true(ros.warps[HR_LEFT].kind == HR_WARP_POLYNOMIAL && ros.warps[HR_LEFT].fy == 511);
    assert_true(ros.warps[HR_RIGHT].kind == HR_WARP_EQUIDISTANT && ros.warps[HR_RIGHT].cx == 318);
    assert_near(rig_of((request){.path = SAMPLES "kalibr"}).camera.baseline, 0.5, 1e-6);
}

static void opencv_s_keys_are_known_by_their_usual_names(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "cameraMatrix1: " K "\ncameraMatrix2: " K "\nR: [0, 0, 0]\nT: [-0.5, 0, 0]",
        "%YAML:1.0\nLEFT.K:\n  data:" K "\nRIGHT.K:\n  data:" K "\nT: [-0.5, 0, 0]",
        "K0: " K "\nK1: " K "\nT: [[-500], [0], [0]]",
        "left_camera_matrix: " K "\nright_camera_matrix: " K "\nT: [-50, 0, 0]\nunits: cm",
        "{\"mtxL\": " K ", \"mtxR\": " K ", \"translation\": [-0.5, 0, 0]}",
        "stereo:\n  right: {K: " K "}\n  left: {K: " K ", k1: 0}\n  T: [-0.5, 0, 0]",
        ("P1: [500, 0, 320, 0, 0, 500, 240, 0, 0, 0, 1, 0]\n"
         "P2: [500, 0, 320, -250000, 0, 500, 240, 0, 0, 0, 1, 0]"),
        "projection_matrix: {data: [500, 0, 320, -250, 0, 500, 240, 0, 0, 0, 1, 0]}",
    };
    for (size_t i = 0; i < HR_COUNT_OF(texts); i++)
        assert_usual(rig_of_text(texts[i]), false);
}

#define ECHO_START "d: [0.1, 0, 0, 0, 0]\nk: " K "\np: [500, 0, 320, "
#define ECHO(shift) ECHO_START shift ", 0, 500, 240, 0, 0, 0, 1, 0]\n---\n"

static void an_echo_s_messages_are_one_camera(void **state)
{
    (void)state;
    write_text_file("echo_left.txt", ECHO("0") ECHO("0") "d: [0.1, 0");
    write_text_file("echo_right.txt", ECHO("-250") ECHO("-250"));
    assert_usual(rig_of((request){.path = "echo_left.txt"}), true);
}

static void a_file_may_say_that_it_has_been_applied(void **state)
{
    (void)state;
    assert_usual(rig_of_text(ECHO("0") ECHO("-250") "rectified: true"), false);
    assert_usual(rig_of_text(ECHO("0") ECHO("-250") "rectified: false"), true);
}

static void mountings_give_the_way_between_two_cameras(void **state)
{
    (void)state;
    /* The cameras' x is the body's y. The right one is also turned about that axis. */
    hr_rig mounted = rig_of_text(
        "K: " K "\nT_BS: {data: [0, -1, 0, 1, 1, 0, 0, 2, 0, 0, 1, 3, 0, 0, 0, 1]}\n---\n"
        "K: " K "\nT_BS: {data: [0, -0.96, 0.28, 1, 1, 0, 0, 2.5, 0, 0.28, 0.96, 3, 0, 0, 0, 1]}");
    hr_rig direct =
        rig_of_text(BOTH_K "T: [-0.5, 0, 0]\nR: [1, 0, 0, 0, 0.96, 0.28, 0, -0.28, 0.96]");
    assert_near(mounted.camera.baseline, 0.5, 1e-12);
    for (int i = 0; i < 9; i++)
        assert_near(mounted.warps[HR_RIGHT].rays[i], direct.warps[HR_RIGHT].rays[i], 1e-12);
}

static void the_other_half_is_found_beside_a_file(void **state)
{
    (void)state;
    write_text_file("a/intrinsics.yml", BOTH_K);
    write_text_file("a/extrinsics.yml", "T: [-0.5, 0, 0]");
    write_text_file("b/left.yaml", "P: [500, 0, 320, 0, 0, 500, 240, 0, 0, 0, 1, 0]");
    write_text_file("b/right.yaml", "P: [500, 0, 320, -250, 0, 500, 240, 0, 0, 0, 1, 0]");
    static const char *const paths[] = {"a", "a/extrinsics.yml", "b", "b/left.yaml",
                                        "b/right.yaml"};
    for (size_t i = 0; i < HR_COUNT_OF(paths); i++)
        assert_usual(rig_of((request){.path = paths[i]}), false);
}

static void kitti_s_cameras_follow_the_path_and_the_size(void **state)
{
    (void)state;
    request colour = {SAMPLES "kitti-odometry", .recording = "/image_100/00/image_02/data"};
    assert_near(rig_of(colour).camera.baseline, 0.4, 1e-12);
    colour.is_single = true;
    assert_true(rig_of(colour).camera.baseline == 0);
    assert_usual(rig_of((request){SAMPLES "kitti-raw", .height = 500, .width = 700}), true);
    assert_usual(rig_of((request){SAMPLES "kitti-raw", .height = 479, .width = 640}), false);
}

static void a_point_lands_on_one_row_at_its_true_disparity(void **state)
{
    (void)state;
    const double turn = 0.1, t[] = {-0.3, 0.02, -0.04};
    hr_rig rig = rig_of_text(BOTH_K "D1: [-0.2, 0.05, 0.001, 0.002, 0]\nD2: [0.1, 0, 0, 0, 0]\n"
                                    "R: [0, 0.1, 0]\nT: [-0.3, 0.02, -0.04]");
    const hr_camera c = rig.camera;
    assert_near(c.baseline, sqrt(t[0] * t[0] + t[1] * t[1] + t[2] * t[2]), 1e-12);
    for (int i = 0; i < 9; i++) {
        double x = 50 + 65 * i, y = 30 + 200 * (i % 3), depth = 1 + i, p[3];
        const double *m = rig.warps[HR_LEFT].rays;
        for (size_t row = 0; row < 3; row++)
            p[row] = depth * (m[3 * row] * x + m[3 * row + 1] * y + m[3 * row + 2]);
        double z = cos(turn) * p[2] - sin(turn) * p[0] + t[2];
        double u = (cos(turn) * p[0] + sin(turn) * p[2] + t[0]) / z, v = (p[1] + t[1]) / z;
        double scale = 500 * (1 + 0.1 * (u * u + v * v));
        x -= c.fx * c.baseline / depth;
        assert_true(hr_warp_pixel(&rig.warps[HR_RIGHT], &x, &y));
        assert_near(x, 320 + scale * u, 1e-6);
        assert_near(y, 240 + scale * v, 1e-6);
    }
}

static void a_bad_calibration_names_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "no camera matrix"},
        {"<?xml version=\"1.0\"?>", "it is XML"},
        {"[image]\nwidth\n640\n[left]\ncamera matrix\n", "INI form"},
        {"PK\3\4", "NumPy"},
        {"P0: 500 0 320 0 0 500 240 0 0 0 1 0", "no line for P1"},
        {"P0: 500 0 320 0 0 500 240 0 0 0 1", "P0 must have 12 numbers"},
        {"P0: 500,5 0 320 0 0 500 240 0 0 0 1 0", "P0 must have 12 numbers"},
        {"\n\nK: [1, 2]", "line 3: 'K' must be a 3x3 matrix"},
        {"K: [1, 2", "not valid YAML"},
        {"K: [0, 0, 0, 0, 0, 0, 0, 0, 0]", "all zeros"},
        {"K: [500, 0, 0, 0, 500, 0, 320, 240, 1]", "last column"},
        {"K: " K "\nwidth: 1280\nheight: 960", "pictures of 1280x960, but these are 640x480"},
        {"K: " K "\nD: [0.1, 0.1, 0.1, 0.1]", "either model"},
        {"K: " K "\ndistortion_model: fov", "'fov' is not plumb_bob"},
        {"K: " K "\nD: [0.1, 0, 0, 0, 0]", "right_calibration"},
        {"K: " K "\nD: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0.1, 0]", "first 12 must be 0"},
        {"K1: " K "\nK2: [510, 510, 320, 250]", "not calibrated as a pair"},
        {BOTH_K "T: [0.5, 0, 0]", "swapped"},
        {BOTH_K "T: [0, -0.5, 0]", "side by side"},
        {BOTH_K "T: [-0.5, 0, 0]\nR: [1, 1, 1, 1, 1, 1, 1, 1, 1]", "not a rotation"},
        {BOTH_K "T: [-5, 0, 0]\nunits: in", "m, cm or mm"},
    };
    hr_rig rig;
    hr_error error;
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        write_text_file("bad.yaml", cases[i][0]);
        assert_fails(load((request){.path = "bad.yaml"}, &rig, &error), HR_BAD_INPUT, cases[i][1]);
        assert_contains(error.text, "bad.yaml");
    }
    assert_fails(load((request){.path = "."}, &rig, &error), HR_BAD_INPUT, "calib.txt");
}

/* Each left frame's partner as a digit, or - for none. */
static void assert_partners(const size_t *partners, size_t pairs, const char *expected)
{
    char found[16] = "";
    for (size_t i = 0; expected[i]; i++) {
        found[i] = (char)(partners[i] == HR_NO_PARTNER ? '-' : '0' + partners[i]);
        pairs -= partners[i] != HR_NO_PARTNER;
    }
    assert_string_equal(found, expected);
    assert_int_equal(pairs, 0);
}

#define TIMES(...)                                                                                 \
    ((hr_times){(const double[]){__VA_ARGS__}, HR_COUNT_OF(((double[]){__VA_ARGS__}))})

static void frames_pair_with_their_nearest(void **state)
{
    (void)state;
    size_t p[8];
    assert_partners(p, hr_pair_by_time(TIMES(0, 1, 2, 3, 4), TIMES(0.1, 0.9, 3.1, 4.1), p),
                    "01-23");
    assert_partners(p, hr_pair_by_time(TIMES(0, 1, 2, 3), TIMES(0, 2), p), "0-1-");
    assert_partners(p, hr_pair_by_time(TIMES(0, 2), TIMES(-1, 0, 1, 2, 3), p), "13");
    assert_partners(p, hr_pair_by_time(TIMES(0, 1, 2), TIMES(0.5, 1.5), p), "---");
    assert_partners(p, hr_pair_by_time(TIMES(0, 0, 1), TIMES(0, 0, 1), p), "012");
    assert_partners(p, hr_pair_by_time(TIMES(7), TIMES(7.01), p), "0");
    assert_partners(p, hr_pair_by_time(TIMES(7), TIMES(8), p), "-");
}

#define NAMES(...)                                                                                 \
    (&(hr_strings){(char *[]){__VA_ARGS__}, HR_COUNT_OF(((char *[]){__VA_ARGS__})), 0})

static void files_pair_by_their_numbers(void **state)
{
    (void)state;
    size_t p[8];
    const hr_strings *left = NAMES("cam0_08.png", "cam0_09.png", "cam0_10.png", "cam0_11.png");
    assert_partners(p, hr_pair_frame_files(left, NAMES("cam1_8.png", "cam1_10.png"), p), "0-1-");
    assert_partners(p, hr_pair_frame_files(left, NAMES("9.png", "10.png", "11.png", "12.png"), p),
                    "-012");
    assert_partners(p, hr_pair_frame_files(left, NAMES("1.png", "2.png", "3.png", "4.png"), p),
                    "0123");
    assert_partners(p, hr_pair_frame_files(NAMES("im0.png"), NAMES("im1.png"), p), "0");
    assert_partners(p, hr_pair_frame_files(NAMES("a.png", "b.png"), NAMES("c.png", "d.png"), p),
                    "01");
    assert_int_equal(hr_pair_frame_files(NAMES("a.png", "b.png"), NAMES("c.png"), p), 0);
    assert_partners(p,
                    hr_pair_frame_files(NAMES("17.10.png", "17.20.png", "17.30.png"),
                                        NAMES("17.11.png", "17.31.png"), p),
                    "0-1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_form_gives_the_same_camera),
        scratch_test(opencv_s_keys_are_known_by_their_usual_names),
        scratch_test(an_echo_s_messages_are_one_camera),
        scratch_test(a_file_may_say_that_it_has_been_applied),
        scratch_test(mountings_give_the_way_between_two_cameras),
        scratch_test(the_other_half_is_found_beside_a_file),
        scratch_test(kitti_s_cameras_follow_the_path_and_the_size),
        scratch_test(a_point_lands_on_one_row_at_its_true_disparity),
        scratch_test(a_bad_calibration_names_its_cause),
        cmocka_unit_test(frames_pair_with_their_nearest),
        cmocka_unit_test(files_pair_by_their_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
