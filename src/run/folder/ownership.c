#include "run/folder/ownership.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "formats/result_file.h"
#include "run/folder/layout.h"

bool hr_is_own_file(const char *path)
{
    hr_attributes attributes = {0};
    hr_error ignored;
    bool own = hr_result_read_attributes(path, &attributes, &ignored) == HR_OK;
    hr_attributes_free(&attributes);
    return own;
}

static char *unused_place(const char *output, const char *name)
{
    for (int number = 1;; number++) {
        char *below = hr_format("displaced/%d/%s", number, name);
        char *path = hr_private_path(output, below);
        free(below);
        if (access(path, F_OK) != 0)
            return path;
        free(path);
    }
}

hr_status hr_displace(const char *output, const char *name, hr_error *error)
{
    char *from = hr_path_absolute(output, name), *to = unused_place(output, name);
    char *folder = hr_path_folder(to);
    hr_status status = hr_make_folders(folder, error);
    if (status == HR_OK && rename(from, to) != 0)
        status = hr_output_failed(error, "move away", from);
    if (status == HR_OK)
        hr_log_warning("%s is not as Harrow wrote it, and was moved to %s", name, to);
    free(folder);
    free(to);
    free(from);
    return status;
}
