/* The images of the shard that a task is writing. */
#pragma once

#include "job/still_source.h"
#include "run/shards/messages.h"
#include "run/steps/batch.h"

typedef struct {
    hr_member_order order;
    hr_member_report report;
    hr_work_label label;
    char *cause;    /* of its failure */
    hr_still still; /* while it is being decoded */
} hr_member;

void hr_member_fail(hr_member *member, hr_status status, const hr_error *error);

/* decode.c */

/* Reads, hashes and measures each file. One that fails keeps no data. */
void hr_read_members(const hr_task *task, const char *root, hr_member *const *members,
                     size_t count);

/* Decodes the members that were read into the batch, frees their files, and leaves in `members` and
 * `count` those that now have a picture. `*decoder` is the device's. */
hr_status hr_decode_members(hr_batch *batch, void **decoder, hr_member **members, size_t *count,
                            hr_error *error);

/* writer.c: a new shard, made only once it is known to differ from the old one. */

typedef struct hr_shard_writer hr_shard_writer;

hr_shard_writer *hr_shard_writer_create(const hr_task *task, hr_member *members);
void hr_shard_writer_destroy(hr_shard_writer *writer);

/* Writes the batch's rows, which are those of `members`, after copying the rows before each. */
hr_status hr_shard_add_batch(hr_shard_writer *writer, hr_member *const *members,
                             const hr_batch *batch, hr_error *error);

/* Copies the rows that are left. */
hr_status hr_shard_finish(hr_shard_writer *writer, bool used_device, hr_error *error);

/* Waits for the disk and puts the new shard in the old one's place, or deletes that if no row is
 * left. */
hr_status hr_shard_publish(hr_shard_writer *writer, hr_stamp *stamp, hr_error *error);
