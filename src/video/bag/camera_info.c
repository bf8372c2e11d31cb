/* Which CameraInfo goes with an image topic, and the calibration that it gives. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/names.h"
#include "formats/bag/messages.h"
#include "video/bag/bag_source.h"

bool hr_is_rectified_topic(const char *name)
{
    for (const char *at = name; (at = strstr(at, "rect")); at++) {
        const char *end = at + strlen(strstr(at, "rectified") == at ? "rectified" : "rect");
        if ((at == name || !isalpha((unsigned char)at[-1])) && !islower((unsigned char)*end))
            return true;
    }
    return false;
}

/* How well an info topic suits an image topic: the length of the namespace that it has and that
 * the image topic lies in, or 0. Thus /left/camera_info serves /left/image_raw/compressed. */
static size_t nearness(const char *images, const char *info)
{
    const char *slash = strrchr(info, '/');
    size_t length = slash ? (size_t)(slash - info) + 1 : 0;
    bool is_usual = hr_equal(info + length, "camera_info");
    return strncmp(images, info, length) == 0 ? 2 * length + is_usual + 1 : 0;
}

static bool has_infos(const hr_topic_frames *found)
{
    return found->topic->kind == HR_CAMERA_INFOS && found->frames.count > 0;
}

/* NULL if none suits, or two suit equally. */
static const hr_topic_frames *find_info(const hr_bag_survey *survey, const char *images,
                                        const char *name)
{
    const hr_topic_frames *best = NULL;
    size_t best_nearness = 0;
    for (size_t i = 0; i < survey->topics.count; i++) {
        const hr_topic_frames *next = &survey->topics.items[i];
        size_t near = !has_infos(next) ? 0
                      : name           ? hr_topic_is_named(next->topic, name)
                                       : nearness(images, next->topic->name);
        if (near > 0 && near >= best_nearness)
            best = near > best_nearness ? next : NULL;
        best_nearness = HR_MAX(best_nearness, near);
    }
    return best;
}

static hr_advice list_infos(const hr_bag_survey *survey, size_t *count)
{
    hr_names names = {0};
    for (size_t i = 0; i < survey->topics.count; i++)
        if (has_infos(&survey->topics.items[i]))
            hr_names_add(&names, survey->topics.items[i].topic->name);
    *count = names.count;
    hr_advice list = names.count ? hr_join_names(&names, "and") : (hr_advice){"none"};
    free(names.items);
    return list;
}

/* The first that is calibrated. The lens stays zeros if none is. */
static hr_status read_lens(hr_bag *bag, const hr_topic_frames *info, const char *images,
                           hr_lens *lens, hr_error *error)
{
    /* In growing strides, as each may cost a chunk. */
    for (size_t i = 0, last = info->frames.count - 1; i <= last && lens->intrinsics[0] == 0;
         i += HR_MAX(HR_MIN(i / 2, last - i), (size_t)1)) {
        hr_span message;
        HR_TRY(hr_bag_fetch(bag, info->frames.items[i].place, &message, error));
        if (message.data &&
            hr_read_camera_info(message, hr_is_rectified_topic(images), lens, error) != HR_OK) {
            hr_error_prefix(error, "%s", info->topic->name);
            return HR_BAD_INPUT;
        }
    }
    return HR_OK;
}

hr_status hr_calibrate_from_bag(const hr_bag_survey *survey, const hr_bag_options *options,
                                const hr_input *input, hr_cutting *cutting, hr_error *error)
{
    hr_calibration calibration = {0};
    const hr_topic_frames *infos[HR_EYES] = {0};
    bool is_pair = survey->cameras[HR_RIGHT] != NULL;
    for (int eye = HR_LEFT; eye == calibration.count && eye <= is_pair; eye++) {
        const char *images = survey->cameras[eye]->topic->name, *name = options->info_topics[eye];
        size_t count;
        hr_advice list = list_infos(survey, &count);
        infos[eye] = find_info(survey, images, name);
        if (name && !infos[eye])
            return HR_FAIL(error, HR_BAD_INPUT, "it has no CameraInfo on %.200s; those it has: %s",
                           name, list.text);
        if (infos[eye] && !(eye == HR_RIGHT && infos[eye] == infos[HR_LEFT]))
            HR_TRY(read_lens(survey->bag, infos[eye], images, &calibration.lenses[eye], error));
        else if (count > (size_t)eye)
            hr_log_warning(
                "%s: no CameraInfo goes with %s by its name; give `%sinfo_topic`, one of %s",
                input->name, images, eye ? "right_" : "", list.text);
        calibration.count += calibration.lenses[eye].intrinsics[0] != 0;
    }
    if (calibration.count == 0 && (is_pair || options->camera_info == HR_INFO_ALWAYS))
        hr_log_warning("%s: no CameraInfo calibrates %s, so its pictures are taken as they are%s; "
                       "give `calibration`, or `camera_info: never`",
                       input->name, survey->cameras[HR_LEFT]->topic->name,
                       is_pair ? " and have no depth" : "");
    if (calibration.count == 0)
        return HR_OK;
    hr_status status = hr_calibrate(&calibration, input, is_pair, cutting, error);
    if (status != HR_OK)
        hr_error_prefix(error, "give `calibration`, as the CameraInfo of %s is of no use",
                        infos[HR_LEFT]->topic->name);
    return status;
}
