/* From a bag's frames to segments. Any frame can start one. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/log.h"
#include "video/bag/bag_source.h"
#include "video/pairing.h"

typedef struct {
    const hr_sequence_call *call;
    const hr_bag_options *options;
    hr_bag *bag;
    hr_bag_survey survey;
    double *seconds[HR_EYES];
    size_t *partners; /* NULL for one camera */
    hr_cutting *cutting;
} cutter;

static hr_status measure(const cutter *self, hr_error *error)
{
    hr_topic_frames *const *cameras = self->survey.cameras;
    hr_cutting *cutting = self->cutting;
    char *frame_id = NULL;
    HR_TRY(hr_measure_camera(self->bag, cameras[HR_LEFT], &cutting->height, &cutting->width,
                             &frame_id, error));
    hr_attributes_add(&cutting->attributes, "topic", cameras[HR_LEFT]->topic->name);
    hr_attributes_add(&cutting->attributes, "frame_id", frame_id);
    free(frame_id);
    if (!cameras[HR_RIGHT])
        return HR_OK;
    uint32_t height, width;
    hr_attributes_add(&cutting->attributes, "right_topic", cameras[HR_RIGHT]->topic->name);
    HR_TRY(hr_measure_camera(self->bag, cameras[HR_RIGHT], &height, &width, NULL, error));
    if (height != cutting->height || width != cutting->width)
        return HR_FAIL(error, HR_BAD_INPUT, "the right pictures are %ux%u, but the left are %ux%u",
                       width, height, cutting->width, cutting->height);
    return HR_OK;
}

/* A file may be meant to correct what the driver did, so its warp is applied all the same. */
static hr_status calibrate_from_files(const cutter *self, hr_error *error)
{
    const hr_input *input = &self->call->input;
    const char *topic = self->survey.cameras[HR_LEFT]->topic->name;
    HR_TRY(hr_calibrate_from_files(&self->options->rig, input, self->partners != NULL,
                                   self->cutting, error));
    if (hr_rig_warps(&self->cutting->rig) && hr_is_rectified_topic(topic) && !self->call->is_quiet)
        hr_log_warning("%s: %s is rectified by its name, and `calibration` warps it again; if that "
                       "is not meant, add the line 'rectified: true' to the file",
                       input->name, topic);
    return HR_OK;
}

static hr_status calibrate(const cutter *self, hr_error *error)
{
    const hr_bag_options *options = self->options;
    const hr_input *input = &self->call->input;
    if (options->rig.calibration)
        return calibrate_from_files(self, error);
    bool is_used = options->camera_info == HR_INFO_ALWAYS ||
                   (options->camera_info == HR_INFO_WHEN_NEEDED && self->call->measures);
    return is_used ? hr_calibrate_from_bag(&self->survey, options, input, self->cutting, error)
                   : HR_OK;
}

/* Whatever moves between the two moments gets a wrong depth. */
static void warn_if_out_of_step(const cutter *self, size_t pairs)
{
    const double most_seconds = 0.005;
    size_t apart = 0;
    double sum = 0;
    for (size_t i = 0; i < self->survey.cameras[HR_LEFT]->frames.count; i++) {
        if (self->partners[i] == HR_NO_PARTNER)
            continue;
        double gap = fabs(self->seconds[HR_RIGHT][self->partners[i]] - self->seconds[HR_LEFT][i]);
        apart += gap > most_seconds;
        sum += gap;
    }
    if (2 * apart > pairs)
        hr_log_warning("%s: its left and right frames are %.0f ms apart on average; unless the "
                       "cameras are synchronised, motion will spoil the depth",
                       self->call->input.name, 1000 * sum / (double)pairs);
}

static hr_status pair(cutter *self, hr_error *error)
{
    hr_topic_frames *const *cameras = self->survey.cameras;
    hr_times left = {self->seconds[HR_LEFT], cameras[HR_LEFT]->frames.count};
    hr_times right = {self->seconds[HR_RIGHT], cameras[HR_RIGHT]->frames.count};
    self->partners = HR_NEW(size_t, left.count);
    size_t pairs = hr_pair_by_time(left, right, self->partners);
    if (!self->call->is_quiet)
        warn_if_out_of_step(self, pairs);
    return self->call->is_quiet && pairs > 0
               ? HR_OK
               : hr_note_pairs(&self->call->input, left.count, pairs, self->cutting, error);
}

