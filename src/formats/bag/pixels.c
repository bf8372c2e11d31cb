#include "formats/bag/pixels.h"

#include <stdlib.h>
#include <string.h>

#include "formats/image/image.h"
#include "kernels/colour/colour.h"
#include "kernels/demosaic/demosaic.h"
#include "kernels/device/device.h"
#include "kernels/inline.h"

typedef enum { GREY, RGB, BGR, RGBA, BGRA, BAYER, YUV_422, YUV_420, YUV_444 } layout;

typedef struct {
    const char *name;
    layout kind;
    uint8_t channels, bytes; /* of a pixel in the first plane, and of a sample */
    uint8_t first, second;   /* the first red sample's x and y; or where Y and U come in a group */
} encoding;

#define BOTH_DEPTHS(name, kind, channels, x, y)                                                    \
    {name "8", kind, channels, 1, x, y},                                                           \
    {                                                                                              \
        name "16", kind, channels, 2, x, y                                                         \
    }

/* OpenCV's types say nothing of their channels, and are taken in its order. */
static const encoding encodings[] = {
    BOTH_DEPTHS("mono", GREY, 1, 0, 0),
    BOTH_DEPTHS("rgb", RGB, 3, 0, 0),
    BOTH_DEPTHS("bgr", BGR, 3, 0, 0),
    BOTH_DEPTHS("rgba", RGBA, 4, 0, 0),
    BOTH_DEPTHS("bgra", BGRA, 4, 0, 0),
    BOTH_DEPTHS("bayer_rggb", BAYER, 1, 0, 0),
    BOTH_DEPTHS("bayer_grbg", BAYER, 1, 1, 0),
    BOTH_DEPTHS("bayer_gbrg", BAYER, 1, 0, 1),
    BOTH_DEPTHS("bayer_bggr", BAYER, 1, 1, 1),
    {"8uc1", GREY, 1, 1, 0, 0},
    {"8uc3", BGR, 3, 1, 0, 0},
    {"8uc4", BGRA, 4, 1, 0, 0},
    {"16uc1", GREY, 1, 2, 0, 0},
    {"16uc3", BGR, 3, 2, 0, 0},
    {"16uc4", BGRA, 4, 2, 0, 0},
    {"yuv422", YUV_422, 2, 1, 1, 0},
    {"uyvy", YUV_422, 2, 1, 1, 0},
    {"yuv422_yuy2", YUV_422, 2, 1, 0, 1},
    {"yuyv", YUV_422, 2, 1, 0, 1},
    {"nv12", YUV_420, 1, 1, 0, 0},
    {"nv21", YUV_420, 1, 1, 0, 1},
    {"nv24", YUV_444, 1, 1, 0, 0},
};

/* A CompressedImage's format may start with the encoding that it had, and a semicolon. */
static const encoding *find_encoding(const hr_image_message *image)
{
    size_t length = strcspn(image->encoding, "; ");
    for (const encoding *next = encodings; next < encodings + HR_COUNT_OF(encodings); next++)
        if (strlen(next->name) == length && memcmp(next->name, image->encoding, length) == 0)
            return next;
    return NULL;
}

/* A mosaic that was compressed as if it were grey. */
static bool is_compressed_mosaic(const hr_image_message *image, const encoding *how)
{
    return how && how->kind == BAYER && !strstr(image->encoding, "compressed bgr") &&
           !strstr(image->encoding, "compressed rgb") && HR_MIN(image->height, image->width) >= 3;
}

static uint64_t row_bytes(const hr_image_message *image, const encoding *how)
{
    return (uint64_t)image->width * how->channels * how->bytes;
}

/* Some drivers leave `step` out, or give it in pixels, while their rows are packed. */
static size_t pitch_of(const hr_image_message *image, const encoding *how)
{
    return HR_MAX(image->step, row_bytes(image, how));
}

static uint64_t needed_bytes(const hr_image_message *image, const encoding *how)
{
    uint64_t pitch = pitch_of(image, how), rows = image->height;
    if (how->kind == YUV_444)
        return 3 * rows * pitch;
    rows += how->kind == YUV_420 ? rows / 2 : 0;
    return (rows - 1) * pitch + row_bytes(image, how);
}

