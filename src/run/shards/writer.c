#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/hash.h"
#include "run/folder/layout.h"
#include "run/plan/budget.h"
#include "run/shards/members.h"
#include "run/shards/roster.h"

struct hr_shard_writer {
    const hr_pipeline *pipeline;
    hr_pool *pool;
    uint32_t id;
    hr_member *members, *next, *end;
    char *path, *temporary;
    hr_result_layout layout;
    hr_result_writer *file;
    bool used_device;
    int64_t rows;
    hr_bytes roster;
    hr_bytes *totals; /* for each stage */

    hr_result_reader *old;
    hr_bytes old_bytes;
    hr_roster old_roster;
};

hr_shard_writer *hr_shard_writer_create(const hr_task *task, hr_member *members)
{
    const hr_shard_order *order = &task->order.shard;
    const char *output = task->workshop->job->settings.output;
    char *name = hr_shard_name(task->pipeline->name, order->shard);
    hr_shard_writer *writer = HR_NEW(hr_shard_writer, 1);
    *writer = (hr_shard_writer){
        .pipeline = task->pipeline,
        .pool = task->workshop->pool,
        .id = order->shard,
        .members = members,
        .next = members,
        .end = members + order->members,
        .path = hr_format("%s/%s", output, name),
        .temporary = hr_temporary_path(output, task->workshop->token, order->number, "shard"),
        .layout = hr_layout_of(task->pipeline, HR_ROWS_UNKNOWN),
        .totals = HR_NEW(hr_bytes, task->pipeline->stages.count),
    };
    writer->layout.bypasses_cache = true;
    free(name);
    return writer;
}

void hr_shard_writer_destroy(hr_shard_writer *writer)
{
    hr_result_abandon(writer->file);
    hr_result_close(writer->old);
    for (size_t i = 0; i < writer->pipeline->stages.count; i++)
        free(writer->totals[i].items);
    free(writer->totals);
    free(writer->old_roster.items);
    free(writer->old_bytes.items);
    free(writer->roster.items);
    free(writer->temporary);
    free(writer->path);
    free(writer);
}

static hr_status enrol(hr_shard_writer *self, hr_member *member, hr_bytes summaries,
                       hr_error *error)
{
    member->report.row = self->rows++;
    hr_roster_put(&self->roster,
                  (hr_roster_entry){member->label.input, member->report.content, summaries});
    hr_cursor cursor = hr_cursor_over(&summaries);
    for (size_t i = 0; i < self->pipeline->stages.count; i++) {
        const hr_stage *stage = &self->pipeline->stages.items[i];
        if (stage->scope != HR_SCOPE_PIPELINE)
            continue;
        hr_bytes summary = hr_take_bytes(&cursor);
        HR_TRY(stage->step->merge(&self->totals[i], &summary, error));
    }
    return HR_OK;
}

/* The rows of a side table that belong to some images, and their new row numbers. */
typedef struct {
    size_t first, count;
    int64_t *numbers;
} side_rows;

static side_rows find_side_rows(const int64_t *numbers, size_t rows, int64_t first, size_t count,
                                int64_t new_first)
{
    side_rows found = {0};
    while (found.first < rows && numbers[found.first] < first)
        found.first++;
    while (found.first + found.count < rows &&
           numbers[found.first + found.count] < first + (int64_t)count)
        found.count++;
    found.numbers = HR_NEW(int64_t, found.count);
    for (size_t i = 0; i < found.count; i++)
        found.numbers[i] = numbers[found.first + i] - first + new_first;
    return found;
}

/* Where rows come from: a batch, or with NULL the old shard. */
typedef struct {
    const hr_batch *batch;
    int64_t first;
    size_t count;
} origin;

static hr_status add_field(hr_shard_writer *self, const hr_table *table, const hr_field_spec *spec,
                           size_t first, size_t count, hr_error *error)
{
    if (!table)
        return hr_result_copy_field(self->file, spec, self->old, first, count, self->pool, error);
    const char *values = hr_table_find(table, spec->name)->host;
    return hr_result_append_field(self->file, spec, values + first * hr_spec_row_bytes(spec), count,
                                  self->pool, error);
}

