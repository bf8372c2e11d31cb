/* A file of several pages gives its first. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>

#include "base/text.h"
#include "formats/image/tiff_pixels.h"

/* A strip or a tile may take this much for each pixel of the image, and for a small image more. */
enum { MOST_PIXEL_BYTES = 64, SMALL_IMAGE_PIXELS = 1 << 20 };

typedef struct {
    hr_span file;
    uint64_t at;
    TIFF *tiff;
    bool is_damaged;
    hr_error cause; /* the first that libtiff gave */
} reader;

static tmsize_t take_bytes(thandle_t handle, void *into, tmsize_t wanted)
{
    reader *in = handle;
    size_t count = in->at < in->file.size ? HR_MIN((size_t)wanted, in->file.size - in->at) : 0;
    if (count > 0)
        memcpy(into, in->file.data + in->at, count);
    in->at += count;
    return (tmsize_t)count;
}

static toff_t seek(thandle_t handle, toff_t offset, int from)
{
    reader *in = handle;
    return in->at = offset + (from == SEEK_CUR ? in->at : from == SEEK_END ? in->file.size : 0);
}

static toff_t size_of(thandle_t handle)
{
    return ((reader *)handle)->file.size;
}

static int close_nothing(thandle_t handle)
{
    (void)handle;
    return 0;
}

static int note_error(TIFF *tiff, void *context, const char *module, const char *format,
                      va_list arguments)
{
    (void)tiff;
    (void)module;
    reader *in = context;
    if (!in->is_damaged)
        (void)vsnprintf(in->cause.text, sizeof in->cause.text, format, arguments);
    in->is_damaged = true;
    return 1;
}

/* The JPEG and fax decoders only warn when their data runs out. */
static int note_warning(TIFF *tiff, void *context, const char *module, const char *format,
                        va_list arguments)
{
    (void)tiff;
    (void)module;
    reader *in = context;
    hr_error warning;
    (void)vsnprintf(warning.text, sizeof warning.text, format, arguments);
    if (!in->is_damaged &&
        (strcasestr(warning.text, "premature end") || strstr(warning.text, "Premature EOF"))) {
        in->cause = warning;
        in->is_damaged = true;
    }
    return 1;
}

static hr_status damaged(const reader *in, hr_error *error)
{
    return HR_FAIL(error, HR_BAD_INPUT, "it is damaged or truncated%s%s",
                   in->is_damaged ? ": " : "", in->is_damaged ? in->cause.text : "");
}

/* Errors in tags that libtiff goes on without are no damage. */
static hr_status open_reader(reader *in, hr_span file, hr_error *error)
{
    *in = (reader){.file = file};
    TIFFOpenOptions *options = hr_must(TIFFOpenOptionsAlloc());
    TIFFOpenOptionsSetErrorHandlerExtR(options, note_error, in);
    TIFFOpenOptionsSetWarningHandlerExtR(options, note_warning, in);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, (tmsize_t)8 * HR_MOST_IMAGE_PIXELS);
    in->tiff = TIFFClientOpenExt("image", "rm", in, take_bytes, take_bytes, seek, close_nothing,
                                 size_of, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    if (!in->tiff)
        return damaged(in, error);
    in->is_damaged = false;
    return HR_OK;
}

static uint16_t short_tag(TIFF *tiff, uint32_t tag, uint16_t otherwise)
{
    TIFFGetField(tiff, tag, &otherwise);
    return otherwise;
}

static uint32_t long_tag(TIFF *tiff, uint32_t tag, uint32_t otherwise)
{
    TIFFGetField(tiff, tag, &otherwise);
    return otherwise;
}

static hr_status measure(hr_span file, hr_image_header *header, hr_error *error)
{
    reader in;
    HR_TRY(open_reader(&in, file, error));
    *header = (hr_image_header){long_tag(in.tiff, TIFFTAG_IMAGELENGTH, 0),
                                long_tag(in.tiff, TIFFTAG_IMAGEWIDTH, 0),
                                short_tag(in.tiff, TIFFTAG_ORIENTATION, 1)};
    TIFFClose(in.tiff);
    return HR_OK;
}

