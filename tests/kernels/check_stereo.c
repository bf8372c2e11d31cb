/* Stereo matching against the method written out plainly, and against a scene's true disparity. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/stereo/stereo.h"
#include "tests/kernels/check.h"

enum { NONE = -1000, STEPS = 64 };

typedef struct {
    int height, width, disparities;
    const uint8_t *rgb[2];
    int *costs, *totals, *steps;
} reference;

static int clamped(int value, int count)
{
    return HR_MIN(HR_MAX(value, 0), count - 1);
}

static int grey_at(const reference *r, int eye, int x, int y)
{
    const uint8_t *p = r->rgb[eye] + 3 * (clamped(y, r->height) * r->width + clamped(x, r->width));
    return (77 * p[0] + 150 * p[1] + 29 * p[2] + 128) / 256;
}

static bool is_inside(const reference *r, int x, int y)
{
    return x >= 0 && x < r->width && y >= 0 && y < r->height;
}

static int centre_at(const reference *r, int eye, int x, int y)
{
    int around = grey_at(r, eye, x - 1, y) + grey_at(r, eye, x + 1, y) + grey_at(r, eye, x, y - 1) +
                 grey_at(r, eye, x, y + 1);
    return (4 * grey_at(r, eye, x, y) + around + 4) / 8;
}

static int cost_of(const reference *r, int x, int y, int d)
{
    static const int rows[] = {-3, -1, 0, 1, 3};
    int cost = 0, clear = 0, left = centre_at(r, 0, x, y), right = centre_at(r, 1, x - d, y);
    for (int i = 0; i < 25; i++) {
        int u = x + i % 5 - 2, v = y + rows[i / 5], own = grey_at(r, 0, u, v);
        if ((u == x && v == y) || abs(own - left) <= 1)
            continue;
        clear++;
        cost += d <= x && (own < left) != (grey_at(r, 1, u - d, v) < right);
    }
    return d <= x ? cost : (int)lround(clear / 3.);
}

static void add_path(const reference *r, int x, int y, int dx, int dy)
{
    int n = r->disparities, before[HR_MOST_DISPARITIES] = {0}, now[HR_MOST_DISPARITIES];
    for (; is_inside(r, x, y); x += dx, y += dy) {
        int edge = abs(grey_at(r, 0, x, y) - grey_at(r, 0, x - dx, y - dy)), least = before[0];
        for (int d = 0; d < n; d++)
            least = HR_MIN(least, before[d]);
        for (int d = 0, at = (y * r->width + x) * n; d < n; d++) {
            int best = least + HR_MAX(400 / (4 + edge), 13);
            for (int e = HR_MAX(d - 1, 0); e <= HR_MIN(d + 1, n - 1); e++)
                best = HR_MIN(best, before[e] + 11 * abs(e - d));
            now[d] = r->costs[at + d] + best - least;
            r->totals[at + d] = HR_MIN(r->totals[at + d] + now[d], 255);
        }
        memcpy(before, now, sizeof now[0] * (size_t)n);
    }
}

static void match_row(const reference *r, int y)
{
    int n = r->disparities, *best = HR_NEW(int, (size_t)r->width);
    const int *row = r->totals + y * r->width * n;
    for (int x = 0; x < r->width; x++)
        for (int d = 0; d < n; d++)
            best[x] = row[x * n + d] < row[x * n + best[x]] ? d : best[x];
    for (int x = 0; x < r->width; x++) {
        int d = best[x], rival = x;
        for (int u = r->width - 1; u >= 0; u--)
            if (u - best[u] == x - d && row[u * n + best[u]] <= row[rival * n + best[rival]] &&
                (u < rival || row[u * n + best[u]] < row[rival * n + best[rival]]))
                rival = u;
        const int *own = row + x * n + d;
        int slope = d > 0 && d < n - 1
                        ? HR_MAX(HR_MAX(own[-1], own[1]) - *own - 22, abs(own[-1] - own[1]))
                        : 0;
        double offset = slope ? (own[-1] - own[1]) * (STEPS / 2.) / slope : 0;
        r->steps[y * r->width + x] =
            d <= x && abs(rival - x) <= 1 ? (int)floor(d * STEPS + offset + 0.5) : NONE;
    }
    free(best);
}

static int at_or_none(const reference *r, const int *plane, int x, int y)
{
    return is_inside(r, x, y) ? plane[y * r->width + x] : NONE;
}

static int kept_at(const reference *r, int x, int y)
{
    int own = at_or_none(r, r->steps, x, y), grey = grey_at(r, 0, x, y);
    int support = 0, count = 0, sum = 0, texture = 0;
    for (int v = -2; v <= 2; v++) {
        for (int u = -2; u <= 2; u++) {
            int near = at_or_none(r, r->steps, x + u, y + v);
            count += abs(near - own) <= STEPS;
            sum += abs(near - own) <= STEPS ? near : 0;
            support += abs(at_or_none(r, r->steps, x + 2 * u, y + 2 * v) - own) <= 3 * STEPS / 2;
            texture += abs(grey_at(r, 0, x + u, y + v) - grey) > 1;
            texture += abs(grey_at(r, 0, x + 2 * u, y + 2 * v) - grey) > 1;
        }
    }
    return own != NONE && support >= 11 && texture ? (2 * sum + count) / (2 * count) : NONE;
}

static int background_at(const reference *r, const int *kept, int x, int y)
{
    int farthest = NONE;
    for (int way = -1; way <= 1 && is_inside(r, x, y); way += 2) {
        int u = x;
        while (is_inside(r, u, y) && kept[y * r->width + u] == NONE)
            u += way;
        int end = at_or_none(r, kept, u, y);
        farthest = farthest == NONE || (end != NONE && end < farthest) ? end : farthest;
    }
    return farthest;
}

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static int filled_at(const reference *r, const int *kept, int x, int y)
{
    int values[25], count = 0;
    for (int v = y - 8; v <= y + 8; v += 4)
        for (int u = x - 8; u <= x + 8; u += 4)
            if (abs(grey_at(r, 0, u, v) - grey_at(r, 0, x, y)) <= 20 &&
                (values[count] = background_at(r, kept, u, v)) != NONE)
                count++;
    qsort(values, (size_t)count, sizeof *values, compare_ints);
    return count ? values[(count - 1) / 2] : 0;
}

static void match_plainly(reference r, bool fills, float *disparity, uint8_t *valid)
{
    int pixels = r.height * r.width, *kept = HR_NEW(int, (size_t)pixels);
    r.costs = HR_NEW(int, (size_t)(pixels * r.disparities));
    r.totals = HR_NEW(int, (size_t)(pixels * r.disparities));
    r.steps = HR_NEW(int, (size_t)pixels);
    for (int i = 0; i < pixels * r.disparities; i++)
        r.costs[i] = cost_of(&r, i / r.disparities % r.width, i / r.disparities / r.width,
                             i % r.disparities);
    for (int x = 0; x < r.width; x++)
        add_path(&r, x, 0, 0, 1);
    for (int y = 0; y < r.height; y++) {
        add_path(&r, 0, y, 1, 0);
        add_path(&r, r.width - 1, y, -1, 0);
        match_row(&r, y);
    }
    for (int i = 0; i < pixels; i++)
        kept[i] = kept_at(&r, i % r.width, i / r.width);
    for (int i = 0; i < pixels; i++) {
        valid[i] = kept[i] != NONE;
        int steps = valid[i] || !fills ? kept[i] : filled_at(&r, kept, i % r.width, i / r.width);
        disparity[i] = steps == NONE ? NAN : (float)steps / STEPS;
    }
    free(kept);
    free(r.costs);
    free(r.totals);
    free(r.steps);
}

typedef enum { POST, NOISE, BLANK } content;

typedef struct {
    uint32_t height, width;
    int disparities;
    content shows;
    double wall; /* its disparity */
    size_t count;
} scene;

