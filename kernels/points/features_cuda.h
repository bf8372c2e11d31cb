#pragma once

#include "kernels/device/device.h"
#include "kernels/points/features.h"

/* hr_features on the device, for checked arguments with at least one query. */
HR_CUDA_ENTRY hr_status hr_features_cuda(hr_stream *stream, const hr_features_args *args,
                                         hr_error *error);
