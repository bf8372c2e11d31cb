#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

/* Rewrites an absolute path in place; it can only get shorter. */
static void normalise(char *path)
{
    char *end = path;
    for (const char *next = path; *next;) {
        next += strspn(next, "/");
        size_t length = strcspn(next, "/");
        if (length == 2 && strncmp(next, "..", 2) == 0) {
            char *slash = memrchr(path, '/', (size_t)(end - path));
            end = slash ? slash : path;
        } else if (length > 1 || (length == 1 && *next != '.')) {
            *end++ = '/';
            memmove(end, next, length);
            end += length;
        }
        next += length;
    }
    if (end == path)
        *end++ = '/';
    *end = '\0';
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* ".." after a link leads above the link's target, so what comes up to the last ".." is resolved
 * wherever its spelling would mislead. Consumes the absolute `path`. */
static char *resolve_way_up(char *path)
{
    const char *rest = NULL;
    for (const char *dots = path; (dots = strstr(dots, "/..")); dots += 3)
        rest = dots[3] == '/' || !dots[3] ? dots + 3 : rest;
    if (!rest)
        return path;
    char *way = hr_must(strndup(path, (size_t)(rest - path))), *spelled = hr_copy(way);
    normalise(spelled);
    char *real = is_same_file(way, spelled) ? NULL : realpath(way, NULL);
    char *resolved = hr_format("%s%s", real ? real : spelled, rest);
    free(real);
    free(spelled);
    free(way);
    free(path);
    return resolved;
}

char *hr_path_absolute(const char *folder, const char *path)
{
    char *joined = folder && path[0] != '/' ? hr_format("%s/%s", folder, path) : hr_copy(path);
    if (joined[0] != '/') {
        char *current = hr_must(getcwd(NULL, 0));
        char *relative = joined;
        joined = hr_format("%s/%s", current, relative);
        free(relative);
        free(current);
    }
    if (!folder)
        joined = resolve_way_up(joined);
    normalise(joined);
    return joined;
}

char *hr_path_folder(const char *path)
{
    return hr_path_absolute(path, "..");
}

const char *hr_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool hr_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

const char *hr_path_below(const char *folder, const char *path)
{
    size_t length = hr_equal(folder, "/") ? 0 : strlen(folder);
    return strncmp(folder, path, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

char *hr_path_relative(const char *folder, const char *path)
{
    if (hr_equal(folder, path))
        return hr_copy(".");
    const char *below = hr_path_below(folder, path);
    if (below)
        return hr_copy(below);
    char *parent = hr_path_folder(folder);
    char *rest = hr_path_relative(parent, path);
    char *relative = hr_format("../%s", rest);
    free(rest);
    free(parent);
    return relative;
}

char *hr_program_path(void)
{
    return hr_must(realpath("/proc/self/exe", NULL));
}

hr_status hr_output_failed(hr_error *error, const char *action, const char *path)
{
    return HR_FAIL(error, HR_OUTPUT_FAILED, "cannot %s %s: %s", action, path, strerror(errno));
}

hr_status hr_make_folders(const char *path, hr_error *error)
{
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return HR_OK;
    if (errno != ENOENT)
        return hr_output_failed(error, "make the folder", path);
    char *parent = hr_path_folder(path);
    hr_status status = hr_make_folders(parent, error);
    free(parent);
    if (status == HR_OK && mkdir(path, 0777) != 0 && errno != EEXIST)
        status = hr_output_failed(error, "make the folder", path);
    return status;
}

hr_status hr_publish_file(const char *temporary, const char *path, hr_error *error)
{
    char *folder = hr_path_folder(path);
    hr_status status = hr_make_folders(folder, error);
    free(folder);
    HR_TRY(status);
    int file = open(temporary, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return hr_output_failed(error, "write", path);
    if (fsync(file) != 0 || rename(temporary, path) != 0)
        status = hr_output_failed(error, "write", path);
    close(file);
    return status;
}
