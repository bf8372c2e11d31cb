/* A build without ONNX Runtime's header. No session opens, so nothing has one to call with. */
#include "formats/onnx/session.h"

#ifndef HARROW_HAVE_ONNXRUNTIME
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

hr_status hr_onnx_check_library(const char *library, hr_error *error)
{
    return HR_FAIL(error, HR_BAD_USAGE,
                   "this build has no ONNX Runtime; build again after scripts/setup, or with "
                   "-DONNXRUNTIME_INCLUDE_DIR");
}

hr_status hr_onnx_open(const hr_onnx_settings *settings, hr_onnx_session **session, hr_error *error)
{
    *session = NULL;
    return hr_onnx_check_library(NULL, error);
}

void hr_onnx_close(hr_onnx_session *session)
{
}

bool hr_onnx_uses_device(const hr_onnx_session *session)
{
    return false;
}

hr_status hr_onnx_run(hr_onnx_session *session, const hr_onnx_tensor *inputs, bool on_device,
                      hr_onnx_outputs *outputs, hr_error *error)
{
    return hr_onnx_check_library(NULL, error);
}

void hr_onnx_release(hr_onnx_session *session, hr_onnx_outputs *outputs)
{
}

/* NOLINTEND(misc-unused-parameters) */
#endif
