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

hr_strings hr_shipped_jobs(void)
{
    char *folder = shipped_folder();
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_job, alphasort);
    hr_strings names = {0};
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        HR_PUSH(names, hr_format("%.*s", (int)stem_length(name), name));
        free(entries[i]);
    }
    free(entries);
    free(folder);
    return names;
}

char *hr_shipped_job_path(const char *name)
{
    char *folder = shipped_folder();
    char *file = hr_format("%s/%.*s%s", folder, (int)stem_length(name), name, extension);
    free(folder);
    return file;
}

static hr_advice shipped_names(void)
{
    hr_strings jobs = hr_shipped_jobs();
    hr_names names = {(const char **)jobs.items, jobs.count, jobs.count};
    hr_advice joined = jobs.count > 0 ? hr_join_names(&names, "and") : (hr_advice){"not installed"};
    hr_strings_free(&jobs);
    return joined;
}

static hr_status locate_shipped(const char *name, bool is_folder, char **path, hr_error *error)
{
    char *file = hr_shipped_job_path(name);
    if (!strchr(name, '/') && access(file, F_OK) == 0) {
        *path = file;
        return HR_OK;
    }
    free(file);
    return HR_FAIL(error, HR_BAD_USAGE, "%s '%.300s'; the jobs that come with Harrow are: %s",
                   is_folder ? "a job is a YAML file, not the folder" : "there is no job file",
                   name, shipped_names().text);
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
