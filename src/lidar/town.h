/* An endless generated town: rolling ground, and square lots with a building and trees. It depends
 * on a seed alone, and is computed with basic arithmetic only, so it is the same on any machine and
 * for any cut into tiles. Lengths are metres east and north of its corner. */
#pragma once

#include "base/box.h"
#include "formats/las/write.h"

#define HR_TOWN_CRS "EPSG:25832+5783"
enum { HR_TOWN_EASTING = 500000, HR_TOWN_NORTHING = 5400000 };

/* The lot's side divides no round tile size, so buildings stand on the borders. */
enum { HR_LOT_SIZE = 29, HR_LOT_TREES = 4 };

typedef struct {
    double centre[2];
    double along[2]; /* the unit vector of its length and its ridge */
    double half_length, half_width;
    double ground, eaves, ridge; /* heights; the ridge of a flat roof is at its eaves */
} hr_house;

typedef struct {
    double centre[2];
    double radius;
    double crown_base, top; /* heights */
} hr_tree;

/* Everything in it lies within its square. */
typedef struct {
    bool is_built;
    hr_house building;
    int tree_count;
    hr_tree trees[HR_LOT_TREES];
} hr_lot;

hr_lot hr_town_lot(uint64_t seed, int column, int row);

/* Counter-clockwise. */
void hr_house_corners(const hr_house *building, double corners[4][2]);

typedef struct {
    uint64_t seed;
    double density; /* pulses per square metre */
    int west, south, size;
    bool compressed;
    const char *wkt;
} hr_town_tile;

/* Streams a square of the town to a file, with the true classes. */
hr_status hr_write_town_tile(const hr_town_tile *tile, const char *path, uint64_t *points,
                             hr_error *error);
