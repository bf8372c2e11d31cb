/* The part of nvJPEG's interface that Harrow uses. Some toolkits lack the library, and declaring it
 * here lets a build made with one of those use it wherever it is installed. A test compares this
 * with nvjpeg.h. */
#pragma once

#include <cuda_runtime.h>
#include <stddef.h>

namespace nvjpeg
{

enum status : int {
    SUCCESS = 0,
    INVALID_PARAMETER = 2,
    BAD_JPEG = 3,
    JPEG_NOT_SUPPORTED = 4,
    ALLOCATOR_FAILURE = 5,
    ARCH_MISMATCH = 7,
};

enum backend : int { DEFAULT_BACKEND = 0, HARDWARE_BACKEND = 3 };
enum output_format : int { INTERLEAVED_RGB = 5 };
enum subsampling : int { CSS_444 = 0, CSS_422 = 1, CSS_420 = 2, CSS_440 = 3, CSS_GRAY = 6 };

constexpr int MOST_COMPONENTS = 4;
constexpr unsigned INTERPOLATE_CHROMA = 1 << 5;

struct library;
struct state;
struct device_allocator;
struct pinned_allocator;

struct image {
    unsigned char *channel[MOST_COMPONENTS];
    size_t pitch[MOST_COMPONENTS];
};

using create = status(backend kind, device_allocator *, pinned_allocator *, unsigned flags,
                      library **made);
using destroy = status(library *handle);
using create_state = status(library *handle, state **made);
using destroy_state = status(state *decoder);
using get_image_info = status(library *handle, const unsigned char *data, size_t size,
                              int *components, subsampling *chroma, int *widths, int *heights);
using start_batches = status(library *handle, state *decoder, int batch, int threads,
                             output_format format);
using decode_batch = status(library *handle, state *decoder, const unsigned char *const *data,
                            const size_t *sizes, image *outputs, cudaStream_t stream);

} // namespace nvjpeg