hr_status hr_check_pixels(const hr_image_message *image, hr_error *error)
{
    const encoding *how = find_encoding(image);
    uint32_t height = image->height, width = image->width;
    if (image->is_compressed)
        return HR_OK;
    if (!how)
        return HR_FAIL(error, HR_BAD_INPUT,
                       "its encoding is '%s', which is not mono, RGB, BGR, Bayer or YUV of 8 or 16 "
                       "bits",
                       image->encoding);
    bool is_odd = ((how->kind == YUV_422 || how->kind == YUV_420) && width % 2) ||
                  (how->kind == YUV_420 && height % 2);
    if (is_odd || HR_MIN(height, width) < (how->kind == BAYER ? 3U : 1U) ||
        HR_MAX(height, width) > HR_LONGEST_IMAGE_SIDE ||
        (uint64_t)height * width > HR_MOST_IMAGE_PIXELS)
        return HR_FAIL(error, HR_BAD_INPUT, "a picture in %s cannot be %ux%u", how->name, width,
                       height);
    if (image->data.size < needed_bytes(image, how))
        return HR_FAIL(error, HR_BAD_INPUT, "its %zu bytes are too few for %ux%u in %s",
                       image->data.size, width, height, how->name);
    return HR_OK;
}

typedef struct {
    const uint8_t *from;
    size_t from_pitch;
    uint8_t *to;
    size_t rows, count; /* what a row of `to` has: pixels for colours, else samples */
    enum { ARRANGE, NARROW, PICK } task;
    layout kind; /* for arranging */
    int bits;    /* for narrowing */
    bool big_endian;
    size_t stride; /* for picking every second, third or fourth byte */
} row_job;

HR_INLINE void arrange(const uint8_t *restrict from, uint8_t *restrict to, size_t count,
                       size_t channels, size_t red, size_t green, size_t blue)
{
    for (size_t x = 0; x < count; x++) {
        to[3 * x] = from[channels * x + red];
        to[3 * x + 1] = from[channels * x + green];
        to[3 * x + 2] = from[channels * x + blue];
    }
}

/* Five pixels at a time. Each store spills a byte, which the next replaces. */
HR_INLINE void swap_red_and_blue(const uint8_t *restrict from, uint8_t *restrict to, size_t count)
{
    typedef uint8_t bytes __attribute__((vector_size(16)));
    size_t x = 0;
    for (; x + 6 <= count; x += 5) {
        bytes v;
        memcpy(&v, from + 3 * x, sizeof v);
        v = (bytes){v[2], v[1],  v[0],  v[5], v[4],  v[3],  v[8],  v[7],
                    v[6], v[11], v[10], v[9], v[14], v[13], v[12], v[15]};
        memcpy(to + 3 * x, &v, sizeof v);
    }
    arrange(from + 3 * x, to + 3 * x, count - x, 3, 2, 1, 0);
}

/* The nearest of 256 levels. The two shifts divide by 2^bits - 1 exactly. */
HR_INLINE void narrow(const uint8_t *restrict from, uint8_t *restrict to, size_t count, int bits,
                      size_t high)
{
    uint32_t top = (1U << bits) - 1;
    for (size_t x = 0; x < count; x++) {
        uint32_t sample = (uint32_t)from[2 * x + high] << 8 | from[2 * x + 1 - high];
        uint32_t scaled = HR_MIN(sample, top) * 255 + top / 2 + 1;
        to[x] = (uint8_t)((scaled + (scaled >> bits)) >> bits);
    }
}

HR_INLINE void pick(const uint8_t *restrict from, uint8_t *restrict to, size_t count, size_t stride)
{
    for (size_t x = 0; x < count; x++)
        to[x] = from[stride * x];
}

