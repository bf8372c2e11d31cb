#include <stdlib.h>

#include "base/random.h"
#include "kernels/bench/list.h"
#include "kernels/slam/features.h"
#include "kernels/slam/ransac.h"

/* Lists are made on the host, as tracking does. */
enum { CELL = 16, MOST_FEATURES = 600 };

static hr_picture frame_for(size_t items)
{
    uint32_t height = (uint32_t)fmin(sqrt(0.75 * (double)items), 720);
    return (hr_picture){0, height, (uint32_t)HR_MIN(items / HR_MAX(height, 1), 1280)};
}

/* Squares of five pixels, in random greys. */
static void make_picture(void *input, size_t items)
{
    hr_picture frame = frame_for(items);
    uint8_t *value = input;
    for (uint64_t y = 0; y < frame.height; y++)
        for (uint64_t x = 0; x < 3 * frame.width; x++)
            *value++ = (uint8_t)hr_random_bits(&(hr_random){y / 5 << 32 | x / 15});
}

static hr_status follow(const hr_exec *exec, const hr_pyramid *pyramid, const hr_spot *spots,
                        size_t count, hr_error *error)
{
    hr_look *looks = HR_NEW(hr_look, count);
    hr_pursuit *pursuits = HR_NEW(hr_pursuit, count);
    hr_warp *found = HR_NEW(hr_warp, count);
    hr_status status = hr_cut_looks(exec, pyramid, spots, count, looks, error);
    for (size_t i = 0; i < count; i++)
        pursuits[i] = (hr_pursuit){looks[i], {{spots[i].x + 3, spots[i].y - 2}, 1, 0, 0, 1, 0}, 2};
    if (status == HR_OK)
        status = hr_pursue(exec, pyramid, pursuits, count, found, error);
    free(found);
    free(pursuits);
    free(looks);
    return status;
}

static hr_status find_and_follow(const hr_exec *exec, const hr_pyramid *pyramid, hr_error *error)
{
    hr_plane plane = pyramid->levels[0];
    size_t count = (size_t)hr_cells_along(plane.width, CELL) * hr_cells_along(plane.height, CELL);
    hr_corner *corners = HR_NEW(hr_corner, count);
    hr_spot *spots = HR_NEW(hr_spot, count);
    hr_descriptor *descriptors = HR_NEW(hr_descriptor, count);
    hr_status status = hr_find_corners(exec, plane, CELL, corners, error);
    for (size_t i = 0; i < count; i++)
        spots[i] = (hr_spot){corners[i].x, corners[i].y};
    if (status == HR_OK)
        status = hr_describe_spots(exec, pyramid, spots, count, descriptors, error);
    if (status == HR_OK)
        status = follow(exec, pyramid, spots, HR_MIN(count, MOST_FEATURES), error);
    free(descriptors);
    free(spots);
    free(corners);
    return status;
}

/* The one picture stands for as many as make up the items. */
static hr_status run_corners(const hr_exec *exec, const void *input, void *output, size_t items,
                             hr_error *error)
{
    (void)output;
    hr_picture frame = frame_for(items);
    if (frame.height < HR_SMALLEST_PYRAMID)
        return HR_OK;
    hr_pyramid pyramid;
    hr_status status = hr_pyramid_create(exec, frame.height, frame.width, &pyramid, error);
    size_t pixels = (size_t)frame.height * frame.width;
    for (size_t done = 0; done + pixels / 2 < items && status == HR_OK; done += pixels) {
        status = hr_pyramid_fill(exec, input, frame, false, &pyramid, error);
        if (status == HR_OK)
            status = find_and_follow(exec, &pyramid, error);
    }
    hr_pyramid_free(exec, &pyramid);
    return status;
}

static void make_nothing(void *input, size_t items)
{
    (void)input, (void)items;
}

static hr_status run_match(const hr_exec *exec, const void *input, void *output, size_t items,
                           hr_error *error)
{
    (void)input, (void)output;
    size_t count = (size_t)sqrt((double)items);
    hr_descriptor *descriptors = HR_NEW(hr_descriptor, 2 * count);
    int32_t *matches = HR_NEW(int32_t, count);
    hr_random random = {1};
    for (size_t i = 0; i < 8 * count; i++)
        descriptors[i / 4].bits[i % 4] = hr_random_bits(&random);
    hr_match_args args = {descriptors, descriptors + count, (uint32_t)count, (uint32_t)count, 64,
                          85};
    hr_status status = hr_match_descriptors(exec, &args, matches, error);
    free(matches);
    free(descriptors);
    return status;
}

/* A step forward, with every third pair wrong. */
static hr_status run_ransac(const hr_exec *exec, const void *input, void *output, size_t items,
                            hr_error *error)
{
    (void)input, (void)output;
    hr_sighting_pair pairs[MOST_FEATURES];
    bool agrees[MOST_FEATURES];
    hr_random random = {1};
    for (size_t i = 0; i < MOST_FEATURES; i++) {
        hr_sighting first = {(float)hr_random_between(&random, -1, 1),
                             (float)hr_random_between(&random, -1, 1),
                             (float)hr_random_between(&random, 0, 0.2)};
        float growth = 1 / (1 - first.inverse_depth);
        pairs[i] = (hr_sighting_pair){first, first.x * growth, i % 3 ? first.y * growth : 0, 1};
    }
    hr_motion_search search = {HR_MOTION_RIGID,     pairs,
                               MOST_FEATURES,       (uint32_t)HR_DIVIDE_UP(items, MOST_FEATURES),
                               .tolerance = 0.002F, .guess = hr_no_motion()};
    return hr_find_motion(exec, &search, &(hr_found_motion){0}, agrees, error);
}

const hr_kernel hr_kernel_corners = {
    .name = "corners",
    .items = "pixels",
    .input_bytes = 3,
    .output_bytes = 1,
    .make_input = make_picture,
    .run = run_corners,
};

const hr_kernel hr_kernel_match = {
    .name = "match",
    .items = "pairs",
    .input_bytes = 1,
    .output_bytes = 1,
    .make_input = make_nothing,
    .run = run_match,
};

const hr_kernel hr_kernel_ransac = {
    .name = "ransac",
    .items = "votes",
    .input_bytes = 1,
    .output_bytes = 1,
    .make_input = make_nothing,
    .run = run_ransac,
};