enum { POST_DISPARITY = 10 }; /* more than the wall's */

static bool is_on_post(const scene *s, double left_x)
{
    return left_x >= s->width * 0.7 && left_x < s->width * 0.7 + 14;
}

/* Random values every second pixel, and straight lines between them. */
static uint8_t texture_at(uint64_t seed, double x, uint32_t y)
{
    double cell = floor(x / 2), ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = (double)hr_random_below(&(hr_random){seed + y * 7919 + (uint64_t)cell + i}, 256);
    return (uint8_t)lround(ends[0] + (x / 2 - cell) * (ends[1] - ends[0]));
}

static void draw(checker *check, const scene *s, uint8_t *left, uint8_t *right)
{
    uint64_t wall = hr_random_bits(&check->random), post = hr_random_bits(&check->random);
    for (size_t i = 0; i < (size_t)3 * s->height * s->width; i++) {
        uint32_t x = (uint32_t)(i / 3 % s->width), y = (uint32_t)(i / 3 / s->width);
        double near = x + s->wall + POST_DISPARITY;
        left[i] = texture_at(is_on_post(s, x) ? post : wall, x, y);
        right[i] =
            is_on_post(s, near) ? texture_at(post, near, y) : texture_at(wall, x + s->wall, y);
        if (s->shows == NOISE)
            right[i] = (uint8_t)(hr_random_bits(&check->random) & 1 ? 255 : right[i] / 64);
        if (s->shows != POST)
            left[i] = s->shows == BLANK ? 255 : left[i] / 32;
    }
}

