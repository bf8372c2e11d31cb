/* Fields with a value for each pixel, in colour: flow, depth and tensors. */
#include <math.h>
#include <stdlib.h>

#include "report/pictures/panel.h"

/* One row of a field, thinned to a canvas, with its channels last. */
typedef struct {
    hr_canvas canvas;
    uint32_t channels;
    size_t count;
    float *values;
} plane;

static void thin(plane *small, const float *values, const uint32_t size[2], bool channels_first)
{
    size_t pixel_step = channels_first ? 1 : small->channels;
    size_t channel_step = channels_first ? (size_t)size[0] * size[1] : 1;
    double x_step = (double)size[1] / small->canvas.width;
    float *out = small->values;
    for (size_t y = 0; y < small->canvas.height; y++) {
        const float *line = values + y * size[0] / small->canvas.height * size[1] * pixel_step;
        for (int x = 0; x < (int)small->canvas.width; x++)
            for (size_t c = 0; c < small->channels; c++)
                *out++ = line[(size_t)(int)(x * x_step) * pixel_step + c * channel_step];
    }
}

/* `values` is NULL unless the field is a picture of so many channels. */
static plane read_plane(hr_panel *panel, const hr_stored_field *field, uint64_t row,
                        uint32_t channels)
{
    plane small = {.channels = channels};
    const uint32_t *shape = field->spec.shape;
    bool channels_first = channels == 3 && shape[0] == 3;
    const uint32_t *size = shape + channels_first;
    size_t count = hr_spec_width(&field->spec);
    if ((uint64_t)size[0] * size[1] * channels != count || !hr_panel_has_room(panel))
        return small;
    hr_error error;
    float *values = hr_alloc_data(count, sizeof *values, &error);
    if (!values)
        hr_panel_note(panel, panel->reader_name, error.text);
    if (values && hr_panel_read(panel, field, row, 1, HR_F32, values)) {
        small.canvas = hr_canvas_for(size[0], size[1], panel->side);
        small.count = (size_t)small.canvas.height * small.canvas.width;
        small.values = HR_NEW(float, small.count *channels);
        thin(&small, values, size, channels_first);
    }
    free(values);
    return small;
}

/* Frees the plane, and leaves the figure at its key. */
static void show_plane(hr_bytes *html, plane *small, const char *name)
{
    hr_begin_figure(html, name, small->canvas.height, small->canvas.width);
    hr_show_canvas(html, &small->canvas, name);
    hr_html(html, "</div><figcaption class=key><b>%s</b> ", name);
    free(small->canvas.pixels);
    free(small->values);
}

static uint8_t level_of(float share)
{
    return (uint8_t)(share > 0 ? 255 * HR_MIN(share, 1) : 0);
}

/* Stillness is white. Each of red, green and blue fades as the motion turns away from its own
 * direction, and those lie a third of a turn apart. */
static hr_rgb flow_colour(float x, float y, float length)
{
    float fade = length / 1.5F;
    return (hr_rgb){level_of(1 - fade + x / 1.5F),
                    level_of(1 - fade + (-0.5F * x + 0.866F * y) / 1.5F),
                    level_of(1 - fade + (-0.5F * x - 0.866F * y) / 1.5F)};
}

