/* Covers the points with patches, so that empty space costs nothing. */
#include <stdlib.h>

#include "kernels/ground/filter.h"

/* Cells. A tile of 1 km is one patch. Labelling a place reads facets up to LABEL_MARGIN away. */
enum { WIDEST_PATCH = 640, LABEL_MARGIN = 3 };

typedef struct {
    const hr_exec *exec;
    const hr_ground_settings *settings;
    int reach;
    hr_terrain *terrain;
    hr_error *error;
} survey;

double hr_terrain_reach(const hr_ground_settings *settings)
{
    return (double)HR_GROUND_CELL * (hr_filter_reach(settings) + LABEL_MARGIN + 1);
}

/* Copies the points that lie in `cells`; the arrays have room for all. */
static hr_ground_points select_points(const hr_ground_points *points, hr_cells cells,
                                      double *positions, uint8_t *classes)
{
    hr_ground_points chosen = {positions, points->classes ? classes : NULL, 0, hr_no_cells()};
    for (size_t i = 0; i < points->rows; i++) {
        const double *position = points->positions + 3 * i;
        int64_t column = hr_cell_of(position[0]), row = hr_cell_of(position[1]);
        if (!hr_cells_hold(cells, column, row))
            continue;
        chosen.cells = hr_cells_with(chosen.cells, column, row);
        memcpy(positions + 3 * chosen.rows, position, sizeof(double[3]));
        if (points->classes)
            classes[chosen.rows] = points->classes[i];
        chosen.rows++;
    }
    return chosen;
}

static hr_status add_patch(const survey *s, const hr_ground_points *points, hr_cells area)
{
    hr_cells cells = hr_cells_shared(hr_cells_grown(area, LABEL_MARGIN),
                                     hr_cells_grown(points->cells, HR_FILTER_OVERHANG));
    hr_terrain_patch patch = {area, cells,
                              hr_alloc_data(hr_cells_count(cells), sizeof(hr_facet), s->error)};
    if (!patch.facets)
        return HR_NO_MEMORY;
    HR_PUSH(*s->terrain, patch);
    return hr_filter_patch(s->exec, s->settings, points, &patch, s->error);
}

/* Halves the area until it is small. Each half shrinks to the points that it depends on. */
static hr_status cover(const survey *s, const hr_ground_points *points, hr_cells area)
{
    if (points->rows == 0)
        return HR_OK;
    area = hr_cells_shared(area, hr_cells_grown(points->cells, HR_FILTER_OVERHANG));
    if (hr_cells_are_none(area))
        return HR_OK;
    int64_t width = area.east - area.west, height = area.north - area.south;
    if (HR_MAX(width, height) <= WIDEST_PATCH)
        return add_patch(s, points, area);

    hr_cells halves[2] = {area, area};
    if (width >= height)
        halves[0].east = halves[1].west = area.west + width / 2;
    else
        halves[0].north = halves[1].south = area.south + height / 2;
    double *positions = hr_alloc_data(points->rows, sizeof(double[3]) + 1, s->error);
    hr_status status = positions ? HR_OK : HR_NO_MEMORY;
    for (int i = 0; i < 2 && status == HR_OK; i++) {
        hr_ground_points near = select_points(points, hr_cells_grown(halves[i], s->reach),
                                              positions, (uint8_t *)(positions + 3 * points->rows));
        status = cover(s, &near, halves[i]);
    }
    free(positions);
    return status;
}

hr_status hr_terrain_build(const hr_exec *exec, const hr_ground_settings *settings,
                           const double *positions, const uint8_t *classes, size_t rows, hr_box box,
                           hr_terrain *terrain, hr_error *error)
{
    if (hr_box_is_empty(box))
        return HR_OK;
    survey s = {exec, settings, hr_filter_reach(settings) + LABEL_MARGIN, terrain, error};
    hr_ground_points points = {positions, classes, rows, hr_cells_around(positions, rows)};
    hr_cells area = {hr_cell_of(box.low[0]), hr_cell_of(box.low[1]), hr_cell_of(box.high[0]) + 1,
                     hr_cell_of(box.high[1]) + 1};
    return cover(&s, &points, area);
}

void hr_terrain_free(hr_terrain *terrain)
{
    for (size_t i = 0; i < terrain->count; i++)
        free(terrain->items[i].facets);
    free(terrain->items);
    *terrain = (hr_terrain){0};
}