/* Each case has constants of its own, which is what lets it be vectorised. */
HR_INLINE void convert_row(const row_job *job, const uint8_t *from, uint8_t *to)
{
    size_t count = job->count;
    if (job->task == NARROW && job->big_endian)
        narrow(from, to, count, job->bits, 0);
    else if (job->task == NARROW)
        narrow(from, to, count, job->bits, 1);
    else if (job->task == PICK && job->stride == 2)
        pick(from, to, count, 2);
    else if (job->task == PICK && job->stride == 3)
        pick(from, to, count, 3);
    else if (job->task == PICK)
        pick(from, to, count, 4);
    else if (job->kind == GREY)
        arrange(from, to, count, 1, 0, 0, 0);
    else if (job->kind == BGR)
        swap_red_and_blue(from, to, count);
    else if (job->kind == RGBA)
        arrange(from, to, count, 4, 0, 1, 2);
    else if (job->kind == BGRA)
        arrange(from, to, count, 4, 2, 1, 0);
    else
        memcpy(to, from, 3 * count);
}

HR_INLINE void convert_all(const row_job *job)
{
    size_t to_pitch = job->count * (job->task == ARRANGE ? 3 : 1);
    for (size_t y = 0; y < job->rows; y++)
        convert_row(job, job->from + y * job->from_pitch, job->to + y * to_pitch);
}

#ifdef __x86_64__
__attribute__((target("avx2")))
#endif
static void
convert_with_vectors(const row_job *job)
{
    convert_all(job);
}

static void convert_rows(hr_isa isa, row_job job)
{
    if (isa == HR_ISA_PLAIN)
        convert_all(&job);
    else
        convert_with_vectors(&job);
}

/* Rows of 8-bit samples. */
typedef struct {
    const uint8_t *data;
    size_t pitch;
    uint32_t height, width;
} samples;

static hr_status fit(hr_buffer *buffer, size_t size, hr_error *error)
{
    hr_fault fault;
    return hr_buffer_fit(buffer, size, &fault) ? HR_OK : (*error = fault.error, HR_NO_MEMORY);
}

static samples pick_plane(hr_isa isa, samples from, size_t first, size_t stride, uint8_t *to)
{
    convert_rows(isa, (row_job){from.data + first, from.pitch, to, from.height, from.width, PICK,
                                .stride = stride});
    return (samples){to, from.width, from.height, from.width};
}

/* As in OpenCV, all are BT.601 with the video range. */
static hr_status convert_yuv(hr_pixel_decoder *decoder, const hr_exec *host, const encoding *how,
                             samples luma, uint8_t *rgb, hr_error *error)
{
    size_t pixels = (size_t)luma.height * luma.width;
    HR_TRY(fit(&decoder->planes, 3 * pixels, error));
    uint8_t *planes = decoder->planes.data;
    bool is_packed = how->kind == YUV_422;
    int shift_x = how->kind != YUV_444, shift_y = how->kind == YUV_420;
    samples chroma = {luma.data + (is_packed ? 0 : luma.height * luma.pitch),
                      luma.pitch * (shift_x ? 1 : 2), luma.height >> shift_y,
                      luma.width >> shift_x};
    size_t stride = is_packed ? 4 : 2;
    samples u = pick_plane(host->isa, chroma, how->second, stride, planes + pixels);
    samples v =
        pick_plane(host->isa, chroma, how->second ^ stride / 2, stride, planes + 2 * pixels);
    if (is_packed)
        luma = pick_plane(host->isa, luma, how->first, 2, planes);
    hr_yuv yuv = {.planes = {luma.data, u.data, v.data},
                  .pitches = {luma.pitch, u.pitch, v.pitch},
                  .height = luma.height,
                  .width = luma.width,
                  .depth = 8,
                  .chroma_shift_x = shift_x,
                  .chroma_shift_y = shift_y,
                  .red_weight = 0.299,
                  .blue_weight = 0.114};
    return hr_yuv_to_rgb(host, &yuv, (hr_turn){0}, rgb, error);
}

