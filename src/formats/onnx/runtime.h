/* What the files of this folder that call ONNX Runtime share. */
#pragma once

#include <onnxruntime_c_api.h>
#include <pthread.h>

#include "formats/onnx/session.h"

struct hr_onnx_session {
    const OrtApi *api;
    const char *version;
    const hr_onnx_graph *graph;
    OrtEnv *environment;
    OrtSession *model;
    OrtMemoryInfo *host_memory;

    /* Only while a GPU's provider has the model. */
    hr_stream *stream;
    OrtMemoryInfo *device_memory;
    pthread_mutex_t turn; /* at the stream */
};

/* Sets the API and the version. */
hr_status hr_ort_load(const char *library, hr_onnx_session *session, hr_error *error);

/* Releases `result`. A failure that is not for want of memory, nor a GPU's, is HR_BAD_INPUT. */
hr_status hr_ort_status(const hr_onnx_session *session, OrtStatus *result, hr_error *error);

/* Both expect `session` and `error` in scope. */
#define HR_ORT(call) hr_ort_status(session, session->api->call, error)
#define HR_TRY_ORT(call) HR_TRY(HR_ORT(call))

/* Sets `model`. On a GPU, `engines` is the folder for TensorRT's, or NULL for CUDA alone. */
hr_status hr_ort_load_model(hr_onnx_session *session, const hr_onnx_settings *settings,
                            const char *engines, hr_error *error);

/* The session has its stream. */
hr_status hr_ort_add_providers(hr_onnx_session *session, const hr_onnx_settings *settings,
                               const char *engines, OrtSessionOptions *options, hr_error *error);

/* Loads the model with the best provider that the settings allow on their device. Leaves it
 * unloaded, having said why, if that is to be the CPU. */
hr_status hr_ort_try_device(hr_onnx_session *session, const hr_onnx_settings *settings,
                            hr_error *error);
