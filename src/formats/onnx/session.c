#ifdef HARROW_HAVE_ONNXRUNTIME
#include "formats/onnx/runtime.h"

/* One thread: callers run passes side by side on their own, and no sum depends on their number. */
static hr_status set_options(const hr_onnx_session *session, const hr_onnx_settings *settings,
                             OrtSessionOptions *options, hr_error *error)
{
    HR_TRY_ORT(SetIntraOpNumThreads(options, 1));
    HR_TRY_ORT(SetInterOpNumThreads(options, 1));
    HR_TRY_ORT(SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_FATAL));
    if (settings->skips_optimising)
        HR_TRY_ORT(SetSessionGraphOptimizationLevel(options, ORT_DISABLE_ALL));
    /* A pattern is one large block, and each size of input would keep its own. */
    return HR_ORT(DisableMemPattern(options));
}

hr_status hr_ort_load_model(hr_onnx_session *session, const hr_onnx_settings *settings,
                            const char *engines, hr_error *error)
{
    OrtSessionOptions *options = NULL;
    HR_TRY_ORT(CreateSessionOptions(&options));
    hr_status status = set_options(session, settings, options, error);
    if (status == HR_OK && session->stream)
        status = hr_ort_add_providers(session, settings, engines, options, error);
    if (status == HR_OK)
        status = HR_ORT(
            CreateSession(session->environment, session->graph->path, options, &session->model));
    session->api->ReleaseSessionOptions(options);
    return status;
}

static hr_status start(hr_onnx_session *session, const hr_onnx_settings *settings, hr_error *error)
{
    HR_TRY(hr_ort_load(settings->library, session, error));
    HR_TRY_ORT(CreateEnv(ORT_LOGGING_LEVEL_FATAL, "harrow", &session->environment));
    HR_TRY_ORT(DisableTelemetryEvents(session->environment));
    HR_TRY_ORT(CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &session->host_memory));
    if (settings->provider != HR_PROVIDER_CPU && settings->device)
        HR_TRY(hr_ort_try_device(session, settings, error));
    else if (settings->provider == HR_PROVIDER_TENSORRT || settings->provider == HR_PROVIDER_CUDA)
        return HR_FAIL(error, HR_BAD_USAGE, "the `provider` needs a GPU, and this rank has none");
    return session->model ? HR_OK : hr_ort_load_model(session, settings, NULL, error);
}

hr_status hr_onnx_open(const hr_onnx_settings *settings, hr_onnx_session **session, hr_error *error)
{
    *session = HR_NEW(hr_onnx_session, 1);
    (*session)->graph = settings->graph;
    pthread_mutex_init(&(*session)->turn, NULL);
    hr_status status = start(*session, settings, error);
    if (status == HR_OK)
        return HR_OK;
    hr_error_prefix(error, "cannot load %s", settings->graph->path);
    hr_onnx_close(*session);
    *session = NULL;
    return status == HR_BAD_INPUT ? HR_BAD_USAGE : status;
}

void hr_onnx_close(hr_onnx_session *session)
{
    if (!session)
        return;
    if (session->api) {
        session->api->ReleaseSession(session->model);
        session->api->ReleaseMemoryInfo(session->device_memory);
        session->api->ReleaseMemoryInfo(session->host_memory);
        session->api->ReleaseEnv(session->environment);
    }
    hr_stream_close(session->stream);
    pthread_mutex_destroy(&session->turn);
    free(session);
}

bool hr_onnx_uses_device(const hr_onnx_session *session)
{
    return session->stream != NULL;
}

static hr_status wrap_inputs(const hr_onnx_session *session, const hr_onnx_tensor *inputs,
                             const OrtMemoryInfo *memory, OrtValue **values, hr_error *error)
{
    for (size_t i = 0; i < session->graph->inputs.count; i++) {
        const hr_onnx_shape *shape = &inputs[i].shape;
        HR_TRY_ORT(CreateTensorWithDataAsOrtValue(
            memory, inputs[i].values, hr_onnx_values(shape) * hr_type_size(inputs[i].type),
            shape->lengths, (size_t)shape->axes,
            (ONNXTensorElementDataType)session->graph->inputs.items[i].onnx_type, &values[i]));
    }
    return HR_OK;
}

static const char **names_of(const hr_onnx_ports *ports)
{
    const char **names = HR_NEW(const char *, ports->count);
    for (size_t i = 0; i < ports->count; i++)
        names[i] = ports->items[i].name;
    return names;
}

static hr_status run_from_host(const hr_onnx_session *session, OrtValue **inputs,
                               OrtValue **outputs, hr_error *error)
{
    const hr_onnx_graph *graph = session->graph;
    const char **input_names = names_of(&graph->inputs), **output_names = names_of(&graph->outputs);
    hr_status status =
        HR_ORT(Run(session->model, NULL, input_names, (const OrtValue *const *)inputs,
                   graph->inputs.count, output_names, graph->outputs.count, outputs));
    free(input_names);
    free(output_names);
    return status;
}

