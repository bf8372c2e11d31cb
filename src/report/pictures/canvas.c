#include "report/pictures/canvas.h"

#include <math.h>
#include <stdlib.h>

#include "formats/mjpeg_write.h"

/* A picture this many times as wide as it is high takes two columns. */
static const double PANORAMA = 2.2;

hr_canvas hr_canvas_create(uint32_t height, uint32_t width)
{
    return (hr_canvas){height, width, HR_NEW(hr_rgb, (size_t)height * width)};
}

hr_canvas hr_canvas_for(uint32_t height, uint32_t width, uint32_t side)
{
    side *= width > PANORAMA * height ? 2 : 1;
    double scale = HR_MIN((double)side / HR_MAX(height, width), 1);
    return hr_canvas_create((uint32_t)HR_MAX(height * scale, 1),
                            (uint32_t)HR_MAX(width * scale, 1));
}

hr_canvas hr_canvas_shrunk(const uint8_t *rgb, uint32_t height, uint32_t width, uint32_t side)
{
    hr_canvas small = hr_canvas_for(height, width, side);
    uint32_t *sums = HR_NEW(uint32_t, 3 * (size_t)width),
             *edges = HR_NEW(uint32_t, small.width + 1);
    for (uint32_t x = 0; x <= small.width; x++)
        edges[x] = (uint32_t)((uint64_t)x * width / small.width);
    for (size_t y = 0, row = 0; y < small.height; y++) {
        size_t end = (y + 1) * height / small.height, rows = end - row;
        for (; row < end; row++)
            for (size_t i = 0; i < 3 * (size_t)width; i++)
                sums[i] += rgb[3 * row * width + i];
        for (uint32_t x = 0; x < small.width; x++) {
            uint64_t sum[3] = {0};
            for (size_t i = 3 * (size_t)edges[x]; i < 3 * (size_t)edges[x + 1]; i += 3)
                for (size_t c = 0; c < 3; c++)
                    sum[c] += sums[i + c], sums[i + c] = 0;
            float factor = 1 / (float)(rows * (edges[x + 1] - edges[x]));
            small.pixels[y * small.width + x] =
                (hr_rgb){(uint8_t)((float)(int64_t)sum[0] * factor + 0.25F),
                         (uint8_t)((float)(int64_t)sum[1] * factor + 0.25F),
                         (uint8_t)((float)(int64_t)sum[2] * factor + 0.25F)};
        }
    }
    free(edges);
    free(sums);
    return small;
}

/* A tall one is narrowed, so that it is never much higher than its column is wide. */
void hr_begin_figure(hr_bytes *html, const char *kind, double height, double width)
{
    double aspect = fmin(fmax(width / height, 0.02), 50);
    hr_html(html, "<figure%s><div class=\"frame %s\" style=\"aspect-ratio:%.4f;width:%.0f%%\">",
            aspect > PANORAMA ? " class=panorama" : "", kind, aspect, fmin(130 * aspect, 100));
}

void hr_show_canvas(hr_bytes *html, const hr_canvas *canvas, const char *description)
{
    hr_bytes jpeg = hr_encode_jpeg(&canvas->pixels->r, canvas->height, canvas->width);
    hr_html(html, "<img alt=\"%s\" src=\"data:image/jpeg;base64,", description);
    hr_html_base64(html, &jpeg);
    hr_html(html, "\">");
    free(jpeg.items);
}

void hr_show_scale(hr_bytes *html, double span, const char *unit)
{
    double length = hr_round_step(span / 4);
    bool in_km = length >= 1000 && hr_equal(unit, "m");
    hr_html(html, "<div class=scale style=\"width:%.1f%%\">%g %s</div>", 100 * length / span,
            in_km ? length / 1000 : length, in_km ? "km" : unit);
}

enum { STOPS = 6 };

static const hr_rgb ramps[][STOPS] = {
    [HR_RAMP_HEIGHT] = {{48, 78, 140},
                        {46, 143, 160},
                        {104, 186, 127},
                        {214, 211, 108},
                        {232, 146, 74},
                        {250, 232, 220}},
    [HR_RAMP_DEPTH] = {{252, 240, 170},
                       {250, 166, 82},
                       {222, 88, 96},
                       {148, 52, 128},
                       {72, 32, 116},
                       {18, 16, 50}},
};

hr_rgb hr_ramp_colour(hr_ramp ramp, float share)
{
    float place = (share > 0 ? HR_MIN(share, 0.9999F) : 0) * (STOPS - 1);
    const hr_rgb *low = &ramps[ramp][(int)place], *high = low + 1;
    int part = (int)(256 * place) & 255;
    return (hr_rgb){(uint8_t)(low->r + (high->r - low->r) * part / 256),
                    (uint8_t)(low->g + (high->g - low->g) * part / 256),
                    (uint8_t)(low->b + (high->b - low->b) * part / 256)};
}

void hr_show_ramp(hr_bytes *html, hr_ramp ramp, const float range[2], const char *unit)
{
    hr_html(html, "<span>%s<i class=ramp style=\"background:linear-gradient(90deg",
            hr_number_text(range[0]).text);
    for (const hr_rgb *stop = ramps[ramp]; stop < ramps[ramp] + STOPS; stop++)
        hr_html(html, ",rgb(%d,%d,%d)", stop->r, stop->g, stop->b);
    hr_html(html, ")\"></i>%s %s</span> ", hr_number_text(range[1]).text, unit);
}

static int by_value(const void *first, const void *second)
{
    float a = *(const float *)first, b = *(const float *)second;
    return (a > b) - (a < b);
}

bool hr_usual_range(const float *values, size_t count, float range[2])
{
    enum { SAMPLES = 1500 };
    float sample[SAMPLES];
    size_t finite = 0, taken = 0;
    for (size_t i = 0; i < count; i++)
        finite += isfinite(values[i]) != 0;
    if (finite == 0)
        return false;
    size_t stride = HR_DIVIDE_UP(finite, SAMPLES);
    for (size_t i = 0, wait = 1; i < count; i++) {
        if (isfinite(values[i]) && --wait == 0) {
            sample[taken++] = values[i];
            wait = stride;
        }
    }
    qsort(sample, taken, sizeof *sample, by_value);
    range[0] = sample[taken / 100];
    range[1] = sample[taken - 1 - taken / 100];
    return true;
}

const char *hr_distinct_colour(size_t number)
{
    static const char *const colours[] = {"#3fa7f5", "#f5a623", "#3ecf8e", "#f56e9b", "#b58cf5",
                                          "#d9cf2b", "#2fd0d6", "#f5795b", "#9bd14b", "#c9a27e"};
    return colours[number % HR_COUNT_OF(colours)];
}
