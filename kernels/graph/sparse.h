/* The normal equations of a pose graph, as blocks, and their solution by Cholesky's method. */
#pragma once

#include "kernels/graph/ordering.h"

typedef struct {
    hr_ordering ordering;
    size_t size;       /* of a block's side: the graph's freedoms */
    size_t core_order; /* of the dense matrix */
    double *blocks;    /* one for each of the ordering's rows, by columns */
    double *core;
    double *values; /* by place: the right-hand side, and then the solution */
} hr_block_system;

/* Close them after a failure too. */
hr_status hr_block_system_open(hr_block_system *system, const hr_pose_graph *graph,
                               hr_error *error);
void hr_block_system_close(hr_block_system *system);

void hr_block_system_clear(hr_block_system *system);

/* Adds to the block of two poses that are the same or share an edge, and to its mirror image. */
void hr_block_system_add(hr_block_system *system, uint32_t row, uint32_t column,
                         const hr_freedom_matrix *terms);

static inline double *hr_block_system_values(const hr_block_system *system, uint32_t pose)
{
    return system->values + system->size * system->ordering.place_of[pose];
}

/* Uses the matrix up, after multiplying its diagonal by 1 + damping. */
hr_status hr_block_system_solve(const hr_exec *exec, hr_block_system *system, double damping,
                                bool *is_solved, hr_error *error);
