#include "job/source.h"

#include <stdlib.h>

#include "formats/video/video.h"
#include "video/cutting.h"
#include "video/pairing.h"
#include "video/rig.h"

typedef struct {
    hr_sampling sampling;
    int decoder;
    char *right;
    hr_rig_options rig;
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
    HR_RIGHT_OPTION(options, right, "video"),
    HR_RIG_OPTIONS(options, rig),
    {0},
};

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    const options *chosen = given;
    preparation->has_pairs = chosen->right;
    HR_TRY(hr_prepare_sampling(given, preparation, error));
    HR_TRY(hr_prepare_rig(&chosen->rig, preparation, error));
    return hr_video_load(error);
}

static hr_status companions(const void *given, const hr_input *input, hr_box box, hr_strings *paths,
                            hr_error *error)
{
    (void)box;
    const options *chosen = given;
    if (chosen->right)
        HR_PUSH(*paths, hr_companion_path(chosen->right, input));
    return hr_list_rig_files(&chosen->rig, input, chosen->right, paths, error);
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

static bool wants_device(const void *given)
{
    return ((const options *)given)->decoder == GPU;
}

static hr_status cut(const hr_sequence_call *call, hr_cutting *cutting, hr_error *error)
{
    const options *chosen = call->options;
    HR_TRY(hr_cut_video(&call->input, chosen->right, &chosen->sampling, cutting, error));
    return hr_calibrate_from_files(&chosen->rig, &call->input, chosen->right, cutting, error);
}

typedef struct {
    const hr_sequence_call *call;
    char *right_path, *right_damage;
    hr_video_plan plan;
    hr_video_reader *videos[HR_EYES];
    hr_video_frame frames[HR_EYES]; /* the last that each has given */
    hr_pictures halves[HR_EYES];    /* their pictures, where both videos are decoded */
    size_t next_pair;
    bool wants_last_only, gave_pair;
    HR_LIST(int64_t) indices;
    HR_LIST(double) times;
} reader;

static hr_status open_videos(reader *self, hr_error *error)
{
    const hr_sequence_call *call = self->call;
    const char *paths[HR_EYES] = {call->input.path, self->right_path};
    hr_video_settings settings = {.pictures = call->pictures,
                                  .last_only = self->wants_last_only,
                                  .wants_device = wants_device(call->options),
                                  .threads = call->threads,
                                  .pool = call->pool,
                                  .isa = call->isa};
    self->next_pair = 0;
    for (int eye = HR_LEFT; eye <= (int)call->pairs; eye++) {
        hr_video_close(self->videos[eye]);
        self->frames[eye].index = -1;
        HR_TRY(hr_video_open(paths[eye], &self->plan.segments[eye], &settings, &self->videos[eye],
                             error));
    }
    return HR_OK;
}

static hr_status open_segment(const hr_sequence_call *call, void **opened, hr_error *error)
{
    const options *chosen = call->options;
    reader *self = *opened = HR_NEW(reader, 1);
    *self = (reader){.call = call, .wants_last_only = call->last_row_only};
    if (chosen->right)
        HR_TRY(hr_find_right(chosen->right, &call->input, &self->right_path, error));
    HR_TRY(hr_unpack_video_plan(&call->segment, chosen->right, &self->plan, error));
    return open_videos(self, error);
}

/* Decodes up to that frame, or past it if it is lost. */
static hr_status advance(reader *self, int eye, int64_t index, hr_error *error)
{
    hr_video_frame *frame = &self->frames[eye];
    while (frame->index < index) {
        HR_TRY(hr_pictures_restart(&self->halves[eye], false, error));
        hr_status status = hr_video_next(self->videos[eye], frame, &self->halves[eye], error);
        if (status != HR_OK && eye == HR_RIGHT)
            hr_error_prefix(error, "right: %s", self->right_path);
        HR_TRY(status);
        frame->index = frame->index < 0 ? INT64_MAX : frame->index;
    }
    return HR_OK;
}

/* A pair that has lost either frame is left out. */
static hr_status next_pair(reader *self, hr_video_frame *frame, hr_pictures *pictures,
                           hr_error *error)
{
    hr_pictures *left = &self->halves[HR_LEFT], *right = &self->halves[HR_RIGHT];
    left->stream = right->stream = pictures->stream;
    *frame = (hr_video_frame){.index = -1};
    while (self->next_pair < self->plan.pair_count) {
        const int64_t *pair = self->plan.pairs[self->next_pair++];
        HR_TRY(advance(self, HR_LEFT, pair[HR_LEFT], error));
        HR_TRY(advance(self, HR_RIGHT, pair[HR_RIGHT], error));
        if (self->frames[HR_LEFT].index == pair[HR_LEFT] &&
            self->frames[HR_RIGHT].index == pair[HR_RIGHT]) {
            *frame = self->frames[HR_LEFT];
            self->gave_pair = true;
            return hr_add_pair(pictures, left->pixels, right->pixels, left->list.items->height,
                               left->list.items->width, error);
        }
    }
    if (!self->wants_last_only || self->gave_pair)
        return HR_OK;
    self->wants_last_only = false; /* the last pair is lost, so some earlier one is the last */
    HR_TRY(open_videos(self, error));
    return next_pair(self, frame, pictures, error);
}

static hr_status read_frames(reader *self, size_t most_rows, hr_pictures *pictures, hr_error *error)
{
    self->indices.count = self->times.count = 0;
    while (self->indices.count < most_rows) {
        hr_video_frame frame;
        HR_TRY(self->call->pairs ? next_pair(self, &frame, pictures, error)
                                 : hr_video_next(self->videos[HR_LEFT], &frame, pictures, error));
        if (frame.index < 0)
            break;
        HR_PUSH(self->indices, frame.index);
        HR_PUSH(self->times, frame.time);
    }
    return HR_OK;
}

static hr_status read_rows(void *opened, size_t most_rows, hr_table *rows, hr_pictures *pictures,
                           hr_error *error)
{
    reader *self = opened;
    hr_status status = read_frames(self, most_rows, pictures, error);
    /* The stream is only lent for this call. Both halves have been used by now. */
    for (int eye = HR_LEFT; eye < HR_EYES; eye++)
        if (self->halves[eye].stream)
            hr_pictures_free(&self->halves[eye]);
    HR_TRY(status);
    const char *fault = self->videos[HR_RIGHT] ? hr_video_damage(self->videos[HR_RIGHT]) : NULL;
    if (fault && !self->right_damage)
        self->right_damage = hr_format("right: %s", fault);
    return hr_give_frame_rows(self->call, self->indices.items, self->times.items,
                              self->indices.count, rows, error);
}

static const char *damage(const void *opened)
{
    const reader *self = opened;
    const char *left = hr_video_damage(self->videos[HR_LEFT]);
    return left ? left : self->right_damage;
}

static void close_segment(void *opened)
{
    reader *self = opened;
    for (int eye = HR_LEFT; eye < HR_EYES; eye++) {
        hr_video_close(self->videos[eye]);
        hr_pictures_free(&self->halves[eye]);
    }
    free(self->plan.pairs);
    free(self->right_path);
    free(self->right_damage);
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
    .companions = companions,
    .sequence = &sequence,
    .probe = probe,
};
