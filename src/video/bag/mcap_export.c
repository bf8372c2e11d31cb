/* `mcap`: a recording's poses, detections and disparities as a ROS 2 bag. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/detection_rows.h"
#include "formats/bag/bag.h"
#include "formats/bag/writer.h"
#include "formats/text_output.h"
#include "job/exporter.h"
#include "video/bag/ros_messages.h"
#include "video/rig.h"

/* A message's length has 32 bits. */
enum { MOST_PIXELS = 250000000, LONGEST_STEM = 200 };

typedef struct {
    const hr_export_call *call;
    const hr_stored_field *pose, *disparity, *owners; /* NULL where there are none */
    uint64_t frames;
    double *times, *poses;
    int64_t *stamps;
    int32_t *pieces; /* may be NULL */
    float *pixels;
    hr_camera camera;
    const char *frame_id;
    bool has_unusable_stamps;
    int64_t logged; /* when the current frame's messages are to be played */

    const char *const *labels;
    size_t label_count;
    hr_detection_rows batch;
    uint64_t next_detection;
    int64_t *owner_rows;

    hr_bag_writer *writer;
    int odometry_topic, pose_topic, detection_topic, disparity_topic;
    hr_bytes message, out;
    hr_text_file file;
} exporter;

/* Leaves `values` NULL if `field` is. */
static hr_status load(const exporter *self, const hr_stored_field *field, hr_type type,
                      void *values, hr_error *error)
{
    if (!field)
        return HR_OK;
    void *loaded =
        hr_alloc_data(field->rows, hr_spec_width(&field->spec) * hr_type_size(type), error);
    memcpy(values, (const void *)&loaded, sizeof loaded);
    return loaded ? hr_result_read(self->call->result, field, 0, field->rows, type, loaded, error)
                  : HR_NO_MEMORY;
}

/* With `dimensions` in a row, and for a width other than 0 that many values. */
static const hr_stored_field *find_column(const exporter *self, const char *name, int dimensions,
                                          uint32_t width)
{
    const hr_stored_field *field = hr_result_find(self->call->result, self->call->table, name);
    if (!field || field->rows != self->frames || (width && hr_spec_width(&field->spec) != width))
        return NULL;
    return !field->spec.shape[dimensions] && (!dimensions || field->spec.shape[dimensions - 1])
               ? field
               : NULL;
}

static hr_status load_frames(exporter *self, hr_error *error)
{
    hr_result_reader *result = self->call->result;
    const hr_stored_field *time = hr_require_field(result, self->call->table, "time", 1, error);
    if (!time)
        return HR_BAD_INPUT;
    self->frames = time->rows;
    self->pose = find_column(self, "pose", 2, 16);
    self->disparity = find_column(self, "disparity", 2, 0);
    if (hr_result_find(result, "detections", "box") &&
        !(self->owners = hr_require_field(result, "detections", "frame", 1, error)))
        return HR_BAD_INPUT;
    if (!self->pose && !self->disparity && !self->owners)
        return HR_FAIL(error, HR_BAD_INPUT, "its pose or disparity is not of the usual shape");
    HR_TRY(load(self, time, HR_F64, (void *)&self->times, error));
    HR_TRY(load(self, find_column(self, "stamp", 0, 1), HR_I64, (void *)&self->stamps, error));
    HR_TRY(load(self, find_column(self, "piece", 0, 1), HR_I32, (void *)&self->pieces, error));
    HR_TRY(load(self, self->pose, HR_F64, (void *)&self->poses, error));
    HR_TRY(load(self, self->owners, HR_I64, (void *)&self->owner_rows, error));
    uint32_t pixels = self->disparity ? hr_spec_width(&self->disparity->spec) : 0;
    if (pixels > MOST_PIXELS)
        return HR_FAIL(error, HR_BAD_INPUT, "its disparities are too large for a message");
    return (self->pixels = hr_alloc_data(pixels, sizeof(float), error)) ? HR_OK : HR_NO_MEMORY;
}

static void describe(exporter *self)
{
    const hr_attributes *attributes = hr_result_attributes(self->call->result);
    const char *frame_id = hr_attributes_find(attributes, "frame_id");
    self->frame_id = frame_id && *frame_id ? frame_id : "camera";
    const char *clock = hr_attributes_find(attributes, "clock");
    self->has_unusable_stamps = clock && hr_equal(clock, "recorder");
    self->camera = hr_stored_camera(attributes);
    const hr_stored_field *label = hr_result_find(self->call->result, "detections", "label");
    self->labels = label ? label->spec.names : NULL;
    while (self->labels && self->labels[self->label_count])
        self->label_count++;
    if (self->pose) {
        self->odometry_topic = hr_bag_add_topic(self->writer, "/odom", "nav_msgs/msg/Odometry");
        self->pose_topic = hr_bag_add_topic(self->writer, "/pose", "geometry_msgs/msg/PoseStamped");
    }
    if (self->owners)
        self->detection_topic =
            hr_bag_add_topic(self->writer, "/detections", "vision_msgs/msg/Detection2DArray");
    if (self->disparity)
        self->disparity_topic =
            hr_bag_add_topic(self->writer, "/disparity", "stereo_msgs/msg/DisparityImage");
}

