/* Gives test_runtime.c the C++ parts of the runtime. */
#pragma once

#include "kernels/device/device.h"

HR_CUDA_ENTRY hr_status queue_increment(hr_stream *stream, uint32_t *values, size_t count,
                                        hr_error *error);
HR_CUDA_ENTRY hr_status queue_sums(hr_stream *stream, uint32_t *values, size_t count,
                                   hr_error *error);
HR_CUDA_ENTRY hr_status solve_one_matrix(hr_stream *stream, hr_error *error);

/* Sets `*reached` when the stream gets here, and holds it until `*open`. */
HR_CUDA_ENTRY void queue_gate(hr_stream *stream, bool *reached, const bool *open);
