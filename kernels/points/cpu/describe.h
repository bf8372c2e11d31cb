/* Turns a batch of neighbourhoods into features, HR_REAL_LANES at a time. Each stage runs over the
 * whole batch, since one vector's long chain of divisions would leave the processor idle. */
#pragma once

#include "kernels/points/cpu/lanes.h"
#include "kernels/points/cpu/lapack.h"
#include "kernels/points/nearest.h"
#include "kernels/points/shape.h"

enum { VECTORS = HR_QUERY_BATCH / HR_REAL_LANES };

typedef struct {
    hr_real count;
    hr_triple sum, sight;
    hr_symmetric products;
} summed;

#ifndef HR_PORTABLE_LANES
/* Each point is one vector (x, y, z, row), whose last lane is ignored. */
HR_INLINE hr_offset_sums sum_moments(const hr_point *points, hr_point query, const uint32_t *places,
                                     int count)
{
    const __m256i centre = _mm256_cvtepu32_epi64(_mm_load_si128((const __m128i *)&query));
    __m256i sum = {0}, squares = {0}, products = {0};
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) {
        __m256i d =
            _mm256_cvtepu32_epi64(_mm_load_si128((const __m128i *)&points[places[i]])) - centre;
        sum += d;
        squares += _mm256_mul_epi32(d, d);
        products += _mm256_mul_epi32(d, _mm256_permute4x64_epi64(d, _MM_SHUFFLE(0, 0, 2, 1)));
    }
    return (hr_offset_sums){sum[0],     sum[1],      sum[2],      squares[0], squares[1],
                            squares[2], products[0], products[1], products[2]};
}
#else
HR_INLINE hr_offset_sums sum_moments(const hr_point *points, hr_point query, const uint32_t *places,
                                     int count)
{
    hr_offset_sums moments = {0};
    for (int i = 0; i < count; i++)
        hr_add_offset(&moments, points[places[i]], query);
    return moments;
}
#endif

/* Rows lie anywhere, so their lines are fetched while the eigenvalues are worked out. */
HR_INLINE void prefetch_row(const hr_feature_fields *out, size_t row)
{
    if (out->eigenvalues)
        __builtin_prefetch(out->eigenvalues + 3 * row, 1);
    if (out->normal)
        __builtin_prefetch(out->normal + 3 * row, 1);
    for (int i = 0; i < HR_MEASURE_COUNT; i++)
        if (out->measures[i])
            __builtin_prefetch(out->measures[i] + row, 1);
}

/* Lanes past the batch's end repeat its last query. */
static void sum_batch(const hr_features_args *args, const hr_tree *tree,
                      const hr_neighbourhoods *batch, int vectors, summed *sums)
{
    for (int slot = 0; slot < vectors * HR_REAL_LANES; slot++) {
        int i = HR_MIN(slot, batch->size - 1), lane = slot % HR_REAL_LANES;
        hr_point query = tree->points[batch->queries[i]];
        prefetch_row(&args->out, query.row);
        hr_offset_sums m = sum_moments(tree->points, query, batch->neighbours[i], batch->counts[i]);
        summed *to = &sums[slot / HR_REAL_LANES];
        to->count[lane] = batch->counts[i];
        to->sum.x[lane] = (double)m.x;
        to->sum.y[lane] = (double)m.y;
        to->sum.z[lane] = (double)m.z;
        to->products.xx[lane] = (double)m.xx;
        to->products.yy[lane] = (double)m.yy;
        to->products.zz[lane] = (double)m.zz;
        to->products.xy[lane] = (double)m.xy;
        to->products.yz[lane] = (double)m.yz;
        to->products.zx[lane] = (double)m.zx;
        to->sight.x[lane] = hr_sight(args, tree, query, 0);
        to->sight.y[lane] = hr_sight(args, tree, query, 1);
        to->sight.z[lane] = hr_sight(args, tree, query, 2);
    }
}

