#include "job/source.h"

#include <math.h>
#include <stdlib.h>

#include "formats/video/video.h"
#include "video/sampling.h"

typedef struct {
    hr_sampling sampling;
    int decoder;
} options;

enum { CPU, GPU };

static const hr_option option_table[] = {
    HR_SAMPLING_OPTIONS,
    {.name = "decoder",
     .help = "`gpu` decodes with NVDEC and keeps frames on the device, or warns and uses the CPU",
     .kind = HR_OPTION_CHOICE,
     .offset = offsetof(options, decoder),
     .initial = "cpu",
     .choices = (const char *const[]){"cpu", "gpu", NULL}},
    {0},
};

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    HR_TRY(hr_prepare_sampling(given, preparation, error));
    return hr_video_load(error);
}

static hr_status probe(const void *given, const char *path, hr_probe *found, hr_frame_name *frame,
                       hr_error *error)
{
    (void)frame;
    hr_video_header header;
    HR_TRY(hr_video_read_header(path, &header, error));
    *found = (hr_probe){
        .rows = hr_sampled_rows(given, header.seconds * header.frame_rate, header.seconds),
        .box = hr_box_empty(),
        .height = header.height,
        .width = header.width};
    return HR_OK;
}

static void cut_timeline(const hr_sampling *sampling, const hr_timeline *timeline,
                         hr_cutting *cutting)
{
    const hr_timeline_frame *frames = timeline->frames.items;
    size_t count = timeline->frames.count, last_kept = 0, first = 0;
    bool *kept = HR_NEW(bool, count), has_rows = false;
    for (size_t i = 0; i < count; i++) {
        kept[i] =
            hr_is_sampled(sampling, i ? frames[i - 1].time : NAN, frames[i].time, timeline->tick);
        last_kept = kept[i] ? i : last_kept;
    }
    double length = hr_segment_seconds(sampling, frames[count - 1].time) - 1e-9;
    for (size_t i = 0; i <= last_kept; i++) {
        if (frames[i].is_entry && has_rows && frames[i].time - frames[first].time >= length) {
            HR_PUSH(cutting->segments, hr_timeline_segment(timeline, first, i, kept));
            first = i;
            has_rows = false;
        }
        has_rows |= kept[i];
    }
    HR_PUSH(cutting->segments, hr_timeline_segment(timeline, first, count, kept));
    free(kept);
}

static hr_status cut(const hr_sequence_call *call, hr_cutting *cutting, hr_error *error)
{
    hr_timeline timeline = {0};
    hr_status status = hr_timeline_read(call->input.path, &timeline, error);
    if (status == HR_OK) {
        cutting->height = timeline.height;
        cutting->width = timeline.width;
        cutting->damage = timeline.damage ? hr_copy(timeline.damage) : NULL;
        hr_attributes_add(&cutting->attributes, "codec", timeline.codec);
        cut_timeline(call->options, &timeline, cutting);
    }
    hr_timeline_free(&timeline);
    return status;
}

static bool wants_device(const void *given)
{
    return ((const options *)given)->decoder == GPU;
}

typedef struct {
    const hr_sequence_call *call;
    hr_video_reader *video;
    HR_LIST(int64_t) indices;
    HR_LIST(double) times;
} reader;

static hr_status open_segment(const hr_sequence_call *call, void **opened, hr_error *error)
{
    reader *self = *opened = HR_NEW(reader, 1);
    self->call = call;
    hr_video_settings settings = {.pictures = call->pictures,
                                  .last_only = call->last_row_only,
                                  .wants_device = wants_device(call->options),
                                  .threads = call->threads,
                                  .pool = call->pool,
                                  .isa = call->isa};
    return hr_video_open(call->input.path, &call->segment, &settings, &self->video, error);
}

static hr_status read_rows(void *opened, size_t most_rows, hr_table *rows, hr_pictures *pictures,
                           hr_error *error)
{
    reader *self = opened;
    self->indices.count = self->times.count = 0;
    while (self->indices.count < most_rows) {
        hr_video_frame frame;
        HR_TRY(hr_video_next(self->video, &frame, pictures, error));
        if (frame.index < 0)
            break;
        HR_PUSH(self->indices, frame.index);
        HR_PUSH(self->times, frame.time);
    }
    return hr_give_frame_rows(self->call, self->indices.items, self->times.items,
                              self->indices.count, rows, error);
}

static const char *damage(const void *opened)
{
    return hr_video_damage(((const reader *)opened)->video);
}

static void close_segment(void *opened)
{
    reader *self = opened;
    hr_video_close(self->video);
    free(self->indices.items);
    free(self->times.items);
    free(self);
}

static const hr_sequence_source sequence = {
    .cut = cut,
    .wants_device = wants_device,
    .open = open_segment,
    .read = read_rows,
    .damage = damage,
    .close = close_segment,
};

const hr_source hr_source_video = {
    .name = "video",
    .summary = "video files, cut at keyframes into segments that ranks share",
    .version = 1,
    .extensions =
        (const char *const[]){"mp4",  "m4v",  "mov",   "3gp",  "mkv", "webm", "avi", "ts",
                              "mts",  "m2ts", "mpg",   "mpeg", "vob", "flv",  "wmv", "asf",
                              "ogv",  "mxf",  "dv",    "ivf",  "y4m", "h264", "264", "hevc",
                              "h265", "265",  "mjpeg", "mjpg", NULL},
    .options = option_table,
    .options_size = sizeof(options),
    .table = "frames",
    .fields = hr_frame_fields,
    .has_pictures = true,
    .prepare = prepare,
    .sequence = &sequence,
    .probe = probe,
};