static hr_status find_old_side_rows(hr_shard_writer *self, const hr_field_spec *link, origin from,
                                    side_rows *found, hr_error *error)
{
    const hr_stored_field *field = hr_result_find(self->old, link->table, link->name);
    if (!field)
        return HR_FAIL(error, HR_BAD_INPUT, "it has no /%s/%s", link->table, link->name);
    int64_t *numbers = hr_alloc_data(field->rows, sizeof *numbers, error);
    hr_status status =
        numbers ? hr_result_read(self->old, field, 0, field->rows, HR_I64, numbers, error)
                : HR_NO_MEMORY;
    if (status == HR_OK)
        *found = find_side_rows(numbers, field->rows, from.first, from.count, self->rows);
    free(numbers);
    return status;
}

static hr_status add_side_table(hr_shard_writer *self, const hr_field_spec *link, origin from,
                                hr_error *error)
{
    side_rows found = {0};
    const hr_table *table = NULL;
    for (size_t i = 0; from.batch && i < from.batch->sides.count; i++)
        if (hr_equal(from.batch->sides.items[i].name, link->table))
            table = &from.batch->sides.items[i].table;
    if (table)
        found = find_side_rows(hr_table_find(table, link->name)->host, table->rows, from.first,
                               from.count, self->rows);
    else
        HR_TRY(find_old_side_rows(self, link, from, &found, error));
    hr_status status =
        hr_result_append_field(self->file, link, found.numbers, found.count, self->pool, error);
    for (size_t i = 0; i < self->pipeline->kept.count && status == HR_OK; i++) {
        const hr_field_spec *spec = self->pipeline->kept.items[i];
        if (spec != link && spec->table && hr_equal(spec->table, link->table))
            status = add_field(self, table, spec, found.first, found.count, error);
    }
    free(found.numbers);
    return status;
}

static hr_status add_rows(hr_shard_writer *self, origin from, hr_error *error)
{
    if (!self->file)
        HR_TRY(hr_result_create(self->temporary, &self->layout, &self->file, error));
    for (size_t i = 0; i < self->pipeline->kept.count; i++) {
        const hr_field_spec *spec = self->pipeline->kept.items[i];
        if (!spec->table)
            HR_TRY(add_field(self, from.batch ? &from.batch->columns : NULL, spec,
                             (size_t)from.first, from.count, error));
        else if (spec->is_row_number)
            HR_TRY(add_side_table(self, spec, from, error));
    }
    return HR_OK;
}

static hr_status copy_rows(hr_shard_writer *self, size_t count, hr_error *error)
{
    if (!self->old) {
        /* A copy would give damaged values a good checksum. */
        HR_TRY(hr_result_verify(self->path, error));
        HR_TRY(hr_roster_read(self->path, &self->old_bytes, &self->old_roster, error));
        HR_TRY(hr_result_open(self->path, &self->old, error));
    }
    HR_TRY(add_rows(self, (origin){NULL, self->next->order.old_row, count}, error));
    for (hr_member *member = self->next; member < self->next + count; member++) {
        size_t row = (size_t)member->order.old_row;
        if (row >= self->old_roster.count ||
            !hr_equal(self->old_roster.items[row].name, member->label.input))
            return HR_FAIL(error, HR_BAD_INPUT, "it holds other images than the ledger says");
        member->report.content = self->old_roster.items[row].content;
        HR_TRY(enrol(self, member, self->old_roster.items[row].summaries, error));
    }
    return HR_OK;
}

static hr_status copy_up_to(hr_shard_writer *self, const hr_member *end, hr_error *error)
{
    while (self->next < end) {
        size_t count = 0;
        while (self->next + count < end && self->next[count].order.action == HR_COPY_ROW &&
               self->next[count].order.old_row == self->next->order.old_row + (int64_t)count)
            count++;
        hr_status status = count > 0 ? copy_rows(self, count, error) : HR_OK;
        if (status == HR_BAD_INPUT)
            hr_error_prefix(error, "the next run redoes its shard, as %s cannot be copied from",
                            self->path);
        HR_TRY(status);
        self->next += HR_MAX(count, 1);
    }
    return HR_OK;
}

