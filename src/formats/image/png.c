#include <ctype.h>
#include <libdeflate.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "formats/image/image.h"
#include "formats/image/orientation.h"

enum { SIGNATURE_BYTES = 8, CHUNK_FRAME = 12, HEADER_BYTES = 13, MOST_PROFILE_BYTES = 1 << 20 };

static bool starts_with(hr_span text, const char *keyword)
{
    return text.size > strlen(keyword) && memcmp(text.data, keyword, strlen(keyword) + 1) == 0;
}

/* ImageMagick keeps EXIF as text: three lines, then hexadecimal, which is decoded in place. */
static int orientation_in_hex(uint8_t *text, size_t size)
{
    size_t digits = 0;
    for (size_t i = 0, lines = 0; i < size; lines += text[i++] == '\n' && lines < 3) {
        if (lines < 3 || !isxdigit(text[i]))
            continue;
        int digit = isdigit(text[i]) ? text[i] - '0' : tolower(text[i]) - 'a' + 10;
        text[digits / 2] = (uint8_t)(digits % 2 ? text[digits / 2] << 4 | digit : digit);
        digits++;
    }
    return hr_exif_orientation((hr_span){text, digits / 2});
}

/* `profile` follows the chunk's keyword. */
static int orientation_in_profile(hr_span profile, bool is_compressed)
{
    uint8_t *text = hr_must(malloc(MOST_PROFILE_BYTES));
    size_t size = HR_MIN(profile.size, MOST_PROFILE_BYTES);
    if (is_compressed && size > 0) {
        struct libdeflate_decompressor *inflater = hr_must(libdeflate_alloc_decompressor());
        if (libdeflate_zlib_decompress(inflater, profile.data + 1, profile.size - 1, text,
                                       MOST_PROFILE_BYTES, &size) != LIBDEFLATE_SUCCESS)
            size = 0;
        libdeflate_free_decompressor(inflater);
    } else {
        memcpy(text, profile.data, size);
    }
    int orientation = orientation_in_hex(text, size);
    free(text);
    return orientation;
}

/* Metadata may follow the pixels, where libpng would find it only by decoding them. */
static int find_orientation(hr_span file)
{
    static const char profile_keyword[] = "Raw profile type exif";
    int by_exif = 0, by_xmp = 0;
    hr_span profile = {0};
    bool is_compressed = false;
    for (size_t at = SIGNATURE_BYTES; file.size - at >= CHUNK_FRAME;) {
        const uint8_t *type = file.data + at + 4;
        hr_span content = {type + 4, hr_number_at(file.data + at, 4, true)};
        if (content.size > file.size - at - CHUNK_FRAME)
            break;
        at += CHUNK_FRAME + content.size;
        if (memcmp(type, "eXIf", 4) == 0) {
            by_exif = hr_exif_orientation(content);
        } else if (memcmp(type, "iTXt", 4) == 0 && starts_with(content, "XML:com.adobe.xmp")) {
            by_xmp = hr_xmp_orientation(content);
        } else if (memcmp(type + 2, "Xt", 2) == 0 && starts_with(content, profile_keyword)) {
            profile = (hr_span){content.data + sizeof profile_keyword,
                                content.size - sizeof profile_keyword};
            is_compressed = type[0] == 'z';
        }
    }
    if (!by_exif && profile.data)
        by_exif = orientation_in_profile(profile, is_compressed);
    return by_exif ? by_exif : by_xmp;
}

static hr_status measure(hr_span file, hr_image_header *header, hr_error *error)
{
    if (file.size < SIGNATURE_BYTES + CHUNK_FRAME + HEADER_BYTES)
        return HR_FAIL(error, HR_BAD_INPUT, HR_TRUNCATED);
    const uint8_t *type = file.data + SIGNATURE_BYTES + 4;
    if (memcmp(type, "IHDR", 4) != 0)
        return HR_FAIL(error, HR_BAD_INPUT, "it does not start with its header");
    *header = (hr_image_header){hr_number_at(type + 8, 4, true), hr_number_at(type + 4, 4, true),
                                find_orientation(file)};
    return HR_OK;
}

static void stop(png_structp png, const char *cause)
{
    hr_error_set(png_get_error_ptr(png), "%s", cause);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, const char *warning)
{
    (void)png;
    (void)warning;
}

static void take_bytes(png_structp png, png_bytep into, size_t count)
{
    hr_span *rest = png_get_io_ptr(png);
    if (count > rest->size)
        png_error(png, HR_TRUNCATED);
    memcpy(into, rest->data, count);
    *rest = (hr_span){rest->data + count, rest->size - count};
}

static void read_pixels(png_structp png, png_infop info, const hr_image_header *header,
                        size_t sample_bytes, uint8_t *rgb)
{
    png_set_user_limits(png, HR_LONGEST_IMAGE_SIDE, HR_LONGEST_IMAGE_SIDE);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, info);
    if (sample_bytes == 1 && png_get_color_type(png, info) == PNG_COLOR_TYPE_GRAY)
        png_set_scale_16(png);
    else if (sample_bytes == 1)
        png_set_strip_16(png);
    png_set_expand(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    size_t row_bytes = (size_t)header->width * 3 * sample_bytes;
    if (png_get_rowbytes(png, info) != row_bytes ||
        png_get_image_height(png, info) != header->height)
        png_error(png, "its header contradicts itself");
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < header->height; y++)
            png_read_row(png, rgb + y * row_bytes, NULL);
}

static bool attempt(png_structp png, png_infop info, const hr_image_header *header,
                    size_t sample_bytes, uint8_t *rgb)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    read_pixels(png, info, header, sample_bytes, rgb);
    return true;
}

static hr_status decode_samples(hr_span file, const hr_image_header *header, size_t sample_bytes,
                                uint8_t *rgb, hr_error *error)
{
    png_structp png =
        hr_must(png_create_read_struct(PNG_LIBPNG_VER_STRING, error, stop, ignore_warning));
    png_infop info = hr_must(png_create_info_struct(png));
    png_set_read_fn(png, &file, take_bytes);
    bool decoded = attempt(png, info, header, sample_bytes, rgb);
    png_destroy_read_struct(&png, &info, NULL);
    return decoded ? HR_OK : HR_BAD_INPUT;
}

static hr_status decode(hr_span file, const hr_image_header *header, uint8_t *rgb, hr_error *error)
{
    return decode_samples(file, header, 1, rgb, error);
}

static bool recognises(hr_span file)
{
    return png_sig_cmp(file.data, 0, SIGNATURE_BYTES) == 0;
}

bool hr_is_deep_png(const uint8_t *data, size_t size)
{
    enum { DEPTH_AT = SIGNATURE_BYTES + 16 };
    return size > DEPTH_AT && recognises((hr_span){data, size}) && data[DEPTH_AT] == 16;
}

hr_status hr_decode_deep_png(const uint8_t *data, size_t size, uint32_t height, uint32_t width,
                             uint8_t *rgb, hr_error *error)
{
    return decode_samples((hr_span){data, size}, &(hr_image_header){height, width, 0}, 2, rgb,
                          error);
}

const hr_codec hr_codec_png = {"PNG", recognises, measure, decode};
