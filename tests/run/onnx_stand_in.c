/* Stands in for a GPU build of ONNX Runtime, under harrow-sim. The real library computes on the CPU
 * while this keeps tensors in the simulated device's memory, prints the providers' options, and
 * keeps an "engine" in TensorRT's cache. It holds one session.
 *
 * STAND_IN_FAULT may be no_tensorrt, no_cudnn, or short (of memory for more than 2 pictures). */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <unistd.h>

#include "formats/shared_library.h"
#include "kernels/device/device.h"

static const OrtApi *real;
static OrtApi api;

enum { MOST_VALUES = 16 };

static struct {
    hr_device *device; /* a second view of the GPU, for a stream to copy with */
    void *user_stream;
    char engine[4096];
    bool has_tensorrt;
    OrtMemoryInfo *device_memory;
} session;

/* Outputs that the calling thread holds on the device. */
static _Thread_local struct {
    OrtValue *value;
    void *memory;
} outputs[MOST_VALUES];

static bool has_fault(const char *name)
{
    const char *fault = getenv("STAND_IN_FAULT");
    return fault && strcmp(fault, name) == 0;
}

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "stand-in: %s\n", what);
        abort();
    }
}

static OrtStatus *list_providers(char ***names, int *count)
{
    static char *all[] = {"CUDAExecutionProvider", "TensorrtExecutionProvider"};
    *names = all;
    *count = 2;
    return NULL;
}

static OrtStatus *keep_providers(char **names, int count)
{
    (void)names, (void)count;
    return NULL;
}

static void note_options(const char *const *keys, const char *const *values, size_t count)
{
    session.user_stream = NULL;
    for (size_t i = 0; i < count; i++) {
        fprintf(stderr, "%s=%s\n", keys[i], values[i]);
        if (strcmp(keys[i], "trt_engine_cache_path") == 0)
            snprintf(session.engine, sizeof session.engine, "%s/model.engine", values[i]);
    }
}

#define PROVIDER(name, Options)                                                                    \
    static OrtStatus *create_##name(struct Options **options)                                      \
    {                                                                                              \
        *options = (void *)&session;                                                               \
        return NULL;                                                                               \
    }                                                                                              \
    static OrtStatus *update_##name(struct Options *options, const char *const *keys,              \
                                    const char *const *values, size_t count)                       \
    {                                                                                              \
        (void)options;                                                                             \
        note_options(keys, values, count);                                                         \
        return NULL;                                                                               \
    }                                                                                              \
    static OrtStatus *give_##name(struct Options *options, const char *key, void *value)           \
    {                                                                                              \
        require(options &&strcmp(key, "user_compute_stream") == 0, key);                           \
        session.user_stream = value;                                                               \
        return NULL;                                                                               \
    }                                                                                              \
    static void release_##name(struct Options *options)                                            \
    {                                                                                              \
        (void)options;                                                                             \
    }
PROVIDER(tensorrt, OrtTensorRTProviderOptionsV2)
PROVIDER(cuda, OrtCUDAProviderOptionsV2)

static OrtStatus *append_tensorrt(OrtSessionOptions *to, const OrtTensorRTProviderOptionsV2 *own)
{
    require(to && own && session.user_stream, "TensorRT has no stream");
    session.has_tensorrt = !has_fault("no_tensorrt");
    return session.has_tensorrt ? NULL
                                : real->CreateStatus(ORT_FAIL, "libnvinfer.so.10 is missing");
}

static OrtStatus *append_cuda(OrtSessionOptions *to, const OrtCUDAProviderOptionsV2 *own)
{
    require(to && own && session.user_stream, "CUDA has no stream");
    return NULL;
}

/* A build is slow, and leaves a file that is no engine until it ends. */
static bool load_engine(void)
{
    FILE *file = fopen(session.engine, "re");
    if (file) {
        bool is_whole = fgetc(file) == 'E';
        fclose(file);
        return is_whole;
    }
    file = fopen(session.engine, "we");
    require(file, "the engine cannot be written");
    fputs("stand-in builds\n", stderr);
    usleep(100000);
    fputc('E', file);
    return fclose(file) == 0;
}

static OrtStatus *create_session(const OrtEnv *environment, const char *path,
                                 const OrtSessionOptions *options, OrtSession **created)
{
    bool has_tensorrt = session.has_tensorrt;
    session.has_tensorrt = false;
    if (has_tensorrt && !load_engine())
        return real->CreateStatus(ORT_EP_FAIL, "TensorRT EP could not deserialize engine");
    return real->CreateSession(environment, path, options, created);
}

static OrtStatus *run(OrtSession *model, const OrtRunOptions *options, const char *const *names,
                      const OrtValue *const *inputs, size_t count, const char *const *wanted,
                      size_t wanted_count, OrtValue **results)
{
    bool fails = session.user_stream && has_fault("no_cudnn");
    session.user_stream = NULL;
    if (fails)
        return real->CreateStatus(ORT_FAIL, "CUDNN failure 1001: libcudnn.so.9 is missing");
    return real->Run(model, options, names, inputs, count, wanted, wanted_count, results);
}

static OrtStatus *create_memory(const char *name, OrtAllocatorType kind, int ordinal,
                                OrtMemType use, OrtMemoryInfo **memory)
{
    hr_error error;
    hr_device_settings settings = {.memory_fraction = 0.1, .streams = 1};
    require(strcmp(name, "Cuda") == 0, name);
    require(hr_device_open(ordinal, &settings, &session.device, &error) == HR_OK, error.text);
    OrtStatus *status = real->CreateCpuMemoryInfo(kind, use, memory);
    session.device_memory = *memory;
    return status;
}

