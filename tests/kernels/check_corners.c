/* Pyramids, corners, descriptors and the following of features, on a texture that is known between
 * the pixels too. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "kernels/slam/features.h"
#include "tests/kernels/check.h"

enum { WAVES = 24, MOST_SPOTS = 24 };

typedef struct {
    uint32_t height, width;
    int32_t cell;
    double contrast;
} shape;

/* The second picture is the first, grown about its middle, shifted and dimmed. The third is the
 * first as the right camera sees it. */
static const double GROWTH = 1.06, SHIFT_X = 4.3, SHIFT_Y = -2.6, DISPARITY = 7.4;

typedef struct {
    checker *check;
    const check_path *path;
    shape size;
    hr_pyramid pyramids[3];
    hr_bytes results; /* all that must be the same on every path */
    hr_error error;
} trial;

static uint8_t *paint(hr_random *random, shape size, size_t stride)
{
    double waves[WAVES][3];
    for (int i = 0; i < WAVES; i++) {
        double angle = 2.4 * i, rate = 0.1 + 0.03 * i;
        waves[i][0] = rate * cos(angle);
        waves[i][1] = rate * sin(angle);
        waves[i][2] = hr_random_between(random, 0, 7);
    }
    uint8_t *pixels = HR_NEW(uint8_t, 3 * stride + HR_PICTURE_ALIGNMENT);
    for (size_t i = 0, count = (size_t)size.height * size.width; i < 3 * count; i++) {
        size_t picture = i / count, row = i % count / size.width;
        double x = (double)(i % size.width), y = (double)row, sum = 0;
        if (picture == 1) {
            x = (x - SHIFT_X - size.width / 2.0) / GROWTH + size.width / 2.0;
            y = (y - SHIFT_Y - size.height / 2.0) / GROWTH + size.height / 2.0;
        }
        x += picture == 2 ? DISPARITY : 0;
        for (int k = 0; k < WAVES && size.contrast > 0; k++)
            sum += sin(waves[k][0] * x + waves[k][1] * y + waves[k][2]);
        double grey = picture == 1 ? 100 + 0.7 * size.contrast * sum : 128 + size.contrast * sum;
        memset(pixels + picture * stride + 3 * (i % count), (int)fmin(fmax(grey + 0.5, 0), 255), 3);
    }
    return pixels;
}

static bool succeeds(trial *t, hr_status status)
{
    return check_that(t->check, t->path, status == HR_OK, "%s", t->error.text);
}

/* A copy on the host, for the caller to free. */
static hr_plane fetch(trial *t, hr_plane plane)
{
    size_t bytes = (size_t)plane.width * plane.height;
    uint8_t *copy = HR_NEW(uint8_t, bytes);
    if (t->path->exec.stream)
        succeeds(t, hr_download(t->path->exec.stream, copy, plane.pixels, bytes, &t->error));
    else
        memcpy(copy, plane.pixels, bytes);
    hr_put(&t->results, copy, bytes);
    return (hr_plane){copy, plane.width, plane.height};
}

static int at(hr_plane plane, int x, int y)
{
    return plane.pixels[HR_MIN(HR_MAX(y, 0), plane.height - 1) * plane.width +
                        HR_MIN(HR_MAX(x, 0), plane.width - 1)];
}

static int smoothed(hr_plane plane, int x, int y, int step)
{
    double sum = 0;
    for (int i = 0; i < 9; i++)
        sum += at(plane, x + (i % 3 - 1) * step, y + (i / 3 - 1) * step) * (i % 3 == 1 ? 2 : 1) *
               (i / 3 == 1 ? 2 : 1);
    return (int)round(sum / 16);
}

static void check_planes(trial *t, const uint8_t *rgb, hr_plane fine)
{
    const hr_pyramid *p = t->pyramids;
    hr_plane grey = fetch(t, p->grey), half = fetch(t, p->levels[1]), soft = fetch(t, p->soft);
    free(fetch(t, p->levels[2]).pixels);
    int wrong = 0;
    for (int y = 0; y < fine.height; y++)
        for (int x = 0; x < fine.width; x++) {
            int four =
                at(fine, x, y) + at(fine, x + 1, y) + at(fine, x, y + 1) + at(fine, x + 1, y + 1);
            bool has_half = x % 2 + y % 2 == 0 && x / 2 < half.width && y / 2 < half.height;
            wrong += at(grey, x, y) != rgb[3 * (y * fine.width + x)] ||
                     at(fine, x, y) != smoothed(grey, x, y, 1) ||
                     at(soft, x, y) != smoothed(fine, x, y, 2) ||
                     (has_half && at(half, x / 2, y / 2) != (int)round(four / 4.0));
        }
    check_that(t->check, t->path, wrong == 0, "%d pixels of the pyramid are wrong", wrong);
    free(grey.pixels);
    free(half.pixels);
    free(soft.pixels);
}

