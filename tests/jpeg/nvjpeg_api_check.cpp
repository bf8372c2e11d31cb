/* Compiles only if Harrow's declarations agree with nvJPEG's own header. */
#include "kernels/device/nvjpeg_api.cuh"

#include <nvjpeg.h>
#include <type_traits>

#include "tests/support/declarations.h"

STANDS_FOR(nvjpeg::status, nvjpegStatus_t);
STANDS_FOR(nvjpeg::backend, nvjpegBackend_t);
STANDS_FOR(nvjpeg::output_format, nvjpegOutputFormat_t);
STANDS_FOR(nvjpeg::subsampling, nvjpegChromaSubsampling_t);
STANDS_FOR(nvjpeg::image, nvjpegImage_t);
STANDS_FOR(nvjpeg::library *, nvjpegHandle_t);
STANDS_FOR(nvjpeg::state *, nvjpegJpegState_t);
STANDS_FOR(nvjpeg::device_allocator *, nvjpegDevAllocator_t *);
STANDS_FOR(nvjpeg::pinned_allocator *, nvjpegPinnedAllocator_t *);

#define DECLARES(ours, real)                                                                       \
    static_assert(std::is_same_v<theirs<nvjpeg::ours>::type, decltype(real)>)
DECLARES(create, nvjpegCreateEx);
DECLARES(destroy, nvjpegDestroy);
DECLARES(create_state, nvjpegJpegStateCreate);
DECLARES(destroy_state, nvjpegJpegStateDestroy);
DECLARES(get_image_info, nvjpegGetImageInfo);
DECLARES(start_batches, nvjpegDecodeBatchedInitialize);
DECLARES(decode_batch, nvjpegDecodeBatched);

#define EQUALS(ours, real) static_assert((int)nvjpeg::ours == (int)(real))
EQUALS(SUCCESS, NVJPEG_STATUS_SUCCESS);
EQUALS(INVALID_PARAMETER, NVJPEG_STATUS_INVALID_PARAMETER);
EQUALS(BAD_JPEG, NVJPEG_STATUS_BAD_JPEG);
EQUALS(JPEG_NOT_SUPPORTED, NVJPEG_STATUS_JPEG_NOT_SUPPORTED);
EQUALS(ALLOCATOR_FAILURE, NVJPEG_STATUS_ALLOCATOR_FAILURE);
EQUALS(ARCH_MISMATCH, NVJPEG_STATUS_ARCH_MISMATCH);
EQUALS(DEFAULT_BACKEND, NVJPEG_BACKEND_DEFAULT);
EQUALS(HARDWARE_BACKEND, NVJPEG_BACKEND_HARDWARE);
EQUALS(INTERLEAVED_RGB, NVJPEG_OUTPUT_RGBI);
EQUALS(CSS_444, NVJPEG_CSS_444);
EQUALS(CSS_422, NVJPEG_CSS_422);
EQUALS(CSS_420, NVJPEG_CSS_420);
EQUALS(CSS_440, NVJPEG_CSS_440);
EQUALS(CSS_GRAY, NVJPEG_CSS_GRAY);
EQUALS(MOST_COMPONENTS, NVJPEG_MAX_COMPONENT);
#ifdef NVJPEG_FLAGS_UPSAMPLING_WITH_INTERPOLATION
EQUALS(INTERPOLATE_CHROMA, NVJPEG_FLAGS_UPSAMPLING_WITH_INTERPOLATION);
#endif
static_assert(offsetof(nvjpeg::image, pitch) == offsetof(nvjpegImage_t, pitch));
