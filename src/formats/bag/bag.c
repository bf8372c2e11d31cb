#include "formats/bag/bag.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/bag/folder.h"
#include "formats/bag/mcap_records.h"
#include "formats/bag/messages.h"
#include "formats/bag/storage.h"
#include "formats/bag/unpack.h"
#include "formats/bag/wire.h"

/* A pair's two pictures may lie on either side of a split. */
enum { OPEN_FILES = 2, MOST_TOPICS = 16384, LONGEST_NAME = 512 };

typedef struct {
    bool is_open, is_whole;
    uint32_t number;
    hr_window window;
    const hr_storage *storage; /* NULL for a file that is no part of a bag */
    void *state;
    hr_error refusal; /* why not */
} open_file;

struct hr_bag {
    hr_bag_settings settings;
    hr_bag_listing listing;
    bool is_one_file, is_partly_unpacked;
    HR_LIST(hr_topic *) topics;
    open_file files[OPEN_FILES], *current;
    hr_unpacker unpacker;
    hr_fault fault;
    char *damage;                  /* within a file, which says more than the listing can */
    const hr_bag_visitor *visitor; /* NULL once a scan has ended */
};

hr_status hr_bag_open(const char *path, hr_bag_settings settings, hr_bag **bag, hr_error *error)
{
    hr_bag *self = *bag = HR_NEW(hr_bag, 1);
    self->settings = settings;
    self->current = self->files;
    HR_TRY(hr_list_bag(path, &self->listing, error));
    self->is_one_file = hr_equal(self->listing.files.items[0], path);
    return HR_OK;
}

static void close_file(open_file *file)
{
    if (file->storage)
        file->storage->close(file->state);
    if (file->is_open)
        hr_window_close(&file->window);
    *file = (open_file){0};
}

void hr_bag_close(hr_bag *bag)
{
    if (!bag)
        return;
    for (int i = 0; i < OPEN_FILES; i++)
        close_file(&bag->files[i]);
    for (size_t i = 0; i < bag->topics.count; i++) {
        free(bag->topics.items[i]->name);
        free(bag->topics.items[i]->type);
        free(bag->topics.items[i]->encoding);
        free(bag->topics.items[i]);
    }
    free(bag->topics.items);
    free(bag->damage);
    hr_unpacker_free(&bag->unpacker);
    hr_bag_listing_free(&bag->listing);
    free(bag);
}

static bool starts_with(hr_window *window, const char *text)
{
    const uint8_t *start = hr_window_view(window, 0, strlen(text));
    return start && memcmp(start, text, strlen(text)) == 0;
}

static void recognise(open_file *file, const char *path)
{
    const hr_storage *storage = NULL;
    if (starts_with(&file->window, HR_MCAP_MAGIC))
        storage = &hr_storage_mcap;
    else if (starts_with(&file->window, "SQLite format 3"))
        storage = &hr_storage_sqlite;
    else if (starts_with(&file->window, "#ROSBAG V"))
        hr_error_set(&file->refusal, "is a ROS 1 bag; convert it first, as with `rosbags-convert`");
    else
        hr_error_set(&file->refusal, file->window.size ? "is neither MCAP nor SQLite" : "is empty");
    if (storage && storage->open(&file->window, path, &file->state, &file->refusal) == HR_OK)
        file->storage = storage;
    else if (storage)
        storage->close(file->state);
}

static hr_status open_new_file(hr_bag *bag, open_file *file, uint32_t number, hr_error *error)
{
    const char *path = bag->listing.files.items[number];
    int descriptor = hr_open_regular(path);
    if (descriptor < 0)
        return HR_FAIL(error, HR_BAD_INPUT, "cannot open it: %s", strerror(errno));
    hr_window window = hr_window_over(descriptor, &bag->fault);
    const uint8_t *start = hr_window_view(&window, 0, 4);
    bool is_whole = true;
    if (start && hr_starts_as_zstd(start, 4)) {
        hr_status status = hr_unpack_file(bag->settings, &window, &descriptor, &is_whole, error);
        hr_window_close(&window);
        bag->is_partly_unpacked |= !bag->settings.unpacked && (status != HR_OK || !is_whole);
        HR_TRY(status);
        window = hr_window_over(descriptor, &bag->fault);
    }
    *file = (open_file){.is_open = true, .is_whole = is_whole, .number = number, .window = window};
    recognise(file, path);
    return HR_OK;
}

