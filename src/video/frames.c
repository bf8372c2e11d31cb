#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/image/image.h"
#include "job/source.h"
#include "video/frame_files.h"
#include "video/pairing.h"
#include "video/rig.h"
#include "video/sampling.h"

typedef struct {
    hr_sampling sampling;
    double frame_rate;
    char *right;
    hr_rig_options rig;
} options;

static const hr_option option_table[] = {
    {.name = "frame_rate",
     .help = "images in a second of the recording",
     .kind = HR_OPTION_NUMBER,
     .offset = offsetof(options, frame_rate),
     .initial = "30",
     .least = 1e-6,
     .most = 1e6},
    HR_SAMPLING_OPTIONS,
    HR_RIGHT_OPTION(options, right, "folder"),
    HR_RIG_OPTIONS(options, rig),
    {0},
};

static hr_status prepare(void *given, hr_preparation *preparation, hr_error *error)
{
    const options *chosen = given;
    preparation->has_pairs = chosen->right;
    HR_TRY(hr_prepare_sampling(given, preparation, error));
    return hr_prepare_rig(&chosen->rig, preparation, error);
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
    const options *chosen = given;
    hr_strings names = {0};
    *found = (hr_probe){.box = hr_box_empty()};
    hr_status status = hr_survey_frames(path, &names, &found->height, &found->width, error);
    double count = (double)names.count;
    found->rows = hr_sampled_rows(&chosen->sampling, count, count / chosen->frame_rate);
    hr_strings_free(&names);
    return status;
}

/* The frames of both cameras. Without a right one there are no partners. */
typedef struct {
    hr_strings names[HR_EYES];
    size_t *partners;
} listing;

static hr_status find_partners(const hr_sequence_call *call, listing *found, hr_cutting *cutting,
                               hr_error *error)
{
    const hr_strings *left = &found->names[HR_LEFT];
    char *folder = NULL;
    uint32_t height, width;
    hr_status status =
        hr_find_right(((const options *)call->options)->right, &call->input, &folder, error);
    if (status == HR_OK)
        status = hr_survey_frames(folder, &found->names[HR_RIGHT], &height, &width, error);
    if (status == HR_OK)
        status = hr_check_right_size(cutting, height, width, error);
    if (status != HR_OK)
        hr_error_prefix(error, "right: %s", folder);
    free(folder);
    HR_TRY(status);
    found->partners = HR_NEW(size_t, left->count);
    size_t pairs = hr_pair_frame_files(left, &found->names[HR_RIGHT], found->partners);
    return hr_note_pairs(&call->input, left->count, pairs, cutting, error);
}

/* A segment is the pictures' size, then the index and the names of each frame that is kept. */
static void cut_listing(const options *chosen, const listing *found, hr_cutting *cutting)
{
    const hr_strings *names = &found->names[HR_LEFT];
    double rate = chosen->frame_rate, began = -INFINITY, before = NAN;
    double length = hr_segment_seconds(&chosen->sampling, (double)names->count / rate) - 1e-9;
    for (int64_t i = 0; i < (int64_t)names->count; i++) {
        if (found->partners && found->partners[i] == HR_NO_PARTNER)
            continue;
        double time = (double)i / rate;
        bool is_kept = hr_is_sampled(&chosen->sampling, before, time, 0);
        before = time;
        if (!is_kept)
            continue;
        if (cutting->segments.count == 0 || time - began >= length) {
            hr_bytes fresh = {0};
            HR_PUT(&fresh, cutting->height);
            HR_PUT(&fresh, cutting->width);
            HR_PUSH(cutting->segments, fresh);
            HR_PUSH(cutting->most_rows, 0);
            began = time;
        }
        cutting->most_rows.items[cutting->segments.count - 1]++;
        hr_bytes *segment = &cutting->segments.items[cutting->segments.count - 1];
        HR_PUT(segment, i);
        hr_put_text(segment, names->items[i]);
        if (found->partners)
            hr_put_text(segment, found->names[HR_RIGHT].items[found->partners[i]]);
    }
}

static hr_status cut(const hr_sequence_call *call, hr_cutting *cutting, hr_error *error)
{
    const options *chosen = call->options;
    listing found = {0};
    hr_status status = hr_survey_frames(call->input.path, &found.names[HR_LEFT], &cutting->height,
                                        &cutting->width, error);
    if (status == HR_OK && chosen->right)
        status = find_partners(call, &found, cutting, error);
    if (status == HR_OK)
        cut_listing(chosen, &found, cutting);
    hr_strings_free(&found.names[HR_LEFT]);
    hr_strings_free(&found.names[HR_RIGHT]);
    free(found.partners);
    HR_TRY(status);
    return hr_calibrate_from_files(&chosen->rig, &call->input, chosen->right, cutting, error);
}

typedef struct {
    int64_t index;
    const char *names[HR_EYES];
} listed_frame;

typedef struct {
    const hr_sequence_call *call;
    char *right_folder;
    uint32_t height, width;
    HR_LIST(listed_frame) frames;
    size_t next;
    bool wants_last_only;
    char *damage;
} reader;

