#include "formats/bag/writer.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <zstd.h>

#include "formats/bag/mcap_records.h"
#include "formats/bag/wire.h"
#include "formats/text_output.h"

enum { CHUNK_BYTES = 768 << 10, ZSTD_LEVEL = 1 };

typedef struct {
    uint64_t first, last, count;
} time_span;

typedef struct {
    const char *name, *type;
    uint64_t messages;
    hr_bytes index; /* of its messages in the open chunk: a time and an offset each */
} channel;

struct hr_bag_writer {
    hr_bytes *out;
    uint64_t position;
    uint32_t checksum; /* of what has been written since it was last set to 0 */
    HR_LIST(channel) channels;
    hr_bytes chunk, fields;
    hr_bytes schemas, definitions, chunk_indexes; /* whole records, for the summary */
    uint32_t chunks;
    time_span in_chunk, in_all;
    ZSTD_CCtx *zstd;
};

static void put_counted(hr_bytes *bytes, const void *data, size_t size)
{
    hr_put_little(bytes, size, 4);
    hr_put(bytes, data, size);
}

static void put_string(hr_bytes *bytes, const char *text)
{
    put_counted(bytes, text, strlen(text));
}

static void put_lead(hr_bytes *to, int kind, size_t size)
{
    hr_put_little(to, (uint64_t)kind, 1);
    hr_put_little(to, size, 8);
}

/* Empties `fields`. */
static void put_record(hr_bytes *to, int kind, hr_bytes *fields)
{
    put_lead(to, kind, fields->count);
    hr_put(to, fields->items, fields->count);
    fields->count = 0;
}

/* Accounts for what was added to `out` from `start` on. */
static void note_written(hr_bag_writer *self, size_t start)
{
    size_t size = self->out->count - start;
    self->position += size;
    self->checksum = libdeflate_crc32(self->checksum, self->out->items + start, size);
}

static void emit(hr_bag_writer *self, const void *data, size_t size)
{
    hr_put(self->out, data, size);
    note_written(self, self->out->count - size);
}

static void emit_record(hr_bag_writer *self, int kind)
{
    size_t start = self->out->count;
    put_record(self->out, kind, &self->fields);
    note_written(self, start);
}

hr_bag_writer *hr_bag_writer_create(hr_bytes *out)
{
    hr_bag_writer *self = HR_NEW(hr_bag_writer, 1);
    self->out = out;
    self->zstd = hr_must(ZSTD_createCCtx());
    emit(self, HR_MCAP_MAGIC, HR_MCAP_MAGIC_BYTES);
    put_string(&self->fields, "ros2");
    put_string(&self->fields, "harrow");
    emit_record(self, HR_MCAP_HEADER);
    return self;
}

void hr_bag_writer_destroy(hr_bag_writer *writer)
{
    for (size_t i = 0; i < writer->channels.count; i++)
        free(writer->channels.items[i].index.items);
    free(writer->channels.items);
    free(writer->chunk.items);
    free(writer->fields.items);
    free(writer->schemas.items);
    free(writer->definitions.items);
    free(writer->chunk_indexes.items);
    ZSTD_freeCCtx(writer->zstd);
    free(writer);
}

/* Into the first chunk, and again into the summary. */
static void define(hr_bag_writer *self, hr_bytes *group, int kind)
{
    size_t start = group->count;
    put_record(group, kind, &self->fields);
    hr_put(&self->chunk, group->items + start, group->count - start);
}

/* A channel and its schema have the same id, from 1. */
int hr_bag_add_topic(hr_bag_writer *writer, const char *name, const char *type)
{
    HR_PUSH(writer->channels, (channel){.name = name, .type = type});
    hr_bytes *fields = &writer->fields, text = {0};
    hr_put_definition(&text, type);
    hr_put_little(fields, writer->channels.count, 2);
    put_string(fields, type);
    put_string(fields, "ros2msg");
    put_counted(fields, text.items, text.count);
    define(writer, &writer->schemas, HR_MCAP_SCHEMA);

    text.count = 0;
    put_string(&text, "offered_qos_profiles");
    put_string(&text, "");
    hr_put_little(fields, writer->channels.count, 2);
    hr_put_little(fields, writer->channels.count, 2);
    put_string(fields, name);
    put_string(fields, "cdr");
    put_counted(fields, text.items, text.count);
    define(writer, &writer->definitions, HR_MCAP_CHANNEL);
    free(text.items);
    return (int)writer->channels.count - 1;
}