static const char *name_of(const hr_bag *bag, uint32_t number)
{
    return bag->is_one_file ? "it" : strrchr(bag->listing.files.items[number], '/') + 1;
}

static hr_status turn_to_file(hr_bag *bag, uint32_t number, hr_error *error)
{
    if (!bag->current->is_open || bag->current->number != number)
        bag->current = bag->files + (bag->current == bag->files);
    if (bag->current->is_open && bag->current->number == number)
        return HR_OK;
    close_file(bag->current);
    hr_status status = open_new_file(bag, bag->current, number, error);
    if (status != HR_OK && !bag->is_one_file)
        hr_error_prefix(error, "%s", name_of(bag, number));
    return status;
}

static hr_status check_fault(const hr_bag *bag, hr_error *error)
{
    if (bag->fault.status != HR_OK)
        *error = bag->fault.error;
    return bag->fault.status;
}

void hr_bag_note_damage(hr_bag *bag, const char *format, ...)
{
    char words[sizeof(hr_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    if (!bag->damage)
        bag->damage = hr_format("%s %s", name_of(bag, bag->current->number), words);
}

const char *hr_bag_damage(const hr_bag *bag)
{
    return bag->damage ? bag->damage : bag->listing.damage;
}

bool hr_bag_is_partly_unpacked(const hr_bag *bag)
{
    return bag->is_partly_unpacked;
}

const char *hr_bag_doubt(const hr_bag *bag)
{
    return bag->listing.doubt;
}

static char *text_of(hr_span span)
{
    return hr_must(strndup((const char *)span.data, HR_MIN(span.size, (size_t)LONGEST_NAME)));
}

static hr_topic_kind kind_of(const hr_topic *topic)
{
    static const char *const types[] = {[HR_RAW_IMAGES] = "sensor_msgs/msg/Image",
                                        [HR_COMPRESSED_IMAGES] = "sensor_msgs/msg/CompressedImage",
                                        [HR_CAMERA_INFOS] = "sensor_msgs/msg/CameraInfo"};
    static const char package[] = "sensor_msgs/";
    bool may_be =
        hr_equal(topic->encoding, "cdr") && !strncmp(topic->type, package, strlen(package));
    /* Some writers leave out the "msg/". */
    for (int kind = HR_RAW_IMAGES; may_be && kind <= HR_CAMERA_INFOS; kind++)
        if (hr_equal(strrchr(topic->type, '/'), strrchr(types[kind], '/')))
            return (hr_topic_kind)kind;
    return HR_OTHER_TOPIC;
}

const hr_topic *hr_bag_declare(hr_bag *bag, hr_span name, hr_span type, hr_span encoding)
{
    for (size_t i = 0; i < bag->topics.count; i++) {
        const hr_topic *known = bag->topics.items[i];
        if (hr_span_is(name, known->name) && hr_span_is(type, known->type) &&
            hr_span_is(encoding, known->encoding))
            return known;
    }
    if (bag->topics.count == MOST_TOPICS) {
        bag->fault.status =
            HR_FAIL(&bag->fault.error, HR_BAD_INPUT, "it has more than %d topics", MOST_TOPICS);
        return NULL;
    }
    hr_topic *topic = HR_NEW(hr_topic, 1);
    *topic = (hr_topic){text_of(name), text_of(type), text_of(encoding), HR_OTHER_TOPIC,
                        bag->topics.count};
    topic->kind = kind_of(topic);
    HR_PUSH(bag->topics, topic);
    return topic;
}

size_t hr_bag_topic_count(const hr_bag *bag)
{
    return bag->topics.count;
}

const hr_topic *hr_bag_topic(const hr_bag *bag, size_t number)
{
    return bag->topics.items[number];
}

uint64_t hr_bag_stated_messages(const hr_bag *bag, const char *topic)
{
    return hr_listed_messages(&bag->listing, topic);
}

bool hr_bag_scan_has_ended(const hr_bag *bag)
{
    return !bag->visitor || bag->fault.status != HR_OK;
}

bool hr_bag_wants(const hr_bag *bag, const hr_topic *topic)
{
    return topic && !hr_bag_scan_has_ended(bag) &&
           bag->visitor->wants(bag->visitor->context, topic);
}

/* At most the first `most` bytes of a message of the current file. No CDR starts as zstd does. */
static hr_span read_message(hr_bag *bag, hr_message_place place, size_t most, hr_error *cause)
{
    const open_file *file = bag->current;
    hr_span stored = {.size = HR_MIN(place.size, most)};
    stored.data = file->storage->fetch(file->state, place, stored.size, cause);
    if (!stored.data || !hr_starts_as_zstd(stored.data, stored.size))
        return stored;
    if (stored.size < place.size) {
        stored.size = HR_MIN(place.size, (size_t)HR_PACKED_START);
        stored.data = file->storage->fetch(file->state, place, stored.size, cause);
    }
    if (!stored.data)
        return stored;
    hr_error_set(cause, "its compressed bytes are damaged");
    return hr_unpack_message(&bag->unpacker, stored, most, &bag->fault);
}

void hr_bag_offer(hr_bag *bag, const hr_topic *topic, hr_message_place place, int64_t logged,
                  uint64_t position)
{
    const open_file *file = bag->current;
    place.file = file->number;
    double within = (double)position / (double)HR_MAX(file->window.size, position + 1);
    hr_message_entry entry = {.place = place,
                              .logged = logged,
                              .progress =
                                  (file->number + within) / (double)bag->listing.files.count};
    hr_error cause;
    if (!hr_read_stamp(read_message(bag, place, HR_STAMP_BYTES, &cause), &entry.stamp))
        hr_bag_note_damage(bag, "has a damaged message of %s", topic->name);
    else if (!bag->visitor->take(bag->visitor->context, topic, &entry))
        bag->visitor = NULL;
}

hr_status hr_bag_scan(hr_bag *bag, const hr_bag_visitor *visitor, hr_error *error)
{
    bool any_is_storage = false;
    bag->visitor = visitor;
    for (uint32_t i = 0; i < bag->listing.files.count && !hr_bag_scan_has_ended(bag); i++) {
        HR_TRY(turn_to_file(bag, i, error));
        const open_file *file = bag->current;
        if (!file->is_whole)
            hr_bag_note_damage(bag, "is cut off or damaged within its compression");
        if (file->storage)
            file->storage->scan(file->state, bag);
        else
            hr_bag_note_damage(bag, "%s", file->refusal.text);
        any_is_storage |= file->storage != NULL;
    }
    bag->visitor = NULL;
    HR_TRY(check_fault(bag, error));
    return any_is_storage ? HR_OK : HR_FAIL(error, HR_BAD_INPUT, "%s", bag->damage);
}

hr_status hr_bag_fetch(hr_bag *bag, hr_message_place place, hr_span *message, hr_error *error)
{
    if (place.file < bag->listing.files.count)
        HR_TRY(turn_to_file(bag, place.file, error));
    if (place.file >= bag->listing.files.count || !bag->current->storage)
        return HR_FAIL(error, HR_BAD_INPUT, "it changed while it was being read");
    *message = read_message(bag, place, HR_MOST_BAG_BLOCK, error);
    return check_fault(bag, error);
}