static hr_status open_segment(const hr_sequence_call *call, void **opened, hr_error *error)
{
    reader *self = *opened = HR_NEW(reader, 1);
    *self = (reader){.call = call, .wants_last_only = call->last_row_only};
    const char *right = ((const options *)call->options)->right;
    if (right)
        HR_TRY(hr_find_right(right, &call->input, &self->right_folder, error));
    hr_cursor cursor = hr_cursor_over(&call->segment);
    HR_TAKE(&cursor, self->height);
    HR_TAKE(&cursor, self->width);
    while (cursor.left > 0 && !cursor.overrun) {
        listed_frame frame;
        HR_TAKE(&cursor, frame.index);
        frame.names[HR_LEFT] = hr_take_text(&cursor);
        frame.names[HR_RIGHT] = right ? hr_take_text(&cursor) : NULL;
        HR_PUSH(self->frames, frame);
    }
    if (cursor.overrun || self->frames.count == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "the plan of a segment is damaged");
    self->next = self->wants_last_only ? self->frames.count - 1 : 0;
    return HR_OK;
}

typedef struct {
    uint8_t *rgb;
    hr_status status;
    hr_error error;
} outcome;

typedef struct {
    const reader *self;
    outcome *outcomes;
} batch;

static void decode_frame(void *context, size_t i)
{
    const batch *work = context;
    const reader *self = work->self;
    const listed_frame *frame = &self->frames.items[self->next + i];
    outcome *out = &work->outcomes[i];
    hr_picture place = {0, self->height, self->width};
    out->status = hr_decode_frame_file(self->call->input.path, frame->names[HR_LEFT], place.height,
                                       place.width, out->rgb, &out->error);
    if (out->status != HR_OK || !self->call->pairs)
        return;
    out->status =
        hr_decode_frame_file(self->right_folder, frame->names[HR_RIGHT], place.height, place.width,
                             out->rgb + hr_right_picture(place).offset, &out->error);
    if (out->status != HR_OK)
        hr_error_prefix(&out->error, "right: %s", frame->names[HR_RIGHT]);
}

/* Adds the next `count` frames' pictures, leaving out those whose outcome is a failure. */
static hr_status decode_frames(reader *self, size_t count, outcome *outcomes, hr_pictures *pictures,
                               hr_error *error)
{
    size_t first = pictures->list.count, good = 0;
    for (size_t i = 0; i < count; i++)
        HR_TRY(hr_pictures_add(pictures, self->height, self->width, error));
    const hr_picture *places = pictures->list.items + first;
    for (size_t i = 0; i < count; i++)
        outcomes[i].rgb = pictures->pixels + places[i].offset;
    hr_parallel_for(self->call->pool, count, decode_frame, &(batch){self, outcomes});
    for (size_t i = 0; i < count; i++) {
        if (outcomes[i].status == HR_NO_MEMORY)
            return HR_FAIL(error, HR_NO_MEMORY, "%s", outcomes[i].error.text);
        if (outcomes[i].status != HR_OK && !self->damage)
            self->damage = hr_format("the frame %s is left out: %s",
                                     self->frames.items[self->next + i].names[HR_LEFT],
                                     outcomes[i].error.text);
        if (outcomes[i].status == HR_OK && good++ < i)
            memcpy(outcomes[good - 1].rgb, outcomes[i].rgb,
                   hr_picture_span(places[i], pictures->holds_pairs));
    }
    if (good < count)
        pictures->used = places[good].offset;
    pictures->list.count = first + good;
    return HR_OK;
}

static hr_status read_rows(void *opened, size_t most_rows, hr_table *rows, hr_pictures *pictures,
                           hr_error *error)
{
    reader *self = opened;
    size_t room = HR_MIN(most_rows, self->frames.count), given = 0;
    int64_t *indices = HR_NEW(int64_t, room);
    double *times = HR_NEW(double, room), rate = ((const options *)self->call->options)->frame_rate;
    outcome *outcomes = pictures ? HR_NEW(outcome, room) : NULL;
    hr_status status = HR_OK;
    while (status == HR_OK && given == 0 && self->next < self->frames.count) {
        size_t count = self->wants_last_only ? 1 : HR_MIN(room, self->frames.count - self->next);
        if (pictures)
            status = decode_frames(self, count, outcomes, pictures, error);
        for (size_t i = 0; i < count; i++) {
            indices[given] = self->frames.items[self->next + i].index;
            times[given] = (double)indices[given] / rate;
            given += !pictures || outcomes[i].status == HR_OK;
        }
        if (self->wants_last_only)
            self->next = given == 0 && self->next > 0 ? self->next - 1 : self->frames.count;
        else
            self->next += count;
    }
    if (status == HR_OK)
        status = hr_give_frame_rows(self->call, indices, times, given, rows, error);
    free(outcomes);
    free(times);
    free(indices);
    return status;
}

static const char *damage(const void *opened)
{
    return ((const reader *)opened)->damage;
}

static void close_segment(void *opened)
{
    reader *self = opened;
    free(self->frames.items);
    free(self->right_folder);
    free(self->damage);
    free(self);
}

static const hr_sequence_source sequence = {
    .cut = cut,
    .open = open_segment,
    .read = read_rows,
    .damage = damage,
    .close = close_segment,
};

const hr_source hr_source_frames = {
    .name = "frames",
    .summary = "folders of numbered images, each folder one recording",
    .version = 1,
    .extensions = hr_image_extensions,
    .options = option_table,
    .options_size = sizeof(options),
    .table = "frames",
    .fields = hr_frame_fields,
    .has_pictures = true,
    .is_folder = true,
    .prepare = prepare,
    .companions = companions,
    .sequence = &sequence,
    .probe = probe,
};
