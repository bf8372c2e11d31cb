/* The rendered hall: its pictures must agree with its depths, its poses and its camera. */
#include <math.h>
#include <stdlib.h>

#include "tests/support/testing.h"
#include "video/scene.h"

enum { HEIGHT = 96, WIDTH = 128, PIXELS = HEIGHT * WIDTH };

/* The share of pixels that reappear, with their colour and depth, where the geometry puts them. */
static double share_found(const hr_scene *scene, const hr_camera *camera,
                          const hr_scene_pose *first, const hr_scene_pose *second,
                          hr_scene_view view)
{
    static uint8_t rgb[2][3 * PIXELS];
    static float depth[2][PIXELS];
    hr_scene_render(scene, first, HR_LEFT_VIEW, rgb[0], depth[0]);
    hr_scene_render(scene, second, view, rgb[1], depth[1]);
    int seen = 0, found = 0;
    for (int at = 0; at < PIXELS; at++) {
        const int column = at % WIDTH, row = at / WIDTH;
        double z = depth[0][at], p[3] = {view == HR_RIGHT_VIEW ? -camera->baseline : 0};
        double x = (column - camera->cx) / camera->fx * z, y = (row - camera->cy) / camera->fy * z;
        for (int i = 0; i < 3; i++) {
            const double *m = first->m + 4 * i;
            double offset = m[0] * x + m[1] * y + m[2] * z + m[3] - second->m[4 * i + 3];
            for (int j = 0; j < 3; j++)
                p[j] += second->m[4 * i + j] * offset;
        }
        long u = lround(p[0] / p[2] * camera->fx + camera->cx);
        long v = lround(p[1] / p[2] * camera->fy + camera->cy), there = v * WIDTH + u;
        if (u < 0 || u >= WIDTH || v < 0 || v >= HEIGHT)
            continue;
        seen++;
        found +=
            fabs(depth[1][there] / p[2] - 1) < 0.05 && abs(rgb[0][3 * at] - rgb[1][3 * there]) < 16;
    }
    assert_true(seen > PIXELS / 2);
    return (double)found / seen;
}

static void views_agree_with_their_geometry(void **state)
{
    (void)state;
    hr_scene_settings settings = hr_scene_defaults(HEIGHT, WIDTH);
    hr_scene_pose *path = hr_scene_path(101, 40, 360);
    hr_scene *scene = hr_scene_create(&settings, path, 101);
    for (int i = 0; i < 16; i++)
        assert_true(fabs(path[100].m[i] - (i % 5 == 0)) < 1e-12 && path[0].m[i] == (i % 5 == 0));
    for (int i = 0; i < 100; i += 23) {
        assert_true(share_found(scene, &settings.camera, path + i, path + i, HR_RIGHT_VIEW) > 0.8);
        assert_true(share_found(scene, &settings.camera, path + i + 1, path + i, HR_LEFT_VIEW) >
                    0.8);
    }
    settings.camera.baseline *= 2;
    assert_true(share_found(scene, &settings.camera, path, path, HR_RIGHT_VIEW) < 0.6);
    hr_scene_free(scene);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(views_agree_with_their_geometry)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