static void put_times(hr_bytes *fields, time_span span)
{
    hr_put_little(fields, span.first, 8);
    hr_put_little(fields, span.last, 8);
}

/* Returns the compressed size. */
static size_t emit_chunk(hr_bag_writer *self)
{
    size_t room = ZSTD_compressBound(self->chunk.count);
    void *packed = hr_must(malloc(room));
    size_t size = ZSTD_compressCCtx(self->zstd, packed, room, self->chunk.items, self->chunk.count,
                                    ZSTD_LEVEL);
    /* With room for the bound, it fails only for want of memory. */
    hr_must(ZSTD_isError(size) ? NULL : packed);
    put_times(&self->fields, self->in_chunk);
    hr_put_little(&self->fields, self->chunk.count, 8);
    hr_put_little(&self->fields, libdeflate_crc32(0, self->chunk.items, self->chunk.count), 4);
    put_string(&self->fields, "zstd");
    hr_put_little(&self->fields, size, 8);
    hr_put(&self->fields, packed, size);
    free(packed);
    emit_record(self, HR_MCAP_CHUNK);
    return size;
}

static void close_chunk(hr_bag_writer *self)
{
    uint64_t start = self->position, packed = emit_chunk(self), end = self->position;
    hr_bytes *fields = &self->fields, places = {0};
    for (size_t i = 0; i < self->channels.count; i++) {
        hr_bytes *index = &self->channels.items[i].index;
        if (index->count == 0)
            continue;
        hr_put_little(&places, i + 1, 2);
        hr_put_little(&places, self->position, 8);
        hr_put_little(fields, i + 1, 2);
        put_counted(fields, index->items, index->count);
        emit_record(self, HR_MCAP_MESSAGE_INDEX);
        index->count = 0;
    }
    put_times(fields, self->in_chunk);
    hr_put_little(fields, start, 8);
    hr_put_little(fields, end - start, 8);
    put_counted(fields, places.items, places.count);
    hr_put_little(fields, self->position - end, 8);
    put_string(fields, "zstd");
    hr_put_little(fields, packed, 8);
    hr_put_little(fields, self->chunk.count, 8);
    put_record(&self->chunk_indexes, HR_MCAP_CHUNK_INDEX, fields);
    free(places.items);
    self->chunks++;
    self->chunk.count = 0;
    self->in_chunk = (time_span){0};
}

static void include(time_span *span, uint64_t time)
{
    span->first = span->count++ ? HR_MIN(span->first, time) : time;
    span->last = HR_MAX(span->last, time);
}

void hr_bag_write(hr_bag_writer *writer, int topic, int64_t time, const hr_bytes *message)
{
    channel *own = &writer->channels.items[topic];
    hr_bytes *chunk = &writer->chunk;
    uint64_t logged = (uint64_t)HR_MAX(time, 0);
    hr_put_little(&own->index, logged, 8);
    hr_put_little(&own->index, chunk->count, 8);
    put_lead(chunk, HR_MCAP_MESSAGE, HR_MCAP_MESSAGE_BYTES + message->count);
    hr_put_little(chunk, (uint64_t)topic + 1, 2);
    hr_put_little(chunk, own->messages++, 4);
    put_times(chunk, (time_span){logged, logged, 1});
    hr_put(chunk, message->items, message->count);
    include(&writer->in_chunk, logged);
    include(&writer->in_all, logged);
    if (chunk->count >= CHUNK_BYTES)
        close_chunk(writer);
}

