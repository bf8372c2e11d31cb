#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/colour/pixel.h"

/* A picture that is turned goes through tiles that stay in the first-level cache. */
enum { TILE_ROWS = 64, TILE_COLUMNS = 128, TILE_PITCH = 3 * TILE_COLUMNS };

static int16_t fixed_point(double value, int fraction)
{
    return (int16_t)floor(value * (1 << fraction) + 0.5);
}

static hr_conversion conversion_of(const hr_yuv *yuv)
{
    /* The highest sample, in units of an 8-bit level. */
    double top = (double)((1 << yuv->depth) - 1) / (1 << (yuv->depth - 8));
    double luma = 255 / (yuv->full_range ? top : 219), chroma = 255 / (yuv->full_range ? top : 224);
    double red = 2 * (1 - yuv->red_weight) * chroma, blue = 2 * (1 - yuv->blue_weight) * chroma;
    double green_weight = 1 - yuv->red_weight - yuv->blue_weight;
    return (hr_conversion){
        .yuv = *yuv,
        .widening = 16 - yuv->depth - yuv->unused_low_bits,
        .black = yuv->full_range ? 0 : 16 << 7,
        .luma_gain = fixed_point(luma, 14),
        .red_from_v = fixed_point(red, 13),
        .green_from_u = fixed_point(-blue * yuv->blue_weight / green_weight, 13),
        .green_from_v = fixed_point(-red * yuv->red_weight / green_weight, 13),
        .blue_from_u = fixed_point(blue, 13),
    };
}

/* Where the stored pixel (x, y) goes: origin + x * per_x + y * per_y. */
typedef struct {
    uint8_t *origin;
    ptrdiff_t per_x, per_y;
} placement;

static placement placement_of(uint32_t height, uint32_t width, hr_turn turn, uint8_t *rgb)
{
    ptrdiff_t columns = turn.transposed ? height : width, rows = turn.transposed ? width : height;
    ptrdiff_t across = turn.flips_x ? -3 : 3, down = (turn.flips_y ? -3 : 3) * columns;
    rgb += (turn.flips_x ? 3 * (columns - 1) : 0) + (turn.flips_y ? 3 * columns * (rows - 1) : 0);
    return turn.transposed ? (placement){rgb, down, across} : (placement){rgb, across, down};
}

/* Fills `count` adjacent pixels, which run backwards from `to` if `step` is negative. */
static void gather(uint8_t *to, ptrdiff_t step, const uint8_t *from, ptrdiff_t stride,
                   uint32_t count, bool may_read_past)
{
    if (step < 0) {
        to += step * (count - 1);
        from += stride * (count - 1);
        stride = -stride;
    }
    uint32_t i = 0;
    /* One word moves a pixel, and the next overwrites the spare byte. */
    for (; may_read_past && i + 1 < count; i++)
        memcpy(to + 3 * i, from + stride * i, 4);
    for (; i < count; i++)
        memcpy(to + 3 * i, from + stride * i, 3);
}

static void place_block(placement to, const uint8_t *block, ptrdiff_t pitch, uint32_t rows,
                        uint32_t columns, bool transposed, bool may_read_past)
{
    if (transposed)
        for (uint32_t x = 0; x < columns; x++)
            gather(to.origin + x * to.per_x, to.per_y, block + 3 * x, pitch, rows, may_read_past);
    else
        for (uint32_t y = 0; y < rows; y++)
            gather(to.origin + y * to.per_y, to.per_x, block + y * pitch, 3, columns,
                   may_read_past);
}

static placement moved(placement place, uint32_t x, uint32_t y)
{
    place.origin += x * place.per_x + y * place.per_y;
    return place;
}

void hr_turn_rgb(const uint8_t *stored, uint32_t height, uint32_t width, hr_turn turn, uint8_t *rgb)
{
    placement place = placement_of(height, width, turn, rgb);
    ptrdiff_t pitch = 3 * (ptrdiff_t)width;
    for (uint32_t y = 0; y < height; y += TILE_ROWS)
        place_block(moved(place, 0, y), stored + y * pitch, pitch, HR_MIN(TILE_ROWS, height - y),
                    width, turn.transposed, y + TILE_ROWS < height);
}

typedef struct {
    hr_conversion how;
    hr_turn turn;
    placement place;
    hr_isa isa;
} work;

static void convert_span(const work *job, uint32_t y, uint32_t first, uint32_t count, uint8_t *rgb)
{
    uint32_t done = 0;
#ifdef __x86_64__
    if (job->isa != HR_ISA_PLAIN)
        done = hr_convert_span_avx2(&job->how, y, first, count, rgb);
#endif
    const hr_conversion how = job->how; /* a copy, which the stores cannot alias */
    for (; done < count; done++) {
        hr_colour colour = hr_colour_at(&how, first + done, y);
        for (int channel = 0; channel < 3; channel++)
            rgb[3 * done + channel] = colour.channels[channel];
    }
}

static void convert_strip(void *context, size_t strip)
{
    const work *job = context;
    uint32_t top = (uint32_t)strip * TILE_ROWS, width = job->how.yuv.width;
    uint32_t rows = HR_MIN(TILE_ROWS, job->how.yuv.height - top);
    if (!job->turn.transposed && !job->turn.flips_x) {
        for (uint32_t y = top; y < top + rows; y++)
            convert_span(job, y, 0, width, moved(job->place, 0, y).origin);
        return;
    }
    uint8_t tile[TILE_ROWS * TILE_PITCH + 1];
    for (uint32_t left = 0; left < width; left += TILE_COLUMNS) {
        uint32_t columns = HR_MIN(TILE_COLUMNS, width - left);
        for (uint32_t y = 0; y < rows; y++)
            convert_span(job, top + y, left, columns, tile + y * TILE_PITCH);
        place_block(moved(job->place, left, top), tile, TILE_PITCH, rows, columns,
                    job->turn.transposed, true);
    }
}

hr_status hr_yuv_to_rgb(const hr_exec *exec, const hr_yuv *yuv, hr_turn turn, uint8_t *rgb,
                        hr_error *error)
{
    hr_conversion how = conversion_of(yuv);
    if (exec->stream)
        return hr_yuv_to_rgb_cuda(exec->stream, &how, turn, rgb, error);
    work job = {how, turn, placement_of(yuv->height, yuv->width, turn, rgb), exec->isa};
    /* A strip of a narrow picture is too little work to hand to another thread. */
    hr_parallel_for(yuv->width >= 1024 ? exec->pool : NULL, HR_DIVIDE_UP(yuv->height, TILE_ROWS),
                    convert_strip, &job);
    return HR_OK;
}

hr_status hr_wait_for_decoder(const hr_stream *stream, hr_error *error)
{
    return stream ? hr_wait_for_decoder_cuda(error) : HR_OK;
}
