/* The reference resizes whole pictures, one axis after the other, weighing every source pixel for
 * every output. tests/peers holds the same results against Pillow and OpenCV themselves. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/preprocess/preprocess.h"
#include "tests/kernels/check.h"

enum { MOST_PICTURES = 4 };

typedef struct {
    hr_tensor_format format;
    hr_pictures pictures;
    hr_placement placements[MOST_PICTURES];
    size_t pixels; /* of all outputs */
} batch;

typedef struct {
    int *at;
    uint32_t height, width;
} grid;

static double sinc(double x)
{
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

static double curve(hr_filter filter, double x)
{
    double d = fabs(x);
    if (filter == HR_FILTER_LANCZOS)
        return d < 3 ? sinc(x) * sinc(x / 3) : 0;
    if (filter == HR_FILTER_HAMMING)
        return d == 0 ? 1 : d < 1 ? sinc(x) * (0.54F + 0.46F * cos(M_PI * x)) : 0;
    if (filter == HR_FILTER_BOX)
        return x > -0.5 && x <= 0.5;
    if (filter == HR_FILTER_BILINEAR)
        return fmax(1 - d, 0);
    return d < 1   ? 1.5 * d * d * d - 2.5 * d * d + 1
           : d < 2 ? -0.5 * d * d * d + 2.5 * d * d - 4 * d + 2
                   : 0;
}

static void weigh_all(hr_filter filter, uint32_t from, uint32_t to, uint32_t at, long *weights)
{
    double step = (double)from / to, centre = (at + 0.5) * step, total = 0;
    double narrowing = 1 / fmax(step, 1), running = step / 2;
    for (uint32_t i = 0; i < at; i++)
        running += step;
    /* Which of two boxes a pixel on their border is in depends on how the window rounds. */
    double half = fmax(step, 1) / 2;
    uint32_t first = filter == HR_FILTER_BOX ? (uint32_t)fmax(centre - half + 0.5, 0) : 0;
    uint32_t end = filter == HR_FILTER_BOX ? (uint32_t)fmin(centre + half + 0.5, from) : from;
    memset(weights, 0, from * sizeof *weights);
    if (filter == HR_FILTER_NEAREST) {
        weights[(size_t)running] = 1 << 22;
        return;
    }
    for (uint32_t i = first; i < end; i++)
        total += curve(filter, (i - centre + 0.5) * narrowing);
    for (uint32_t i = first; i < end && total != 0; i++)
        weights[i] = lround(curve(filter, (i - centre + 0.5) * narrowing) / total * (1 << 22));
}

static int blend_plain(const int *line, size_t stride, uint32_t from, uint32_t to, uint32_t at,
                       bool is_second)
{
    float place = (float)((at + 0.5) * (1 / ((double)to / from)) - 0.5);
    float part = place - floorf(place);
    long a = line[stride * (size_t)fminf(fmaxf(floorf(place), 0), (float)from - 1)];
    long b = line[stride * (size_t)fminf(fmaxf(floorf(place) + 1, 0), (float)from - 1)];
    a *= lrintf((1 - part) * 2048);
    b *= lrintf(part * 2048);
    return (int)(is_second ? (a / 65536 + b / 65536 + 2) / 4 : (a + b) / 16);
}

/* Frees `old`. */
static grid resize_axis(grid old, hr_filter filter, bool down, uint32_t to)
{
    uint32_t from = down ? old.height : old.width, lines = down ? old.width : old.height;
    grid new = {HR_NEW(int, (size_t)lines *to), down ? to : lines, down ? lines : to};
    size_t stride = down ? old.width : 1;
    long *weights = HR_NEW(long, from);
    for (uint32_t at = 0; at < to; at++) {
        if (filter != HR_FILTER_PLAIN_BILINEAR)
            weigh_all(filter, from, to, at, weights);
        for (size_t l = 0; l < lines; l++) {
            const int *line = old.at + (down ? l : l * from);
            long sum = 1 << 21;
            for (size_t i = 0; i < from; i++)
                sum += weights[i] * line[i * stride];
            new.at[down ? at * stride + l : l * to + at] =
                filter == HR_FILTER_PLAIN_BILINEAR ? blend_plain(line, stride, from, to, at, down)
                                                   : (int)HR_MIN(HR_MAX(sum, 0) >> 22, 255);
        }
    }
    free(weights);
    free(old.at);
    return new;
}

static grid resize_channel(const batch *data, size_t index, int channel)
{
    hr_picture picture = data->pictures.list.items[index];
    hr_placement to = data->placements[index];
    hr_filter filter = data->format.filter;
    size_t pixels = (size_t)picture.height * picture.width;
    grid plane = {HR_NEW(int, pixels), picture.height, picture.width};
    for (size_t i = 0; i < pixels; i++)
        plane.at[i] = data->pictures.pixels[picture.offset + 3 * i + (size_t)channel];
    if (filter != HR_FILTER_PLAIN_BILINEAR && picture.height > 100 * picture.width &&
        to.resized_height < picture.height)
        return resize_axis(resize_axis(plane, filter, true, to.resized_height), filter, false,
                           to.resized_width);
    return resize_axis(resize_axis(plane, filter, false, to.resized_width), filter, true,
                       to.resized_height);
}

/* `level` is negative for padding. */
static bool value_is_right(const hr_tensor_format *format, int channel, int level,
                           const void *tensor, size_t at)
{
    bool is_zero = level < 0 && format->pads_with_zero;
    level = level < 0 ? format->padding_level[channel] : level;
    if (format->type == HR_U8)
        return ((const uint8_t *)tensor)[at] == (is_zero ? 0 : level);
    float value =
        ((float)(level * format->scale) - format->mean[channel]) / format->deviation[channel];
    value = is_zero ? 0 : value;
    if (format->type == HR_F32)
        return ((const float *)tensor)[at] == value;
    int half = ((const uint16_t *)tensor)[at], exponent = half >> 10 & 31;
    double unit = ldexp(1, HR_MAX(exponent, 1) - 25);
    double size = ((half & 1023) + (exponent ? 1024 : 0)) * unit;
    return check_is_near(half >> 15 ? -size : size, value, unit / 2);
}

static size_t count_mistakes(const batch *data, size_t index, int channel, const void *tensor,
                             const uint8_t *mask)
{
    hr_placement to = data->placements[index];
    grid plane = resize_channel(data, index, data->format.bgr ? 2 - channel : channel);
    size_t pixels = hr_placement_pixels(to), mistakes = 0;
    for (size_t i = 0; i < pixels; i++) {
        long y = (long)(i / to.width) - to.top, x = (long)(i % to.width) - to.left;
        bool shown = y >= 0 && x >= 0 && y < plane.height && x < plane.width;
        size_t at =
            data->format.channels_last ? 3 * i + (size_t)channel : (size_t)channel * pixels + i;
        mistakes += mask[i] != shown ||
                    !value_is_right(&data->format, channel,
                                    shown ? plane.at[y * plane.width + x] : -1, tensor, at);
    }
    free(plane.at);
    return mistakes;
}

static void check_against_reference(checker *check, const batch *data, const char *tensor,
                                    const uint8_t *mask)
{
    for (size_t i = 0; i < data->pictures.list.count; i++) {
        size_t mistakes = 0;
        for (int channel = 0; channel < 3; channel++)
            mistakes += count_mistakes(data, i, channel, tensor, mask);
        check_that(check, check->paths, mistakes == 0, "picture %zu has %zu wrong values", i,
                   mistakes);
        tensor += hr_placement_pixels(data->placements[i]) * 3 * hr_type_size(data->format.type);
        mask += hr_placement_pixels(data->placements[i]);
    }
}

/* Makes the two outputs together, or each by itself. */
static void run_on_path(checker *check, const check_path *path, const batch *data,
                        check_array outputs[2])
{
    const hr_pictures *pictures = &data->pictures;
    hr_picture last = pictures->list.items[pictures->list.count - 1];
    check_array pixels = check_array_make(
        path, pictures->pixels, last.offset + hr_picture_bytes(last) + HR_PICTURE_ALIGNMENT);
    outputs[0] = check_array_make(path, NULL, data->pixels * 3 * hr_type_size(data->format.type));
    outputs[1] = check_array_make(path, NULL, data->pixels);
    hr_picture_view view = {pixels.data, pictures->list.items, pictures->list.count, false};
    bool apart = hr_random_below(&check->random, 4) == 0;
    hr_error error = {""};
    hr_status status = hr_preprocess(&path->exec, &data->format, view, data->placements,
                                     outputs[0].data, apart ? NULL : outputs[1].data, &error);
    if (status == HR_OK && apart)
        status = hr_preprocess(&path->exec, &data->format, view, data->placements, NULL,
                               outputs[1].data, &error);
    check_that(check, path, status == HR_OK, "%s", error.text);
    check_array_fetch(check, &outputs[0]);
    check_array_fetch(check, &outputs[1]);
    check_array_free(&pixels);
}

static void check_batch(checker *check, batch *data)
{
    check_array plain[2];
    run_on_path(check, check->paths, data, plain);
    check_against_reference(check, data, plain[0].host, plain[1].host);
    for (int p = 1; p < check->path_count; p++) {
        check_array other[2];
        run_on_path(check, &check->paths[p], data, other);
        for (int i = 0; i < 2; i++) {
            check_that(check, &check->paths[p],
                       memcmp(other[i].host, plain[i].host, plain[i].bytes) == 0,
                       "the %s differs from the plain path's", i ? "mask" : "tensor");
            check_array_free(&other[i]);
        }
    }
    check_array_free(&plain[0]);
    check_array_free(&plain[1]);
    hr_pictures_free(&data->pictures);
}

static uint32_t up_to(hr_random *random, uint32_t most)
{
    return 1 + (uint32_t)hr_random_below(random, most);
}

/* Half the pictures are black and white, which makes the sharper filters overshoot. */
static void add_picture(hr_random *random, batch *data, uint32_t height, uint32_t width,
                        uint32_t new_height, uint32_t new_width)
{
    hr_error error;
    if (hr_pictures_add(&data->pictures, height, width, &error) != HR_OK)
        abort();
    size_t index = data->pictures.list.count - 1;
    hr_picture picture = data->pictures.list.items[index];
    bool harsh = hr_random_below(random, 2);
    for (size_t i = 0; i < hr_picture_bytes(picture) + HR_PICTURE_ALIGNMENT; i++)
        data->pictures.pixels[picture.offset + i] =
            (uint8_t)(harsh ? 255 * hr_random_below(random, 2) : hr_random_bits(random));
    hr_placement to = {new_height, new_width, 0, 0, new_height, new_width};
    if (hr_random_below(random, 2)) {
        to.height = up_to(random, new_height + 20);
        to.width = up_to(random, new_width + 70);
        to.top = (int32_t)up_to(random, 24) - 7;
        to.left = (int32_t)up_to(random, 80) - 12;
    }
    data->placements[index] = to;
    data->pixels += hr_placement_pixels(to);
}

static hr_tensor_format choose_format(hr_random *random, hr_filter filter, int variant)
{
    static const hr_type types[] = {HR_F32, HR_F16, HR_U8};
    hr_tensor_format format = {.filter = filter,
                               .type = types[variant % 3],
                               .channels_last = variant / 3 % 2,
                               .bgr = hr_random_below(random, 3) == 0,
                               .scale = 1 / 255.0,
                               .pads_with_zero = hr_random_below(random, 2)};
    bool normalises = hr_random_below(random, 2);
    for (int c = 0; c < 3; c++) {
        format.mean[c] = normalises ? (float)hr_random_between(random, 0, 1) : 0;
        format.deviation[c] = normalises ? (float)hr_random_between(random, 0.1, 1) : 1;
        format.padding_level[c] = (uint8_t)hr_random_bits(random);
    }
    return format;
}

/* Heights and widths, before and after. */
static const uint32_t hard_sizes[][4] = {
    {1, 1, 5, 70},    {9, 70, 9, 70}, {40, 33, 17, 33}, {7, 130, 7, 30},
    {3, 131, 2, 30},  {300, 5, 3, 9}, {4, 700, 6, 9},   {410, 4, 37, 7},
    {20, 64, 10, 32}, {2, 2, 67, 3},  {30, 45, 1, 1},   {33, 129, 70, 129},
};

static void run(checker *check)
{
    hr_random *random = &check->random;
    for (int filter = 0; filter <= HR_FILTER_PLAIN_BILINEAR; filter++)
        for (int variant = 0; variant < 6; variant++) {
            check_case(check, "filter %d, variant %d", filter, variant);
            batch data = {.format = choose_format(random, (hr_filter)filter, variant + filter)};
            for (int i = 0; i < 2; i++) {
                const uint32_t *size = hard_sizes[2 * variant + i];
                add_picture(random, &data, up_to(random, 50), up_to(random, 150), up_to(random, 40),
                            up_to(random, 90));
                add_picture(random, &data, size[0], size[1], size[2], size[3]);
            }
            check_batch(check, &data);
        }

    /* On both sides of where eight outputs stop sharing a load, and then large enough to be stored
     * past the cache, with only some rows aligned. */
    check_case(check, "widths of the plain filter, and a large output");
    batch data = {.format = choose_format(random, HR_FILTER_PLAIN_BILINEAR, 0)};
    add_picture(random, &data, 3, 130, 2, 70);
    add_picture(random, &data, 3, 131, 2, 70);
    add_picture(random, &data, 9, 11, 420, 420);
    data.pixels -= hr_placement_pixels(data.placements[2]);
    data.placements[2] = (hr_placement){420, 420, 0, 0, 420, 420};
    data.pixels += hr_placement_pixels(data.placements[2]);
    check_batch(check, &data);
}

const kernel_check check_preprocess = {
    .kernel = "preprocess",
    .cuda_files = (const char *const[]){"preprocess/preprocess.cu", NULL},
    .run = run,
};
