#include "job/shipped.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/code_file.h"
#include "base/files.h"
#include "base/names.h"
#include "job/values.h"

static const char extension[] = ".yaml";

/* This code is in bin/harrow or in lib/libharrow.so. */
static char *shipped_folder(void)
{
    char *code = hr_code_file((void (*)(void))hr_locate_job);
    char *installed = code ? hr_path_absolute(code, "../../share/harrow/jobs") : NULL;
    free(code);
    if (installed && access(installed, F_OK) == 0)
        return installed;
    free(installed);
    return hr_copy(HARROW_CHECKOUT_JOBS);
}

static size_t stem_length(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && hr_equal(dot, extension) ? (size_t)(dot - name) : strlen(name);
}

static int is_job(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_name[stem_length(entry->d_name)] != '\0';
}

static hr_advice shipped_names(const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_job, alphasort);
    hr_names names = {0};
    for (int i = 0; i < count; i++) {
        entries[i]->d_name[stem_length(entries[i]->d_name)] = '\0';
        hr_names_add(&names, entries[i]->d_name);
    }
    hr_advice joined = count > 0 ? hr_join_names(&names, "and") : (hr_advice){"not installed"};
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    free(names.items);
    return joined;
}

static hr_status locate_shipped(const char *name, bool is_folder, char **path, hr_error *error)
{
    char *folder = shipped_folder();
    char *file = hr_format("%s/%.*s%s", folder, (int)stem_length(name), name, extension);
    hr_status status = HR_OK;
    if (!strchr(name, '/') && access(file, F_OK) == 0)
        *path = hr_copy(file);
    else
        status =
            HR_FAIL(error, HR_BAD_USAGE, "%s '%.300s'; the jobs that come with Harrow are: %s",
                    is_folder ? "a job is a YAML file, not the folder" : "there is no job file",
                    name, shipped_names(folder).text);
    free(file);
    free(folder);
    return status;
}

hr_status hr_locate_job(const char *name, char **path, hr_error *error)
{
    char *own = name[0] == '~' ? hr_user_path(NULL, name) : hr_copy(name);
    struct stat info;
    bool exists = stat(own, &info) == 0;
    /* A path that cannot be looked at is left for reading to explain. */
    if (exists ? !S_ISDIR(info.st_mode) : errno != ENOENT && strchr(name, '/')) {
        *path = own;
        return HR_OK;
    }
    free(own);
    return locate_shipped(name, exists, path, error);
}

char *hr_job_folder(const char *path)
{
    char *absolute = hr_path_absolute(NULL, path);
    char *folder = hr_path_folder(absolute);
    char *real = realpath(folder, NULL);
    free(absolute);
    if (!real)
        return folder;
    free(folder);
    return real;
}
