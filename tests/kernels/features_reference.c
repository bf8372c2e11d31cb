#include "tests/kernels/features_reference.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Squared distance, dx, dy and dz in steps of 10 µm; they are compared in that order. */
typedef struct {
    long long key[4];
} neighbour;

static bool is_before(const neighbour *a, const neighbour *b)
{
    for (int i = 0; i < 4; i++)
        if (a->key[i] != b->key[i])
            return a->key[i] < b->key[i];
    return false;
}

/* `nearest` has room for k + 1. */
static int find_nearest(const double *positions, size_t rows, size_t query, int k, double radius,
                        neighbour *nearest)
{
    const long long reach = llrint(radius * 1e5);
    int count = 0;
    for (size_t row = 0; row < rows; row++) {
        neighbour next = {{0}};
        for (int axis = 0; axis < 3; axis++) {
            long long d =
                llrint(positions[3 * row + axis] * 1e5) - llrint(positions[3 * query + axis] * 1e5);
            next.key[1 + axis] = d;
            next.key[0] += llabs(d) > reach ? reach * reach + 1 : d * d;
        }
        if (next.key[0] > reach * reach)
            continue;
        int at = count;
        for (; at > 0 && is_before(&next, &nearest[at - 1]); at--)
            nearest[at] = nearest[at - 1];
        nearest[at] = next;
        count += count < k;
    }
    return count;
}

static void find_covariance(const neighbour *nearest, int count, long double covariance[3][3])
{
    long double mean[3] = {0};
    for (int n = 0; n < count; n++)
        for (int i = 0; i < 3; i++)
            mean[i] += nearest[n].key[1 + i];
    for (int i = 0; i < 3; i++)
        mean[i] /= count;
    for (int n = 0; n < count; n++)
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++)
                covariance[i][j] += (nearest[n].key[1 + i] - mean[i]) *
                                    (nearest[n].key[1 + j] - mean[j]) / count / 1e10L;
}

static void turn(long double *a, long double *b, long double cosine, long double sine)
{
    long double turned = cosine * *a - sine * *b;
    *b = sine * *a + cosine * *b;
    *a = turned;
}

/* Leaves the eigenvalues on the diagonal, and their vectors in the rows of `vectors`. */
static void diagonalise(long double m[3][3], long double vectors[3][3])
{
    for (int rotation = 0; rotation < 24; rotation++) {
        int p = rotation % 3, q = (p + 1) % 3;
        if (fabsl(m[p][q]) <= 1e-22L * (m[0][0] + m[1][1] + m[2][2]))
            continue;
        long double angle = atanl(2 * m[p][q] / (m[q][q] - m[p][p])) / 2;
        long double cosine = cosl(angle), sine = sinl(angle);
        for (int i = 0; i < 3; i++)
            turn(&m[i][p], &m[i][q], cosine, sine);
        for (int i = 0; i < 3; i++) {
            turn(&m[p][i], &m[q][i], cosine, sine);
            turn(&vectors[p][i], &vectors[q][i], cosine, sine);
        }
    }
}

static int descending(const void *a, const void *b)
{
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

reference_shape reference_shape_of(const double *positions, size_t rows, size_t query, int k,
                                   double radius)
{
    neighbour *nearest = HR_NEW(neighbour, (size_t)k + 1);
    reference_shape shape = {.count = find_nearest(positions, rows, query, k, radius, nearest)};
    long double m[3][3] = {{0}}, vectors[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    find_covariance(nearest, shape.count, m);
    free(nearest);
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            shape.covariance[i][j] = (double)m[i][j];

    diagonalise(m, vectors);
    int least = m[1][1] < m[0][0];
    least = m[2][2] < m[least][least] ? 2 : least;
    for (int i = 0; i < 3; i++) {
        shape.values[i] = (double)m[i][i];
        shape.normal[i] = (double)vectors[least][i];
    }
    qsort(shape.values, 3, sizeof(double), descending);
    return shape;
}