static double strength_at(hr_plane plane, int x, int y)
{
    double xx = 0, xy = 0, yy = 0;
    for (int i = 0; i < 25; i++) {
        int u = x + i % 5 - 2, v = y + i / 5 - 2;
        double dx = at(plane, u + 1, v) - at(plane, u - 1, v);
        double dy = at(plane, u, v + 1) - at(plane, u, v - 1);
        xx += dx * dx;
        xy += dx * dy;
        yy += dy * dy;
    }
    return (xx + yy) / 2 - sqrt((xx + yy) * (xx + yy) / 4 - (xx * yy - xy * xy));
}

/* Of the local maxima that stand out by more than rounding, none in the cell may be stronger. */
static void check_corner(trial *t, hr_plane plane, int left, int top, hr_corner corner)
{
    int right = HR_MIN(left + t->size.cell, plane.width - HR_CORNER_MARGIN);
    int bottom = HR_MIN(top + t->size.cell, plane.height - HR_CORNER_MARGIN);
    bool holds = corner.strength == 0 ||
                 (corner.x >= left && corner.x < right && corner.y >= top && corner.y < bottom &&
                  fabs(strength_at(plane, corner.x, corner.y) - corner.strength) < 2);
    for (int y = top; y < bottom; y++)
        for (int x = left; x < right; x++) {
            double own = strength_at(plane, x, y);
            bool beats = own > corner.strength + 2;
            for (int i = 0; i < 9 && beats; i++)
                beats = i == 4 || own > strength_at(plane, x + i % 3 - 1, y + i / 3 - 1) + 2;
            holds &= !beats;
        }
    check_that(t->check, t->path, holds, "the cell at %d, %d has the wrong corner", left, top);
}

static size_t find_spots(trial *t, hr_plane fine, hr_spot *spots)
{
    int32_t cell = t->size.cell, across = hr_cells_along(fine.width, cell);
    size_t cells = (size_t)across * hr_cells_along(fine.height, cell), count = 0;
    hr_corner *corners = HR_NEW(hr_corner, cells);
    succeeds(t, hr_find_corners(&t->path->exec, t->pyramids->levels[0], cell, corners, &t->error));
    hr_put(&t->results, corners, cells * sizeof *corners);
    for (int i = 0; i < (int)cells; i++) {
        hr_corner c = corners[i];
        check_corner(t, fine, HR_CORNER_MARGIN + i % across * cell,
                     HR_CORNER_MARGIN + i / across * cell, c);
        if (c.strength > 500 && count < MOST_SPOTS && HR_MIN(c.x, c.y) > 18 &&
            HR_MIN(fine.width - c.x, fine.height - c.y) > 18)
            spots[count++] = (hr_spot){(float)c.x + 0.25F, (float)c.y - 0.4F};
    }
    free(corners);
    return count;
}

static hr_spot moved(shape size, hr_spot spot)
{
    return (hr_spot){(float)((spot.x - size.width / 2.0) * GROWTH + size.width / 2.0 + SHIFT_X),
                     (float)((spot.y - size.height / 2.0) * GROWTH + size.height / 2.0 + SHIFT_Y)};
}

/* The last spot lies in the picture's very corner, and may give anything that is the same bits. */
static void check_following(trial *t, const hr_spot *spots, size_t count)
{
    const hr_exec *exec = &t->path->exec;
    hr_look looks[MOST_SPOTS + 1];
    hr_pursuit pursuits[MOST_SPOTS + 1];
    hr_warp found[MOST_SPOTS + 1];
    hr_spot truth[MOST_SPOTS + 1];
    hr_descriptor before[MOST_SPOTS + 1], after[MOST_SPOTS + 1];
    succeeds(t, hr_cut_looks(exec, t->pyramids, spots, count + 1, looks, &t->error));
    for (size_t i = 0; i <= count; i++) {
        truth[i] = moved(t->size, spots[i]);
        float off = i % 2 ? 4 : 1;
        hr_warp guess = {{truth[i].x + off, truth[i].y - off}, 1, 0, 0, 1, 0};
        pursuits[i] = (hr_pursuit){looks[i], guess, i % 2 ? 2 : 0};
    }
    succeeds(t, hr_pursue(exec, &t->pyramids[1], pursuits, count + 1, found, &t->error));
    succeeds(t, hr_describe_spots(exec, t->pyramids, spots, count + 1, before, &t->error));
    succeeds(t, hr_describe_spots(exec, &t->pyramids[1], truth, count + 1, after, &t->error));
    size_t right = 0, alike = 0, unlike = 0;
    for (size_t i = 0; i < count; i++) {
        right += hypotf(found[i].spot.x - truth[i].x, found[i].spot.y - truth[i].y) < 0.1F &&
                 found[i].likeness > 0.98F && found[i].xx + found[i].yy > 2.03F;
        alike += hr_descriptor_distance(&before[i], &after[i]) < 50;
        unlike += hr_descriptor_distance(&before[i], &after[(i + count / 2) % count]) > 64;
    }
    check_that(t->check, t->path, 5 * HR_MIN(right, HR_MIN(alike, unlike)) >= 4 * count,
               "of %zu features %zu were found, %zu alike and %zu unlike others", count, right,
               alike, unlike);
    hr_put(&t->results, looks, (count + 1) * sizeof *looks);
    hr_put(&t->results, found, (count + 1) * sizeof *found);
    hr_put(&t->results, before, (count + 1) * sizeof *before);
}

