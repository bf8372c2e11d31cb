/* What the parts of the `bag` source share. */
#pragma once

#include "formats/bag/bag.h"
#include "video/rig.h"
#include "video/sampling.h"

typedef enum { HR_INFO_WHEN_NEEDED, HR_INFO_ALWAYS, HR_INFO_NEVER } hr_info_use;

typedef struct {
    hr_sampling sampling;
    char *topics[HR_EYES], *info_topics[HR_EYES]; /* NULL where not given */
    int camera_info;                              /* hr_info_use */
    int bit_depth, decoder;
    hr_rig_options rig;
    hr_unpacked_files *unpacked;
} hr_bag_options;

typedef struct {
    hr_message_place place;
    int64_t logged, stamp;
} hr_bag_frame;

typedef struct {
    const hr_topic *topic;
    HR_LIST(hr_bag_frame) frames; /* of a CameraInfo topic, only the first few */
} hr_topic_frames;

/* Topics and their messages, by the topics' numbers. */
typedef struct {
    hr_bag *bag; /* borrowed */
    HR_LIST(hr_topic_frames) topics;
    hr_topic_frames *cameras[HR_EYES]; /* the right one is NULL unless it is asked for */
    double progress;                   /* the share of the bag that was read */
} hr_bag_survey;

/* With or without the first slash. `name` may be NULL. */
bool hr_topic_is_named(const hr_topic *topic, const char *name);

/* With `most_frames` it stops at so many of one topic, and looks for no right camera. A wrong or
 * ambiguous topic fails with the list of image topics. The survey is freed even on failure. */
hr_status hr_survey_bag(hr_bag *bag, const hr_bag_options *options, size_t most_frames,
                        hr_bag_survey *survey, hr_error *error);
void hr_bag_survey_free(hr_bag_survey *survey);

/* From the first frame that can be read. `frame_id` may be NULL; it is the caller's to free. */
hr_status hr_measure_camera(hr_bag *bag, const hr_topic_frames *camera, uint32_t *height,
                            uint32_t *width, char **frame_id, hr_error *error);

/* By ROS's convention for names: image_rect, image_rect_color and the like. */
bool hr_is_rectified_topic(const char *name);

/* Calibrates the cutting from CameraInfo, if the cameras have any. */
hr_status hr_calibrate_from_bag(const hr_bag_survey *survey, const hr_bag_options *options,
                                const hr_input *input, hr_cutting *cutting, hr_error *error);

/* Puts each camera's frames in the order of time, gives a stamp to those that have none, and sets
 * `seconds` for each camera, from the left one's first frame, for the caller to free. Returns NULL,
 * or why the recorder's clock had to do instead of the stamps. */
const char *hr_time_frames(hr_topic_frames *const cameras[HR_EYES], double *seconds[HR_EYES]);

/* A segment is one of these and then its rows. Neither has padding. */
typedef struct {
    uint32_t height, width;
    uint32_t is_compressed[HR_EYES];
} hr_bag_segment;

typedef struct {
    int64_t index, stamp;
    double time;
    hr_message_place places[HR_EYES];
} hr_bag_row;

hr_status hr_cut_bag(const hr_sequence_call *call, hr_cutting *cutting, hr_error *error);
