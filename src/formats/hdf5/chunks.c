#include "formats/hdf5/chunks.h"

#include <libdeflate.h>
#include <stdlib.h>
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

static inline void unshuffle_sized(const unsigned char *restrict planes, size_t plane_size,
                                   size_t count, size_t value_size, unsigned char *restrict values)
{
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < value_size; byte++)
            values[i * value_size + byte] = planes[byte * plane_size + i];
}

static void unshuffle(const unsigned char *planes, size_t size, size_t value_size,
                      unsigned char *values, size_t wanted)
{
    if (value_size == 1)
        memcpy(values, planes, wanted);
    else if (value_size == 2)
        unshuffle_sized(planes, size / 2, wanted / 2, 2, values);
    else if (value_size == 4)
        unshuffle_sized(planes, size / 4, wanted / 4, 4, values);
    else
        unshuffle_sized(planes, size / 8, wanted / 8, 8, values);
}

bool hr_chunk_unpack(const unsigned char *packed, size_t packed_size, size_t size,
                     size_t value_size, unsigned char *values, size_t wanted)
{
    unsigned char *planes = hr_must(malloc(size));
    struct libdeflate_decompressor *decompressor = hr_must(libdeflate_alloc_decompressor());
    bool whole = libdeflate_zlib_decompress(decompressor, packed, packed_size, planes, size,
                                            NULL) == LIBDEFLATE_SUCCESS;
    if (whole)
        unshuffle(planes, size, value_size, values, wanted);
    libdeflate_free_decompressor(decompressor);
    free(planes);
    return whole;
}
