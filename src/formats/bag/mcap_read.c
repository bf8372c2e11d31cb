/* An MCAP file. Its summary says which chunks to pass over; without one, it is read in order for as
 * long as it makes sense. */
#include <libdeflate.h>
#include <stdlib.h>

#include "formats/bag/mcap_chunk.h"
#include "formats/bag/mcap_records.h"
#include "formats/bag/storage.h"
#include "formats/bag/wire.h"

enum {
    KEPT_CHUNKS = 3,
    IDS = 1 << 16,
    LONGEST_DEFINITION = 4096, /* of the part of a schema or channel that has its names */
    TAIL_BYTES = HR_MCAP_LEAD_BYTES + HR_MCAP_FOOTER_BYTES + HR_MCAP_MAGIC_BYTES,
    SECTOR = 512,
};

typedef struct {
    hr_window *window;
    bool has_footer;
    uint64_t summary_at;
    uint32_t summary_checksum;
    hr_chunk chunks[KEPT_CHUNKS]; /* the last used first */
} mcap_file;

static hr_status open_mcap(hr_window *window, const char *path, void **opened, hr_error *error)
{
    (void)path;
    (void)error;
    mcap_file *file = *opened = HR_NEW(mcap_file, 1);
    file->window = window;
    hr_cursor tail =
        hr_cursor_on(hr_window_view(window, window->size - TAIL_BYTES, TAIL_BYTES), TAIL_BYTES);
    bool is_footer = hr_take_little(&tail, 1) == HR_MCAP_FOOTER &&
                     hr_take_little(&tail, 8) == HR_MCAP_FOOTER_BYTES;
    file->summary_at = hr_take_little(&tail, 8);
    hr_take_span(&tail, 8);
    file->summary_checksum = (uint32_t)hr_take_little(&tail, 4);
    file->has_footer =
        is_footer && hr_span_is(hr_take_span(&tail, HR_MCAP_MAGIC_BYTES), HR_MCAP_MAGIC);
    if (!file->has_footer)
        hr_window_drop_zeros(window, SECTOR);
    return HR_OK;
}

static void close_mcap(void *opened)
{
    mcap_file *file = opened;
    for (int i = 0; i < KEPT_CHUNKS; i++)
        hr_chunk_free(&file->chunks[i]);
    free(file);
}

/* Lasts until another chunk is asked for. */
static hr_chunk *chunk_at(mcap_file *file, uint64_t at, hr_error *cause)
{
    size_t slot = 0;
    while (slot < KEPT_CHUNKS - 1 && file->chunks[slot].at != at)
        slot++;
    if (slot > 0) {
        hr_chunk found = file->chunks[slot];
        memmove(file->chunks + 1, file->chunks, slot * sizeof found);
        file->chunks[0] = found;
    }
    bool is_open = file->chunks->at == at || hr_chunk_open(file->chunks, file->window, at, cause);
    return is_open ? file->chunks : NULL;
}

/* A place's block is its chunk's position, or 0 outside chunks. */
static const uint8_t *fetch(void *opened, hr_message_place place, size_t size, hr_error *error)
{
    mcap_file *file = opened;
    const uint8_t *data = NULL;
    hr_chunk *chunk = place.block ? chunk_at(file, place.block, error) : NULL;
    if (!place.block)
        data = hr_window_view(file->window, place.offset, size);
    else if (chunk && (size < place.size || hr_chunk_is_intact(chunk)))
        data = hr_chunk_view(chunk, place.offset, size);
    if (!data)
        hr_error_set(error, "its chunk is damaged");
    return data;
}

typedef struct {
    mcap_file *file;
    hr_bag *bag;
    HR_LIST(char *) types;            /* by schema */
    HR_LIST(const hr_topic *) topics; /* by channel */
    bool lacks_definitions;
} scanner;

typedef struct {
    int kind;
    hr_chunk *chunk;   /* NULL outside chunks */
    uint64_t at, size; /* of its content */
} record;

static hr_cursor look(const scanner *self, hr_chunk *chunk, uint64_t at, uint64_t size)
{
    return hr_cursor_on(chunk ? hr_chunk_view(chunk, at, size)
                              : hr_window_view(self->file->window, at, size),
                        size);
}

static hr_cursor start_of(const scanner *self, const record *found, uint64_t most)
{
    return look(self, found->chunk, found->at, HR_MIN(found->size, most));
}

