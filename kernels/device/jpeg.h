/* Batched JPEG decoding with nvJPEG. Its pixels differ a little from libjpeg-turbo's, and it may
 * not notice damage within a scan. */
#pragma once

#include "kernels/device/device.h"

typedef struct {
    const uint8_t *data; /* the file, on the host */
    size_t size;
    uint32_t height, width;
    uint8_t *rgb; /* on the device, with rows packed */
    bool decoded;
} hr_device_jpeg;

/* One thread's, for the device that is that thread's on opening. */
typedef struct hr_jpeg_decoder hr_jpeg_decoder;

/* Gives HR_BAD_USAGE if nvJPEG cannot be loaded or started. */
HR_CUDA_ENTRY hr_status hr_jpeg_decoder_open(hr_jpeg_decoder **decoder, hr_error *error);
HR_CUDA_ENTRY void hr_jpeg_decoder_close(hr_jpeg_decoder *decoder);

/* Sets each `decoded`, and waits. A file that nvJPEG declines is no failure, and costs no other. */
HR_CUDA_ENTRY hr_status hr_decode_jpegs(hr_jpeg_decoder *decoder, hr_stream *stream,
                                        hr_device_jpeg *jpegs, size_t count, hr_error *error);
