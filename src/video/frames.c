#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "formats/image/image.h"
#include "job/source.h"
#include "video/sampling.h"

typedef struct {
    hr_sampling sampling;
    double frame_rate;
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
    {0},
};

/* Runs of digits compare as numbers, however they are padded. */
static int compare_naturally(const void *first, const void *second)
{
    const char *a = *(char *const *)first, *b = *(char *const *)second;
    while (*a && *b) {
        size_t a_length = 1, b_length = 1;
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            a_length = strspn(a, "0123456789");
            b_length = strspn(b, "0123456789");
        }
        int order = a_length != b_length ? (a_length < b_length ? -1 : 1) : memcmp(a, b, a_length);
        if (order)
            return order;
        a += a_length;
        b += b_length;
    }
    return *a || *b ? (*a ? 1 : -1) : strcmp(*(char *const *)first, *(char *const *)second);
}

static bool is_frame(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    if (!dot || entry->d_name[0] == '.' || entry->d_type == DT_DIR)
        return false;
    for (const char *const *extension = hr_image_extensions; *extension; extension++)
        if (strcasecmp(dot + 1, *extension) == 0)
            return true;
    return false;
}

static hr_status list_frames(const char *folder, hr_strings *names, hr_error *error)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return HR_FAIL(error, HR_BAD_INPUT, "cannot list it as a folder of frames: %s",
                       strerror(errno));
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_frame(entry))
            HR_PUSH(*names, hr_copy(entry->d_name));
    closedir(listing);
    if (names->count == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "the folder holds no images");
    qsort(names->items, names->count, sizeof(char *), compare_naturally);
    return HR_OK;
}

typedef struct {
    uint8_t *data;
    size_t size;
    uint32_t height, width;
} image;

/* The caller frees the data, even on failure. */
static hr_status load_image(const char *folder, const char *name, image *loaded, hr_error *error)
{
    char *path = hr_format("%s/%s", folder, name);
    struct stat info;
    errno = 0;
    FILE *file = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "rbe") : NULL;
    int cause = errno;
    free(path);
    *loaded = (image){0};
    if (!file)
        return HR_FAIL(error, HR_BAD_INPUT, "%s", cause ? strerror(cause) : "it is not a file");
    loaded->data = hr_alloc_data((size_t)info.st_size, 1, error);
    if (loaded->data)
        loaded->size = fread(loaded->data, 1, (size_t)info.st_size, file);
    fclose(file);
    if (!loaded->data)
        return HR_NO_MEMORY;
    return hr_image_measure(loaded->data, loaded->size, &loaded->height, &loaded->width, error);
}

/* Lists the folder, and takes its size from the first image that has one. */
static hr_status survey(const char *folder, hr_strings *names, uint32_t *height, uint32_t *width,
                        hr_error *error)
{
    HR_TRY(list_frames(folder, names, error));
    hr_status status = HR_BAD_INPUT;
    for (size_t i = 0; i < names->count && status == HR_BAD_INPUT; i++) {
        image first;
        status = load_image(folder, names->items[i], &first, error);
        free(first.data);
        *height = first.height;
        *width = first.width;
    }
    if (status == HR_BAD_INPUT)
        hr_error_prefix(error, "no frame can be read, such as %s", names->items[names->count - 1]);
    return status;
}

static hr_status probe(const void *given, const char *path, hr_probe *found, hr_frame_name *frame,
                       hr_error *error)
{
    (void)frame;
    const options *chosen = given;
    hr_strings names = {0};
    *found = (hr_probe){.box = hr_box_empty()};
    hr_status status = survey(path, &names, &found->height, &found->width, error);
    double count = (double)names.count;
    found->rows = hr_sampled_rows(&chosen->sampling, count, count / chosen->frame_rate);
    hr_strings_free(&names);
    return status;
}

/* A segment is the pictures' size, then the index and the name of each frame that is kept. */
static hr_status cut(const hr_sequence_call *call, hr_cutting *cutting, hr_error *error)
{
    const options *chosen = call->options;
    hr_strings names = {0};
    hr_status status = survey(call->input.path, &names, &cutting->height, &cutting->width, error);
    double rate = chosen->frame_rate, began = -INFINITY;
    double length = hr_segment_seconds(&chosen->sampling, (double)names.count / rate) - 1e-9;
    for (int64_t i = 0; status == HR_OK && i < (int64_t)names.count; i++) {
        double time = (double)i / rate;
        if (!hr_is_sampled(&chosen->sampling, i ? (double)(i - 1) / rate : NAN, time, 0))
            continue;
        if (i == 0 || time - began >= length) {
            hr_bytes fresh = {0};
            HR_PUT(&fresh, cutting->height);
            HR_PUT(&fresh, cutting->width);
            HR_PUSH(cutting->segments, fresh);
            began = time;
        }
        hr_bytes *segment = &cutting->segments.items[cutting->segments.count - 1];
        HR_PUT(segment, i);
        hr_put_text(segment, names.items[i]);
    }
    hr_strings_free(&names);
    return status;
}

typedef struct {
    int64_t index;
    const char *name;
} listed_frame;

typedef struct {
    const hr_sequence_call *call;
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
    hr_cursor cursor = hr_cursor_over(&call->segment);
    HR_TAKE(&cursor, self->height);
    HR_TAKE(&cursor, self->width);
    while (cursor.left > 0 && !cursor.overrun) {
        listed_frame frame;
        HR_TAKE(&cursor, frame.index);
        frame.name = hr_take_text(&cursor);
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
    outcome *out = &work->outcomes[i];
    image file;
    out->status = load_image(self->call->input.path, self->frames.items[self->next + i].name, &file,
                             &out->error);
    if (out->status == HR_OK && (file.height != self->height || file.width != self->width))
        out->status = HR_FAIL(&out->error, HR_BAD_INPUT, "it is %ux%u, but the first is %ux%u",
                              file.width, file.height, self->width, self->height);
    if (out->status == HR_OK)
        out->status =
            hr_image_decode(file.data, file.size, file.height, file.width, out->rgb, &out->error);
    free(file.data);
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
            self->damage =
                hr_format("the frame %s is left out: %s", self->frames.items[self->next + i].name,
                          outcomes[i].error.text);
        if (outcomes[i].status == HR_OK && good++ < i)
            memcpy(outcomes[good - 1].rgb, outcomes[i].rgb, hr_picture_bytes(places[i]));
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
    .prepare = hr_prepare_sampling,
    .sequence = &sequence,
    .probe = probe,
};