/* Whether a record starts at `at` and is all there before `end`. Its kind is 0 if none starts. */
static bool read_lead(const scanner *self, hr_chunk *chunk, uint64_t at, uint64_t end,
                      record *found)
{
    hr_cursor lead = look(self, chunk, at, HR_MCAP_LEAD_BYTES);
    *found = (record){.chunk = chunk, .at = at + HR_MCAP_LEAD_BYTES};
    found->kind = (int)hr_take_little(&lead, 1);
    found->size = hr_take_little(&lead, 8);
    return found->kind != 0 && found->at <= end && found->size <= end - found->at;
}

static const hr_topic *topic_of(const scanner *self, uint64_t channel)
{
    return channel < self->topics.count ? self->topics.items[channel] : NULL;
}

static void take_schema(scanner *self, hr_cursor fields)
{
    size_t id = hr_take_little(&fields, 2);
    hr_span name = hr_take_counted(&fields);
    while (self->types.count <= id)
        HR_PUSH(self->types, NULL);
    if (!fields.overrun && !self->types.items[id])
        self->types.items[id] = hr_must(strndup((const char *)name.data, name.size));
}

static void take_channel(scanner *self, hr_cursor fields)
{
    size_t id = hr_take_little(&fields, 2), schema = hr_take_little(&fields, 2);
    hr_span name = hr_take_counted(&fields), encoding = hr_take_counted(&fields);
    const char *type = schema == 0                  ? ""
                       : schema < self->types.count ? self->types.items[schema]
                                                    : NULL;
    self->lacks_definitions |= fields.overrun || !type;
    if (fields.overrun || !type || topic_of(self, id))
        return;
    while (self->topics.count <= id)
        HR_PUSH(self->topics, NULL);
    self->topics.items[id] =
        hr_bag_declare(self->bag, name, (hr_span){(const uint8_t *)type, strlen(type)}, encoding);
}

static void take_message(scanner *self, const record *found)
{
    hr_cursor fields = start_of(self, found, HR_MCAP_MESSAGE_BYTES);
    const hr_topic *topic = topic_of(self, hr_take_little(&fields, 2));
    hr_take_span(&fields, 4);
    int64_t logged = (int64_t)(hr_take_little(&fields, 8) & INT64_MAX);
    hr_take_span(&fields, 8);
    if (fields.overrun || !topic || found->size > HR_MOST_BAG_BLOCK) {
        hr_bag_note_damage(self->bag, "has a message that is damaged, or larger than 1 GiB");
    } else if (hr_bag_wants(self->bag, topic)) {
        hr_message_place place = {.size = (uint32_t)(found->size - HR_MCAP_MESSAGE_BYTES),
                                  .block = found->chunk ? found->chunk->at : 0,
                                  .offset = found->at + HR_MCAP_MESSAGE_BYTES};
        hr_bag_offer(self->bag, topic, place, logged, found->chunk ? found->chunk->end : found->at);
    }
}

static void take_record(scanner *self, const record *found)
{
    if (found->kind == HR_MCAP_SCHEMA)
        take_schema(self, start_of(self, found, LONGEST_DEFINITION));
    else if (found->kind == HR_MCAP_CHANNEL)
        take_channel(self, start_of(self, found, LONGEST_DEFINITION));
    else if (found->kind == HR_MCAP_MESSAGE)
        take_message(self, found);
}

static void scan_chunk(scanner *self, uint64_t position)
{
    hr_error cause;
    hr_chunk *chunk = chunk_at(self->file, position, &cause);
    if (!chunk) {
        hr_bag_note_damage(self->bag, "%s", cause.text);
        return;
    }
    record found;
    for (uint64_t at = 0; at < chunk->size && !hr_bag_scan_has_ended(self->bag);
         at = found.at + found.size) {
        if (!read_lead(self, chunk, at, chunk->size, &found)) {
            hr_bag_note_damage(self->bag, "has a damaged chunk");
            return;
        }
        take_record(self, &found);
    }
}

static void scan_in_order(scanner *self)
{
    record found;
    for (uint64_t at = HR_MCAP_MAGIC_BYTES; !hr_bag_scan_has_ended(self->bag);
         at = found.at + found.size) {
        bool is_whole = read_lead(self, NULL, at, self->file->window->size, &found);
        if (found.kind == HR_MCAP_DATA_END || found.kind == HR_MCAP_FOOTER)
            return;
        if (found.kind == HR_MCAP_CHUNK)
            scan_chunk(self, at);
        if (!is_whole) {
            hr_bag_note_damage(self->bag, "is damaged after %s", hr_size_text((double)at).text);
            return;
        }
        take_record(self, &found);
    }
}

