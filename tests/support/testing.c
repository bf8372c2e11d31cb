#include "tests/support/testing.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

void assert_contains(const char *text, const char *words)
{
    if (!strstr(text, words))
        fail_msg("expected \"%s\" in:\n%s", words, text);
}

int enter_scratch_folder(void **state)
{
    char *folder = hr_copy("/tmp/harrow-test-XXXXXX");
    *state = folder;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

int leave_scratch_folder(void **state)
{
    int failed = chdir("/") || nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return failed;
}

void write_file(const char *path, const void *data, size_t size)
{
    hr_error error;
    char *folder = hr_path_folder(path);
    assert_ok(hr_make_folders(folder, &error));
    free(folder);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void write_text_file(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

char *read_file(const char *path, size_t *size)
{
    struct stat info;
    if (stat(path, &info) != 0)
        fail_msg("there is no file %s", path);
    char *data = HR_NEW(char, (size_t)info.st_size + 1);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    assert_int_equal(fread(data, 1, (size_t)info.st_size, file), info.st_size);
    fclose(file);
    if (size)
        *size = (size_t)info.st_size;
    return data;
}

char *real_data_or_skip(const char *relative)
{
    const char *folder = getenv("HARROW_DATA");
    char *path = hr_path_absolute(folder ? folder : HARROW_SOURCE_DIR "/../shared/data", relative);
    if (access(path, R_OK) != 0) {
        free(path);
        path = NULL;
        skip();
    }
    return path;
}