static hr_status run_bound(const hr_onnx_session *session, OrtIoBinding *binding, OrtValue **inputs,
                           OrtValue **outputs, hr_error *error)
{
    const hr_onnx_graph *graph = session->graph;
    for (size_t i = 0; i < graph->inputs.count; i++)
        HR_TRY_ORT(BindInput(binding, graph->inputs.items[i].name, inputs[i]));
    for (size_t i = 0; i < graph->outputs.count; i++)
        HR_TRY_ORT(
            BindOutputToDevice(binding, graph->outputs.items[i].name, session->device_memory));
    HR_TRY_ORT(RunWithBinding(session->model, NULL, binding));
    OrtAllocator *allocator = NULL;
    OrtValue **bound = NULL;
    size_t count = 0;
    HR_TRY_ORT(GetAllocatorWithDefaultOptions(&allocator));
    HR_TRY_ORT(GetBoundOutputValues(binding, allocator, &bound, &count));
    for (size_t i = 0; i < HR_MIN(count, graph->outputs.count); i++)
        outputs[i] = bound[i];
    return HR_ORT(AllocatorFree(allocator, bound));
}

static hr_status run_on_stream(hr_onnx_session *session, OrtValue **inputs, bool on_device,
                               OrtValue **outputs, hr_error *error)
{
    OrtIoBinding *binding = NULL;
    pthread_mutex_lock(&session->turn);
    hr_status status = on_device ? HR_ORT(CreateIoBinding(session->model, &binding))
                                 : run_from_host(session, inputs, outputs, error);
    if (on_device && status == HR_OK)
        status = run_bound(session, binding, inputs, outputs, error);
    /* Also after a failure, as the caller is about to free what queued work may read. */
    hr_error later;
    hr_status waited = hr_stream_wait(session->stream, status == HR_OK ? error : &later);
    if (binding)
        session->api->ReleaseIoBinding(binding);
    pthread_mutex_unlock(&session->turn);
    return status == HR_OK || waited == HR_DEVICE_FAULT ? waited : status;
}

static hr_status read_layout(const hr_onnx_session *session, const OrtTensorTypeAndShapeInfo *about,
                             OrtValue *value, hr_onnx_tensor *tensor, hr_error *error)
{
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    size_t axes = 0;
    HR_TRY_ORT(GetTensorElementType(about, &type));
    HR_TRY_ORT(GetDimensionsCount(about, &axes));
    if (axes > HR_MOST_AXES || !hr_onnx_type((int)type, &tensor->type))
        return HR_OK;
    tensor->shape.axes = (int)axes;
    HR_TRY_ORT(GetDimensions(about, tensor->shape.lengths, axes));
    return HR_ORT(GetTensorMutableData(value, &tensor->values));
}

static hr_status describe(const hr_onnx_session *session, OrtValue *value, hr_onnx_tensor *tensor,
                          hr_error *error)
{
    OrtTensorTypeAndShapeInfo *about = NULL;
    HR_TRY_ORT(GetTensorTypeAndShape(value, &about));
    hr_status status = read_layout(session, about, value, tensor, error);
    session->api->ReleaseTensorTypeAndShapeInfo(about);
    return status;
}

static void release_values(const hr_onnx_session *session, OrtValue **values, size_t count)
{
    for (size_t i = 0; values && i < count; i++)
        session->api->ReleaseValue(values[i]);
    free(values);
}

hr_status hr_onnx_run(hr_onnx_session *session, const hr_onnx_tensor *inputs, bool on_device,
                      hr_onnx_outputs *outputs, hr_error *error)
{
    const hr_onnx_graph *graph = session->graph;
    OrtValue **values = HR_NEW(OrtValue *, graph->inputs.count);
    *outputs = (hr_onnx_outputs){HR_NEW(hr_onnx_tensor, graph->outputs.count),
                                 HR_NEW(OrtValue *, graph->outputs.count)};
    hr_status status = wrap_inputs(
        session, inputs, on_device ? session->device_memory : session->host_memory, values, error);
    if (status == HR_OK)
        status = session->stream ? run_on_stream(session, values, on_device, outputs->held, error)
                                 : run_from_host(session, values, outputs->held, error);
    for (size_t i = 0; status == HR_OK && i < graph->outputs.count; i++)
        if (graph->outputs.items[i].is_numeric)
            status = describe(session, outputs->held[i], &outputs->tensors[i], error);
    release_values(session, values, graph->inputs.count);
    if (status != HR_OK)
        hr_error_prefix(error, "the model failed");
    return status;
}

void hr_onnx_release(hr_onnx_session *session, hr_onnx_outputs *outputs)
{
    release_values(session, outputs->held, session->graph->outputs.count);
    free(outputs->tensors);
    *outputs = (hr_onnx_outputs){0};
}
#endif
