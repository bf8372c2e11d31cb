/* Finding ONNX Runtime, and making sense of its failures. */
#ifdef HARROW_HAVE_ONNXRUNTIME
#include "formats/onnx/runtime.h"

#include <sys/stat.h>
#include <unistd.h>

#include "formats/shared_library.h"

#define LIBRARY "libonnxruntime.so.1"

enum { OLDEST_MINOR_VERSION = 18 }; /* which is also that of its API */

static char *find_library(const char *named)
{
    named = named ? named : getenv("HARROW_ONNXRUNTIME");
    struct stat about;
    if (!named || !*named)
        return hr_copy(LIBRARY);
    if (stat(named, &about) != 0 || !S_ISDIR(about.st_mode))
        return hr_copy(named);
    static const char *const places[] = {LIBRARY, ("lib/" LIBRARY), "lib/libonnxruntime.so"};
    for (size_t i = 0; i < HR_COUNT_OF(places); i++) {
        char *path = hr_format("%s/%s", named, places[i]);
        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return hr_format("%s/libonnxruntime.so", named);
}

hr_status hr_ort_load(const char *library, hr_onnx_session *session, hr_error *error)
{
    struct {
        HR_POINTER_TO(OrtGetApiBase)
    } entry;
    char *file = find_library(library);
    hr_status status =
        hr_load_library(file, (const char *const[]){"OrtGetApiBase", NULL}, &entry, error);
    free(file);
    if (status != HR_OK) {
        hr_error_prefix(error, "cannot load ONNX Runtime, which `runtime` or HARROW_ONNXRUNTIME "
                               "may name");
        return status;
    }
    session->version = entry.OrtGetApiBase()->GetVersionString();
    session->api = entry.OrtGetApiBase()->GetApi(OLDEST_MINOR_VERSION);
    if (!session->api)
        return HR_FAIL(error, HR_BAD_USAGE, "ONNX Runtime %s is older than 1.%d", session->version,
                       OLDEST_MINOR_VERSION);
    return HR_OK;
}

hr_status hr_onnx_check_library(const char *library, hr_error *error)
{
    hr_onnx_session session;
    return hr_ort_load(library, &session, error);
}

static bool mentions(const char *message, const char *const *phrases)
{
    while (*phrases && !strstr(message, *phrases))
        phrases++;
    return *phrases != NULL;
}

/* ONNX Runtime has one code for all of these. */
static hr_status classify(const char *message, bool on_device)
{
    static const char *const shortages[] = {"Failed to allocate memory", "out of memory",
                                            "ALLOC_FAILED", NULL};
    static const char *const faults[] = {"CUDA failure",   "CUDA error", "CUDNN",
                                         "CUBLAS failure", "TensorRT",   NULL};
    if (strstr(message, "bad_alloc"))
        return HR_NO_MEMORY;
    if (mentions(message, shortages))
        return on_device ? HR_DEVICE_NO_MEMORY : HR_NO_MEMORY;
    return on_device && mentions(message, faults) ? HR_DEVICE_FAULT : HR_BAD_INPUT;
}

hr_status hr_ort_status(const hr_onnx_session *session, OrtStatus *result, hr_error *error)
{
    if (!result)
        return HR_OK;
    const char *message = session->api->GetErrorMessage(result);
    hr_status status = classify(message, session->stream != NULL);
    hr_error_set(error, "%s", message);
    session->api->ReleaseStatus(result);
    for (char *end = error->text; (end = strchr(end, '\n'));)
        *end = end[1] ? ' ' : '\0';
    return status;
}
#endif
