/* Describing features, and finding them again in another picture to a fraction of a pixel. Places
 * are in pixels of a pyramid's level 0. The lists are on the host, even with a stream. */
#pragma once

#include "kernels/slam/match.h"
#include "kernels/slam/pyramid.h"

typedef struct {
    float x, y;
} hr_spot;

hr_status hr_describe_spots(const hr_exec *exec, const hr_pyramid *pyramid, const hr_spot *spots,
                            size_t count, hr_descriptor *descriptors, hr_error *error);

/* The inner 11 × 11 pixels are compared; the ring around them gives their gradients. */
enum { HR_PATCH_SIDE = 13 };

typedef struct {
    hr_spot anchor; /* of the feature, from the middle pixel */
    uint8_t pixels[HR_PATCH_SIDE * HR_PATCH_SIDE + 3];
} hr_patch;

/* What surrounds a feature, at each level. */
typedef struct {
    hr_patch levels[HR_PYRAMID_LEVELS];
} hr_look;

hr_status hr_cut_looks(const hr_exec *exec, const hr_pyramid *pyramid, const hr_spot *spots,
                       size_t count, hr_look *looks, hr_error *error);

/* Where a feature is, and how its patch of level 0 is stretched there. */
typedef struct {
    hr_spot spot;
    float xx, xy, yx, yy; /* the patch's (u, v) is (xx u + xy v, yx u + yy v) from the feature */
    float likeness;       /* normalised correlation; 0 if it was not found */
} hr_warp;

typedef struct {
    hr_look look;
    hr_warp guess;
    int32_t first_level; /* the guess may be some 3 pixels of this level out */
} hr_pursuit;

/* Lucas-Kanade: shifts down the levels, and then an affine fit. Brightness and contrast may have
 * changed. */
hr_status hr_pursue(const hr_exec *exec, const hr_pyramid *pyramid, const hr_pursuit *pursuits,
                    size_t count, hr_warp *found, hr_error *error);

enum { HR_MOST_ROW_SHIFTS = 384 };

typedef struct {
    hr_spot spot;        /* HR_PATCH_SIDE / 2 pixels or more inside the left picture */
    int32_t least, most; /* disparities; no more than HR_MOST_ROW_SHIFTS are tried */
} hr_row_search;

/* How far to the left each feature lies in the right picture; NaN if nowhere, or if unclear. */
hr_status hr_find_disparities(const hr_exec *exec, hr_plane left, hr_plane right,
                              const hr_row_search *searches, size_t count, float *disparities,
                              hr_error *error);