static void show_flow(hr_bytes *html, plane small)
{
    static const struct {
        const char *name;
        float x, y;
    } ways[] = {{"→", 1, 0}, {"↓", 0, 1}, {"←", -1, 0}, {"↑", 0, -1}};
    float *lengths = HR_NEW(float, small.count), range[2] = {0, 0};
    const float(*flow)[2] = (const float(*)[2])small.values;
    for (size_t i = 0; i < small.count; i++)
        lengths[i] = sqrtf(flow[i][0] * flow[i][0] + flow[i][1] * flow[i][1]);
    hr_usual_range(lengths, small.count, range);
    float full = fmaxf(range[1], 0.5F);
    for (size_t i = 0; i < small.count; i++) {
        float scale = 1 / HR_MAX(lengths[i], full);
        small.canvas.pixels[i] =
            isfinite(lengths[i])
                ? flow_colour(flow[i][0] * scale, flow[i][1] * scale, lengths[i] * scale)
                : HR_BLANK;
    }
    free(lengths);
    show_plane(html, &small, "flow");
    hr_html(html, "<span>");
    for (size_t i = 0; i < HR_COUNT_OF(ways); i++) {
        hr_rgb colour = flow_colour(ways[i].x, ways[i].y, 1);
        hr_html(html, "<i style=\"--c:rgb(%d,%d,%d)\"></i>%s ", colour.r, colour.g, colour.b,
                ways[i].name);
    }
    hr_html(html, "</span> <span>up to %s px</span></figcaption></figure>\n",
            hr_number_text(full).text);
}

/* Colours go by the inverse of depth, which gives the near things most of them. */
static void show_depth(hr_bytes *html, plane small, const hr_field_spec *spec)
{
    bool is_depth = hr_equal(spec->name, "depth");
    for (size_t i = 0; is_depth && i < small.count; i++)
        small.values[i] = 1 / small.values[i];
    float range[2] = {0, 0};
    bool any = hr_usual_range(small.values, small.count, range);
    float scale = 1 / fmaxf(range[1] - range[0], 1e-9F);
    for (size_t i = 0; i < small.count; i++)
        small.canvas.pixels[i] =
            isfinite(small.values[i])
                ? hr_ramp_colour(HR_RAMP_DEPTH, (range[1] - small.values[i]) * scale)
                : HR_BLANK;
    show_plane(html, &small, is_depth ? "depth" : "disparity");
    float ends[2] = {is_depth ? 1 / range[1] : range[1], is_depth ? 1 / range[0] : range[0]};
    if (any)
        hr_show_ramp(html, HR_RAMP_DEPTH, ends, spec->unit);
    if (any && is_depth)
        hr_html(html, "<span>middle colour: %s %s</span>",
                hr_number_text(2 / (range[0] + range[1])).text, spec->unit);
    hr_html(html, "</figcaption></figure>\n");
}

static void show_tensor(hr_bytes *html, plane small)
{
    float range[2] = {0, 0};
    hr_usual_range(small.values, 3 * small.count, range);
    float scale = 1 / fmaxf(range[1] - range[0], 1e-9F);
    for (size_t i = 0; i < small.count; i++) {
        const float *value = small.values + 3 * i;
        small.canvas.pixels[i] = (hr_rgb){level_of((value[0] - range[0]) * scale),
                                          level_of((value[1] - range[0]) * scale),
                                          level_of((value[2] - range[0]) * scale)};
    }
    show_plane(html, &small, "tensor");
    hr_html(html, "<span>%s to %s</span></figcaption></figure>\n", hr_number_text(range[0]).text,
            hr_number_text(range[1]).text);
}

void hr_show_pixel_fields(hr_panel *panel, const char *table, uint64_t row, bool with_tensor)
{
    const hr_stored_field *flow = hr_result_find(panel->reader, table, "flow");
    const hr_stored_field *depth = hr_result_find(panel->reader, table, "depth");
    const hr_stored_field *tensor = hr_result_find(panel->reader, table, "tensor");
    depth = depth ? depth : hr_result_find(panel->reader, table, "disparity");
    plane small;
    /* A row's flow lies on the pixels of the frame before it. */
    if (flow && row + 1 < flow->rows && (small = read_plane(panel, flow, row + 1, 2)).values)
        show_flow(panel->html, small);
    if (depth && (small = read_plane(panel, depth, row, 1)).values)
        show_depth(panel->html, small, &depth->spec);
    if (tensor && with_tensor && (small = read_plane(panel, tensor, row, 3)).values)
        show_tensor(panel->html, small);
}
