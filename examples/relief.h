/* The arithmetic is written once, so that the CPU and the GPU give the same bits. */
#ifndef RELIEF_H
#define RELIEF_H

#include <harrow/harrow.h>

#ifdef __CUDACC__
#define ON_BOTH __host__ __device__
#else
#define ON_BOTH
#endif

typedef struct {
    const double *position; /* x, y and z of every row, the halo's too */
    int32_t *neighbors;     /* k for each wanted row; -1 for none */
    float *relief;
    size_t wanted_rows;
    int k;
} relief_arrays;

/* How far a point lies above the lowest of its neighbours. */
ON_BOTH static inline float relief_of(const relief_arrays *arrays, size_t row)
{
    const int32_t *neighbors = arrays->neighbors + row * (size_t)arrays->k;
    double own = arrays->position[3 * row + 2], lowest = own;
    for (int i = 0; i < arrays->k && neighbors[i] >= 0; i++) {
        double z = arrays->position[3 * (size_t)neighbors[i] + 2];
        lowest = z < lowest ? z : lowest;
    }
    return (float)(own - lowest);
}

#ifdef __cplusplus
extern "C"
#endif
    harrow_status
    relief_on_gpu(void *stream, const relief_arrays *arrays);

#endif
