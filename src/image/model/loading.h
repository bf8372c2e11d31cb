/* Loading a model into ONNX Runtime. */
#pragma once

#include "formats/onnx/session.h"
#include "image/model/model.h"

/* Loads the model for a step's `open`, and warms it up. */
hr_status hr_model_load(const hr_model *model, const char *step, hr_device *device,
                        hr_onnx_session **session, hr_error *error);

/* Learns the outputs' shapes from a pass on the CPU, for a file that does not say enough of them.
 * What depends on the picture's size stays open. This takes as long as the model does. */
hr_status hr_model_probe(hr_model *model, hr_error *error);
