#include "tests/support/drives.h"

#include <stdlib.h>

#include "base/text.h"
#include "formats/mjpeg_write.h"
#include "formats/result_reader.h"
#include "tests/support/testing.h"

hr_scene_settings drive_settings(void)
{
    hr_scene_settings settings = hr_scene_defaults(DRIVE_HEIGHT, DRIVE_WIDTH);
    settings.noise = 2;
    return settings;
}

void write_drive_along(hr_scene_settings settings, const hr_scene_pose *path, size_t frames,
                       drive_spoiler *spoil)
{
    hr_scene *scene = hr_scene_create(&settings, path, frames);
    uint8_t *rgb = HR_NEW(uint8_t, (size_t)3 * DRIVE_HEIGHT * DRIVE_WIDTH);
    for (size_t i = 0; i < 2 * frames; i++) {
        hr_scene_view view = i % 2 ? HR_RIGHT_VIEW : HR_LEFT_VIEW;
        hr_scene_render(scene, &path[i / 2], view, rgb, NULL);
        if (spoil)
            spoil(i / 2, view, rgb);
        char *name = hr_format("%s/%zu.jpg", i % 2 ? "right" : "left", i / 2);
        hr_bytes jpeg = hr_encode_jpeg(rgb, DRIVE_HEIGHT, DRIVE_WIDTH);
        write_file(name, jpeg.items, jpeg.count);
        free(jpeg.items);
        free(name);
    }
    free(rgb);
    hr_scene_free(scene);
    const hr_camera c = settings.camera;
    char *text = hr_format("P0: %g 0 %g 0 0 %g %g 0 0 0 1 0\nP1: %g 0 %g %g 0 %g %g 0 0 0 1 0\n",
                           c.fx, c.cx, c.fy, c.cy, c.fx, c.cx, -c.fx * c.baseline, c.fy, c.cy);
    write_text_file("calib.txt", text);
    free(text);
}

double *drive_column(const char *pipeline, const char *table, const char *name, size_t *rows)
{
    hr_error error;
    char *path = hr_format("out/%s/left.h5", pipeline);
    hr_result_reader *reader = NULL;
    assert_ok(hr_result_open(path, &reader, &error));
    const hr_stored_field *field = hr_result_find(reader, table, name);
    assert_non_null(field);
    *rows = field->rows;
    double *values = HR_NEW(double, 1 + field->rows * hr_spec_width(&field->spec));
    assert_ok(hr_result_read(reader, field, 0, field->rows, HR_F64, values, &error));
    hr_result_close(reader);
    free(path);
    return values;
}
