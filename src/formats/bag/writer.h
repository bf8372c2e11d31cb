/* Writing a bag: one MCAP file with zstd chunks, an index and schemas, and its metadata.yaml. The
 * same messages give the same bytes. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"

typedef struct hr_bag_writer hr_bag_writer;

/* The file's bytes are added to `out`, which the caller may write and empty between calls. */
hr_bag_writer *hr_bag_writer_create(hr_bytes *out);
void hr_bag_writer_destroy(hr_bag_writer *writer);

/* Before any message. Both strings outlast the writer, and the type is one of definitions.c's. */
int hr_bag_add_topic(hr_bag_writer *writer, const char *name, const char *type);

/* `time` is the recorder's, in nanoseconds. */
void hr_bag_write(hr_bag_writer *writer, int topic, int64_t time, const hr_bytes *message);

/* Ends the file, and adds the text of metadata.yaml to `metadata`. */
void hr_bag_finish(hr_bag_writer *writer, const char *file_name, hr_bytes *metadata);

/* Adds a type's definition and those of the types that it uses, as the `ros2msg` encoding has
 * them. */
void hr_put_definition(hr_bytes *text, const char *type);

/* A std_msgs/Header. */
void hr_put_header(hr_bytes *message, int64_t stamp, const char *frame_id);
