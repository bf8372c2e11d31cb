/* Points seen from above: the highest in each pixel. */
#pragma once

#include "report/pictures/panel.h"

/* A tile that is done, where its points are not shown. */
#define HR_UNDRAWN ((hr_rgb){124, 194, 158})

typedef enum { HR_LAYER_HEIGHT, HR_LAYER_CLASS, HR_LAYER_COLOUR, HR_LAYER_COUNT } hr_layer;

typedef struct {
    hr_box box; /* metres */
    uint32_t height, width;
    float *top;
    uint8_t *classes;
    hr_rgb *colours; /* NULL until a result has them */
    uint8_t *reach;  /* how far a pixel with no point may look for one */
    hr_rgb *ground;  /* what shows where it finds none */
    const char *class_field;
    char unit[32]; /* of heights */
    bool has_points, has_class[256];
    float range[2];
} hr_relief;

/* Of about so many pixels. */
hr_relief hr_relief_create(hr_box box, double pixels);
void hr_relief_free(hr_relief *self);

void hr_relief_paint_ground(hr_relief *self, hr_box box, hr_rgb colour);

/* Adds the open result's points, or an even sample of those that `seconds` pay for. False if it
 * does not keep their coordinates. */
bool hr_relief_add(hr_relief *self, hr_panel *panel, const hr_record *record, double seconds);

/* Fills the gaps between points, once all are in. */
void hr_relief_finish(hr_relief *self);

bool hr_relief_has(const hr_relief *self, hr_layer layer);
hr_canvas hr_relief_draw(const hr_relief *self, hr_layer layer);

/* The layer's name and the meaning of its colours, as items of a key. */
void hr_relief_show_key(const hr_relief *self, hr_layer layer, hr_bytes *html);
