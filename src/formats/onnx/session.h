/* A model that ONNX Runtime has loaded, on the CPU or a GPU. */
#pragma once

#include "formats/onnx/graph.h"
#include "kernels/device/device.h"

typedef enum {
    HR_PROVIDER_AUTO, /* the first of the others that works */
    HR_PROVIDER_TENSORRT,
    HR_PROVIDER_CUDA,
    HR_PROVIDER_CPU,
} hr_onnx_provider;

/* By default, TensorRT computes in half precision and the others in the model's own. */
typedef enum { HR_PRECISION_AUTO, HR_PRECISION_FP16, HR_PRECISION_FP32 } hr_onnx_precision;

typedef struct {
    void *values;
    hr_type type;
    hr_onnx_shape shape;
} hr_onnx_tensor;

/* `library` is a file, a folder that has it or its lib/, or NULL: then HARROW_ONNXRUNTIME names it,
 * or else it is the one that Harrow was built with. Fails with HR_BAD_USAGE. */
hr_status hr_onnx_check_library(const char *library, hr_error *error);

typedef struct {
    const char *library;
    const hr_onnx_graph *graph; /* must outlast the session */
    const char *user;           /* starts the lines that say where the model runs */
    bool skips_optimising;      /* loads sooner, and runs slower */

    hr_device *device; /* NULL for the CPU */
    hr_onnx_provider provider;
    hr_onnx_precision precision;
    bool strict;              /* on a GPU, no operator may run on the CPU */
    const char *engine_cache; /* NULL for the user's cache folder */

    /* On the host, one for each input. A GPU's provider must get through a pass over them. Later
     * inputs differ only in a first axis of up to `most_batch`, unless `sizes_vary`. */
    const hr_onnx_tensor *sample;
    size_t most_batch;
    bool sizes_vary;
} hr_onnx_settings;

typedef struct hr_onnx_session hr_onnx_session;

/* With a device, logs which provider it chose and why no better one. */
hr_status hr_onnx_open(const hr_onnx_settings *settings, hr_onnx_session **session,
                       hr_error *error);
void hr_onnx_close(hr_onnx_session *session); /* accepts NULL */
bool hr_onnx_uses_device(const hr_onnx_session *session);

/* All zeros is none. The tensors are in the order of the graph's outputs. */
typedef struct {
    hr_onnx_tensor *tensors; /* without values for an output that is not numeric */
    struct OrtValue **held;
} hr_onnx_outputs;

/* Any thread may call this, and the CPU's pass stays on that thread. There is one input for each of
 * the graph's. With `on_device`, for a session that uses it, inputs and outputs are device memory:
 * all work on the inputs must have ended, as that on the outputs has on return. */
hr_status hr_onnx_run(hr_onnx_session *session, const hr_onnx_tensor *inputs, bool on_device,
                      hr_onnx_outputs *outputs, hr_error *error);

/* Also after a failed run. No queued work may still need them. */
void hr_onnx_release(hr_onnx_session *session, hr_onnx_outputs *outputs);
