#include "formats/image/image.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "formats/image/orientation.h"

const char *const hr_image_extensions[] = {"jpg", "jpeg", "jpe",  "jfif", "png",
                                           "tif", "tiff", "webp", "bmp",  NULL};

enum { SIGNATURE_BYTES = 12 };

static const hr_codec *codec_of(hr_span file)
{
    static const hr_codec *const codecs[] = {&hr_codec_jpeg, &hr_codec_png, &hr_codec_tiff,
                                             &hr_codec_webp, &hr_codec_bmp};
    for (size_t i = 0; i < HR_COUNT_OF(codecs) && file.size >= SIGNATURE_BYTES; i++)
        if (codecs[i]->recognises(file))
            return codecs[i];
    return NULL;
}

bool hr_is_image_file(const char *path)
{
    uint8_t start[SIGNATURE_BYTES];
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    hr_span signature = {start, fread(start, 1, sizeof start, file)};
    fclose(file);
    const hr_codec *codec = codec_of(signature);
    /* Text may start with BMP's two letters, but has no zeros. */
    return codec && (codec != &hr_codec_bmp || memchr(start, 0, sizeof start));
}

static hr_status refuse_unknown(hr_span file, hr_error *error)
{
    if (file.size == 0)
        return HR_FAIL(error, HR_BAD_INPUT, "the file is empty");
    if (file.size < SIGNATURE_BYTES)
        return HR_FAIL(error, HR_BAD_INPUT, "the file is too short to be an image");
    const char *kind = memcmp(file.data, "GIF8", 4) == 0       ? ", but a GIF"
                       : memcmp(file.data + 4, "ftyp", 4) == 0 ? ", but HEIC, AVIF or a video"
                                                               : "";
    return HR_FAIL(error, HR_BAD_INPUT, "it is not a JPEG, PNG, TIFF, WebP or BMP image%s", kind);
}

static hr_status blame(const hr_codec *codec, hr_status status, hr_error *error)
{
    if (status == HR_BAD_INPUT)
        hr_error_prefix(error, "cannot decode the %s image", codec->name);
    return status;
}

static hr_status read_header(hr_span file, const hr_codec **codec, hr_image_header *header,
                             hr_error *error)
{
    *codec = codec_of(file);
    if (!*codec)
        return refuse_unknown(file, error);
    *header = (hr_image_header){0};
    HR_TRY(blame(*codec, (*codec)->measure(file, header, error), error));
    if (header->height == 0 || header->width == 0)
        return blame(*codec, HR_FAIL(error, HR_BAD_INPUT, "it has no pixels"), error);
    if ((uint64_t)header->height * header->width > HR_MOST_IMAGE_PIXELS ||
        HR_MAX(header->height, header->width) > HR_LONGEST_IMAGE_SIDE)
        return HR_FAIL(
            error, HR_BAD_INPUT,
            "the image is too large: %u x %u pixels, and the limit is %d million pixels, "
            "and %d along a side",
            header->width, header->height, HR_MOST_IMAGE_PIXELS / 1000000, HR_LONGEST_IMAGE_SIDE);
    return HR_OK;
}

static void upright_size(const hr_image_header *header, uint32_t *height, uint32_t *width)
{
    *height = hr_is_sideways(header->orientation) ? header->width : header->height;
    *width = hr_is_sideways(header->orientation) ? header->height : header->width;
}

hr_status hr_image_measure(const uint8_t *data, size_t size, uint32_t *height, uint32_t *width,
                           hr_error *error)
{
    const hr_codec *codec = NULL;
    hr_image_header header = {0};
    HR_TRY(read_header((hr_span){data, size}, &codec, &header, error));
    upright_size(&header, height, width);
    return HR_OK;
}

hr_status hr_image_decode(const uint8_t *data, size_t size, uint32_t height, uint32_t width,
                          uint8_t *rgb, hr_error *error)
{
    hr_span file = {data, size};
    const hr_codec *codec = NULL;
    hr_image_header header = {0};
    HR_TRY(read_header(file, &codec, &header, error));
    uint32_t own_height = 0, own_width = 0;
    upright_size(&header, &own_height, &own_width);
    if (own_height != height || own_width != width)
        return HR_FAIL(error, HR_BAD_INPUT, "the image is %u x %u pixels, not %u x %u", own_width,
                       own_height, width, height);
    if (!hr_is_turned(header.orientation))
        return blame(codec, codec->decode(file, &header, rgb, error), error);

    uint8_t *stored = hr_alloc_data((size_t)height * width, 3, error);
    if (!stored)
        return HR_NO_MEMORY;
    hr_status status = blame(codec, codec->decode(file, &header, stored, error), error);
    if (status == HR_OK)
        hr_turn_upright(&header, stored, rgb);
    free(stored);
    return status;
}
