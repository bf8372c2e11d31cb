/* Small RGB pictures, and their way into the page. */
#pragma once

#include "report/html.h"

typedef struct {
    uint8_t r, g, b;
} hr_rgb;

/* The caller frees the pixels. */
typedef struct {
    uint32_t height, width;
    hr_rgb *pixels;
} hr_canvas;

#define HR_BLANK ((hr_rgb){236, 239, 243})

hr_canvas hr_canvas_create(uint32_t height, uint32_t width);

/* Of the same shape as a picture of this size, and no larger than it or than `side` either way;
 * twice that for a panorama. */
hr_canvas hr_canvas_for(uint32_t height, uint32_t width, uint32_t side);

hr_canvas hr_canvas_shrunk(const uint8_t *rgb, uint32_t height, uint32_t width, uint32_t side);

/* Opens a <figure> and a <div> of this shape, in which pictures, drawings and boxes lie over one
 * another. */
void hr_begin_figure(hr_bytes *html, const char *kind, double height, double width);

void hr_show_canvas(hr_bytes *html, const hr_canvas *canvas, const char *description);

/* A bar of a round length, for a frame that is `span` wide. */
void hr_show_scale(hr_bytes *html, double span, const char *unit);

typedef enum { HR_RAMP_HEIGHT, HR_RAMP_DEPTH } hr_ramp;

/* `share` is clamped to 0 and 1. */
hr_rgb hr_ramp_colour(hr_ramp ramp, float share);
void hr_show_ramp(hr_bytes *html, hr_ramp ramp, const float range[2], const char *unit);

/* Leaves out the lowest and highest hundredth of the finite values. False if there are none. */
bool hr_usual_range(const float *values, size_t count, float range[2]);

/* Colours that are told apart easily, as CSS. */
const char *hr_distinct_colour(size_t number);
