#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/colour/colour.h"
#include "tests/kernels/check.h"

typedef struct {
    hr_yuv yuv; /* on the host */
    size_t plane_bytes[3];
} picture;

static picture random_picture(checker *check, hr_yuv yuv)
{
    picture made = {0};
    size_t sample_bytes = yuv.depth > 8 ? 2 : 1;
    for (int plane = 0; plane < (yuv.interleaved ? 2 : 3); plane++) {
        size_t columns = plane ? HR_DIVIDE_UP(yuv.width, 1U << yuv.chroma_shift_x) : yuv.width;
        size_t rows = plane ? HR_DIVIDE_UP(yuv.height, 1U << yuv.chroma_shift_y) : yuv.height;
        columns *= plane && yuv.interleaved ? 2 : 1;
        size_t pitch = columns + hr_random_below(&check->random, 5);
        size_t samples = pitch * (rows - 1) + columns;
        uint8_t *bytes = hr_alloc(samples, sample_bytes);
        for (size_t i = 0; i < samples; i++) {
            uint64_t top = (1U << yuv.depth) - 1, kind = hr_random_below(&check->random, 8);
            uint64_t value = kind < 2 ? kind * top : hr_random_below(&check->random, top + 1);
            if (yuv.depth > 8)
                ((uint16_t *)bytes)[i] = (uint16_t)(value << yuv.unused_low_bits);
            else
                bytes[i] = (uint8_t)value;
        }
        yuv.planes[plane] = bytes;
        yuv.pitches[plane] = pitch * sample_bytes;
        made.plane_bytes[plane] = samples * sample_bytes;
    }
    made.yuv = yuv;
    return made;
}

static double sample_at(const hr_yuv *yuv, int plane, size_t column, size_t row)
{
    const uint8_t *bytes = yuv->planes[plane] + row * yuv->pitches[plane];
    return yuv->depth > 8 ? ((const uint16_t *)bytes)[column] >> yuv->unused_low_bits
                          : bytes[column];
}

static double chroma_at(const hr_yuv *yuv, int plane, size_t column, size_t y)
{
    if (!yuv->blends_rows)
        return sample_at(yuv, plane, column, y >> yuv->chroma_shift_y);
    double row = fmin(fmax(((double)y - 0.5) / 2, 0), (yuv->height - 1) >> 1);
    double above = sample_at(yuv, plane, column, (size_t)floor(row));
    return above + (row - floor(row)) * (sample_at(yuv, plane, column, (size_t)ceil(row)) - above);
}

/* The equations of ITU-T H.273. */
static void exact_colour(const hr_yuv *yuv, size_t x, size_t y, double rgb[3])
{
    size_t column = x >> yuv->chroma_shift_x;
    double level = 1 << (yuv->depth - 8), top = (1 << yuv->depth) - 1;
    double u = chroma_at(yuv, 1, yuv->interleaved ? 2 * column : column, y);
    double v =
        yuv->interleaved ? chroma_at(yuv, 1, 2 * column + 1, y) : chroma_at(yuv, 2, column, y);
    double luma = sample_at(yuv, 0, x, y), chroma_span = yuv->full_range ? top : 224 * level;
    luma = yuv->full_range ? luma / top : (luma / level - 16) / 219;
    rgb[0] = luma + 2 * (1 - yuv->red_weight) * (v - 128 * level) / chroma_span;
    rgb[2] = luma + 2 * (1 - yuv->blue_weight) * (u - 128 * level) / chroma_span;
    rgb[1] = (luma - yuv->red_weight * rgb[0] - yuv->blue_weight * rgb[2]) /
             (1 - yuv->red_weight - yuv->blue_weight);
}

static double worst_error(const hr_yuv *yuv, hr_turn turn, const uint8_t *rgb)
{
    size_t height = turn.transposed ? yuv->width : yuv->height;
    size_t width = turn.transposed ? yuv->height : yuv->width;
    double worst = 0, exact[3];
    for (size_t i = 0; i < height * width; i++) {
        size_t x = turn.flips_x ? width - 1 - i % width : i % width;
        size_t y = turn.flips_y ? height - 1 - i / width : i / width;
        exact_colour(yuv, turn.transposed ? y : x, turn.transposed ? x : y, exact);
        for (int c = 0; c < 3; c++)
            worst = fmax(worst, fabs(rgb[3 * i + c] - 255 * fmin(fmax(exact[c], 0), 1)));
    }
    return worst;
}

