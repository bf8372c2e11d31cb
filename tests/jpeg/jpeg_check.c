/* Decodes a batch of JPEGs on the GPU. Each is made here from squares of one colour, so its pixels
 * are known without another decoder. Exits with 77 if there is no GPU or no nvJPEG. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "kernels/device/jpeg.h"

enum { FILES = 7, NO_IMAGE = 2, CUT_SHORT = 4, SQUARE = 16, TOLERANCE = 2, SKIPPED = 77 };

typedef struct {
    uint32_t height, width;
    int components, luma_blocks; /* along each axis of a unit: 2 is 4:2:0 */
} layout;

static const layout layouts[FILES] = {{64, 64, 3, 1}, {75, 131, 3, 2}, {64, 64, 3, 1},
                                      {97, 66, 1, 1}, {128, 96, 3, 2}, {480, 640, 3, 2},
                                      {67, 203, 3, 1}};

/* Y, Cb or Cr about 128. */
static int shade(uint32_t y, uint32_t x, int component)
{
    uint32_t mixed = (y / SQUARE * 37 + x / SQUARE * 101 + 1) * (uint32_t)(2 * component + 3);
    return component == 0 ? (int)(mixed % 120) - 60 : (int)(mixed % 60) - 30;
}

static void put_segment(hr_bytes *file, uint8_t marker, const uint8_t *content, size_t size)
{
    hr_put(file, (const uint8_t[]){0xff, marker, 0, (uint8_t)(size + 2)}, 4);
    hr_put(file, content, size);
}

/* A step of 8 makes a block's first coefficient its shade. Its size has a code of four bits, and
 * the end of a block a code of one. */
static void put_headers(hr_bytes *file, layout of)
{
    uint8_t steps[65] = {0}, sizes[17 + 12] = {0x00, [4] = 12}, ends[17 + 1] = {0x10, 1};
    memset(steps + 1, 8, 64);
    for (uint8_t i = 0; i < 12; i++)
        sizes[17 + i] = i;
    uint8_t count = (uint8_t)of.components;
    uint8_t frame[15] = {8, of.height >> 8, of.height & 255, of.width >> 8, of.width & 255, count};
    uint8_t scan[10] = {count};
    for (uint8_t c = 0; c < count; c++) {
        frame[6 + 3 * c] = scan[1 + 2 * c] = c + 1;
        frame[7 + 3 * c] = (uint8_t)(0x11 * (c == 0 ? of.luma_blocks : 1));
    }
    scan[2 + 2 * count] = 63;
    hr_put(file, "\xff\xd8", 2);
    put_segment(file, 0xdb, steps, sizeof steps);
    put_segment(file, 0xc0, frame, 6 + 3 * (size_t)count);
    put_segment(file, 0xc4, sizes, sizeof sizes);
    put_segment(file, 0xc4, ends, sizeof ends);
    put_segment(file, 0xda, scan, 4 + 2 * (size_t)count);
}

typedef struct {
    hr_bytes file;
    unsigned pending; /* bits not yet written, after a leading 1 */
    int last[3];
} writer;

static void put_bits(writer *out, unsigned value, int count)
{
    while (count-- > 0) {
        out->pending = out->pending << 1 | (value >> count & 1);
        if (out->pending < 256)
            continue;
        hr_put(&out->file, (const uint8_t[]){(uint8_t)out->pending, 0},
               out->pending == 511 ? 2 : 1);
        out->pending = 1;
    }
}

static void put_block(writer *out, int component, int value)
{
    int change = value - out->last[component], size = 0;
    out->last[component] = value;
    while (abs(change) >> size)
        size++;
    put_bits(out, (unsigned)size, 4);
    put_bits(out, (unsigned)(change < 0 ? change - 1 : change), size);
    put_bits(out, 0, 1);
}

static hr_bytes make_jpeg(layout of)
{
    writer out = {.pending = 1};
    put_headers(&out.file, of);
    uint32_t unit = 8 * (uint32_t)of.luma_blocks;
    for (uint32_t y = 0; y < of.height; y += unit)
        for (uint32_t x = 0; x < of.width; x += unit)
            for (int c = 0; c < of.components; c++)
                for (int block = 0; block < (c ? 1 : of.luma_blocks * of.luma_blocks); block++)
                    put_block(&out, c, shade(y, x, c));
    while (out.pending != 1)
        put_bits(&out, 1, 1);
    hr_put(&out.file, "\xff\xd9", 2);
    return out.file;
}

