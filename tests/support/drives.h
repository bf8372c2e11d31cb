/* Rendered stereo recordings whose true poses are known. */
#pragma once

#include "video/scene.h"

enum { DRIVE_HEIGHT = 144, DRIVE_WIDTH = 192 };

/* May paint over a picture before it is written. */
typedef void drive_spoiler(size_t frame, hr_scene_view view, uint8_t *rgb);

/* Of that size, with noise. */
hr_scene_settings drive_settings(void);

/* Writes left/, right/ and calib.txt. `spoil` may be NULL. */
void write_drive_along(hr_scene_settings settings, const hr_scene_pose *path, size_t frames,
                       drive_spoiler *spoil);

/* A field of out/<pipeline>/left.h5, for the caller to free. */
double *drive_column(const char *pipeline, const char *table, const char *name, size_t *rows);