/* Each piece of a trajectory has a world of its own, and so another frame. */
static void write_pose(exporter *self, uint64_t row, hr_ros_header header)
{
    const double *pose = self->poses + 16 * row;
    if (isnan(*pose))
        return;
    int32_t piece = self->pieces ? self->pieces[row] : 0;
    char world[32];
    snprintf(world, sizeof world, piece > 0 ? "odom_%d" : "odom", piece);
    double seconds = row > 0 ? self->times[row] - self->times[row - 1] : 0;
    bool follows =
        seconds > 0 && !isnan(pose[-16]) && (!self->pieces || self->pieces[row - 1] == piece);
    hr_make_odometry(&self->message, header, world, pose, follows ? pose - 16 : NULL, seconds);
    hr_bag_write(self->writer, self->odometry_topic, self->logged, &self->message);
    hr_make_pose_stamped(&self->message, header.stamp, world, pose);
    hr_bag_write(self->writer, self->pose_topic, self->logged, &self->message);
}

static hr_status write_detections(exporter *self, uint64_t row, hr_ros_header header,
                                  hr_error *error)
{
    uint64_t total = self->owners->rows, end = self->next_detection;
    while (end < total && (uint64_t)self->owner_rows[end] == row)
        end++;
    hr_begin_detections(&self->message, header, (uint32_t)(end - self->next_detection));
    for (; self->next_detection < end; self->next_detection++) {
        size_t i = self->next_detection % HR_DETECTION_BATCH;
        if (i == 0)
            HR_TRY(hr_read_detection_rows(self->call->result, "frame", self->next_detection,
                                          HR_MIN(total - self->next_detection, HR_DETECTION_BATCH),
                                          &self->batch, error));
        int32_t label = self->batch.label[i];
        char number[16];
        snprintf(number, sizeof number, "%d", label);
        hr_add_detection(&self->message, header, self->batch.box[i], self->batch.score[i],
                         (size_t)label < self->label_count ? self->labels[label] : number,
                         self->batch.track[i]);
    }
    hr_bag_write(self->writer, self->detection_topic, self->logged, &self->message);
    return HR_OK;
}

static hr_status write_frame(exporter *self, uint64_t row, hr_error *error)
{
    hr_ros_header header = {self->stamps ? self->stamps[row] : llround(self->times[row] * 1e9),
                            self->frame_id};
    self->logged = header.stamp;
    if (self->stamps && self->has_unusable_stamps)
        self->logged = self->stamps[0] + llround((self->times[row] - self->times[0]) * 1e9);
    if (self->pose)
        write_pose(self, row, header);
    if (self->owners)
        HR_TRY(write_detections(self, row, header, error));
    if (self->disparity) {
        const uint32_t *shape = self->disparity->spec.shape;
        HR_TRY(hr_result_read(self->call->result, self->disparity, row, 1, HR_F32, self->pixels,
                              error));
        hr_make_disparity_image(&self->message, header, &self->camera, self->pixels, shape[0],
                                shape[1]);
        hr_bag_write(self->writer, self->disparity_topic, self->logged, &self->message);
    }
    return self->out.count ? hr_text_file_write(&self->file, &self->out, error) : HR_OK;
}

static hr_status write_files(exporter *self, const char *suffix, hr_error *error)
{
    const hr_export_call *call = self->call;
    HR_TRY(load_frames(self, error));
    describe(self);
    HR_TRY(hr_text_file_open(&self->file, call->file(call, suffix), error));
    for (uint64_t row = 0; row < self->frames; row++)
        HR_TRY(write_frame(self, row, error));
    if (self->owners && self->next_detection < self->owners->rows)
        return HR_FAIL(error, HR_BAD_INPUT, "it is damaged: a detection has no frame");
    self->message.count = 0;
    hr_bag_finish(self->writer, suffix + 1, &self->message);
    HR_TRY(hr_text_file_write(&self->file, &self->out, error));
    hr_text_file metadata = {0};
    hr_status status = hr_text_file_open(&metadata, call->file(call, "/" HR_BAG_METADATA), error);
    if (status == HR_OK)
        status = hr_text_file_write(&metadata, &self->message, error);
    return hr_text_file_close(&metadata, status, error);
}

/* "/<name>_0.mcap", as the recorder would call it, in letters that YAML and any tool can take. */
static char *suffix_for(const char *input)
{
    const char *slash = strrchr(input, '/'), *name = slash ? slash + 1 : input;
    int length = (int)HR_MIN(
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"),
        (size_t)LONGEST_STEM);
    return hr_format("/%.*s_0.mcap", length ? length : 3, length ? name : "bag");
}

static hr_status write_bag(hr_export_call *call, hr_error *error)
{
    exporter *self = HR_NEW(exporter, 1);
    self->call = call;
    self->writer = hr_bag_writer_create(&self->out);
    char *suffix = suffix_for(call->input.name);
    hr_status status = hr_text_file_close(&self->file, write_files(self, suffix, error), error);
    hr_bag_writer_destroy(self->writer);
    void *owned[] = {suffix,          self->times,  self->poses,      self->stamps,
                     self->pieces,    self->pixels, self->owner_rows, self->message.items,
                     self->out.items, self};
    for (size_t i = 0; i < HR_COUNT_OF(owned); i++)
        free(owned[i]);
    return status;
}

const hr_exporter hr_exporter_mcap = {
    .name = "mcap",
    .summary = "each recording's poses, detections and disparities as a ROS 2 bag",
    .version = 2,
    .sources = (const char *const[]){"video", "frames", "bag", NULL},
    .needs =
        (const char *const[]){"time", "?stamp", "?pose", "?piece", "?disparity", "?detections/box",
                              "?detections/score", "?detections/label", "?detections/track", NULL},
    .needs_one_of = (const char *const[]){"pose", "disparity", "detections/box", NULL},
    .write = write_bag,
};
