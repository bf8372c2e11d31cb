/* What steps on a point's neighbours share: one spatial index for a block, and ignoring noise. */
#pragma once

#include "job/tile_step.h"
#include "kernels/points/tree.h"

/* For a step's `prepare`: reads `noise` if an earlier step provides it. */
void hr_ignore_noise(hr_preparation *preparation);

/* A `prepare` that does only that. */
hr_status hr_prepare_to_ignore_noise(void *options, hr_preparation *preparation, hr_error *error);

/* 1 for each of the table's rows that is noise, where the call runs; NULL if it reads none. */
const uint8_t *hr_call_noise(const hr_step_call *call);

/* The block's index, where the call runs. It is built once, and lasts until the call returns. Its
 * queries are the wanted rows. Noise is neither a query nor a neighbour, so a search leaves its
 * outputs unwritten. Search no farther than the step's reach, with hr_visit_nearest (nearest.h),
 * hr_find_nearest (nearest.cuh), or hr_features_in (features.h) for normals and eigenvalues. */
hr_status hr_call_index(const hr_step_call *call, hr_tree *tree, hr_error *error);

/* Sets all the step's float32 outputs to NaN in the wanted rows that are noise. */
hr_status hr_blank_noise(const hr_step_call *call, hr_error *error);

/* For a step that stores rows' numbers as int32. */
hr_status hr_check_rows_can_be_listed(const hr_step_call *call, hr_error *error);

/* Entries of an option table, for a struct with an int `k` and a double `radius`. */
#define HR_NEAREST_OPTIONS(options, usual_k, least_k)                                              \
    {.name = "k",                                                                                  \
     .help = "nearest points in a neighbourhood, the point itself included",                       \
     .kind = HR_OPTION_INTEGER,                                                                    \
     .offset = offsetof(options, k),                                                               \
     .initial = (usual_k),                                                                         \
     .least = (least_k),                                                                           \
     .most = HR_MOST_NEIGHBOURS},                                                                  \
    {                                                                                              \
        .name = "radius", .help = "metres beyond which a point is no neighbour",                   \
        .kind = HR_OPTION_NUMBER, .offset = offsetof(options, radius), .initial = "10",            \
        .least = 0.001, .most = HR_WIDEST_RADIUS                                                   \
    }

/* The reach of a search. Rounding to the lattice can bring a point just outside a radius into it.
 */
static inline double hr_search_reach(double radius)
{
    return radius + 2 / HR_STEPS_PER_METRE;
}

/* A step's `widest_block`, if it uses the index. */
#define HR_WIDEST_INDEXED_BLOCK 20000

/* Its `least_device_rows`. Steps that agree on it keep the index in one place. */
enum { HR_LEAST_SEARCHED_DEVICE_ROWS = 4096 };
