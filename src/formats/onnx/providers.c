/* Putting a model on a GPU: TensorRT where it can be had, else CUDA. */
#ifdef HARROW_HAVE_ONNXRUNTIME
#include <inttypes.h>

#include "base/bytes.h"
#include "base/log.h"
#include "formats/hash.h"
#include "formats/onnx/engine_cache.h"
#include "formats/onnx/runtime.h"
#include "kernels/device/handle.h"

/* "name:1x3x640x640,..." for the inputs whose shape is open, with `batch` in an open first axis. */
static char *profile_shapes(const hr_onnx_settings *settings, size_t batch)
{
    hr_bytes text = {0};
    for (size_t i = 0; i < settings->graph->inputs.count; i++) {
        const hr_onnx_port *port = &settings->graph->inputs.items[i];
        const hr_onnx_shape *sample = &settings->sample[i].shape;
        if (memcmp(port->shape.lengths, sample->lengths, sample->axes * sizeof(int64_t)) == 0)
            continue;
        bool is_open = port->shape.lengths[0] == HR_ANY_LENGTH;
        for (int axis = 0; axis < sample->axes; axis++) {
            char *part = axis > 0 ? hr_format("x%" PRId64, sample->lengths[axis])
                                  : hr_format("%s%s:%" PRId64, text.count ? "," : "", port->name,
                                              is_open ? (int64_t)batch : sample->lengths[0]);
            hr_put(&text, part, strlen(part));
            free(part);
        }
    }
    HR_PUSH(text, '\0');
    return (char *)text.items;
}

static hr_status add_tensorrt(const hr_onnx_session *session, const hr_onnx_settings *settings,
                              const char *engines, OrtSessionOptions *options, hr_error *error)
{
    OrtTensorRTProviderOptionsV2 *own = NULL;
    HR_TRY_ORT(CreateTensorRTProviderOptions(&own));
    hr_stream_handle handle = hr_handle_of(session->stream);
    char *ordinal = hr_format("%d", handle.ordinal);
    char *least = profile_shapes(settings, 1),
         *most = profile_shapes(settings, settings->most_batch);
    const char *half = settings->precision == HR_PRECISION_FP32 ? "0" : "1";
    const char *keys[] = {"device_id",
                          "has_user_compute_stream",
                          "trt_fp16_enable",
                          "trt_layer_norm_fp32_fallback", /* its squares overflow a half */
                          "trt_engine_cache_enable",
                          "trt_engine_cache_path",
                          "trt_profile_min_shapes",
                          "trt_profile_opt_shapes",
                          "trt_profile_max_shapes"};
    const char *values[] = {ordinal, "1", half, half, "1", engines, least, most, most};
    /* This resets every option that it is not given, so the stream must follow it. */
    hr_status status = HR_ORT(
        UpdateTensorRTProviderOptions(own, keys, values, HR_COUNT_OF(keys) - (*most ? 0 : 3)));
    if (status == HR_OK)
        status = HR_ORT(
            UpdateTensorRTProviderOptionsWithValue(own, "user_compute_stream", handle.stream));
    if (status == HR_OK)
        status = HR_ORT(SessionOptionsAppendExecutionProvider_TensorRT_V2(options, own));
    session->api->ReleaseTensorRTProviderOptions(own);
    free(most);
    free(least);
    free(ordinal);
    return status;
}

static hr_status add_cuda(const hr_onnx_session *session, const hr_onnx_settings *settings,
                          OrtSessionOptions *options, hr_error *error)
{
    OrtCUDAProviderOptionsV2 *own = NULL;
    HR_TRY_ORT(CreateCUDAProviderOptions(&own));
    hr_stream_handle handle = hr_handle_of(session->stream);
    char *ordinal = hr_format("%d", handle.ordinal);
    /* The default search times its candidates, so its choice and the results vary between runs. */
    const char *keys[] = {"device_id", "has_user_compute_stream", "cudnn_conv_algo_search",
                          "use_tf32", "arena_extend_strategy"};
    const char *values[] = {ordinal, "1", "HEURISTIC",
                            settings->precision == HR_PRECISION_FP16 ? "1" : "0",
                            settings->sizes_vary ? "kNextPowerOfTwo" : "kSameAsRequested"};
    hr_status status = HR_ORT(UpdateCUDAProviderOptions(own, keys, values, HR_COUNT_OF(keys)));
    if (status == HR_OK)
        status =
            HR_ORT(UpdateCUDAProviderOptionsWithValue(own, "user_compute_stream", handle.stream));
    if (status == HR_OK)
        status = HR_ORT(SessionOptionsAppendExecutionProvider_CUDA_V2(options, own));
    session->api->ReleaseCUDAProviderOptions(own);
    free(ordinal);
    return status;
}

