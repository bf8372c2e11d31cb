/* Curvature at each query, from a quadric fitted to its k nearest. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/points/exact.h"

enum { HR_QUADRIC_TERMS = 6 };

/* Each output has a row for each query's, where `exec` runs, or is NULL. A surface that bulges
 * towards its normal, as a hilltop does, has positive curvature. Values are NaN where the
 * neighbours do not determine a quadric. */
typedef struct {
    int k;              /* HR_QUADRIC_TERMS to HR_MOST_NEIGHBOURS, the query included */
    double radius;      /* metres */
    bool has_viewpoint; /* otherwise normals face up */
    double viewpoint[3];
    float *mean;      /* 1/m */
    float *gaussian;  /* 1/m² */
    float *principal; /* 2 a row, 1/m, descending */
} hr_curvature_args;

hr_status hr_curvature(const hr_exec *exec, const hr_tree *tree, const hr_curvature_args *args,
                       hr_error *error);

HR_CUDA_ENTRY hr_status hr_curvature_cuda(hr_stream *stream, const hr_tree *tree,
                                          const hr_curvature_args *args, hr_error *error);