static void check_disparities(trial *t, const hr_spot *spots, size_t count)
{
    hr_row_search searches[MOST_SPOTS + 1] = {{{7, 7}, 20, 30}};
    float found[MOST_SPOTS + 1];
    for (size_t i = 0; i < count; i++)
        searches[i + 1] = (hr_row_search){spots[i], i % 2 ? -500 : 3, i % 2 ? 500 : 12};
    succeeds(t,
             hr_find_disparities(&t->path->exec, t->pyramids[0].levels[0], t->pyramids[2].levels[0],
                                 searches, count + 1, found, &t->error));
    size_t right = 0;
    for (size_t i = 1; i <= count; i++)
        right += fabs(found[i] - DISPARITY) < 0.08;
    check_that(t->check, t->path, isnan(found[0]) && 5 * right >= 4 * count,
               "%zu of %zu disparities are right", right, count);
    hr_put(&t->results, found, (count + 1) * sizeof *found);
}

static void run_trial(trial *t, const uint8_t *rgb, size_t stride)
{
    const hr_exec *exec = &t->path->exec;
    check_array pixels = check_array_make(t->path, rgb, 3 * stride + HR_PICTURE_ALIGNMENT);
    for (size_t i = 0; i < 3; i++) {
        hr_picture picture = {i * stride, t->size.height, t->size.width};
        succeeds(
            t, hr_pyramid_create(exec, picture.height, picture.width, &t->pyramids[i], &t->error));
        succeeds(t,
                 hr_pyramid_fill(exec, pixels.data, picture, i == 2, &t->pyramids[i], &t->error));
    }
    hr_plane fine = fetch(t, t->pyramids->levels[0]);
    check_planes(t, rgb, fine);
    hr_spot spots[MOST_SPOTS + 1];
    size_t count = find_spots(t, fine, spots);
    check_that(t->check, t->path, t->size.height < 64 || (count >= 16) == (t->size.contrast > 0),
               "%zu corners", count);
    spots[count] = (hr_spot){0, (float)t->size.height - 1};
    check_following(t, spots, count);
    check_disparities(t, spots, count);
    free(fine.pixels);
    for (size_t i = 0; i < 3; i++)
        hr_pyramid_free(exec, &t->pyramids[i]);
    check_array_fetch(t->check, &pixels);
    check_array_free(&pixels);
}

static void run(checker *check)
{
    static const shape shapes[] = {{75, 141, 11, 9}, {32, 33, 6, 60}, {64, 64, 40, 0}};
    for (const shape *size = shapes; size < shapes + HR_COUNT_OF(shapes); size++) {
        check_case(check, "%u x %u, contrast %g", size->width, size->height, size->contrast);
        size_t stride = hr_right_picture((hr_picture){0, size->height, size->width}).offset;
        uint8_t *rgb = paint(&check->random, *size, stride);
        hr_bytes first = {0};
        for (int i = 0; i < check->path_count; i++) {
            trial t = {check, &check->paths[i], .size = *size};
            run_trial(&t, rgb, stride);
            if (i == 0)
                hr_put(&first, t.results.items, t.results.count);
            check_that(check, t.path,
                       first.count == t.results.count &&
                           memcmp(first.items, t.results.items, first.count) == 0,
                       "its bits differ from the plain path's");
            free(t.results.items);
        }
        free(first.items);
        free(rgb);
    }
}

const kernel_check check_corners = {
    "corners", (const char *const[]){"slam/pyramid.cu", "slam/features.cu", NULL}, run};