/* Subsampled colours blend at the edges of the squares, so those are left out. */
static double largest_error(layout of, const uint8_t *rgb)
{
    double largest = 0;
    for (uint32_t y = 0; y < of.height; y++)
        for (uint32_t x = 0; x < of.width; x++, rgb += 3) {
            if (of.luma_blocks > 1 && ((y + 2) % SQUARE < 4 || (x + 2) % SQUARE < 4))
                continue;
            double blue = of.components > 1 ? shade(y, x, 1) : 0;
            double red = of.components > 1 ? shade(y, x, 2) : 0;
            double tints[3] = {1.402 * red, -0.344136 * blue - 0.714136 * red, 1.772 * blue};
            for (int c = 0; c < 3; c++)
                largest = fmax(largest, fabs(128 + shade(y, x, 0) + tints[c] - rgb[c]));
        }
    return largest;
}

static hr_status judge(hr_stream *stream, const hr_device_jpeg *jpeg, int index, hr_error *error)
{
    /* A real decoder may make what it can of a scan that is cut short. */
    if (index == CUT_SHORT || (index == NO_IMAGE && !jpeg->decoded))
        return HR_OK;
    if (index == NO_IMAGE || !jpeg->decoded)
        return HR_FAIL(error, HR_BAD_INPUT, "file %d was%s decoded", index,
                       jpeg->decoded ? "" : " not");
    size_t bytes = (size_t)jpeg->height * jpeg->width * 3;
    uint8_t *rgb = HR_NEW(uint8_t, bytes);
    hr_status status = hr_download(stream, rgb, jpeg->rgb, bytes, error);
    double largest = largest_error(layouts[index], rgb);
    free(rgb);
    if (status == HR_OK && largest > TOLERANCE)
        return HR_FAIL(error, HR_BAD_INPUT, "file %d is %.1f levels off", index, largest);
    return status;
}

static hr_status check_batch(hr_jpeg_decoder *decoder, hr_stream *stream, hr_error *error)
{
    hr_bytes files[FILES];
    hr_device_jpeg jpegs[FILES];
    hr_status status = HR_OK;
    for (int i = 0; i < FILES; i++) {
        layout of = layouts[i];
        void *rgb = NULL;
        if (status == HR_OK)
            status = hr_device_alloc(stream, (size_t)of.height * of.width * 3, &rgb, error);
        files[i] = make_jpeg(of);
        jpegs[i] =
            (hr_device_jpeg){files[i].items, files[i].count, of.height, of.width, rgb, false};
    }
    memset(files[NO_IMAGE].items + 2, 0, files[NO_IMAGE].count - 2);
    jpegs[CUT_SHORT].size -= 100;
    if (status == HR_OK)
        status = hr_decode_jpegs(decoder, stream, jpegs, FILES, error);
    for (int i = 0; i < FILES; i++) {
        if (status == HR_OK)
            status = judge(stream, &jpegs[i], i, error);
        hr_device_free(stream, jpegs[i].rgb);
        free(files[i].items);
    }
    return status;
}

int main(void)
{
    hr_error error = {""};
    if (hr_device_count(&error) == 0) {
        puts(error.text);
        return SKIPPED;
    }
    hr_device *device = NULL;
    hr_jpeg_decoder *decoder = NULL;
    hr_status status = hr_device_open(0, &(hr_device_settings){0.5, true, 1}, &device, &error);
    hr_stream *stream = status == HR_OK ? hr_stream_acquire(device) : NULL;
    if (stream)
        status = hr_jpeg_decoder_open(&decoder, &error);
    for (int round = 0; round < 2 && status == HR_OK; round++)
        status = check_batch(decoder, stream, &error);
    if (decoder)
        hr_jpeg_decoder_close(decoder);
    if (stream)
        hr_stream_release(stream);
    hr_device_close(device);

    bool is_absent = status == HR_BAD_USAGE && strstr(error.text, "cannot load");
    if (status == HR_OK)
        printf("%d files within %d levels, beside 2 bad ones\n", FILES - 2, TOLERANCE);
    else
        printf("%s%s\n", is_absent ? "" : "FAILED: ", error.text);
    return is_absent ? SKIPPED : status != HR_OK;
}
