#include "run/export/draft.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/names.h"
#include "formats/hash.h"
#include "formats/shard_cache.h"
#include "run/folder/layout.h"

/* Wider fields are pictures and the like, which no format of images reads. */
enum { MOST_CHECKED_ROW_BYTES = 4096 };

typedef struct {
    hr_draft *draft;
    hr_shard_cache *shards;
    size_t next_input;
} drafting;

char *hr_stored_path(const char *output, const char *pipeline, const char *name, uint32_t shard)
{
    char *below = shard ? hr_shard_name(pipeline, shard) : hr_result_name(pipeline, name);
    char *path = hr_format("%s/%s", output, below);
    free(below);
    return path;
}

/* A need is spelled as in `keep`. */
static bool meets(const hr_field_spec *spec, const char *need)
{
    char *full_name = hr_format("%s/%s", spec->table, spec->name);
    bool met =
        hr_equal(need, full_name) || hr_equal(need, spec->name) || hr_equal(need, spec->table);
    free(full_name);
    return met;
}

hr_status hr_check_needs(const hr_exporter *exporter, const hr_result_reader *result,
                         hr_error *error)
{
    size_t count;
    const hr_stored_field *fields = hr_result_fields(result, &count);
    for (const char *const *need = exporter->needs; need && *need; need++) {
        bool met = **need == '?';
        for (size_t i = 0; i < count && !met; i++)
            met = meets(&fields[i].spec, *need);
        if (!met)
            return HR_FAIL(error, HR_BAD_INPUT,
                           "the field '%s' was not stored; run the job with a step that writes it, "
                           "and with the field in `keep`",
                           *need);
    }
    bool has_one = !exporter->needs_one_of;
    for (const char *const *need = exporter->needs_one_of; !has_one && *need; need++)
        for (size_t i = 0; i < count; i++)
            has_one |= meets(&fields[i].spec, *need);
    return has_one ? HR_OK
                   : HR_FAIL(error, HR_BAD_INPUT, "none of the fields %s was stored",
                             hr_join_words(exporter->needs_one_of, "and").text);
}

static const char *name_file(const hr_export_call *call, const char *suffix)
{
    hr_draft *draft = ((drafting *)call->context)->draft;
    uint64_t token;
    hr_must(getrandom(&token, sizeof token, 0) > 0 ? &token : NULL);
    hr_draft_file file = {hr_format("%s%s", draft->subject->stem, suffix),
                          hr_format("%s/.unfinished-%016" PRIx64 "%s", draft->scratch, token,
                                    suffix + (*suffix == '/'))};
    for (size_t i = 0; i < draft->files.count; i++) {
        if (hr_equal(draft->files.items[i].name, file.name)) {
            free(file.name);
            free(file.temporary);
            return draft->files.items[i].temporary;
        }
    }
    HR_PUSH(draft->files, file);
    return file.temporary;
}

/* Before any of its rows are used, as they cannot be taken back. */
static hr_status check_shard(const hr_exporter *exporter, hr_result_reader *shard, hr_error *error)
{
    size_t count;
    const hr_stored_field *fields = hr_result_fields(shard, &count);
    for (size_t i = 0; i < count; i++)
        if (hr_spec_row_bytes(&fields[i].spec) <= MOST_CHECKED_ROW_BYTES)
            HR_TRY(hr_result_check_field(shard, &fields[i], error));
    return hr_check_needs(exporter, shard, error);
}

/* A run may have written the shard anew since the ledger was read. */
static hr_status check_row(const hr_export_call *call, hr_result_reader *shard, hr_error *error)
{
    const hr_stored_field *paths = hr_result_find(shard, call->table, "path");
    const char *stored = "";
    if (paths && call->row < paths->rows && hr_spec_width(&paths->spec) == 1)
        HR_TRY(hr_result_read(shard, paths, call->row, 1, HR_TEXT, (void *)&stored, error));
    hr_bytes name = {0};
    hr_put_as_utf8(&name, call->input.name);
    bool same = hr_equal(stored, (const char *)name.items);
    free(name.items);
    return same ? HR_OK
                : HR_FAIL(error, HR_BAD_INPUT,
                          "%s is not where the ledger has it; run the job again", call->input.name);
}

static hr_result_reader *open_image(const hr_export_call *call, uint32_t shard_number)
{
    drafting *self = call->context;
    const hr_draft *draft = self->draft;
    char *path = hr_stored_path(draft->output, draft->subject->pipeline, "", shard_number);
    hr_cached_shard *shard = hr_shard_cache_get(self->shards, path);
    free(path);
    bool is_news = shard->uses == 1 || shard->reader;
    hr_error error;
    if (shard->reader &&
        ((shard->uses == 1 && check_shard(draft->exporter, shard->reader, &error) != HR_OK) ||
         check_row(call, shard->reader, &error) != HR_OK))
        hr_shard_cache_reject(shard, error.text);
    if (!shard->reader && is_news)
        hr_log_error("%s: " HR_EXPORT_FAILURE "%s: %s", shard->path, draft->exporter->name,
                     shard->cause);
    return shard->reader;
}

static hr_status next_image(hr_export_call *call, hr_error *error)
{
    (void)error;
    drafting *self = call->context;
    const hr_export_subject *subject = self->draft->subject;
    for (call->result = NULL; !call->result && self->next_input < subject->inputs.count;) {
        hr_image_place place = subject->places.items[self->next_input];
        call->input.name = subject->inputs.items[self->next_input++];
        call->row = place.row;
        call->result = open_image(call, place.shard);
        self->draft->lost_inputs += !call->result;
    }
    return HR_OK;
}