static check_array convert(checker *check, const check_path *path, const picture *given,
                           hr_turn turn)
{
    hr_yuv yuv = given->yuv;
    check_array planes[3] = {{0}};
    for (int i = 0; i < 3 && given->plane_bytes[i]; i++) {
        planes[i] = check_array_make(path, yuv.planes[i], given->plane_bytes[i]);
        yuv.planes[i] = planes[i].data;
    }
    check_array rgb = check_array_make(path, NULL, 3 * (size_t)yuv.height * yuv.width);
    hr_error error = {""};
    hr_status status = hr_yuv_to_rgb(&path->exec, &yuv, turn, rgb.data, &error);
    check_that(check, path, status == HR_OK, "%s", error.text);
    check_array_fetch(check, &rgb);
    for (int i = 0; i < 3; i++)
        check_array_free(&planes[i]);
    return rgb;
}

static void check_picture(checker *check, const picture *given, hr_turn turn)
{
    const check_path *plain = &check->paths[0];
    check_array first = convert(check, plain, given, turn);
    double worst = worst_error(&given->yuv, turn, first.host);
    check_that(check, plain, worst <= 0.55, "a value is %g from the exact one", worst);
    for (int i = 1; i < check->path_count; i++) {
        check_array other = convert(check, &check->paths[i], given, turn);
        check_that(check, &check->paths[i], memcmp(first.host, other.host, first.bytes) == 0,
                   "differs from the plain path");
        check_array_free(&other);
    }
    check_array stored = convert(check, plain, given, (hr_turn){0});
    uint8_t *turned = hr_alloc(first.bytes, 1);
    hr_turn_rgb(stored.host, given->yuv.height, given->yuv.width, turn, turned);
    check_that(check, plain, memcmp(first.host, turned, first.bytes) == 0, "turning RGB differs");
    free(turned);
    check_array_free(&stored);
    check_array_free(&first);
}

static void run(checker *check)
{
    static const uint32_t sizes[][2] = {{1, 1}, {5, 31}, {8, 32}, {33, 67}, {68, 164}, {2, 1057}};
    static const double weights[][2] = {{0.299, 0.114}, {0.2126, 0.0722}, {0.2627, 0.0593}};
    static const int depths[] = {8, 8, 10, 12, 16};
    for (int i = 0; i < 8 * 4 * 3; i++) {
        hr_turn turn = {i & 1, i & 2, i & 4};
        int layout = i / 8 % 4; /* 4:4:4, 4:2:2, 4:2:0, and that with pairs */
        const uint32_t *size = sizes[hr_random_below(&check->random, HR_COUNT_OF(sizes))];
        const double *weight = weights[i / 32];
        int depth = depths[hr_random_below(&check->random, HR_COUNT_OF(depths))];
        check_case(check, "%ux%u, %d bits, layout %d, turn %d", size[1], size[0], depth, layout,
                   i % 8);
        picture given = random_picture(
            check, (hr_yuv){.height = size[0],
                            .width = size[1],
                            .depth = depth,
                            .unused_low_bits = layout == 3 && depth > 8 ? 16 - depth : 0,
                            .chroma_shift_x = layout > 0,
                            .chroma_shift_y = layout > 1,
                            .interleaved = layout == 3,
                            .blends_rows = layout > 1 && depth > 8 && !turn.transposed,
                            .full_range = hr_random_below(&check->random, 2),
                            .red_weight = weight[0],
                            .blue_weight = weight[1]});
        check_picture(check, &given, turn);
        for (int plane = 0; plane < 3; plane++)
            free((void *)given.yuv.planes[plane]);
    }
}

const kernel_check check_colour = {"colour", (const char *const[]){"colour/colour.cu", NULL}, run};
