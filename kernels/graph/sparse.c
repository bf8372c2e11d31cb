#include "kernels/graph/sparse.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/graph/dense.h"

/* Part of the lower triangle. */
typedef struct {
    double *first;
    size_t stride; /* from one column to the next */
} block;

hr_status hr_block_system_open(hr_block_system *system, const hr_pose_graph *graph, hr_error *error)
{
    hr_ordering ordering = hr_order_graph(graph);
    size_t size = (size_t)graph->freedoms, order = size * (ordering.count - ordering.sparse_count);
    *system = (hr_block_system){
        .ordering = ordering,
        .size = size,
        .core_order = order,
        .blocks = hr_alloc_data(ordering.rows.count, size * size * sizeof(double), error),
        .core = hr_alloc_data(order * order, sizeof(double), error),
        .values = hr_alloc_data(ordering.count, size * sizeof(double), error)};
    return system->blocks && system->core && system->values ? HR_OK : HR_NO_MEMORY;
}

void hr_block_system_close(hr_block_system *system)
{
    hr_ordering_free(&system->ordering);
    free(system->blocks);
    free(system->core);
    free(system->values);
}

void hr_block_system_clear(hr_block_system *system)
{
    size_t size = system->size, order = system->core_order;
    memset(system->blocks, 0, system->ordering.rows.count * size * size * sizeof(double));
    memset(system->core, 0, order * order * sizeof(double));
    memset(system->values, 0, system->ordering.count * size * sizeof(double));
}

static double *block_number(const hr_block_system *system, size_t number)
{
    return system->blocks + number * system->size * system->size;
}

/* Of two places, with row ≥ column. `passed` starts at 0, and speeds up a walk down one column. */
static block find_block(const hr_block_system *system, uint32_t row, uint32_t column,
                        size_t *passed)
{
    const hr_ordering *ordering = &system->ordering;
    if (column >= ordering->sparse_count) {
        size_t down = row - ordering->sparse_count, across = column - ordering->sparse_count;
        size_t order = system->core_order;
        return (block){system->core + system->size * (across * order + down), order};
    }
    while (ordering->rows.items[ordering->starts[column] + *passed] != row)
        ++*passed;
    return (block){block_number(system, ordering->starts[column] + *passed), system->size};
}

void hr_block_system_add(hr_block_system *system, uint32_t row, uint32_t column,
                         const hr_freedom_matrix *terms)
{
    uint32_t a = system->ordering.place_of[row], b = system->ordering.place_of[column];
    block to = find_block(system, HR_MAX(a, b), HR_MIN(a, b), &(size_t){0});
    for (size_t j = 0; j < system->size; j++)
        for (size_t i = 0; i < system->size; i++)
            to.first[j * to.stride + i] += a >= b ? terms->at[i][j] : terms->at[j][i];
}

/* to -= a bᵀ. Inlined, so that the loops unroll for each size. */
HR_INLINE void take_product(block to, const double *restrict a, const double *restrict b,
                            const size_t size)
{
    for (size_t j = 0; j < size; j++) {
        double sums[HR_FREEDOMS] = {0};
        for (size_t k = 0; k < size; k++)
            for (size_t i = 0; i < size; i++)
                sums[i] += a[k * size + i] * b[k * size + j];
        for (size_t i = 0; i < size; i++)
            to.first[j * to.stride + i] -= sums[i];
    }
}

/* Multiplies `below` from the right by the inverse of the factor's transpose. */
static void divide_block(double *below, const double *factor, size_t size)
{
    for (size_t j = 0; j < size; j++) {
        for (size_t k = 0; k < j; k++)
            for (size_t i = 0; i < size; i++)
                below[j * size + i] -= below[k * size + i] * factor[k * size + j];
        double inverse = 1 / factor[j * size + j];
        for (size_t i = 0; i < size; i++)
            below[j * size + i] *= inverse;
    }
}

/* Takes one place out of the later ones' equations. */
static bool eliminate(hr_block_system *system, uint32_t place)
{
    const size_t size = system->size, first = system->ordering.starts[place];
    const size_t end = system->ordering.starts[place + 1];
    const uint32_t *rows = system->ordering.rows.items;
    double *factor = block_number(system, first), *values = system->values + size * place;
    if (!hr_factor_plainly(factor, size))
        return false;
    hr_substitute_forward(factor, size, values);
    for (size_t at = first + 1; at < end; at++) {
        double *below = block_number(system, at);
        divide_block(below, factor, size);
        for (size_t j = 0; j < size; j++)
            for (size_t i = 0; i < size; i++)
                system->values[size * rows[at] + i] -= below[j * size + i] * values[j];
    }
    for (size_t column = first + 1; column < end; column++) {
        const double *b = block_number(system, column);
        for (size_t row = column, passed = 0; row < end; row++) {
            block to = find_block(system, rows[row], rows[column], &passed);
            if (size == HR_FREEDOMS)
                take_product(to, block_number(system, row), b, HR_FREEDOMS);
            else
                take_product(to, block_number(system, row), b, HR_RIGID_FREEDOMS);
        }
    }
    return true;
}

static void substitute_back(hr_block_system *system, uint32_t place)
{
    const size_t size = system->size, *starts = system->ordering.starts;
    double *values = system->values + size * place;
    for (size_t at = starts[place] + 1; at < starts[place + 1]; at++) {
        const double *below = block_number(system, at);
        const double *known = system->values + size * system->ordering.rows.items[at];
        for (size_t j = 0; j < size; j++)
            for (size_t i = 0; i < size; i++)
                values[j] -= below[j * size + i] * known[i];
    }
    hr_substitute_back(block_number(system, starts[place]), size, values);
}

hr_status hr_block_system_solve(const hr_exec *exec, hr_block_system *system, double damping,
                                bool *is_solved, hr_error *error)
{
    const hr_ordering *ordering = &system->ordering;
    for (uint32_t place = 0; place < ordering->count && damping > 0; place++) {
        block own = find_block(system, place, place, &(size_t){0});
        for (size_t i = 0; i < system->size; i++)
            own.first[i * own.stride + i] *= 1 + damping;
    }
    *is_solved = false;
    for (uint32_t place = 0; place < ordering->sparse_count; place++)
        if (!eliminate(system, place))
            return HR_OK;
    HR_TRY(hr_solve_dense(exec, system->core, system->core_order,
                          system->values + system->size * ordering->sparse_count, is_solved,
                          error));
    for (uint32_t place = ordering->sparse_count; *is_solved && place-- > 0;)
        substitute_back(system, place);
    return HR_OK;
}
