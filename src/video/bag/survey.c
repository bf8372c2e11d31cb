/* Finding a bag's cameras and their frames. */
#include <stdlib.h>
#include <string.h>

#include "formats/bag/pixels.h"
#include "formats/text_output.h"
#include "video/bag/bag_source.h"

/* A driver may publish empty CameraInfo for some seconds before it has its calibration. */
enum { KEPT_INFOS = 256, LONGEST_LIST = 700, MOST_TRIED_FRAMES = 100 };

typedef struct {
    hr_bag_survey *survey;
    const hr_bag_options *options;
    size_t most_frames;
} surveyor;

static bool has_images(const hr_topic *topic)
{
    return topic->kind == HR_RAW_IMAGES || topic->kind == HR_COMPRESSED_IMAGES;
}

bool hr_topic_is_named(const hr_topic *topic, const char *name)
{
    return name && hr_equal(topic->name + (*topic->name == '/'), name + (*name == '/'));
}

static hr_topic_frames *frames_of(hr_bag_survey *survey, size_t number)
{
    while (survey->topics.count <= number)
        HR_PUSH(survey->topics,
                (hr_topic_frames){.topic = hr_bag_topic(survey->bag, survey->topics.count)});
    return &survey->topics.items[number];
}

static bool wants(void *context, const hr_topic *topic)
{
    const surveyor *self = context;
    char *const *names = self->options->topics;
    if (topic->kind == HR_CAMERA_INFOS)
        return !self->most_frames &&
               frames_of(self->survey, topic->number)->frames.count < KEPT_INFOS;
    return has_images(topic) && (!names[HR_LEFT] || hr_topic_is_named(topic, names[HR_LEFT]) ||
                                 (!self->most_frames && hr_topic_is_named(topic, names[HR_RIGHT])));
}

static bool take(void *context, const hr_topic *topic, const hr_message_entry *entry)
{
    const surveyor *self = context;
    hr_topic_frames *found = frames_of(self->survey, topic->number);
    HR_PUSH(found->frames, (hr_bag_frame){entry->place, entry->logged, entry->stamp});
    bool goes_on = found->frames.count != self->most_frames;
    self->survey->progress = goes_on ? 1 : entry->progress;
    return goes_on;
}

/* Fails with `cause`, followed by the image topics or, if there are none, the others. */
static hr_status refuse(const hr_bag_survey *survey, const char *cause, hr_error *error)
{
    bool any_has_images = false;
    for (size_t i = 0; i < survey->topics.count; i++)
        any_has_images |= has_images(survey->topics.items[i].topic);
    hr_bytes list = {0};
    for (size_t i = 0; i < survey->topics.count; i++) {
        const hr_topic *topic = survey->topics.items[i].topic;
        if (any_has_images && !has_images(topic))
            continue;
        bool is_full = list.count > LONGEST_LIST, is_cdr = hr_equal(topic->encoding, "cdr");
        char *item = any_has_images
                         ? hr_copy(topic->name)
                         : hr_format("%s (%s%s%s)", topic->name, topic->type, is_cdr ? "" : " in ",
                                     is_cdr ? "" : topic->encoding);
        hr_put_words(&list, list.count ? ", " : "");
        hr_put_words(&list, is_full ? "and more" : item);
        free(item);
        if (is_full)
            break;
    }
    const char *lead = any_has_images ? "; the image topics are: "
                       : list.count   ? "; its topics are: "
                                      : "";
    const char *damage = hr_bag_damage(survey->bag);
    hr_put_text(&list, "");
    hr_error_set(error, "%s%s%s%s%s", any_has_images ? cause : "it holds no images", lead,
                 (const char *)list.items, damage ? "; " : "", damage ? damage : "");
    free(list.items);
    return HR_BAD_INPUT;
}

static hr_status choose_named(hr_bag_survey *survey, const char *name, int eye, hr_error *error)
{
    hr_topic_frames *best = NULL;
    for (size_t i = 0; i < survey->topics.count; i++) {
        hr_topic_frames *next = &survey->topics.items[i];
        if (has_images(next->topic) && hr_topic_is_named(next->topic, name) &&
            (!best || next->frames.count > best->frames.count))
            best = next;
    }
    survey->cameras[eye] = best;
    if (best && best->frames.count > 0)
        return HR_OK;
    char *cause =
        hr_format(best ? "it holds no images on %.200s" : "it has no image topic %.200s", name);
    hr_status status = refuse(survey, cause, error);
    free(cause);
    return status;
}

/* The one topic with images, apart from the right camera's. */
static hr_status choose_only(hr_bag_survey *survey, const char *right, hr_error *error)
{
    size_t candidates = 0;
    for (size_t i = 0; i < survey->topics.count; i++) {
        hr_topic_frames *next = &survey->topics.items[i];
        if (has_images(next->topic) && next->frames.count > 0 &&
            !hr_topic_is_named(next->topic, right)) {
            survey->cameras[HR_LEFT] = next;
            candidates++;
        }
    }
    if (candidates == 1)
        return HR_OK;
    return refuse(survey,
                  candidates && right ? "it has several image topics, so name one as `topic`"
                  : candidates ? "it has several image topics, so name one as `topic`, and a "
                                 "pair's other as `right_topic`"
                  : right      ? "it holds no images of a left camera"
                               : "it holds no images",
                  error);
}

hr_status hr_survey_bag(hr_bag *bag, const hr_bag_options *options, size_t most_frames,
                        hr_bag_survey *survey, hr_error *error)
{
    *survey = (hr_bag_survey){.bag = bag, .progress = 1};
    surveyor self = {survey, options, most_frames};
    HR_TRY(hr_bag_scan(bag, &(hr_bag_visitor){wants, take, &self}, error));
    if (hr_bag_topic_count(bag) > 0)
        frames_of(survey, hr_bag_topic_count(bag) - 1);
    const char *left = options->topics[HR_LEFT], *right = options->topics[HR_RIGHT];
    if (left)
        HR_TRY(choose_named(survey, left, HR_LEFT, error));
    if (right && !most_frames)
        HR_TRY(choose_named(survey, right, HR_RIGHT, error));
    return left ? HR_OK : choose_only(survey, right, error);
}

void hr_bag_survey_free(hr_bag_survey *survey)
{
    for (size_t i = 0; i < survey->topics.count; i++)
        free(survey->topics.items[i].frames.items);
    free(survey->topics.items);
    *survey = (hr_bag_survey){0};
}

hr_status hr_measure_camera(hr_bag *bag, const hr_topic_frames *camera, uint32_t *height,
                            uint32_t *width, char **frame_id, hr_error *error)
{
    size_t count = camera->frames.count;
    /* After the first hundred, a hundred more that are spread over the rest. */
    for (size_t i = 0; i < count; i += i < MOST_TRIED_FRAMES ? 1 : count / MOST_TRIED_FRAMES) {
        hr_span message;
        hr_image_message image;
        HR_TRY(hr_bag_fetch(bag, camera->frames.items[i].place, &message, error));
        bool is_compressed = camera->topic->kind == HR_COMPRESSED_IMAGES;
        if (!message.data ||
            hr_read_image_message(message, is_compressed, &image, error) != HR_OK ||
            hr_check_pixels(&image, error) != HR_OK)
            continue;
        *height = image.height;
        *width = image.width;
        if (frame_id)
            *frame_id = hr_format("%.*s", (int)HR_MIN(image.frame_id.size, (size_t)256),
                                  image.frame_id.data);
        return HR_OK;
    }
    hr_error_prefix(error, "no frame of %s can be read", camera->topic->name);
    return HR_BAD_INPUT;
}
