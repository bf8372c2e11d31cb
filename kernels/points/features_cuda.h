#pragma once

#include "kernels/device/device.h"
#include "kernels/points/features.h"

/* hr_features_in on the device, for checked arguments. */
HR_CUDA_ENTRY hr_status hr_features_cuda(hr_stream *stream, const hr_features_args *args,
                                         const hr_tree *tree, hr_error *error);
