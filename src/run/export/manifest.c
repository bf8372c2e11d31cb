#include "run/export/manifest.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/hash.h"
#include "formats/text_output.h"
#include "run/folder/layout.h"

static char *folder_of_manifests(const char *output, const char *pipeline)
{
    return hr_format("%s/.harrow/exports/%s", output, pipeline);
}

/* What precedes the file's checksum; empty unless that matches. */
static hr_bytes read_checked(const char *path)
{
    hr_bytes bytes = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        return bytes;
    char block[4096];
    for (size_t got = sizeof block; got == sizeof block; hr_put(&bytes, block, got))
        got = fread(block, 1, sizeof block, file);
    fclose(file);
    uint64_t checksum = 0;
    size_t size = bytes.count - HR_MIN(bytes.count, sizeof checksum);
    if (size > 0)
        memcpy(&checksum, bytes.items + size, sizeof checksum);
    bytes.count = checksum == hr_hash(bytes.items, size, 0) ? size : 0;
    return bytes;
}

/* Takes `path`. */
static hr_manifest read_at(char *path, const char *output, const char *pipeline)
{
    hr_bytes bytes = read_checked(path);
    hr_cursor cursor = hr_cursor_over(&bytes);
    hr_manifest manifest = {.path = path,
                            .input = hr_copy(hr_take_text(&cursor)),
                            .folder = hr_format("%s/exports/%s", output, pipeline)};
    while (cursor.left > 0 && !cursor.overrun) {
        const char *format = hr_take_text(&cursor), *name = hr_take_text(&cursor);
        uint64_t numbers[2];
        HR_TAKE(&cursor, numbers);
        hr_manifest_add(&manifest, format, name, numbers[0], numbers[1]);
    }
    free(bytes.items);
    return manifest;
}

hr_manifest hr_manifest_read(const char *output, const char *pipeline, const char *input)
{
    char *folder = folder_of_manifests(output, pipeline);
    hr_manifest manifest =
        read_at(hr_format("%s/%016" PRIx64, folder, hr_hash_text(input)), output, pipeline);
    free(manifest.input);
    manifest.input = hr_copy(input);
    free(folder);
    return manifest;
}

hr_status hr_manifest_write(const hr_manifest *manifest, const char *scratch, hr_error *error)
{
    hr_bytes bytes = {0};
    hr_put_text(&bytes, manifest->input);
    for (size_t i = 0; i < manifest->entries.count; i++) {
        const hr_manifest_entry *entry = &manifest->entries.items[i];
        hr_put_text(&bytes, entry->format);
        hr_put_text(&bytes, entry->name);
        HR_PUT(&bytes, entry->key);
        HR_PUT(&bytes, entry->size);
    }
    uint64_t checksum = hr_hash(bytes.items, bytes.count, 0);
    HR_PUT(&bytes, checksum);

    char *temporary = hr_format("%s/manifest-%016" PRIx64, scratch, hr_hash_text(manifest->path));
    hr_text_file file;
    hr_status status = hr_text_file_open(&file, temporary, error);
    if (status == HR_OK)
        status = hr_text_file_close(&file, hr_text_file_write(&file, &bytes, error), error);
    if (status == HR_OK)
        status = hr_publish_file(temporary, manifest->path, error);
    free(temporary);
    free(bytes.items);
    return status;
}

void hr_manifest_free(hr_manifest *manifest)
{
    for (size_t i = 0; i < manifest->entries.count; i++) {
        free(manifest->entries.items[i].format);
        free(manifest->entries.items[i].name);
    }
    free(manifest->entries.items);
    free(manifest->folder);
    free(manifest->input);
    free(manifest->path);
}

void hr_manifest_add(hr_manifest *manifest, const char *format, const char *name, uint64_t key,
                     uint64_t size)
{
    HR_PUSH(manifest->entries, (hr_manifest_entry){hr_copy(format), hr_copy(name), key, size});
}

hr_status hr_manifest_delete(hr_manifest *manifest, size_t entry, hr_error *error)
{
    hr_manifest_entry *deleted = &manifest->entries.items[entry];
    char *path = hr_format("%s/%s", manifest->folder, deleted->name);
    struct stat info;
    bool stays = lstat(path, &info) == 0 && !S_ISDIR(info.st_mode) && unlink(path) != 0;
    hr_status status = stays ? hr_output_failed(error, "delete", path) : HR_OK;
    free(path);
    HR_TRY(status);
    hr_manifest_entry gone = *deleted;
    *deleted = manifest->entries.items[--manifest->entries.count];
    manifest->entries.items[manifest->entries.count] = (hr_manifest_entry){0};
    free(gone.format);
    free(gone.name);
    return HR_OK;
}

/* It has a manifest's form, with the cause for a name. */
static char *path_of_failure(const char *output, const char *pipeline)
{
    return hr_format("%s/.harrow/exports/%s/.failure", output, pipeline);
}

hr_status hr_note_export_failure(const char *output, const char *pipeline, const char *cause,
                                 hr_error *error)
{
    hr_manifest note = {.path = path_of_failure(output, pipeline), .input = hr_copy(cause)};
    char *scratch = hr_private_path(output, "parts");
    hr_status status = hr_manifest_write(&note, scratch, error);
    free(scratch);
    hr_manifest_free(&note);
    return status;
}

void hr_forget_export_failure(const char *output, const char *pipeline)
{
    char *path = path_of_failure(output, pipeline);
    unlink(path);
    free(path);
}

char *hr_export_failure(const char *output, const char *pipeline)
{
    hr_manifest note = read_at(path_of_failure(output, pipeline), output, pipeline);
    char *cause = hr_copy(note.input);
    hr_manifest_free(&note);
    return cause;
}

/* Those of the input's folders that its exports were the last files in. */
static void delete_empty_folders(const hr_manifest *manifest)
{
    char *path = hr_format("%s/%s", manifest->folder, manifest->input);
    for (char *slash; (slash = strrchr(path + strlen(manifest->folder) + 1, '/'));) {
        *slash = '\0';
        rmdir(path);
    }
    free(path);
}

static hr_status prune_manifest(hr_manifest *manifest, const hr_section *section, hr_error *error)
{
    const hr_record *record = hr_section_find(section, manifest->input);
    if (!*manifest->input || (record && record->facts.state != HR_VANISHED))
        return HR_OK;
    for (size_t i = manifest->entries.count; i-- > 0;)
        HR_TRY(hr_manifest_delete(manifest, i, error));
    delete_empty_folders(manifest);
    return unlink(manifest->path) == 0 ? HR_OK : hr_output_failed(error, "delete", manifest->path);
}

hr_status hr_prune_exports(const char *output, const hr_section *section, hr_error *error)
{
    char *path = folder_of_manifests(output, section->name);
    DIR *folder = opendir(path);
    hr_status status = HR_OK;
    for (struct dirent *entry; folder && status == HR_OK && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        hr_manifest manifest =
            read_at(hr_format("%s/%s", path, entry->d_name), output, section->name);
        status = prune_manifest(&manifest, section, error);
        hr_manifest_free(&manifest);
    }
    if (folder)
        closedir(folder);
    free(path);
    return status;
}
