#include "video/scene.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"

/* The hall is a grid of square cells, each free or a pillar, with solid rock around it. */
static const float CELL = 2, FLOOR = 1.5F, CEILING = -3.5F;
static const double CLEARANCE = 3.2; /* from the path to the middle of a pillar */
enum { MARGIN = 6, PILLAR_PERCENT = 35 };

/* A surface is a sum of four mosaics of random tiles, one in each lane, at its own size and slant:
 * the tiles in a metre are a complex number. */
typedef float lanes __attribute__((vector_size(16)));
typedef int32_t whole_lanes __attribute__((vector_size(16)));
static const lanes TILES_ACROSS = {0.61F, 1.21F, 4.1F, 5.3F};
static const lanes TILES_DOWN = {0.23F, -1.32F, 0.9F, 9.2F};
static const lanes CONTRASTS = {0.26F, 0.34F, 0.3F, 0.2F};
enum { TILES = 256 };

struct hr_scene {
    hr_scene_settings settings;
    int first[2], cells[2]; /* along x and z */
    bool *is_solid;
    int32_t tiles[TILES][TILES]; /* a byte each for a tile, the next, and the two below them */
};

typedef struct {
    float depth;
    int axis;      /* of the surface's normal */
    uint32_t wall; /* tells parallel surfaces apart */
} hit;

static void set_rotation(double m[16], double yaw, double pitch, double roll)
{
    double cy = cos(yaw), sy = sin(yaw), cp = cos(pitch), sp = sin(pitch);
    double cr = cos(roll), sr = sin(roll);
    double level[3][3] = {{cy, sy * sp, sy * cp}, {0, cp, -sp}, {-sy, cy * sp, cy * cp}};
    for (int row = 0; row < 3; row++) {
        m[4 * row] = level[row][0] * cr + level[row][1] * sr;
        m[4 * row + 1] = level[row][1] * cr - level[row][0] * sr;
        m[4 * row + 2] = level[row][2];
    }
}

hr_scene_pose *hr_scene_path(size_t count, double distance, double turn)
{
    hr_scene_pose *path = HR_NEW(hr_scene_pose, count);
    double angle = turn * M_PI / 180, sways = ceil(distance / 7);
    for (size_t i = 0; i < count; i++) {
        double part = count > 1 ? (double)i / (double)(count - 1) : 0;
        double yaw = angle * part, sway = 2 * M_PI * sways * part, *m = path[i].m;
        set_rotation(m, yaw, 0.015 * sin(2 * sway), 0.02 * sin(sway));
        m[3] = angle != 0 ? distance / angle * (1 - cos(yaw)) : 0;
        m[7] = 0.1 * sin(sway);
        m[11] = angle != 0 ? distance / angle * sin(yaw) : distance * part;
        m[15] = 1;
    }
    return path;
}

hr_scene_settings hr_scene_defaults(uint32_t height, uint32_t width)
{
    double focal = 0.625 * width, cx = (width - 1) / 2.0, cy = (height - 1) / 2.0;
    return (hr_scene_settings){
        .seed = 1, .height = height, .width = width, .camera = {focal, focal, cx, cy, cx, 0.3}};
}

static uint32_t scramble(uint64_t value)
{
    return (uint32_t)hr_random_bits(&(hr_random){value});
}

static int cell_in_period(const hr_scene *scene, int cell)
{
    int period = (int)(scene->settings.repeat / CELL);
    return period > 0 ? (cell % period + period) % period : cell;
}

static void clear_around(hr_scene *scene, double x, double z)
{
    int column = (int)floor(x / CELL), row = (int)floor(z / CELL);
    for (int j = row - 2; j <= row + 2; j++)
        for (int i = column - 2; i <= column + 2; i++)
            if (hypot((i + 0.5) * CELL - x, (j + 0.5) * CELL - z) < CLEARANCE)
                scene->is_solid[(j - scene->first[1]) * scene->cells[0] + i - scene->first[0]] =
                    false;
}

