/* Generated surveys whose ground is known, each with something that ground filters find hard. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Metres from the survey's south-west corner. */
typedef double landscape_function(double x, double y);

typedef struct {
    const char *name;
    double side, density;       /* metres, and points in a square metre */
    landscape_function *ground; /* its level */
    landscape_function *roofs;  /* their height above it: 0 for none, and NaN for no returns */
    double canopy;              /* share of the points that are in trees */
    double outliers;            /* share that is far below the ground, and again far above */
    double noise;               /* metres: the greatest error in z */
} landscape;

/* Ends with a NULL name. */
extern const landscape landscapes[];
const landscape *landscape_named(const char *name);

/* Where each survey's corner lies in the world. */
#define LANDSCAPE_WEST 651003.0
#define LANDSCAPE_SOUTH (-6861047.0)

typedef struct {
    size_t count;
    double *positions; /* whole centimetres */
    uint8_t *classes;  /* 2 for the ground, else 1 */
    float *heights;    /* above the ground */
} surveyed;

surveyed survey_landscape(const landscape *land, uint64_t seed);
void free_surveyed(surveyed *points);
