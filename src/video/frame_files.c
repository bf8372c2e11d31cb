#include "video/frame_files.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "formats/image/image.h"
#include "video/pairing.h"

#define DIGITS "0123456789"

/* Runs of digits compare as numbers, however they are padded. */
static int compare_naturally(const void *first, const void *second)
{
    const char *a = *(char *const *)first, *b = *(char *const *)second;
    while (*a && *b) {
        size_t a_length = 1, b_length = 1;
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            a_length = strspn(a, DIGITS);
            b_length = strspn(b, DIGITS);
        }
        int order = a_length != b_length ? (a_length < b_length ? -1 : 1) : memcmp(a, b, a_length);
        if (order)
            return order;
        a += a_length;
        b += b_length;
    }
    return *a || *b ? (*a ? 1 : -1) : strcmp(*(char *const *)first, *(char *const *)second);
}

static bool is_frame(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    if (!dot || entry->d_name[0] == '.' || entry->d_type == DT_DIR)
        return false;
    for (const char *const *extension = hr_image_extensions; *extension; extension++)
        if (strcasecmp(dot + 1, *extension) == 0)
            return true;
    return false;
}

static hr_status list_frames(const char *folder, hr_strings *names, hr_error *error)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return HR_FAIL(error, HR_BAD_INPUT, "cannot list it as a folder of frames: %s",
                       strerror(errno));
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_frame(entry))
            HR_PUSH(*names, hr_copy(entry->d_name));
    closedir(listing);
    if (names->count == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "the folder holds no images");
    qsort(names->items, names->count, sizeof(char *), compare_naturally);
    return HR_OK;
}

typedef struct {
    uint8_t *data;
    size_t size;
    uint32_t height, width;
} image;

/* The caller frees the data, even on failure. */
static hr_status load_image(const char *folder, const char *name, image *loaded, hr_error *error)
{
    char *path = hr_format("%s/%s", folder, name);
    struct stat info;
    errno = 0;
    FILE *file = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "rbe") : NULL;
    int cause = errno;
    free(path);
    *loaded = (image){0};
    if (!file)
        return HR_FAIL(error, HR_BAD_INPUT, "%s", cause ? strerror(cause) : "it is not a file");
    loaded->data = hr_alloc_data((size_t)info.st_size, 1, error);
    if (loaded->data)
        loaded->size = fread(loaded->data, 1, (size_t)info.st_size, file);
    fclose(file);
    if (!loaded->data)
        return HR_NO_MEMORY;
    return hr_image_measure(loaded->data, loaded->size, &loaded->height, &loaded->width, error);
}

hr_status hr_survey_frames(const char *folder, hr_strings *names, uint32_t *height, uint32_t *width,
                           hr_error *error)
{
    HR_TRY(list_frames(folder, names, error));
    hr_status status = HR_BAD_INPUT;
    for (size_t i = 0; i < names->count && status == HR_BAD_INPUT; i++) {
        image first;
        status = load_image(folder, names->items[i], &first, error);
        free(first.data);
        *height = first.height;
        *width = first.width;
    }
    if (status == HR_BAD_INPUT)
        hr_error_prefix(error, "no frame can be read, such as %s", names->items[names->count - 1]);
    return status;
}

hr_status hr_decode_frame_file(const char *folder, const char *name, uint32_t height,
                               uint32_t width, uint8_t *rgb, hr_error *error)
{
    image file;
    hr_status status = load_image(folder, name, &file, error);
    if (status == HR_OK && (file.height != height || file.width != width))
        status = HR_FAIL(error, HR_BAD_INPUT, "it is %ux%u, but the first is %ux%u", file.width,
                         file.height, width, height);
    if (status == HR_OK)
        status = hr_image_decode(file.data, file.size, height, width, rgb, error);
    free(file.data);
    return status;
}

/* The number, with its decimals, that the first and the last name differ in. Returns false unless
 * every name has one there and they rise. */
static bool read_numbers(const hr_strings *names, double *numbers)
{
    const char *first = names->items[0], *last = names->items[names->count - 1];
    size_t start = 0;
    while (first[start] && first[start] == last[start])
        start++;
    if (names->count == 1)
        start = strcspn(first, DIGITS);
    while (start > 0 &&
           (isdigit((unsigned char)first[start - 1]) ||
            (start > 1 && first[start - 1] == '.' && isdigit((unsigned char)first[start - 2]))))
        start--;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        if (strncmp(name, first, start) != 0 || !isdigit((unsigned char)name[start]))
            return false;
        numbers[i] = strtod(name + start, NULL);
        if (i > 0 && !(numbers[i] > numbers[i - 1]))
            return false;
    }
    return true;
}

size_t hr_pair_frame_files(const hr_strings *left, const hr_strings *right, size_t *partners)
{
    double *numbers = HR_NEW(double, left->count + right->count), *later = numbers + left->count;
    size_t pairs = 0;
    if (read_numbers(left, numbers) && read_numbers(right, later))
        pairs = hr_pair_by_time((hr_times){numbers, left->count}, (hr_times){later, right->count},
                                partners);
    free(numbers);
    if (left->count != right->count || 2 * pairs > left->count)
        return pairs;
    for (size_t i = 0; i < left->count; i++)
        partners[i] = i;
    return left->count;
}
