#include "base/memory.h"
#include "kernels/demosaic/pixel.h"

enum { STRIP_ROWS = 64, MOST_PAIRS = 1024 };

/* Pairs of a green pixel and a coloured one. Two passes, as compilers vectorise neither of them
 * together with the other. */
HR_INLINE void convert_pairs(const uint8_t *at, ptrdiff_t pitch, size_t pairs, bool is_red_row,
                             uint8_t *restrict rgb)
{
    uint8_t own[2 * MOST_PAIRS], green[2 * MOST_PAIRS], other[2 * MOST_PAIRS];
    for (size_t i = 0; i < pairs; i++) {
        hr_row_colours first = hr_around_green(at + 2 * i, pitch);
        hr_row_colours second = hr_around_colour(at + 2 * i + 1, pitch);
        own[2 * i] = first.own;
        own[2 * i + 1] = second.own;
        green[2 * i] = first.green;
        green[2 * i + 1] = second.green;
        other[2 * i] = first.other;
        other[2 * i + 1] = second.other;
    }
    const uint8_t *red = is_red_row ? own : other, *blue = is_red_row ? other : own;
    for (size_t i = 0; i < 2 * pairs; i++) {
        rgb[3 * i] = red[i];
        rgb[3 * i + 1] = green[i];
        rgb[3 * i + 2] = blue[i];
    }
}

HR_INLINE void convert_pixels(const hr_mosaic *mosaic, uint32_t first, uint32_t end, uint32_t y,
                              uint8_t *row)
{
    for (size_t x = first; x < end; x++) {
        uint32_t colour = hr_demosaic_at(mosaic, (uint32_t)x, y);
        for (int channel = 0; channel < 3; channel++)
            row[3 * x + channel] = (uint8_t)(colour >> 8 * channel);
    }
}

typedef struct {
    const hr_mosaic *mosaic;
    uint8_t *rgb;
} work;

HR_INLINE void convert_rows(const work *job, size_t strip)
{
    const hr_mosaic *mosaic = job->mosaic;
    uint32_t top = (uint32_t)strip * STRIP_ROWS, width = mosaic->width;
    for (uint32_t y = top; y < HR_MIN(top + STRIP_ROWS, mosaic->height); y++) {
        uint8_t *row = job->rgb + 3 * (size_t)y * width;
        uint32_t from = hr_inner(y, mosaic->height), x = hr_is_green(mosaic, 1, from) ? 1 : 2;
        convert_pixels(mosaic, 0, x, y, row);
        for (uint32_t pairs; (pairs = HR_MIN((width - 1 - x) / 2, MOST_PAIRS)) > 0; x += 2 * pairs)
            convert_pairs(mosaic->samples + from * mosaic->pitch + x, (ptrdiff_t)mosaic->pitch,
                          pairs, from % 2 == mosaic->red_y, row + 3 * (size_t)x);
        convert_pixels(mosaic, x, width, y, row);
    }
}

static void convert_strip(void *job, size_t strip)
{
    convert_rows(job, strip);
}

#ifdef __x86_64__
__attribute__((target("avx2")))
#endif
static void
convert_strip_with_vectors(void *job, size_t strip)
{
    convert_rows(job, strip);
}

hr_status hr_demosaic(const hr_exec *exec, const hr_mosaic *mosaic, uint8_t *rgb, hr_error *error)
{
    if (exec->stream)
        return hr_demosaic_cuda(exec->stream, mosaic, rgb, error);
    /* A strip of a narrow picture is too little work to hand to another thread. */
    hr_parallel_for(mosaic->width >= 1024 ? exec->pool : NULL,
                    HR_DIVIDE_UP(mosaic->height, STRIP_ROWS),
                    exec->isa == HR_ISA_PLAIN ? convert_strip : convert_strip_with_vectors,
                    &(work){mosaic, rgb});
    return HR_OK;
}
