/* The reference is the plane that the points were drawn from. */
#include <stdlib.h>

#include "kernels/ground/ground.h"
#include "tests/kernels/check.h"

enum { SIDE = 36, RASTER_VALUES = SIDE * SIDE };

typedef struct {
    double west, south, east_slope, north_slope;
    size_t rows;
    double *positions;
    uint8_t *classes, *noise;
} scene;

static double level_at(const scene *s, double x, double y)
{
    return 300 + s->east_slope * (x - s->west) + s->north_slope * (y - s->south);
}

/* A house in the middle of a slope, with trees, some noise on the ground and a few echoes below. */
static scene make_scene(hr_random *random, size_t rows)
{
    scene s = {.rows = rows,
               .positions = HR_NEW(double, 3 * rows + 1),
               .classes = HR_NEW(uint8_t, rows + 1),
               .noise = HR_NEW(uint8_t, rows + 1)};
    s.west = floor(hr_random_between(random, -7e6, 7e6));
    s.south = floor(hr_random_between(random, -40, 10));
    s.east_slope = hr_random_between(random, -0.1, 0.1);
    s.north_slope = hr_random_between(random, -0.1, 0.1);
    for (size_t i = 0; i < rows; i++) {
        double x = hr_random_between(random, 0, SIDE), y = hr_random_between(random, 0, SIDE),
               height = 0;
        if (fabs(x - 18) < 5 && fabs(y - 18) < 4)
            height = 7;
        else if (i % 5 == 4)
            height = hr_random_between(random, 3, 15);
        else if (i % 1000 == 500)
            height = -12;
        s.positions[3 * i] = s.west + x;
        s.positions[3 * i + 1] = s.south + y;
        s.positions[3 * i + 2] = level_at(&s, s.west + x, s.south + y) + height;
        s.classes[i] = height == 0 ? HR_GROUND_CLASS : 1;
        s.noise[i] = i % 50 == 7;
    }
    return s;
}

typedef struct {
    check_array ground, height;
    float raster[RASTER_VALUES];
    size_t unknown;
} results;

static void run_on_path(checker *check, const check_path *path, const hr_ground_settings *settings,
                        const scene *s, size_t wanted, results *out)
{
    bool from_source = settings->method == HR_GROUND_SOURCE;
    check_array inputs[] = {check_array_make(path, s->positions, s->rows * sizeof(double[3])),
                            check_array_make(path, s->classes, s->rows),
                            check_array_make(path, s->noise, s->rows)};
    out->ground = check_array_make(path, NULL, wanted);
    out->height = check_array_make(path, NULL, wanted * sizeof(float));
    hr_label_args args = {
        .positions = inputs[0].data,
        .classes = from_source ? inputs[1].data : NULL,
        .noise = inputs[2].data,
        .rows = s->rows,
        .wanted_rows = wanted,
        .own_rows = wanted,
        .tolerance = 0.07F,
        .ground = out->ground.data,
        .height = out->height.data,
        .raster = {1, (int64_t)s->west, (int64_t)s->south + SIDE - 1, SIDE, SIDE, out->raster}};
    hr_box box = {{s->west, s->south}, {s->west + SIDE, s->south + SIDE}};
    hr_terrain terrain = {0};
    hr_error error = {""};
    hr_status status =
        hr_terrain_build(&path->exec, settings, s->positions, from_source ? s->classes : NULL,
                         s->rows, box, &terrain, &error);
    if (status == HR_OK)
        status = hr_ground_label(&path->exec, &terrain, &args, &out->unknown, &error);
    check_that(check, path, status == HR_OK, "%s", error.text);
    hr_terrain_free(&terrain);
    check_array_fetch(check, &out->ground);
    check_array_fetch(check, &out->height);
    for (size_t i = 0; i < HR_COUNT_OF(inputs); i++) {
        check_array_fetch(check, &inputs[i]);
        check_array_free(&inputs[i]);
    }
}

static void check_against_plane(checker *check, const scene *s, size_t wanted, const results *got)
{
    const uint8_t *ground = got->ground.host;
    const float *height = got->height.host;
    size_t wrong_rows = 0, wrong_values = 0;
    for (size_t i = 0; i < wanted; i++) {
        const double *at = s->positions + 3 * i;
        wrong_rows += ground[i] != (s->classes[i] == HR_GROUND_CLASS && !s->noise[i]) ||
                      !check_is_near(height[i], at[2] - level_at(s, at[0], at[1]), 0.25);
    }
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            wrong_values +=
                !check_is_near(got->raster[y * SIDE + x],
                               level_at(s, s->west + x + 0.5, s->south + SIDE - y - 0.5), 0.25);
    check_that(check, check->paths, wrong_rows == 0 && wrong_values == 0 && got->unknown == 0,
               "%zu rows and %zu values of the raster are wrong", wrong_rows, wrong_values);
}

static void check_method(checker *check, hr_ground_method method, double resolution, size_t rows,
                         size_t wanted)
{
    check_case(check, "method %d, resolution %g, %zu of %zu rows", method, resolution, wanted,
               rows);
    hr_ground_settings settings = {method, 40, true, 12, 0.15, resolution, 30, 2};
    scene s = make_scene(&check->random, rows);
    results *all = HR_NEW(results, (size_t)check->path_count);
    for (int p = 0; p < check->path_count; p++) {
        results *own = &all[p];
        run_on_path(check, &check->paths[p], &settings, &s, wanted, own);
        check_that(check, &check->paths[p],
                   own->unknown == all->unknown &&
                       memcmp(own->ground.host, all->ground.host, wanted) == 0 &&
                       memcmp(own->height.host, all->height.host, own->height.bytes) == 0 &&
                       memcmp((void *)own->raster, (void *)all->raster, sizeof(own->raster)) == 0,
                   "differs from the plain path");
    }
    if (rows > RASTER_VALUES)
        check_against_plane(check, &s, wanted, all);
    else
        check_that(check, check->paths, all->unknown == wanted, "a lone point has a height");
    for (int p = 0; p < check->path_count; p++) {
        check_array_free(&all[p].ground);
        check_array_free(&all[p].height);
    }
    free(all);
    free(s.positions);
    free(s.classes);
    free(s.noise);
}

static void run(checker *check)
{
    check_method(check, HR_GROUND_MORPHOLOGY, 2, 0, 0);
    check_method(check, HR_GROUND_MORPHOLOGY, 2, 1, 1);
    check_method(check, HR_GROUND_MORPHOLOGY, 2, 17001, 16999);
    check_method(check, HR_GROUND_SOURCE, 2, 5000, 0);
    check_method(check, HR_GROUND_SOURCE, 2, 5000, 5000);
    check_method(check, HR_GROUND_CLOTH, 3, 5000, 3333);
    check_method(check, HR_GROUND_CLOTH, 1.3, 5000, 5000); /* too fine for shared memory */
}

const kernel_check check_ground = {
    .kernel = "ground",
    .cuda_files =
        (const char *const[]){"ground/passes.cu", "ground/cloth.cu", "ground/label.cu", NULL},
    .run = run,
};