/* False for colours that only libtiff's own conversion knows. */
static bool find_colours(TIFF *tiff, hr_tiff_colours *colours)
{
    uint16_t compression = short_tag(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    uint16_t photometric = short_tag(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISWHITE);
    if (photometric == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG &&
        short_tag(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_CONTIG &&
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB))
        photometric = PHOTOMETRIC_RGB;
    *colours = photometric == PHOTOMETRIC_MINISWHITE  ? HR_TIFF_NEGATIVE
               : photometric == PHOTOMETRIC_PALETTE   ? HR_TIFF_PALETTE
               : photometric == PHOTOMETRIC_RGB       ? HR_TIFF_RGB
               : photometric == PHOTOMETRIC_SEPARATED ? HR_TIFF_CMYK
                                                      : HR_TIFF_GREY;
    return compression != COMPRESSION_OJPEG &&
           (*colours != HR_TIFF_GREY || photometric == PHOTOMETRIC_MINISBLACK);
}

static hr_status describe_pixels(TIFF *tiff, hr_tiff_pixels *kind, hr_error *error)
{
    uint16_t samples = short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    uint16_t format = short_tag(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    uint16_t extra_count = 0, *extras = NULL;
    TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
    kind->bits = short_tag(tiff, TIFFTAG_BITSPERSAMPLE, 1);
    kind->is_signed = format == SAMPLEFORMAT_INT;
    kind->is_float = format == SAMPLEFORMAT_IEEEFP;
    kind->is_premultiplied = samples > 3 && extra_count > 0 && extras[0] == EXTRASAMPLE_ASSOCALPHA;
    kind->stride = short_tag(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_CONTIG
                       ? samples
                       : 1;
    bool is_known = kind->bits == 32 || (kind->bits >= 1 && kind->bits <= 16 && !kind->is_float);
    if (kind->colours == HR_TIFF_PALETTE)
        is_known = is_known && kind->bits <= 16 &&
                   TIFFGetField(tiff, TIFFTAG_COLORMAP, &kind->palette[0], &kind->palette[1],
                                &kind->palette[2]);
    if (!is_known || format > SAMPLEFORMAT_VOID || samples < hr_tiff_channels(kind))
        return HR_FAIL(error, HR_BAD_INPUT, "pixels of %u sample%s of %u bits are not supported",
                       samples, hr_plural(samples), kind->bits);
    return HR_OK;
}

/* A strip is a tile as wide as the image. */
typedef struct {
    bool is_tiled;
    uint32_t height, width;
    size_t bytes, row_bytes; /* of one plane */
} block_shape;

static hr_status shape_blocks(const reader *in, const hr_image_header *header, block_shape *shape,
                              hr_error *error)
{
    TIFF *tiff = in->tiff;
    if (TIFFIsTiled(tiff))
        *shape = (block_shape){true, long_tag(tiff, TIFFTAG_TILELENGTH, 0),
                               long_tag(tiff, TIFFTAG_TILEWIDTH, 0), TIFFTileSize64(tiff),
                               TIFFTileRowSize64(tiff)};
    else
        *shape = (block_shape){false, long_tag(tiff, TIFFTAG_ROWSPERSTRIP, header->height),
                               header->width, TIFFStripSize64(tiff), TIFFScanlineSize64(tiff)};
    shape->height = HR_MIN(shape->height, header->height);
    size_t pixels = HR_MAX((size_t)header->height * header->width, SMALL_IMAGE_PIXELS);
    if (shape->height == 0 || shape->width == 0 || shape->row_bytes == 0)
        return damaged(in, error);
    if (shape->bytes > pixels * MOST_PIXEL_BYTES)
        return HR_FAIL(error, HR_BAD_INPUT, "its tiles or strips are too large for its size");
    return HR_OK;
}

static bool read_block(reader *in, const block_shape *shape, uint32_t x, uint32_t y, uint16_t plane,
                       uint32_t rows, uint8_t *into)
{
    TIFF *tiff = in->tiff;
    tmsize_t bytes = (tmsize_t)shape->bytes;
    tmsize_t got =
        shape->is_tiled
            ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, y, 0, plane), into, bytes)
            : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, plane), into, bytes);
    return got >= (tmsize_t)(rows * shape->row_bytes) && !in->is_damaged;
}