static hr_bytes make_statistics(hr_bag_writer *self)
{
    hr_bytes *fields = &self->fields, record = {0};
    size_t channels = self->channels.count;
    hr_put_little(fields, self->in_all.count, 8);
    hr_put_little(fields, channels, 2);
    hr_put_little(fields, channels, 4);
    hr_put_little(fields, 0, 8); /* attachments, and records of metadata */
    hr_put_little(fields, self->chunks, 4);
    put_times(fields, self->in_all);
    hr_put_little(fields, 10 * channels, 4);
    for (size_t i = 0; i < channels; i++) {
        hr_put_little(fields, i + 1, 2);
        hr_put_little(fields, self->channels.items[i].messages, 8);
    }
    put_record(&record, HR_MCAP_STATISTICS, fields);
    return record;
}

static void emit_summary(hr_bag_writer *self)
{
    hr_bytes statistics = make_statistics(self), tail = {0};
    const hr_bytes *groups[] = {&self->schemas, &self->definitions, &statistics,
                                &self->chunk_indexes};
    uint64_t start = self->position;
    self->checksum = 0;
    for (size_t i = 0; i < HR_COUNT_OF(groups); i++) {
        if (groups[i]->count == 0)
            continue;
        hr_put(&self->fields, groups[i]->items, 1);
        hr_put_little(&self->fields, self->position, 8);
        hr_put_little(&self->fields, groups[i]->count, 8);
        put_record(&tail, HR_MCAP_SUMMARY_OFFSET, &self->fields);
        emit(self, groups[i]->items, groups[i]->count);
    }
    put_lead(&tail, HR_MCAP_FOOTER, HR_MCAP_FOOTER_BYTES);
    hr_put_little(&tail, start, 8);
    hr_put_little(&tail, self->position, 8);
    emit(self, tail.items, tail.count);
    hr_put_little(self->out, self->checksum, 4);
    hr_put(self->out, HR_MCAP_MAGIC, HR_MCAP_MAGIC_BYTES);
    free(tail.items);
    free(statistics.items);
}

static void put_formatted(hr_bytes *text, char *words)
{
    hr_put_words(text, words);
    free(words);
}

/* Version 5 is Humble's, which later releases read too. */
static void put_metadata(const hr_bag_writer *self, const char *file_name, hr_bytes *text)
{
    time_span all = self->in_all;
    hr_put_words(text, "rosbag2_bagfile_information:\n  version: 5\n  storage_identifier: mcap\n"
                       "  compression_format: \"\"\n  compression_mode: \"\"\n"
                       "  relative_file_paths:\n    - ");
    hr_put_json_text(text, file_name);
    hr_put_words(text, "\n  files:\n    - path: ");
    hr_put_json_text(text, file_name);
    for (int indent = 6; indent >= 2; indent -= 4)
        put_formatted(text, hr_format("\n%*sstarting_time: {nanoseconds_since_epoch: %" PRIu64 "}"
                                      "\n%*sduration: {nanoseconds: %" PRIu64 "}"
                                      "\n%*smessage_count: %" PRIu64,
                                      indent, "", all.first, indent, "", all.last - all.first,
                                      indent, "", all.count));
    hr_put_words(text, "\n  topics_with_message_count:\n");
    for (size_t i = 0; i < self->channels.count; i++) {
        const channel *next = &self->channels.items[i];
        put_formatted(text, hr_format("    - topic_metadata:\n        name: %s\n        type: %s\n"
                                      "        serialization_format: cdr\n"
                                      "        offered_qos_profiles: \"\"\n"
                                      "      message_count: %" PRIu64 "\n",
                                      next->name, next->type, next->messages));
    }
}

void hr_bag_finish(hr_bag_writer *writer, const char *file_name, hr_bytes *metadata)
{
    if (writer->in_chunk.count > 0)
        close_chunk(writer);
    else
        emit(writer, writer->chunk.items, writer->chunk.count);
    hr_put_little(&writer->fields, writer->checksum, 4);
    emit_record(writer, HR_MCAP_DATA_END);
    emit_summary(writer);
    put_metadata(writer, file_name, metadata);
}