static hr_status enrol_decoded(hr_shard_writer *self, hr_member *member, const hr_bytes *of_stages,
                               hr_error *error)
{
    hr_bytes summaries = {0};
    for (size_t i = 0; i < self->pipeline->stages.count; i++)
        if (self->pipeline->stages.items[i].scope == HR_SCOPE_PIPELINE)
            hr_put_bytes(&summaries, &of_stages[i]);
    hr_status status = enrol(self, member, summaries, error);
    free(summaries.items);
    return status;
}

hr_status hr_shard_add_batch(hr_shard_writer *writer, hr_member *const *members,
                             const hr_batch *batch, hr_error *error)
{
    for (size_t first = 0, end; first < batch->columns.rows; first = end) {
        for (end = first + 1; end < batch->columns.rows && members[end] == members[end - 1] + 1;)
            end++;
        HR_TRY(copy_up_to(writer, members[first], error));
        HR_TRY(add_rows(writer, (origin){batch, (int64_t)first, end - first}, error));
        for (size_t row = first; row < end; row++)
            HR_TRY(enrol_decoded(writer, members[row],
                                 &batch->summaries[row * writer->pipeline->stages.count], error));
        writer->next = members[end - 1] + 1;
    }
    return HR_OK;
}

/* As when the only images tried were broken before, and still are. */
static bool keep_old_shard(hr_shard_writer *self)
{
    for (const hr_member *member = self->members; member < self->end; member++)
        if (self->file ||
            (member->order.action != HR_COPY_ROW && member->order.old_row != HR_NO_ROW))
            return false;
    for (hr_member *member = self->members; member < self->end; member++) {
        member->report.row = member->order.old_row;
        self->rows += member->order.old_row != HR_NO_ROW;
    }
    return true;
}

hr_status hr_shard_finish(hr_shard_writer *writer, bool used_device, hr_error *error)
{
    writer->used_device = used_device;
    return keep_old_shard(writer) ? HR_OK : copy_up_to(writer, writer->end, error);
}

static hr_status close_file(hr_shard_writer *writer, hr_error *error)
{
    const hr_pipeline *pipeline = writer->pipeline;
    HR_LIST(hr_result_summary) summaries = {0};
    HR_PUSH(summaries, (hr_result_summary){HR_ROSTER_NAME, writer->roster});
    for (size_t i = 0; i < pipeline->stages.count; i++)
        if (pipeline->stages.items[i].scope == HR_SCOPE_PIPELINE)
            HR_PUSH(summaries,
                    (hr_result_summary){pipeline->stages.items[i].label, writer->totals[i]});
    /* The roster's hash tells exports when the content has changed. */
    hr_key key = {writer->id, hr_hash_text(pipeline->recipe),
                  hr_hash(writer->roster.items, writer->roster.count, 0)};
    char *entry = hr_entry_text(key, hr_box_empty());
    hr_attributes attributes = {0};
    hr_attributes_add(&attributes, "source", strrchr(writer->path, '/') + 1);
    hr_attributes_add(&attributes, "options", pipeline->recipe);
    hr_attributes_add(&attributes, "device", writer->used_device ? "cuda" : "cpu");
    hr_attributes_add(&attributes, HR_ENTRY_ATTRIBUTE, entry);
    hr_status status =
        hr_result_finish(writer->file, &attributes, summaries.items, summaries.count, error);
    writer->file = NULL;
    hr_attributes_free(&attributes);
    free(entry);
    free(summaries.items);
    return status;
}

hr_status hr_shard_publish(hr_shard_writer *writer, hr_stamp *stamp, hr_error *error)
{
    if (writer->rows == 0)
        return unlink(writer->path) == 0 || errno == ENOENT
                   ? HR_OK
                   : hr_output_failed(error, "delete", writer->path);
    if (writer->file) {
        HR_TRY(close_file(writer, error));
        HR_TRY(hr_publish_file(writer->temporary, writer->path, error));
    }
    struct stat info;
    if (stat(writer->path, &info) == 0)
        *stamp = hr_stamp_of(&info);
    return HR_OK;
}
