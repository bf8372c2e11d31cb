#include "run/input_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/walk.h"
#include "formats/hash.h"
#include "run/folder/layout.h"

/* A smaller file is hashed as quickly as its hash is looked up. */
enum { LEAST_REMEMBERED_BYTES = 1 << 20 };

/* In no order. Returns false with errno set. */
static bool list_members(const hr_source *source, const char *path, hr_strings *members)
{
    if (source->sets)
        return source->sets->list_members(path, members);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && hr_has_extension(entry->d_name, source->extensions))
            HR_PUSH(*members, hr_format("%s/%s", path, entry->d_name));
    closedir(folder);
    return true;
}

static struct timespec later(struct timespec a, struct timespec b)
{
    return hr_nanoseconds(a) > hr_nanoseconds(b) ? a : b;
}

int hr_stat_input(const hr_source *source, const char *path, struct stat *info)
{
    int result = stat(path, info);
    if (result != 0 || !(source->is_folder || source->sets))
        return result;
    hr_strings members = {0};
    if (!list_members(source, path, &members))
        return -1;
    info->st_size = 0;
    for (size_t i = 0; i < members.count; i++) {
        struct stat member;
        if (stat(members.items[i], &member) != 0)
            continue;
        info->st_size += member.st_size;
        info->st_mtim = later(info->st_mtim, member.st_mtim);
        info->st_ctim = later(info->st_ctim, member.st_ctim);
    }
    hr_strings_free(&members);
    return 0;
}

hr_status hr_hash_input(const hr_source *source, const char *path, uint64_t *hash, hr_error *error)
{
    if (!source->is_folder && !source->sets)
        return hr_hash_file(path, hash, error);
    hr_strings members = {0};
    if (!list_members(source, path, &members))
        return HR_FAIL(error, HR_BAD_INPUT, "cannot open it: %s", strerror(errno));
    hr_status status = HR_OK;
    uint64_t sum = 0;
    for (size_t i = 0; i < members.count && status == HR_OK; i++) {
        const char *name = strrchr(members.items[i], '/') + 1;
        uint64_t content = 0;
        status = hr_hash_file(members.items[i], &content, error);
        if (status != HR_OK && !hr_equal(members.items[i], path))
            hr_error_prefix(error, "%s", name);
        sum += hr_hash(name, strlen(name), content);
    }
    *hash = HR_MAX(sum, 1);
    hr_strings_free(&members);
    return status;
}

bool hr_has_companions(const hr_pipeline *pipeline)
{
    bool has_any = pipeline->source->companions;
    for (size_t i = 0; i < pipeline->stages.count; i++)
        has_any |= pipeline->stages.items[i].step->companions != NULL;
    return has_any;
}

typedef struct {
    hr_stamp stamp;
    int64_t changed_ns;
    uint64_t content, check;
} memo;

static uint64_t check_of(const memo *note)
{
    return hr_hash(note, offsetof(memo, check), 0);
}

static bool recall(const char *path, memo *note)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    memo stored;
    bool whole =
        read(file, &stored, sizeof stored) == sizeof stored && stored.check == check_of(&stored);
    close(file);
    note->content = whole ? stored.content : 0;
    return whole && hr_stamps_equal(stored.stamp, note->stamp) &&
           stored.changed_ns == note->changed_ns;
}

/* A memo that fails to be written, or is torn, only costs hashing the file again. */
static void write_memo(const char *path, memo note)
{
    note.check = check_of(&note);
    char *folder = hr_path_folder(path);
    mkdir(folder, 0777);
    free(folder);
    FILE *file = fopen(path, "we");
    if (!file)
        return;
    (void)fwrite(&note, sizeof note, 1, file);
    fclose(file);
}

typedef struct {
    const hr_source *source;
    const hr_input *input;
    hr_box box;
    const char *output;
    bool remember;
} companion_search;

static hr_status hash_companion(const companion_search *search, const char *path, uint64_t *hash,
                                hr_error *error)
{
    struct stat info;
    bool exists = stat(path, &info) == 0;
    /* A folder is of the same kind as the input, as the right camera's frames are. */
    const hr_source *kind = exists && S_ISDIR(info.st_mode) ? search->source : &(hr_source){0};
    if (!exists || hr_stat_input(kind, path, &info) != 0 || info.st_size < LEAST_REMEMBERED_BYTES)
        return hr_hash_input(kind, path, hash, error);
    char name[32];
    snprintf(name, sizeof name, "hashes/%016" PRIx64, hr_hash_text(path));
    char *place = hr_private_path(search->output, name);
    memo note = {.stamp = hr_stamp_of(&info), .changed_ns = hr_nanoseconds(info.st_ctim)};
    hr_status status = HR_OK;
    if (!recall(place, &note)) {
        status = hr_hash_input(kind, path, &note.content, error);
        if (status == HR_OK && search->remember)
            write_memo(place, note);
    }
    *hash = note.content;
    free(place);
    return status;
}

/* A shipped job may have named the file, so the user needs to hear which option did. */
static void name_option(const hr_option *table, const void *options, const hr_input *input,
                        const char *path, hr_error *error)
{
    for (bool found = false; !found && table && table->name; table++) {
        if (table->kind != HR_OPTION_COMPANION)
            continue;
        const char *value = *(char *const *)((const char *)options + table->offset);
        char *named = value ? hr_companion_path(value, input) : NULL;
        found = named && hr_equal(named, path);
        if (found)
            hr_error_prefix(error, "its option '%s'", table->name);
        free(named);
    }
}

static hr_status add_companions(const companion_search *search, const char *owner,
                                hr_list_companions *list, const hr_option *table,
                                const void *options, uint32_t *hash, hr_error *error)
{
    hr_strings paths = {0};
    hr_status status = list ? list(options, search->input, search->box, &paths, error) : HR_OK;
    for (size_t i = 0; i < paths.count && status == HR_OK; i++) {
        uint64_t content = 0;
        status = hash_companion(search, paths.items[i], &content, error);
        if (status != HR_OK) {
            hr_error_prefix(error, "%s", paths.items[i]);
            name_option(table, options, search->input, paths.items[i], error);
        }
        *hash = HR_MAX((uint32_t)hr_hash(&content, sizeof content, *hash), 1);
    }
    if (status != HR_OK)
        hr_error_prefix(error, "%s", owner);
    hr_strings_free(&paths);
    return status;
}

hr_status hr_hash_companions(const hr_pipeline *pipeline, const hr_input *input, hr_box box,
                             const char *output, bool remember, uint32_t hashes[2], hr_error *error)
{
    companion_search search = {pipeline->source, input, box, output, remember};
    const hr_source *source = pipeline->source;
    HR_TRY(add_companions(&search, source->name, source->companions, source->options,
                          pipeline->source_options, &hashes[HR_DECODING], error));
    for (size_t i = 0; i < pipeline->stages.count; i++) {
        const hr_stage *stage = &pipeline->stages.items[i];
        HR_TRY(add_companions(&search, stage->step->name, stage->step->companions,
                              stage->step->options, stage->options,
                              &hashes[stage->sees_pictures ? HR_DECODING : HR_FINISHING], error));
    }
    return HR_OK;
}