static void place_pillars(hr_scene *scene, const hr_scene_pose *path, size_t count)
{
    for (int axis = 0; axis < 2; axis++) {
        double low = 0, high = 0;
        for (size_t i = 0; i < count; i++) {
            low = fmin(low, path[i].m[3 + 8 * axis]);
            high = fmax(high, path[i].m[3 + 8 * axis]);
        }
        scene->first[axis] = (int)floor(low / CELL) - MARGIN;
        scene->cells[axis] = (int)floor(high / CELL) + MARGIN + 1 - scene->first[axis];
    }
    scene->is_solid = HR_NEW(bool, (size_t)scene->cells[0] * scene->cells[1]);
    for (int j = 0; j < scene->cells[1]; j++) {
        for (int i = 0; i < scene->cells[0]; i++) {
            uint64_t x = (uint32_t)cell_in_period(scene, i), z = (uint32_t)cell_in_period(scene, j);
            bool is_rim = i == 0 || j == 0 || i == scene->cells[0] - 1 || j == scene->cells[1] - 1;
            uint32_t chance = scramble(((uint64_t)scene->settings.seed << 40) + (z << 20) + x);
            scene->is_solid[j * scene->cells[0] + i] = is_rim || chance % 100 < PILLAR_PERCENT;
        }
    }
    for (size_t i = 0; i < count; i++)
        clear_around(scene, path[i].m[3], path[i].m[11]);
}

hr_scene *hr_scene_create(const hr_scene_settings *settings, const hr_scene_pose *path,
                          size_t count)
{
    hr_scene *scene = HR_NEW(hr_scene, 1);
    scene->settings = *settings;
    for (int i = 0; i < TILES * TILES; i++) {
        uint32_t shades = 0;
        for (int corner = 0; corner < 4; corner++) {
            int row = (i / TILES + corner / 2) % TILES, column = (i + corner % 2) % TILES;
            uint32_t shade = scramble(((uint64_t)settings->seed << 16) + row * TILES + column);
            shades |= (shade & 255) << 8 * corner;
        }
        scene->tiles[i / TILES][i % TILES] = (int32_t)shades;
    }
    place_pillars(scene, path, count);
    return scene;
}

void hr_scene_free(hr_scene *scene)
{
    if (scene)
        free(scene->is_solid);
    free(scene);
}

static int floor_of(float value)
{
    int whole = (int)value;
    return whole - (value < (float)whole);
}

/* Walks from cell to cell. The ray has unit depth in the camera. */
static hit trace(const hr_scene *scene, const float origin[3], const float ray[3])
{
    hit level = {INFINITY, 1, ray[1] > 0};
    if (ray[1] != 0)
        level.depth = ((ray[1] > 0 ? FLOOR : CEILING) - origin[1]) / ray[1];
    int cell[2], step[2];
    float next[2], stride[2];
    for (int axis = 0; axis < 2; axis++) {
        float from = origin[2 * axis] / CELL, speed = ray[2 * axis];
        int start = floor_of(from);
        step[axis] = speed > 0 ? 1 : -1;
        stride[axis] = CELL / HR_MAX(fabsf(speed), 1e-12F);
        next[axis] = fabsf((float)(start + (speed > 0)) - from) * stride[axis];
        cell[axis] = HR_MAX(1, HR_MIN(start - scene->first[axis], scene->cells[axis] - 2));
    }
    for (;;) {
        int axis = next[1] < next[0];
        if (next[axis] >= level.depth)
            return level;
        cell[axis] += step[axis];
        if (scene->is_solid[cell[1] * scene->cells[0] + cell[0]])
            return (hit){next[axis], 2 * axis,
                         2 * (uint32_t)cell_in_period(scene, cell[axis]) + (step[axis] > 0)};
        next[axis] += stride[axis];
    }
}

static lanes magnitude(lanes value)
{
    return (lanes)((whole_lanes)value & INT32_MAX);
}

static lanes within_unit(lanes value)
{
    return 0.5F * (magnitude(value) - magnitude(value - 1) + 1);
}

static whole_lanes floors_of(lanes value)
{
    whole_lanes whole = __builtin_convertvector(value, whole_lanes);
    return whole + (value < __builtin_convertvector(whole, lanes));
}

/* The share of the tile after `tile` in a footprint `span` tiles wide. */
static lanes share(lanes place, whole_lanes tile, lanes span)
{
    return within_unit((place - __builtin_convertvector(tile, lanes) - 0.5F) / span + 0.5F);
}

