/* Rectifying against the lens models in polar form, with the C library's functions. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/rectify/rectify.h"
#include "tests/kernels/check.h"

/* Sampling at 1/32 of a pixel, on steps of up to 255 both ways, and rounding. */
static const double TOLERANCE = 2 * 255. / 64 + 0.5;

static void source_of(const hr_warp *warp, double *x, double *y)
{
    const double *m = warp->rays, *k = warp->distortion;
    double ray[3];
    for (int i = 0; i < 3; i++)
        ray[i] = m[3 * i] * *x + m[3 * i + 1] * *y + m[3 * i + 2];
    double angle = atan2(hypot(ray[0], ray[1]), ray[2]), way = atan2(ray[1], ray[0]);
    double r = tan(angle), bent = angle, u = 0, v = 0;
    for (int i = 0; i < 4; i++)
        bent += k[i] * pow(angle, 3 + 2 * i);
    if (warp->kind == HR_WARP_POLYNOMIAL) {
        bent = (r + k[0] * pow(r, 3) + k[1] * pow(r, 5) + k[4] * pow(r, 7)) /
               (1 + k[5] * pow(r, 2) + k[6] * pow(r, 4) + k[7] * pow(r, 6));
        u = r * r * (k[2] * sin(2 * way) + k[3] * (2 + cos(2 * way)) + k[8] + k[9] * r * r);
        v = r * r * (k[2] * (2 - cos(2 * way)) + k[3] * sin(2 * way) + k[10] + k[11] * r * r);
    }
    u += bent * cos(way);
    v += bent * sin(way);
    *x = ray[2] > 0 ? warp->fx * u + warp->skew * v + warp->cx : -9;
    *y = warp->fy * v + warp->cy;
}

static double colour_at(const uint8_t *rgb, hr_picture size, double x, double y)
{
    double sum = 0;
    for (int corner = 0; corner < 4; corner++) {
        double u = floor(x) + (corner & 1), v = floor(y) + (corner >> 1);
        if (u >= 0 && u < size.width && v >= 0 && v < size.height)
            sum += (1 - fabs(x - u)) * (1 - fabs(y - v)) * rgb[3 * (size_t)(v * size.width + u)];
    }
    return sum;
}

static size_t count_wrong(const hr_warp *warp, hr_picture size, const uint8_t *taken,
                          const uint8_t *rectified)
{
    size_t wrong = 0;
    for (size_t i = 0; i < hr_picture_bytes(size); i++) {
        size_t row = i / 3 / size.width;
        double x = (double)(i / 3 % size.width), y = (double)row;
        if (warp->kind != HR_NO_WARP)
            source_of(warp, &x, &y);
        wrong += !check_is_near(rectified[size.offset + i],
                                colour_at(taken + size.offset + i % 3, size, x, y),
                                warp->kind == HR_NO_WARP ? 0 : TOLERANCE);
    }
    return wrong;
}

static hr_warp random_warp(checker *check, hr_warp_kind kind, hr_picture size, double turn)
{
    double focal = 0.5 * size.width, cx = size.width / 2., cy = size.height / 2.;
    double c = cos(turn), s = sin(turn);
    hr_warp warp = {kind,
                    {c, 0, s * focal - c * cx, 0, 1, -cy, -s, 0, c * focal + s * cx},
                    .fx = 1.1 * focal,
                    .fy = 1.2 * focal,
                    .cx = cx + 0.3,
                    .cy = cy - 0.7,
                    .skew = 0.2};
    for (int i = 0; i < HR_DISTORTION_TERMS; i++)
        warp.distortion[i] = hr_random_between(&check->random, i >= 5 && i < 8 ? 0 : -0.05, 0.05);
    return warp;
}

/* Twice, as the second call finds its taps ready. The caller frees the pixels. */
static uint8_t *rectify_on(checker *check, const check_path *path, const hr_rig *rig,
                           const hr_pictures *taken)
{
    check_array pixels = check_array_make(path, taken->pixels, taken->used + HR_PICTURE_ALIGNMENT);
    hr_picture_view view = {pixels.data, taken->list.items + 1, taken->list.count - 1, true};
    check_array out = check_array_make(path, NULL, taken->used + HR_PICTURE_ALIGNMENT);
    hr_rectifier rectifier = {.rig = *rig};
    for (int i = 0; i < 2; i++) {
        hr_pictures rectified = {.stream = path->exec.stream,
                                 .pixels = out.data,
                                 .capacity = out.bytes,
                                 .holds_pairs = taken->holds_pairs};
        hr_error error;
        check_that(check, path,
                   hr_rectify(&path->exec, &rectifier, &view, &rectified, &error) == HR_OK &&
                       rectified.used == taken->used,
                   "it failed");
        free(rectified.list.items);
    }
    check_array_fetch(check, &out);
    uint8_t *copy = memcpy(HR_NEW(uint8_t, taken->used), out.host, taken->used);
    hr_rectifier_free(&rectifier);
    check_array_free(&out);
    check_array_free(&pixels);
    return copy;
}

static void check_rig(checker *check, const hr_rig *rig, hr_picture size, size_t count,
                      bool is_pair)
{
    hr_pictures taken = {.holds_pairs = is_pair};
    hr_error error;
    for (size_t i = 0; i < count; i++)
        if (hr_pictures_add(&taken, size.height, size.width, &error) != HR_OK)
            abort();
    for (size_t i = 0; i < taken.used; i++)
        taken.pixels[i] = (uint8_t)hr_random_bits(&check->random);
    uint8_t *plain = rectify_on(check, check->paths, rig, &taken);
    size_t wrong = 0;
    for (const hr_picture *left = taken.list.items; left < taken.list.items + count; left++) {
        wrong += count_wrong(&rig->warps[HR_LEFT], *left, taken.pixels, plain);
        if (is_pair)
            wrong +=
                count_wrong(&rig->warps[HR_RIGHT], hr_right_picture(*left), taken.pixels, plain);
    }
    check_that(check, check->paths, wrong == 0, "%zu values are wrong", wrong);
    for (int i = 1; i < check->path_count; i++) {
        uint8_t *other = rectify_on(check, &check->paths[i], rig, &taken);
        check_that(check, &check->paths[i], memcmp(other, plain, taken.used) == 0, "bits differ");
        free(other);
    }
    free(plain);
    hr_pictures_free(&taken);
}

static void run(checker *check)
{
    static const hr_picture sizes[] = {{0, 37, 53}, {0, 1, 1}, {0, 3, 5}};
    for (size_t i = 0; i < HR_COUNT_OF(sizes); i++) {
        for (int kind = HR_NO_WARP; kind <= HR_WARP_EQUIDISTANT; kind++) {
            check_case(check, "%u x %u, kind %d", sizes[i].width, sizes[i].height, kind);
            hr_rig rig = {.warps = {random_warp(check, (hr_warp_kind)kind, sizes[i], 0.03),
                                    random_warp(check, HR_WARP_EQUIDISTANT, sizes[i], kind * 0.6)}};
            check_rig(check, &rig, sizes[i], i == 2 ? 70 : 2, i != 1);
        }
    }
}

const kernel_check check_rectify = {"rectify", (const char *const[]){"rectify/rectify.cu", NULL},
                                    run};