HR_INLINE void solve_built_in(const hr_symmetric *matrices, int vectors, hr_eigen *eigens)
{
    hr_symmetric standard[VECTORS];
    hr_real outer_values[VECTORS];
    hr_triple outer_vectors[VECTORS];
    hr_deflated deflated[VECTORS];
    for (int v = 0; v < vectors; v++)
        standard[v] = hr_standardised(&matrices[v]);
    for (int v = 0; v < vectors; v++)
        outer_values[v] = hr_outer_value(&standard[v]);
    for (int v = 0; v < vectors; v++)
        outer_vectors[v] = hr_outer_vector(&standard[v], outer_values[v]);
    for (int v = 0; v < vectors; v++)
        deflated[v] = hr_deflate(&matrices[v], outer_vectors[v]);
    for (int v = 0; v < vectors; v++)
        eigens[v] = hr_diagonalise(&deflated[v]);
}

static void solve_each(const void *matrices, int count, void *eigens)
{
    enum {
        INS = sizeof(hr_symmetric) / sizeof(hr_real),
        OUTS = sizeof(hr_eigen) / sizeof(hr_real)
    };
    union {
        hr_symmetric whole[VECTORS];
        double parts[VECTORS][INS][HR_REAL_LANES];
    } in;
    union {
        hr_eigen whole[VECTORS];
        double parts[VECTORS][OUTS][HR_REAL_LANES];
    } out;
    const int vectors = HR_DIVIDE_UP(count, HR_REAL_LANES);
    for (int slot = 0; slot < vectors * HR_REAL_LANES; slot++)
        for (int part = 0; part < INS; part++)
            in.parts[slot / HR_REAL_LANES][part][slot % HR_REAL_LANES] =
                ((const double *)matrices)[HR_MIN(slot, count - 1) * INS + part];
    solve_built_in(in.whole, vectors, out.whole);
    for (int slot = 0; slot < count; slot++)
        for (int part = 0; part < OUTS; part++)
            ((double *)eigens)[slot * OUTS + part] =
                out.parts[slot / HR_REAL_LANES][part][slot % HR_REAL_LANES];
}

static bool solve_with_lapack(const hr_symmetric *matrices, int vectors, hr_eigen *eigens)
{
    for (int slot = 0; slot < vectors * HR_REAL_LANES; slot++) {
        const int lane = slot % HR_REAL_LANES;
        const hr_symmetric *m = &matrices[slot / HR_REAL_LANES];
        double values[3], a[9] = {m->xx[lane], m->xy[lane], m->zx[lane], m->xy[lane], m->yy[lane],
                                  m->yz[lane], m->zx[lane], m->yz[lane], m->zz[lane]};
        if (!hr_lapack_solve(a, values))
            return false;
        hr_eigen *eigen = &eigens[slot / HR_REAL_LANES];
        for (int i = 0; i < 3; i++)
            eigen->values[i][lane] = values[2 - i];
        eigen->minor.x[lane] = a[0];
        eigen->minor.y[lane] = a[1];
        eigen->minor.z[lane] = a[2];
        eigen->major.x[lane] = a[6];
        eigen->major.y[lane] = a[7];
        eigen->major.z[lane] = a[8];
    }
    return true;
}

static bool describe_batch(const hr_features_args *args, const hr_tree *tree,
                           const hr_neighbourhoods *batch)
{
    const int vectors = HR_DIVIDE_UP(batch->size, HR_REAL_LANES);
    const hr_feature_fields out = args->out;
    summed sums[VECTORS];
    hr_symmetric matrices[VECTORS];
    hr_eigen eigens[VECTORS];
    hr_shape shapes[VECTORS];

    sum_batch(args, tree, batch, vectors, sums);
    for (int v = 0; v < vectors; v++)
        matrices[v] = hr_scatter_matrix(sums[v].count, sums[v].sum, &sums[v].products);
    if (args->solver == HR_SOLVER_BUILT_IN)
        solve_built_in(matrices, vectors, eigens);
    else if (!solve_with_lapack(matrices, vectors, eigens))
        return false;
    for (int v = 0; v < vectors; v++)
        hr_describe(&eigens[v], sums[v].count, sums[v].sight, out.eigenvectors, &shapes[v]);
    for (int i = 0; i < batch->size; i++)
        hr_store_shape(&out, tree->points[batch->queries[i]].row, &shapes[i / HR_REAL_LANES],
                       i % HR_REAL_LANES, batch->counts[i]);
    return true;
}
