/* KITTI's calib.txt and calib_cam_to_cam.txt, and Middlebury's calib.txt. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/calibration/forms.h"

enum { KITTI_CAMERAS = 4, KITTI_TERMS = 5, ROUNDING_OF_SIZES = 1 };

#define BETWEEN_NUMBERS " \t[];,"

/* What follows the name on its line, if that starts as numbers do; else NULL. */
static const char *find_line(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (const char *line = text; *line; line += strcspn(line, "\r\n")) {
        line += strspn(line, " \t\r\n");
        if (strncmp(line, name, length) != 0 || !line[length] || !strchr(" \t:=", line[length]))
            continue;
        const char *rest = line + length + strspn(line + length, " \t");
        bool is_assigned = *rest == '=';
        rest += strspn(rest, " \t:=");
        if (is_assigned || isdigit((unsigned char)*rest) || *rest == '-')
            return rest;
    }
    return NULL;
}

static hr_status take(const char *text, const char *name, double *values, size_t count,
                      hr_error *error)
{
    const char *next = find_line(text, name);
    if (!next)
        return HR_FAIL(error, HR_BAD_INPUT, "it has no line for %s", name);
    for (size_t found = 0;; found++) {
        next += strspn(next, BETWEEN_NUMBERS);
        bool has_ended = !*next || strchr("\r\n#", *next);
        if (has_ended && found == count)
            return HR_OK;
        char *end = NULL;
        double value = strtod(next, &end);
        if (has_ended || found == count || end == next || !isfinite(value))
            return HR_FAIL(error, HR_BAD_INPUT, "%s must have %zu number%s", name, count,
                           hr_plural(count));
        values[found] = value;
        next = end;
    }
}

static hr_short_text numbered(const char *stem, int camera)
{
    hr_short_text name;
    snprintf(name.text, sizeof name.text, "%s%d", stem, camera);
    return name;
}

static uint32_t side_of(double pixels)
{
    return (uint32_t)fmin(fmax(pixels, 0), UINT32_MAX);
}

static hr_status take_size(const char *text, const char *name, hr_lens *lens, hr_error *error)
{
    double size[2] = {0};
    if (find_line(text, name))
        HR_TRY(take(text, name, size, 2, error));
    lens->width = side_of(size[0]);
    lens->height = side_of(size[1]);
    return HR_OK;
}

static bool has_size(const hr_lens *lens, const hr_calibration_use *use)
{
    return fabs((double)lens->width - use->width) <= ROUNDING_OF_SIZES &&
           fabs((double)lens->height - use->height) <= ROUNDING_OF_SIZES;
}

/* The pictures' size tells whether they are the rectified ones, or as they were taken. */
static hr_status read_raw_lens(const char *text, int camera, const hr_calibration_use *use,
                               hr_lens *lens, hr_error *error)
{
    hr_lens taken = {0};
    HR_TRY(take(text, numbered("P_rect_0", camera).text, lens->projection, 12, error));
    HR_TRY(take_size(text, numbered("S_rect_0", camera).text, lens, error));
    HR_TRY(take_size(text, numbered("S_0", camera).text, &taken, error));
    if (has_size(lens, use) || !has_size(&taken, use))
        return HR_OK;
    lens->width = taken.width;
    lens->height = taken.height;
    HR_TRY(take(text, numbered("K_0", camera).text, lens->intrinsics, 9, error));
    HR_TRY(take(text, numbered("D_0", camera).text, lens->distortion, KITTI_TERMS, error));
    return take(text, numbered("R_rect_0", camera).text, lens->rectification, 9, error);
}

/* The last image_N or image_0N in the path, or -1. */
static int camera_named_in(const char *path)
{
    int camera = -1;
    while ((path = strstr(path, "image_"))) {
        path += strlen("image_");
        size_t digits = strspn(path, "0123456789");
        long number = digits == 1 || digits == 2 ? strtol(path, NULL, 10) : KITTI_CAMERAS;
        camera = number < KITTI_CAMERAS ? (int)number : camera;
    }
    return camera;
}

static int first_camera(const char *text, const char *stem)
{
    for (int camera = 0; camera < KITTI_CAMERAS; camera++)
        if (find_line(text, numbered(stem, camera).text))
            return camera;
    return -1;
}

static hr_status read_kitti(const char *text, const hr_calibration_use *use,
                            hr_calibration *calibration, hr_error *error)
{
    bool is_raw = first_camera(text, "P_rect_0") >= 0;
    const char *stem = is_raw ? "P_rect_0" : "P";
    int left = camera_named_in(use->path);
    if (left < 0 || !find_line(text, numbered(stem, left).text))
        left = first_camera(text, stem);
    calibration->count = use->is_pair ? HR_EYES : 1;
    for (int eye = HR_LEFT; eye < calibration->count; eye++) {
        hr_lens *lens = &calibration->lenses[eye];
        HR_TRY(is_raw ? read_raw_lens(text, left + eye, use, lens, error)
                      : take(text, numbered(stem, left + eye).text, lens->projection, 12, error));
    }
    return HR_OK;
}

static hr_status read_middlebury(const char *text, hr_calibration *calibration, hr_error *error)
{
    double millimetres, width = 0, height = 0;
    HR_TRY(take(text, "baseline", &millimetres, 1, error));
    if (find_line(text, "width")) {
        HR_TRY(take(text, "width", &width, 1, error));
        HR_TRY(take(text, "height", &height, 1, error));
    }
    calibration->count = HR_EYES;
    for (int eye = HR_LEFT; eye < HR_EYES; eye++) {
        hr_lens *lens = &calibration->lenses[eye];
        double matrix[9];
        HR_TRY(take(text, numbered("cam", eye).text, matrix, 9, error));
        for (int i = 0; i < 9; i++)
            lens->projection[i + i / 3] = matrix[i];
        lens->projection[3] = eye == HR_RIGHT ? -matrix[0] * millimetres / 1000 : 0;
        lens->width = side_of(width);
        lens->height = side_of(height);
    }
    return HR_OK;
}

bool hr_is_calibration_list(const char *text)
{
    return find_line(text, "cam0") || first_camera(text, "P") >= 0 ||
           first_camera(text, "P_rect_0") >= 0;
}

hr_status hr_read_calibration_list(const char *text, const hr_calibration_use *use,
                                   hr_calibration *calibration, hr_error *error)
{
    return find_line(text, "cam0") ? read_middlebury(text, calibration, error)
                                   : read_kitti(text, use, calibration, error);
}