hr_status hr_ort_add_providers(hr_onnx_session *session, const hr_onnx_settings *settings,
                               const char *engines, OrtSessionOptions *options, hr_error *error)
{
    if (settings->strict)
        HR_TRY_ORT(AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1"));
    if (engines)
        HR_TRY(add_tensorrt(session, settings, engines, options, error));
    return add_cuda(session, settings, options, error); /* for whatever TensorRT cannot do */
}

static hr_status require_provider(const hr_onnx_session *session, const char *name, hr_error *error)
{
    char **names = NULL;
    int count = 0;
    bool is_there = false;
    HR_TRY_ORT(GetAvailableProviders(&names, &count));
    for (int i = 0; i < count; i++)
        is_there |= hr_equal(names[i], name);
    HR_TRY_ORT(ReleaseAvailableProviders(names, count));
    return is_there ? HR_OK
                    : HR_FAIL(error, HR_BAD_USAGE,
                              "this ONNX Runtime %s has no %s; name a build that has with "
                              "`runtime` or HARROW_ONNXRUNTIME",
                              session->version, name);
}

/* Some faults, such as a missing cuDNN, show only in a pass. */
static hr_status load_and_try(hr_onnx_session *session, const hr_onnx_settings *settings,
                              const char *engines, hr_error *error)
{
    HR_TRY(hr_ort_load_model(session, settings, engines, error));
    hr_onnx_outputs outputs;
    hr_status status = hr_onnx_run(session, settings->sample, false, &outputs, error);
    hr_onnx_release(session, &outputs);
    if (status != HR_OK) {
        session->api->ReleaseSession(session->model);
        session->model = NULL;
    }
    return status;
}

/* TensorRT's own version is not to be had here, but it refuses another's engines. */
static uint64_t engine_key(const hr_onnx_session *session, const hr_onnx_settings *settings)
{
    const hr_device_info *gpu = hr_device_about(settings->device);
    char *shapes = profile_shapes(settings, settings->most_batch);
    char *text = hr_format("%s %s %d.%d %d %s", session->version, gpu->name, gpu->major, gpu->minor,
                           settings->precision == HR_PRECISION_FP32, shapes);
    uint64_t key = hr_hash(text, strlen(text), settings->graph->hash);
    free(text);
    free(shapes);
    return key;
}

static hr_status load_engines(hr_onnx_session *session, const hr_onnx_settings *settings,
                              hr_engine_cache *cache, hr_error *error)
{
    if (cache->is_built) {
        hr_status status = load_and_try(session, settings, cache->folder, error);
        if (status == HR_OK || !strcasestr(error->text, "deserialize"))
            return status;
        HR_TRY(hr_engine_cache_discard(cache, error));
    }
    if (cache->is_built)
        return load_and_try(session, settings, cache->folder, error);
    hr_log("%s: TensorRT is building engines in %s, which can take minutes", settings->user,
           cache->folder);
    HR_TRY(load_and_try(session, settings, cache->folder, error));
    if (hr_engine_cache_seal(cache, error) != HR_OK)
        hr_log_warning("%s: the engines will be built again: %s", settings->user, error->text);
    return HR_OK;
}

static hr_status try_tensorrt(hr_onnx_session *session, const hr_onnx_settings *settings,
                              hr_error *error)
{
    HR_TRY(require_provider(session, "TensorrtExecutionProvider", error));
    if (settings->sizes_vary)
        return HR_FAIL(error, HR_BAD_USAGE,
                       "an engine is for one size of input; set `size` to have one");
    hr_engine_cache cache;
    hr_status status =
        hr_engine_cache_enter(settings->engine_cache, engine_key(session, settings), &cache, error);
    if (status == HR_OK)
        status = load_engines(session, settings, &cache, error);
    else
        hr_error_prefix(error, "set `engine_cache` to a folder on a disk that has locks");
    hr_engine_cache_leave(&cache);
    return status;
}

static hr_status try_providers(hr_onnx_session *session, const hr_onnx_settings *settings,
                               hr_error *error)
{
    HR_TRY(require_provider(session, "CUDAExecutionProvider", error));
    HR_TRY(hr_stream_open(settings->device, &session->stream, error));
    HR_TRY_ORT(CreateMemoryInfo("Cuda", OrtDeviceAllocator, hr_handle_of(session->stream).ordinal,
                                OrtMemTypeDefault, &session->device_memory));
    hr_error why_not = {"the `provider` is cuda"};
    if (settings->provider != HR_PROVIDER_CUDA &&
        try_tensorrt(session, settings, &why_not) == HR_OK) {
        hr_log("%s: the model runs with TensorRT, in %s", settings->user,
               settings->precision == HR_PRECISION_FP32 ? "fp32" : "fp16");
        return HR_OK;
    }
    if (settings->provider == HR_PROVIDER_TENSORRT)
        return HR_FAIL(error, HR_BAD_USAGE, "TensorRT cannot run it: %.900s", why_not.text);
    HR_TRY(load_and_try(session, settings, NULL, error));
    hr_log("%s: the model runs with CUDA, in %s, and not with TensorRT: %s", settings->user,
           settings->precision == HR_PRECISION_FP16 ? "TF32" : "its own precision", why_not.text);
    return HR_OK;
}

hr_status hr_ort_try_device(hr_onnx_session *session, const hr_onnx_settings *settings,
                            hr_error *error)
{
    if (try_providers(session, settings, error) == HR_OK)
        return HR_OK;
    if (settings->provider != HR_PROVIDER_AUTO || settings->strict)
        return HR_BAD_USAGE;
    hr_log_warning("%s: the model runs on the CPU, not the GPU: %s", settings->user, error->text);
    hr_stream_close(session->stream);
    session->stream = NULL;
    return HR_OK;
}
#endif
