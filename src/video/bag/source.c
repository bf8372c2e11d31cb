#include "job/source.h"

#include <math.h>
#include <stdlib.h>

#include "video/bag/bag_source.h"
#include "video/bag/read.h"

enum { CPU, GPU };
enum { PROBED_FRAMES = 16 };

#define TOPIC_OPTION(key, member, words)                                                           \
    {                                                                                              \
        .name = (key), .help = (words), .kind = HR_OPTION_TEXT,                                    \
        .offset = offsetof(hr_bag_options, member)                                                 \
    }

static const hr_option option_table[] = {
    TOPIC_OPTION("topic", topics[HR_LEFT],
                 "the camera's Image or CompressedImage topic; needed if there are several"),
    TOPIC_OPTION("right_topic", topics[HR_RIGHT],
                 "the right camera's of a stereo pair; frames are paired by their stamps"),
    HR_SAMPLING_OPTIONS,
    HR_RIG_OPTIONS(hr_bag_options, rig),
    {.name = "camera_info",
     .help = "when to calibrate and rectify by CameraInfo; `auto` is for `stereo` and `slam`",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(hr_bag_options, camera_info),
     .initial = "auto",
     .choices = (const char *const[]){"auto", "always", "never", NULL},
     .synonyms = (const char *const[]){"true", "always", "false", "never", NULL}},
    TOPIC_OPTION("info_topic", info_topics[HR_LEFT],
                 "the CameraInfo topic, if it is not in the namespace of `topic`"),
    TOPIC_OPTION("right_info_topic", info_topics[HR_RIGHT], "the same for `right_topic`"),
    {.name = "bit_depth",
     .help = "the bits that are in use of each 16-bit sample, from the lowest",
     .kind = HR_OPTION_INTEGER,
     .offset = offsetof(hr_bag_options, bit_depth),
     .initial = "16",
     .least = 8,
     .most = 16},
    {.name = "decoder",
     .help = "`gpu` sends Bayer mosaics to the device as they are, and converts them there",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(hr_bag_options, decoder),
     .initial = "cpu",
     .choices = (const char *const[]){"cpu", "gpu", NULL},
     .changes_no_result = true},
    {0},
};

static const hr_field_spec fields[] = {
    {.name = "index", .type = HR_I64, .unit = "1", .meaning = "the source's frame number, from 0"},
    {.name = "time", .type = HR_F64, .unit = "s", .meaning = "since the first frame"},
    {.name = "stamp", .type = HR_I64, .unit = "ns", .meaning = "the time in the message's header"},
    {0},
};

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    hr_bag_options *options = given;
    char *left = options->topics[HR_LEFT], *right = options->topics[HR_RIGHT];
    if (left && hr_topic_is_named(&(hr_topic){.name = left}, right))
        return HR_FAIL(error, HR_BAD_USAGE, "'topic' and 'right_topic' are both %s", left);
    if (!right && options->info_topics[HR_RIGHT])
        return HR_FAIL(error, HR_BAD_USAGE, "'right_info_topic' needs 'right_topic'");
    HR_TRY(hr_prepare_sampling(given, preparation, error));
    preparation->has_pairs = right != NULL;
    preparation->may_be_calibrated = options->camera_info != HR_INFO_NEVER;
    HR_TRY(hr_prepare_rig(&options->rig, preparation, error));
    options->unpacked = hr_unpacked_files_create();
    return HR_OK;
}

static void release(void *given)
{
    hr_unpacked_files_destroy(((hr_bag_options *)given)->unpacked);
}

static hr_status list_companions(const void *given, const hr_input *input, hr_box box,
                                 hr_strings *paths, hr_error *error)
{
    (void)box;
    const hr_bag_options *options = given;
    return hr_list_rig_files(&options->rig, input, options->topics[HR_RIGHT] != NULL, paths, error);
}

/* The rest of the bag is taken to be like its start. */
static uint64_t estimate_rows(const hr_bag_options *options, const hr_bag_survey *survey)
{
    const hr_topic_frames *camera = survey->cameras[HR_LEFT];
    const hr_bag_frame *frames = camera->frames.items;
    double seen = (double)camera->frames.count;
    double stated = (double)hr_bag_stated_messages(survey->bag, camera->topic->name);
    double count = stated > 0 ? stated : seen / fmax(survey->progress, 1e-6);
    double span = fabs((double)(frames[camera->frames.count - 1].logged - frames[0].logged)) / 1e9;
    return hr_sampled_rows(&options->sampling, count, span / fmax(seen - 1, 1) * count);
}

static hr_status probe_with(const hr_bag_options *options, hr_bag *bag, size_t most_frames,
                            hr_probe *found, hr_error *error)
{
    hr_bag_survey survey;
    hr_status status = hr_survey_bag(bag, options, most_frames, &survey, error);
    if (status == HR_OK)
        status = hr_measure_camera(bag, survey.cameras[HR_LEFT], &found->height, &found->width,
                                   NULL, error);
    if (status == HR_OK)
        found->rows = estimate_rows(options, &survey);
    hr_bag_survey_free(&survey);
    return status;
}

/* A bag is refused only once all of it has been looked at. For one that must be unpacked first,
 * that is left to the cutting. */
static hr_status probe(const void *given, const char *path, hr_probe *found, hr_frame_name *frame,
                       hr_error *error)
{
    (void)frame;
    *found = (hr_probe){.rows = 1, .box = hr_box_empty(), .height = 1, .width = 1};
    hr_bag *bag;
    hr_status status = hr_bag_open(path, (hr_bag_settings){0}, &bag, error);
    if (status == HR_OK && probe_with(given, bag, PROBED_FRAMES, found, error) != HR_OK &&
        !hr_bag_is_partly_unpacked(bag))
        status = probe_with(given, bag, 0, found, error);
    hr_bag_close(bag);
    return status;
}

static bool wants_device(const void *given)
{
    return ((const hr_bag_options *)given)->decoder == GPU;
}

static const hr_sequence_source sequence = {
    .cut = hr_cut_bag,
    .wants_device = wants_device,
    .open = hr_open_bag_segment,
    .read = hr_read_bag_rows,
    .damage = hr_bag_segment_damage,
    .close = hr_close_bag_segment,
};

static const hr_file_sets bags = {HR_BAG_METADATA, hr_is_bag_folder, hr_list_bag_members};

const hr_source hr_source_bag = {
    .name = "bag",
    .summary = "a camera or a stereo pair in ROS 2 bags, in MCAP or SQLite",
    .version = 2,
    .extensions = hr_bag_extensions,
    .options = option_table,
    .options_size = sizeof(hr_bag_options),
    .table = "frames",
    .fields = fields,
    .has_pictures = true,
    .sets = &bags,
    .prepare = prepare,
    .release = release,
    .companions = list_companions,
    .sequence = &sequence,
    .probe = probe,
};
