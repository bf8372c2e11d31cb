#include "video/slam/loops/snapshot.h"

#include <stdlib.h>
#include <string.h>

/* A quarter of VGA. An hour's keyframes then take up to 0.45 GiB. */
enum { MOST_PIXELS = 320 * 240, SPARE_BYTES = 4 };

/* A pixel's code says how far it is from what its neighbours suggest: a sign, and one of these. */
enum { NEGATIVE = 8 };
static const int SIZES[NEGATIVE] = {1, 3, 6, 10, 15, 23, 35, 56};

size_t hr_snapshot_page_count(const hr_snapshot *snapshot)
{
    size_t bytes = sizeof *snapshot + HR_DIVIDE_UP((size_t)snapshot->width * snapshot->height, 2);
    return HR_DIVIDE_UP(bytes, sizeof(hr_snapshot_page));
}

static hr_plane blank_plane(const hr_snapshot *snapshot)
{
    return (hr_plane){HR_NEW(uint8_t, (size_t)snapshot->width * snapshot->height + SPARE_BYTES),
                      snapshot->width, snapshot->height};
}

static int predict(hr_plane plane, int32_t x, int32_t y)
{
    const uint8_t *pixel = plane.pixels + y * plane.width + x;
    if (x == 0 || y == 0)
        return x > 0 ? pixel[-1] : y > 0 ? pixel[-plane.width] : 128;
    return pixel[-1] + pixel[-plane.width] - pixel[-plane.width - 1];
}

static uint8_t decode(int predicted, int code)
{
    int value = predicted + (code & NEGATIVE ? -1 : 1) * SIZES[code % NEGATIVE];
    return (uint8_t)HR_MAX(0, HR_MIN(value, 255));
}

/* Leaves in the plane what decoding will give, so that errors do not add up. */
static void encode(hr_plane plane, uint8_t *codes)
{
    uint8_t code_of[512]; /* for each size of a miss */
    for (int miss = 0, code = 0; miss < 512; miss++) {
        code += code + 1 < NEGATIVE && 2 * miss > SIZES[code] + SIZES[code + 1];
        code_of[miss] = (uint8_t)code;
    }
    for (int32_t y = 0, at = 0; y < plane.height; y++) {
        for (int32_t x = 0; x < plane.width; x++, at++) {
            int predicted = predict(plane, x, y), miss = plane.pixels[at] - predicted;
            int code = code_of[abs(miss)] | (miss < 0) * NEGATIVE;
            plane.pixels[at] = decode(predicted, code);
            codes[at / 2] |= (uint8_t)(code << at % 2 * 4);
        }
    }
}

hr_plane hr_develop_snapshot(const hr_snapshot *snapshot)
{
    const uint8_t *codes = (const uint8_t *)(snapshot + 1);
    hr_plane plane = blank_plane(snapshot);
    for (int32_t y = 0, at = 0; y < plane.height; y++)
        for (int32_t x = 0; x < plane.width; x++, at++)
            plane.pixels[at] = decode(predict(plane, x, y), codes[at / 2] >> at % 2 * 4 & 15);
    return plane;
}

/* Each pixel is the mean of a square. */
static void shrink_plane(hr_plane from, int32_t shrink, hr_plane to)
{
    const int32_t area = shrink * shrink, used = to.width * shrink;
    uint16_t *columns = HR_NEW(uint16_t, used);
    for (int32_t y = 0; y < to.height; y++) {
        memset(columns, 0, used * sizeof *columns);
        for (int32_t row = y * shrink; row < (y + 1) * shrink; row++)
            for (int32_t x = 0; x < used; x++)
                columns[x] += from.pixels[(size_t)row * from.width + x];
        for (int32_t x = 0; x < to.width; x++) {
            int32_t sum = area / 2;
            for (int32_t column = 0; column < shrink; column++)
                sum += columns[x * shrink + column];
            to.pixels[y * to.width + x] = (uint8_t)(sum / area);
        }
    }
    free(columns);
}

static void add_snapshot(hr_plane plane, const hr_camera *camera, hr_snapshot_pages *pages)
{
    int32_t shrink = 1;
    while ((int64_t)(plane.width / shrink) * (plane.height / shrink) > MOST_PIXELS)
        shrink++;
    const double offset = (shrink - 1) / 2.0;
    const hr_snapshot head = {plane.width / shrink,
                              plane.height / shrink,
                              (float)(camera->fx / shrink),
                              (float)(camera->fy / shrink),
                              (float)((camera->cx - offset) / shrink),
                              (float)((camera->cy - offset) / shrink)};
    const size_t first = pages->count;
    for (size_t i = 0; i < hr_snapshot_page_count(&head); i++)
        HR_PUSH(*pages, (hr_snapshot_page){{0}});
    memcpy(pages->items + first, &head, sizeof head);
    hr_plane small = blank_plane(&head);
    shrink_plane(plane, shrink, small);
    encode(small, (uint8_t *)(pages->items + first) + sizeof head);
    free(small.pixels);
}

hr_status hr_take_snapshot(const hr_exec *exec, hr_plane plane, const hr_camera *camera,
                           hr_snapshot_pages *pages, hr_error *error)
{
    if (!exec->stream) {
        add_snapshot(plane, camera, pages);
        return HR_OK;
    }
    const size_t bytes = (size_t)plane.width * plane.height;
    hr_plane copy = {hr_alloc_data(bytes, 1, error), plane.width, plane.height};
    if (!copy.pixels)
        return HR_NO_MEMORY;
    hr_status status = hr_download(exec->stream, copy.pixels, plane.pixels, bytes, error);
    if (status == HR_OK)
        add_snapshot(copy, camera, pages);
    free(copy.pixels);
    return status;
}
