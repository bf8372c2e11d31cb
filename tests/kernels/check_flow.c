/* Frames are drawn from a formula, so the true flow is known. Differences are summed in doubles. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/flow/difference.h"
#include "kernels/flow/flow.h"
#include "tests/kernels/check.h"

enum { WAVES = 24 };

typedef struct {
    const char *name;
    uint32_t width, height, frames;
    double u, v, zoom; /* each frame moves by (u, v) + zoom x its place from the middle */
    double contrast, noise, brightening;
    double tolerance; /* of the mean end-point error */
    hr_flow_quality quality;
    bool cpu_only; /* too slow for the simulated device */
} scene;

static void draw(checker *check, const scene *s, hr_pictures *pictures)
{
    /* Fixed, so that the tolerances hold for every seed; the noise varies. */
    hr_random texture = {7};
    double waves[WAVES][3];
    for (int i = 0; i < WAVES; i++) {
        double frequency = 1.1 * pow(0.85, i), angle = hr_random_between(&texture, 0, 2 * M_PI);
        waves[i][0] = frequency * cos(angle);
        waves[i][1] = frequency * sin(angle);
        waves[i][2] = hr_random_between(&texture, 0, 2 * M_PI);
    }
    for (uint32_t frame = 0; frame < s->frames; frame++) {
        hr_error error;
        if (hr_pictures_add(pictures, s->height, s->width, &error) != HR_OK)
            abort();
        uint8_t *rgb = pictures->pixels + pictures->list.items[frame].offset;
        for (uint32_t at = 0; at < s->width * s->height; at++) {
            uint32_t row = at / s->width;
            double x = at % s->width - s->width / 2.0, y = row - s->height / 2.0;
            for (uint32_t back = 0; back < frame; back++) {
                x = (x - s->u) / (1 + s->zoom);
                y = (y - s->v) / (1 + s->zoom);
            }
            double grey = 120 + s->brightening * frame;
            for (int i = 0; i < WAVES; i++)
                grey +=
                    s->contrast * sinf((float)(waves[i][0] * x + waves[i][1] * y + waves[i][2]));
            for (int channel = 0; channel < 3; channel++)
                *rgb++ = (uint8_t)fmin(
                    fmax(grey + hr_random_between(&check->random, -s->noise, s->noise), 0), 255);
        }
    }
}

static check_array upload(const check_path *path, const hr_pictures *pictures)
{
    return check_array_make(path, pictures->pixels, pictures->used + HR_PICTURE_ALIGNMENT);
}

typedef struct {
    check_array fields, magnitudes;
} flow_result;

/* In two batches, the second from frame `cut` on, which keeps only the magnitudes if asked to. */
static flow_result compute_flow(checker *check, const check_path *path, const scene *s,
                                const hr_pictures *pictures, size_t cut, bool without_fields)
{
    size_t values = 2 * (size_t)s->width * s->height;
    check_array pixels = upload(path, pictures);
    flow_result r = {check_array_make(path, NULL, s->frames * values * sizeof(float)),
                     check_array_make(path, NULL, s->frames * sizeof(double))};
    const hr_picture_view views[] = {
        {pixels.data, pictures->list.items, cut, false},
        {pixels.data, pictures->list.items + cut, s->frames - cut, true}};
    hr_scratch scratch = {0};
    for (size_t i = 0; i < 2; i++) {
        hr_error error = {""};
        float *fields = without_fields ? NULL : (float *)r.fields.data + i * cut * values;
        hr_status status = hr_flow(&path->exec, &views[i], s->quality, &scratch, fields,
                                   (double *)r.magnitudes.data + i * cut, &error);
        check_that(check, path, status == HR_OK, "%s", error.text);
    }
    free(scratch.memory);
    check_array_fetch(check, &r.fields);
    check_array_fetch(check, &r.magnitudes);
    check_array_free(&pixels);
    return r;
}

static void free_result(flow_result *r)
{
    check_array_free(&r->fields);
    check_array_free(&r->magnitudes);
}

static void check_against_truth(checker *check, const scene *s, const flow_result *r)
{
    const float *flow = r->fields.host;
    const double *magnitudes = r->magnitudes.host;
    uint32_t pixels = s->width * s->height;
    for (uint32_t frame = 0; frame < s->frames; frame++) {
        double miss = 0, length = 0;
        uint32_t unknown = 0;
        for (uint32_t at = 0; at < pixels; at++, flow += 2) {
            uint32_t row = at / s->width;
            miss += hypot(flow[0] - s->u - s->zoom * (at % s->width - s->width / 2.0),
                          flow[1] - s->v - s->zoom * (row - s->height / 2.0));
            length += hypotf(flow[0], flow[1]);
            unknown += isnan(flow[0]) && isnan(flow[1]);
        }
        check_that(check, check->paths, frame ? miss / pixels <= s->tolerance : unknown == pixels,
                   "frame %u is off by %g pixels", frame, miss / pixels);
        check_that(check, check->paths, check_is_near(magnitudes[frame], length / pixels, 1e-4),
                   "the magnitude of frame %u is %g, not %g", frame, magnitudes[frame],
                   length / pixels);
    }
}

static bool are_same(const check_array *a, const check_array *b)
{
    return memcmp(a->host, b->host, a->bytes) == 0;
}

