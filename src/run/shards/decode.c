/* From image files to a batch of pictures. Each file is read once, for its hash and its pixels. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/hash.h"
#include "run/shards/members.h"

static const off_t LARGEST_FILE = (off_t)2 << 30;

void hr_member_fail(hr_member *member, hr_status status, const hr_error *error)
{
    member->report.status = status;
    member->cause = hr_copy(error->text);
}

static void free_file(hr_member *member)
{
    free((void *)member->still.data);
    member->still.data = NULL;
}

static hr_status read_open_file(int file, hr_still *still, hr_error *error)
{
    struct stat info;
    if (file < 0 || fstat(file, &info) != 0)
        return HR_FAIL(error, HR_BAD_INPUT, "cannot open it: %s", strerror(errno));
    if (!S_ISREG(info.st_mode))
        return HR_FAIL(error, HR_BAD_INPUT, "it is not a file");
    if (info.st_size > LARGEST_FILE)
        return HR_FAIL(error, HR_BAD_INPUT, "it has %s, and an image may have at most %s",
                       hr_size_text((double)info.st_size).text,
                       hr_size_text((double)LARGEST_FILE).text);
    uint8_t *data = hr_alloc_data((size_t)info.st_size, 1, error);
    still->data = data;
    if (!data)
        return HR_NO_MEMORY;
    ssize_t got;
    while ((got = read(file, data + still->size, (size_t)info.st_size - still->size)) > 0)
        still->size += (size_t)got;
    return got < 0 ? HR_FAIL(error, HR_BAD_INPUT, "cannot read it: %s", strerror(errno)) : HR_OK;
}

typedef struct {
    const hr_pipeline *pipeline;
    const char *root;
    hr_member *const *members;
    uint8_t **places; /* on the host; NULL for a member that needs no decoding there */
} member_loop;

static void read_member(void *context, size_t index)
{
    const member_loop *loop = context;
    hr_member *member = loop->members[index];
    const void *outer = hr_thread_work();
    hr_set_thread_work(&member->label);
    hr_error error;
    char *path = hr_format("%s/%s", loop->root, member->label.input);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    hr_status status = read_open_file(file, &member->still, &error);
    if (file >= 0)
        close(file);
    free(path);
    if (status == HR_OK) {
        member->report.content = HR_MAX(hr_hash(member->still.data, member->still.size, 0), 1);
        status = loop->pipeline->source->stills->measure(loop->pipeline->source_options,
                                                         &member->still, &error);
    }
    if (status != HR_OK) {
        hr_member_fail(member, status, &error);
        free_file(member);
    }
    hr_set_thread_work(outer);
}

void hr_read_members(const hr_task *task, const char *root, hr_member *const *members, size_t count)
{
    member_loop loop = {.pipeline = task->pipeline, .root = root, .members = members};
    hr_parallel_for(task->workshop->pool, count, read_member, &loop);
}

static void decode_member(void *context, size_t index)
{
    const member_loop *loop = context;
    hr_member *member = loop->members[index];
    if (!loop->places[index])
        return;
    const void *outer = hr_thread_work();
    hr_set_thread_work(&member->label);
    hr_error error;
    hr_status status = loop->pipeline->source->stills->decode(
        loop->pipeline->source_options, &member->still, loop->places[index], &error);
    if (status != HR_OK)
        hr_member_fail(member, status, &error);
    hr_set_thread_work(outer);
}

/* Those that the device's decoder leaves are decoded on the host and copied over. */
static hr_status decode_for_device(hr_batch *batch, void **decoder, member_loop *loop, size_t count,
                                   hr_error *error)
{
    hr_stream *stream = batch->pictures.stream;
    uint8_t **on_device = loop->places;
    hr_still *stills = HR_NEW(hr_still, count);
    bool *decoded = HR_NEW(bool, count);
    for (size_t i = 0; i < count; i++)
        stills[i] = loop->members[i]->still;
    hr_status status = loop->pipeline->source->stills->decode_on_device(
        stream, decoder, stills, count, on_device, decoded, error);
    const hr_picture *pictures = batch->pictures.list.items;
    loop->places = HR_NEW(uint8_t *, count);
    for (size_t i = 0; i < count && status == HR_OK; i++)
        if (!decoded[i] &&
            !(loop->places[i] = hr_alloc_data(hr_picture_bytes(pictures[i]), 1, error)))
            status = HR_NO_MEMORY;
    if (status == HR_OK)
        hr_parallel_for(batch->stepper->workshop->pool, count, decode_member, loop);
    for (size_t i = 0; i < count; i++) {
        if (status == HR_OK && loop->places[i] && loop->members[i]->report.status == HR_OK)
            status = hr_upload(stream, on_device[i], loop->places[i], hr_picture_bytes(pictures[i]),
                               error);
        free(loop->places[i]);
    }
    free(loop->places);
    loop->places = on_device;
    free(decoded);
    free(stills);
    return status;
}

static hr_status decode_all(hr_batch *batch, void **decoder, hr_member **members, size_t count,
                            hr_error *error)
{
    hr_pictures *pictures = &batch->pictures;
    member_loop loop = {.pipeline = batch->stepper->pipeline,
                        .members = members,
                        .places = HR_NEW(uint8_t *, count)};
    for (size_t i = 0; i < count; i++)
        loop.places[i] = pictures->pixels + pictures->list.items[i].offset;
    hr_status status = HR_OK;
    if (batch->decodes_on_device)
        status = decode_for_device(batch, decoder, &loop, count, error);
    else
        hr_parallel_for(batch->stepper->workshop->pool, count, decode_member, &loop);
    free(loop.places);
    return status;
}

/* Moves the members that have not failed to the front, with their pictures if they have any. */
static size_t drop_failed(hr_member **members, size_t count, hr_picture *pictures)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (members[i]->report.status != HR_OK)
            continue;
        if (pictures)
            pictures[kept] = pictures[i];
        members[kept++] = members[i];
    }
    return kept;
}

hr_status hr_decode_members(hr_batch *batch, void **decoder, hr_member **members, size_t *count,
                            hr_error *error)
{
    hr_status status = hr_batch_begin(batch, false, error);
    for (size_t i = 0; i < *count; i++) {
        hr_member *member = members[i];
        if (status == HR_OK && member->report.status == HR_OK)
            status =
                hr_pictures_add(&batch->pictures, member->still.height, member->still.width, error);
        if (status == HR_NO_MEMORY || status == HR_DEVICE_NO_MEMORY) {
            hr_member_fail(member, status, error);
            free_file(member);
            status = HR_OK;
        }
    }
    *count = drop_failed(members, *count, NULL);
    if (status == HR_OK && *count > 0)
        status = decode_all(batch, decoder, members, *count, error);
    for (size_t i = 0; i < *count; i++)
        free_file(members[i]);
    HR_TRY(status);
    batch->stepper->figures.decodes += (double)*count;
    batch->pictures.list.count = *count = drop_failed(members, *count, batch->pictures.list.items);
    return HR_OK;
}
