#include "video/rig.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "video/rectification.h"

#define CAMERA_ATTRIBUTE "camera"

hr_status hr_prepare_rig(const hr_rig_options *options, hr_preparation *preparation,
                         hr_error *error)
{
    if (options->right_calibration && !options->calibration)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "'right_calibration' needs the left camera's file as 'calibration'");
    preparation->may_be_calibrated |= options->calibration != NULL;
    return HR_OK;
}

hr_status hr_list_rig_files(const hr_rig_options *options, const hr_input *input, bool is_pair,
                            hr_strings *paths, hr_error *error)
{
    if (!options->calibration)
        return HR_OK;
    char *path = hr_companion_path(options->calibration, input);
    hr_status status =
        hr_list_calibration_files(path, is_pair && !options->right_calibration, paths, error);
    if (options->right_calibration)
        HR_PUSH(*paths, hr_companion_path(options->right_calibration, input));
    free(path);
    return status;
}

/* One lens does for a pair whose pictures need no warp, as a right camera's projection holds the
 * baseline. */
static hr_status extend_to_pair(const hr_lens *lens, hr_rig *rig, hr_error *error)
{
    if (hr_rig_warps(rig))
        return HR_FAIL(error, HR_BAD_INPUT,
                       "it describes one camera, and a pair that is not rectified needs both; "
                       "give the other as 'right_calibration'");
    rig->camera.baseline = HR_MAX(-lens->projection[3] / rig->camera.fx, 0);
    return HR_OK;
}

hr_status hr_calibrate(const hr_calibration *calibration, const hr_input *input, bool is_pair,
                       hr_cutting *cutting, hr_error *error)
{
    hr_rig *rig = &cutting->rig;
    hr_camera *camera = &rig->camera;
    HR_TRY(hr_find_rig(calibration, cutting->height, cutting->width, rig, error));
    if (is_pair && calibration->count < HR_EYES)
        HR_TRY(extend_to_pair(&calibration->lenses[HR_LEFT], rig, error));
    if (is_pair && camera->baseline == 0)
        hr_log_warning("%s: its calibration has no baseline, so there is no depth; that takes T "
                       "between the cameras, or the right one's P with its fourth column",
                       input->name);
    if (!is_pair) {
        rig->warps[HR_RIGHT] = (hr_warp){0};
        camera->right_cx = camera->cx;
        camera->baseline = 0;
    }
    char *text = hr_format("{\"fx\":%.17g,\"fy\":%.17g,\"cx\":%.17g,\"cy\":%.17g,"
                           "\"right_cx\":%.17g,\"baseline\":%.17g,\"width\":%u,\"height\":%u,"
                           "\"warped\":%s}",
                           camera->fx, camera->fy, camera->cx, camera->cy, camera->right_cx,
                           camera->baseline, cutting->width, cutting->height,
                           hr_rig_warps(rig) ? "true" : "false");
    hr_attributes_add(&cutting->attributes, CAMERA_ATTRIBUTE, text);
    free(text);
    return HR_OK;
}

hr_status hr_calibrate_from_files(const hr_rig_options *options, const hr_input *input,
                                  bool is_pair, hr_cutting *cutting, hr_error *error)
{
    if (!options->calibration)
        return HR_OK;
    hr_strings files = {0};
    hr_calibration calibration;
    hr_calibration_use use = {input->path, cutting->height, cutting->width, is_pair};
    hr_status status = hr_list_rig_files(options, input, is_pair, &files, error);
    if (status == HR_OK)
        status = hr_read_calibration(&files, &use, &calibration, error);
    if (status == HR_OK &&
        (status = hr_calibrate(&calibration, input, is_pair, cutting, error)) != HR_OK)
        hr_error_prefix(error, "%s", files.items[0]);
    if (status != HR_OK)
        hr_error_prefix(error, "calibration");
    hr_strings_free(&files);
    return status;
}

static double member(const char *json, const char *quoted_name)
{
    const char *place = json ? strstr(json, quoted_name) : NULL;
    return place ? strtod(place + strlen(quoted_name), NULL) : 0;
}

hr_camera hr_stored_camera(const hr_attributes *attributes)
{
    const char *json = hr_attributes_find(attributes, CAMERA_ATTRIBUTE);
    return (hr_camera){member(json, "\"fx\":"),       member(json, "\"fy\":"),
                       member(json, "\"cx\":"),       member(json, "\"cy\":"),
                       member(json, "\"right_cx\":"), member(json, "\"baseline\":")};
}
