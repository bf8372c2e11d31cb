#include "tests/support/landscapes.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"

static double rolling(double x, double y)
{
    return 200 + 0.03 * x + 2 * sin(x / 31) * cos(y / 43);
}

static double level(double x, double y)
{
    return 35 + 0.004 * x - 0.003 * y;
}

static double incline(double x, double y)
{
    return 35 + 0.1 * x + 0.04 * y;
}

static double cliff(double x, double y)
{
    return rolling(x, y) + (x + 0.3 * y + 6 * sin(y / 17) > 100 ? 25 : 0);
}

static double terraces(double x, double y)
{
    return 80 + 4 * floor((0.9 * x + 0.4 * y) / 24);
}

static double steep(double x, double y)
{
    return 1500 + 1.1 * x + 0.5 * y + 2 * sin(y / 13);
}

static double ridge(double x, double y)
{
    return 900 - 0.9 * fabs(x + 0.2 * y - 85);
}

static double peak(double x, double y)
{
    return 400 + 45 * exp(-(pow(x - 75, 2) + pow(y - 70, 2)) / 1800);
}

static bool within(double x, double y, double half_length, double half_width, double turn)
{
    return fabs(x * cos(turn) + y * sin(turn)) < half_length &&
           fabs(y * cos(turn) - x * sin(turn)) < half_width;
}

static double houses(double x, double y)
{
    double across = fmod(x, 40) - 20, along = fmod(y, 35) - 17;
    return within(across, along, 8, 5, 0) ? 8 - 0.6 * fabs(along) : 0;
}

static double factory(double x, double y)
{
    return within(x - 160, y - 155, 115, 65, 0.35) ? 8 + fmod(x, 12) / 8 : 0;
}

static double square_factory(double x, double y)
{
    return within(x - 130, y - 130, 100, 100, 0) ? 10 : 0;
}

static double low_halls(double x, double y)
{
    if (within(x - 70, y - 100, 45, 75, 0))
        return y > 120 ? 12 : 5;
    return within(x - 175, y - 100, 35, 35, 0.8) ? 9 - 0.1 * fabs(x - 175) : 0;
}

static double hall_at_the_edge(double x, double y)
{
    return x > 130 && fabs(y - 100) < 45 ? 10 : 0;
}

static double lake(double x, double y)
{
    return hypot(x - 100, y - 95) < 60 ? NAN : 0;
}

const landscape landscapes[] = {
    {"village", 120, 4, rolling, houses, 0.2, 0, 0.04},
    {"cliff", 200, 1.5, cliff, NULL, 0.1, 0, 0.04},
    {"terraces", 120, 3, terraces, NULL, 0.1, 0, 0.04},
    {"steep", 100, 4, steep, NULL, 0.4, 0, 0.04},
    {"ridge", 150, 2, ridge, NULL, 0.3, 0, 0.04},
    {"peak", 150, 2, peak, NULL, 0.3, 0, 0.04},
    {"factory", 320, 1, level, factory, 0, 0, 0.04},
    {"square factory", 260, 0.5, level, square_factory, 0, 0, 0.04},
    {"halls", 240, 1, level, low_halls, 0.05, 0, 0.04},
    {"sloping roof", 320, 1, incline, factory, 0.05, 0, 0.04},
    {"edge", 200, 1, level, hall_at_the_edge, 0, 0, 0.04},
    {"outliers", 120, 4, rolling, houses, 0.1, 0.01, 0.04},
    {"sparse outliers", 300, 0.5, rolling, NULL, 0, 0.02, 0.04},
    {"dense outliers", 40, 100, rolling, houses, 0.1, 0.005, 0.04},
    {"lake", 200, 1.5, level, lake, 0.1, 0, 0.04},
    {"echoes under water", 200, 1.5, level, lake, 0.1, 0.005, 0.04},
    {"sparse", 400, 0.3, rolling, houses, 0.2, 0, 0.1},
    {"dense", 40, 100, rolling, houses, 0.3, 0, 0.1},
    {"forest", 120, 4, peak, NULL, 0.93, 0, 0.04},
    {0},
};

const landscape *landscape_named(const char *name)
{
    const landscape *land = landscapes;
    while (strcmp(land->name, name) != 0)
        land++;
    return land;
}

static double draw_height(const landscape *land, double roof, hr_random *random)
{
    double kind = hr_random_between(random, 0, 1);
    if (kind < land->outliers)
        return -hr_random_between(random, 2, 25);
    if (kind < 2 * land->outliers)
        return hr_random_between(random, 40, 200);
    return roof == 0 && kind > 1 - land->canopy ? hr_random_between(random, 1.5, 20) : roof;
}

surveyed survey_landscape(const landscape *land, uint64_t seed)
{
    size_t pulses = (size_t)(land->side * land->side * land->density);
    surveyed points = {0, HR_NEW(double, 3 * pulses), HR_NEW(uint8_t, pulses),
                       HR_NEW(float, pulses)};
    hr_random random = {seed};
    for (size_t i = 0; i < pulses; i++) {
        double x = floor(hr_random_between(&random, 0, 100 * land->side)) / 100;
        double y = floor(hr_random_between(&random, 0, 100 * land->side)) / 100;
        double roof = land->roofs ? land->roofs(x, y) : 0;
        double height = draw_height(land, roof, &random);
        if (isnan(height))
            continue;
        double z =
            land->ground(x, y) + height + hr_random_between(&random, -land->noise, land->noise);
        double *position = points.positions + 3 * points.count;
        position[0] = LANDSCAPE_WEST + x;
        position[1] = LANDSCAPE_SOUTH + y;
        position[2] = round(100 * z) / 100;
        points.heights[points.count] = (float)(position[2] - land->ground(x, y));
        points.classes[points.count++] = height == 0 ? 2 : 1;
    }
    return points;
}

void free_surveyed(surveyed *points)
{
    free(points->positions);
    free(points->classes);
    free(points->heights);
}
