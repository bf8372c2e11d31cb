/* Where kernels run: on threads, or on a GPU. Both give the same bits. */
#ifndef HARROW_CONTEXT_H
#define HARROW_CONTEXT_H

#include <stddef.h>

#include "harrow/status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One thread at a time may use a context. A forked child must not use or close its parent's. */
typedef struct harrow_context harrow_context;

/* The GPUs that this process can use. When there are none, harrow_error says why. */
int harrow_gpu_count(void);

/* `threads` counts the caller's; 0 takes all the cores that the process may use. */
harrow_status harrow_open_cpu(int threads, harrow_context **context);

/* `gpu` is CUDA's number for it. Using the context makes it the calling thread's device. */
harrow_status harrow_open_gpu(int gpu, harrow_context **context);

/* Accepts NULL. */
void harrow_close(harrow_context *context);

/* The context's cudaStream_t, or NULL on the CPU. */
void *harrow_cuda_stream(harrow_context *context);

/* Uninitialised memory where the context runs. On a GPU it counts against Harrow's budget, and is
 * allocated and freed in the order of the stream. Freeing accepts NULL. */
harrow_status harrow_alloc(harrow_context *context, size_t count, size_t size, void **memory);
void harrow_free(harrow_context *context, void *memory);

/* Each side may be on the host or on the context's GPU. The copy follows all that is queued on the
 * stream, and is complete on return. */
harrow_status harrow_copy(harrow_context *context, void *to, const void *from, size_t bytes);

/* Calls `body` on the context's CPU threads, for ranges [first, end) that cover [0, count) once. */
void harrow_parallel_for(harrow_context *context, size_t count,
                         void (*body)(void *data, size_t first, size_t end), void *data);

#ifdef __cplusplus
}
#endif

#endif
