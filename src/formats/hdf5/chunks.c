#include "formats/hdf5/chunks.h"

#include <libdeflate.h>
#include <string.h>

#include "base/memory.h"

size_t hr_chunk_bound(size_t size)
{
    return libdeflate_zlib_compress_bound(NULL, size);
}

/* Inlined with a constant `value_size`, so that the compiler can use vectors. */
static inline void shuffle_sized(const unsigned char *restrict values, size_t count,
                                 size_t value_size, unsigned char *restrict planes)
{
    for (size_t byte = 0; byte < value_size; byte++)
        for (size_t i = 0; i < count; i++)
            planes[byte * count + i] = values[i * value_size + byte];
}

static void shuffle(const unsigned char *values, size_t size, size_t value_size,
                    unsigned char *planes)
{
    if (value_size == 2)
        shuffle_sized(values, size / 2, 2, planes);
    else if (value_size == 4)
        shuffle_sized(values, size / 4, 4, planes);
    else
        shuffle_sized(values, size / 8, 8, planes);
}

size_t hr_chunk_pack(unsigned char *values, size_t size, size_t value_size, unsigned char *packed)
{
    if (value_size > 1) {
        shuffle(values, size, value_size, packed);
        memcpy(values, packed, size);
    }
    struct libdeflate_compressor *compressor =
        hr_must(libdeflate_alloc_compressor(HR_DEFLATE_LEVEL));
    size_t packed_size =
        libdeflate_zlib_compress(compressor, values, size, packed, hr_chunk_bound(size));
    libdeflate_free_compressor(compressor);
    return packed_size;
}