static void check_truth(checker *check, const scene *s, const float *disparity,
                        const uint8_t *valid)
{
    double error = 0;
    int seen = 0, found = 0, hidden = 0, invented = 0, any = 0;
    for (uint32_t i = 0; i < s->height * s->width; i++) {
        double x = i % s->width, truth = s->wall + (is_on_post(s, x) ? POST_DISPARITY : 0);
        bool is_hidden = x < truth || (!is_on_post(s, x) && is_on_post(s, x + POST_DISPARITY));
        bool is_found = !is_hidden && valid[i] && fabs(disparity[i] - truth) < 1;
        seen += !is_hidden;
        found += is_found;
        error += is_found ? fabs(disparity[i] - truth) : 0;
        hidden += is_hidden;
        invented += is_hidden && valid[i];
        any += valid[i];
    }
    if (s->shows == BLANK)
        check_that(check, check->paths, any == 0, "%d pixels without texture are valid", any);
    if (s->shows == POST && s->height >= 12 && s->width >= 64)
        check_that(check, check->paths,
                   found > 0.75 * seen && error < 0.2 * found && invented < 0.25 * hidden,
                   "%d of %d are found, %g px off, and %d of %d hidden ones are valid", found, seen,
                   error / found, invented, hidden);
}

static void check_on_path(checker *check, const check_path *path, const hr_pictures *pairs,
                          hr_stereo_args args, const float *disparity, const uint8_t *valid)
{
    size_t count = pairs->list.count * hr_picture_bytes(*pairs->list.items) / 3, wrong = 0;
    check_array pixels = check_array_make(path, pairs->pixels, pairs->used + HR_PICTURE_ALIGNMENT);
    check_array out[] = {check_array_make(path, NULL, count * sizeof(float)),
                         check_array_make(path, NULL, count),
                         check_array_make(path, NULL, count * sizeof(float))};
    args.disparity = out[0].data;
    args.valid = out[1].data;
    args.depth = out[2].data;
    hr_picture_view view = {pixels.data, pairs->list.items, pairs->list.count, false};
    hr_error error;
    check_that(check, path, hr_stereo(&path->exec, &view, &args, &error) == HR_OK, "it failed");
    for (size_t i = 0; i < HR_COUNT_OF(out); i++)
        check_array_fetch(check, &out[i]);
    check_that(check, path, memcmp(out[0].host, disparity, out[0].bytes) == 0,
               "disparities differ");
    check_that(check, path, memcmp(out[1].host, valid, count) == 0, "masks differ");
    for (size_t i = 0; i < count; i++) {
        float depth = disparity[i] > 2 ? 250 / (disparity[i] - 2) : NAN;
        wrong += !check_is_near(((const float *)out[2].host)[i], depth, 0);
    }
    check_that(check, path, wrong == 0, "%zu depths differ", wrong);
    for (size_t i = 0; i < HR_COUNT_OF(out); i++)
        check_array_free(&out[i]);
    check_array_free(&pixels);
}

static void check_scene(checker *check, const scene *s, bool fills)
{
    check_case(check, "%u x %u x %d, content %d, fill %d", s->width, s->height, s->disparities,
               s->shows, fills);
    size_t pixels = (size_t)s->height * s->width;
    float *disparity = HR_NEW(float, s->count *pixels);
    uint8_t *valid = HR_NEW(uint8_t, s->count * pixels);
    hr_pictures pairs = {.holds_pairs = true};
    hr_error error;
    for (size_t i = 0; i < s->count; i++) {
        if (hr_pictures_add(&pairs, s->height, s->width, &error) != HR_OK)
            abort();
        uint8_t *left = pairs.pixels + pairs.list.items[i].offset;
        uint8_t *right = pairs.pixels + hr_right_picture(pairs.list.items[i]).offset;
        draw(check, s, left, right);
        match_plainly(
            (reference){(int)s->height, (int)s->width, s->disparities, .rgb = {left, right}}, fills,
            disparity + i * pixels, valid + i * pixels);
    }
    check_truth(check, s, disparity, valid);
    hr_stereo_args args = {s->disparities, fills,
                           .camera = {.fx = 500, .cx = 30, .right_cx = 28, .baseline = 0.5}};
    for (int i = 0; i < check->path_count; i++)
        check_on_path(check, &check->paths[i], &pairs, args, disparity, valid);
    hr_pictures_free(&pairs);
    free(disparity);
    free(valid);
}

static void run(checker *check)
{
    static const scene scenes[] = {
        {20, 97, 32, POST, 4.5, 1}, {14, 80, 40, POST, 20.25, 1}, {6, 330, 256, POST, 225, 1},
        {5, 150, 128, POST, 70, 1}, {1, 1, 64, POST, 0, 1},       {6, 9, 1, POST, 0, 4},
        {520, 6, 3, POST, 1, 1},    {7, 33, 7, NOISE, 3, 1},      {9, 20, 16, BLANK, 0, 1},
        {5, 40, 70, NOISE, 2, 1},   {5, 17, 150, POST, 3, 1},     {5, 16, 192, POST, 1, 1},
        {5, 15, 200, POST, 2, 1}};
    for (size_t i = 0; i < HR_COUNT_OF(scenes); i++)
        check_scene(check, &scenes[i], i % 3 != 1);
}

const kernel_check check_stereo = {"stereo", (const char *const[]){"stereo/stereo.cu", NULL}, run};