/* The texture at (u, v), averaged over a pixel that moves it by `du` and `dv` along x and y. */
static float texture(const hr_scene *scene, uint32_t surface, float u, float v, const float du[2],
                     const float dv[2])
{
    const lanes a = TILES_ACROSS, b = TILES_DOWN;
    lanes span_s = 1e-3F + magnitude(a * du[0] - b * dv[0]) + magnitude(a * du[1] - b * dv[1]);
    lanes span_t = 1e-3F + magnitude(b * du[0] + a * dv[0]) + magnitude(b * du[1] + a * dv[1]);
    lanes widest = 0.5F * (span_s + span_t + magnitude(span_s - span_t));
    lanes strength = CONTRASTS * within_unit(2.5F - 2.5F * widest); /* tiny tiles fade out */
    lanes s = a * u - b * v, t = b * u + a * v;
    whole_lanes column = floors_of(s), row = floors_of(t), corners;
    lanes right = share(s, column, span_s), lower = share(t, row, span_t);
    column = (column + (int32_t)(surface >> 24)) & (TILES - 1);
    row = (row + (int32_t)(surface >> 16) + (whole_lanes){0, 61, 127, 193}) & (TILES - 1);
    for (int i = 0; i < 4; i++)
        corners[i] = scene->tiles[row[i]][column[i]];
    lanes shades[4];
    for (int i = 0; i < 4; i++)
        shades[i] = __builtin_convertvector(corners >> 8 * i & 255, lanes) - 127.5F;
    lanes above = shades[0] + right * (shades[1] - shades[0]);
    lanes below = shades[2] + right * (shades[3] - shades[2]);
    lanes sum = strength * (above + lower * (below - above));
    return sum[0] + sum[1] + sum[2] + sum[3];
}

/* `per_pixel` is how the ray changes along the picture's x and y. */
static float brightness(const hr_scene *scene, const float origin[3], const float ray[3],
                        float per_pixel[2][3], hit found)
{
    int axes[2] = {found.axis == 0 ? 2 : 0, found.axis == 1 ? 2 : 1};
    float place[2], change[2][2], repeat = (float)scene->settings.repeat;
    float inverse = 1 / ray[found.axis];
    for (int i = 0; i < 2; i++) {
        float slope = ray[axes[i]] * inverse;
        place[i] = origin[axes[i]] + found.depth * ray[axes[i]];
        if (repeat > 0 && axes[i] != 1)
            place[i] -= repeat * (float)floor_of(place[i] / repeat);
        for (int j = 0; j < 2; j++)
            change[i][j] = found.depth * (per_pixel[j][axes[i]] - slope * per_pixel[j][found.axis]);
    }
    uint32_t surface = scramble(4 * (uint64_t)found.wall + (uint64_t)found.axis);
    return 128 + texture(scene, surface, place[0], place[1], change[0], change[1]);
}

/* Nearly normal, with a deviation of 1. */
static float noise(hr_random *random)
{
    uint64_t bits = hr_random_bits(random);
    int sum = (int)((bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24 & 255));
    return (float)(sum - 510) / 147.8F;
}

static hr_random noise_of_view(const hr_scene_pose *pose, hr_scene_view view)
{
    hr_random random = {view};
    for (int i = 0; i < 12; i++)
        random.state = hr_random_bits(&random) + (uint64_t)llround(pose->m[i] * 1e6);
    return random;
}

void hr_scene_render(const hr_scene *scene, const hr_scene_pose *pose, hr_scene_view view,
                     uint8_t *rgb, float *depth)
{
    static const float tints[3][3] = {{1, 0.93F, 0.8F}, {0.92F, 0.94F, 0.92F}, {0.85F, 0.95F, 1}};
    const hr_scene_settings *settings = &scene->settings;
    const hr_camera *camera = &settings->camera;
    double shift = view == HR_RIGHT_VIEW ? camera->baseline : 0;
    double cx = view == HR_RIGHT_VIEW ? camera->right_cx : camera->cx;
    float origin[3], corner[3], per_pixel[2][3];
    for (int i = 0; i < 3; i++) {
        const double *row = pose->m + 4 * i;
        origin[i] = (float)(row[3] + shift * row[0]);
        corner[i] = (float)(row[2] - row[0] * cx / camera->fx - row[1] * camera->cy / camera->fy);
        per_pixel[0][i] = (float)(row[0] / camera->fx);
        per_pixel[1][i] = (float)(row[1] / camera->fy);
    }
    hr_random random = noise_of_view(pose, view);
    for (uint32_t y = 0; y < settings->height; y++) {
        for (uint32_t x = 0; x < settings->width; x++) {
            float ray[3];
            for (int i = 0; i < 3; i++)
                ray[i] = corner[i] + (float)x * per_pixel[0][i] + (float)y * per_pixel[1][i];
            hit found = trace(scene, origin, ray);
            float level = brightness(scene, origin, ray, per_pixel, found);
            if (settings->noise > 0)
                level += (float)settings->noise * noise(&random);
            level = HR_MAX(0, HR_MIN(level, 255));
            for (int channel = 0; channel < 3; channel++)
                *rgb++ = (uint8_t)(level * tints[found.axis][channel] + 0.5F);
            if (depth)
                *depth++ = found.depth;
        }
    }
}
