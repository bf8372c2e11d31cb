#include "image/model/files.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"

/* A dangling link counts, so that reading it says what is wrong. */
static char *file_in(const char *folder, const char *name)
{
    char *path = hr_format("%s/%s", folder, name);
    struct stat about;
    if (lstat(path, &about) == 0)
        return path;
    free(path);
    return NULL;
}

/* Adds the paths of the visible entries with that extension. */
static void list_files(const char *folder, const char *extension, hr_strings *paths)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name, *dot = strrchr(name, '.');
        if (name[0] != '.' && dot && strcasecmp(dot, extension) == 0)
            HR_PUSH(*paths, hr_format("%s/%s", folder, name));
        free(entries[i]);
    }
    free(entries);
}

static hr_status refuse_folder(const char *folder, hr_error *error)
{
    hr_strings weights = {0};
    list_files(folder, ".safetensors", &weights);
    list_files(folder, ".bin", &weights);
    if (weights.count > 0)
        hr_error_set(error,
                     "%s has PyTorch weights but no ONNX model; make one with `python "
                     "export_model.py FOLDER FOLDER`, as docs/models.md shows",
                     folder);
    else
        hr_error_set(error, "there is no .onnx file in %s, nor in its onnx folder", folder);
    hr_strings_free(&weights);
    return HR_BAD_USAGE;
}

static hr_status find_in_folder(const char *folder, char **file, hr_error *error)
{
    if ((*file = file_in(folder, "model.onnx")) || (*file = file_in(folder, "onnx/model.onnx")))
        return HR_OK;
    hr_strings found = {0};
    char *inner = hr_format("%s/onnx", folder);
    list_files(folder, ".onnx", &found);
    list_files(inner, ".onnx", &found);
    free(inner);
    hr_status status = HR_OK;
    if (found.count == 1)
        *file = hr_copy(found.items[0]);
    else if (found.count == 0)
        status = refuse_folder(folder, error);
    else
        status = HR_FAIL(error, HR_BAD_USAGE, "%s has %zu models, such as %s and %s; name one",
                         folder, found.count, hr_path_below(folder, found.items[0]),
                         hr_path_below(folder, found.items[1]));
    hr_strings_free(&found);
    return status;
}

hr_status hr_find_model_file(const char *path, char **file, hr_error *error)
{
    struct stat about;
    if (stat(path, &about) != 0) {
        bool is_absent = errno == ENOENT, may_be_name = is_absent && !strcasestr(path, ".onnx");
        return HR_FAIL(
            error, HR_BAD_USAGE, "cannot read the model %s: %s%s", path, strerror(errno),
            may_be_name ? "; Harrow downloads nothing, but export_model.py makes a "
                          "folder from a Hugging Face name, as docs/models.md shows"
            : is_absent ? "; no model comes with Harrow, but docs/models.md says where to get one"
                        : "");
    }
    if (S_ISDIR(about.st_mode))
        return find_in_folder(path, file, error);
    *file = hr_copy(path);
    return HR_OK;
}

char *hr_model_folder(const char *model_file)
{
    char *folder = hr_path_folder(model_file);
    if (hr_equal(strrchr(folder, '/'), "/onnx"))
        *strrchr(folder, '/') = '\0';
    return folder;
}

char *hr_file_beside_model(const char *model_file, const char *name)
{
    char *own = hr_path_folder(model_file), *outer = hr_model_folder(model_file);
    char *path = file_in(own, name);
    if (!path)
        path = file_in(outer, name);
    free(outer);
    free(own);
    return path;
}