static void check_scene(checker *check, const scene *s)
{
    check_case(check, "%s, %u x %u", s->name, s->width, s->height);
    hr_pictures pictures = {0};
    draw(check, s, &pictures);
    flow_result plain = compute_flow(check, check->paths, s, &pictures, s->frames, false);
    check_against_truth(check, s, &plain);
    for (int p = 0; p < check->path_count; p++) {
        const check_path *path = &check->paths[p];
        if (s->cpu_only && path->exec.stream)
            continue;
        size_t cut = 1 + hr_random_below(&check->random, s->frames);
        flow_result r = compute_flow(check, path, s, &pictures, cut, p == 0);
        check_that(check, path,
                   are_same(&r.magnitudes, &plain.magnitudes) &&
                       (p == 0 || are_same(&r.fields, &plain.fields)),
                   "differs from the plain path when cut at frame %zu", cut);
        free_result(&r);
    }
    free_result(&plain);
    hr_pictures_free(&pictures);
}

static void run_flow(checker *check)
{
    static const scene scenes[] = {
        {"one frame", 9, 7, 1, .contrast = 8},
        {"one pixel", 1, 1, 3, .contrast = 8, .noise = 50, .tolerance = 0},
        {"one row", 37, 1, 2, .u = 0.5, .contrast = 8, .tolerance = 0.3},
        {"one column", 1, 70, 2, .v = 0.5, .contrast = 8, .tolerance = 0.3},
        {"flat", 33, 18, 2, .brightening = 20, .tolerance = 0},
        {"still", 41, 23, 2, .contrast = 8, .tolerance = 0},
        {"only noise", 24, 17, 3, .noise = 300, .tolerance = 24},
        {"a batch", 67, 45, 4, 1.5, -0.75, .contrast = 8, .tolerance = 0.15},
        {"every kind of level", 257, 193, 2, 3.25, 2, .contrast = 8, .tolerance = 0.1,
         .quality = HR_FLOW_MEDIUM},
        {"far", 321, 243, 2, -31, 17, .contrast = 8, .tolerance = 0.3, HR_FLOW_MEDIUM, true},
        {"noisy zoom", 320, 240, 3, 2, 0, 0.04, 8, .noise = 15, .tolerance = 0.4, HR_FLOW_MEDIUM,
         true},
        {"brightening", 200, 150, 2, 4, 4, .contrast = 4, .brightening = 25, .tolerance = 0.4,
         HR_FLOW_FINE, true},
        {"enlarged", 515, 389, 2, -6.5, 3, .contrast = 8, .tolerance = 0.2, HR_FLOW_FAST, true},
    };
    for (size_t i = 0; i < HR_COUNT_OF(scenes); i++)
        check_scene(check, &scenes[i]);
}

static double reference_difference(const hr_pictures *pictures, size_t frame, hr_difference_args a)
{
    static const double luma[] = {77, 150, 29};
    const hr_picture *each = pictures->list.items;
    double sum = 0;
    for (size_t y = a.top; y < a.top + a.height; y++)
        for (size_t x = a.left; x < a.left + a.width; x++) {
            double change = 0;
            for (size_t c = 0, at = 3 * (y * each->width + x); c < 3; c++, at++)
                change += luma[c] * (pictures->pixels[each[frame].offset + at] -
                                     pictures->pixels[each[frame - 1].offset + at]);
            sum += a.counts_pixels ? fabs(change) > a.threshold : fabs(change) / 256;
        }
    return sum / ((double)a.width * a.height);
}

static void check_difference(checker *check, const scene *s, hr_difference_args args,
                             bool has_previous)
{
    check_case(check, "%u frames, %u x %u of %u x %u", s->frames, args.width, args.height, s->width,
               s->height);
    hr_pictures pictures = {0};
    draw(check, s, &pictures);
    for (int p = 0; p < check->path_count; p++) {
        const check_path *path = &check->paths[p];
        check_array pixels = upload(path, &pictures);
        hr_picture_view view = {pixels.data, pictures.list.items + has_previous,
                                s->frames - has_previous, has_previous};
        check_array found = check_array_make(path, NULL, view.count * sizeof(double));
        hr_error error = {""};
        hr_status status = hr_frame_difference(&path->exec, &view, args, found.data, &error);
        check_that(check, path, status == HR_OK, "%s", error.text);
        check_array_fetch(check, &found);
        for (size_t frame = has_previous; frame < s->frames; frame++) {
            double got = ((const double *)found.host)[frame - has_previous];
            double expected = frame ? reference_difference(&pictures, frame, args) : NAN;
            check_that(check, path, check_is_near(got, expected, 0), "frame %zu gives %a, not %a",
                       frame, got, expected);
        }
        check_array_free(&found);
        check_array_free(&pixels);
    }
    hr_pictures_free(&pictures);
}

static void run_motion(checker *check)
{
    check_difference(check, &(scene){"", 1, 1, 1, .noise = 9}, (hr_difference_args){.width = 1, 1},
                     false);
    check_difference(check, &(scene){"", 5, 3, 70, .noise = 300},
                     (hr_difference_args){.width = 5, 3}, false);
    for (int i = 0; i < 8; i++) {
        uint32_t left = (uint32_t)hr_random_below(&check->random, 60);
        uint32_t top = (uint32_t)hr_random_below(&check->random, 30);
        hr_difference_args args = {left, top, 131 - left - i, 47 - top - i, i % 2, 9000};
        check_difference(check, &(scene){"", 131, 47, 3, .noise = 200}, args, i / 4);
    }
}

const kernel_check check_flow = {
    .kernel = "flow",
    .cuda_files = (const char *const[]){"flow/flow.cu", NULL},
    .run = run_flow,
};

const kernel_check check_motion = {
    .kernel = "motion",
    .cuda_files = (const char *const[]){"flow/difference.cu", NULL},
    .run = run_motion,
};
