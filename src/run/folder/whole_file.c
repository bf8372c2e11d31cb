#include "run/folder/whole_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "run/folder/layout.h"

hr_bytes hr_read_whole_file(const char *path, size_t most)
{
    struct stat info;
    bool fit = stat(path, &info) == 0 && S_ISREG(info.st_mode) && (uint64_t)info.st_size <= most;
    FILE *file = fit ? fopen(path, "rbe") : NULL;
    if (!file)
        return (hr_bytes){0};
    hr_error ignored;
    hr_bytes content = {.items = hr_alloc_data((size_t)info.st_size, 1, &ignored)};
    if (content.items)
        content.count = content.capacity = fread(content.items, 1, (size_t)info.st_size, file);
    fclose(file);
    return content;
}

static bool write_whole(const char *path, const hr_bytes *content)
{
    FILE *file = fopen(path, "wbe");
    if (!file)
        return false;
    bool written = fwrite(content->items, 1, content->count, file) == content->count;
    return fclose(file) == 0 && written;
}

hr_status hr_replace_whole_file(const char *output, const char *name, const hr_bytes *content,
                                hr_error *error)
{
    char *parts = hr_private_path(output, "parts"), *path = hr_format("%s/%s", output, name);
    char *temporary = hr_format("%s/whole-%ld", parts, (long)getpid());
    hr_status status = hr_make_folders(parts, error);
    if (status == HR_OK && (!write_whole(temporary, content) || rename(temporary, path) != 0)) {
        status = hr_output_failed(error, "write", path);
        unlink(temporary);
    }
    free(temporary);
    free(path);
    free(parts);
    return status;
}
