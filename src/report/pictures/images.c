/* A sample of a pipeline's images. */
#include <stdlib.h>

#include "formats/image/image.h"
#include "report/pictures/panel.h"
#include "run/folder/whole_file.h"

static const double SECONDS_A_PIXEL = 6e-9;

/* The first that has boxes among those from `first` that share its open shard; else that one. */
static const hr_record *choose(hr_panel *panel, size_t first, size_t end)
{
    const hr_record **records = panel->finished.items;
    for (size_t i = first; i < end && records[i]->facts.shard == records[first]->facts.shard; i++)
        if (hr_count_boxes(panel, "images", records[i]->facts.row) > 0)
            return records[i];
    return records[first];
}

/* Sets `size` if the file gives one. NULL if it cannot be had, or not in time. */
static uint8_t *decode(hr_panel *panel, const hr_record *record, bool is_first, uint32_t size[2])
{
    if (!hr_panel_affords(panel, hr_seconds_to_read(record), is_first))
        return NULL;
    char *path = hr_panel_find_input(panel, &(const hr_source){0}, record);
    if (!path)
        return NULL;
    hr_bytes file = hr_read_whole_file(path, record->facts.stamp.size);
    free(path);
    uint8_t *rgb = NULL;
    hr_error error = {"the input cannot be read"};
    hr_status status = file.count == 0
                           ? HR_BAD_INPUT
                           : hr_image_measure(file.items, file.count, &size[0], &size[1], &error);
    if (status == HR_OK && hr_panel_affords(panel, SECONDS_A_PIXEL * size[0] * size[1], is_first)) {
        rgb = hr_alloc_data((size_t)size[0] * size[1], 3, &error);
        status = rgb ? hr_image_decode(file.items, file.count, size[0], size[1], rgb, &error)
                     : HR_NO_MEMORY;
    }
    free(file.items);
    if (status == HR_OK)
        return rgb;
    hr_panel_note(panel, record->name, error.text);
    free(rgb);
    return NULL;
}

void hr_show_images(hr_panel *panel)
{
    size_t count = HR_MIN(panel->finished.count, panel->ample ? 24 : 8);
    hr_html(panel->html, "<div class=gallery>");
    for (size_t i = 0; i < count && hr_panel_affords(panel, 0, i == 0); i++) {
        size_t first = hr_panel_sample(panel, i, count);
        if (!hr_panel_open(panel, panel->finished.items[first]))
            continue;
        const hr_record *record = choose(panel, first, hr_panel_sample(panel, i + 1, count));
        uint32_t size[2] = {0, 0};
        uint8_t *rgb = decode(panel, record, i == 0, size);
        if (!rgb && panel->hurried && i > 0)
            break;
        if (!rgb)
            hr_panel_read(panel, hr_panel_field(panel, "images", "size", 2), record->facts.row, 1,
                          HR_U32, size);
        hr_show_picture(panel, "images", record->facts.row, rgb, size, record->name);
        hr_show_pixel_fields(panel, "images", record->facts.row, !rgb || (panel->ample && i < 4));
        free(rgb);
        if (panel->hurried)
            break;
    }
    hr_html(panel->html, "</div>");
    panel->hurried |= !panel->ample && count < panel->finished.count;
}
