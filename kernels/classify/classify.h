/* Tells buildings, vegetation and other things apart among the points that are not ground.
 *
 * Points are gathered into half-metre voxels, so that a dense survey looks like a moderate one.
 * Each voxel gets clues from its nearest voxels and columns (clues.h), and a small network turns
 * them into a vote. In later rounds the network also sees the votes around it (context.h), which is
 * how walls, eaves and chimneys join their roof. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "kernels/classify/network.h"
#include "kernels/exec.h"

/* The codes of ASPRS. */
enum {
    HR_CLASS_OTHER = 1,
    HR_CLASS_GROUND = 2,
    HR_CLASS_LOW_VEGETATION = 3,
    HR_CLASS_MEDIUM_VEGETATION = 4,
    HR_CLASS_HIGH_VEGETATION = 5,
    HR_CLASS_BUILDING = 6,
    HR_CLASS_NOISE = 7,
};

/* Metres along x or y beyond which no point affects another's class: 8 for the clues, which are two
 * links and a voxel at each end, and for the later rounds 4.5 through links or 6 through a window
 * of patches. A second window adds only 4, as it starts from whole patches. */
#define HR_CLASSIFY_REACH 19.0

typedef struct {
    const double *positions; /* rows × 3, metres */
    const uint8_t *ground;
    const float *height;                              /* NaN where there is no ground */
    const uint8_t *noise;                             /* may be NULL */
    const uint8_t *return_number, *number_of_returns; /* may both be NULL */
    const uint8_t *source_class;                      /* may be NULL, to preserve nothing */
    size_t rows;
    size_t wanted_rows; /* the first rows get results; the rest are their surroundings */

    uint64_t preserved[4];        /* a bit for each source class that is kept */
    float medium_from, high_from; /* heights of vegetation */

    uint8_t *classes;  /* may be NULL */
    float *confidence; /* 0 to 1; may be NULL */
} hr_classify_args;

/* Enough from about 3 points a square metre up. The sparsest clouds take up to 400. */
enum { HR_CLASSIFY_SCRATCH_PER_ROW = 208 };

/* HR_BAD_INPUT for positions that kernels/points/index.h refuses. */
hr_status hr_classify(const hr_exec *exec, const hr_classify_args *args, hr_error *error);

/* For fitting networks: runs the first `rounds` of these, which are on the host. Unless `inputs` is
 * NULL, it gets the HR_INPUTS that the last one saw for each wanted row but ground and noise. */
hr_status hr_classify_with(const hr_exec *exec, const hr_classify_args *args,
                           const hr_network *networks, int rounds, uint8_t *inputs,
                           hr_error *error);
