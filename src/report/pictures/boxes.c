/* An image or a frame, with its boxes over it. */
#include <math.h>
#include <stdlib.h>

#include "report/pictures/panel.h"

enum { MOST_BOXES = 100, MOST_LABELLED = 12 };

static hr_row_range find_boxes(hr_panel *panel, const char *table, uint64_t row)
{
    hr_row_range range = {0};
    hr_error error;
    if (hr_panel_field(panel, "detections", "box", 4) &&
        hr_result_rows_of(panel->reader, "detections", table, row, &range, &error) != HR_OK) {
        hr_panel_note(panel, panel->reader_name, error.text);
        range.count = 0;
    }
    return range;
}

uint64_t hr_count_boxes(hr_panel *panel, const char *table, uint64_t row)
{
    return find_boxes(panel, table, row).count;
}

typedef struct {
    size_t count;
    float corners[MOST_BOXES][4], scores[MOST_BOXES];
    int32_t labels[MOST_BOXES], tracks[MOST_BOXES];
    const char *const *names;
    bool scored, labelled, tracked;
} box_list;

static box_list read_boxes(hr_panel *panel, hr_row_range range)
{
    box_list boxes = {.count = HR_MIN(range.count, MOST_BOXES)};
    const hr_stored_field *labels = hr_panel_field(panel, "detections", "label", 1);
    if (!hr_panel_read(panel, hr_panel_field(panel, "detections", "box", 4), range.first,
                       boxes.count, HR_F32, boxes.corners))
        boxes.count = 0;
    boxes.names = labels ? labels->spec.names : NULL;
    boxes.labelled = hr_panel_read(panel, labels, range.first, boxes.count, HR_I32, boxes.labels);
    boxes.scored = hr_panel_read(panel, hr_panel_field(panel, "detections", "score", 1),
                                 range.first, boxes.count, HR_F32, boxes.scores);
    boxes.tracked = hr_panel_read(panel, hr_panel_field(panel, "detections", "track", 1),
                                  range.first, boxes.count, HR_I32, boxes.tracks);
    return boxes;
}

static hr_short_text name_of(const box_list *boxes, size_t box)
{
    const char *const *name = boxes->names;
    for (int32_t label = 0; name && *name && label != boxes->labels[box]; label++)
        name++;
    hr_short_text out = {"box"};
    if (name && *name)
        snprintf(out.text, sizeof out.text, "%s", *name);
    else if (boxes->labelled)
        snprintf(out.text, sizeof out.text, "class %d", boxes->labels[box]);
    return out;
}

static double percent(float place, uint32_t size)
{
    return fmin(fmax(100.0 * place / size, 0), 100);
}

/* A narrow box would vanish under its name, which is left to its tooltip. */
static void show_box(hr_bytes *html, const box_list *boxes, size_t i, const uint32_t size[2])
{
    const float *corners = boxes->corners[i];
    double left = percent(corners[0], size[1]), width = percent(corners[2], size[1]) - left;
    double top = percent(corners[1], size[0]), height = percent(corners[3], size[0]) - top;
    bool is_narrow = width < 18;
    hr_html(html,
            "<div class=\"box%s\" style=\"--c:%s;left:%.1f%%;top:%.1f%%;width:%.1f%%;"
            "height:%.1f%%\" title=\"%s",
            is_narrow ? " small" : "",
            hr_distinct_colour((size_t)(boxes->tracked ? boxes->tracks[i] : boxes->labels[i])),
            left, top, width, height, name_of(boxes, i).text);
    if (boxes->scored)
        hr_html(html, " %.2f", boxes->scores[i]);
    hr_html(html, "\">");
    if (boxes->tracks[i] > 0)
        hr_html(html, "<b>%s %d</b>", is_narrow ? "" : name_of(boxes, i).text, boxes->tracks[i]);
    else if (!is_narrow && i < MOST_LABELLED)
        hr_html(html, "<b>%s</b>", name_of(boxes, i).text);
    hr_html(html, "</div>");
}

static void show_tally(hr_bytes *html, const box_list *boxes)
{
    for (size_t i = 0, shown = 0; i < boxes->count && shown < MOST_LABELLED; i++) {
        size_t earlier = 0, all = 0;
        for (size_t j = 0; j < boxes->count; j++) {
            all += boxes->labels[j] == boxes->labels[i];
            earlier += boxes->labels[j] == boxes->labels[i] && j < i;
        }
        if (earlier > 0)
            continue;
        hr_html(html, " <span>");
        if (!boxes->tracked)
            hr_html(html, "<i style=\"--c:%s\"></i>", hr_distinct_colour((size_t)boxes->labels[i]));
        hr_html(html, "%zu × %s</span>", all, name_of(boxes, i).text);
        shown++;
    }
}

void hr_show_picture(hr_panel *panel, const char *table, uint64_t row, const uint8_t *rgb,
                     const uint32_t size[2], const char *caption)
{
    hr_bytes *html = panel->html;
    hr_row_range range = find_boxes(panel, table, row);
    box_list boxes = read_boxes(panel, range);
    if (size[0] == 0 || size[1] == 0 || (!rgb && boxes.count == 0))
        return;
    hr_begin_figure(html, "picture", size[0], size[1]);
    if (rgb) {
        hr_canvas canvas = hr_canvas_shrunk(rgb, size[0], size[1], panel->side);
        hr_show_canvas(html, &canvas, caption);
        free(canvas.pixels);
    } else {
        hr_html(html, "<em>no picture</em>");
    }
    /* The first are the surest, and are drawn on top. */
    for (size_t i = boxes.count; i-- > 0;)
        show_box(html, &boxes, i, size);
    hr_html(html, "</div><figcaption class=key><bdi>%s</bdi>", caption);
    show_tally(html, &boxes);
    if (range.count > boxes.count)
        hr_html(html, " <span>%zu more boxes not drawn</span>", (size_t)range.count - boxes.count);
    hr_html(html, "</figcaption></figure>\n");
}
