#include "lidar/imagery/taps.h"

#include <stdlib.h>
#include <string.h>

hr_status hr_places_create(const double *xy, size_t count, hr_places *places, hr_error *error)
{
    *places =
        (hr_places){count, xy, hr_alloc_data(count, 1, error),
                    hr_alloc_data(HR_DIVIDE_UP(count, HR_PLACES_PER_RUN), sizeof(hr_box), error),
                    hr_alloc_data(count, sizeof(hr_tap), error)};
    if (!places->done || !places->runs || !places->taps)
        return HR_NO_MEMORY;
    memset(places->done, 0, count);
    return HR_OK;
}

void hr_places_moved(hr_places *places)
{
    for (size_t first = 0; first < places->count; first += HR_PLACES_PER_RUN)
        places->runs[first / HR_PLACES_PER_RUN] = hr_box_of_places(
            places->xy + 2 * first, HR_MIN(HR_PLACES_PER_RUN, places->count - first));
}

void hr_places_free(hr_places *places)
{
    free(places->done);
    free(places->runs);
    free(places->taps);
}

/* Rounding to a step puts a point that is on a pixel's edge into the same pixel whatever the noise
 * in its last bits, and so lets none fall between two photos. */
static bool make_tap(const hr_photo *photo, const double place[2], size_t row, hr_tap *tap)
{
    double pixel[2];
    hr_photo_pixel(photo, place, pixel);
    double across = pixel[0] * HR_PIXEL_STEPS + 0.5, down = pixel[1] * HR_PIXEL_STEPS + 0.5;
    if (!(across >= 0 && across < (double)photo->header.width * HR_PIXEL_STEPS && down >= 0 &&
          down < (double)photo->header.height * HR_PIXEL_STEPS))
        return false;
    int64_t x = (int64_t)across, y = (int64_t)down;
    *tap = (hr_tap){(uint32_t)row, (int32_t)(x / HR_PIXEL_STEPS), (int32_t)(y / HR_PIXEL_STEPS),
                    (uint16_t)x, (uint16_t)y};
    return true;
}

static size_t patch_of(const hr_tap *tap, bool by_row)
{
    return (size_t)(by_row ? tap->y : tap->x) / HR_PATCH_SIDE;
}

/* A stable counting sort. */
static void sort_taps(const hr_tap *from, size_t count, bool by_row, hr_tap *to)
{
    size_t least = SIZE_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        least = HR_MIN(least, patch_of(&from[i], by_row));
        most = HR_MAX(most, patch_of(&from[i], by_row));
    }
    size_t *starts = HR_NEW(size_t, most - least + 2);
    for (size_t i = 0; i < count; i++)
        starts[patch_of(&from[i], by_row) - least + 1]++;
    for (size_t i = 1; i <= most - least; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[patch_of(&from[i], by_row) - least]++] = from[i];
    free(starts);
}

hr_status hr_find_taps(hr_places *places, const hr_photo *photo, size_t *count, hr_error *error)
{
    size_t found = 0;
    for (size_t first = 0; first < places->count; first += HR_PLACES_PER_RUN) {
        hr_box pixels = hr_photo_pixels(photo, places->runs[first / HR_PLACES_PER_RUN]);
        if (!hr_photo_is_near(photo, pixels, 1))
            continue;
        for (size_t row = first; row < HR_MIN(first + HR_PLACES_PER_RUN, places->count); row++)
            found += !places->done[row] &&
                     make_tap(photo, places->xy + 2 * row, row, &places->taps[found]);
    }
    *count = found;
    if (found == 0)
        return HR_OK;
    hr_tap *spare = hr_alloc_data(found, sizeof(hr_tap), error);
    if (!spare)
        return HR_NO_MEMORY;
    sort_taps(places->taps, found, false, spare);
    sort_taps(spare, found, true, places->taps);
    free(spare);
    return HR_OK;
}

size_t hr_taps_in_patch(const hr_tap *taps, size_t count)
{
    size_t same = 1;
    while (same < count && patch_of(&taps[same], false) == patch_of(taps, false) &&
           patch_of(&taps[same], true) == patch_of(taps, true))
        same++;
    return same;
}
