/* The libraries that read BMP are the optional ones, and images must not need those. */
#include <string.h>

#include "base/memory.h"
#include "formats/image/codec.h"

enum { FILE_HEADER = 14, OLD_HEADER = 12, USUAL_HEADER = 40, LONGEST_HEADER = 124 };
enum { UNCOMPRESSED, RUNS_OF_8, RUNS_OF_4, MASKED, MASKED_WITH_ALPHA = 6 };

typedef struct {
    uint32_t height, width, bits, compression;
    bool is_top_down;
    uint32_t masks[3];
    uint8_t palette[256][3];
    hr_span pixels;
} bitmap;

static uint32_t number(hr_span file, size_t at, int bytes)
{
    return at + (size_t)bytes <= file.size ? hr_number_at(file.data + at, bytes, false) : 0;
}

static bool is_supported(const bitmap *map)
{
    uint32_t bits = map->bits;
    if (map->compression == MASKED || map->compression == MASKED_WITH_ALPHA)
        return (bits == 16 || bits == 24 || bits == 32) && map->masks[0] && map->masks[1] &&
               map->masks[2];
    if (map->compression == RUNS_OF_8 || map->compression == RUNS_OF_4)
        return bits == (map->compression == RUNS_OF_8 ? 8 : 4);
    return map->compression == UNCOMPRESSED && bits > 0 && (bits == 24 || 32 % bits == 0);
}

static void read_colours(hr_span file, size_t header_bytes, bitmap *map)
{
    bool is_old = header_bytes == OLD_HEADER;
    for (size_t c = 0; c < 3; c++)
        map->masks[c] = map->bits == 16 ? 0x7c00U >> (5 * c) : 0xff0000U >> (8 * c);
    if (map->compression >= MASKED && number(file, FILE_HEADER + USUAL_HEADER, 4))
        for (size_t c = 0; c < 3; c++)
            map->masks[c] = number(file, FILE_HEADER + USUAL_HEADER + 4 * c, 4);

    size_t colours = is_old ? 0 : number(file, 46, 4), entry_bytes = is_old ? 3 : 4;
    colours = map->bits > 8 ? 0 : colours ? colours : (size_t)1 << map->bits;
    size_t palette_at = FILE_HEADER + header_bytes;
    for (size_t i = 0; i < HR_MIN(colours, 256); i++)
        for (size_t c = 0; c < 3; c++)
            map->palette[i][c] = (uint8_t)number(file, palette_at + i * entry_bytes + 2 - c, 1);

    /* Some writers leave the palette out of the offset. */
    size_t pixels_at = number(file, 10, 4);
    if (pixels_at <= palette_at)
        pixels_at = palette_at + colours * entry_bytes;
    pixels_at = HR_MIN(pixels_at, file.size);
    map->pixels = (hr_span){file.data + pixels_at, file.size - pixels_at};
}

static hr_status read_bitmap(hr_span file, bitmap *map, hr_error *error)
{
    size_t header_bytes = number(file, FILE_HEADER, 4);
    if (file.size < FILE_HEADER + OLD_HEADER ||
        file.size < FILE_HEADER + HR_MIN(header_bytes, LONGEST_HEADER))
        return HR_FAIL(error, HR_BAD_INPUT, HR_TRUNCATED);
    if (header_bytes != OLD_HEADER &&
        (header_bytes < USUAL_HEADER || header_bytes > LONGEST_HEADER))
        return HR_FAIL(error, HR_BAD_INPUT, "its header is of no known kind");
    if (header_bytes == OLD_HEADER)
        *map = (bitmap){number(file, 20, 2), number(file, 18, 2), .bits = number(file, 24, 2)};
    else
        *map = (bitmap){number(file, 22, 4), number(file, 18, 4), number(file, 28, 2),
                        .compression = number(file, 30, 4)};
    map->is_top_down = map->height >> 31;
    map->height = map->is_top_down ? 0 - map->height : map->height;
    read_colours(file, header_bytes, map);
    if (!is_supported(map))
        return HR_FAIL(error, HR_BAD_INPUT, "compression %u of %u-bit pixels is not supported",
                       map->compression, map->bits);
    return HR_OK;
}