static bool convert_block(reader *in, const hr_image_header *header, const hr_tiff_pixels *kind,
                          const block_shape *shape, uint32_t x, uint32_t y, uint8_t *buffer,
                          uint8_t *rgb)
{
    uint32_t planes = kind->stride == 1 ? hr_tiff_channels(kind) : 1;
    uint32_t height = HR_MIN(shape->height, header->height - y);
    for (uint32_t plane = 0; plane < planes; plane++)
        if (!read_block(in, shape, x, y, (uint16_t)plane, height, buffer + plane * shape->bytes))
            return false;
    for (size_t row = 0; row < height; row++) {
        const uint8_t *rows[HR_TIFF_MOST_CHANNELS];
        for (size_t c = 0; c < HR_TIFF_MOST_CHANNELS; c++)
            rows[c] = buffer + (c < planes ? c : 0) * shape->bytes + row * shape->row_bytes;
        hr_tiff_row_to_rgb(kind, rows, HR_MIN(shape->width, header->width - x),
                           rgb + ((y + row) * header->width + x) * 3);
    }
    return true;
}

static hr_status read_samples(reader *in, const hr_image_header *header, hr_tiff_pixels *kind,
                              uint8_t *rgb, hr_error *error)
{
    block_shape shape;
    HR_TRY(describe_pixels(in->tiff, kind, error));
    HR_TRY(shape_blocks(in, header, &shape, error));
    if (shape.row_bytes * 8 < (uint64_t)shape.width * kind->stride * kind->bits)
        return damaged(in, error);
    uint8_t *buffer =
        hr_alloc_data(kind->stride == 1 ? hr_tiff_channels(kind) : 1, shape.bytes, error);
    if (!buffer)
        return HR_NO_MEMORY;
    bool sound = true;
    for (uint64_t y = 0; y < header->height && sound; y += shape.height)
        for (uint64_t x = 0; x < header->width && sound; x += shape.width)
            sound = convert_block(in, header, kind, &shape, (uint32_t)x, (uint32_t)y, buffer, rgb);
    free(buffer);
    return sound ? HR_OK : damaged(in, error);
}

/* Asking for the file's own orientation keeps libtiff from turning anything. */
static hr_status read_converted(reader *in, const hr_image_header *header, uint8_t *rgb,
                                hr_error *error)
{
    block_shape shape;
    HR_TRY(shape_blocks(in, header, &shape, error));
    size_t count = (size_t)header->height * header->width;
    uint32_t *pixels = hr_alloc_data(count, sizeof *pixels, error);
    if (!pixels)
        return HR_NO_MEMORY;
    bool sound = TIFFReadRGBAImageOriented(in->tiff, header->width, header->height, pixels,
                                           header->orientation, 1) &&
                 !in->is_damaged;
    for (size_t i = 0; i < count && sound; i++)
        for (size_t c = 0; c < 3; c++)
            rgb[3 * i + c] = (uint8_t)(pixels[i] >> (8 * c));
    free(pixels);
    return sound ? HR_OK : damaged(in, error);
}

static hr_status decode(hr_span file, const hr_image_header *header, uint8_t *rgb, hr_error *error)
{
    reader in;
    HR_TRY(open_reader(&in, file, error));
    hr_tiff_pixels kind = {0};
    hr_status status = find_colours(in.tiff, &kind.colours)
                           ? read_samples(&in, header, &kind, rgb, error)
                           : read_converted(&in, header, rgb, error);
    TIFFClose(in.tiff);
    return status;
}

static bool recognises(hr_span file)
{
    bool big = memcmp(file.data, "MM", 2) == 0;
    uint32_t version = hr_number_at(file.data + 2, 2, big);
    return (big || memcmp(file.data, "II", 2) == 0) &&
           (version == TIFF_VERSION_CLASSIC || version == TIFF_VERSION_BIG);
}

const hr_codec hr_codec_tiff = {"TIFF", recognises, measure, decode};