static void release_memory(OrtMemoryInfo *memory)
{
    if (memory && memory == session.device_memory)
        hr_device_close(session.device);
    real->ReleaseMemoryInfo(memory);
}

/* The copy is on another stream than the caller's, so it sees only work that was waited for. */
static OrtStatus *wrap(const OrtMemoryInfo *memory, void *data, size_t bytes, const int64_t *shape,
                       size_t axes, ONNXTensorElementDataType type, OrtValue **value)
{
    if (memory != session.device_memory)
        return real->CreateTensorWithDataAsOrtValue(memory, data, bytes, shape, axes, type, value);
    if (has_fault("short") && shape[0] > 2)
        return real->CreateStatus(ORT_FAIL, "Failed to allocate memory for requested buffer");
    fprintf(stderr, "stand-in binds %d\n", (int)shape[0]);
    OrtAllocator *allocator = NULL;
    void *copy = NULL;
    hr_error error;
    require(!real->GetAllocatorWithDefaultOptions(&allocator) &&
                !real->CreateTensorAsOrtValue(allocator, shape, axes, type, value) &&
                !real->GetTensorMutableData(*value, &copy),
            "no tensor");
    hr_stream *stream = hr_stream_acquire(session.device);
    require(hr_download(stream, copy, data, bytes, &error) == HR_OK, error.text);
    hr_stream_release(stream);
    return NULL;
}

static OrtStatus *take_outputs(const OrtIoBinding *binding, OrtAllocator *allocator,
                               OrtValue ***values, size_t *count)
{
    OrtStatus *status = real->GetBoundOutputValues(binding, allocator, values, count);
    hr_stream *stream = hr_stream_acquire(session.device);
    for (size_t i = 0; !status && i < *count; i++) {
        void *data = NULL;
        size_t bytes = 0;
        hr_error error = {"no tensor"};
        outputs[i].value = (*values)[i];
        require(!real->GetTensorMutableData(outputs[i].value, &data) &&
                    !real->GetTensorSizeInBytes(outputs[i].value, &bytes) &&
                    hr_device_alloc(stream, bytes, &outputs[i].memory, &error) == HR_OK &&
                    hr_upload(stream, outputs[i].memory, data, bytes, &error) == HR_OK &&
                    hr_stream_wait(stream, &error) == HR_OK,
                error.text);
    }
    hr_stream_release(stream);
    return status;
}

static OrtStatus *data_of(OrtValue *value, void **data)
{
    for (size_t i = 0; i < MOST_VALUES; i++) {
        if (outputs[i].value == value) {
            *data = outputs[i].memory;
            return NULL;
        }
    }
    return real->GetTensorMutableData(value, data);
}

static void release_value(OrtValue *value)
{
    for (size_t i = 0; value && i < MOST_VALUES; i++) {
        if (outputs[i].value != value)
            continue;
        hr_error error;
        hr_stream *stream = hr_stream_acquire(session.device);
        hr_device_free(stream, outputs[i].memory);
        require(hr_stream_wait(stream, &error) == HR_OK, error.text);
        hr_stream_release(stream);
        outputs[i].value = NULL;
    }
    real->ReleaseValue(value);
}

static const OrtApi *get_api(uint32_t version)
{
    (void)version;
    return &api;
}

static const char *get_version(void)
{
    return "1.99";
}

__attribute__((constructor)) static void take_the_real_one_s_place(void)
{
    struct {
        HR_POINTER_TO(OrtGetApiBase)
    } entry;
    hr_error error;
    const char *const names[] = {"OrtGetApiBase", NULL};
    require(hr_load_library("libonnxruntime.so.1", names, &entry, &error) == HR_OK, error.text);
    real = entry.OrtGetApiBase()->GetApi(ORT_API_VERSION);
    api = *real;
    api.GetAvailableProviders = list_providers;
    api.ReleaseAvailableProviders = keep_providers;
    api.CreateTensorRTProviderOptions = create_tensorrt;
    api.UpdateTensorRTProviderOptions = update_tensorrt;
    api.UpdateTensorRTProviderOptionsWithValue = give_tensorrt;
    api.SessionOptionsAppendExecutionProvider_TensorRT_V2 = append_tensorrt;
    api.ReleaseTensorRTProviderOptions = release_tensorrt;
    api.CreateCUDAProviderOptions = create_cuda;
    api.UpdateCUDAProviderOptions = update_cuda;
    api.UpdateCUDAProviderOptionsWithValue = give_cuda;
    api.SessionOptionsAppendExecutionProvider_CUDA_V2 = append_cuda;
    api.ReleaseCUDAProviderOptions = release_cuda;
    api.CreateSession = create_session;
    api.Run = run;
    api.CreateMemoryInfo = create_memory;
    api.ReleaseMemoryInfo = release_memory;
    api.CreateTensorWithDataAsOrtValue = wrap;
    api.GetBoundOutputValues = take_outputs;
    api.GetTensorMutableData = data_of;
    api.ReleaseValue = release_value;
}

const OrtApiBase *OrtGetApiBase(void)
{
    static const OrtApiBase base = {get_api, get_version};
    return &base;
}
