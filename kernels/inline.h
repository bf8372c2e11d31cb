/* Marks arithmetic that the C compiler and nvcc both compile. */
#pragma once

#ifdef __CUDACC__
#define HR_INLINE static __host__ __device__ __forceinline__
#else
#define HR_INLINE static inline __attribute__((always_inline, unused))
#endif
