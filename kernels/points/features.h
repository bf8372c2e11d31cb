/* The shape of each point's neighbourhood, from the eigenvalues of its covariance. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "kernels/exec.h"
#include "kernels/points/tree.h"

typedef enum {
    HR_SOLVER_BUILT_IN, /* the same bits on every path */
    HR_SOLVER_LIBRARY,  /* LAPACK or cuSOLVER, whose last bits may differ */
} hr_solver_kind;

typedef enum {
    HR_LINEARITY,
    HR_PLANARITY,
    HR_SPHERICITY,
    HR_ANISOTROPY,
    HR_SURFACE_VARIATION,
    HR_VERTICALITY,
    HR_MEASURE_COUNT,
} hr_measure;

/* Each has `wanted_rows` rows, or is NULL. With fewer than 3 neighbours everything is NaN; where
 * they all coincide the eigenvalues are 0 and the rest is NaN. */
typedef struct {
    float *eigenvalues;  /* 3 a row, m², descending and never negative */
    float *normal;       /* 3 a row */
    float *eigenvectors; /* 3 × 3 a row: a right-handed frame whose last row is the normal */
    float *measures[HR_MEASURE_COUNT];
} hr_feature_fields;

typedef struct {
    const double *positions; /* rows × 3, metres */
    size_t rows;
    size_t wanted_rows; /* the first rows are queries; the rest only serve as neighbours */
    int k;              /* 3 to HR_MOST_NEIGHBOURS, the query included */
    double radius;      /* metres, inclusive; at most HR_WIDEST_RADIUS */
    bool has_viewpoint; /* otherwise normals face up */
    double viewpoint[3];
    hr_solver_kind solver;
    hr_feature_fields out;
} hr_features_args;

/* The most that either path allocates, on top of a fixed 16 MiB for HR_SOLVER_LIBRARY. */
enum { HR_FEATURES_SCRATCH_PER_ROW = 40 };

/* HR_BAD_INPUT for positions that index.h refuses, and HR_BAD_USAGE for arguments out of range or a
 * solver that is not there. */
hr_status hr_features(const hr_exec *exec, const hr_features_args *args, hr_error *error);

/* The same for the queries of an index where `exec` runs, which takes the place of `positions`,
 * `rows` and `wanted_rows`. */
hr_status hr_features_in(const hr_exec *exec, const hr_features_args *args, const hr_tree *tree,
                         hr_error *error);

bool hr_has_lapack(void);