static hr_status measure(hr_span file, hr_image_header *header, hr_error *error)
{
    bitmap map;
    HR_TRY(read_bitmap(file, &map, error));
    *header = (hr_image_header){map.height, map.width, 1};
    return HR_OK;
}

static uint8_t *row_of(const bitmap *map, uint8_t *rgb, size_t stored_row)
{
    return rgb + (map->is_top_down ? stored_row : map->height - 1 - stored_row) * map->width * 3;
}

static const uint8_t *colour_at(const bitmap *map, const uint8_t *indices, size_t x)
{
    size_t bit = x * map->bits;
    return map->palette[indices[bit / 8] >> (8 - map->bits - bit % 8) & ((1U << map->bits) - 1)];
}

static void unpack_row(const bitmap *map, const uint8_t *stored, uint8_t *rgb)
{
    size_t width = map->width, pixel_bytes = map->bits / 8;
    for (size_t x = 0; x < width && map->bits <= 8; x++)
        memcpy(rgb + 3 * x, colour_at(map, stored, x), 3);
    for (size_t c = 0; c < 3 && map->bits > 8; c++) {
        int shift = __builtin_ctz(map->masks[c]);
        uint32_t most = map->masks[c] >> shift;
        if (most == 255 && shift % 8 == 0 && (uint32_t)shift < map->bits) {
            for (size_t x = 0; x < width; x++)
                rgb[3 * x + c] = stored[x * pixel_bytes + (size_t)shift / 8];
            continue;
        }
        for (size_t x = 0; x < width; x++) {
            uint32_t pixel = hr_number_at(stored + x * pixel_bytes, (int)pixel_bytes, false);
            rgb[3 * x + c] = (uint8_t)((uint64_t)(pixel >> shift & most) * 255 / most);
        }
    }
}

/* Pixels that the runs skip have the palette's first colour. */
static bool expand_runs(const bitmap *map, uint8_t *rgb)
{
    enum { END_OF_ROW, END_OF_IMAGE, SKIP };
    for (size_t i = 0; i < (size_t)map->height * map->width; i++)
        memcpy(rgb + 3 * i, map->palette[0], 3);
    size_t x = 0, y = 0, at = 0;
    while (y < map->height && at + 2 <= map->pixels.size) {
        const uint8_t *code = map->pixels.data + at;
        bool repeats = code[0] > 0;
        size_t count = repeats ? code[0] : code[1] > SKIP ? code[1] : 0;
        at += repeats ? 2 : code[1] == SKIP ? 4 : 2 + HR_DIVIDE_UP(count * map->bits, 16) * 2;
        if (at > map->pixels.size)
            return false;
        for (size_t i = 0; i < count && x < map->width; i++, x++)
            memcpy(row_of(map, rgb, y) + 3 * x,
                   repeats ? colour_at(map, code + 1, i % (8 / map->bits))
                           : colour_at(map, code + 2, i),
                   3);
        if (count == 0 && code[1] == END_OF_IMAGE)
            return true;
        if (count == 0) {
            x = code[1] == SKIP ? x + code[2] : 0;
            y += code[1] == SKIP ? code[3] : 1;
        }
    }
    return y + (x >= map->width) >= map->height;
}

static hr_status decode(hr_span file, const hr_image_header *header, uint8_t *rgb, hr_error *error)
{
    (void)header;
    bitmap map;
    HR_TRY(read_bitmap(file, &map, error));
    if (map.compression == RUNS_OF_8 || map.compression == RUNS_OF_4)
        return expand_runs(&map, rgb) ? HR_OK : HR_FAIL(error, HR_BAD_INPUT, HR_TRUNCATED);
    size_t row_bits = (size_t)map.width * map.bits, pitch = HR_DIVIDE_UP(row_bits, 32) * 4;
    if (map.pixels.size < (map.height - 1) * pitch + HR_DIVIDE_UP(row_bits, 8))
        return HR_FAIL(error, HR_BAD_INPUT, HR_TRUNCATED);
    for (size_t y = 0; y < map.height; y++)
        unpack_row(&map, map.pixels.data + y * pitch, row_of(&map, rgb, y));
    return HR_OK;
}

static bool recognises(hr_span file)
{
    return memcmp(file.data, "BM", 2) == 0;
}

const hr_codec hr_codec_bmp = {"BMP", recognises, measure, decode};
