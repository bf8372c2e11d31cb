/* A textured hall with pillars, rendered as a stereo camera sees it, for samples and tests.
 * A pose is 4×4 by rows, from the left camera to the world. The world's y points down, its floor
 * is at y = 1.5 m and its ceiling at y = -3.5 m. Every path here starts at the identity. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "kernels/camera.h"

typedef struct {
    double m[16];
} hr_scene_pose;

/* Looks ahead while going `distance` metres along an arc that turns right by `turn` degrees, with
 * a little sway. With 360 the last pose is the first, and with 0 the path is straight. The caller
 * frees the `count` poses. */
hr_scene_pose *hr_scene_path(size_t count, double distance, double turn);

typedef struct {
    int seed;
    uint32_t height, width;
    hr_camera camera;
    double noise;  /* the deviation of each pixel, in grey levels */
    double repeat; /* if not 0, walls and texture repeat every so many metres; a multiple of 2 */
} hr_scene_settings;

/* A view 77 degrees wide and a baseline of 0.3 m, without noise. */
hr_scene_settings hr_scene_defaults(uint32_t height, uint32_t width);

typedef struct hr_scene hr_scene;

/* The pillars keep clear of the path, which must span less than a few kilometres. */
hr_scene *hr_scene_create(const hr_scene_settings *settings, const hr_scene_pose *path,
                          size_t count);
void hr_scene_free(hr_scene *scene);

typedef enum { HR_LEFT_VIEW, HR_RIGHT_VIEW } hr_scene_view;

/* Fills `rgb`, which is packed, and `depth` in metres unless that is NULL. Any thread may call it.
 */
void hr_scene_render(const hr_scene *scene, const hr_scene_pose *pose, hr_scene_view view,
                     uint8_t *rgb, float *depth);