static hr_status convert_mosaic(const hr_exec *exec, const encoding *how, samples from,
                                uint8_t *rgb, hr_error *error)
{
    hr_mosaic mosaic = {from.data, from.pitch, from.height, from.width, how->first, how->second};
    if (!exec->stream)
        return hr_demosaic(exec, &mosaic, rgb, error);
    size_t bytes = (from.height - 1) * from.pitch + from.width;
    void *uploaded;
    HR_TRY(hr_device_alloc(exec->stream, bytes, &uploaded, error));
    mosaic.samples = uploaded;
    hr_status status = hr_upload(exec->stream, uploaded, from.data, bytes, error);
    if (status == HR_OK)
        status = hr_demosaic(exec, &mosaic, rgb, error);
    hr_device_free(exec->stream, uploaded);
    return status;
}

static hr_status take_samples(hr_pixel_decoder *decoder, hr_isa isa, const hr_image_message *image,
                              const encoding *how, samples *found, hr_error *error)
{
    size_t count = (size_t)image->width * how->channels;
    *found = (samples){image->data.data, pitch_of(image, how), image->height, image->width};
    if (how->bytes == 1)
        return HR_OK;
    HR_TRY(fit(&decoder->narrowed, count * image->height, error));
    convert_rows(isa,
                 (row_job){found->data, found->pitch, decoder->narrowed.data, image->height, count,
                           NARROW, .bits = decoder->bit_depth, .big_endian = image->big_endian});
    found->data = decoder->narrowed.data;
    found->pitch = count;
    return HR_OK;
}

static hr_status decompress(hr_pixel_decoder *decoder, hr_isa isa, const hr_image_message *image,
                            uint8_t *rgb, hr_error *error)
{
    hr_span file = image->data;
    if (decoder->bit_depth == 16 || !hr_is_deep_png(file.data, file.size))
        return hr_image_decode(file.data, file.size, image->height, image->width, rgb, error);
    size_t count = 3 * (size_t)image->width;
    HR_TRY(fit(&decoder->planes, 2 * count * image->height, error));
    HR_TRY(hr_decode_deep_png(file.data, file.size, image->height, image->width,
                              decoder->planes.data, error));
    convert_rows(isa, (row_job){decoder->planes.data, 2 * count, rgb, image->height, count, NARROW,
                                .bits = decoder->bit_depth, .big_endian = true});
    return HR_OK;
}

hr_status hr_decode_pixels(hr_pixel_decoder *decoder, const hr_exec *exec,
                           const hr_image_message *image, uint8_t *rgb, hr_error *error)
{
    HR_TRY(hr_check_pixels(image, error));
    const encoding *how = find_encoding(image);
    size_t pixels = (size_t)image->height * image->width;
    if (exec->stream)
        HR_TRY(fit(&decoder->rgb, 3 * pixels, error));
    uint8_t *on_host = exec->stream ? decoder->rgb.data : rgb;
    samples found = {on_host, 3 * (size_t)image->width, image->height, image->width};
    if (image->is_compressed) {
        HR_TRY(decompress(decoder, exec->isa, image, on_host, error));
        if (is_compressed_mosaic(image, how)) {
            HR_TRY(fit(&decoder->planes, pixels, error));
            found = pick_plane(exec->isa, found, 1, 3, decoder->planes.data);
            return convert_mosaic(exec, how, found, rgb, error);
        }
    } else {
        HR_TRY(take_samples(decoder, exec->isa, image, how, &found, error));
        if (how->kind == BAYER)
            return convert_mosaic(exec, how, found, rgb, error);
        if (how->kind > BAYER)
            HR_TRY(convert_yuv(decoder, &(hr_exec){NULL, exec->pool, exec->isa}, how, found,
                               on_host, error));
        else
            convert_rows(exec->isa, (row_job){found.data, found.pitch, on_host, found.height,
                                              found.width, ARRANGE, .kind = how->kind});
    }
    return exec->stream ? hr_upload(exec->stream, rgb, on_host, 3 * pixels, error) : HR_OK;
}

void hr_pixel_decoder_free(hr_pixel_decoder *decoder)
{
    free(decoder->narrowed.data);
    free(decoder->planes.data);
    free(decoder->rgb.data);
}