/* The side tables are checked first, as rows that were exported cannot be taken back. */
static hr_status open_checked(hr_export_call *call, const char *path, hr_error *error)
{
    HR_TRY(hr_result_open(path, &call->result, error));
    size_t count;
    const hr_stored_field *fields = hr_result_fields(call->result, &count);
    for (size_t i = 0; i < count; i++)
        if (!hr_equal(fields[i].spec.table, call->table) &&
            !hr_equal(fields[i].spec.table, HR_RASTERS))
            HR_TRY(hr_result_check_field(call->result, &fields[i], error));
    return hr_check_needs(((drafting *)call->context)->draft->exporter, call->result, error);
}

static void close_result(hr_export_call *call)
{
    hr_result_close(call->result);
    call->result = NULL;
}

static hr_status next_result(hr_export_call *call, hr_error *error)
{
    drafting *self = call->context;
    hr_draft *draft = self->draft;
    close_result(call);
    while (!call->result && self->next_input < draft->subject->inputs.count) {
        call->input.name = draft->subject->inputs.items[self->next_input++];
        char *path = hr_stored_path(draft->output, draft->subject->pipeline, call->input.name, 0);
        if (open_checked(call, path, error) != HR_OK) {
            hr_log_error("%s: " HR_EXPORT_FAILURE "%s: %s", path, draft->exporter->name,
                         error->text);
            draft->lost_inputs++;
            close_result(call);
        }
        free(path);
    }
    return HR_OK;
}

static hr_status write_all_results(hr_export_call *call, hr_error *error)
{
    call->next_result = next_result;
    hr_status status = ((drafting *)call->context)->draft->exporter->write(call, error);
    close_result(call);
    return status;
}

static hr_status write_images(hr_export_call *call, hr_error *error)
{
    drafting *self = call->context;
    self->shards = HR_NEW(hr_shard_cache, 1);
    call->next_image = next_image;
    hr_status status = self->draft->exporter->write(call, error);
    hr_shard_cache_free(self->shards);
    free(self->shards);
    return status;
}

static hr_status check_input(const hr_export_subject *subject, const char *path, hr_error *error)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "this format reads the input again, and %s is gone (%s)", path,
                       strerror(errno));
    if (hr_stamps_equal(hr_stamp_of(&info), subject->stamp) &&
        hr_nanoseconds(info.st_ctim) == subject->changed_ns)
        return HR_OK;
    uint64_t content;
    HR_TRY(hr_hash_file(path, &content, error));
    if (content != subject->content)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "%s has changed since its result was made; run the job again", path);
    return HR_OK;
}

static hr_status write_result(hr_export_call *call, hr_error *error)
{
    const hr_draft *draft = ((drafting *)call->context)->draft;
    const hr_export_subject *subject = draft->subject;
    char *result = hr_stored_path(draft->output, subject->pipeline, subject->name, 0);
    char *input = hr_path_absolute(subject->root, subject->name);
    call->input = (hr_input){input, subject->name};
    hr_status status = hr_result_open(result, &call->result, error);
    if (status != HR_OK)
        hr_error_prefix(error, "%s", result);
    if (status == HR_OK)
        status = hr_check_needs(draft->exporter, call->result, error);
    if (status == HR_OK && draft->exporter->reads_input)
        status = check_input(subject, input, error);
    if (status == HR_OK)
        status = draft->exporter->write(call, error);
    hr_result_close(call->result);
    free(input);
    free(result);
    return status;
}

/* A name that is too long, or is taken by a folder, is one input's trouble and not the disk's. */
static hr_status check_place(const char *path, hr_error *error)
{
    struct stat info;
    bool exists = lstat(path, &info) == 0;
    if (!exists && errno == ENOENT && strlen(strrchr(path, '/') + 1) > NAME_MAX)
        errno = ENAMETOOLONG;
    if (exists && S_ISDIR(info.st_mode))
        errno = EISDIR;
    else if (exists || (errno != ENAMETOOLONG && errno != ENOTDIR))
        return HR_OK;
    return HR_FAIL(error, HR_BAD_INPUT, "cannot write %s: %s", path, strerror(errno));
}

hr_status hr_draft_write(hr_draft *draft, hr_error *error)
{
    drafting self = {.draft = draft};
    hr_export_call call = {
        .pool = draft->pool, .table = draft->source->table, .file = name_file, .context = &self};
    if (!hr_exports_whole(draft->exporter, draft->source))
        return write_result(&call, error);
    call.names = draft->subject->inputs.items;
    call.name_count = draft->subject->inputs.count;
    return draft->source->stills ? write_images(&call, error) : write_all_results(&call, error);
}

hr_status hr_draft_publish(const hr_draft *draft, const char *folder, hr_error *error)
{
    hr_status status = HR_OK;
    for (size_t i = 0; i < draft->files.count && status == HR_OK; i++) {
        char *path = hr_format("%s/%s", folder, draft->files.items[i].name);
        status = check_place(path, error);
        if (status == HR_OK)
            status = hr_publish_file(draft->files.items[i].temporary, path, error);
        free(path);
    }
    return status;
}

void hr_draft_free(hr_draft *draft)
{
    for (size_t i = 0; i < draft->files.count; i++) {
        unlink(draft->files.items[i].temporary);
        free(draft->files.items[i].temporary);
        free(draft->files.items[i].name);
    }
    free(draft->files.items);
}
