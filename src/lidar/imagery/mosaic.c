#include "lidar/imagery/mosaic.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/log.h"
#include "base/order.h"
#include "base/walk.h"

static const char *const extensions[] = {"tif",  "tiff", "jp2", "j2k", "jpg", "jpeg", "png",
                                         "webp", "vrt",  "img", "ecw", "sid", NULL};

/* As with inputs, a pattern that ends in a star takes only the files of a known kind. */
static hr_status search(const char *folder, const char *pattern, hr_strings *paths, hr_error *error)
{
    hr_glob glob;
    hr_search wanted = {folder, &glob, extensions, pattern[strlen(pattern) - 1] == '*',
                        .excluded = NULL};
    hr_status status = hr_glob_compile(pattern, &glob)
                           ? hr_walk(&wanted, paths, error)
                           : HR_FAIL(error, HR_BAD_USAGE, "the pattern has too many parts");
    free(glob.text);
    return status;
}

/* The longest start of the pattern that is a folder, whatever characters that has. */
static char *fixed_folder(const char *pattern)
{
    char *folder = hr_copy(pattern);
    do
        *strrchr(folder, '/') = '\0';
    while (*folder && !hr_is_folder(folder));
    return folder;
}

static hr_status list_files(const char *pattern, hr_strings *paths, hr_error *error)
{
    struct stat info;
    if (hr_is_folder(pattern))
        return search(pattern, "**/*", paths, error);
    if (stat(pattern, &info) == 0 || !strpbrk(pattern, HR_GLOB_CHARACTERS)) {
        HR_PUSH(*paths, hr_copy(pattern));
        return HR_OK;
    }
    char *folder = fixed_folder(pattern);
    hr_strings patterns = {0};
    hr_status status = hr_expand_braces(pattern + strlen(folder) + 1, &patterns)
                           ? HR_OK
                           : HR_FAIL(error, HR_BAD_USAGE, HR_TOO_MANY_ALTERNATIVES);
    for (size_t i = 0; i < patterns.count && status == HR_OK; i++)
        if (*patterns.items[i])
            status = search(*folder ? folder : "/", patterns.items[i], paths, error);
    hr_strings_free(&patterns);
    free(folder);
    return status;
}

hr_crs hr_crs_of_wkt(const char *wkt)
{
    hr_crs crs;
    hr_crs_describe(&(hr_crs_records){.wkt = {(unsigned char *)wkt, strlen(wkt), 0}}, &crs, NULL);
    if (crs.kind == HR_CRS_PLANAR && crs.horizontal.identity == 0)
        crs.kind = HR_CRS_NONE;
    return crs;
}

static hr_status describe_photo(hr_photo *photo, hr_error *error)
{
    HR_TRY(hr_raster_describe(photo->path, &photo->header, error));
    hr_crs crs = hr_crs_of_wkt(photo->header.crs);
    photo->kind = crs.kind;
    photo->crs = crs.horizontal;
    if (crs.kind == HR_CRS_UNREADABLE)
        return HR_FAIL(error, HR_BAD_INPUT, "cannot read its CRS: %s", crs.problem);
    if (!photo->header.is_placed)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "nothing says where it lies; it needs a geotransform or a world file");
    return HR_OK;
}

static void add_photo(hr_mosaic *mosaic, const char *path)
{
    hr_photo photo = {.path = hr_copy(path)};
    hr_error error;
    if (describe_photo(&photo, &error) == HR_OK) {
        HR_PUSH(mosaic->photos, photo);
        return;
    }
    if (!mosaic->unreadable)
        mosaic->unreadable = hr_format("%s: %s", path, error.text);
    hr_raster_header_free(&photo.header);
    free(photo.path);
}

hr_status hr_mosaic_find(const char *pattern, hr_mosaic *mosaic, hr_error *error)
{
    *mosaic = (hr_mosaic){.pattern = hr_copy(pattern)};
    hr_strings paths = {0};
    bool listed = list_files(pattern, &paths, error) == HR_OK;
    if (paths.count > 0)
        qsort((void *)paths.items, paths.count, sizeof *paths.items, hr_order_texts);
    for (size_t i = 0; i < paths.count && listed; i++)
        add_photo(mosaic, paths.items[i]);
    hr_strings_free(&paths);
    if (!listed)
        return HR_BAD_INPUT;
    if (mosaic->photos.count == 0)
        return mosaic->unreadable
                   ? HR_FAIL(error, HR_BAD_INPUT, "%s", mosaic->unreadable)
                   : HR_FAIL(error, HR_BAD_INPUT, "there is no image in %s", pattern);
    if (mosaic->unreadable)
        hr_log_warning("%s; tiles that the other images do not cover will fail",
                       mosaic->unreadable);
    return HR_OK;
}

void hr_mosaic_free(hr_mosaic *mosaic)
{
    for (size_t i = 0; i < mosaic->photos.count; i++) {
        hr_raster_header_free(&mosaic->photos.items[i].header);
        free(mosaic->photos.items[i].path);
    }
    free(mosaic->photos.items);
    free(mosaic->pattern);
    free(mosaic->unreadable);
}

hr_box hr_box_of_places(const double *places, size_t count)
{
    hr_box box = hr_box_empty();
    for (const double *at = places; at < places + 2 * count; at += 2)
        if (isfinite(at[0] + at[1]))
            box = hr_box_union(box, (hr_box){{at[0], at[1]}, {at[0], at[1]}});
    return box;
}

hr_box hr_photo_pixels(const hr_photo *photo, hr_box box)
{
    double corners[8];
    for (size_t i = 0; i < 4; i++)
        hr_photo_pixel(
            photo, (double[]){i & 1 ? box.high[0] : box.low[0], i & 2 ? box.high[1] : box.low[1]},
            corners + 2 * i);
    return hr_box_of_places(corners, 4);
}

bool hr_photo_is_near(const hr_photo *photo, hr_box pixels, double margin)
{
    hr_box whole = {{0, 0}, {photo->header.width, photo->header.height}};
    return hr_boxes_touch(pixels, hr_box_grown(whole, margin));
}