static char *describe_damage(const cutter *self)
{
    if (hr_bag_damage(self->bag))
        return hr_copy(hr_bag_damage(self->bag));
    for (int eye = HR_LEFT; eye < HR_EYES && self->survey.cameras[eye]; eye++) {
        const hr_topic_frames *camera = self->survey.cameras[eye];
        uint64_t stated = hr_bag_stated_messages(self->bag, camera->topic->name);
        if (stated > camera->frames.count)
            return hr_format("it has only %zu of the %" PRIu64
                             " frames of %s that its metadata lists",
                             camera->frames.count, stated, camera->topic->name);
    }
    return NULL;
}

static void make_segments(const cutter *self)
{
    const hr_topic_frames *left = self->survey.cameras[HR_LEFT],
                          *right = self->survey.cameras[HR_RIGHT];
    const hr_sampling *sampling = &self->options->sampling;
    const double *times = self->seconds[HR_LEFT];
    hr_cutting *cutting = self->cutting;
    hr_bag_segment start = {cutting->height,
                            cutting->width,
                            {left->topic->kind == HR_COMPRESSED_IMAGES,
                             right && right->topic->kind == HR_COMPRESSED_IMAGES}};
    double length = hr_segment_seconds(sampling, times[left->frames.count - 1]) - 1e-9;
    double before = NAN, began = -INFINITY;
    for (size_t i = 0; i < left->frames.count; i++) {
        if (right && self->partners[i] == HR_NO_PARTNER)
            continue;
        bool is_kept = hr_is_sampled(sampling, before, times[i], 0);
        before = times[i];
        if (!is_kept)
            continue;
        if (times[i] - began >= length) {
            HR_PUSH(cutting->segments, (hr_bytes){0});
            HR_PUT(&cutting->segments.items[cutting->segments.count - 1], start);
            HR_PUSH(cutting->most_rows, 0);
            began = times[i];
        }
        cutting->most_rows.items[cutting->segments.count - 1]++;
        const hr_bag_frame *frame = &left->frames.items[i];
        hr_bag_row row = {(int64_t)i, frame->stamp, times[i], {frame->place}};
        if (right)
            row.places[HR_RIGHT] = right->frames.items[self->partners[i]].place;
        HR_PUT(&cutting->segments.items[cutting->segments.count - 1], row);
    }
}

static hr_status cut(cutter *self, hr_error *error)
{
    const hr_sequence_call *call = self->call;
    HR_TRY(hr_bag_open(call->input.path, (hr_bag_settings){self->options->unpacked, call->scratch},
                       &self->bag, error));
    HR_TRY(hr_survey_bag(self->bag, self->options, 0, &self->survey, error));
    if (hr_bag_doubt(self->bag) && !call->is_quiet)
        hr_log_warning("%s: %s, so the recording may have been cut off", call->input.name,
                       hr_bag_doubt(self->bag));
    const char *trouble = hr_time_frames(self->survey.cameras, self->seconds);
    if (trouble && !call->is_quiet)
        hr_log_warning("%s: its header stamps %s, so frames are timed by when they were recorded",
                       call->input.name, trouble);
    hr_attributes_add(&self->cutting->attributes, "clock", trouble ? "recorder" : "header");
    HR_TRY(measure(self, error));
    if (self->survey.cameras[HR_RIGHT])
        HR_TRY(pair(self, error));
    HR_TRY(calibrate(self, error));
    self->cutting->damage = describe_damage(self);
    make_segments(self);
    return HR_OK;
}

hr_status hr_cut_bag(const hr_sequence_call *call, hr_cutting *cutting, hr_error *error)
{
    cutter self = {.call = call, .options = call->options, .cutting = cutting};
    hr_status status = cut(&self, error);
    free(self.partners);
    free(self.seconds[HR_LEFT]);
    free(self.seconds[HR_RIGHT]);
    hr_bag_survey_free(&self.survey);
    hr_bag_close(self.bag);
    return status;
}
