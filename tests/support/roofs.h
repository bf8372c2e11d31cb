/* Scanned roofs of known shapes, for the tests of one building. */
#pragma once

#include "base/random.h"
#include "lidar/building/building.h"

#define ROOF_GROUND 100.0

/* The height above the ground at a place, or NaN beside the building. */
typedef double roof_shape(double x, double y);

typedef enum { SCATTERED, IN_ROWS } scan_pattern;

typedef struct {
    roof_shape *shape; /* within `reach` of the origin along both axes */
    double reach, density;
    double turn; /* radians anticlockwise */
    scan_pattern pattern;
    uint64_t seed;
} roof_scan;

typedef struct {
    HR_LIST(hr_vertex) cloud;
    float *terrain;
    hr_building_points points;
    hr_building building;
} scanned_roof;

/* All three start from a zeroed `roof`, or add to its cloud. */
void scan_roof(scanned_roof *roof, roof_scan scan);
void add_roof_point(scanned_roof *roof, double x, double y, double height);
void scatter_roof_points(scanned_roof *roof, size_t count, hr_vertex low, hr_vertex high);

/* Sorts the cloud and measures it, on level ground, and asserts that the footprint is valid. */
const hr_building *measure_roof(scanned_roof *roof);
void free_roof(scanned_roof *roof);

/* A few random boxes with strays around them, at a random density. */
void scan_jumble(scanned_roof *roof, uint64_t seed);

double gabled_house(double x, double y); /* 16 m by 10 m; eaves at 6 m, ridge at 9 m */
double cloister(double x, double y);     /* 30 m square, around a court of 12 m by 10 m; 8 m high */

#define assert_near(value, expected, tolerance)                                                    \
    do {                                                                                           \
        double near_value = (value);                                                               \
        if (!(fabs(near_value - (expected)) <= (tolerance)))                                       \
            fail_msg("%s is %.6g, not %.6g", #value, near_value, (double)(expected));              \
    } while (0)
