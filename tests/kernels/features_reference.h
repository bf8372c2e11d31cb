/* The features by brute force and Jacobi rotations in long double. It shares no code with the
 * kernel. */
#pragma once

#include <stddef.h>

typedef struct {
    int count;
    double covariance[3][3]; /* m² */
    double values[3];        /* descending */
    double normal[3];        /* of either sign */
} reference_shape;

reference_shape reference_shape_of(const double *positions, size_t rows, size_t query, int k,
                                   double radius);