static bool summary_is_intact(const mcap_file *file)
{
    uint64_t end = file->window->size - HR_MCAP_MAGIC_BYTES - 4;
    if (!file->has_footer || file->summary_at == 0 || file->summary_at > end)
        return false;
    uint32_t sum = 0;
    for (uint64_t at = file->summary_at; file->summary_checksum && at < end; at += 1 << 20) {
        size_t size = HR_MIN(end - at, (uint64_t)1 << 20);
        const uint8_t *piece = hr_window_view(file->window, at, size);
        sum = piece ? libdeflate_crc32(sum, piece, size) : 0;
    }
    return sum == file->summary_checksum;
}

/* A chunk's index gives the channels that it has, unless the writer indexed no messages. */
typedef struct {
    uint64_t at;
    size_t first, count; /* of its channels */
} indexed_chunk;

typedef struct {
    HR_LIST(indexed_chunk) chunks;
    HR_LIST(uint16_t) channels;
} chunk_index;

static bool take_chunk_index(chunk_index *index, hr_cursor fields)
{
    hr_take_span(&fields, 2 * 8);
    indexed_chunk chunk = {.at = hr_take_little(&fields, 8), .first = index->channels.count};
    hr_take_span(&fields, 8);
    hr_span map = hr_take_counted(&fields);
    for (; 10 * (chunk.count + 1) <= map.size; chunk.count++)
        HR_PUSH(index->channels, (uint16_t)hr_number_at(map.data + 10 * chunk.count, 2, false));
    HR_PUSH(index->chunks, chunk);
    return !fields.overrun && chunk.at > 0;
}

/* Whether the summary defines the channels and lists the chunks. */
static bool read_summary(scanner *self, chunk_index *index)
{
    uint64_t end = self->file->window->size - TAIL_BYTES;
    record found;
    for (uint64_t at = self->file->summary_at; at < end; at = found.at + found.size) {
        if (!read_lead(self, NULL, at, end, &found) || found.kind == HR_MCAP_MESSAGE)
            return false;
        if (found.kind == HR_MCAP_CHUNK_INDEX &&
            !take_chunk_index(index, start_of(self, &found, 10 * IDS + 64)))
            return false;
        take_record(self, &found);
    }
    return index->chunks.count > 0 && self->topics.count > 0 && !self->lacks_definitions;
}

static int compare_chunks(const void *a, const void *b)
{
    uint64_t first = ((const indexed_chunk *)a)->at, second = ((const indexed_chunk *)b)->at;
    return (first > second) - (first < second);
}

static void scan_by_index(scanner *self, chunk_index *index)
{
    qsort(index->chunks.items, index->chunks.count, sizeof(indexed_chunk), compare_chunks);
    for (size_t i = 0; i < index->chunks.count && !hr_bag_scan_has_ended(self->bag); i++) {
        const indexed_chunk *chunk = &index->chunks.items[i];
        bool matters = chunk->count == 0;
        for (size_t j = 0; j < chunk->count && !matters; j++) {
            const hr_topic *topic = topic_of(self, index->channels.items[chunk->first + j]);
            matters = !topic || hr_bag_wants(self->bag, topic);
        }
        if (matters && (i == 0 || chunk[-1].at != chunk->at))
            scan_chunk(self, chunk->at);
    }
}

static void scan(void *opened, hr_bag *bag)
{
    scanner self = {.file = opened, .bag = bag};
    chunk_index index = {0};
    if (!self.file->has_footer)
        hr_bag_note_damage(bag, "is cut off after %s",
                           hr_size_text((double)self.file->window->size).text);
    if (summary_is_intact(self.file) && read_summary(&self, &index))
        scan_by_index(&self, &index);
    else
        scan_in_order(&self);
    for (size_t i = 0; i < self.types.count; i++)
        free(self.types.items[i]);
    free(self.types.items);
    free(self.topics.items);
    free(index.chunks.items);
    free(index.channels.items);
}

const hr_storage hr_storage_mcap = {open_mcap, scan, fetch, close_mcap};
