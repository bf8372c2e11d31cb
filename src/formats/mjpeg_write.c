#include "formats/mjpeg_write.h"

#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

/* Only a lack of memory can fail here, and libjpeg then ends the process. */
hr_bytes hr_encode_jpeg(const uint8_t *rgb, uint32_t height, uint32_t width)
{
    struct jpeg_compress_struct encoder;
    struct jpeg_error_mgr errors;
    unsigned char *data = NULL;
    unsigned long size = 0;
    encoder.err = jpeg_std_error(&errors);
    jpeg_create_compress(&encoder);
    jpeg_mem_dest(&encoder, &data, &size);
    encoder.image_height = height;
    encoder.image_width = width;
    encoder.input_components = 3;
    encoder.in_color_space = JCS_RGB;
    jpeg_set_defaults(&encoder);
    jpeg_set_quality(&encoder, 85, TRUE);
    jpeg_start_compress(&encoder, TRUE);
    for (size_t y = 0; y < height; y++)
        jpeg_write_scanlines(&encoder, &(JSAMPROW){(JSAMPROW)rgb + 3 * y * width}, 1);
    jpeg_finish_compress(&encoder);
    jpeg_destroy_compress(&encoder);
    return (hr_bytes){data, size, size};
}

static void put_words(hr_bytes *file, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < 4 * count; i++)
        HR_PUSH(*file, (unsigned char)(words[i / 4] >> (i % 4 * 8)));
}

#define PUT_WORDS(file, ...)                                                                       \
    put_words(file, (const uint32_t[]){__VA_ARGS__}, HR_COUNT_OF(((const uint32_t[]){__VA_ARGS__})))

static uint32_t tag(const char *letters)
{
    const unsigned char *bytes = (const unsigned char *)letters;
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/* Returns where the chunk's content starts. A list's starts with its kind. */
static size_t begin(hr_bytes *file, const char *name, const char *kind)
{
    PUT_WORDS(file, tag(name), 0);
    size_t start = file->count;
    if (kind)
        PUT_WORDS(file, tag(kind));
    return start;
}

static uint32_t end(hr_bytes *file, size_t start)
{
    uint32_t size = (uint32_t)(file->count - start);
    for (size_t i = 0; i < 4; i++)
        file->items[start - 4 + i] = (unsigned char)(size >> (8 * i));
    if (size % 2)
        HR_PUSH(*file, 0);
    return size;
}

/* AVIMAINHEADER, then for each stream AVISTREAMHEADER and BITMAPINFOHEADER or WAVEFORMAT. */
static void put_headers(hr_bytes *file, const hr_movie *movie)
{
    enum { INDEXED_AND_INTERLEAVED = 0x110, ONE_CHANNEL_OF_PCM = 0x10001, TRUE_COLOUR = 0x180001 };
    uint32_t width = movie->width, height = movie->height, frames = movie->frame_count;
    uint32_t sample_rate = movie->frame_rate * movie->samples_per_frame;
    size_t headers = begin(file, "LIST", "hdrl");
    PUT_WORDS(file, tag("avih"), 56, 1000000 / movie->frame_rate, 0, 0, INDEXED_AND_INTERLEAVED,
              frames, 0, 2, 0, width, height, 0, 0, 0, 0);
    size_t stream = begin(file, "LIST", "strl");
    PUT_WORDS(file, tag("strh"), 56, tag("vids"), tag("MJPG"), 0, 0, 0, 1, movie->frame_rate, 0,
              frames, 0, UINT32_MAX, 0, 0, width | height << 16);
    PUT_WORDS(file, tag("strf"), 40, 40, width, height, TRUE_COLOUR, tag("MJPG"),
              3 * width * height, 0, 0, 0, 0);
    end(file, stream);
    stream = begin(file, "LIST", "strl");
    PUT_WORDS(file, tag("strh"), 56, tag("auds"), 0, 0, 0, 0, 1, sample_rate, 0,
              frames * movie->samples_per_frame, 0, UINT32_MAX, 2, 0, 0);
    PUT_WORDS(file, tag("strf"), 16, ONE_CHANNEL_OF_PCM, sample_rate, 2 * sample_rate,
              2 | 16 << 16);
    end(file, stream);
    end(file, headers);
}

hr_bytes hr_encode_avi(const hr_movie *movie)
{
    enum { KEYFRAME = 0x10 };
    hr_bytes file = {0}, index = {0};
    size_t whole = begin(&file, "RIFF", "AVI ");
    put_headers(&file, movie);
    size_t media = begin(&file, "LIST", "movi");
    const int16_t *sample = movie->sound;
    for (size_t frame = 0; frame < movie->frame_count; frame++) {
        size_t chunk = begin(&file, "00dc", NULL);
        hr_put(&file, movie->jpegs[frame].items, movie->jpegs[frame].count);
        uint32_t size = end(&file, chunk);
        PUT_WORDS(&index, tag("00dc"), KEYFRAME, (uint32_t)(chunk - 8 - media), size);
        chunk = begin(&file, "01wb", NULL);
        for (size_t i = 0; i < movie->samples_per_frame; i++, sample++)
            hr_put(&file, (const uint8_t[]){(uint8_t)*sample, (uint8_t)((uint16_t)*sample >> 8)},
                   2);
        size = end(&file, chunk);
        PUT_WORDS(&index, tag("01wb"), KEYFRAME, (uint32_t)(chunk - 8 - media), size);
    }
    end(&file, media);
    PUT_WORDS(&file, tag("idx1"), (uint32_t)index.count);
    hr_put(&file, index.items, index.count);
    end(&file, whole);
    free(index.items);
    return file;
}
